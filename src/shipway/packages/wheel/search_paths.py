"""Take the cache's folders out of the binaries that auditwheel edits, since it would leave traces of them.

A conda compiler writes its own folder into the search path of all that it links.
"""

import os
import shutil
import zipfile
from pathlib import Path

from shipway.binaries.editing import Links, relink
from shipway.binaries.reading import read_binary
from shipway.packages.packing import Packer, binaries_in
from shipway.packages.wheel.file import opened


def without_cache_folders(packer: Packer, wheel: Path) -> dict[str, str]:
    """Edit the wheel and a copy of the core, and return the variable with which auditwheel finds all as before."""
    install, cache = packer.context.spec.install, packer.context.fetcher.store.root
    first: list[Path] = []
    removed: list[Path] = []
    if packer.context.installed and any(_within(cache, path) for path in binaries_in(install)):
        copy = shutil.copytree(install, packer.scratch / "core", symlinks=True)
        first = [copy / each.relative_to(install) for each in packer.library_folders if each.is_relative_to(install)]
        removed += _remove(cache, copy)
    with zipfile.ZipFile(wheel) as archive:
        names_cache = any(bytes(cache) in archive.read(name) for name in archive.namelist() if ".so" in name)
    if names_cache:
        with opened(packer, wheel) as top:
            removed += _remove(cache, top)
    return {"AUDITWHEEL_LD_LIBRARY_PATH": os.pathsep.join(map(str, dict.fromkeys(first + removed)))} if removed else {}


def _within(cache: Path, path: Path) -> list[Path]:
    binary = read_binary(path)
    return [folder for folder in map(Path, binary.search_paths if binary else ()) if folder.is_relative_to(cache)]


def _remove(cache: Path, top: Path) -> list[Path]:
    removed = []
    for path in binaries_in(top):
        if (folders := _within(cache, path)) and (binary := read_binary(path)):
            kept = tuple(each for each in binary.search_paths if Path(each) not in folders)
            relink(path, binary, Links(binary.name, {}, kept))
            removed += folders
    return removed
