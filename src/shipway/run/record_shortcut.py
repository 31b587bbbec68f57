"""After a run, go through the next one without doing anything. If it would skip every step, keep it as a shortcut."""

import contextlib
import dataclasses
import io
import os
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from shipway.deps.store import Contents, Entry, Store, manifest_of
from shipway.engine.result import Result
from shipway.engine.scheduler import held_back
from shipway.engine.step import Step
from shipway.engine.worker import Outcome, Worker
from shipway.errors import ShipwayError
from shipway.formats.report import Report, StepReport, render_report
from shipway.output.ci_services import service_of
from shipway.output.display import choose_display
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.run.html_report import as_html
from shipway.run.targets import announce, checkout_of, report_of, require_runnable, survivors_list, worker_for
from shipway.run.why import ReadOnlyStore, WouldWork
from shipway.shortcut import facts, replay
from shipway.shortcut.watching import Unrepeatable, Watch, watching
from shipway.system import git
from shipway.system.files import matching
from shipway.system.text import printable

_KEPT = 4
"""For each target, since each command line has its own."""


class _Watched(ReadOnlyStore):
    """Takes no lock: what another run changes meanwhile is no longer among the facts that hold."""

    def __init__(self, store: Store, watch: Watch) -> None:
        super().__init__(store.root, store.writable)
        self._watch = watch

    def provide(self, name: str, make: Callable[[Path], Contents], **options: Any) -> Entry:
        self._watch.will_touch(manifest_of(self.writable / name))
        return super().provide(name, make, **options)

    @contextlib.contextmanager
    def using(self, name: str) -> Iterator[None]:
        self._watch.will_touch(manifest_of(self.writable / name))
        yield

    def mutex(self, name: str, *, wait: bool = True) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


class _Transcript(io.StringIO):
    """Stands in for the standard output."""

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return sys.stdout.encoding

    def isatty(self) -> bool:
        return sys.stdout.isatty()


def leave_shortcut(task: str, options: Options) -> None:
    # In CI, a run also writes to the service's own files.
    if facts.IS_AVAILABLE and not (options.force or options.bundle or service_of(os.environ)):
        with contextlib.suppress(Unrepeatable, WouldWork, ShipwayError, OSError, struct.error):
            _rehearse(task, options)


def _rehearse(task: str, options: Options) -> None:
    with watching() as watch, open_workspace(options) as opened:
        fetcher = dataclasses.replace(opened.fetcher, store=_Watched(opened.fetcher.store, watch), offline=True)
        workspace = dataclasses.replace(opened, fetcher=fetcher)
        name, *others = workspace.targets.with_gathered(workspace.targets.choose(options.target))
        plan = workspace.plan(name)
        if others or any(request.floating for request in plan.pin_requests) or survivors_list(plan).exists():
            return
        require_runnable(workspace, plan)
        report = _idle_run(workspace, task, plan)
        matching(plan.spec.folder / "artifacts", "*")  # A run removes what does not belong there.
        with watch.settled_by(_behind_git_status(plan.spec.root, watch)):
            commit, dirty = checkout_of(workspace)
        report = msgspec.structs.replace(report, commit=commit, dirty=dirty)
        files = {"report.json": render_report(report).decode(), "report.html": as_html(plan, report)}
    if report.status != "passed":
        return
    known, folder = watch.facts(), plan.spec.folder
    rerun = replay.Rerun(files=files, touched=list(known["contents"]), text=_text(workspace, plan, report))
    older = sorted((folder / "state").glob(f"{replay.PREFIX}*"), key=lambda path: -path.stat().st_mtime)
    for path in older[_KEPT - 1 :]:
        path.unlink()
    facts.save(folder / "state" / replay.file_name(options.arguments), known, rerun)


def _idle_run(workspace: Workspace, task: str, plan: Plan) -> Report:
    """The report of a run that skips every step. The caller fills in the commit."""
    steps: Sequence[Step] = steps_for(plan, task, workspace.options)
    worker = worker_for(workspace, task, plan, steps)
    outcomes: dict[str, Outcome] = {}
    left_out = set()
    for step in steps:
        before = {name: outcomes[name] for name in step.needs}
        results = {name: outcome.result for name, outcome in before.items()}
        if step.applies and not step.applies(results):
            left_out.add(step.name)
            outcomes[step.name] = Outcome(StepReport(name=step.name, status="cached"))
        elif held := held_back(step, before):
            outcomes[step.name] = Outcome(held)
        else:
            outcomes[step.name] = _skipped(worker, step, results)
    outcomes = {name: outcome for name, outcome in outcomes.items() if name not in left_out}
    return report_of(workspace, plan, outcomes, (None, False), worker.hashes)


def _behind_git_status(root: Path, watch: Watch) -> list[str]:
    """`git status` goes through every file a second time. This puts what it reads among the facts, but for git's index.

    Returns the index and the attributes from outside; or nothing where submodules have their own.
    """
    paths = git.ask(root, "rev-parse", "HEAD", "--git-path", "index", "--git-path", "info/attributes")
    names, prefix = git.visible_files(root), os.path.join(root, "")  # noqa: PTH118
    if not paths or not names or any(watch.is_folder(prefix + name) for name in names):
        return []
    git.ask(root, "config", "--list")
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/attributes")
    attributes = [git.ask(root, "config", "--path", "core.attributesFile") or usual, "/etc/gitattributes"]
    attributes += [folder / ".gitattributes" for folder in root.parents]
    return [str(root / path) for path in (*paths.splitlines()[1:], *attributes)]


def _skipped(worker: Worker, step: Step, before: dict[str, Result]) -> Outcome:
    job = worker.job(step, before)
    if step.role == "fetch":
        step.action(job)
    result = (
        job.result if step.role == "fetch" else worker.step_cache.recall(step, job, worker.step_cache.fingerprint(job))
    )
    if not isinstance(result, Result) or (step.role == "fetch" and not result.idle) or not job.log_path.is_file():
        raise WouldWork
    log = job.log_path.relative_to(worker.root).as_posix()
    reason = result.remark and printable(result.remark)
    return Outcome(StepReport(name=step.name, status="cached", reason=reason, log=log, tests=result.tests), result)


def _text(workspace: Workspace, plan: Plan, report: Report) -> str:
    display = choose_display(plan.spec.root, workspace.options.verbose, transcript := _Transcript())
    announce(workspace, plan, display)
    try:
        for step in report.steps:
            display.finished(step)
    finally:
        display.end()
    display.summary(report, plan.spec.folder / "report.json")
    return transcript.getvalue()
