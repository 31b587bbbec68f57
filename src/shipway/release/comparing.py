"""Compare a release with the one before it: what would break its users, and what has merely changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from shipway.audit.processors import rank
from shipway.binaries.binary import library_stem, version_of
from shipway.formats.inventory import Inventory, Library
from shipway.formats.manifest import Item, Manifest
from shipway.formats.pom import maven_version
from shipway.packages.base import COMPANIONS
from shipway.system.text import listed, size_text

_NOTABLE_GROWTH = 1.1
_SEMVER_ENDING = r"(\.\d+)*(-(alpha|beta|rc|dev|[0abr])\.[\w.]+)?(?=\.(s?nupkg|tgz)$)"
"""What follows the version's own numbers in the name of a NuGet or npm package."""
_FLOOR_IN_A_TAG = re.compile(r"(manylinux|musllinux|macosx)[\d_]*(?=_[a-z])")


@dataclass
class Comparison:
    breaks: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    pairs: list[tuple[Item, Item]] = field(default_factory=list)
    """Each earlier artifact, with its successor."""


def compare(before: Manifest, now: Manifest) -> Comparison:
    found = Comparison()
    earlier, present = _by_identity(before), _by_identity(now)
    for identity, item in earlier.items():
        # A target that is left out is the gate's business.
        if identity not in present and item.target not in now.absent:
            found.breaks.append(f"{item.name} has no successor")
    for identity, new in present.items():
        if (old := earlier.get(identity)) is None:
            found.changes.append(f"{new.name} is new")
            continue
        found.pairs.append((old, new))
        if new.size > old.size * _NOTABLE_GROWTH:
            found.changes.append(f"{new.name} grew from {size_text(old.size)} to {size_text(new.size)}")
        if old.inventory and new.inventory:
            _compare_contents(found, new.name, old.inventory, new.inventory)
            if any(path.endswith(".a") for path in new.inventory.files) and not new.inventory.libraries:
                found.changes.append(f"{new.name} has only static libraries, whose symbols are not compared")
            files = [
                {_without_version(path, each.version) for path in inventory.files}
                for each, inventory in ((before, old.inventory), (now, new.inventory))
            ]
            for verb, names in (("gains", files[1] - files[0]), ("loses", files[0] - files[1])):
                found.changes += [f"{new.name} {verb} {listed(sorted(names))}"] if names else []
        elif new.inventory:
            found.changes.append(
                f"{before.version} records nothing of what {old.name} holds, so only its size is compared"
            )
    return found


def _by_identity(manifest: Manifest) -> dict[tuple[str, str], Item]:
    """The artifacts by their kind and by what stays of their names from one release to the next."""
    return {
        (item.kind, _identity(item, manifest.version)): item
        for item in manifest.artifacts
        if item.kind not in COMPANIONS
    }


def _identity(item: Item, version: str) -> str:
    name = _without_version(item.name, version)
    if item.kind != "wheel":
        return name
    start, _, tags = name.removesuffix(".whl").rpartition("-")
    return f"{start}-{_FLOOR_IN_A_TAG.sub(lambda match: match[1], tags.rpartition('.')[2])}"


def _without_version(path: str, version: str) -> str:
    numbers = re.findall(r"^\D?[\d.]*\d", version)
    # The first spelling that fits is taken, so the longer ones come first.
    whole = sorted({version, maven_version(version), *numbers}, key=len, reverse=True)
    spellings = [re.escape(each) + _SEMVER_ENDING for each in numbers] + [rf"{re.escape(each)}(\.0)*" for each in whole]
    return re.sub(rf"(?<![\d])({'|'.join(spellings)})(?!\d)|-[0-9a-f]{{8}}(?=\.)|-[0-9a-f]{{32}}(?=\.)", "*", path)


def _compare_contents(found: Comparison, name: str, old: Inventory, new: Inventory) -> None:
    for key in old.floors.keys() & new.floors.keys():
        was, floor = old.floors[key], new.floors[key]
        is_raised = rank(floor) > rank(was) if key.endswith("cpu") else version_of(floor) > version_of(was)
        if is_raised:
            found.breaks.append(f"{name} needs {key} {floor}, where {was} was enough")
    for library, successor in library_pairs(old, new):
        if successor is None:
            found.breaks.append(f"{name} no longer has {library.soname}")
        elif successor.soname != library.soname:
            found.changes.append(f"{name} has {successor.soname} in place of {library.soname}")
        else:
            if dropped := sorted(set(library.symbols) - set(successor.symbols)):
                found.breaks.append(f"{library.soname} in {name} drops {listed(dropped)}, and keeps its soname")
            if added := sorted(set(successor.symbols) - set(library.symbols)):
                found.changes.append(f"{library.soname} in {name} adds {listed(added)}")


def library_pairs(old: Inventory, new: Inventory) -> Iterator[tuple[Library, Library | None]]:
    """Yield each earlier library with its successor, if it has one."""

    def likeness(first: Library, second: Library) -> tuple[bool, int]:
        # One package may have the same library for several platforms, each in its folder.
        return first.soname == second.soname, len(set(first.path.split("/")[:-1]) & set(second.path.split("/")[:-1]))

    def family(library: Library) -> str:
        return re.sub(r"[-_]?\d[\d._]*$", "", library_stem(library.soname))

    for library in old.libraries:
        related = [each for each in new.libraries if family(each) == family(library)]
        yield library, max(related, key=lambda each: likeness(library, each), default=None)
