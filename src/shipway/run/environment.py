"""The environment in which a user's own commands find a target's deps, models and build."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shipway.builders.cmake.remedies import lenient_variables
from shipway.engine.result import Result
from shipway.engine.step import Step
from shipway.errors import Interrupted, ShipwayError, UsageError
from shipway.formats.report import SUCCESSFUL
from shipway.output.display import choose_display
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace
from shipway.project.placeholders import fill
from shipway.run.targets import owning, run_steps
from shipway.system.environment import Exports
from shipway.system.tools import tool_path


@dataclass(frozen=True)
class TargetEnvironment:
    results: Mapping[str, Result]
    values: Mapping[str, str]
    exports: Sequence[Exports]
    """Those of Shipway's tools, the deps and the models."""
    variables: Mapping[str, str]
    """The target's own."""


def only_target(workspace: Workspace) -> str:
    name, *others = workspace.targets.choose(workspace.options.target)
    if others:
        raise UsageError("An environment is one target's. Give --target once.")
    return name


def prepare(workspace: Workspace, task: str, plan: Plan, steps: Sequence[Step]) -> TargetEnvironment:
    """Run the steps, with progress on stderr. It leaves the last report alone."""
    display = choose_display(plan.spec.root, workspace.options.verbose, sys.stderr)
    display.shows_skipped = False
    with owning(plan, display):
        outcomes, stopped_by, hashes = run_steps(workspace, task, plan, steps, display)
        with contextlib.suppress(OSError):
            hashes.save()
    if stopped_by:
        raise Interrupted(stopped_by)
    if failed := [name for name, outcome in outcomes.items() if outcome.report.status not in SUCCESSFUL]:
        raise ShipwayError(f"There is no environment without {failed[0]}. Put that right first.")
    results = {name: outcome.result for name, outcome in outcomes.items()}
    provided = [results[name] for name in (*plan.dep_steps, *plan.model_steps) if name in results]
    values = {**plan.values, **{name: value for result in provided for name, value in result.values.items()}}
    store = workspace.fetcher.store
    tools = Exports(lenient_variables(), paths={"PATH": tool_path(store.root, store.writable)})
    variables = {name: fill(value, values) for name, value in plan.env.items()}
    return TargetEnvironment(results, values, [tools, *(result.exports for result in provided)], variables)
