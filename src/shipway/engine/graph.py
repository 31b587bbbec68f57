"""Order and select steps."""

import fnmatch
import graphlib
from collections.abc import Iterable, Mapping, Sequence

from shipway.engine.step import Step
from shipway.errors import UsageError

_GROUPS = ("fetch", "link", "check", "package", "audit", "test")


def in_order(steps: Sequence[Step]) -> list[Step]:
    """Order the steps as given, except that every step comes after those that it needs."""
    by_name = {step.name: step for step in steps}
    try:
        graphlib.TopologicalSorter({step.name: step.needs for step in steps}).prepare()
    except graphlib.CycleError as error:
        circle = " -> ".join(error.args[1])
        raise UsageError(
            f"The steps wait for each other in a circle: {circle}. Change an `after` or a `before`."
        ) from None
    ordered: dict[str, Step] = {}
    pending = [step.name for step in reversed(steps)]
    while pending:
        waiting = [need for need in by_name[pending[-1]].needs if need not in ordered]
        if waiting:
            pending += reversed(waiting)
        else:
            name = pending.pop()
            ordered[name] = by_name[name]
    return list(ordered.values())


def with_needs(steps: Sequence[Step], goals: Iterable[str]) -> list[Step]:
    """The goals and all that they need, in the order of `steps`."""
    needs = {step.name: step.needs for step in steps}
    wanted: set[str] = set()
    pending = list(goals)
    while pending:
        if (name := pending.pop()) not in wanted:
            wanted.add(name)
            pending += needs[name]
    return [step for step in steps if step.name in wanted]


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """Return the step of that name, or else those that match it as a glob or as a prefix, such as `test:python`."""
    names = list(names)
    # A project may name a step of its own `test` or `audit`, which must not hide Shipway's.
    if pattern in names and pattern not in _GROUPS:
        return [pattern]
    return [name for name in names if name.startswith(f"{pattern}:") or fnmatch.fnmatchcase(name, pattern)]


def remaining_seconds(ordered: Sequence[Step], last_time: Mapping[str, float]) -> dict[str, float]:
    """For each step, the longest way from its start to the run's end. One that was never timed counts as a second."""
    after = dict.fromkeys((step.name for step in ordered), 0.0)
    lengths = {}
    for step in reversed(ordered):
        lengths[step.name] = after[step.name] + last_time.get(step.name, 1.0)
        for need in step.needs:
            after[need] = max(after[need], lengths[step.name])
    return lengths
