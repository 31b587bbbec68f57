"""Read and write one image as a tar file of an OCI layout."""

import contextlib
import hashlib
import io
import json
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from shipway.errors import ShipwayError
from shipway.project.platforms import Platform

SUFFIX = ".oci.tar"
INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
VERSION_LABEL = "org.opencontainers.image.version"
COMMIT_LABEL = "org.opencontainers.image.revision"

_CONFIG = "application/vnd.oci.image.config.v1+json"
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64", "armv7l": "arm/v7", "AMD64": "amd64"}

_T = TypeVar("_T")


class Descriptor(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    media_type: str
    digest: str
    size: int
    platform: dict[str, Any] | None = None

    @classmethod
    def of(cls, media_type: str, content: bytes, platform: dict[str, Any] | None = None) -> "Descriptor":
        return cls(media_type, f"sha256:{hashlib.sha256(content).hexdigest()}", len(content), platform)

    @property
    def path(self) -> str:
        return f"blobs/{self.digest.replace(':', '/')}"


class Defaults(msgspec.Struct, frozen=True, rename="pascal"):
    """The command, environment, folder and labels that a container of the image starts with."""

    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    env: list[str] | None = None
    working_dir: str | None = None
    labels: dict[str, str] | None = None

    @property
    def command(self) -> list[str]:
        return [*(self.entrypoint or ()), *(self.cmd or ())]


class _Config(msgspec.Struct, frozen=True):
    os: str
    architecture: str
    variant: str = ""
    config: Defaults | None = None

    @property
    def platform(self) -> dict[str, str]:
        return {"architecture": self.architecture, "os": self.os} | ({"variant": self.variant} if self.variant else {})


class _Manifest(msgspec.Struct, frozen=True):
    config: Descriptor
    layers: list[Descriptor]


class _Index(msgspec.Struct, frozen=True):
    manifests: list[Descriptor]


@dataclass(frozen=True, kw_only=True)
class ImageFile:
    path: Path
    descriptor: Descriptor
    """The manifest's descriptor, which also names the image's platform."""
    manifest: bytes
    config: Descriptor
    layers: list[Descriptor]
    defaults: Defaults

    @property
    def platform(self) -> str:
        named = self.descriptor.platform or {}
        return "/".join(named[key] for key in ("os", "architecture", "variant") if key in named)

    @contextlib.contextmanager
    def open(self, blob: Descriptor) -> Iterator[IO[bytes]]:
        with reading(self.path) as archive:
            yield member(archive, blob.path)


def processor_of(platform: Platform) -> str:
    return _PROCESSORS[platform.machine]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as archive:
            yield archive
    except (tarfile.TarError, msgspec.DecodeError, EOFError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise ShipwayError(f"{path.name} cannot be read as an image ({cause}). Build it again.") from None


def member(archive: tarfile.TarFile, name: str | tarfile.TarInfo) -> IO[bytes]:
    with contextlib.suppress(KeyError):
        if file := archive.extractfile(name):
            return file
    raise tarfile.ReadError(f"it has no {name}")


def read_image(path: Path) -> ImageFile:
    with reading(path) as archive:
        listed = msgspec.json.decode(member(archive, "index.json").read(), type=_Index).manifests
        if len(listed) != 1 or listed[0].media_type == INDEX:
            raise ShipwayError(f"{path.name} does not hold exactly one image. Make one file for each platform.")
        text, manifest = _read_json_blob(archive, listed[0], _Manifest)
        _, config = _read_json_blob(archive, manifest.config, _Config)
    return ImageFile(
        path=path,
        descriptor=Descriptor.of(listed[0].media_type, text, config.platform),
        manifest=text,
        config=manifest.config,
        layers=manifest.layers,
        defaults=config.config or Defaults(),
    )


def _read_json_blob(archive: tarfile.TarFile, blob: Descriptor, shape: type[_T]) -> tuple[bytes, _T]:
    text = member(archive, blob.path).read()
    if Descriptor.of(blob.media_type, text).digest != blob.digest:
        raise tarfile.ReadError(f"{blob.path} does not have that hash")
    return text, msgspec.json.decode(text, type=shape)


def index_of(manifests: Sequence[Descriptor]) -> bytes:
    return msgspec.json.encode({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests})


def write_image(file: Path, config: dict[str, Any], layers: Sequence[tuple[Descriptor, Path]], epoch: int) -> None:
    text = json.dumps(config, sort_keys=True, separators=(",", ":")).encode()
    described, blobs = Descriptor.of(_CONFIG, text), [blob for blob, _ in layers]
    manifest = msgspec.json.encode({"schemaVersion": 2, "mediaType": MANIFEST, "config": described, "layers": blobs})
    top = Descriptor.of(MANIFEST, manifest, msgspec.convert(config, _Config).platform)
    # Without its containerd store, Docker loads by manifest.json alone.
    for_docker = [{"Config": described.path, "RepoTags": None, "Layers": [blob.path for blob in blobs]}]
    entries: dict[str, bytes | Path] = {
        "oci-layout": b'{"imageLayoutVersion":"1.0.0"}',
        "index.json": index_of([top]),
        "manifest.json": msgspec.json.encode(for_docker),
        top.path: manifest,
        described.path: text,
        **{blob.path: path for blob, path in layers},
    }
    with tarfile.open(file, "w") as archive:
        for name in ("blobs", "blobs/sha256", *entries):
            entry, content = tarfile.TarInfo(name), entries.get(name)
            entry.mtime = epoch
            if content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
                continue
            entry.size = len(content) if isinstance(content, bytes) else content.stat().st_size
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
                archive.addfile(entry, source)
