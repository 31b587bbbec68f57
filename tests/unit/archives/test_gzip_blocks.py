import gzip
import io
import os
import random
import subprocess
import zlib

import pytest

from shipway.archives.gzip_blocks import GzipWriter
from support.project import need

NOISE = random.Random(0).randbytes(700_000)
TEXT = b"".join(b"line %d of a file that compresses well\n" % number for number in range(30_000))


def packed(data, piece=16_384):
    file = io.BytesIO()
    with GzipWriter(file) as writer:
        for start in range(0, len(data), piece):
            writer.write(data[start : start + piece])
    return file.getvalue()


@pytest.mark.parametrize("size", [0, 1, 2**18 - 1, 2**18, 2**18 + 1, None])
def test_it_is_one_member_that_gzip_reads(size):
    need("gzip")
    data = (TEXT + NOISE + TEXT)[:size]
    assert zlib.decompress(packed(data), wbits=31) == data
    assert subprocess.run(["gzip", "-d"], input=packed(data), capture_output=True, check=True).stdout == data


def test_the_bytes_depend_on_neither_threads_nor_the_size_of_writes(monkeypatch):
    results = set()
    for threads, piece in ((1, 512), (8, 10**7)):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        results.add(packed(TEXT + NOISE + TEXT, piece))
    assert len(results) == 1


def test_it_is_about_as_small_as_plain_gzip():
    data = TEXT + NOISE + TEXT
    assert len(packed(data)) < 1.02 * len(gzip.compress(data, 6))
