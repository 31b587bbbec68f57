"""`plan --why`: tell which steps would run, and why, from what the last runs recorded."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from shipway.deps.store import Contents, Entry, Store
from shipway.engine.forecast import forecast
from shipway.engine.job import WouldWork
from shipway.engine.step import Step
from shipway.plan.goals import steps_for
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace
from shipway.run.targets import worker_for

_SPARED = _SKIPPED, _RESTORED, _UNNEEDED = "would be skipped", "would be restored", "would not be needed"


class _ReadOnlyStore(Store):
    """A view of the cache that raises `WouldWork` instead of adding an entry."""

    def provide(self, name: str, make: Callable[[Path], Contents], **options: Any) -> Entry:
        def refuse(folder: Path) -> NoReturn:
            raise WouldWork

        if not self.has(name):
            raise WouldWork
        return super().provide(name, refuse, **options)


def read_only(workspace: Workspace, *, shares: bool = True) -> Workspace:
    """The workspace with a cache that downloads and makes nothing. The caller closes its store."""
    store = workspace.fetcher.store
    fetcher = dataclasses.replace(
        workspace.fetcher, store=_ReadOnlyStore(store.root, store.writable), offline=True, mirror=None
    )
    results = workspace.results and workspace.results.read_only(shares=shares)
    return dataclasses.replace(workspace, fetcher=fetcher, results=results)


def reasons(workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step]) -> dict[str, str]:
    """Say for each of the steps whether and why it would run. `workspace` must come from `read_only`."""
    every = steps_for(plan, task, workspace.options)
    worker = worker_for(workspace, task, plan, every)
    reports = {name: each.report for name, each in forecast(every, worker).items()}
    said: dict[str, str] = {}
    for step in steps:
        report = reports.get(step.name)
        needs = [need for need in step.needs if not said.get(need, _SKIPPED).startswith(_SPARED)]
        if step.cannot_run or (report and report.status == "not-run"):
            said[step.name] = "would not run on this host"
        elif report and report.status == "blocked":
            unknown = [need for need in needs if reports[need].status in ("failed", "blocked")]
            said[step.name] = f"would run after {', '.join(unknown[:1]) or 'a step'}, which has no result yet"
        elif report and report.status != "cached":
            said[step.name] = f"would run because {report.reason}"
        elif needs and not (report and report.spared == "restored"):
            said[step.name] = f"would run only if the result of {', '.join(needs)} changes"
        elif report and report.spared:
            said[step.name] = f"{_RESTORED} from a run on {report.restored}" if report.restored else _UNNEEDED
        else:
            said[step.name] = _SKIPPED
        is_spared = said[step.name].startswith(_SPARED)
        if not is_spared and worker.sharing and (miss := worker.sharing.why_missed(step.name)):
            said[step.name] += f". {miss}"
    return said
