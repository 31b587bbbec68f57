"""A step: its description, and the code that carries it out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from shipway.engine.executor import Placement
from shipway.engine.job import CompilerCacheScope, Job
from shipway.engine.result import Result
from shipway.engine.step_spec import StepSpec


@dataclass(frozen=True, kw_only=True)
class Step(StepSpec):
    action: Callable[[Job], None]
    placement: Placement | None = None
    """Where its commands run, if not on this host."""
    compiling: CompilerCacheScope | None = None
    """Sets up the compiler cache; see `Job.compiling`."""
    applies: Callable[[Mapping[str, Result]], bool] | None = None
    """Tells from earlier results whether the step applies. If not, it is left out of the run and the report."""
    check_host: Callable[[Job], None] | None = None
    """Raises `CannotRun` if this host cannot run it, before anything is restored or built for it."""
    tracked_outputs: Callable[[Job], Mapping[str, str] | None] | None = None
    """For outputs that are known only after a run: the hash that each path should have, or None if that is lost."""
    scanned_input: Callable[[Job], str] | None = None
    """Hashes an input that globs cannot describe, such as what a .dockerignore lets through."""
