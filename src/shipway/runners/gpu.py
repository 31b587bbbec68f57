"""Find out whether this machine has a GPU that a target's tests can use."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from shipway.engine.executor import Executor
from shipway.engine.job import CannotRun
from shipway.project.target_spec import TargetSpec
from shipway.system import process

# By CUDA's major version, the oldest driver that runs it.
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
_REMEDY = "Run this target on a machine with one."


def find_gpu(
    executor: Executor,
    environment: Mapping[str, str],
    spec: TargetSpec,
    accelerators: Collection[str],
    cuda: int | None,
) -> str:
    """Describe the GPU and its driver, or raise `CannotRun`. `cuda` is the toolkit's major version."""
    if not spec.is_native:
        raise CannotRun(f"An emulator has no GPU. Run this target on a {spec.platform} machine with one.")
    if spec.host.os == "macos":
        return "This Mac's GPU"
    if "rocm" in accelerators:
        if not os.access("/dev/kfd", os.R_OK | os.W_OK):
            raise CannotRun(f"No AMD GPU was found: /dev/kfd is missing or closed to this user. {_REMEDY}")
        return "An AMD GPU"
    name, driver = _nvidia(executor, environment, spec.root)
    oldest = _OLDEST_DRIVER.get(cuda or 0, 0)
    if (major := driver.partition(".")[0]).isdecimal() and int(major) < oldest:
        raise CannotRun(f"The {name} has driver {driver}, and CUDA {cuda} needs {oldest} or newer. Update the driver.")
    return f"{name}, driver {driver}"


def _nvidia(executor: Executor, environment: Mapping[str, str], cwd: Path) -> tuple[str, str]:
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and visible.partition(",")[0].strip() in ("", "-1"):
        raise CannotRun("CUDA_VISIBLE_DEVICES hides every GPU. Unset it.")
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = executor.capture(command, cwd=cwd, environment=environment)
    except process.ProgramMissing:
        raise CannotRun(f"No NVIDIA GPU was found: there is no nvidia-smi. {_REMEDY}") from None
    first = (answer.output or answer.errors).strip().partition("\n")[0].strip()
    name, comma, driver = first.rpartition(",")
    if answer.code or not comma:
        raise CannotRun(f"No NVIDIA GPU was found: nvidia-smi says {first or 'nothing'!r}. {_REMEDY}")
    return name.strip(), driver.strip()
