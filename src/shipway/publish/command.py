"""The `command` kind: any destination, reached with a program of the project's choice."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.project.checks import check_variables
from shipway.project.schema import InvalidSetting
from shipway.publish.base import Difference, Publisher, Release, Upload, state_of
from shipway.publish.running import run_with
from shipway.publish.server import distinct
from shipway.system import state
from shipway.system.files import STATE_FOLDER, ignore_in_git
from shipway.system.hashes import digest_of, sha256_of

# Any other failure of `download` may hide a file that is there, which sending would replace.
_NOT_THERE = re.compile(r"\A\Z|\b404\b|no ?such ?(file|key)|(?<!command )not ?found|n[o']t exist", re.IGNORECASE)


class Command(Publisher, frozen=True, kw_only=True, tag="command"):
    can_overwrite: ClassVar[bool] = True

    run: tuple[str, ...]
    """This command sends `{file}`, whose name is `{file_name}`. It runs in the project's folder."""
    download: tuple[str, ...] = ()
    """This command writes the destination's `{file_name}` to `{output}`, so that Shipway can compare it, in a dry run
    too. If it fails in silence, or says that it found no such file, the file counts as missing."""
    credentials: tuple[str, ...] = ()
    """Only these two commands see these variables, and each has to be set."""

    def check(self) -> None:
        if not self.run or not self.run[0]:
            raise InvalidSetting("run", 'is empty. List the program and its arguments, like ["./upload", "{file}"].')
        if self.download and not all(
            any(name in word for word in self.download) for name in ("{file_name}", "{output}")
        ):
            raise InvalidSetting("download", "needs both {file_name} and {output}. Add them.")
        check_variables("credentials", self.credentials)

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.credentials

    def check_access(self, project: str, root: Path) -> None:
        if unset := [name for name in self.credentials if not os.environ.get(name)]:
            raise ShipwayError(f"the credentials are missing: {unset[0]} is not set. Set it.")
        for program in (words[0] for words in (self.run, self.download) if words and "{" not in words[0]):
            if program != "python" and not shutil.which(root / program if "/" in program else program):
                raise ShipwayError(f"{program} is not there, or may not be run. Install it, or correct the command.")

    def read_record(self, release: Release, name: str) -> bytes | None:
        with tempfile.TemporaryDirectory(prefix="shipway-") as folder:
            copy = self._fetched(release, name, Path(folder))
            return copy.read_bytes() if copy else None

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        sent = state.load(self._journal(release), dict[str, str]) or {}
        uploads = [
            Upload(
                name=item.name,
                state=state_of(self._hash(release, item) if self.download else sent.get(item.name), item.sha256),
                send=functools.partial(self._send, release, item),
                confirm=functools.partial(self._confirm, release, item) if self.download else None,
            )
            for item in distinct(items)
        ]
        remark = "without `download`, only what this checkout has sent is known to be there"
        return Difference(uploads=uploads, remarks=[] if self.download else [remark])

    def _journal(self, release: Release) -> Path:
        return release.root / STATE_FOLDER / ".sent" / f"{digest_of(self.run, release.manifest.version)[:16]}.json"

    def _send(self, release: Release, item: Item) -> None:
        words = self.run if any("{file}" in word for word in self.run) else (*self.run, "{file}")
        values = release.values | {"file": str(release.file(item)), "file_name": item.name}
        values |= {"target": item.target, "platform": item.platform}
        run_with(words, values, release.root, self.credentials)
        ignore_in_git(release.root / STATE_FOLDER)
        journal = self._journal(release)
        state.save(journal, (state.load(journal, dict[str, str]) or {}) | {item.name: item.sha256})

    def _fetched(self, release: Release, name: str, folder: Path) -> Path | None:
        if not self.download:
            return None
        values = release.values | {"file_name": name, "output": str(folder / "file")}
        has_passed = run_with(self.download, values, release.root, self.credentials, may_say=_NOT_THERE)
        return folder / "file" if has_passed and (folder / "file").is_file() else None

    def _hash(self, release: Release, item: Item) -> str | None:
        with tempfile.TemporaryDirectory(prefix="shipway-") as folder:
            copy = self._fetched(release, item.name, Path(folder))
            return sha256_of(copy) if copy else None

    def _confirm(self, release: Release, item: Item) -> None:
        if self._hash(release, item) != item.sha256:
            raise ShipwayError("it was sent, and `download` does not bring the same file back. Check both commands.")
