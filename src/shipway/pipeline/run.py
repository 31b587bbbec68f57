"""Run planned targets, one after the other, and leave a report for each."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from shipway.deps.supply import stale_lock_text
from shipway.engine.budget import Budget
from shipway.engine.display import Display, choose_display
from shipway.engine.memory import Memory
from shipway.engine.scheduler import Scheduler
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.engine.worker import Outcome, Worker
from shipway.errors import Interrupted, UsageError
from shipway.evidence import Report, write_report
from shipway.manifest import DIST
from shipway.manifest import FILE_NAME as MANIFEST
from shipway.pipeline.bundle import add_evidence, as_built, check_place, save_bundle
from shipway.pipeline.goals import goals, steps_for
from shipway.pipeline.jobs import job_count
from shipway.pipeline.pictures import as_html
from shipway.pipeline.plan import Plan, refusing
from shipway.pipeline.report import complete_results, make_report, remove_leftovers
from shipway.pipeline.workspace import Workspace
from shipway.project.placeholders import fill, is_placeholder, names
from shipway.shortcut.replay import run_lock
from shipway.system import git
from shipway.system.environment import Exports
from shipway.system.files import STATE_FOLDER, ignore_in_git, write_atomically
from shipway.system.hashes import Hashes
from shipway.system.locks import Busy, locked
from shipway.system.survivors import keeping_list
from shipway.system.tools import tool_path


def run_targets(workspace: Workspace, task: str, plans: Sequence[Plan]) -> bool:
    """Whether all passed. A target that fails does not stop the others."""
    chosen = [(plan, steps_for(plan, task, workspace.options)) for plan in plans]
    for plan in plans if workspace.options.bundle else ():
        check_place(Path(str(workspace.options.bundle)), plan)
    checkout = checkout_of(workspace)
    passed: dict[str, bool] = {}
    for plan, steps in chosen:
        if failed := [name for name in plan.gathers if not passed.get(name, True)]:
            plan = refusing(plan.site, plan.values, f"It gathers the artifacts of {failed[0]}, which failed.")
            steps = plan.steps
        passed[plan.site.target] = _run_target(workspace, task, plan, steps, checkout)
    return all(passed.values())


def _run_target(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], checkout: tuple[str | None, bool]
) -> bool:
    site = plan.site
    display = choose_display(site.root, workspace.options.verbose)
    path = site.folder / "report.json"
    with owning(plan, display):
        # Whatever ends this run, the last one's verdict must not stand for it.
        path.unlink(missing_ok=True)
        (page := path.with_suffix(".html")).unlink(missing_ok=True)
        remove_leftovers(plan)
        outcomes, stopped_by, hashes = run_steps(workspace, task, plan, steps, display)
        report = report_of(workspace, plan, outcomes, checkout, hashes)
        with contextlib.suppress(OSError):
            hashes.save()
        if plan.bundle:
            report = as_built(plan.bundle, report)
        complete_results(plan, outcomes)
        write_report(report, path)
        write_atomically(page, as_html(plan, report).encode())
        if plan.bundle and not stopped_by:
            add_evidence(plan.bundle, report)
        elif workspace.options.bundle and not stopped_by:
            display.say(f"bundle: {save_bundle(Path(workspace.options.bundle), plan, outcomes, report)}")
    display.summary(report, path)
    if stopped_by:
        raise Interrupted(stopped_by)
    return report.status == "passed"


def checkout_of(workspace: Workspace) -> tuple[str | None, bool]:
    """The commit, and whether the files differ from it."""
    root = workspace.project.root
    return git.commit_and_dirty(root, tuple(path.relative_to(root).as_posix() for path in _exchanges(workspace)))


def report_of(
    workspace: Workspace, plan: Plan, outcomes: Mapping[str, Outcome], checkout: tuple[str | None, bool], hashes: Hashes
) -> Report:
    report = make_report(plan, outcomes, *checkout, strict=workspace.options.strict, hashes=hashes)
    return msgspec.structs.replace(report, options=workspace.options.digest)


def survivors_list(plan: Plan) -> Path:
    return plan.site.folder.with_name(f".{plan.site.folder.name}.programs")


@contextlib.contextmanager
def owning(plan: Plan, display: Display) -> Iterator[None]:
    ignore_in_git(plan.site.root / STATE_FOLDER)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(run_lock(plan.site.folder), wait=False))
        except Busy:
            display.say(f"Waiting for another run of {plan.site.target} in this checkout to end.")
            stack.enter_context(locked(run_lock(plan.site.folder)))
        # A linker that outlived a killed run would write over what this one builds.
        with keeping_list(survivors_list(plan), plan.site.root):
            yield


def run_steps(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], display: Display
) -> tuple[Mapping[str, Outcome], int | None, Hashes]:
    """Each step's outcome, the signal that ended the run early, and what was learned of the files."""
    require_runnable(workspace, plan)
    plan.site.folder.mkdir(parents=True, exist_ok=True)
    jobs, remark = job_count(workspace, plan.site.target)
    worker = worker_for(workspace, task, plan, steps, display, jobs)
    scheduler = Scheduler(steps, worker)
    announce(workspace, plan, display)
    if remark:
        display.say(remark)
    try:
        outcomes = scheduler.run()
    finally:
        display.end()
    return outcomes, scheduler.stopped_by, worker.hashes


def require_runnable(workspace: Workspace, plan: Plan) -> None:
    _require_usable_names(plan.site.root, workspace.supply.store.root)
    if workspace.options.strict:
        _require_pins(workspace, plan)


def announce(workspace: Workspace, plan: Plan, display: Display) -> None:
    site, preset = plan.site, f", preset {plan.preset}" if plan.preset else ""
    display.begin(f"{workspace.project.name} {plan.values['version']}: {site.target} ({site.platform}{preset})")
    if workspace.version_doubt and not plan.bundle:
        display.say(f"The version {workspace.version} may be wrong. {workspace.version_doubt}")


def worker_for(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], display: Display | None = None, jobs: int = 1
) -> Worker:
    """Without a display, it is only for looking."""
    site, options = plan.site, workspace.options
    hashes = Hashes(site.folder / "state" / ".hashes")
    supply = workspace.supply
    mirrors = [mirror.folder for mirror in (supply.mirror, supply.filling) if mirror]
    generated = [*plan.generated, supply.lock.path, supply.store.root, *mirrors, *_exchanges(workspace)]
    generated += [site.root / DIST] if (site.root / DIST / MANIFEST).exists() else []
    own_steps = workspace.project.settings.steps.values()
    results = [os.path.normpath(site.root / fill(own.junit, plan.values)) for own in own_steps if own.junit]
    inside = tuple(os.path.relpath(path, site.root) for path in results if path.startswith(str(site.root)))
    sources = Sources(site.root, generated, plan.build_folders, hashes, inside)
    forced = goals(plan, task, options) if options.only else [step.name for step in steps]
    return Worker(
        root=site.root,
        folder=site.folder,
        values=plan.values,
        tools=Exports(paths={"PATH": tool_path()}),
        secrets=plan.secrets,
        granted=plan.granted,
        forced=forced if options.force else (),
        budget=Budget(jobs),
        hashes=hashes,
        sources=sources,
        memory=Memory(site.folder, sources, hashes),
        display=display or Display(io.StringIO(), site.root, verbose=False),
    )


def _exchanges(workspace: Workspace) -> list[Path]:
    """The folders of --bundle and --from, where they lie in the project. They are not among its sources."""
    named = (Path(each).resolve() for each in (workspace.options.bundle, workspace.options.from_) if each)
    return [path for path in named if workspace.project.root in path.parents]


def _require_usable_names(*folders: Path) -> None:
    """CMake takes and reports paths in UTF-8, whatever the locale, and commands are filled with the paths in them."""
    encoding = sys.getfilesystemencoding()
    for folder in map(str, folders):
        if encoding != "utf-8" and not folder.isascii():
            raise UsageError(f"{folder} is not ASCII, and Python reads names as {encoding}. Set PYTHONUTF8=1.")
        if re.search("[\ud800-\udfff]", folder):
            raise UsageError(f"The name of {folder} is not UTF-8, so CMake would misread it. Rename the folder.")
        if name := next(filter(is_placeholder, names(folder)), None):
            raise UsageError(f"{folder} has {{{name}}} in its name, which is a placeholder. Rename the folder.")


def _require_pins(workspace: Workspace, plan: Plan) -> None:
    needed = [want for want in plan.wants if not (want.floating or want.stated or want.optional)]
    if missing := [want for want in needed if not workspace.supply.lock.find(*want.key)]:
        raise UsageError(stale_lock_text(missing))
