"""What a step works with while it runs."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from shipway.engine.executor import HOST, Executor
from shipway.engine.jobserver import JobServer
from shipway.engine.observing.inputs import Inputs
from shipway.engine.observing.observation import Observation
from shipway.engine.observing.traces import Observer
from shipway.engine.result import Result
from shipway.engine.rewriting import Rewriter
from shipway.engine.roots import Roots
from shipway.engine.sources import Sources
from shipway.engine.step_spec import Command, StepSpec
from shipway.errors import ShipwayError
from shipway.output.display import Display
from shipway.project.placeholders import fill
from shipway.project.revision import EARLIEST_TIME, Revision
from shipway.system import process
from shipway.system.environment import Exports
from shipway.system.hashes import Hashes
from shipway.system.secrets import masks_for

FILTER = "--filter"
"""In a step's `config`, the text in hex, so that no brace in it is taken for a placeholder."""

CompilerCacheScope = Callable[["Job", Path, Mapping[str, str]], contextlib.AbstractContextManager[None]]


class CommandFailed(ShipwayError):
    pass


class CannotRun(ShipwayError):
    """The step found out, only once it began, that this host cannot run it."""


class WouldWork(Exception):
    """In a forecast, a fetch or a setup has no result without downloading, making or running something."""


class NeedsBuild(Exception):
    """The step turned out to use the build folder, and the build was put off."""


class SharedFolders(Protocol):
    """Lets a setup step share a folder that it fills in the cache. `key` stands for all but the files that it reads."""

    def restore_folder(self, job: "Job", key: str, folder: Path) -> bool: ...

    def keep_folder(self, job: "Job", key: str, folder: Path) -> None: ...


@dataclass(kw_only=True)
class Job:
    step: StepSpec
    folder: Path
    """The target's state folder."""
    environment: dict[str, str]
    values: Mapping[str, str]
    before: Mapping[str, Result]
    """The results of the steps that it needs."""
    hashes: Hashes
    sources: Sources
    display: Display
    forced: bool
    jobserver: JobServer
    tools: Exports
    """What every step's environment starts with, after the user's."""
    secrets: Collection[str]
    """The variables that the settings name as tokens or credentials."""
    revision: Revision = field(default_factory=Revision)
    executor: Executor = HOST
    compiler_cache: CompilerCacheScope | None = None
    inputs: Inputs
    roots: Roots
    shared: SharedFolders | None = None
    lacks: Collection[str] = ()
    """The earlier steps whose files are not there, since they were put off, or only their verdict was restored."""
    withheld: set[str] = field(default_factory=set)
    """The paths at which a scratch copy would have the files of a build that it lacks."""
    observation: Observation = field(default_factory=lambda: Observation("it is not asked for"))
    result: Result = field(default_factory=Result)
    reads: set[str] = field(default_factory=set)
    """Files that turned out to be inputs, such as the headers that a compiler opened."""
    wrote: set[str] = field(default_factory=set)
    """The files among `reads` that the step made itself, and that therefore do not count as edited meanwhile."""
    started_ns: int = field(default_factory=time.time_ns)
    aliases: dict[str, str] = field(default_factory=dict)
    """Maps the path of a scratch copy to that of its original, which the log names in its place."""
    launcher: tuple[str, ...] = ()
    """What goes before each of the target's programs for the time being."""
    saved: float | None = None
    """If its result was restored in this run, the seconds of work that this spares."""
    last_command: str | None = None
    last_command_offset: int = 0
    _log: BinaryIO | None = None

    @property
    def log_path(self) -> Path:
        return self.folder / f"{self.step.file_name}.log"

    @property
    def junit_path(self) -> Path:
        return self.folder / f"{self.step.file_name}.xml"

    @property
    def epoch(self) -> int:
        """The time to write into artifacts, or 0 for the present.

        It is not exported as SOURCE_DATE_EPOCH, on which some projects choose other code.
        """
        chosen = self.environment.get("SOURCE_DATE_EPOCH", "")
        if chosen.isdecimal():
            return int(chosen)
        return self.revision.time and (self.revision.time if self.step.is_dated else EARLIEST_TIME)

    @property
    def test_filter(self) -> str:
        """The text of --filter, if the step takes that."""
        return bytes.fromhex(str(self.step.config.get(FILTER, ""))).decode(errors="surrogateescape")

    def require_build(self) -> None:
        """Have the build run, and this step start again, if the build was put off."""
        if self.lacks:
            raise NeedsBuild

    def fill(self, text: str) -> str:
        return fill(text, self.values)

    def arguments(self, command: Command) -> list[str]:
        return [self.fill(argument) for argument in command.arguments]

    def attempt(
        self,
        command: Command,
        variables: Mapping[str, str] | None = None,
        observer: Observer | None = None,
        *,
        timeout: float | None = None,
    ) -> int:
        """Run a command into the log and return its exit code. Whoever gives an `observer` reads its traces."""
        arguments, cwd = self.arguments(command), Path(self.fill(str(command.cwd)))
        if command.is_for_target:
            arguments = [*self.launcher, *arguments]
        rewriter = self._rewriter(variables or {})
        self.last_command = os.fsdecode(rewriter.rewrite(os.fsencode(process.quote(arguments))))
        self._announce(f"$ {self.last_command}")
        spent = (time.time_ns() - self.started_ns) / 1e9
        options: dict[str, Any] = {
            "cwd": cwd,
            "environment": {**self.environment, **(variables or {})},
            "output": lambda piece: self._write(rewriter.feed(piece)),
            "timeout": timeout or (self.step.timeout and max(self.step.timeout - spent, 0.001)),
        }
        try:
            if not self.observation.obstacle:
                return self._run_observed(arguments, options, observer)
            self.observation.gap = self.observation.obstacle
            return self.executor.run(arguments, announce=self._announce, **options)
        finally:
            self._write(rewriter.flush())

    def _run_observed(self, arguments: list[str], options: dict[str, Any], given: Observer | None) -> int:
        observer = given or Observer(self.folder / "state" / f"{self.step.file_name}.trace")
        observer.report.parent.mkdir(exist_ok=True)
        observer.report.unlink(missing_ok=True)
        code = process.run(arguments, wrap=observer.wrap, **options)
        self.observation.add_ending(ending := observer.ending())
        if not given:
            self.observation.add_traces(observer)
        if ending.start_error:
            raise process.not_started(arguments[0], ending.start_error)
        return code

    def run(
        self,
        command: Command,
        variables: Mapping[str, str] | None = None,
        remedy: str = "",
        observer: Observer | None = None,
    ) -> None:
        if code := self.attempt(command, variables, observer):
            raise CommandFailed(f"{exit_text(self.fill(command.arguments[0]), code)} {remedy}".strip())
        self.last_command = None

    def compiling(
        self, root: Path, variables: Mapping[str, str] | None = None
    ) -> contextlib.AbstractContextManager[None]:
        """Use the compiler cache during the block. `root` holds the sources, and `variables` are a preset's."""
        return self.compiler_cache(self, root, variables or {}) if self.compiler_cache else contextlib.nullcontext()

    def ask(self, *arguments: str | Path, cwd: Path) -> process.Captured:
        return self.executor.capture(list(map(str, arguments)), cwd=cwd, environment=self.environment)

    def note(self, line: str) -> None:
        self._write(self._rewriter({}).rewrite(line.encode(errors="backslashreplace")) + b"\n")

    def mask_results(self) -> None:
        """Mask secrets in the JUnit file, where a test runner writes the tests' output, bypassing the log."""
        if self.junit_path.is_file() and (masks := masks_for(self.environment)):
            content = self.junit_path.read_bytes()
            if (rewritten := Rewriter(masks).rewrite(content)) != content:
                self.junit_path.write_bytes(rewritten)

    def progress(self, label: str) -> Callable[[int, int | None], None]:
        return lambda done, total: self.display.progress(self.step.name, label, done, total)

    def continue_log(self, earlier: "Job") -> None:
        self._log = earlier._log

    def close(self) -> None:
        if self._log:
            self._log.close()

    def _rewriter(self, variables: Mapping[str, str]) -> Rewriter:
        return Rewriter(self.aliases | masks_for(self.environment, variables))

    def _announce(self, line: str) -> None:
        self.note(line)
        self.last_command_offset = self._open_log().tell()

    def _open_log(self) -> BinaryIO:
        if self._log is None:
            self._log = self.log_path.open("wb", buffering=0)
            self.display.started(self.step.name)
        return self._log

    def _write(self, piece: bytes) -> None:
        self._open_log().write(piece)
        self.display.output(self.step.name, piece)


def exit_text(program: str, code: int) -> str:
    name = os.path.basename(program)  # noqa: PTH119
    return f"{name} was killed by signal {-code}." if code < 0 else f"{name} exited with code {code}."
