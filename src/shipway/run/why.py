"""`plan --why`: foresee which steps would run, and why, from what the last runs recorded."""

import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from shipway.deps.fetching import Missing
from shipway.deps.store import Contents, Entry, Store
from shipway.engine.executor import Executor
from shipway.engine.result import Result
from shipway.engine.step import Step
from shipway.engine.worker import Worker
from shipway.errors import ShipwayError
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace
from shipway.run.targets import worker_for


class WouldWork(Exception):
    pass


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise WouldWork


class ReadOnlyStore(Store):
    """A view of the cache that raises `WouldWork` instead of adding an entry."""

    def provide(self, name: str, make: Callable[[Path], Contents], **options: Any) -> Entry:
        if not self.has(name):
            raise WouldWork
        return super().provide(name, _refuse, **options)


class _Idle(Executor):
    run = _refuse


def read_only(workspace: Workspace) -> Workspace:
    store = workspace.fetcher.store
    fetcher = dataclasses.replace(
        workspace.fetcher, store=ReadOnlyStore(store.root, store.writable), offline=True, mirror=None
    )
    return dataclasses.replace(workspace, fetcher=fetcher)


def reasons(workspace: Workspace, plan: Plan, steps: Sequence[Step]) -> dict[str, str]:
    """Say for each step whether and why it would run. `workspace` must come from `read_only`."""
    worker = worker_for(workspace, "test", plan, steps)
    results: dict[str, Result] = {}
    skipped: set[str] = set()
    said = {}
    for step in steps:
        waiting = [need for need in step.needs if need not in skipped]
        if step.cannot_run:
            said[step.name] = "would not run on this host"
        elif unknown := [need for need in step.needs if need not in results]:
            said[step.name] = f"would run after {unknown[0]}, which has no result yet"
        else:
            result, why = _foresee(worker, step, {need: results[need] for need in step.needs})
            if result:
                results[step.name] = result
            if why:
                said[step.name] = f"would run because {why}"
            elif waiting:
                said[step.name] = f"would run only if the result of {', '.join(waiting)} changes"
            else:
                said[step.name] = "would be skipped"
                skipped.add(step.name)
    return said


def _foresee(worker: Worker, step: Step, before: dict[str, Result]) -> tuple[Result | None, str | None]:
    """Return the step's last result, if it has one, and the reason why it would run again, if it would."""
    job = worker.job(step, before)
    if step.role != "fetch":
        recalled = worker.step_cache.recall(step, job, worker.step_cache.fingerprint(job))
        return (recalled, None) if isinstance(recalled, Result) else (worker.step_cache.last_result(job), recalled)
    with tempfile.TemporaryDirectory() as folder:  # For its log, since the last run's should stay.
        job.folder, job.executor = Path(folder), _Idle()
        try:
            step.action(job)
        except (WouldWork, Missing):
            return None, "it is not in the cache, or has to be looked up"
        except ShipwayError as error:
            return None, f"it is not to be had: {error}"
        finally:
            job.close()
    return job.result, None
