"""Walk the graph as a run would, without doing or recording anything, to tell which steps would run."""

import dataclasses
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from shipway.engine.executor import Executor
from shipway.engine.job import WouldWork
from shipway.engine.result import Result
from shipway.engine.scheduler import Scheduler
from shipway.engine.step import Step
from shipway.engine.worker import Outcome, Worker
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
        result: Result | None = None
        reason = None
        with tempfile.TemporaryDirectory() as folder:  # For its log, since the last run's should stay.
            try:
                if step.provides:
                    job.folder, job.executor = Path(folder), _Idle()
                    self._provide(step, job)
                    result = job.result
                elif isinstance(recalled := self.step_cache.recall(step, job, self.step_cache.key(step, job)), str):
                    result, reason = self.step_cache.last_result(job), recalled
                else:
                    result = recalled
            except WouldWork:
                reason = "it is not in the cache, or has to be looked up"
            except ShipwayError as error:
                reason = f"it is not to be had: {error}"
            finally:
                job.close()
        if result is None:
            return Outcome(StepReport(name=step.name, status="failed", reason=reason))
        if reason:
            return Outcome(StepReport(name=step.name, status="passed", reason=reason), result)
        remark = result.remark and printable(masked(result.remark, job.environment))
        report = StepReport(name=step.name, status="cached", reason=remark, log=log, tests=result.tests)
        return Outcome(report, result)


def forecast(steps: Sequence[Step], worker: Worker) -> dict[str, Outcome]:
    """Return an outcome for each step that applies. Its status means:

    - `cached`: it would be skipped, if the steps before it give the results that they gave last time;
    - `passed`: it would run, for the reason given, and the outcome holds its last result;
    - `failed`: it would run and has no result yet, so the steps after it are `blocked`.
    """
    fields = {field.name: getattr(worker, field.name) for field in dataclasses.fields(worker)}
    scheduler = Scheduler(steps, _Forecaster(**fields))
    outcomes = scheduler.run()
    if scheduler.stopped_by:
        raise Interrupted(scheduler.stopped_by)
    return outcomes
