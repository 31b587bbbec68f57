"""Which of a plan's steps a task stands for."""

import dataclasses
from collections.abc import Sequence

from shipway.engine.graph import matching, with_needs
from shipway.engine.job import FILTER
from shipway.engine.step import Step
from shipway.errors import UsageError, suggest
from shipway.plan.options import Options
from shipway.plan.planner import Plan


def goals(plan: Plan, task: str, options: Options) -> list[str]:
    names = [step.name for step in plan.steps]
    if plan.problem:
        return names
    for pattern in options.only:
        if not matching(names, pattern):
            raise UsageError(f"--only {pattern} is no step of {plan.spec.target}. {suggest(pattern, names)}")
    if options.filter is not None:
        return _filtered_tests(plan, options)
    if options.only:
        return [name for pattern in options.only for name in matching(names, pattern)]
    packaging = [step.name for step in plan.steps if step.id.phase in ("install", "package", "audit")]
    making = [step.name for step in plan.steps if step.role == "make" and step.name not in plan.model_steps]
    fetching = [step.name for step in plan.steps if step.id.phase == "fetch"]
    working = [step.name for step in plan.steps if step.id.phase in ("link", "build", "install", "develop")]
    working = [*plan.dep_steps, *plan.model_steps, *working]
    return {
        "develop": working,
        "run": working,
        # A mirror has to serve a whole run.
        "fetch": [name for name in fetching if options.mirror or name not in plan.model_steps],
        "models": list(plan.model_steps),
        "env": [*plan.dep_steps, *plan.model_steps],
        "build": ["build"] if plan.builds else making,
        "package": packaging or (["build"] if plan.builds else making),
    }.get(task, names)


def _filtered_tests(plan: Plan, options: Options) -> list[str]:
    if not options.filter:
        raise UsageError("--filter has no text. Give a part of the tests' names.")
    if options.bundle or options.from_:
        raise UsageError("A filtered run proves nothing about a bundle. Leave out --filter.")
    names = [step.name for step in plan.steps if step.takes_filter]
    if options.only:
        names = [name for pattern in options.only for name in matching(names, pattern)]
    if not names:
        raise UsageError("None of these steps runs CTest, pytest or JUnit, so --filter has nothing to narrow.")
    return names


def steps_for(plan: Plan, task: str, options: Options) -> Sequence[Step]:
    # Evidence is about artifacts, so a run on a bundle has them whichever tests it chooses.
    subjects = [product.step for product in plan.products] if plan.bundle else []
    steps = with_needs(plan.steps, [*goals(plan, task, options), *subjects])
    narrowed = {FILTER: (options.filter or "").encode(errors="surrogateescape").hex()}
    return [
        dataclasses.replace(step, config={**step.config, **narrowed}) if options.filter and step.takes_filter else step
        for step in steps
    ]
