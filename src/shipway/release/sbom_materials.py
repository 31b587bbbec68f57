"""Name what a release was built and tested with, by package URLs that hold no host."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shipway.deps.python_index import project_of
from shipway.deps.wheel_choice import OLDEST_PYTHON, applies, minor, most_portable
from shipway.formats.manifest import Manifest
from shipway.project.lock import ANY_PLATFORM, Pin, PinnedFile
from shipway.project.platforms import PLATFORMS, Platform

if TYPE_CHECKING:
    from packageurl import PackageURL

# The manifest does not say which Pythons ran, so a requirement counts if any of these needs it.
_PYTHONS = [f"3.{number}" for number in range(minor(OLDEST_PYTHON), 21)]


@dataclass(frozen=True)
class Material:
    """One pinned file, or one commit."""

    purl: "PackageURL"
    sha256: str | None
    commit: str | None
    pins: tuple[str, ...]
    """The deps, models and sets of requirements that hold it."""
    is_floating: bool


def materials_of(manifest: Manifest, pins: Sequence[Pin]) -> list[Material]:
    """Sorted, and each once."""
    names = {built.platform for built in manifest.targets}
    platforms = [PLATFORMS[name] for name in names if name in PLATFORMS]
    chosen = [(pin, False) for pin in pins if pin.platform in (*names, ANY_PLATFORM)]
    chosen += [(pin, True) for built in manifest.targets for pin in built.floating]
    found: dict[tuple[str, str], Material] = {}
    for pin, is_floating in chosen:
        for purl, sha256 in _contents(pin, platforms):
            new = Material(purl, sha256, None if sha256 else pin.revision, (), False)
            old = found.get(key := (str(purl), sha256 or ""), new)
            holders = tuple(sorted({*old.pins, pin.name}))
            found[key] = dataclasses.replace(old, pins=holders, is_floating=old.is_floating or is_floating)
    return [found[key] for key in sorted(found)]


def _contents(pin: Pin, platforms: Collection[Platform]) -> Iterator[tuple["PackageURL", str | None]]:
    from packageurl import PackageURL

    kind, _, asked = pin.source.partition(" ")
    if kind == "git":
        name = asked.partition("@")[0].rstrip("/").removesuffix(".git").rpartition("/")[2]
        yield PackageURL("generic", name=name or pin.name, version=pin.revision), None
    markers = {file.marker for file in pin.files}
    fitting = {marker for marker in markers if any(applies(marker, on, py) for on in platforms for py in _PYTHONS)}
    for file in pin.files:
        if not kind.startswith("python>=") or (file.marker in fitting and _fits(file.name, platforms)):
            yield _purl(kind, asked, pin, file), file.sha256


def _fits(name: str, platforms: Collection[Platform]) -> bool:
    return not name.endswith(".whl") or any(most_portable([name], platform, None) for platform in platforms)


def _purl(kind: str, asked: str, pin: Pin, file: PinnedFile) -> "PackageURL":
    from packageurl import PackageURL

    if kind == "pypi" or kind.startswith("python>="):
        return PackageURL("pypi", None, project_of(file), file.version, {"file_name": file.name})
    if kind == "conda" and (parts := re.fullmatch(r"(.+)/(.+)-[^-]+-([^-]+)\.(conda|tar\.bz2)", file.name)):
        # The lock does not say which of several channels had the file, nor name one that is only a host.
        channel = asked.partition(":")[0]
        known = {} if "+" in channel or channel == "channel" else {"channel": channel}
        qualifiers = {"subdir": parts[1], "build": parts[3], "type": parts[4], **known}
        return PackageURL("conda", None, parts[2], file.version, qualifiers)
    if kind == "nuget":
        return PackageURL("nuget", None, asked.partition(" ")[0], file.version)
    if kind == "huggingface":
        owner, _, name = asked.partition("@")[0].rpartition("/")
        return PackageURL("huggingface", owner or None, name, pin.revision, subpath=file.name)
    qualifiers = {"file_name": file.base_name, "checksum": f"sha256:{file.sha256}"}
    return PackageURL("generic", None, pin.name, file.version or None, qualifiers)
