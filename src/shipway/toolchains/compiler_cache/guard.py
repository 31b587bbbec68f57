"""Run a server for as long as a file exists and the process that started this one lives, even if that is killed.

This file is run by itself: guard.py FILE PROGRAM
"""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path


def main(file: str, program: str) -> None:
    parent = os.getppid()
    with subprocess.Popen([program], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        while server.poll() is None and os.getppid() == parent and Path(file).exists():
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(0.05)
        if os.getppid() != parent:
            # The file's folder holds credentials, and a build that goes on would start a server of its own.
            shutil.rmtree(Path(file).parent, ignore_errors=True)
        server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
