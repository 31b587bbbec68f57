"""After a run, forecast the next one. If that would skip every step, leave a list of file stamps for `replay`."""

import contextlib
import os
from collections.abc import Iterator

import msgspec

from shipway.deps.store import manifest_of
from shipway.engine import stamps
from shipway.engine.forecast import forecast
from shipway.engine.worker import Outcome
from shipway.errors import Interrupted, ShipwayError
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.run.html_report import as_html
from shipway.run.replay import PREFIX, Replay, Rerun, record_name
from shipway.run.targets import MACHINE_HASHES, checkout_of, heading, report_of, survivors_list, worker_for
from shipway.run.why import read_only
from shipway.system import git
from shipway.system.reads import collecting

_KEPT = 4
"""How many lists a target keeps, since each command line has its own."""


def leave_stamps(task: str, options: Options) -> None:
    try:
        _leave_stamps(task, options)
    except Interrupted:
        raise
    except (ShipwayError, OSError):
        pass  # The next run is an ordinary one, and will tell what is wrong.


def _leave_stamps(task: str, options: Options) -> None:
    since = stamps.start()
    accesses: dict[str, int] = {}
    reruns: list[Rerun] = []
    reads, passed = set[str](), set[str]()
    with collecting(accesses, any_thread=True), open_workspace(options) as opened:
        workspace = read_only(opened, shares=False)
        store = workspace.fetcher.store
        plans = list(map(workspace.plan, workspace.targets.with_gathered(workspace.targets.choose(options.target))))
        with contextlib.closing(store):
            for plan in plans:
                if (rerun := _foresee(workspace, task, plan, reads, passed)) is None:
                    return
                reruns.append(rerun)
    reads.update(stamps.paths_among(accesses))
    reads.discard(str(store.writable / MACHINE_HASHES))  # It only saves time, and every project writes it.
    for plan in plans:
        reads.update(_probed(workspace, plan))
    used = {str(manifest_of(store.writable / entry)) for entry in store.used}
    folder = plans[0].spec.folder / "state"
    for path in sorted(folder.glob(f"{PREFIX}*"), key=lambda path: -path.stat().st_mtime)[_KEPT - 1 :]:
        path.unlink()
    answer = msgspec.to_builtins(Replay(reruns, sorted(used)))
    stamps.save(folder / record_name(options.arguments), reads - used, since, answer, passed)


def _foresee(workspace: Workspace, task: str, plan: Plan, reads: set[str], passed: set[str]) -> Rerun | None:
    """Return the target's next outcome if it would do nothing, and add the files and variables that this rests on."""
    steps = steps_for(plan, task, workspace.options)
    if any(step.always for step in steps) or any(request.floating for request in plan.pin_requests):
        return None
    worker = worker_for(workspace, task, plan, steps)
    outcomes = forecast(steps, worker)
    if not all(map(_would_stay, outcomes.values())):
        return None
    report = report_of(workspace, plan, outcomes, checkout_of(workspace), worker.hashes)
    if report.status != "passed":
        return None
    reads.update(worker.sources.files_and_folders())
    reads.update(str(plan.spec.root / step.log) for step in report.steps if step.log)
    passed.update(plan.granted, *((*step.env_spec.passed, *step.env_spec.credentials) for step in steps))
    return Rerun(str(plan.spec.folder), *heading(workspace, plan), report, as_html(plan, report))


def _would_stay(outcome: Outcome) -> bool:
    """Whether the step would do nothing, and files alone show that. Only a step that looked at the host has a log."""
    report = outcome.report
    return report.spared != "restored" if report.status == "cached" else report.status == "not-run" and not report.log


def _probed(workspace: Workspace, plan: Plan) -> Iterator[str]:
    """What git reads for a run, and the folders in which planning looks for files without opening them."""
    project, folder = workspace.project, plan.spec.folder
    bindings = (project.root / path for each in project.settings.packages.values() for path in each.source_folders)
    on_path = filter(None, os.environ.get("PATH", "").split(os.pathsep))
    yield from (f"{each}{os.sep}" for each in (project.source, *bindings, folder / "artifacts", *on_path))
    yield str(survivors_list(plan))
    yield from git.state_files(project.root)
