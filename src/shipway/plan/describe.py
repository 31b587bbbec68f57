"""Print a plan, as text or as JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from shipway.engine.step import Step
from shipway.plan.planner import Plan
from shipway.project.placeholders import fill
from shipway.system.process import quote

Reasons = Mapping[str, Mapping[str, str]]
"""Whether and why each step would run, by target and step."""


def _step_data(plan: Plan, step: Step, why: Reasons) -> dict[str, Any]:
    """Describe a step as plain data. A value that is known only after a fetch stays a placeholder."""
    values = {**plan.values, **step.values}
    return {
        "name": step.name,
        "needs": list(step.needs),
        "summary": fill(step.summary, values) or None,
        "commands": [
            {"arguments": [fill(word, values) for word in command.arguments], "cwd": fill(str(command.cwd), values)}
            for command in step.commands
        ],
        "environment": sorted(step.env_spec.variables),
        "container": step.placement and step.placement.name,
        "cannot_run": step.cannot_run,
        **({"why": why[plan.spec.target][step.name]} if why else {}),
    }


def as_json(plans: Sequence[tuple[Plan, Sequence[Step]]], why: Reasons) -> str:
    targets = [
        {
            "target": plan.spec.target,
            "platform": plan.spec.platform.name,
            "host": plan.spec.host.name,
            "preset": plan.preset,
            "version": plan.values["version"],
            "problem": plan.problem,
            "steps": [_step_data(plan, step, why) for step in steps],
        }
        for plan, steps in plans
    ]
    return json.dumps({"format": 1, "targets": targets}, indent=2)


def as_text(plans: Sequence[tuple[Plan, Sequence[Step]]], why: Reasons) -> str:
    lines = []
    for plan, steps in plans:
        spec = plan.spec
        preset = f", preset {plan.preset}" if plan.preset else ""
        lines += ["", f"{spec.target}: for {spec.platform}, on {spec.host}{preset}"]
        for data in (_step_data(plan, step, why) for step in steps):
            if why:
                lines.append(f"  {data['name']}: {data['why']}")
                continue
            lines += ["", f"  {data['name']}" + (f"  (after {', '.join(data['needs'])})" if data["needs"] else "")]
            if data["summary"]:
                lines.append(f"      {data['summary']}")
            if data["container"]:
                lines.append(f"      in a container: {data['container']}")
            for command in data["commands"]:
                place = (
                    "" if command["cwd"] == str(spec.root) else f"  (in {os.path.relpath(command['cwd'], spec.root)})"
                )
                lines.append(f"      $ {quote(command['arguments'])}{place}")
            if data["cannot_run"]:
                lines.append(f"      not-run: {data['cannot_run']}")
    return "\n".join(lines[1:])
