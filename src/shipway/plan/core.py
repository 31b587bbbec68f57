"""Turn a target's settings into the builder of its core, and the steps that go with that."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shipway.builders.base import BUILDERS, BuildContext, Builder
from shipway.builders.cmake import choice, scripts
from shipway.builders.cmake.choice import TestChoice
from shipway.builders.cmake.ctest import GPU_TESTS, NATIVE_TESTS
from shipway.builders.cmake.reproducible import reproducible_defines
from shipway.deps.base import packages_from
from shipway.deps.wheel_choice import OLDEST_PYTHON
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import UsageError
from shipway.plan import cross
from shipway.plan.graph_builder import GraphBuilder, without_models
from shipway.plan.targets import Targets
from shipway.runners.emulators import Runner
from shipway.runners.verdict import judge_command
from shipway.settings import Target
from shipway.system.environment import EnvironmentSpec
from shipway.system.hashes import digest_of
from shipway.toolchains.by_version import compiler_for
from shipway.toolchains.python.environments import shared_environment
from shipway.toolchains.python.interpreters import Interpreter
from shipway.toolchains.python.requirements import Requirements

_A_COMPILER = re.compile(r"\b(gcc|gxx|clang(xx)?|sysroot|(c|cxx)-compiler|compilers|ziglang)(\b|_)")
_CHOOSES_A_COMPILER = re.compile(r"CC|CXX|CMAKE_(C_COMPILER|CXX_COMPILER|TOOLCHAIN_FILE|SYSROOT)")


def builder_for(
    targets: Targets,
    target: Target,
    graph: GraphBuilder,
    runner: Runner,
    *,
    defines: Mapping[str, str],
    stated: Mapping[str, str],
    deps: Sequence[str],
    has_tests: bool,
    installing: tuple[str, ...],
    reproducible: bool,
) -> Builder:
    """`stated` are the variables of the settings and the preset; `installing` the steps that fill the install tree."""
    spec, kind = graph.spec, targets.builder(graph.spec.target)
    upstream, build = targets.upstream(target), targets.build_folder(spec.target)
    fields: dict[str, Any] = {
        "spec": spec,
        "source": spec.folder / "source" / upstream[1] if upstream else targets.presets_folder(target),
        "build": build,
        "defines": defines,
        "env": without_models(target.env),
        "has_tests": has_tests,
        "inputs": target.inputs,
        "timeout": target.timeout,
        "foreign": (*(targets.preset_folders - {build}), *graph.generated),
    }
    if kind == "cmake":
        known = targets.project.settings.deps
        sdks = [name for name in dict.fromkeys(deps) if not known[name].host and known[name].serves(spec.platform)]
        own = dict(defines) | cross.platform_defines(runner, sdks, stated)
        own |= scripts.including(stated, scripts.FETCH_CONTENT, *([scripts.EMULATED_TESTS] if runner.launcher else []))
        if reproducible:
            own |= reproducible_defines(spec.root, build, graph.fetcher.store.root, own)
        fields |= {"defines": own, **_cmake_fields(targets, target, spec.target)}
    elif kind == "commands":
        fields |= {"source": spec.root, "installing": installing}
    return BUILDERS.load(kind)(**fields)


def _cmake_fields(targets: Targets, target: Target, name: str) -> dict[str, Any]:
    presets, preset = targets.presets(target), targets.configure_preset(name)
    builder = tester = None
    if preset:
        key = targets.project.key("targets", name)
        builder = choice.build_preset(presets, preset, target.build_presets, f"{key}.build-presets")
        configuration = target.build_type or (builder.configuration if builder else None)
        tester = choice.test_preset(presets, preset, configuration, target.test_presets, f"{key}.test-presets")
    return {
        "presets_folder": targets.presets_folder(target),
        "preset_files": presets.files if preset else (),
        "configure_preset": preset,
        "build_preset": builder,
        "test_preset": tester,
        "test_choice": TestChoice(target.test_labels, target.test_names),
        "build_type": targets.bundled.get(name) or target.build_type,
        "build_targets": target.build_targets,
        "tool_options": target.tool_options,
        "components": target.components,
    }


def cmake_tool(graph: GraphBuilder, target: Target) -> tuple[str, ...]:
    """The step that provides the target's own version of CMake, if it has one."""
    if not target.cmake:
        return ()
    wheel = packages_from("pypi", f"cmake=={target.cmake}.*", host=True, pick={"cmake/data": "."})
    return (graph.built_in(f"cmake.{target.cmake}", wheel),)


def floor_compiler(graph: GraphBuilder, target: Target, stated: Mapping[str, str]) -> tuple[str, ...]:
    """The step that provides a compiler for the target's `glibc`, unless it has one. A cross build has zig."""
    spec, deps = graph.spec, graph.project.settings.deps
    if not target.glibc or not spec.is_native or spec.platform.os != "linux" or target.container or target.env_scripts:
        return ()
    tools = [deps[name] for name in target.deps if deps[name].host]
    named = " ".join(part.identity for dep in tools for part in dep.all_parts)
    variables = [*stated, *(name for dep in tools for name in dep.env)]
    if _A_COMPILER.search(named) or any(map(_CHOOSES_A_COMPILER.fullmatch, variables)):
        return ()
    cuda = re.search(r"cuda-version ([\d.]+)", named)
    compiler = compiler_for(target.glibc, spec.platform, with_cuda=cuda[1] if cuda else "")
    if compiler is None:
        raise UsageError(
            f"{graph.project.key('targets', spec.target, 'glibc')} is {target.glibc}, and Shipway has no compiler "
            "for a glibc before 2.17. Raise it, or give the target a compiler of its own."
        )
    return (graph.built_in(f"glibc.{target.glibc}", compiler),)


def python_environment(graph: GraphBuilder, target: Target) -> tuple[str, ...]:
    """The step that provides a Python with the target's `requirements`, if it has any."""
    if not target.requirements:
        return ()
    interpreter, fetcher = Interpreter(OLDEST_PYTHON, graph.spec.host), graph.fetcher
    # Targets that need the same packages share a pin.
    name = f"core.{digest_of(sorted(target.requirements))[:8]}"
    requirements = Requirements(name, target.requirements, OLDEST_PYTHON, (OLDEST_PYTHON,))
    graph.pin_requests += [*interpreter.pin_requests, requirements.request]

    def action(job: Job) -> None:
        environment = shared_environment(job, fetcher, interpreter.path(job), requirements, OLDEST_PYTHON)
        job.result.exports = environment.exports
        job.result.idle = not environment.is_new

    needs = (graph.add(interpreter.step(fetcher)), graph.add(requirements.step(fetcher)))
    summary = f"a Python environment with {', '.join(target.requirements)}"
    return (
        graph.add(Step(id=StepId("fetch", "core.python"), role="setup", action=action, needs=needs, summary=summary)),
    )


def add_test_command(graph: GraphBuilder, target: Target, context: BuildContext) -> None:
    """Put the target's `test-command` in the place of the builder's tests."""
    spec, runner = graph.spec, context.runner
    program, *arguments = target.test_command
    command = Command.of(
        "{python}" if program == "python" and not target.requirements else program, *arguments, cwd=spec.root
    )
    if program.startswith(("{build}", "{install}")):
        command = runner.launched(command)

    def action(job: Job) -> None:
        runner.enter(job)
        runner.find_libraries_of_build(job, Path(job.values["build"]))
        judge_command(job, command, remedy="Check the target's `test-command`.")

    uses_install = "build" not in graph.steps or any("{install}" in word for word in target.test_command)
    made = [name for name in ("configure", "build", *(["install"] if uses_install else [])) if name in graph.steps]
    graph.steps.pop(GPU_TESTS.name, None)
    graph.add(
        Step(
            id=NATIVE_TESTS,
            role="test",
            action=action,
            needs=(*context.deps, *context.models, *made),
            commands=(command,),
            env_spec=EnvironmentSpec(variables=context.test_env, runs_tests=True),
            values={"junit": str(spec.folder / f"{NATIVE_TESTS.file_name}.xml"), "python": sys.executable},
            timeout=target.timeout,
            cannot_run=runner.cannot_run,
            inputs=target.inputs,
            sharing="kept",
        )
    )
