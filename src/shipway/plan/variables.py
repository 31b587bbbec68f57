"""Tell which of the variables that differ between runs a project asks for without `pass-env`."""

import re
from collections.abc import Iterable
from pathlib import Path

from shipway.project.toml import read_text
from shipway.system import git
from shipway.system.environment import OF_THE_COMMIT, commit_variables

_NO_PART_OF_A_BUILD = (".github", ".shipway", ".nox", ".venv", "*.yml", "*.yaml", "*.md", "*.rst")


def asked_for(root: Path, preset_files: Iterable[Path], *, is_release: bool) -> list[str]:
    """Any that a preset names, and those of the commit that any source does. A release gets all of the latter."""
    named = {name for path in preset_files for name in re.findall(r"\$p?env\{(\w+)\}", read_text(path))}
    if is_release:
        named.update(OF_THE_COMMIT)
    elif present := commit_variables():
        search = ["grep", "--no-index", "--exclude-standard", "--no-color", "--no-line-number", "--no-column", "-IFwho"]
        search += [f"-e{name}" for name in present]
        found = git.ask(root, *search, "--", *(f":!{each}" for each in _NO_PART_OF_A_BUILD))
        named.update((found or "").split())
    return sorted(named)
