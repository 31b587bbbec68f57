import os
import platform
import subprocess
import sys

import pytest

THREADS = """
import ctypes, sys, threading
from shipway.system import memory

if sys.argv[1] == "shared":
    memory.share_one_heap()
together = threading.Barrier(4)
threads = [threading.Thread(target=lambda: (bytearray(10_000), together.wait())) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
ctypes.CDLL(None).malloc_stats()
"""


def heaps(mode):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("MALLOC_ARENA_MAX", "GLIBC_TUNABLES")
    }
    done = subprocess.run([sys.executable, "-c", THREADS, mode], env=environment, capture_output=True, check=True)
    return done.stderr.count(b"Arena ")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts glibc's heaps")
def test_threads_share_one_heap():
    assert heaps("default") > 1
    assert heaps("shared") == 1
