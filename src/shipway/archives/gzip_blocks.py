"""Write a gzip file on several threads. Its bytes depend only on the data, and not on the number of threads."""

import collections
import io
import struct
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, BinaryIO

from shipway.system.limits import processors

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_LEVEL = 6
_BLOCK = 2**18
_WINDOW = 2**15
_SAMPLE, _SAMPLE_EVERY = 2**11, 2**15
_MAX_THREADS = 8
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # Deflate; no name, time or system.
_LAST_BLOCK = b"\x03\0"


class GzipWriter(io.RawIOBase):
    """Writes one gzip member, since some readers stop after the first."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._threads = min(processors(), _MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._threads)
        self._pending: collections.deque[Future[bytes]] = collections.deque()
        self._buffer, self._window = bytearray(), b""
        self._checksum = self._size = 0
        file.write(_HEADER)

    def write(self, data: "ReadableBuffer") -> int:
        count = memoryview(data).nbytes
        self._buffer += data
        self._size += count
        while len(self._buffer) >= _BLOCK:
            self._start_block()
        while len(self._pending) > 4 * self._threads:
            self._file.write(self._pending.popleft().result())
        return count

    def tell(self) -> int:
        return self._size

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        with self._pool:
            self._start_block()
            self._file.writelines(each.result() for each in self._pending)
        self._file.write(_LAST_BLOCK + struct.pack("<II", self._checksum, self._size % 2**32))

    def _start_block(self) -> None:
        block = bytes(self._buffer[:_BLOCK])
        del self._buffer[:_BLOCK]
        self._pending.append(self._pool.submit(_deflate, block, self._window))
        self._checksum, self._window = zlib.crc32(block, self._checksum), block[-_WINDOW:]


def _deflate(block: bytes, window: bytes) -> bytes:
    """Compress one block so that it ends on a byte boundary, which lets the blocks be joined."""
    # Most of a GPU library is compressed already, and deflate is at its slowest where it gains nothing.
    sample = b"".join(block[start : start + _SAMPLE] for start in range(0, len(block), _SAMPLE_EVERY))
    level = _LEVEL if len(zlib.compress(sample, 1)) < 0.98 * len(sample) else 0
    deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, zdict=window)
    return deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH)
