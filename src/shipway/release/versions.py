"""Read the version back from an artifact."""

import json
import lzma
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from packaging.version import Version

from shipway.errors import ShipwayError
from shipway.formats.nuget_names import nuget_version
from shipway.formats.nupkg import read_identity
from shipway.formats.pom import Pom, maven_version
from shipway.packages.wheel.stamp import Identity
from shipway.project.version_text import is_build_number, numeric, parse

_LABEL = "org.opencontainers.image.version"
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SyntaxError)
_BROKEN_CONTAINER = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
_PACKAGE_FILE = r"(?:.*/)?([^/]+?)(?:ConfigVersion\.cmake|-config-version\.cmake|\.pc)"


class StatedVersion(NamedTuple):
    name: str
    stated: str | None
    expected: str


def version_problems(file: Path, kind: str, version: str) -> Iterator[str]:
    """Each place in the file that states another version than `version`, which is in Python's spelling."""
    try:
        places = list(_READERS[kind](file, version)) if kind in _READERS else []
    except ShipwayError as error:
        yield f"The version of {file.name} cannot be read: {error}"
    except (*_DAMAGE, *_BROKEN_CONTAINER):
        yield f"The version of {file.name} cannot be read, since it is damaged or is no {kind}. Build it again."
    else:
        for name, stated, expected in places:
            if stated != expected:
                found = f"the version {stated} in {name}, not" if stated else f"no version in {name}, which should have"
                yield f"{file.name} has {found} {expected}. Pass {{version}} to what writes it, and build it again."


def _wheel(file: Path, version: str) -> Iterator[StatedVersion]:
    yield StatedVersion("its name", Identity.of_file(file).version, version)
    [(name, content)] = _members(file, r"[^/]+\.dist-info/METADATA").items()
    yield StatedVersion(
        "the name of its .dist-info folder", _normal(name.rpartition(".")[0].rpartition("-")[2]), version
    )
    yield StatedVersion("METADATA", _normal(_header(content, "Version")), version)


def _sdist(file: Path, version: str) -> Iterator[StatedVersion]:
    yield StatedVersion("its name", Identity.of_file(file).version, version)
    members = _members(file, r"[^/]+/(PKG-INFO|pyproject\.toml)")
    [top] = {name.partition("/")[0] for name in members}
    yield StatedVersion("the name of its top folder", _normal(top.rpartition("-")[2]), version)
    yield StatedVersion("PKG-INFO", _normal(_header(members[f"{top}/PKG-INFO"], "Version")), version)
    project = tomllib.loads(members.get(f"{top}/pyproject.toml", b"").decode("utf-8-sig")).get("project", {})
    if "version" in project:
        yield StatedVersion("pyproject.toml", _normal(project["version"]), version)


def _jar(file: Path, version: str) -> Iterator[StatedVersion]:
    spelled = maven_version(version)
    yield _in_name(file, spelled)
    for name, content in _members(file, r"META-INF/(MANIFEST\.MF|maven/[^/]+/[^/]+/pom\.properties)").items():
        if name.endswith(".MF"):
            main = re.split(rb"\r?\n\r?\n", content)[0]
            if stated := _header(re.sub(rb"\r?\n ", b"", main), "Implementation-Version"):
                yield StatedVersion(name, stated, spelled)
        # A shaded JAR has these of its dependencies too.
        elif re.match(rf"{re.escape(name.split('/')[3])}-\d", file.name):
            yield StatedVersion(name, _first(r"(?m)^version\s*=\s*(\S+)", content), spelled)


def _pom(file: Path, version: str) -> Iterator[StatedVersion]:
    pom, spelled = Pom(file), maven_version(version)
    yield _in_name(file, spelled)
    yield StatedVersion("<version>", pom.get("version") or pom.get("parent", "version"), spelled)


def _aar(file: Path, version: str) -> Iterator[StatedVersion]:
    yield _in_name(file, version)
    [manifest] = _members(file, r"AndroidManifest\.xml").values()
    if stated := ElementTree.fromstring(manifest).get("{http://schemas.android.com/apk/res/android}versionName"):
        yield StatedVersion("AndroidManifest.xml", _normal(stated), version)


def _nuget(file: Path, version: str) -> Iterator[StatedVersion]:
    identity, spelled = read_identity(file), nuget_version(version)
    in_name = file.stem.removesuffix("-incomplete").lower().removeprefix(f"{identity.id.lower()}.")
    yield StatedVersion("its name", in_name, spelled.partition("+")[0])
    yield StatedVersion("its .nuspec", identity.version, spelled)


def _archive(file: Path, version: str) -> Iterator[StatedVersion]:
    members = _members(file, rf"[^/]+/VERSION_NUMBER|{_PACKAGE_FILE}")
    number = next((content for name, content in members.items() if name.endswith("/VERSION_NUMBER")), b"")
    yield StatedVersion("VERSION_NUMBER", _normal(number.decode("utf-8-sig").strip()), version)
    # A build number says nothing of the version that CMake and pkg-config compare.
    for name, content in () if is_build_number(version) else members.items():
        if (package := re.fullmatch(_PACKAGE_FILE, name)) and _is_own(package[1], name.partition("/")[0]):
            # CMake compares only numbers, so a release candidate has those of its release.
            stated, numbers = _package_version(name, content), numeric(version)
            agrees = stated is not None and Version(stated) == Version(numbers)
            yield StatedVersion(name.partition("/")[2], numbers if agrees else stated, numbers)


def _is_own(package: str, top: str) -> bool:
    """An install tree may hold the package files of its dependencies, which are not named like the archive."""
    first, second = (re.split(r"[-_.]", each.lower().removeprefix("lib"))[0] for each in (package, top))
    return first == second


def _package_version(name: str, content: bytes) -> str | None:
    numbers = r"(\d+(?:\.\d+)*)"
    if not name.endswith(".pc"):
        return _first(rf'(?i)set\s*\(\s*PACKAGE_VERSION\s+"?v?{numbers}', content)
    for variable, value in reversed(re.findall(rb"(?m)^(\w+)\s*=\s*(\S*)", content)):
        content = content.replace(b"${%s}" % variable, value)
    return _first(rf"(?m)^Version:\s*v?{numbers}", content)


def _image(file: Path, version: str) -> Iterator[StatedVersion]:
    with tarfile.open(file) as archive:
        members = {member.name.removeprefix("./"): member for member in archive}

        def read(name: str) -> Any:
            if (stream := archive.extractfile(members[name])) is None:
                raise LookupError(name)
            return json.load(stream)

        def blob(descriptor: Any) -> Any:
            return read(f"blobs/{descriptor['digest'].replace(':', '/')}")

        def labels(document: Any) -> Iterator[str | None]:
            if "config" in document:
                yield ((blob(document["config"]).get("config") or {}).get("Labels") or {}).get(_LABEL)
            for each in document.get("manifests", ()):
                if each.get("platform", {}).get("os") != "unknown":  # That is how an attestation is listed.
                    yield from labels(blob(each))

        for label in dict.fromkeys(labels(read("index.json"))) or [None]:
            yield StatedVersion(f"the label {_LABEL}", _normal(label), version)


def _members(file: Path, pattern: str) -> dict[str, bytes]:
    """The files in a zip or a tar whose paths match."""
    if file.name.endswith((".tar.gz", ".tgz")):
        with tarfile.open(file) as tar:
            chosen = (member for member in tar if member.isfile() and re.fullmatch(pattern, member.name))
            return {member.name: stream.read() for member in chosen if (stream := tar.extractfile(member))}
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if re.fullmatch(pattern, name)}


def _in_name(file: Path, expected: str) -> StatedVersion:
    """A classifier or a platform may follow the version, and must not be taken for a part of it."""
    qualifier = r"-(?:(?:alpha|beta|rc|sp|dev)\d+|SNAPSHOT)"
    if re.search(rf"-{re.escape(expected)}(?!{qualifier})(-.+)?$", file.stem):
        return StatedVersion("its name", expected, expected)
    found = re.search(rf"-(\d+\.[\w.+]+(?:{qualifier})*)", file.stem)
    return StatedVersion("its name", found[1] if found else None, expected)


def _header(content: bytes, name: str) -> str:
    return str(BytesHeaderParser().parsebytes(content).get(name, "")).strip()


def _first(pattern: str, content: bytes) -> str | None:
    found = re.search(pattern, content.decode(errors="replace"))
    return found[1] if found else None


def _normal(stated: str | None) -> str | None:
    return parse(stated or "") or stated


_READERS: dict[str, Callable[[Path, str], Iterator[StatedVersion]]] = {
    "wheel": _wheel,
    "sdist": _sdist,
    "jar": _jar,
    "pom": _pom,
    "aar": _aar,
    "nuget": _nuget,
    "archive": _archive,
    "image": _image,
}
