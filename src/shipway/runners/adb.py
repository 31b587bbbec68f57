"""Run a program on an Android device: adb.py PROGRAM ARGUMENTS...

CTest starts this file by itself, as the emulator. Each file keeps its path on the host, below one folder of the
device, so that relative paths hold.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

_DEVICE_ROOT = "/data/local/tmp/shipway"


def on_device(path: Path) -> str:
    return f"{_DEVICE_ROOT}/{path.resolve().as_posix().replace(':', '').lstrip('/')}"


def push(path: Path, place: str) -> None:
    # --sync is not used, because it compares only modification times.
    done = subprocess.run(["adb", "push", str(path.resolve()), place], capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"adb could not copy {path}: {(done.stderr + done.stdout).decode(errors='replace').strip()}")


def main(program: str, *arguments: str) -> int:
    home = f"{_DEVICE_ROOT}/run-{os.getpid()}"
    folders = [Path(each) for each in os.environ.get("SHIPWAY_DEVICE_LIBRARIES", "").split(os.pathsep) if each]
    libraries = {path.name: path for folder in folders for path in sorted(folder.rglob("*.so*")) if path.is_file()}
    for name, path in libraries.items():
        if re.search(r"\.so(\.\d+)*$", name):
            push(path, f"{home}/{name}")
    push(Path(program), f"{home}/{Path(program).name}")
    words = [f"{home}/{Path(program).name}"]
    for argument in arguments:
        if os.path.isfile(argument):  # noqa: PTH113 - an argument may be too long for a path
            push(Path(argument), on_device(Path(argument)))
        words.append(on_device(Path(argument)) if os.path.isfile(argument) else argument)  # noqa: PTH113
    variables = {name: value for name, value in os.environ.items() if name.startswith("GTEST_")}
    for name in os.environ.get("SHIPWAY_DEVICE_VARIABLES", "").split():
        variables[name] = on_device(Path(os.environ[name]))
    assignments = [f"{name}={value}" for name, value in (variables | {"LD_LIBRARY_PATH": home}).items()]
    run = f"cd {home} && chmod 755 {shlex.quote(words[0])} && {shlex.join(['env', *assignments, *words])}"
    return subprocess.call(["adb", "shell", f"{run}; code=$?; rm -rf {home}; exit $code"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
