"""`develop` and `run`: work with a target's build between releases."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from shipway.binaries.locating import library_folders_in
from shipway.commands.plan import show
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import Exited, ShipwayError, UsageError
from shipway.output.display import say
from shipway.packages.packing import LOADER_VARIABLES
from shipway.plan.goals import steps_for
from shipway.plan.options import Options
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace, open_workspace
from shipway.project.placeholders import fill
from shipway.run.environment import TargetEnvironment, only_target, prepare
from shipway.run.targets import with_presets_written, worker_for
from shipway.runners.emulators import runner_for
from shipway.system import process
from shipway.system.environment import Exports, extend, with_host_case

# In any other argument, braces are likely to be those of a program's text, as in `python -c 'print(f"{target}")'`.
_STARTS_WITH_PLACEHOLDER = re.compile(r"([\w-]+=)?\{")


def develop(task: str, options: Options) -> bool:
    with open_workspace(options) as workspace:
        plan = _plan(workspace)
        if not plan.development:
            why = "makes no wheel from a binding's sources" if plan.spec.is_native else f"is for {plan.spec.platform}"
            raise UsageError(
                f"{plan.spec.target} {why}, so there is nothing to install. Name a target with a wheel for this "
                "machine in --target. `shipway run` needs none."
            )
        plan = _with_steps(plan, plan.development)
        if options.dry_run:
            return show(workspace, task, [plan])
        found = prepare(workspace, task, plan, steps_for(plan, task, options))
    for step in plan.development:
        if step.name in found.results:
            say(f"{step.id.subject} is installed, editable, for {found.results[step.name].values['python']}")
    say("`shipway run -- pytest` keeps it up to date, and runs there.")
    return True


def run(task: str, options: Options) -> bool:
    words = list(options.command[1:] if options.command[:1] == ["--"] else options.command)
    if not words:
        raise UsageError("run needs a command. Write it like `shipway run -- pytest -x`.")
    if words[0].endswith(".py"):
        words.insert(0, "python")
    with open_workspace(options) as workspace:
        plan = _plan(workspace)
        # A broken binding must not stand in the way of debugging the core, unless it has been asked for.
        is_python = words[0] in ("python", "python3", "pytest", "pip", "pip3")
        kept = [step for step in plan.development if (plan.spec.folder / "develop" / step.id.subject).is_dir()]
        plan = _with_steps(plan, kept or plan.development[:1] if is_python else kept)
        if options.dry_run:
            return show(workspace, task, [plan])
        found = prepare(workspace, task, plan, steps_for(plan, task, options))
        words = [fill(word, found.values) if _STARTS_WITH_PLACEHOLDER.match(word) else word for word in words]
        command, environment = _in_reach(workspace, plan, found, words)
        if code := process.attached(command, environment):
            raise Exited(code)
    return True


def _plan(workspace: Workspace) -> Plan:
    name = only_target(workspace)
    plan = workspace.plan(name)
    plan = plan if workspace.options.dry_run else with_presets_written(workspace, plan)
    if plan.problem:
        raise ShipwayError(plan.problem)
    if any(step.placement for step in plan.steps if step.id.phase in ("build", "own")):
        raise UsageError(
            f"{name} is built in a container, so its build is not for this machine. Choose another target."
        )
    return plan


def _with_steps(plan: Plan, development: Sequence[Step]) -> Plan:
    return dataclasses.replace(plan, steps=[*plan.steps, *development], development=development)


def _in_reach(
    workspace: Workspace, plan: Plan, found: TargetEnvironment, words: list[str]
) -> tuple[list[str], dict[str, str]]:
    """The command to start, and the user's own environment with the target's added."""
    spec, environment = plan.spec, with_host_case(os.environ)
    for exports in found.exports:
        extend(environment, exports)
    environment |= with_host_case(found.variables)
    environment |= plan.builder.environment(environment) if plan.builder else {}
    extend(environment, Exports(paths={"CMAKE_PREFIX_PATH": [spec.install.as_posix()]}))
    made = sorted(plan.builder.made_files()) if plan.builder else []
    programs = [path for path in map(Path, made) if "CMakeFiles" not in path.parts and os.access(path, os.X_OK)]
    folders = [*dict.fromkeys(str(path.parent) for path in programs), str(spec.install / "bin")]
    # They come last, since a test program called `test` or `make` must not stand in for the system's in a script.
    environment["PATH"] = os.pathsep.join([environment.get("PATH", ""), *folders])
    if spec.is_native:
        libraries = list(map(str, library_folders_in([spec.install], spec.platform)))
        extend(environment, Exports(paths={LOADER_VARIABLES[spec.host.os]: libraries}))
    for step in plan.development[:1]:
        environment.pop("PYTHONHOME", None)
        extend(environment, found.results[step.name].exports)
    names = (words[0], f"{words[0]}.exe")
    own = next(
        filter(None, (process.find_program(name, {"PATH": os.pathsep.join(folders)}, Path.cwd()) for name in names)),
        None,
    )
    if own is None or spec.is_native or str(Path(own).resolve().parent) not in folders:
        return [own or words[0], *words[1:]], environment
    runner = runner_for(spec, workspace.fetcher.store, workspace.targets.all[spec.target].static)
    if runner.cannot_run:
        raise ShipwayError(runner.cannot_run)
    job = worker_for(workspace, "run", plan, plan.steps).job(Step(id=StepId("own", "run"), action=lambda job: None), {})
    job.environment, job.values = environment, found.values
    runner.enter(job)
    runner.find_libraries_of_build(job, Path(found.values["build"]))
    return [*runner.launcher, own, *words[1:]], job.environment
