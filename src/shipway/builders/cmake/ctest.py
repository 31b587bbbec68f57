"""The `test:native` and `test:native:gpu` steps."""

import dataclasses
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from shipway.builders.cmake.core import CMakeBuild, set_variables, with_options
from shipway.builders.cmake.staleness.ledger import Ledger
from shipway.engine.job import Job
from shipway.engine.result import Result
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.runners.emulators import Runner
from shipway.runners.gpu import find_gpu
from shipway.runners.junit import write_cases
from shipway.runners.verdict import judge_results
from shipway.system.environment import EnvironmentSpec
from shipway.system.reads import collecting
from shipway.system.text import listed

NATIVE_TESTS, GPU_TESTS = StepId("test", "native"), StepId("test", "native", "gpu")
_GPU_LABEL, _GPU_COUNT = "^gpu$", "gpu tests"
_REMEDY = "Add tests with enable_testing() and add_test(), or set `has-tests = false` if the target has none."

# CTest keeps 1 kB of a passed test's output, which may end before GoogleTest says that it skipped everything.
_KEPT_OUTPUT = "--test-output-size-passed", str(1 << 20)
_DISCOVERED = re.compile(r"(.*)_tests(-\w+)?\.cmake")


def _selection(core: CMakeBuild, preset_arguments: tuple[str, ...]) -> list[str]:
    # Given a preset, ctest writes into that preset's own folder, whatever --test-dir says.
    if core.test_preset and not core.is_moved:
        arguments = ["ctest", "--preset", core.test_preset.name]
    else:
        arguments = ["ctest", "--test-dir", str(core.build), *preset_arguments]
    return with_options(arguments, *(["-C", core.configuration] if core.configuration else []))


def _command(core: CMakeBuild, selection: list[str], junit: Path) -> Command:
    options = ["--output-on-failure", "--no-tests=ignore", "--output-junit", str(junit)]
    if not (core.test_preset and _KEPT_OUTPUT[0] in core.test_preset.arguments):
        options += _KEPT_OUTPUT
    return Command.of(*with_options(selection, *options), cwd=core.presets_folder)


def test_steps(
    core: CMakeBuild, needs: tuple[str, ...], env: Mapping[str, str], runner: Runner, accelerators: Collection[str]
) -> list[Step]:
    """Plan the CTest steps. The tests that need a GPU get their own, which a run has only if there are any."""
    selection = _selection(core, core.test_preset.arguments if core.test_preset else ())

    def step(step_id: StepId, action: Callable[[Job], None], labels: list[str]) -> Step:
        junit = core.spec.folder / f"{step_id.file_name}.xml"
        return Step(
            id=step_id,
            role="test",
            action=action,
            needs=needs,
            commands=(_command(core, with_options(selection, *labels), junit),),
            env_spec=EnvironmentSpec(variables=env, runs_tests=True),
            timeout=core.timeout,
            cannot_run=runner.cannot_run,
            config={
                "preset": core.digest(core.test_preset and core.test_preset.definition),
                "has-tests": core.has_tests,
                "choice of tests": core.test_choice,
            },
            inputs=core.inputs,
            files=core.preset_files,
            sharing="kept",
            takes_filter=True,
        )

    def on_gpu(job: Job) -> None:
        job.result.remark = (
            f"On: {find_gpu(job.executor, job.environment, core.spec, accelerators, _cuda_major(core))}."
        )
        _test(core, runner, job, gpu=True)

    def has_gpu(job: Job) -> None:
        find_gpu(job.executor, job.environment, core.spec, accelerators, None)

    def applies(before: Mapping[str, Result]) -> bool:
        found = before[NATIVE_TESTS.name].values.get(_GPU_COUNT) if NATIVE_TESTS.name in before else None
        return bool(accelerators) if found is None else found != "0"

    gpu = step(GPU_TESTS, on_gpu, ["-L", _GPU_LABEL])
    return [
        step(
            NATIVE_TESTS, lambda job: _test(core, runner, job, gpu=False), ["-LE", _GPU_LABEL] if accelerators else []
        ),
        dataclasses.replace(gpu, needs=(*needs, NATIVE_TESTS.name), applies=applies, check_host=has_gpu),
    ]


def _cuda_major(core: CMakeBuild) -> int | None:
    texts = (path.read_text(errors="replace") for path in core.build.glob("CMakeFiles/*/CMakeCUDACompiler.cmake"))
    found = re.search(r'CMAKE_CUDA_COMPILER_TOOLKIT_VERSION "(\d+)', "".join(texts))
    return int(found[1]) if found else None


def _test(core: CMakeBuild, runner: Runner, job: Job, *, gpu: bool) -> None:
    runner.enter(job)
    with collecting(None):
        runner.find_libraries_of_build(job, core.build)
    arguments = core.test_preset.arguments if core.test_preset else ()
    variables = {}
    if not core.test_preset:
        variables = core.environment(job.environment)
    elif core.is_moved:
        preset = core.presets_under(job.environment).test[core.test_preset.name]
        arguments, variables = preset.arguments, set_variables(preset.environment)
    selection, code = _selection(core, arguments), 0
    tests: list[dict[str, Any]] = []
    if (core.build / "CTestTestfile.cmake").is_file():
        _forget_discovered_tests(core, job)
        # This call discovers them anew, and plain ctest will go on using its list.
        unfiltered = {name: value for name, value in job.environment.items() if name != "GTEST_FILTER"}
        asking = with_options(selection, "--show-only=json-v1")
        tests = _listed(
            job.executor.capture(asking, cwd=core.presets_folder, environment=unfiltered | variables).output
        )
        job.reads.update(path for path in _named_files(tests, core.build) if not Path(path).is_relative_to(core.build))
    labels = {test["name"]: test["properties"].get("LABELS", ()) for test in tests}
    chosen = [name for name in labels if core.test_choice.takes(name, labels[name])]
    if labels and not chosen:
        known = listed(sorted({label for each in labels.values() for label in each}), 20) or "none"
        raise ShipwayError(
            f"test-labels and test-names choose none of {len(labels)} tests, whose labels are {known}. Correct them."
        )
    chosen = [name for name in chosen if job.test_filter in name]
    for_gpu = [name for name in chosen if "gpu" in labels[name]]
    job.result.values = {_GPU_COUNT: str(len(for_gpu))}
    left_out = labels.keys() - chosen
    if for_gpu and not gpu and any(word.startswith(("-LE", "--label-exclude")) for word in arguments):
        left_out.update(for_gpu)  # CTest leaves a test out only if it has all the labels that are excluded.
    elif for_gpu:
        selection = with_options(selection, "-L" if gpu else "-LE", _GPU_LABEL)
    if left_out:
        (names := job.folder / "state" / f"{job.step.file_name}.left-out.txt").parent.mkdir(exist_ok=True)
        names.write_text("\n".join(sorted(left_out)), encoding="utf-8")
        selection = with_options(selection, "--exclude-from-file", str(names))
    if (core.build / "CTestTestfile.cmake").is_file():
        code = job.attempt(_command(core, selection, job.junit_path), variables)
    if code == 0 and not job.junit_path.exists():
        write_cases(job.junit_path, job.step.name, [])
    may_be_empty = not gpu and (not core.has_tests or 0 < len(for_gpu) == len(chosen))
    judge_results(job, "ctest", code, [job.junit_path], remedy=_REMEDY, may_be_empty=may_be_empty)


@collecting(None)
def _forget_discovered_tests(core: CMakeBuild, job: Job) -> None:
    """Discard the test lists that gtest_discover_tests keeps in PRE_TEST mode, which a GTEST_FILTER may have cut."""
    ledger = Ledger(core, job.hashes)
    made = ledger.made
    for path in [path for path in ledger.files() if path not in made.built and path not in made.configured]:
        if (match := _DISCOVERED.fullmatch(path)) and f"{match[1]}_include{match[2] or ''}.cmake" in made.configured:
            ledger.discard([path])


def _listed(listing: str) -> list[dict[str, Any]]:
    try:
        tests = json.loads(listing[max(listing.find("{"), 0) :]).get("tests", ())
    except ValueError:
        return []
    return [
        test | {"properties": {each["name"]: each["value"] for each in test.get("properties", ())}} for test in tests
    ]


def _named_files(tests: list[dict[str, Any]], build: Path) -> Iterator[str]:
    """The programs and files that the tests' commands name. They count as inputs even where git ignores them."""
    for test in tests:
        properties = test["properties"]
        for word in (*test.get("command", ()), *properties.get("REQUIRED_FILES", ())):
            for name in {word, word.partition("=")[2]}:
                path = os.path.normpath(build / properties.get("WORKING_DIRECTORY", "") / name)
                if os.path.isfile(path):  # noqa: PTH113
                    yield path
