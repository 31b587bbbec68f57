"""What a step's result may depend on in the hardware and the system, where no observed file shows it."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from shipway.system import process
from shipway.system.secrets import without_secrets


def machine_facts(*, any_processor: bool) -> dict[str, str]:
    """The names complete "... differs"."""
    # On Linux, the system's libraries are among the files that a step reads.
    release = "" if sys.platform == "linux" else platform.release()
    return {
        "the system": f"{sys.platform} {platform.machine()} {release}",
        "the processor": "" if any_processor else _processor(),
        "the GPU": _gpus(),
    }


def _processor() -> str:
    """Its features, by which -march=native and many configure checks choose code."""
    if sys.platform == "linux":
        with Path("/proc/cpuinfo").open(encoding="utf-8", errors="replace") as lines:
            return next((line for line in lines if re.match(r"(flags|Features|isa)\s*:", line)), "")
    elif sys.platform == "darwin":
        return _answer("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string")
    else:
        return platform.processor()


def _gpus() -> str:
    found = []
    if program := shutil.which("nvidia-smi"):
        found.append(_answer(program, "--query-gpu=name,driver_version", "--format=csv,noheader"))
    if os.access("/dev/kfd", os.R_OK | os.W_OK):
        found += [path.read_text() for path in sorted(Path("/sys/class/kfd/kfd/topology/nodes").glob("*/name"))]
    return "".join(found)


def _answer(*command: str) -> str:
    return process.capture(command, cwd=Path.cwd(), environment=without_secrets(os.environ)).output
