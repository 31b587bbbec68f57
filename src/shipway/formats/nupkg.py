"""Open a .nupkg, and write it again with bytes that depend only on its content."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from shipway.archives.pack import write_zip
from shipway.archives.unpack import unpack
from shipway.errors import ShipwayError
from shipway.system.files import remove, walk, write_atomically

_OPC = "http://schemas.openxmlformats.org/package/2006"
_TYPES = "[Content_Types].xml"
_RELATIONS = "_rels/.rels"
_PROPERTIES = "package/services/metadata/core-properties/package.psmdcp"
_MEDIA_TYPES = {
    "rels": "application/vnd.openxmlformats-package.relationships+xml",
    "psmdcp": "application/vnd.openxmlformats-package.core-properties+xml",
}


@dataclass(frozen=True)
class Identity:
    id: str
    version: str

    @property
    def public_version(self) -> str:
        """The version without build metadata, which NuGet leaves out of file names and comparisons."""
        return self.version.partition("+")[0]


def read_identity(file: Path) -> Identity:
    try:
        with zipfile.ZipFile(file) as archive:
            [manifest] = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.nuspec", name)]
            [metadata] = ElementTree.fromstring(archive.read(manifest)).findall("{*}metadata")
            [name], [version] = ((metadata.findtext(tag) or "").split() for tag in ("{*}id", "{*}version"))
    except (zipfile.BadZipFile, ElementTree.ParseError, LookupError, ValueError):
        raise ShipwayError(
            f"{file.name} is not a NuGet package, a zip with one .nuspec that has an id and a version. "
            "Check the command that wrote it."
        ) from None
    return Identity(name, version)


def open_package(file: Path, top: Path) -> None:
    """Unpack a package into `top`, without its Open Packaging metadata files, which have random names."""
    unpack(file, top, name=f"{file.stem}.nupkg", strip_top=False)
    if (top / ".signature.p7s").exists():
        raise ShipwayError(f"{file.name} is signed, and repairing it would break that. Sign it with `sign` instead.")
    for name in (_TYPES, _RELATIONS, _PROPERTIES.rpartition("/")[0]):
        remove(top / name)
    # Some packers write libc++.so as libc%2B%2B.so, under which name no library that needs it would find it.
    for path in map(Path, list(walk(top))):
        if not set(plain := unquote(path.name)) & set("%/\\"):
            path.rename(path.with_name(plain))


def write_package(top: Path, was: Identity, now: Identity, file: Path, epoch: int) -> None:
    [manifest] = top.glob("*.nuspec")
    root = ElementTree.parse(manifest).getroot()
    for tag, value in (("id", now.id), ("version", now.version)):
        root.findall(f"{{*}}metadata/{{*}}{tag}")[0].text = value
    properties = _properties(root)
    if root.tag.startswith("{"):
        root.set("xmlns", root.tag[1:].partition("}")[0])
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    manifest.unlink()
    _write(top / f"{now.id}.nuspec", root)
    # NuGet imports these into the consumer's build only if they are named for the package.
    for path in list(top.glob("build*/**/*")):
        if path.suffix in (".props", ".targets") and path.stem.lower() == was.id.lower():
            path.rename(path.with_stem(now.id))
    _write(top / _PROPERTIES, properties)
    _write(top / _RELATIONS, _relations(f"{now.id}.nuspec"))
    _write(top / _TYPES, _content_types(top))
    write_zip(top, file, epoch)


def _write(path: Path, root: ElementTree.Element) -> None:
    write_atomically(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _properties(manifest: ElementTree.Element) -> ElementTree.Element:
    namespaces = {"xmlns": f"{_OPC}/metadata/core-properties", "xmlns:dc": "http://purl.org/dc/elements/1.1/"}
    root = ElementTree.Element("coreProperties", namespaces)
    fields = {"dc:creator": "authors", "dc:description": "description", "dc:identifier": "id", "version": "version"}
    for tag, source in fields.items():
        ElementTree.SubElement(root, tag).text = manifest.findtext(f"{{*}}metadata/{{*}}{source}")
    return root


def _relations(manifest: str) -> ElementTree.Element:
    root = ElementTree.Element("Relationships", xmlns=f"{_OPC}/relationships")
    for name, kind, target in (
        ("manifest", "http://schemas.microsoft.com/packaging/2010/07/manifest", manifest),
        ("properties", f"{_OPC}/relationships/metadata/core-properties", _PROPERTIES),
    ):
        ElementTree.SubElement(root, "Relationship", Type=kind, Target=f"/{target}", Id=name)
    return root


def _content_types(top: Path) -> ElementTree.Element:
    root = ElementTree.Element("Types", xmlns=f"{_OPC}/content-types")
    names = sorted(Path(path).relative_to(top).as_posix() for path in walk(top))
    extensions = {name: found[1].lower() for name in names if (found := re.search(r"\.([^./]+)$", name))}
    for extension in sorted(set(extensions.values())):
        media = _MEDIA_TYPES.get(extension, "application/octet")
        ElementTree.SubElement(root, "Default", Extension=extension, ContentType=media)
    for name in names:
        if name not in extensions:
            ElementTree.SubElement(root, "Override", PartName=quote(f"/{name}"), ContentType="application/octet")
    return root
