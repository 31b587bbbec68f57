"""Walk the graph as a run would, without doing or recording anything, to tell which steps would run."""

import dataclasses
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from shipway.engine.executor import Executor
from shipway.engine.job import CannotRun, Job, WouldWork
from shipway.engine.result import Result
from shipway.engine.scheduler import Scheduler
from shipway.engine.step import Step
from shipway.engine.worker import Demand, Outcome, Worker, how_spared
from shipway.errors import Interrupted, ShipwayError
from shipway.formats.report import StepReport
from shipway.system.secrets import masked
from shipway.system.text import printable


class _Idle(Executor):
    def run(self, *arguments: Any, **options: Any) -> NoReturn:
        raise WouldWork


class _Forecaster(Worker):
    def perform(self, step: Step, before: Mapping[str, Result]) -> Outcome:
        job = self.job(step, before)
        log = job.log_path.relative_to(self.root).as_posix()
        try:
            reason = self._foresee_provider(step, job) if step.provides else self._foresee(step, job)
        except Demand as demand:
            return Outcome(StepReport(name=step.name, status="blocked"), demands=demand.names)
        except CannotRun as error:
            return Outcome(StepReport(name=step.name, status="not-run", reason=str(error), log=log))
        if reason:
            self.absent.discard(step.name)
            last = None if step.provides else self.step_cache.last_result(job)
            return Outcome(
                StepReport(name=step.name, status="passed" if last else "failed", reason=reason), last or Result()
            )
        result = job.result
        report = StepReport(
            name=step.name,
            status="cached",
            reason=result.remark and printable(masked(result.remark, job.environment)),
            log=log,
            tests=result.tests,
            spared=how_spared(job),
            restored=result.restored,
        )
        return Outcome(report, result)

    def _foresee_provider(self, step: Step, job: Job) -> str | None:
        with tempfile.TemporaryDirectory() as folder:  # For its log, since the last run's should stay.
            job.folder, job.executor, job.shared = Path(folder), _Idle(), None
            try:
                self._provide(step, job)
            except WouldWork:
                return "it is not in the cache, or has to be looked up"
            except ShipwayError as error:
                return f"it is not to be had: {error}"
            finally:
                job.close()
        return None

    def _foresee(self, step: Step, job: Job) -> str | None:
        key, reason = self._recall(step, job)
        if reason is None or self._defer(step, job, key):
            return None
        if step.check_host:
            step.check_host(job)
        if self.sharing and self._may_restore(step) and (found := self.sharing.find(job)):
            job.result, job.saved = found.result, 0
            self._note_presence(step, job.result)
            return None
        self._demand(step, job)
        return reason


def forecast(steps: Sequence[Step], worker: Worker) -> dict[str, Outcome]:
    """Return an outcome for each step that applies. Its status means:

    - `cached`: it would be skipped or restored, if the steps before it give the results that they gave last time;
    - `passed`: it would run, for the reason given, and the outcome holds its last result;
    - `failed`: it would run and has no result yet, so the steps after it are `blocked`.
    """
    fields = {field.name: getattr(worker, field.name) for field in dataclasses.fields(worker)}
    scheduler = Scheduler(steps, _Forecaster(**fields))
    outcomes = scheduler.run()
    if scheduler.stopped_by:
        raise Interrupted(scheduler.stopped_by)
    return outcomes
