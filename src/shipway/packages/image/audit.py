"""Audit an image: that it is whole, and that it and the program that it starts are for the platform.

The other binaries are a base image's, or were audited as part of the package that they came in.
"""

import contextlib
import hashlib
import posixpath
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shipway.audit.contents import Contents
from shipway.audit.policy import AuditResult, AuditSettings, Finding
from shipway.binaries.binary import FORMATS, architecture_named
from shipway.binaries.reading import DamagedBinary, read_binary
from shipway.containers.engines import USUAL_PATH
from shipway.containers.layout import Descriptor, ImageFile, member, processor_of, read_image
from shipway.project.checks import bytes_in
from shipway.project.platforms import Platform
from shipway.system.text import size_text

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"


def audit_image(artifact: Path, settings: AuditSettings, platform: Platform | None) -> AuditResult:
    image, size = read_image(artifact), artifact.stat().st_size
    findings = list(_damaged_layers(image))
    binaries = 0 if findings else _check_program(image, findings)
    if platform and image.platform.split("/")[:2] != [platform.os, processor_of(platform).partition("/")[0]]:
        problem = f"it is for {image.platform}, but the target calls for {platform}"
        findings.append(Finding(artifact.name, "architecture", problem, "Use a base image for that platform."))
    if settings.max_size is not None and size > (budget := bytes_in(settings.max_size)):
        problem = f"it is {size_text(size)}, {size_text(size - budget)} over its budget"
        findings.append(Finding(artifact.name, "size", problem, "Leave something out, or raise `audit.max-size`."))
    return AuditResult(binaries, findings)


def _damaged_layers(image: ImageFile) -> Iterator[Finding]:
    for layer in image.layers:
        digest = hashlib.sha256()
        with image.open(layer) as file:
            while piece := file.read(2**20):
                digest.update(piece)
        if f"sha256:{digest.hexdigest()}" != layer.digest:
            yield Finding(layer.path, "damaged", "this layer does not have that hash", "Build it again.")


def _check_program(image: ImageFile, findings: list[Finding]) -> int:
    """Check the program that the image starts, add to `findings`, and return how many binaries were read."""
    if not (command := image.defaults.command):
        return 0
    tree, origins = _merged_layers(image)
    variables = dict(each.partition("=")[::2] for each in image.defaults.env or ())
    folders = [image.defaults.working_dir or "/"] if "/" in command[0] else variables.get("PATH", USUAL_PATH).split(":")
    found = (tree.resolve(posixpath.join(folder, command[0])) for folder in folders)
    if not (path := next((each for each in found if each in origins), None)):
        fix = "Copy it in, or correct ENTRYPOINT or CMD."
        findings.append(Finding(command[0], "entry-point", "the image starts it, but does not have it", fix))
        return 0
    layer, name = origins[path]
    with tempfile.TemporaryDirectory(prefix="shipway-audit-") as folder, _open_layer(image, layer) as archive:
        program = Path(folder, "program")
        entry = next(entry for entry in archive if entry.isfile() and _path(entry.name) == name)
        with program.open("wb") as copy:
            shutil.copyfileobj(member(archive, entry), copy, 2**20)
        try:
            binary = read_binary(program)
        except DamagedBinary:
            findings.append(Finding(path, "damaged", "it is a damaged or truncated binary", "Build it again."))
            return 1
    if binary and (
        binary.format != FORMATS["linux"]
        or architecture_named(image.platform.split("/")[1]) not in binary.architectures
    ):
        problem = f"it is {binary.describe()}, but the image is for {image.platform}"
        findings.append(Finding(path, "architecture", problem, "Copy in the program that was built for that."))
    return int(binary is not None)


def _merged_layers(image: ImageFile) -> tuple[Contents, dict[str, tuple[Descriptor, str]]]:
    """Return the tree that the layers add up to, and the layer and member name that hold each file's content."""
    tree = Contents(image.path.name, "archive")
    origins: dict[str, tuple[Descriptor, str]] = {}
    for layer in image.layers:
        with _open_layer(image, layer) as archive:
            entries = [(_path(entry.name), entry) for entry in archive]
        # A whiteout hides what lower layers have, wherever it stands in its own.
        hidden = tuple(_hidden_by(path) for path, _ in entries if posixpath.basename(path).startswith(_WHITEOUT))
        origins = {path: origin for path, origin in origins.items() if not f"{path}/".startswith(hidden)}
        tree.links = {path: to for path, to in tree.links.items() if not f"{path}/".startswith(hidden)}
        for path, entry in entries:
            origins.pop(path, None)
            tree.links.pop(path, None)
            folder = path if entry.isdir() else posixpath.dirname(path)
            while folder not in tree.folders:
                tree.folders.add(folder)
                folder = posixpath.dirname(folder)
            if entry.issym():
                here = posixpath.dirname(f"/{path}")
                tree.links[path] = posixpath.relpath(posixpath.join(here, entry.linkname), here)
            elif entry.isfile():
                origins[path] = (layer, path)
            elif entry.islnk() and _path(entry.linkname) in origins:
                origins[path] = origins[_path(entry.linkname)]
    tree.sizes = dict.fromkeys(origins, 0)
    return tree, origins


def _hidden_by(whiteout: str) -> str:
    folder, name = posixpath.split(whiteout)
    return posixpath.join(folder, "" if name == _OPAQUE else f"{name.removeprefix(_WHITEOUT)}/")


def _path(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))[1:]


@contextlib.contextmanager
def _open_layer(image: ImageFile, layer: Descriptor) -> Iterator[tarfile.TarFile]:
    import gzip

    import zstandard

    with image.open(layer) as file:
        if layer.media_type.endswith("zstd"):
            file = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        # tarfile's own stream stops after the first of several gzip members.
        with tarfile.open(fileobj=gzip.open(file) if layer.media_type.endswith("gzip") else file, mode="r|") as archive:
            yield archive
