"""Run Python code in a process of its own, for libraries that keep the memory that they take."""

import json
import os
import sys
from pathlib import Path

from shipway.system import process

# The child gets this process's sys.path, since a noxfile may have added Shipway's packages to it.
_START = "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1))\n"


def capture(code: str, *arguments: str | Path, text: str | None = None) -> process.Captured:
    """Run `code` with `sys` imported, the arguments from `sys.argv[1]` on, and `text` as its input."""
    python = [sys.executable, "-P", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START + code]
    command = [*python, json.dumps(sys.path, default=os.fspath), *map(str, arguments)]
    return process.capture(command, cwd=Path.cwd(), text=text)
