"""After a run, forecast the next one. If that would skip every step, leave a list of file stamps for `replay`."""

import contextlib
import os
from collections.abc import Iterator

import msgspec

from shipway.deps.store import manifest_of
from shipway.engine import stamps
from shipway.engine.forecast import forecast
from shipway.errors import Interrupted, ShipwayError
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.run.html_report import as_html
from shipway.run.replay import PREFIX, Rerun, record_name
from shipway.run.targets import checkout_of, heading, report_of, survivors_list, worker_for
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
    with collecting(accesses, any_thread=True), open_workspace(options) as opened:
        workspace = read_only(opened)
        (name,) = workspace.targets.choose(options.target)
        plan, store = workspace.plan(name), workspace.fetcher.store
        steps = steps_for(plan, task, options)
        if any(step.always for step in steps) or any(request.floating for request in plan.pin_requests):
            return
        worker = worker_for(workspace, task, plan, steps)
        with contextlib.closing(store):
            outcomes = forecast(steps, worker)
        if any(outcome.report.status not in ("cached", "not-run") for outcome in outcomes.values()):
            return
        report = report_of(workspace, plan, outcomes, checkout_of(workspace), worker.hashes)
        page = as_html(plan, report)
    if report.status != "passed":
        return
    reads = {*stamps.paths_among(accesses), *worker.sources.files_and_folders(), *_probed(workspace, plan)}
    reads.update(str(plan.spec.root / step.log) for step in report.steps if step.log)
    used = {str(manifest_of(store.writable / entry)) for entry in store.used}
    folder = plan.spec.folder / "state"
    for path in sorted(folder.glob(f"{PREFIX}*"), key=lambda path: -path.stat().st_mtime)[_KEPT - 1 :]:
        path.unlink()
    passed = {name for step in steps for name in (*step.env_spec.passed, *step.env_spec.credentials)} | {*plan.granted}
    rerun = Rerun(*heading(workspace, plan), report, page, sorted(used))
    stamps.save(folder / record_name(options.arguments), reads - used, since, msgspec.to_builtins(rerun), passed)


def _probed(workspace: Workspace, plan: Plan) -> Iterator[str]:
    """What git reads for a run, and the folders in which planning looks for files without opening them."""
    project, folder = workspace.project, plan.spec.folder
    bindings = (project.root / path for each in project.settings.packages.values() for path in each.source_folders)
    on_path = filter(None, os.environ.get("PATH", "").split(os.pathsep))
    yield from (f"{each}{os.sep}" for each in (project.source, *bindings, folder / "artifacts", *on_path))
    yield str(survivors_list(plan))
    yield from git.state_files(project.root)
