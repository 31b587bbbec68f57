"""Test an archive: unpack it elsewhere, and use it: through the project's consumer, or in each way that it offers."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from shipway.archives.unpack import unpack
from shipway.binaries.reading import read_binary
from shipway.builders.cmake.core import read_cache
from shipway.builders.cmake.parallel import sharing_jobs, tool_in
from shipway.engine.job import Job
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError, suggest
from shipway.packages.base import Package, PackageContext
from shipway.packages.natives import cmake_commands
from shipway.packages.packing import binaries_in
from shipway.packages.stranger import linking, loading
from shipway.packages.stranger.probing import Probe, Trial, judge_trials, toolchain_for
from shipway.packages.verifying import artifact_of, fresh_scratch
from shipway.runners.junit import Case, read_cases, write_cases
from shipway.runners.verdict import judge_results
from shipway.system.environment import Exports, extend
from shipway.system.files import is_link, remove, walk

_SEARCH_VARIABLES = ("CMAKE_PREFIX_PATH", "CMAKE_FIND_ROOT_PATH")
_REMEDY = "Give the package a `consumer` project or `programs` to run, or set `has-tests = false`."


def unpacked(made: str, context: PackageContext, job: Job) -> Path:
    archive = artifact_of(job, made, context)
    top = fresh_scratch(job, context) / "unpacked"
    unpack(archive, top, name=archive.name)
    if context.pieces:  # Of a joined archive, this machine can use one folder.
        part = (top / context.spec.platform.name).rename(top.with_name("part"))
        remove(top)
        part.rename(top)
    job.environment["CMAKE_PREFIX_PATH"] = top.as_posix()
    if context.spec.platform.os == context.spec.host.os == "windows":
        extend(job.environment, Exports(paths={"PATH": [str(top / "bin"), str(top / "lib")]}))
    context.runner.find_libraries(job, [top / "bin", top / "lib"])
    return top


def commands(context: PackageContext, stem: str, defines: Mapping[str, str]) -> list[Command]:
    scratch = context.spec.scratch(stem)
    build = scratch / "build"
    options = ["-C", "Release", "--output-on-failure", "--no-tests=ignore", "--output-junit", "{junit}"]
    return [*cmake_commands(context, scratch / "consumer", build, defines), Command.of("ctest", *options, cwd=build)]


def test(
    made: str,
    context: PackageContext,
    package: Package,
    consumer: Path | None,
    programs: Sequence[Sequence[str]],
    job: Job,
) -> None:
    top = unpacked(made, context, job)
    optional, trials = package.may_have_no_tests(context), []
    if consumer is None:
        trials = _generated(Probe(job, context, top), package, job.before[made].bundled, has_programs=bool(programs))
    else:
        code = _consume(job, context, consumer, top)
        judge_results(job, "ctest", code, [job.junit_path], remedy=_REMEDY, may_be_empty=optional or bool(programs))
    cases = list(read_cases(job.junit_path)) if consumer else []
    cases += _run_each(job, context, {" ".join(words): _program(context, top, words) for words in programs})
    if programs or consumer is None:
        judge_trials(job, trials, cases, remedy=_REMEDY, may_be_empty=optional)


def _generated(probe: Probe, package: Package, bundled: Collection[str], *, has_programs: bool) -> list[Trial]:
    """Use the archive in every way that it offers."""
    top, skip = probe.top, package.audit.skip
    names = sorted(Path(path).relative_to(top).as_posix() for path in walk(top) if not is_link(Path(path)))
    binaries = {path: binary for path in binaries_in(top) if (binary := read_binary(path))}
    libraries = [path for path, binary in binaries.items() if binary.is_library and path.name not in bundled]
    left_out = (*package.exclude, *package.audit.allow)
    trials = [] if "load" in skip else [loading.load(probe, binaries, path, left_out) for path in libraries]
    linked = [] if "find-package" in skip else list(linking.through_cmake(probe, names))
    linked += linking.through_pkg_config(probe, names, skip)
    if not libraries and "static-link" not in skip and all(each.skipped for each in linked):
        linked += linking.bare_static_libraries(probe, names)
    trials += linked
    if not libraries and not has_programs and not any(name.endswith((".a", ".lib")) for name in names):
        started = [loading.start(probe, path) for path in binaries if path.name not in bundled and "load" not in skip]
        trials += started or linking.main_header(probe, names)
    return [
        Trial(each.name, skipped=f"`audit.skip` has {each.finding.rule}")
        if each.finding and each.finding.rule in skip
        else each
        for each in trials
    ]


def _program(context: PackageContext, top: Path, words: Sequence[str]) -> Command:
    names = [words[0], words[0] + context.spec.platform.executable_suffix]
    program = next((path for name in names for path in (top / name, top / "bin" / name) if path.is_file()), None)
    if program is None:
        known = [path.relative_to(top).as_posix() for path in binaries_in(top)]
        raise ShipwayError(f"The archive has no {words[0]}, which `programs` names. {suggest(words[0], known)}")
    return Command.of(program, *words[1:], cwd=top.parent)


def load_each(
    job: Job, context: PackageContext, top: Path, libraries: Sequence[Path], remedy: str, left_out: Sequence[str] = ()
) -> None:
    probe, binaries = Probe(job, context, top), {path: binary for path in libraries if (binary := read_binary(path))}
    judge_trials(
        job, [loading.load(probe, binaries, path, left_out) for path in binaries], [], remedy=remedy, may_be_empty=False
    )


def _consume(job: Job, context: PackageContext, consumer: Path, top: Path) -> int:
    # A copy, from which no relative path leads back to the project's headers.
    shutil.copytree(consumer, top.parent / "consumer")
    configure, build, ctest = commands(context, job.step.file_name, toolchain_for(job, context, top))
    job.run(configure, remedy="The consumer cannot use the archive's CMake config. Correct the install() rules.")
    folder = top.parent / "build"
    with sharing_jobs(job, tool_in(folder)):
        job.run(build)
    if not _uses_archive(folder, top):
        found = [value for name, value in read_cache(folder).items() if name.endswith("_DIR") and "cmake" in value]
        instead = f" (it found {', '.join(found)})" if found else ""
        raise ShipwayError(
            f"The consumer built without the archive{instead}, so it proves nothing. "
            "Install a CMake config with the library, and have the consumer find_package() it."
        )
    code = job.attempt(ctest) if (folder / "CTestTestfile.cmake").is_file() else 0
    if code == 0 and not (job.junit_path.exists() and any(read_cases(job.junit_path))):
        built = [path for path in binaries_in(folder) if "CMakeFiles" not in path.relative_to(folder).parts]
        programs = [path for path in built if (binary := read_binary(path)) and not binary.is_library]
        runnable = {path.name: Command.of(path, cwd=folder) for path in programs if os.access(path, os.X_OK)}
        write_cases(job.junit_path, job.step.name, _run_each(job, context, runnable))
    return code


def _uses_archive(build: Path, top: Path) -> bool:
    found = [value for name, value in read_cache(build).items() if name not in _SEARCH_VARIABLES]
    rules = [path for pattern in ("*.ninja", "**/flags.make", "**/*.vcxproj") for path in build.glob(pattern)]
    mark = f"{top.parent.name}/{top.name}"
    return any(
        mark in text.replace("\\", "/") for text in (*found, *(path.read_text(errors="replace") for path in rules))
    )


def _run_each(job: Job, context: PackageContext, commands: Mapping[str, Command]) -> list[Case]:
    codes = {name: job.attempt(context.runner.launched(command)) for name, command in commands.items()}
    return [Case(name, "failed" if code else "passed") for name, code in codes.items()]
