"""The defines that keep a build's folders out of its binaries."""

from collections.abc import Mapping
from pathlib import Path

from shipway.builders.cmake.scripts import REPRODUCIBLE, including


def reproducible_defines(root: Path, build: Path, cache: Path, stated: Mapping[str, str]) -> dict[str, str]:
    """The defines that map these folders to fixed names. Includes in `stated`, the project's variables, are kept."""
    folders = {root: ".", cache: "cache"}
    if not build.is_relative_to(root):
        folders[build] = "build"
    # One within another comes after it, because the last mapping that matches wins.
    ordered = sorted(folders, key=lambda path: sum(map(path.is_relative_to, folders)))
    mappings = [f"{path.as_posix()}={folders[path]}" for path in ordered]
    return including(stated, REPRODUCIBLE) | {"SHIPWAY_PATH_MAP": ";".join(mappings)}
