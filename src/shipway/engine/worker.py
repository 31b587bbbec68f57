"""Take one step from its inputs to its outcome."""

import contextlib
import dataclasses
import os
import re
import time
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shipway.engine.executor import HOST
from shipway.engine.job import CannotRun, Job, NeedsBuild
from shipway.engine.jobserver import JobServer
from shipway.engine.leftovers import without_leftovers
from shipway.engine.lineage import Lineage
from shipway.engine.observing import traces
from shipway.engine.observing.observation import Observation
from shipway.engine.result import Result
from shipway.engine.results.sharing import Sharing
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.engine.step_cache import StepCache
from shipway.errors import ShipwayError, explain_os_error
from shipway.formats.report import Status, StepReport
from shipway.output.display import Display
from shipway.output.excerpt import excerpt, mentioned, tail
from shipway.project.placeholders import fill
from shipway.project.revision import Revision
from shipway.registry import plugin_failure
from shipway.system import access
from shipway.system.environment import Exports, compose, without_volatile
from shipway.system.hashes import Hashes
from shipway.system.reads import collecting
from shipway.system.secrets import is_withheld, masked
from shipway.system.text import printable

_EINTR = re.compile(r"Interrupted system call|\bEINTR\b")


class _Disturbed(Exception):
    """Observing may have changed what the step did. The message says how."""


class Demand(Exception):
    """The step has to run, and needs the files of earlier steps that were put off or restored."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = tuple(names)


@dataclass(frozen=True)
class Outcome:
    report: StepReport
    result: Result = field(default_factory=Result)
    command: str | None = None
    excerpt: Sequence[str] = ()
    demands: Sequence[str] = ()
    """If there are any, the step has not run: these earlier ones have to run first."""


@dataclass(frozen=True, kw_only=True)
class Worker:
    root: Path
    folder: Path
    values: Mapping[str, str]
    revision: Revision
    tools: Exports
    secrets: Collection[str]
    """The variables that the settings name as tokens or credentials."""
    granted: Collection[str]
    """The credentials that every step of the target may see."""
    forced: Collection[str]
    observes: bool
    """False in a clean copy, whose steps never run twice."""
    jobserver: JobServer
    hashes: Hashes
    sources: Sources
    step_cache: StepCache
    lineage: Lineage
    sharing: Sharing | None
    display: Display
    demanded: set[str] = field(default_factory=set)
    """The steps that have to leave their files here, and so are neither put off nor restored."""
    absent: set[str] = field(default_factory=set)
    """The steps that count as done and have not left their files here."""
    created: float = field(default_factory=time.monotonic)

    def job(self, step: Step, before: Mapping[str, Result]) -> Job:
        values = {**self.values, **step.values}
        for result in before.values():
            values |= result.values
        variables = {name: fill(value, values) for name, value in step.env_spec.variables.items()}
        exports = [self.tools, *(result.exports for result in before.values())]
        executor = step.placement.find(before) if step.placement else HOST
        credentials = (*step.env_spec.credentials, *self.granted)
        env_spec = dataclasses.replace(step.env_spec, variables=variables, credentials=credentials)
        environment = compose(executor.inherited(env_spec), env_spec, exports, self.secrets)
        return Job(
            step=step,
            folder=self.folder,
            environment=environment,
            values=values,
            before=before,
            hashes=executor.hashes(self.hashes),
            sources=self.sources,
            display=self.display,
            forced=step.name in self.forced,
            jobserver=self.jobserver,
            tools=self.tools,
            secrets=self.secrets,
            revision=self.revision,
            executor=executor,
            compiler_cache=step.compiling,
            inputs=self.step_cache.inputs,
            roots=self.step_cache.roots,
            shared=self.sharing if self.sharing and self.sharing.is_shared else None,
            lacks=[name for name in self.lineage.ancestors(step) if name in self.absent] if self.absent else (),
        )

    def perform(self, step: Step, before: Mapping[str, Result]) -> Outcome:
        """Run or skip the step. It never raises, since the run has to go on and the report has to be written."""
        began = time.monotonic()
        job = self.job(step, before)
        status: Status = "failed"
        try:
            try:
                status = self._provide(step, job) if step.provides else self._make(step, job)
            except _Disturbed as disturbed:
                first, job = job, self.job(step, before)
                job.continue_log(first)
                job.note(f"This step runs again, unobserved, because {disturbed}.")
                if step.provides:
                    self._provide(step, job, str(disturbed))
                else:
                    self._run(step, job, self.step_cache.key(step, job), str(disturbed))
                status = "passed"
            reason = job.result.remark
        except Demand as demand:
            job.close()
            return Outcome(StepReport(name=step.name, status="blocked"), demands=demand.names)
        except CannotRun as error:
            status, reason = "not-run", str(error)
        except ShipwayError as error:
            reason = str(error)
        except OSError as error:
            reason = explain_os_error(error)
        except BaseException as error:  # Rust extensions panic with exceptions that are not Exceptions.
            reason = plugin_failure(error) or f"Shipway itself failed ({error!r}). Please report it, with the log."
            with contextlib.suppress(OSError):
                job.note(traceback.format_exc())
        shown = excerpt(job.log_path, job.last_command_offset) if status == "failed" and job.last_command else ()
        if status == "failed" and (missed := self._missed_secret(job)):
            reason = f"{reason}\n{missed} is kept from this step as a secret. To grant it, list it in `credentials`."
        elif status == "failed" and (missed := self._missed_volatile(job)):
            reason = f"{reason}\n{missed} is kept from this step, since it differs between runs. List it in `pass-env`."
        if self.sharing and status in ("passed", "failed") and step.sharing != "never":
            was_restored = job.forced or (step.name in self.demanded and step.sharing == "kept")
            if status == "passed" or was_restored:
                self.sharing.note_verdict(step, is_doubted=status == "failed")
        with contextlib.suppress(OSError):
            if reason and status != "cached":
                job.note(reason)
            job.close()
        report = StepReport(
            name=step.name,
            status=status,
            started=round(began - self.created, 3),
            seconds=round(time.monotonic() - began, 3),
            reason=reason and printable(masked(reason, job.environment)),
            log=self.log_of(step),
            tests=job.result.tests,
            spared=how_spared(job),
            saved=round(job.saved or 0, 2),
            restored=job.result.restored,
        )
        return Outcome(report, job.result, job.last_command, shown)

    def log_of(self, step: Step) -> str:
        path = self.folder / f"{step.file_name}.log"
        with contextlib.suppress(OSError):
            path.open("ab").close()
        return path.relative_to(self.root).as_posix()

    def _missed_secret(self, job: Job) -> str | None:
        """A variable that was kept from the step, and that the output of its failed command names."""
        withheld = [name for name in os.environ if is_withheld(name) or name in self.secrets]
        missing = [name for name in withheld if name not in job.environment]
        return next(iter(mentioned(job.log_path, missing)), None) if job.last_command else None

    def _missed_volatile(self, job: Job) -> str | None:
        dropped = os.environ.keys() - without_volatile(os.environ).keys() - job.environment.keys() - {"_", "PWD"}
        return next(iter(mentioned(job.log_path, sorted(dropped))), None) if job.last_command else None

    def _provide(self, step: Step, job: Job, obstacle: str | None = None) -> Status:
        if wanted := [name for name in job.lacks if name in step.needs]:
            raise Demand(wanted)
        if self.sharing and job.shared and step.sharing == "kept":
            self.sharing.note(job)
            with self._observing(step, job, obstacle):
                step.action(job)
        else:
            step.action(job)
        if not job.result.idle:
            self.step_cache.inputs.forget()
        job.result.digest = self.step_cache.digest(step, job)
        return "cached" if job.result.idle or job.result.restored else "passed"

    def _make(self, step: Step, job: Job) -> Status:
        key, reason = self._recall(step, job)
        if reason is None or self._defer(step, job, key):
            return "cached"
        if step.check_host:
            step.check_host(job)
        if self.sharing and self._may_restore(step):
            job.saved = self.sharing.restore(job)
            if job.saved is not None:
                self._note_presence(step, job.result)
                return "cached"
        self._demand(step, job)
        obstacle = self.step_cache.known_obstacle(job, key)
        self.step_cache.forget(job)
        job.note(f"This step runs because {reason}.")
        if self.sharing and (miss := self.sharing.why_missed(step.name)):
            job.note(miss)
        self._run(step, job, key, obstacle)
        self._note_presence(step, job.result)
        return "passed"

    def _recall(self, step: Step, job: Job) -> tuple[dict[str, str], str | None]:
        """Return the step's key, and why it is out of date. If it is not, the job gets its last result."""
        key = self.step_cache.key(step, job)
        self.lineage.note(step, key)
        if self.sharing:
            self.sharing.note(job)
        recalled = self.step_cache.recall(step, job, key, self.lineage)
        if isinstance(recalled, str):
            return key, recalled
        if recalled.restored and step.name in self.demanded and not step.outputs:
            return key, "a later step may use the files that it leaves"
        job.result = recalled
        self._note_presence(step, recalled)
        return key, None

    def _may_spare(self, step: Step) -> bool:
        return self.sharing is not None and self.sharing.may_spare(step) and step.name not in self.demanded

    def _may_restore(self, step: Step) -> bool:
        return step.sharing == "kept" and self._may_spare(step)

    def _defer(self, step: Step, job: Job, key: dict[str, str]) -> bool:
        if step.sharing == "on-demand" and self._may_spare(step) and not self.step_cache.has_left_harm(job, step, key):
            job.result = Result(is_deferred=True)
            self._note_presence(step, job.result)
        return job.result.is_deferred

    def _note_presence(self, step: Step, result: Result) -> None:
        if result.is_deferred or (result.restored and step.role == "test" and not step.outputs):
            self.absent.add(step.name)
        else:
            self.absent.discard(step.name)

    def _demand(self, step: Step, job: Job) -> None:
        """Raise `Demand` unless the step has all that it may use. Only observing can show that it needs no more."""
        may_use_all = step.uses_build or self._obstacle(step) is not None
        wanted = [name for name in job.lacks if may_use_all or name in step.needs]
        wanted += [name for name, result in job.before.items() if result.is_deferred]
        if wanted:
            raise Demand(wanted)

    def _run(self, step: Step, job: Job, key: dict[str, str], obstacle: str | None) -> None:
        job.junit_path.unlink(missing_ok=True)
        try:
            with (
                self._observing(step, job, obstacle),
                without_leftovers(job) if step.role == "test" else contextlib.nullcontext(),
            ):
                step.action(job)
        except NeedsBuild:
            raise Demand(job.lacks) from None
        except ShipwayError:
            _check_lacks(job)
            raise
        finally:
            job.mask_results()
            self.step_cache.inputs.forget()
        _check_lacks(job)
        job.result.digest = self.step_cache.digest(step, job)
        self.step_cache.remember(job, key, obstacle)

    @contextlib.contextmanager
    def _observing(self, step: Step, job: Job, obstacle: str | None) -> Iterator[None]:
        observation = job.observation = Observation(obstacle or self._obstacle(step))
        try:
            with collecting(observation.accesses if self.observes else None):
                yield
        except ShipwayError:
            if observation.was_observed and (observation.was_interrupted or _EINTR.search(tail(job.log_path))):
                raise _Disturbed("observing may have made a signal interrupt one of its calls") from None
            if not observation.lost_rights:
                raise
        if observation.lost_rights:
            raise _Disturbed("it runs a program with another user's rights, such as sudo")

    def _obstacle(self, step: Step) -> str | None:
        if step.always or not self.observes:
            return "it is not asked for"
        return "it runs in a container" if step.placement else traces.obstacle()


def how_spared(job: Job) -> Literal["restored", "not needed"] | None:
    if job.result.is_deferred:
        return "not needed"
    return None if job.saved is None else "restored"


def _check_lacks(job: Job) -> None:
    """Raise `Demand` if a step that ran without the build may have looked for its files."""
    if not job.lacks:
        return
    accesses, build = job.observation.accesses, str(job.roots.places["build"])

    def is_the_builds(path: str, use: int) -> bool:
        if path == build:
            return bool(use & access.LISTED)
        return (path in job.withheld or job.inputs.is_in_build(path)) and not access.is_created(use)

    if job.observation.gap or any(is_the_builds(path, use) for path, use in accesses.items()):
        raise Demand(job.lacks)
