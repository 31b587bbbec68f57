"""`plan`: print the steps, and run none."""

import contextlib

from shipway.errors import UsageError
from shipway.output.display import say
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace


def plan(task: str, options: Options) -> bool:
    if options.graph and (options.json or options.why):
        raise UsageError("--graph prints Mermaid, and goes with neither --json nor --why. Give one of them.")
    if options.why and options.host:
        raise UsageError("--why looks at this machine's last runs. Leave out --host.")
    with open_workspace(options) as workspace:
        if options.why:
            from shipway.run.why import read_only

            workspace = read_only(workspace)
        return describe(workspace, task, workspace.targets.choose(options.target, else_all=True))


def describe(workspace: Workspace, task: str, names: list[str]) -> bool:
    return show(workspace, task, list(map(workspace.plan, names)))


def show(workspace: Workspace, task: str, planned: list[Plan]) -> bool:
    from shipway.plan.describe import as_json, as_text
    from shipway.plan.mermaid import as_mermaid

    plans = [
        (each, [step for step in steps_for(each, task, workspace.options) if not step.applies or step.applies({})])
        for each in planned
    ]
    options, why = workspace.options, {}
    if options.why:
        from shipway.run.why import reasons

        with contextlib.closing(workspace.fetcher.store):
            why = {each.spec.target: reasons(workspace, task, each, steps) for each, steps in plans}
    if options.graph:
        say(as_mermaid(plans))
    else:
        say(as_json(plans, why) if options.json else as_text(plans, why))
    return True
