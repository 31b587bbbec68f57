"""Put a new folder in the place of an earlier one, and keep whatever else the user has there."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from shipway.errors import ShipwayError, UsageError
from shipway.system.files import is_link, remove, walk
from shipway.system.hashes import Hashes
from shipway.system.removal import removable, remove_made


def recover(place: Path, spare: Path) -> None:
    """Put back the earlier folder, which a kill between the two renames of `replace_folder` leaves in `spare`."""
    if spare.is_dir() and not place.exists():
        spare.rename(place)
    remove(spare)


def users_files(place: Path, made: Mapping[str, str]) -> list[str]:
    """List the files that Shipway must not remove. `made` maps the name of each file that it wrote to its hash."""
    ours = removable({str(place / name): digest for name, digest in made.items()})
    return [name for name in _names(place) if str(place / name) not in ours]


def replace_folder(new: Path, place: Path, spare: Path, made: Mapping[str, str], last: str) -> None:
    """Put `new` at `place`, keeping the user's files. `last` names the file that marks the folder as complete."""
    if place.exists() and not place.is_dir():
        raise UsageError(f"{place} is a file, where a folder has to go. Move it.")
    hashes, kept = Hashes(), users_files(place, made)
    for name in kept:
        if os.path.lexists(new / name) and hashes.entry(str(new / name))[:64] != hashes.entry(str(place / name))[:64]:
            cause = "it was edited, or git tracks it" if name in made else "Shipway did not write it"
            raise ShipwayError(f"{place / name} is in the way, and {cause}. Move or delete it.")
    if is_link(place) or os.path.ismount(place):
        _replace_in_place(place, new, made, last)
        return
    for name in kept:
        if not os.path.lexists(new / name):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(place / name, new / name, follow_symlinks=False)
            except (OSError, NotImplementedError):
                shutil.copy2(place / name, new / name, follow_symlinks=False)
    for folder, _, _ in os.walk(place):
        if not os.listdir(folder):  # noqa: PTH208
            (new / os.path.relpath(folder, place)).mkdir(parents=True, exist_ok=True)
    if place.exists():
        place.rename(spare)
    new.rename(place)
    remove(spare)


def _replace_in_place(place: Path, new: Path, made: Mapping[str, str], last: str) -> None:
    """Replace the files of a folder that cannot be renamed. All are copied before any is replaced."""
    names = sorted(_names(new), key=lambda name: name == last)
    for name in names:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(new / name, place / f"{name}.partial")
    for name in names:
        (place / f"{name}.partial").replace(place / name)
    remove_made({str(place / name): digest for name, digest in made.items() if name not in names})
    remove(new)


def _names(folder: Path) -> Iterator[str]:
    return (Path(path).relative_to(folder).as_posix() for path in walk(folder))
