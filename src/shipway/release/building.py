"""Say which targets of a release this host can build, and build and test those."""

import dataclasses
from collections.abc import Sequence

from shipway.deps.sizes import estimate
from shipway.errors import UsageError
from shipway.output.display import say
from shipway.plan.planner import Plan
from shipway.plan.readiness import obstacle
from shipway.plan.workspace import Workspace
from shipway.release.gathering import REPORT, Gathered
from shipway.run.targets import run_targets
from shipway.system.text import listed, size_text


def survey(workspace: Workspace, chosen: Sequence[str]) -> tuple[list[Plan], dict[str, str]]:
    """Print what will be built, and return the plans to run and the reason why each other target is left out."""
    if workspace.version_doubt:
        raise UsageError(workspace.version_doubt)
    say(f"{workspace.project.name} {workspace.version}, on {workspace.targets.host}:")
    plans, absent = [], {}
    for plan in map(workspace.plan, chosen):
        name, reason = plan.spec.target, obstacle(plan, workspace.fetcher)
        if not reason and plan.left_out and not workspace.options.target:
            reason = f"This host would leave out {plan.left_out}. Build it on {plan.spec.platform}."
        if not reason and (lacking := [other for other in plan.gathers if other in absent]):
            reason = f"It gathers the artifacts of {lacking[0]}."
        if reason:
            absent[name] = reason
        else:
            plans.append(plan)
        tests = [step for step in plan.foreseen if step.role == "test"]
        skipped = [step.name for step in tests if step.cannot_run]
        caveat = f"; cannot run {'its tests' if len(skipped) == len(tests) else listed(skipped)}" if skipped else ""
        say(f"  {name}: " + (f"cannot be built here. {reason}" if reason else f"will be built{caveat}"))
    download = estimate(workspace.fetcher, [request for plan in plans for request in plan.pin_requests])
    more = f", and {listed(sorted(set(download.unknown)))} of unknown size" if download.unknown else ""
    say(f"To download: {size_text(download.size)}{more}.")
    return plans, absent


def build(workspace: Workspace, plans: Sequence[Plan]) -> Gathered:
    """Build and test the plans in `workspace`, a clean copy. The gate decides whether tests that did not run matter."""
    options = dataclasses.replace(workspace.options, strict=False)
    run_targets(dataclasses.replace(workspace, options=options), "test", plans)
    gathered = Gathered()
    for plan in plans:
        gathered.add_report(plan.spec.folder / REPORT, [plan.spec.target])
    return gathered
