"""Check, before anything is compiled, that CUDA, the host compiler and TensorRT fit together."""

import os
from collections.abc import Mapping
from pathlib import Path

from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.presets import ConfigurePreset
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError
from shipway.system.environment import EnvironmentSpec
from shipway.toolchains.cuda.compiler import CannotCheck, Compilers
from shipway.toolchains.cuda.libraries import Use, describe, group_uses, uses_in, version_mismatches

_RELEVANT_PREFIXES = ("CMAKE_CUDA_", "CMAKE_TOOLCHAIN_FILE", "CMAKE_GENERATOR_TOOLSET")


def cuda_check_step(core: CMakeBuild, needs: tuple[str, ...]) -> Step:
    preset = core.configure_preset
    return Step(
        id=StepId("check", "cuda"),
        action=lambda job: _check(core, job),
        needs=needs,
        summary="check that nvcc, its host compiler, the architectures and the deps' CUDA and TensorRT fit together",
        env_spec=EnvironmentSpec(variables=core.env),
        timeout=core.timeout,
        config={
            "preset": core.digest(preset and preset.definition),
            "platform": (core.spec.platform.name, core.generator),
            "defines": _variables(core, None),
        },
        files=core.preset_files,
    )


def requested_architectures(core: CMakeBuild) -> list[str]:
    """The CUDA architectures that the preset, the defines or the environment ask for.

    They are not read from CMake's cache, which holds nvcc's default even where a project goes on to choose its own.
    """
    preset = core.configure_preset
    environment = {**os.environ, **core.env, **(preset.environment if preset else {})}
    return _architectures(_variables(core, preset), environment)


def _architectures(variables: Mapping[str, str], environment: Mapping[str, str | None]) -> list[str]:
    text = variables.get("CMAKE_CUDA_ARCHITECTURES") or environment.get("CUDAARCHS") or ""
    return list(filter(None, map(str.strip, text.split(";"))))


def _variables(core: CMakeBuild, preset: ConfigurePreset | None) -> dict[str, str]:
    stated = {"CMAKE_TOOLCHAIN_FILE": preset.toolchain_file} if preset and preset.toolchain_file else {}
    stated = {**(preset.cache_variables if preset else {}), **stated, **core.defines}
    return {name.partition(":")[0]: value for name, value in stated.items() if name.startswith(_RELEVANT_PREFIXES)}


def _check(core: CMakeBuild, job: Job) -> None:
    preset = core.configure_preset and core.presets_under(job.environment).configure[core.configure_preset.name]
    variables = {name: job.fill(value) for name, value in _variables(core, preset).items()}
    compilers = Compilers(core, variables, job.environment | core.environment(job.environment), job.executor)
    uses, mismatches, unknowns = _check_compilers(compilers)
    for name, root in job.values.items():
        if name.startswith("deps."):
            uses += uses_in(name.removeprefix("deps."), Path(root), core.spec.platform)
    job.reads.update(compilers.reads, (str(use.file) for use in uses if use.file.is_file()))
    by_product = group_uses(uses)
    for groups in by_product.values():
        job.note("Found that " + "; ".join(map(describe, groups)) + ".")
    if mismatches := [*mismatches, *version_mismatches(uses)]:
        raise ShipwayError("\n".join([f"The parts of {core.spec.target} do not fit together:", *mismatches]))
    if alone := [f"{product} {each[0][0].major}" for product, each in by_product.items() if len(each) == 1]:
        job.note(f"There is nothing to compare {' and '.join(alone)} with.")
    if unknowns:
        compared = any(len(groups) > 1 for groups in by_product.values())
        job.result.remark = f"{'Checked in part' if compared else 'No versions to compare'}: {'; '.join(unknowns)}."


def _check_compilers(compilers: Compilers) -> tuple[list[Use], list[str], list[str]]:
    """Return the CUDA version that nvcc provides, the mismatches found, and why anything went unchecked."""
    try:
        nvcc = compilers.nvcc()
    except CannotCheck as reason:
        return [], [], [str(reason)]
    mismatches: list[str] = []
    unknowns: list[str] = []
    architectures = _architectures(compilers.variables, compilers.environment)
    for check in (compilers.host_mismatches(nvcc), compilers.architecture_mismatches(nvcc, architectures)):
        try:
            mismatches += check
        except CannotCheck as reason:
            unknowns.append(str(reason))
    return [Use(f"the toolkit {nvcc.release}", "provides", "CUDA", nvcc.major, nvcc.path)], mismatches, unknowns
