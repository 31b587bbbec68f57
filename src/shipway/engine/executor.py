"""Where a step's commands run: on this host, unless the step names another executor."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.engine.result import Result
from shipway.system import process
from shipway.system.environment import EnvironmentSpec, without_volatile
from shipway.system.hashes import Hashes


class Executor:
    """Runs commands on this host. A subclass runs them elsewhere, with some folders shared at the same paths."""

    identity = ""
    """Changes whenever any file changes that it does not share with this host."""

    def inherited(self, env_spec: EnvironmentSpec) -> Mapping[str, str]:
        """The variables from which a step's environment is composed."""
        # A step's output goes to a log, whatever the user's terminal is.
        return {"TERM": "dumb"} | without_volatile(os.environ, (*env_spec.passed, *env_spec.credentials))

    def shares(self, path: str) -> bool:
        """Whether the path means the same file to the commands as to Shipway."""
        return True

    def hashes(self, own: Hashes) -> Hashes:
        """Hashes of the files as the commands see them."""
        return own

    def find_program(self, name: str, environment: Mapping[str, str], cwd: Path) -> str | None:
        return process.find_program(name, environment, cwd)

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
        """Return the exit code. `announce` gets the wrapping command, such as `docker run`, if there is one."""
        return process.run(arguments, cwd=cwd, environment=environment, output=output, timeout=timeout)

    def capture(self, arguments: Sequence[str], *, cwd: Path, environment: Mapping[str, str]) -> process.Captured:
        return process.capture(arguments, cwd=cwd, environment=environment)


HOST = Executor()


@dataclass(frozen=True)
class Placement:
    """An executor as planned. `find` makes it from the results of earlier steps, such as a pulled image."""

    name: str
    find: Callable[[Mapping[str, Result]], Executor]
