"""Run a step's commands in containers, each command in a new one."""

import contextlib
import fnmatch
import os
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from shipway.containers.commands import Mount, run_options, split_variables
from shipway.containers.engines import Engine, Image
from shipway.containers.removal import removing
from shipway.engine.executor import Executor
from shipway.errors import ShipwayError
from shipway.system import process
from shipway.system.environment import EnvironmentSpec
from shipway.system.hashes import Hashes

_ENGINE_FAILED = 125
_NOT_STARTED = (126, 127)
_KILLED = range(129, 160)
_FIND_PROGRAM = 'found=$(command -v "$1") && test -f "$found" && test -x "$found" && printf "%s\\n" "$found"'


class Ready(msgspec.Struct, frozen=True):
    """The engine, image and GPU access that the step which provides an image found."""

    engine: Engine
    image: Image
    gpus: bool


def caller() -> tuple[int, int]:
    if sys.platform == "win32":
        raise ShipwayError("Containers need a Linux host. Run Shipway in WSL.")
    return os.getuid(), os.getgid()


@dataclass(kw_only=True)
class ContainerExecutor(Executor):
    ready: Ready
    mounts: Sequence[Mount]
    home: Path
    passed: Sequence[str]
    """The names or globs of the host's variables that are passed into the container."""
    substitutes: Mapping[str, str] = field(default_factory=dict)
    """Maps each host program that would not work in the container to the one that replaces it."""

    def __post_init__(self) -> None:
        self.identity = self.ready.image.id
        self._shared = tuple(f"{mount.path}/" for mount in self.mounts)

    def inherited(self, env_spec: EnvironmentSpec) -> Mapping[str, str]:
        # The caller has no account in the image, and so neither a name nor a folder to write in.
        variables = self.ready.image.environment | {"HOME": str(self.home), "USER": "shipway"}
        if not self.ready.gpus and "NVIDIA_VISIBLE_DEVICES" in variables:
            # Where NVIDIA's runtime is the engine's default, its images would get the GPUs unasked.
            variables["NVIDIA_VISIBLE_DEVICES"] = "void"
        named = [
            name
            for pattern in (*self.passed, *env_spec.passed, *env_spec.credentials)
            for name in fnmatch.filter(os.environ, pattern)
        ]
        return variables | {name: os.environ[name] for name in named}

    def shares(self, path: str) -> bool:
        return not path.startswith("/") or f"{path}/".startswith(self._shared)

    def hashes(self, own: Hashes) -> Hashes:
        return _HashesInside(own, self)

    def find_program(self, name: str, environment: Mapping[str, str], cwd: Path) -> str | None:
        answer = self.capture(["/bin/sh", "-c", _FIND_PROGRAM, "sh", name], cwd=cwd, environment=environment)
        return None if answer.code else str(cwd / answer.output.removesuffix("\n"))

    def run(
        self,
        arguments: Sequence[str],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        output: Callable[[bytes], None],
        timeout: float | None = None,
        announce: Callable[[str], None] | None = None,
    ) -> int:
        program = Path(arguments[0]).name
        with self._client(arguments, cwd, environment) as (command, variables, ended):
            if announce:
                announce(f"  through: {process.quote(command)}")
            try:
                code = process.run(command, cwd=cwd, environment=variables, output=output, timeout=timeout)
            except process.TimedOut:
                raise process.TimedOut(f"{program} ran past the step's time limit. Raise `timeout`.") from None
            ended(code)
        if code == _ENGINE_FAILED:
            raise self._engine_error(program, "See its message in the log")
        if code in _NOT_STARTED and announce:
            output(f"The code {code} means that a program is missing from the image, or does not run there.\n".encode())
        return 128 - code if code in _KILLED else code

    def capture(self, arguments: Sequence[str], *, cwd: Path, environment: Mapping[str, str]) -> process.Captured:
        with self._client(arguments, cwd, environment) as (command, variables, ended):
            answer = process.capture(command, cwd=cwd, environment=variables)
            ended(answer.code)
        if answer.code == _ENGINE_FAILED:
            raise self._engine_error(Path(arguments[0]).name, f"It says: {answer.errors.strip().rstrip('.')}")
        return answer

    def _engine_error(self, program: str, remedy: str) -> ShipwayError:
        kind = self.ready.engine.kind
        return ShipwayError(f"{kind} could not run {program} in a container (exit code {_ENGINE_FAILED}). {remedy}.")

    @contextlib.contextmanager
    def _client(
        self, arguments: Sequence[str], cwd: Path, environment: Mapping[str, str]
    ) -> Iterator[tuple[list[str], dict[str, str], Callable[[int], None]]]:
        """Yield the engine's command line, its environment, and a function to call with its exit code."""
        engine, image, name = self.ready.engine, self.ready.image, f"shipway-{uuid.uuid4().hex[:16]}"
        if not self.shares(str(cwd)):
            raise ShipwayError(f"{cwd} is not in the container, so nothing can run there. Use a folder of the project.")
        for folder in (self.home, *(mount.path for mount in self.mounts if mount.writable)):
            folder.mkdir(parents=True, exist_ok=True)
        changed = {
            key: self._substitute(value) for key, value in environment.items() if image.environment.get(key) != value
        }
        direct, text = split_variables(changed, os.environ)
        options = run_options(engine, caller(), self.ready.gpus, self.mounts)
        program, *rest = map(self._substitute, arguments)
        with tempfile.NamedTemporaryFile(prefix="shipway-", suffix=".env") as file, removing(engine, name) as cancel:
            file.write(os.fsencode(text))
            file.flush()
            options += [f"--env-file={file.name}", *(f"--env={variable}" for variable in sorted(direct))]
            # The image's own entry point is replaced, or its output would be mixed in.
            options += [f"--workdir={cwd}", f"--entrypoint={program}"]
            command = [engine.program, "run", f"--name={name}", *options, image.id, *rest]
            # A client that was killed, or lost its engine, leaves the container running.
            yield command, os.environ | direct, lambda code: cancel() if 0 <= code < _ENGINE_FAILED else None

    def _substitute(self, text: str) -> str:
        if not self.substitutes:
            return text
        programs = "|".join(map(re.escape, self.substitutes))
        return re.sub(rf"(?<![\w./-])({programs})(?![\w./-])", lambda match: self.substitutes[match[0]], text)


class _HashesInside(Hashes):
    """Hashes an image's files by the image's ID: only a new image changes them, and the host's files may differ."""

    def __init__(self, own: Hashes, executor: ContainerExecutor) -> None:
        super().__init__()
        self._own, self._executor = own, executor

    def file(self, path: str) -> str:
        path = self._executor.substitutes.get(path, path)
        if self._executor.shares(path):
            return self._own.file(path)
        return f"{path} in {self._executor.identity}"

    def entry(self, path: str) -> str:
        return self._own.entry(path) if self._executor.shares(path) else self.file(path)
