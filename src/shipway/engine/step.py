"""A step as the planner describes it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from shipway.engine.executor import Placement
from shipway.system.environment import EnvironmentSpec

if TYPE_CHECKING:
    from shipway.engine.job import Job, Result

ALL_FILES = (".",)


@dataclass(frozen=True)
class Command:
    """Both parts may hold placeholders, which are filled in when the command runs."""

    arguments: tuple[str, ...]
    cwd: Path

    @classmethod
    def of(cls, *arguments: str | Path, cwd: Path) -> "Command":
        return cls(tuple(map(str, arguments)), cwd)


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    role: Literal["fetch", "make", "test"] = "make"
    """A fetch keeps its own cache, so it is asked on every run."""
    action: Callable[["Job"], None]
    needs: tuple[str, ...] = ()
    """The steps before it. It gets the placeholders and the environment that they export."""
    summary: str = ""
    """What `plan` says of the work that is not in `commands`."""
    commands: tuple[Command, ...] = ()
    env_spec: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    values: Mapping[str, str] = field(default_factory=dict)
    """Placeholders that only this step has."""
    placement: Placement | None = None
    """Where its commands run, if not on this host."""
    compiling: Callable[["Job", Path, Mapping[str, str]], AbstractContextManager[None]] | None = None
    """The compiler cache; see `Job.compiling`."""
    timeout: float | None = None
    cannot_run: str | None = None
    """Why this host cannot run it, and what would help."""
    applies: Callable[[Mapping[str, "Result"]], bool] | None = None
    """Judged by the results before it. A step that does not apply is left out of the run, and of its report."""

    settings: str = ""
    """All else that decides its result."""
    inputs: tuple[str, ...] = ()
    """Globs over the project's files."""
    files: tuple[Path, ...] = ()
    """Files that it reads, whatever `inputs` or git say."""
    outputs: tuple[Path, ...] = ()
    intact: Callable[["Job"], bool] | None = None
    """For outputs that the step keeps track of itself."""

    @property
    def file_name(self) -> str:
        return file_name(self.name)


def file_name(step: str) -> str:
    """The stem of a step's log and results. Windows allows no colon."""
    return step.replace(":", ".")
