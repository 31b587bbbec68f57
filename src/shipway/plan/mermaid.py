"""Draw a plan as a Mermaid graph."""

import re
from collections.abc import Sequence

from shipway.engine.step import Step
from shipway.plan.planner import Plan

_SHAPES = {"fetch": ("[(", ")]"), "setup": ("[(", ")]"), "make": ("[", "]"), "test": ("([", "])")}


def as_mermaid(plans: Sequence[tuple[Plan, Sequence[Step]]]) -> str:
    """Draw the plans as a flowchart, leaving out each arrow that follows from the others."""
    lines = ["flowchart LR"]
    for number, (plan, steps) in enumerate(plans):
        ids = {step.name: f"t{number}s{index}" for index, step in enumerate(steps)}
        lines.append(f'  subgraph t{number}["{_label(plan.spec.target)}"]')
        before: dict[str, set[str]] = {}
        for step in steps:
            opening, closing = _SHAPES[step.role]
            label = _label(step.name + (" (not-run)" if step.cannot_run else ""))
            lines.append(f'    {ids[step.name]}{opening}"{label}"{closing}')
            implied = set().union(*(before[need] for need in step.needs))
            before[step.name] = implied | set(step.needs)
            lines += [f"    {ids[need]} --> {ids[step.name]}" for need in step.needs if need not in implied]
        lines.append("  end")
    return "\n".join(lines)


def _label(text: str) -> str:
    return re.sub(r"[^\w :.()+-]", lambda found: f"#{ord(found[0])};", text)
