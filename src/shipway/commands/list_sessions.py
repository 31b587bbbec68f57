"""The targets as nox lists them."""

import contextlib
import struct
from pathlib import Path

from shipway.plan.targets import Targets
from shipway.project.platforms import host_platform
from shipway.settings import find_root, load_project
from shipway.shortcut import facts
from shipway.shortcut.watching import Unrepeatable, watching
from shipway.system.files import ignore_in_git

Row = tuple[str, str, list[str], bool]
"""The name, the description, the tags, and whether it is the default."""


def list_sessions(record: Path) -> list[Row]:
    """Return a row for each target, and cache the rows in `record` with the facts that they depend on."""
    host_platform()
    if facts.IS_AVAILABLE:
        with contextlib.suppress(Unrepeatable, OSError, struct.error):
            with watching() as watch:
                rows = _rows()
            ignore_in_git(record.parent)
            facts.save(record, watch.facts(), rows)
            return rows
    return _rows()


def _rows() -> list[Row]:
    targets = Targets(load_project(find_root(Path.cwd())), host_platform())
    default = targets.default
    return [
        (
            name,
            target.description or f"Build, package and test for {targets.platform(name)}.",
            targets.tags(name),
            name == default,
        )
        for name, target in targets.all.items()
    ]
