"""Take a build's test programs to another folder, on this machine or another."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from shipway.binaries.editing import Links, relink
from shipway.binaries.reading import read_binary
from shipway.deps.layout import share
from shipway.system.files import is_link, walk

_ONLY_FOR_BUILDING = re.compile(
    r"(^|/)(CMakeFiles/|(CMakeCache\.txt|Makefile|cmake_install\.cmake)$)|\.dir/"
    r"|\.(o|obj|a|lib|exp|ilk|ninja|vcxproj|filters|sln)$"
)


def stage_tests(build: Path, made: Iterable[str], folder: Path) -> dict[str, str]:
    """Fill `folder` with those of a build's files that tests may need. Returns the links that lead out, by path."""

    def relative(path: str | Path) -> str:
        return Path(os.path.relpath(path, build)).as_posix()

    outward = {}
    folder.mkdir(parents=True)
    for path in map(Path, sorted(made)):
        name = relative(path)
        if not path.is_relative_to(build) or _ONLY_FOR_BUILDING.search(name) or not os.path.lexists(path):
            continue
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not is_link(path):
            share(path, folder / name)
        elif path.readlink().is_absolute() or not path.resolve().is_relative_to(build.resolve()):
            outward[name] = Path(os.path.normpath(path.parent / path.readlink())).as_posix()
        else:
            (folder / name).symlink_to(path.readlink())
    # A test's working folder has to exist.
    for top, _, _ in os.walk(build):
        if not _ONLY_FOR_BUILDING.search(f"{relative(top)}/") and "/." not in f"/{relative(top)}":
            (folder / Path(top).relative_to(build)).mkdir(parents=True, exist_ok=True)
    return outward


def mover(roots: Mapping[str, str]) -> Callable[[str], str]:
    """A function that replaces each old folder in a text by its new one. The longest wins, since folders may nest."""
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, sorted(roots, key=len, reverse=True)))})(?![\\w.-])")
    return lambda text: pattern.sub(lambda found: roots[found[0]], text)


def relocate(build: Path, move: Callable[[str], str], launchers: tuple[Sequence[str], Sequence[str]]) -> list[Path]:
    """Point CTest's files and the search paths at this machine. Returns the folders that hold DLLs.

    `launchers` are the emulator that the build was configured with, and the one to use now.
    """
    dll_folders = set()
    for path in (Path(each) for each in walk(build) if not is_link(Path(each))):
        if path.suffix == ".cmake":
            text = _with_launcher(os.fsdecode(path.read_bytes()), *launchers)
            path.write_bytes(os.fsencode(move(text)))
        elif (binary := read_binary(path)) and binary.format == "PE":
            if binary.is_library:
                dll_folders.add(path.parent)
        elif binary:
            renamed = {name: move(name) for name in binary.needed if move(name) != name}
            relink(path, binary, Links(binary.name, renamed, tuple(map(move, binary.search_paths))))
    return sorted(dll_folders)


def _with_launcher(text: str, old: Sequence[str], new: Sequence[str]) -> str:
    """Replace the emulator, which CMake writes as quoted words before a test and as a list for GoogleTest discovery."""
    if not old or tuple(old) == tuple(new):
        return text
    words = " ".join(f'"{word}"' for word in new)
    text = text.replace(" ".join(f'"{word}"' for word in old) + " ", f"{words} " if new else "")
    return text.replace(f"[==[{';'.join(old)}]==]", f"[==[{';'.join(new)}]==]" if new else "")
