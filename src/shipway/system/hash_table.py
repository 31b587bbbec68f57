"""Remembered file hashes, packed: a dict of them would take 27 MB for 100,000 files, and this takes 5."""

import collections
import contextlib
import hashlib
import os
import struct
import zlib
from pathlib import Path

import msgspec

from shipway.system.files import write_atomically

_KEY_BYTES = 14
# The key, the mark of the run that last used it, the execute bit, and the SHA-256.
_RECORD = struct.Struct(f"{_KEY_BYTES}sB?32s")
_BUCKET_BITS = 12
_SPARE_RECORDS = 20_000


class HashTable:
    def __init__(self, path: Path | None) -> None:
        """A damaged file counts as empty."""
        self._path = path
        self._buckets: dict[int, bytearray] = collections.defaultdict(bytearray)
        self._mark = os.urandom(1)[0]
        self._changed = False
        with contextlib.suppress(OSError, ValueError):
            saved = memoryview(path.read_bytes() if path else b"")
            if saved and saved[:4] == zlib.crc32(saved[4:]).to_bytes(4):
                self._buckets.update(msgspec.msgpack.decode(saved[4:], type=dict[int, bytearray]))

    def get(self, facts: str) -> str | None:
        key, bucket = self._place(facts)
        if (at := bucket.find(key)) < 0:
            return None
        bucket[at + _KEY_BYTES] = self._mark
        _, _, is_executable, digest = _RECORD.unpack(bucket[at : at + _RECORD.size])
        return str(digest.hex() + "+x" * is_executable)

    def add(self, facts: str, digest: str) -> None:
        key, bucket = self._place(facts)
        bucket += _RECORD.pack(key, self._mark, digest.endswith("+x"), bytes.fromhex(digest.removesuffix("+x")))
        self._changed = True

    def save(self) -> None:
        if not (self._path and self._changed):
            return
        buckets = dict(self._buckets)
        marks = b"".join(bucket[_KEY_BYTES :: _RECORD.size] for bucket in buckets.values())
        if len(marks) > 2 * marks.count(self._mark) + _SPARE_RECORDS:
            buckets = {number: self._used_in(bucket) for number, bucket in buckets.items()}
        content = msgspec.msgpack.encode(buckets)
        write_atomically(self._path, [zlib.crc32(content).to_bytes(4), content])
        self._changed = False

    def _place(self, facts: str) -> tuple[bytes, bytearray]:
        key = hashlib.blake2s(facts.encode(errors="surrogatepass"), digest_size=_KEY_BYTES).digest()
        return key, self._buckets[int.from_bytes(key[:2]) >> 16 - _BUCKET_BITS]

    def _used_in(self, bucket: bytearray) -> bytearray:
        records = (bucket[at : at + _RECORD.size] for at in range(0, len(bucket), _RECORD.size))
        return bytearray().join(record for record in records if record[_KEY_BYTES] == self._mark)
