"""Stream a file to disk from the first address that has it, resuming where possible, and verify it."""

import contextlib
import errno
import hashlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from shipway.errors import ShipwayError
from shipway.net.http import Address, HttpError, Reply, TransientError, looks_like_html, redact, request, with_retries

_CHUNK_BYTES = 2**20


class Digests(NamedTuple):
    sha256: str
    sha512: str
    size: int


class HashMismatch(ShipwayError):
    """An address served something other than the pinned file."""


def download(
    addresses: Sequence[Address],
    destination: Path,
    *,
    what: str,
    sha256: str | None = None,
    sha512: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    note: Callable[[str], None] | None = None,
) -> Digests:
    """Make `destination` the verified file, or leave it as it was. The caller holds a lock on it.

    `progress` gets the bytes so far and the total if known; the count falls when a transfer starts over.
    """
    if not addresses:
        raise ShipwayError(f"There is no address to download {what} from. Give one in the settings.")
    expected = {name: value.lower() for name, value in (("sha256", sha256), ("sha512", sha512)) if value}
    path = destination.with_name(f"{destination.name}.partial")
    resumable = False
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            partial = _PartialFile(file, expected)
            try:
                _download_from_any(partial, addresses, what, progress or (lambda *_: None), note or (lambda _: None))
            except (HttpError, KeyboardInterrupt):
                resumable = bool(expected and partial.size)
                raise
            file.flush()
            os.fsync(file.fileno())
        path.replace(destination)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full" if full else error.strerror or error
        remedy = "Free some space" if full else "Make that folder writable"
        raise ShipwayError(
            f"{what} cannot be saved in {destination.parent}: {cause}. {remedy}, or move the cache with SHIPWAY_CACHE."
        ) from error
    finally:
        if not resumable:
            with contextlib.suppress(OSError):
                path.unlink()
    return partial.digests()


class _PartialFile:
    """The bytes received so far, and their running hashes."""

    def __init__(self, file: BinaryIO, expected: dict[str, str]) -> None:
        self.file, self.expected = file, expected
        self._reset_hashes()
        if expected:
            file.seek(0)
            while chunk := file.read(_CHUNK_BYTES):
                self._hash_chunk(chunk)
        else:
            self.clear()

    def _reset_hashes(self) -> None:
        self.size, self.start = 0, b""
        self._sha256, self._sha512 = hashlib.sha256(), hashlib.sha512()

    def _hash_chunk(self, chunk: bytes) -> None:
        self._sha256.update(chunk)
        self._sha512.update(chunk)
        self.start += chunk[: 1024 - len(self.start)]
        self.size += len(chunk)

    def append(self, chunk: bytes) -> None:
        self.file.write(chunk)
        self._hash_chunk(chunk)

    def clear(self) -> None:
        self.file.seek(0)
        self.file.truncate()
        self._reset_hashes()

    def digests(self) -> Digests:
        return Digests(self._sha256.hexdigest(), self._sha512.hexdigest(), self.size)

    def wrong_hash(self) -> str | None:
        """Return the name of the first expected hash that the bytes do not have."""
        return next((name for name, value in self.expected.items() if getattr(self.digests(), name) != value), None)


def _download_from_any(
    partial: _PartialFile,
    addresses: Sequence[Address],
    what: str,
    progress: Callable[[int, int | None], None],
    note: Callable[[str], None],
) -> None:
    if partial.size and not partial.wrong_hash():
        return
    failures: list[HttpError | HashMismatch] = []
    for address in addresses:
        if failures:
            note(f"{failures[-1]} Trying {redact(address.url)} instead.")
        try:
            _Transfer(address, partial, progress).complete(what, note)
            return
        except HttpError as error:
            failures.append(HttpError(f"{what}: {error}", error.status))
        except HashMismatch as error:
            failures.append(error)
            partial.clear()
    if len(failures) == 1:
        raise failures[0]
    message = "\n  ".join([f"None of the {len(failures)} addresses of {what} worked:", *map(str, failures)])
    statuses = [each.status for each in failures if isinstance(each, HttpError)]
    if len(statuses) < len(failures):
        raise HashMismatch(message)
    # A caller may read 404 as "does not exist", which holds only if every address said so.
    raise HttpError(message, next((status for status in statuses if status != 404), 404))


class _Transfer:
    """Downloads from one address, with retries that resume where the last attempt stopped."""

    def __init__(self, address: Address, partial: _PartialFile, progress: Callable[[int, int | None], None]) -> None:
        self.address, self.partial, self.progress = address, partial, progress
        self.where = redact(address.url)
        self.validator: str | None = None
        self.total: int | None = None
        self.resumed = self.gzipped = False

    def complete(self, what: str, note: Callable[[str], None]) -> None:
        partial = self.partial
        for is_last in (False, True):
            with_retries(self._attempt, note, lambda: partial.size)
            if self.gzipped:
                self._undo_gzip()
            if not (name := partial.wrong_hash()):
                return
            if is_last or not self.resumed:
                raise self._mismatch(what, name)
            note(f"The resumed file from {self.where} has the wrong {name}; starting from zero")
            partial.clear()

    def _attempt(self) -> None:
        # With neither a validator nor a hash, nothing would show that two parts belong to the same file.
        if not (self.validator or self.partial.expected):
            self.partial.clear()
        headers = {"Accept-Encoding": "identity"}
        if offset := self.partial.size:
            headers["Range"] = f"bytes={offset}-"
            if self.validator:
                headers["If-Range"] = self.validator
        try:
            with request(self.address, headers, raw=True) as reply:
                self._begin(reply)
                self.progress(self.partial.size, self.total)
                for chunk in reply.chunks:
                    self.partial.append(chunk)
                    self.progress(self.partial.size, self.total)
        except HttpError as error:
            if error.status != 416 or not offset:
                raise
            raise self._cannot_resume() from None
        if self.total is not None and self.partial.size < self.total:
            raise TransientError(f"{self.where} sent only a part of the file")

    def _begin(self, reply: Reply) -> None:
        tag = reply.headers.get("etag", "")
        validator = tag if tag and not tag.startswith("W/") else reply.headers.get("last-modified")
        if validator and not validator.isascii():
            validator = None
        if reply.status == 206:
            span = re.fullmatch(r"bytes (\d{1,20})-\d+/(\d{1,20})", reply.headers.get("content-range", ""))
            # Some servers honour Range and ignore If-Range.
            changed = self.validator and validator and validator != self.validator
            if not span or int(span[1]) != self.partial.size or changed or self.total not in (None, int(span[2])):
                raise self._cannot_resume()
            self.total, self.validator = int(span[2]), self.validator or validator
        else:
            self.partial.clear()
            length = reply.headers.get("content-length", "")
            self.total, self.validator = int(length) if length.isdecimal() else None, validator
        self.resumed = self.partial.size > 0
        self.gzipped = reply.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip")

    def _cannot_resume(self) -> TransientError:
        self.partial.clear()
        self.total = self.validator = None
        return TransientError(f"{self.where} did not continue where the file ends")

    def _undo_gzip(self) -> None:
        """Decode the file if its Content-Encoding: gzip is a layer that the server added, not a .gz file's label."""
        import gzip
        import shutil
        import tempfile
        import zlib

        partial = self.partial
        if partial.expected and not partial.wrong_hash():
            return
        partial.file.seek(0)
        with (
            contextlib.suppress(gzip.BadGzipFile, EOFError, zlib.error),
            gzip.GzipFile(fileobj=partial.file, mode="rb") as inner,
            tempfile.TemporaryFile(dir=Path(partial.file.name).parent) as decoded,
        ):
            start, name = inner.read(512), self.where.lower()
            is_tar = start[257:262] == b"ustar" and not name.endswith(".tar")
            is_layer = start.startswith(b"\x1f\x8b") or looks_like_html(start)
            if (is_tar or name.endswith((".gz", ".tgz"))) and not is_layer:
                return
            decoded.write(start)
            shutil.copyfileobj(inner, decoded, _CHUNK_BYTES)
            decoded.seek(0)
            partial.clear()
            while chunk := decoded.read(_CHUNK_BYTES):
                partial.append(chunk)

    def _mismatch(self, what: str, name: str) -> HashMismatch:
        hashes = f"{name} {getattr(self.partial.digests(), name)}, but {self.partial.expected[name]} is pinned"
        if looks_like_html(self.partial.start):
            return HashMismatch(
                f"{what}: {self.where} sent what looks like an HTML page, with {hashes}. "
                "Check the address, and whether a proxy or a sign-in page answers in its place."
            )
        return HashMismatch(
            f"{what}: {self.where} sent {self.partial.size:,} bytes with {hashes}. If you trust the new file, "
            "change the hash in the settings or pin it again with `shipway lock --update NAME`."
        )
