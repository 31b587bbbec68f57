"""Run planned targets, one after the other, and leave a report for each."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from shipway.builders.cmake.remedies import lenient_variables
from shipway.deps.fetching import stale_lock_text
from shipway.engine.graph import with_needs
from shipway.engine.jobserver import JobServer
from shipway.engine.lineage import Lineage
from shipway.engine.results.sharing import Sharing
from shipway.engine.roots import Roots, machine_roots
from shipway.engine.scheduler import Scheduler
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.engine.step_cache import StepCache
from shipway.engine.worker import Outcome, Worker
from shipway.errors import Interrupted, UsageError
from shipway.formats.report import SUCCESSFUL, Report, write_report
from shipway.output.display import Display, choose_display
from shipway.output.excerpt import tail
from shipway.plan.goals import goals, steps_for
from shipway.plan.origin import Origin
from shipway.plan.planner import Plan, refusing
from shipway.plan.workspace import Workspace
from shipway.project.placeholders import fill, is_placeholder, names
from shipway.run.bundle import add_evidence, as_built, check_place, save_bundle
from shipway.run.html_report import as_html
from shipway.run.job_count import job_count
from shipway.run.replay import run_lock
from shipway.run.report import complete_results, make_report, remove_leftovers
from shipway.system import git, state
from shipway.system.environment import Exports, merged
from shipway.system.files import ignore_in_git, write_atomically
from shipway.system.hashes import Hashes
from shipway.system.locks import Busy, locked
from shipway.system.processes.survivors import keeping_list
from shipway.system.tools import tool_path

MACHINE_HASHES = "hashes.json"
"""In the cache, the hashes of the compilers, headers and other files that lie outside any project."""


def run_targets(workspace: Workspace, task: str, plans: Sequence[Plan]) -> bool:
    """Run the targets, and return whether all passed. A target that fails does not stop the others."""
    plans = [with_presets_written(workspace, plan) if task not in ("fetch", "models") else plan for plan in plans]
    chosen = [(plan, steps_for(plan, task, workspace.options)) for plan in plans]
    if workspace.options.bundle:
        for plan in plans:
            check_place(Path(workspace.options.bundle), plan)
    checkout = checkout_of(workspace)
    passed: dict[str, bool] = {}
    for plan, steps in chosen:
        if failed := [name for name in plan.gathers if not passed.get(name, True)]:
            plan = refusing(plan.spec, plan.values, f"It gathers the artifacts of {failed[0]}, which failed.")
            steps = plan.steps
        passed[plan.spec.target] = _run_target(workspace, task, plan, steps, checkout)
    return all(passed.values())


def with_presets_written(workspace: Workspace, plan: Plan) -> Plan:
    """Run the steps that write the target's presets, and plan it by what they wrote."""
    if not plan.preset_steps or plan.bundle:
        return plan
    display = choose_display(plan.spec.root, workspace.options.verbose)
    with owning(plan, display):
        outcomes, stopped_by, _ = run_steps(workspace, "test", plan, with_needs(plan.steps, plan.preset_steps), display)
    if stopped_by:
        raise Interrupted(stopped_by)
    if failed := [name for name, outcome in outcomes.items() if outcome.report.status not in SUCCESSFUL]:
        return refusing(plan.spec, plan.values, f"It has no presets without {failed[0]}. Put that right first.")
    return workspace.plan(plan.spec.target, workspace.targets.with_presets_written())


def _run_target(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], checkout: tuple[str | None, bool]
) -> bool:
    spec = plan.spec
    origin = workspace.origin
    display = choose_display(spec.root, workspace.options.verbose)
    display.shown_root = origin.root if origin else spec.root
    path = spec.folder / "report.json"
    with owning(plan, display), _bringing_back(origin, plan, display):
        # Whatever ends this run, the last one's verdict must not stand for it.
        path.unlink(missing_ok=True)
        (page := path.with_suffix(".html")).unlink(missing_ok=True)
        remove_leftovers(plan)
        outcomes, stopped_by, hashes = run_steps(workspace, task, plan, steps, display)
        report = report_of(workspace, plan, outcomes, checkout, hashes)
        if _has_no_match(workspace, report):
            display.say(f"No test has {workspace.options.filter} in its name. Correct --filter.")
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
    if origin and not stopped_by and (cause := _likely_cause(origin, plan, report)):
        display.say(cause)
    display.summary(report, origin.results_of(spec.target) / page.name if origin else page)
    if stopped_by:
        raise Interrupted(stopped_by)
    return report.status == "passed"


@contextlib.contextmanager
def _bringing_back(origin: Origin | None, plan: Plan, display: Display) -> Iterator[None]:
    try:
        yield
    finally:
        if origin:
            with _locked_state_folder(origin.results_of(plan.spec.target), plan.spec.target, display):
                origin.bring_back(plan.spec.target, plan.spec.folder)


def _likely_cause(origin: Origin, plan: Plan, report: Report) -> str | None:
    audits = {step.name for step in plan.steps if step.id.phase == "audit"}
    failed = (step for step in report.steps if step.status == "failed" and step.name not in audits)
    logs = [plan.spec.root / step.log for step in failed if step.log]
    return origin.likely_cause("\n".join(map(tail, logs))) if logs else None


def checkout_of(workspace: Workspace) -> tuple[str | None, bool]:
    """The commit, and whether the files differ from it."""
    root = workspace.project.root
    if workspace.origin:
        return workspace.origin.snapshot.commit, bool(workspace.origin.snapshot.changes)
    if not workspace.fetcher.repository:
        return None, False
    inside = (path.relative_to(root).as_posix() for path in workspace.exchanges if path.is_relative_to(root))
    return git.commit_and_dirty(root, tuple(inside))


def report_of(
    workspace: Workspace, plan: Plan, outcomes: Mapping[str, Outcome], checkout: tuple[str | None, bool], hashes: Hashes
) -> Report:
    report = make_report(plan, outcomes, *checkout, strict=workspace.options.strict, hashes=hashes)
    return msgspec.structs.replace(
        report,
        status="failed" if _has_no_match(workspace, report) else report.status,
        options=workspace.options.digest,
        clean_copy=workspace.origin is not None,
        sources=workspace.origin.sources if workspace.origin else None,
        unobserved={}
        if workspace.origin
        else {name: why for name, each in outcomes.items() if (why := each.result.unobserved)},
        unlocked=tuple(sorted(workspace.fetcher.unlocked)),
    )


def _has_no_match(workspace: Workspace, report: Report) -> bool:
    """Whether --filter has left no test to run, in a run that went well otherwise."""
    is_whole = all(step.status not in ("failed", "blocked") for step in report.steps)
    ran = any(step.tests and (step.tests.passed or step.tests.skipped) for step in report.steps)
    return bool(workspace.options.filter) and is_whole and not ran


def _repeating(workspace: Workspace, task: str, plan: Plan) -> list[str]:
    """The command that runs this target's steps as this run does, but for --only."""
    options = workspace.options
    words = [
        "shipway",
        "develop" if task in ("develop", "run") and plan.development else "test",
        "--target",
        plan.spec.target,
    ]
    given = {"define": options.define, "set": options.set, "version": [options.version], "filter": [options.filter]}
    given["from"] = [options.from_] if plan.bundle and task == "test" else []
    return words + [f"--{name}={value}" for name, values in given.items() for value in values if value]


def survivors_list(plan: Plan) -> Path:
    return plan.spec.folder.with_name(f".{plan.spec.folder.name}.programs")


@contextlib.contextmanager
def owning(plan: Plan, display: Display) -> Iterator[None]:
    # A linker that outlived a killed run would write over what this one builds.
    with (
        _locked_state_folder(plan.spec.folder, plan.spec.target, display),
        keeping_list(survivors_list(plan), plan.spec.root),
    ):
        yield


@contextlib.contextmanager
def _locked_state_folder(folder: Path, target: str, display: Display) -> Iterator[None]:
    """Lock a target's state folder for the block, waiting for any other run that has it."""
    ignore_in_git(folder.parent)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(run_lock(folder), wait=False))
        except Busy:
            display.say(f"Waiting for another run of {target} in this checkout to end.")
            stack.enter_context(locked(run_lock(folder)))
        yield


def run_steps(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], display: Display
) -> tuple[Mapping[str, Outcome], int | None, Hashes]:
    """Run the steps, and return their outcomes, the signal that ended the run early, and the files' hashes."""
    _require_usable_names(plan.spec.root, workspace.fetcher.store.root)
    if workspace.options.strict and (missing := workspace.fetcher.lacking(plan.pin_requests)):
        raise UsageError(stale_lock_text(missing))
    plan.spec.folder.mkdir(parents=True, exist_ok=True)
    jobs, remark = job_count(workspace, plan.spec.target)
    worker = worker_for(workspace, task, plan, steps, display, jobs)
    seconds_file = plan.spec.folder / "state" / ".seconds.json"
    seconds = state.load(seconds_file, dict[str, float]) or {}
    scheduler = Scheduler(steps, worker, seconds)
    title, warning = heading(workspace, plan)
    display.repeating = _repeating(workspace, task, plan)
    display.begin(title)
    for line in filter(None, (warning, remark)):
        display.say(line)
    if workspace.results:
        workspace.results.warn = display.warn
    try:
        outcomes = scheduler.run()
    finally:
        display.end()
    if worker.sharing and not scheduler.stopped_by:
        succeeded = [name for name, each in outcomes.items() if each.report.status in SUCCESSFUL]
        worker.sharing.keep(succeeded, [name for name in succeeded if outcomes[name].result.is_deferred])
    if timed := {name: each.report.seconds for name, each in outcomes.items() if each.report.status == "passed"}:
        with contextlib.suppress(OSError):
            state.save(seconds_file, seconds | timed)
    return outcomes, scheduler.stopped_by, worker.hashes


def heading(workspace: Workspace, plan: Plan) -> tuple[str, str | None]:
    """The first line of a run, and a warning if its version is in doubt."""
    spec, preset = plan.spec, f", preset {plan.preset}" if plan.preset else ""
    doubt = None if plan.bundle else workspace.version_doubt
    title = f"{workspace.project.name} {plan.values['version']}: {spec.target} ({spec.platform}{preset})"
    return title, doubt and f"The version {workspace.version} may be wrong. {doubt}"


def worker_for(
    workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step], display: Display | None = None, jobs: int = 1
) -> Worker:
    """Set up the worker for a target's steps. Without a display, it serves only to inspect them."""
    spec, options = plan.spec, workspace.options
    fetcher = workspace.fetcher
    # A release trusts nothing that other runs can write.
    machine = None if workspace.origin else (spec.root, fetcher.store.writable / MACHINE_HASHES)
    hashes = Hashes(spec.folder / "state" / ".hashes", machine)
    generated = [*plan.generated, fetcher.lock.path, *workspace.generated]
    own_steps = workspace.project.seen_by(spec.target).settings.steps.values()
    results = [os.path.normpath(spec.root / fill(own.junit, plan.values)) for own in own_steps if own.junit]
    inside = tuple(os.path.relpath(path, spec.root) for path in results if path.startswith(str(spec.root)))
    sources = Sources(spec.root, generated, plan.build_folders, hashes, inside, fetcher.repository)
    forced = goals(plan, task, options) if options.only else [step.name for step in steps]
    # The user wants the files of these, and not only the knowledge that they would be made.
    named = goals(plan, task, options) if options.only or task in ("develop", "run") else []
    tools = Exports(lenient_variables(), paths={"PATH": tool_path(fetcher.store.root, fetcher.store.writable)})
    places = {"project": spec.root, "build": Path(plan.values["build"]), "cache": fetcher.store.root}
    roots = Roots(places | {"repository": fetcher.repository or spec.root} | machine_roots())
    ownership = plan.builder.ownership if plan.builder else lambda: lambda path: False
    step_cache = StepCache(spec.folder, roots, sources, hashes, ownership)
    lineage = Lineage(steps, roots, any_processor=plan.builds_alike_anywhere)
    display = display or Display(io.StringIO(), spec.root, verbose=False)
    sharing = None
    if workspace.results and not workspace.origin:
        restores = not options.force and not fetcher.mirror_to_fill
        name = f"{workspace.project.name} {spec.target}"
        sharing = Sharing(workspace.results, lineage, step_cache, spec.folder, name, restores=restores)
    return Worker(
        root=spec.root,
        folder=spec.folder,
        values=plan.values,
        revision=plan.revision,
        tools=merged([tools, workspace.origin.exports]) if workspace.origin else tools,
        secrets=plan.secrets,
        granted=plan.granted,
        forced=forced if options.force else (),
        observes=workspace.origin is None,
        jobserver=JobServer(jobs),
        hashes=hashes,
        sources=sources,
        step_cache=step_cache,
        lineage=lineage,
        sharing=sharing,
        display=display,
        demanded={step.name for step in steps if step.sharing == "on-demand" and step.name in named},
    )


def _require_usable_names(*folders: Path) -> None:
    """Refuse a folder whose name is not UTF-8, which CMake uses in any locale, or would be read as a placeholder."""
    encoding = sys.getfilesystemencoding()
    for folder in map(str, folders):
        if encoding != "utf-8" and not folder.isascii():
            raise UsageError(f"{folder} is not ASCII, and Python reads names as {encoding}. Set PYTHONUTF8=1.")
        if re.search("[\ud800-\udfff]", folder):
            raise UsageError(f"The name of {folder} is not UTF-8, so CMake would misread it. Rename the folder.")
        if name := next(filter(is_placeholder, names(folder)), None):
            raise UsageError(f"{folder} has {{{name}}} in its name, which is a placeholder. Rename the folder.")
