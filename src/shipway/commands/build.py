"""`build`, `package` and `test`: run the chosen targets up to that point."""

from collections.abc import Callable
from pathlib import Path

from shipway.commands.plan import describe, show
from shipway.errors import UsageError
from shipway.output.display import say
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.run.stamping import leave_stamps
from shipway.run.targets import run_targets
from shipway.system.text import listed


def run_up_to(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        if options.from_:
            return _test_bundles(workspace, task)
        names = workspace.targets.with_gathered(workspace.targets.choose(options.target))
        if options.dry_run:
            return describe(workspace, task, names)
        if options.bundle:
            return _in_a_clean_copy(workspace, task, names, Workspace.plan)
        passed = run_targets(workspace, task, [workspace.plan(name) for name in names])
    if passed and not options.force:
        leave_stamps(task, options)
    return passed


def _test_bundles(workspace: Workspace, task: str) -> bool:
    from shipway.run.bundle import find_bundles
    from shipway.run.from_bundle import plan_from

    options = workspace.options
    if options.bundle:
        raise UsageError("--from adds its evidence to the bundle that it tests. Leave out --bundle.")
    bundles = find_bundles(Path(str(options.from_)).resolve())
    names = workspace.targets.choose(options.target or list(bundles))
    if unbundled := set(names) - set(bundles):
        name = next(iter(unbundled))
        raise UsageError(f"{options.from_} has no bundle of {name}, only of {', '.join(bundles)}. Choose one of those.")
    plans = [plan_from(workspace, bundles[name]) for name in names]
    if options.dry_run:
        return show(workspace, task, plans)
    return _in_a_clean_copy(workspace, task, names, lambda copy, name: plan_from(copy, bundles[name]))


def _in_a_clean_copy(workspace: Workspace, task: str, names: list[str], plan: Callable[[Workspace, str], Plan]) -> bool:
    from shipway.run.clean_copy import clean_copy

    with clean_copy(workspace) as copy:
        if copy.origin and (changes := copy.origin.snapshot.changes):
            say(f"No release will publish this, since the tree is dirty: {listed(list(changes))}.")
        return run_targets(copy, task, [plan(copy, name) for name in copy.targets.choose(names)])
