"""The files that a build tool says its commands write."""

import os
import re
from pathlib import Path

from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.ninja import read_log


def logged_outputs(core: CMakeBuild) -> set[str]:
    """The files that Ninja has made, or that `make clean` would remove. Other tools keep no list that can be read."""
    if "Makefiles" not in core.generator:
        return set(read_log(core.build))
    found = set()
    for folder in _lines(core.build / "CMakeFiles" / "TargetDirectories.txt"):
        for line in _lines(Path(folder, "cmake_clean.cmake")):
            if name := re.fullmatch(r'  "(.*)"', line):
                found.add(os.path.normpath(Path(folder).parents[1] / re.sub(r"\\(.)", r"\1", name[1])))
    return found


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines() if path.is_file() else []
