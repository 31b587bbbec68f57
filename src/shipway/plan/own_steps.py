"""Plan and run the steps that a project declares itself."""

import glob
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.shares import share_of, start_share
from shipway.deps.wheel_choice import OLDEST_PYTHON, RUNNING_PYTHON, is_free_threaded, numbers_of
from shipway.engine.graph import matching
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId, file_name
from shipway.errors import ShipwayError, UsageError, suggest
from shipway.packages.base import TestEnvironment
from shipway.plan.graph_builder import GraphBuilder, without_models
from shipway.project import placeholders
from shipway.project.patterns import is_glob
from shipway.runners.emulators import Runner
from shipway.runners.verdict import judge_command
from shipway.settings import OwnStep
from shipway.system import state
from shipway.system.environment import EnvironmentSpec, Exports, variable_name
from shipway.system.files import empty_folder, walk
from shipway.system.hashes import signature
from shipway.system.removal import remove_made
from shipway.toolchains.python.environments import shared_environment
from shipway.toolchains.python.interpreters import Interpreter, running_base
from shipway.toolchains.python.requirements import Requirements


@dataclass(frozen=True, kw_only=True)
class StepContext:
    """What the target offers its own steps. The tuples name steps."""

    values: Mapping[str, str]
    env: Mapping[str, str]
    timeout: float | None
    deps: tuple[str, ...]
    models: tuple[str, ...]
    test_environments: Mapping[str, list[TestEnvironment]]
    installing: tuple[str, ...]
    """In a target without CMake, the steps that fill the install folder."""
    runner: Runner


def steps_of_target(graph: GraphBuilder, lineage: list[str], packages: tuple[str, ...]) -> dict[str, OwnStep]:
    return {
        name: own
        for name, own in graph.project.settings.steps.items()
        if (not own.targets or set(lineage) & set(own.targets)) and own.package in (None, *packages)
    }


def installing_steps(steps: Mapping[str, OwnStep]) -> tuple[str, ...]:
    return tuple(
        name
        for name, own in steps.items()
        if "install" in _placeholders(own) and not (own.is_test or own.model or own.package or "install" in own.after)
    )


def declared_outputs(graph: GraphBuilder, name: str, own: OwnStep, values: Mapping[str, str]) -> list[Path]:
    values = {**values, "output": str(_output(graph, name))}
    texts = [placeholders.fill(text, values) for text in own.outputs]
    for text in texts:
        if is_glob(text) or any(map(placeholders.is_placeholder, placeholders.names(text))):
            key = graph.project.key("steps", name, "outputs")
            raise UsageError(f"{key} has {text}, which is not known before the run. Name a file or a folder.")
    return [Path(os.path.normpath(graph.spec.root / text)) for text in texts]


def add_own_steps(graph: GraphBuilder, steps: Mapping[str, OwnStep], context: StepContext) -> None:
    planned = {
        graph.add(_step(graph, name, own, test_environment, context), providing=name): name
        for name, own in steps.items()
        for test_environment in _test_environments(own, context)
    }
    graph.check_needs()
    for step, name in planned.items():
        for other in _matching_steps(graph, name, "after", steps[name].after, planned):
            graph.order(other, step)
        for other in _matching_steps(graph, name, "before", steps[name].before, planned):
            graph.order(step, other)
    for step, name in planned.items():
        for other in _implied_needs(steps[name], has_core="build" in graph.steps):
            if other in graph.steps and step not in graph.ancestors(other):
                graph.order(other, step)
    for step in [step for step, name in planned.items() if steps[name].model]:
        graph.model_steps.append(step)
        earlier = graph.ancestors(step)
        for test in [each.name for each in graph.steps.values() if each.role == "test" and each.name not in earlier]:
            graph.order(step, test)
    # What such a step writes is no source file, so it has to count for every later step in its own right.
    for step in list(graph.steps) if planned else ():
        for earlier_step in sorted(graph.ancestors(step) & planned.keys() - {step}):
            if graph.steps[earlier_step].role == "make":
                graph.order(earlier_step, step)


def _placeholders(own: OwnStep) -> set[str]:
    texts = [*own.run, own.cwd, *own.env.values(), *own.outputs]
    return {placeholder for text in texts for placeholder in placeholders.names(text)}


def _implied_needs(own: OwnStep, has_core: bool) -> list[str]:
    """Return the steps that this one follows unless it is ordered before them, so that it sees no stale files."""
    used = _placeholders(own)
    implied = []
    if (own.is_test or "build" in used) and "configure" not in own.after:
        implied.append("build")
    if "install" in used or (own.is_test and not has_core):
        implied.append("install")
    return implied


def _test_environments(own: OwnStep, context: StepContext) -> list[TestEnvironment] | list[None]:
    if own.package is None:
        return [None]
    environments = context.test_environments[own.package]
    return environments[:1] if own.model or own.outputs else environments


def _matching_steps(
    graph: GraphBuilder, name: str, key: str, patterns: tuple[str, ...], planned: dict[str, str]
) -> list[str]:
    others = [step for step in graph.steps if planned.get(step) != name]
    for pattern in patterns:
        if not matching(others, pattern):
            place = graph.project.key("steps", name, key)
            raise UsageError(
                f"{place} names {pattern}, which is no step of {graph.spec.target}. {suggest(pattern, others)}"
            )
    return [step for pattern in patterns for step in matching(others, pattern)]


def _output(graph: GraphBuilder, name: str) -> Path:
    return graph.spec.folder / "outputs" / file_name(name)


def _step(
    graph: GraphBuilder, name: str, own: OwnStep, test_environment: TestEnvironment | None, context: StepContext
) -> Step:
    spec = graph.spec
    variant = test_environment.variant if test_environment and not (own.model or own.outputs) else ""
    step_id = StepId("own", name, variant)
    share = share_of(spec, name) if name in context.installing else None
    values = {"install": share.as_posix()} if share else {}
    output, outputs = _output(graph, step_id.name), declared_outputs(graph, name, own, {**context.values, **values})
    outputs += [share] if share else []
    values |= {"output": str(output), "junit": str(spec.folder / f"{step_id.file_name}.xml")}
    values |= {f"models.{name}": output.as_posix()} if own.model else {}
    program = "{python}" if own.run[0] == "python" else own.run[0]
    cwd = Path(own.cwd) if own.cwd.startswith("{") else spec.root / own.cwd
    command = Command.of(program, *own.run[1:], cwd=cwd)
    # Only a program that the target built, or the Python of its wheel, is for the target's platform.
    has_python = bool(test_environment and test_environment.has_python)
    is_for_target_platform = program.startswith(("{build}", "{install}", "{file}")) or (
        has_python and program == "{python}"
    )
    runner = context.runner if is_for_target_platform and own.is_test else None
    command = runner.launched(command) if runner else command
    inherited = context.env if own.is_test else without_models(context.env)
    env_spec = EnvironmentSpec(
        variables={**inherited, **own.env},
        credentials=own.credentials,
        passed=own.pass_env,
        runs_tests=own.is_test,
        isolated=bool(test_environment),
    )
    used = _placeholders(own)
    outputs += [output] if own.model or "output" in used else []

    if test_environment:
        needs = list(test_environment.needs)
    elif own.model:
        needs = [*graph.tools, *context.models]
    else:
        needs = list(context.deps)
    needs += context.models if own.is_test else ()
    needs += runner.needs if runner else ()
    version = own.python or RUNNING_PYTHON
    interpreter = Interpreter(own.python, spec.host) if own.python else None
    requirements = Requirements(
        f"{name}:run",
        own.requirements,
        numbers_of(own.python or OLDEST_PYTHON),
        (version,),
        free_threaded=is_free_threaded(version),
    )
    if interpreter:
        needs.append(graph.add(interpreter.step(graph.fetcher)))
        graph.pin_requests += interpreter.pin_requests
    if interpreter or own.requirements:
        needs.append(graph.add(requirements.step(graph.fetcher)))
        graph.pin_requests.append(requirements.request)

    def action(job: Job) -> None:
        if runner:
            runner.enter(job)
        if share:
            earlier = [step for step in job.before if step in context.installing]
            start_share(spec, name, earlier)
            job.result.includes = earlier
        if test_environment:
            test_environment.enter(job)
        elif interpreter or own.requirements:
            base = interpreter.path(job) if interpreter else running_base()
            shared_environment(job, graph.fetcher, base, requirements, version).enter(job)
        if output in outputs:
            empty_folder(output)
        if "build" in used and "build" not in graph.steps:
            Path(job.values["build"]).mkdir(parents=True, exist_ok=True)
        _run(job, own, [path for path in outputs if not path.is_relative_to(output) and path != share], spec.root)
        if own.model:
            if not any(output.iterdir()):
                raise ShipwayError(f"{name} made no model. Have it write into {{output}}.")
            job.result.values = {f"models.{name}": output.as_posix()}
            job.result.exports = Exports({f"{variable_name(name)}_ROOT": output.as_posix()})

    # Restoring replaces whole folders, and a step with no outputs is there for some other effect.
    is_kept = {output, share}.issuperset(outputs) and bool(outputs or own.is_test) and not own.junit
    built = {"build", "install"} & used
    uses_own_python = has_python or interpreter or own.requirements
    cannot_run = None
    if runner:
        cannot_run = runner.cannot_run
    elif has_python or (own.is_test and built):
        cannot_run = spec.cannot_run
    return Step(
        id=step_id,
        role="test" if own.is_test else "make",
        action=action,
        needs=tuple(dict.fromkeys(needs)),
        commands=(command,),
        env_spec=env_spec,
        values=values | ({"python": "{python}"} if uses_own_python else {"python": sys.executable}),
        timeout=own.timeout or context.timeout,
        cannot_run=cannot_run,
        config={"settings": (own.junit, own.is_test, own.model, own.outputs), "Python": sys.version},
        always=own.always,
        inputs=own.inputs,
        files=tuple(_named_files(own, cwd, [*graph.generated, *outputs])),
        outputs=tuple(dict.fromkeys(outputs)),
        sharing="kept" if is_kept else "never",
    )


def _named_files(own: OwnStep, cwd: Path, generated: list[Path]) -> list[Path]:
    """Return the script that the step runs, which counts as an input however narrow `inputs` is."""
    words = [word for word in own.run if not word.startswith("-")][:2]
    paths = [Path(os.path.normpath(cwd / word)) for word in words if len(word) < 250]
    return [path for path in paths if os.path.isfile(path) and not any(map(path.is_relative_to, generated))]  # noqa: PTH113


def _run(job: Job, own: OwnStep, outputs: list[Path], root: Path) -> None:
    def files() -> list[str]:
        return [path for output in outputs for path in (walk(output) if output.is_dir() else [str(output)])]

    # What the last run wrote must not pass for this one's. Anything else there is the user's, and stays.
    state_file = job.folder / "state" / f"{job.step.file_name}.written.json"
    remove_made(state.load(state_file, dict[str, str]) or {})
    before = {path: signature(path) for path in files()}
    users = {path for path in before if before[path] and not Path(path).is_relative_to(job.folder)}
    command = job.step.commands[0]
    try:
        if own.is_test:
            results = own.junit and os.path.join(glob.escape(str(root)), job.fill(own.junit))  # noqa: PTH118
            judge_command(job, command, results=results, remedy="Check what the command runs, and where it reports.")
        else:
            job.run(command)
    finally:
        written = [path for path in files() if path not in users and signature(path) != before.get(path)]
        state.save(state_file, {path: job.hashes.entry(path) for path in written})
    for output in outputs:
        if not output.exists():
            raise ShipwayError(f"{job.step.name} succeeded, but did not make {output}. Correct it, or its `outputs`.")
