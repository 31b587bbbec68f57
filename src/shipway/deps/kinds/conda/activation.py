"""Run a conda prefix's activation scripts once, and keep what they change."""

import os
import re
import tempfile
from pathlib import Path

from shipway.deps.kinds.conda.rattler_process import ask
from shipway.deps.sourcing import bare_environment, changes, source
from shipway.system.environment import Exports

_BOOKKEEPING = re.compile(r".*CONDA_BACKUP.*|CONDA_(ENV_)?SHLVL.*")


def activation(prefix: Path) -> Exports:
    windows = os.name == "nt"
    base = bare_environment()
    # Given no folders, rattler would write this process's own PATH into the script.
    folders = base["PATH"].split(os.pathsep)
    script = ask("activation_script", f"{prefix} cannot be activated", prefix=prefix, folders=folders)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "activate.bat" if windows else "activate.sh")
        # conda itself does not mind the status of a package script's last command.
        path.write_text(f"{script}\n{'@exit /b 0' if windows else 'true'}\n", encoding="utf-8")
        name, remedy = f"Activating {prefix}", "Try other package versions."
        sourced = source(path, (), cwd=path.parent, environment=base, name=name, remedy=remedy)
    after = {name: value for name, value in sourced.after.items() if not _BOOKKEEPING.fullmatch(name)}
    # rattler repeats the bare folders, which in front of the user's PATH would hide the pinned tools.
    added = [folder for folder in after.get("PATH", "").split(os.pathsep) if folder not in folders]
    return changes(sourced.before, after | {"PATH": os.pathsep.join([*added, *folders])})
