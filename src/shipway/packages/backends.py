"""Find the libraries of the install tree that the core loads by name, and that no linker therefore knows of."""

import os
import re
from pathlib import Path

from shipway.binaries.binary import is_shared_library, library_stem
from shipway.binaries.reading import read_binary
from shipway.binaries.strings import texts_from
from shipway.binaries.system_libraries import matches
from shipway.packages.packing import Packer, binaries_in
from shipway.system.files import walk

_SHORTEST_STEM = 6


def backends(packer: Packer, top: Path) -> list[str]:
    """The paths of those that a binary below `top` names: in full, without the ending, or by a start like libx-."""
    if not packer.context.installed:
        return []
    present = {library_stem(path) for path in walk(top)}
    installed = [Path(path) for path in sorted(walk(packer.context.spec.install), key=len) if is_shared_library(path)]
    absent = [
        path
        for path in installed
        if library_stem(path.name) not in present and not matches(path.name, packer.package.exclude)
    ]
    own = {library_stem(path.name) for path in installed}
    loaders = [path for path in binaries_in(top) if library_stem(path.name) in own] if absent else []
    starts = sorted({os.fsencode(_spellings(path.name)[-1]) for path in absent})
    named: set[str] = set()
    for path in loaders:
        if (binary := read_binary(path)) and (binary.calls_dlopen or binary.format == "PE"):
            named.update(map(os.fsdecode, texts_from(path, binary, starts, rb"[\w.+-]*(?=\0)")))
    chosen: dict[str, Path] = {}
    for path in sorted(absent, key=lambda path: path.name not in named):
        if named.intersection(_spellings(path.name)):
            chosen.setdefault(library_stem(path.name), path)
    return sorted(map(str, chosen.values()))


def _spellings(name: str) -> list[str]:
    """The texts from which a program may make this file name, the shortest last."""
    stem = library_stem(name)
    starts = [stem[: found.end()] for found in re.finditer("[-_]", stem)]
    return [name, *(each for each in (stem, *reversed(starts)) if len(each) >= _SHORTEST_STEM)]
