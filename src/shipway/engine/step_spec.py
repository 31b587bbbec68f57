"""The data that describes a step: its identity, commands, variables, inputs and outputs."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shipway.system.environment import EnvironmentSpec

ALL_FILES = (".",)

Phase = Literal[
    "fetch", "link", "source", "check", "configure", "build", "install", "develop", "package", "audit", "test", "own"
]


@dataclass(frozen=True)
class StepId:
    """Which step it is. Its name, such as test:python:3.12, is printed from the fields and never parsed."""

    phase: Phase
    """The kind of work. `own` is for the steps that a project declares, whose names show no phase."""
    subject: str = ""
    """The dep, package or own step that it is about."""
    variant: str = ""
    """Tells apart the steps of one subject, such as one for each Python."""

    @property
    def name(self) -> str:
        phase = "" if self.phase == "own" else self.phase
        return ":".join(filter(None, (phase, self.subject, self.variant)))

    @property
    def file_name(self) -> str:
        return file_name(self.name)

    @property
    def artifact_folder(self) -> str:
        """The name of the folder for what a packaging step makes."""
        return file_name(self.in_phase("own").name)

    def in_phase(self, phase: Phase) -> "StepId":
        """The step for the same subject and variant in another phase, such as a package's audit."""
        return dataclasses.replace(self, phase=phase)


@dataclass(frozen=True)
class Command:
    """A program with its arguments and working folder. Placeholders in them are filled in when it runs."""

    arguments: tuple[str, ...]
    cwd: Path
    is_for_target: bool = False
    """Whether it starts a program of the target's platform."""

    @classmethod
    def of(cls, *arguments: str | Path, cwd: Path) -> "Command":
        return cls(tuple(map(str, arguments)), cwd)


@dataclass(frozen=True, kw_only=True)
class StepSpec:
    id: StepId
    role: Literal["fetch", "setup", "make", "test"] = "make"
    """A `fetch` downloads, and a `setup` prepares a tool or variables. Both keep what they make in the user's cache,
    which checks it, so their action is called on every run. A `make` or a `test` is skipped if nothing has changed.
    """
    always: bool = False
    """Whether it runs every time, since no file shows what its result depends on."""
    needs: tuple[str, ...] = ()
    """The names of the steps before it. It gets the placeholders and the environment that they export."""
    summary: str = ""
    """What `plan` says of the work that is not in `commands`."""
    commands: tuple[Command, ...] = ()
    env_spec: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    values: Mapping[str, str] = field(default_factory=dict)
    """Placeholders that only this step has."""
    timeout: float | None = None
    cannot_run: str | None = None
    """Why this host cannot run it, and what would help."""
    takes_filter: bool = False
    """Whether it can run only the tests whose names hold `Job.test_filter`."""
    provides_python: str | None = None
    """The version of the host's Python that it provides."""

    config: Mapping[str, object] = field(default_factory=dict)
    """Whatever else decides the result, as plain data that may hold placeholders. A change to it reruns the step.

    Each name completes "It runs because its ... changed".
    """
    inputs: tuple[str, ...] | None = ()
    """Globs for the project's files that it reads. With None, it is skipped only if it was observed."""
    also_reads: tuple[str, ...] = ()
    """Globs that Shipway adds to those, and that need not match."""
    is_dated: bool = False
    """Whether it writes the commit's time into its outputs. Others get a fixed time, which spares them a rerun."""
    files: tuple[Path, ...] = ()
    """Files that it reads, whatever `inputs` or git say."""
    outputs: tuple[Path, ...] = ()
    records: tuple[Path, ...] = ()
    """Folders with what it notes for later steps. They are kept with its outputs, and paths in them follow a move."""

    sharing: Literal["never", "kept", "on-demand"] = "never"
    """How it is spared in another checkout. The result of a `kept` step is restored: its verdict, or its outputs, which
    are folders of Shipway's. An `on-demand` step works in the build folder, and runs only for a later step that runs.
    """
    uses_build: bool = True
    """False if it can do with the outputs of the steps that it needs. If it is seen to want more, it runs again."""

    @property
    def hands_on_content(self) -> bool:
        """Whether a hash of its result is the same anywhere. If not, what it rested on stands for its result."""
        is_plain = not self.commands and self.role != "test" and self.sharing != "on-demand"
        return self.provides or bool(self.outputs) or is_plain

    @property
    def name(self) -> str:
        return self.id.name

    @property
    def file_name(self) -> str:
        return self.id.file_name

    @property
    def globs(self) -> tuple[str, ...]:
        """The project's files that count as inputs whatever was observed."""
        only_excludes = self.inputs and all(each.startswith("!") for each in self.inputs)
        return (*self.also_reads, *(ALL_FILES if only_excludes else ()), *(self.inputs or ()))

    @property
    def provides(self) -> bool:
        """Whether it provides something for the steps that do the work, by fetching it or setting it up."""
        return self.role in ("fetch", "setup")


def file_name(step: str) -> str:
    """The stem of a step's log and results. Windows allows no colon."""
    return step.replace(":", ".")
