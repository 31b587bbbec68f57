"""The `directory` kind: a folder, such as a share or a web server's."""

import contextlib
import functools
import glob
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from shipway.errors import ShipwayError, UsageError
from shipway.formats.manifest import FILE_NAME, Item, read_manifest
from shipway.project.placeholders import fill
from shipway.publish.base import Difference, Publisher, Release, State, Upload
from shipway.system.files import matching
from shipway.system.hashes import sha256_of


class Directory(Publisher, frozen=True, kw_only=True, tag="directory"):
    can_overwrite: ClassVar[bool] = True
    is_local: ClassVar[bool] = True

    path: str
    """The files are copied to this folder, relative to the project's. It takes `{version}`, `{commit}` and `~`. A file
    appears whole or not at all, and `manifest.json` comes last."""

    def local_destination(self) -> str | None:
        is_network_share = self.path.startswith(("//", "\\\\"))
        return None if is_network_share else self.path

    def known_versions(self, release: Release) -> Sequence[str]:
        pattern = fill(glob.escape(str(Path(self.path).expanduser())), dict.fromkeys(release.values, "*"))
        versions = []
        for file in matching(release.root, f"{pattern}/{FILE_NAME}"):
            with contextlib.suppress(UsageError):
                versions.append(read_manifest(file.parent).version)
        return versions

    def read_record(self, release: Release, name: str) -> bytes | None:
        path = self._folder(release) / name
        return path.read_bytes() if path.is_file() else None

    def _folder(self, release: Release) -> Path:
        return release.root / Path(fill(self.path, release.values)).expanduser()

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        folder = self._folder(release)
        uploads = []
        for item in items:
            copy = folder / item.path
            state: State = "missing"
            if copy.exists():
                state = "same" if _is_same(copy, item) else "different"
            uploads.append(
                Upload(
                    name=item.path,
                    state=state,
                    send=functools.partial(_copy, release.file(item), copy),
                    confirm=functools.partial(_confirm, copy, item),
                )
            )
        return Difference(uploads=uploads)


def _is_same(copy: Path, item: Item) -> bool:
    return copy.is_file() and sha256_of(copy) == item.sha256


def _copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copy(file, copy.with_name(f".{copy.name}.partial"))).replace(copy)


def _confirm(copy: Path, item: Item) -> None:
    if not _is_same(copy, item):
        raise ShipwayError(f"{copy} is not what was copied there. Check the disk, and publish again with --overwrite.")
