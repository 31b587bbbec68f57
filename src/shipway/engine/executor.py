"""Where a step's commands run: on this host, unless the step names another place."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shipway.system import process
from shipway.system.environment import EnvironmentSpec
from shipway.system.hashes import Hashes

if TYPE_CHECKING:
    from shipway.engine.job import Result


class Executor:
    """This host. Another place shares some of its folders, at the same paths."""

    identity = ""
    """Stands for all the files that it does not share with this host."""

    def inherited(self, env_spec: EnvironmentSpec) -> Mapping[str, str]:
        """The variables from which a step's environment is composed."""
        return os.environ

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
        """`announce` is told the command that carries this one to its place, if there is any."""
        return process.run(arguments, cwd=cwd, environment=environment, output=output, timeout=timeout)

    def capture(self, arguments: Sequence[str], *, cwd: Path, environment: Mapping[str, str]) -> process.Captured:
        return process.capture(arguments, cwd=cwd, environment=environment)


HOST = Executor()


@dataclass(frozen=True)
class Placement:
    """A place as planned. What it really is, only the steps before can tell."""

    name: str
    find: Callable[[Mapping[str, "Result"]], Executor]
