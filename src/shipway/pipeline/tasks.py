"""What each task does, given its options."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from shipway.engine.display import Display
from shipway.errors import UsageError
from shipway.pipeline.goals import steps_for
from shipway.pipeline.options import Options
from shipway.pipeline.plan import Plan
from shipway.pipeline.run import run_targets
from shipway.pipeline.workspace import Workspace, open_workspace
from shipway.settings.loading import read_assignments
from shipway.system.text import listed


def say(text: str) -> None:
    Display(sys.stdout, Path(), verbose=False).say(text)


def run_up_to(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        if options.from_:
            return _test_bundles(workspace, task)
        names = workspace.targets.with_gathered(workspace.targets.choose(options.target))
        if options.dry_run:
            return _describe(workspace, task, names)
        if options.bundle:
            return _in_a_clean_copy(workspace, task, names, Workspace.plan)
        passed = run_targets(workspace, task, [workspace.plan(name) for name in names])
    if passed and len(names) == 1:
        from shipway.pipeline.rehearsal import leave_shortcut

        leave_shortcut(task, options)
    return passed


def _test_bundles(workspace: Workspace, task: str) -> bool:
    from shipway.pipeline.bundle import find_bundles
    from shipway.pipeline.from_bundle import plan_from

    options = workspace.options
    if options.bundle:
        raise UsageError("--from adds its evidence to the bundle that it tests. Leave out --bundle.")
    bundles = find_bundles(Path(str(options.from_)).resolve())
    names = workspace.targets.choose(options.target or list(bundles))
    for name in set(names) - set(bundles):
        raise UsageError(f"{options.from_} has no bundle of {name}, only of {', '.join(bundles)}. Choose one of those.")
    plans = [plan_from(workspace, bundles[name]) for name in names]
    if options.dry_run:
        return _show(workspace, task, plans)
    return _in_a_clean_copy(workspace, task, names, lambda copy, name: plan_from(copy, bundles[name]))


def _in_a_clean_copy(workspace: Workspace, task: str, names: list[str], plan: Callable[[Workspace, str], Plan]) -> bool:
    from shipway.pipeline.clean_copy import clean_copy

    with clean_copy(workspace) as copy:
        if copy.origin and (changes := copy.origin.snapshot.changes):
            say(f"No release will publish this, since the tree is dirty: {listed(list(changes))}.")
        return run_targets(copy, task, [plan(copy, name) for name in copy.targets.choose(names)])


def fetch(task: str, options: Options) -> bool:
    if options.url_list and not options.mirror:
        raise UsageError("--url-list has nowhere to put its files. Add --mirror DIR.")
    with open_workspace(options) as workspace:
        targets = workspace.targets
        names = targets.choose(options.target, else_all=True)
        if options.dry_run:
            return _describe(workspace, task, names)
        if mirror := workspace.supply.filling:
            from shipway.deps.url_list import mirror_list

            mirror.save()
            for path in options.url_list:
                say(f"Wrote {mirror_list(Path(path), mirror.folder, options.offline, say)}")
        plans = [workspace.plan(name) for name in names]
        if not options.target and not targets.project.settings.targets:
            plans = plans[:1]  # Undeclared targets all have the same deps.
        return run_targets(workspace, task, plans)


def plan(task: str, options: Options) -> bool:
    if options.graph and (options.json or options.why):
        raise UsageError("--graph prints Mermaid, and goes with neither --json nor --why. Give one of them.")
    if options.why and options.host:
        raise UsageError("--why looks at this machine's last runs. Leave out --host.")
    with open_workspace(options) as workspace:
        if options.why:
            from shipway.pipeline.why import only_looking

            workspace = only_looking(workspace)
        return _describe(workspace, task, workspace.targets.choose(options.target, else_all=True))


def _describe(workspace: Workspace, task: str, names: list[str]) -> bool:
    return _show(workspace, task, list(map(workspace.plan, names)))


def _show(workspace: Workspace, task: str, planned: list[Plan]) -> bool:
    from shipway.pipeline.describe import as_json, as_text
    from shipway.pipeline.pictures import as_mermaid

    plans = [
        (each, [step for step in steps_for(each, task, workspace.options) if not step.applies or step.applies({})])
        for each in planned
    ]
    options, why = workspace.options, {}
    if options.why:
        from shipway.pipeline.why import reasons

        with contextlib.closing(workspace.supply.store):
            why = {each.site.target: reasons(workspace, each, steps) for each, steps in plans}
    say(as_mermaid(plans) if options.graph else as_json(plans, why) if options.json else as_text(plans, why))
    return True


def env(task: str, options: Options) -> bool:
    from shipway.pipeline.shell_environment import environment_text

    with open_workspace(options) as workspace:
        name, *others = workspace.targets.choose(options.target)
        if others:
            raise UsageError("An environment is one target's. Give --target once.")
        if options.dry_run:
            return _describe(workspace, task, [name])
        print(environment_text(workspace, workspace.plan(name)))
    return True


def lock(task: str, options: Options) -> bool:
    from shipway.pipeline import locking

    with open_workspace(options) as workspace:
        locking.lock(workspace, say)
    return True


def audit(task: str, options: Options) -> bool:
    """Needs no project: --set takes the keys of a package's `audit` table."""
    from shipway.packages import audit as auditing
    from shipway.packages import image_audit

    path = Path(options.file)
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a wheel, an archive, a JAR, a NuGet package or a program.")
    check = image_audit.audit_image if path.name.endswith(".oci.tar") else auditing.audit
    result = check(path, read_assignments(options.set, auditing.AuditSettings), platform=None)
    for finding in result.findings:
        say(str(finding))
    findings = {0: "no findings", 1: "1 finding"}.get(len(result.findings), f"{len(result.findings)} findings")
    say(f"{path.name}: {findings} in {result.binaries} {'binary' if result.binaries == 1 else 'binaries'}.")
    return not result.findings


def clean(task: str, options: Options) -> bool:
    from shipway.pipeline.cleaning import clean_cache, clean_targets

    if options.cache:
        clean_cache(options, say)
        return True
    if options.days is not None:
        raise UsageError("--days is for the cache. Add --cache.")
    with open_workspace(options) as workspace:
        names = workspace.targets.choose(options.target or list(workspace.targets.all))
        clean_targets(map(workspace.plan, names), options.dry_run, say)
    return True
