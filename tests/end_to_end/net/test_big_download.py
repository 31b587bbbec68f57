"""The memory that a download and its unpacking take does not grow with the file."""

import gzip
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile

import pytest

from support.server import Server

MIB = 2**20
SIZE = 2048 * MIB

# On Linux ru_maxrss starts from the parent's peak, so the kernel's figure for this program alone is read there.
CLIENT = """
import re, resource, sys
from pathlib import Path
from shipway.net.download import download
from shipway.net.http import Address
from shipway.archives.unpack import unpack

url, sha256, folder = *sys.argv[1:3], Path(sys.argv[3])
digests = download([Address(url)], folder / "blob", what="big", sha256=sha256)
unpack(folder / "blob", folder / "out", name="big.tar.gz")
if sys.platform == "linux":
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(digests.size, (folder / "out" / "weights").stat().st_size, peak)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="reads peak memory the POSIX way")
def test_two_gigabytes_are_downloaded_hashed_and_unpacked_in_under_200_megabytes(tmp_path):
    if shutil.disk_usage(tmp_path).free < 2.5 * SIZE:
        pytest.skip("needs 5 GB of free disk")
    header = tarfile.TarInfo("top/weights")
    header.size = SIZE
    # Gzip members may be joined, so one stored megabyte serves for all, and this side needs no disk.
    block = gzip.compress(os.urandom(MIB), compresslevel=0)
    pieces = [gzip.compress(header.tobuf()), *[block] * (SIZE // MIB), gzip.compress(bytes(1024))]
    length, sha256 = sum(map(len, pieces)), hashlib.sha256()
    for piece in pieces:
        sha256.update(piece)

    def stream(exchange):
        exchange.reply(200, headers={"Content-Length": str(length)})
        exchange.wfile.writelines(pieces)

    with Server({"/big.tar.gz": stream}) as server, tempfile.TemporaryDirectory(dir=tmp_path) as folder:
        command = [sys.executable, "-c", CLIENT, server.url("/big.tar.gz"), sha256.hexdigest(), folder]
        output = subprocess.check_output(command, env={**os.environ, "no_proxy": "*"}, text=True, timeout=600)

    downloaded, unpacked, peak = map(int, output.split())
    print(f"peak memory: {peak / 10**6:.0f} MB")
    assert (downloaded, unpacked) == (length, SIZE)
    assert peak < 200 * 10**6
