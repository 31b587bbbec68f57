"""Find which package a library on this machine belongs to, and that package's licence texts."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from shipway.binaries.binary import library_stem
from shipway.deps.base import DEP_KINDS, Source, package_url
from shipway.project.licences import licence_files
from shipway.project.lock import Pin
from shipway.system import process
from shipway.system.files import walk

_FOLDERS = ("*.dist-info", "*.dist-info/licenses", "share/doc/*", "share/licenses/*", "share/*", "*")
_LEVELS_UP = 3
_HEADER = re.compile(r"(?m)^([\w.-]+)/(?:.*/)?include/.*\.(?:h|hpp|cuh),")
"""A line of a Python package's RECORD."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    name: str
    version: str = ""
    purl: str = ""
    license: str = ""
    """As the package states it."""
    texts: tuple[tuple[str, Path], ...] = ()
    """Each licence text, with the path that it gets in the package's folder of licences."""


def from_pin(pin: Pin, wanted: str = "") -> Origin:
    """Name what a pin holds; of several files, the one that is named most like `wanted`."""
    file = max(pin.files, key=lambda each: _likeness(each.base_name, wanted), default=None)
    name = pin.source.partition(" ")[0]
    purl = (DEP_KINDS.load(name) if name in DEP_KINDS else Source).purl(pin, file)
    if purl is None and file:
        qualifiers = {"file_name": file.base_name, "checksum": f"sha256:{file.sha256}"}
        purl = package_url("generic", pin.name, file.version, qualifiers=qualifiers)
    return Origin(name=pin.name, version=(purl.version if purl else "") or "", purl=str(purl or ""))


def _likeness(file: str, wanted: str) -> tuple[bool, int]:
    words = set(re.split(r"[^a-z]+", file.lower()))
    shared = sum(len(word) for word in words if len(word) > 2 and word in wanted.lower())
    return file.rsplit("-", 2)[0] == wanted, shared


def in_dep(library: Path, name: str, root: Path, pins: Sequence[Pin]) -> Origin:
    # A conda prefix holds many packages, and keeps the texts of each apart.
    if record := _conda_record(root, library):
        name, folder = record["name"], root / "share" / "licenses" / record["name"]
        texts = [(Path(path).relative_to(folder).as_posix(), Path(path)) for path in sorted(walk(folder))]
        purl = next((from_pin(pin, name).purl for pin in pins if pin.source.startswith("conda ")), "")
        return Origin(
            name=name, version=record["version"], purl=purl, license=record.get("license") or "", texts=tuple(texts)
        )
    folders = [root, *(path for pattern in _FOLDERS for path in sorted(root.glob(pattern)) if path.is_dir())]
    texts = [
        (path.relative_to(root).as_posix(), path) for folder in dict.fromkeys(folders) for path in licence_files(folder)
    ]
    # Where a dep has parts, one that is taken from another platform has only headers.
    pin = min(pins, key=lambda each: each.source.startswith("conda "), default=None)
    pinned = from_pin(pin, library.name) if pin else Origin(name=name)
    return Origin(
        name=name, version=pinned.version, purl=pinned.purl, license=_stated_by_wheel(root), texts=tuple(texts)
    )


def _conda_record(prefix: Path, library: Path) -> dict[str, str] | None:
    wanted = f'"{library.relative_to(prefix).as_posix()}"'.encode()
    contents = (path.read_bytes() for path in sorted(prefix.glob("conda-meta/*.json")))
    return next((json.loads(content) for content in contents if wanted in content), None)


def _stated_by_wheel(root: Path) -> str:
    found = list(root.glob("*.dist-info/METADATA"))
    return (
        str(BytesHeaderParser().parsebytes(found[0].read_bytes()).get("License-Expression", ""))
        if len(found) == 1
        else ""
    )


def among_build_requirements(site_packages: Path, used: Collection[str] | None) -> Iterator[Origin]:
    """The Python packages with headers in the `used` folders. If those are not known, all that have headers."""
    for info in sorted(site_packages.glob("*.dist-info")):
        folders = set(_HEADER.findall((info / "RECORD").read_text(encoding="utf-8")))
        if folders and (used is None or not folders.isdisjoint(used)):
            fields = BytesHeaderParser().parsebytes((info / "METADATA").read_bytes())
            name, version = str(fields["Name"]), str(fields["Version"])
            top = info / "licenses"
            paths = list(map(Path, sorted(walk(top)))) if top.is_dir() else licence_files(top := info)
            yield Origin(
                name=name,
                version=version,
                purl=str(package_url("pypi", name, version)),
                license=str(fields.get("License-Expression", "")),
                texts=tuple((path.relative_to(top).as_posix(), path) for path in paths),
            )


def on_machine(library: Path, project: Path) -> Origin:
    """Ask the system's package manager, else look in the library's folder and the few above it."""
    real = library.resolve()
    if port := _vcpkg(real):
        return port
    if not real.is_relative_to(project) and (packaged := _debian(real) or _rpm(real)):
        return packaged
    name = library_stem(library.name).removesuffix(".a")
    for folder in real.parents[:_LEVELS_UP]:
        if project.is_relative_to(folder) or folder in (Path("/usr"), Path("/usr/local"), Path("/opt"), Path.home()):
            break  # What lies there is another's licence.
        if texts := licence_files(folder):
            return Origin(name=name, texts=tuple((path.name, path) for path in texts))
    return Origin(name=name)


def _vcpkg(library: Path) -> Origin | None:
    """vcpkg lists each port's files in vcpkg/info/PORT_VERSION_TRIPLET.list, beside the triplets' folders."""
    for installed in library.parents[2:4]:
        name = library.relative_to(installed).as_posix()
        triplet = name.partition("/")[0]
        for listing in sorted(installed.glob(f"vcpkg/info/*_{triplet}.list")):
            if name in listing.read_text(encoding="utf-8", errors="replace").splitlines():
                port, _, version = listing.name.removesuffix(f"_{triplet}.list").partition("_")
                notice = installed / triplet / "share" / port / "copyright"
                return Origin(name=port, version=version, texts=((notice.name, notice),) if notice.is_file() else ())
    return None


def _debian(library: Path) -> Origin | None:
    # dpkg knows a file by /lib or by /usr/lib, where one links to the other.
    owners = (
        line
        for spelling in (library, str(library).removeprefix("/usr"))
        for line in _lines("dpkg-query", "--search", spelling)
    )
    package = next(owners, "").partition(": ")[0].partition(",")[0]
    if not package:
        return None
    name, version = (
        package.partition(":")[0],
        next(_lines("dpkg-query", "--show", "--showformat=${Version}", package), ""),
    )
    notice = Path("/usr/share/doc", name, "copyright")
    text = notice.read_text(encoding="utf-8", errors="replace") if notice.is_file() else ""
    # Debian keeps the commonest licences in one place, to which each package's notice points.
    common = map(Path, dict.fromkeys(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text)))
    return Origin(
        name=name,
        version=version,
        purl=str(package_url("deb", name, version, namespace=_distribution())),
        texts=tuple((path.name, path) for path in (notice, *common) if path.is_file()),
    )


def _rpm(library: Path) -> Origin | None:
    facts = list(_lines("rpm", "--query", "--file", library, "--queryformat", r"%{NAME}\n%{VERSION}\n%{LICENSE}"))
    if len(facts) != 3:
        return None
    texts = [path for path in map(Path, _lines("rpm", "--query", "--licensefiles", facts[0])) if path.is_file()]
    purl = str(package_url("rpm", facts[0], facts[1], namespace=_distribution()))
    return Origin(
        name=facts[0], version=facts[1], purl=purl, license=facts[2], texts=tuple((path.name, path) for path in texts)
    )


def _distribution() -> str | None:
    import platform

    with contextlib.suppress(OSError):
        return platform.freedesktop_os_release()["ID"]
    return None


def _lines(*command: str | Path) -> Iterator[str]:
    with contextlib.suppress(process.ProgramMissing):
        answer = process.capture(list(map(str, command)), cwd=Path.home().parent)
        yield from () if answer.code else answer.output.splitlines()
