"""The `configure` step: run CMake, keeping only as much of the last run as still holds."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from shipway.builders.cmake import file_api
from shipway.builders.cmake.build import record_interrupted_build
from shipway.builders.cmake.core import CMakeBuild, define_options, read_cache
from shipway.builders.cmake.ninja import Ninja
from shipway.builders.cmake.staleness.command_log import CommandLog, LoggedCommand
from shipway.builders.cmake.staleness.ledger import BuildInputs, Ledger, outdated, recorded_outputs
from shipway.builders.cmake.staleness.outputs import logged_outputs
from shipway.builders.cmake.toolchain import compiler_candidates, hidden_compiler_settings
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import ALL_FILES, Command, StepId
from shipway.errors import ShipwayError
from shipway.system.environment import EnvironmentSpec
from shipway.system.files import ignore_in_git, remove
from shipway.system.hashes import digest_of
from shipway.system.reads import collecting

_FETCHED = re.compile(r"_deps/([^/]+)-src/")
_TAKES_NAME = re.compile(
    rb"(?i:get_filename_component|cmake_path)\s*\([^)]*(SOURCE|LIST)_DIR[}\"\s]+(FILENAME|NAME|STEM)"
)
_LONGEST_TICK = 2
"""The coarsest resolution of any file system's timestamps, in seconds."""
# The build tool compares these with CMake's inputs, so they must keep their new times.
_KEEPS_NEW_TIME = re.compile(r"(\.ninja|\.cmake|\.check_cache|\.stamp|\.stamp\.\w+|/Makefile2?|/CMakeCache\.txt)$")


def configure_command(core: CMakeBuild) -> Command:
    arguments: list[str | Path] = ["cmake"]
    if core.configure_preset:
        arguments += ["--preset", core.configure_preset.name]
        if core.source != core.presets_folder:
            top = max(
                (path for path in core.preset_files if path.parent == core.presets_folder), key=_presets_file_rank
            )
            arguments += ["--presets-file", top]
    arguments += ["-S", core.source, "-B", core.build]
    if not core.stated_generator and core.generator == "Ninja":
        arguments += ["-G", "Ninja"]
    build_type = core.build_type or (None if core.configure_preset else "Release")
    if build_type and not core.configuration:
        arguments += [f"-DCMAKE_BUILD_TYPE={build_type}"]
    return Command.of(*arguments, *define_options(core.defines), cwd=core.spec.root)


def _presets_file_rank(path: Path) -> tuple[bool, bool]:
    return path.name == "CMakeUserPresets.json", path.name == "CMakePresets.json"


def configure_step(core: CMakeBuild, needs: tuple[str, ...]) -> Step:
    return Step(
        id=StepId("configure"),
        action=lambda job: _configure(core, job),
        needs=needs,
        commands=(configure_command(core),),
        env_spec=EnvironmentSpec(variables=core.env),
        timeout=core.timeout,
        config={
            "preset": _preset_digest(core),
            "platform": core.spec.platform.name,
            "folder's name": _name_if_used(core),
        },
        inputs=core.inputs,
        files=core.preset_files,
        tracked_outputs=lambda job: recorded_outputs(core, built=False),
        sharing="on-demand",
    )


def _name_if_used(core: CMakeBuild) -> str:
    """Some projects name themselves after their folder. No file shows that, and a kept result would have another's."""
    top = core.source / "CMakeLists.txt"
    return digest_of(core.source.name) if top.is_file() and _TAKES_NAME.search(top.read_bytes()) else ""


def _preset_digest(core: CMakeBuild) -> str:
    return core.digest(core.configure_preset and core.configure_preset.definition, core.configuration)


@collecting(None)
def _configure(core: CMakeBuild, job: Job) -> None:
    if not (core.source / "CMakeLists.txt").is_file():
        raise ShipwayError(f"{core.source} has no CMakeLists.txt. Set `source` to the folder that has it.")
    _refuse_another_projects_build(core)
    ledger = Ledger(core, job.hashes)
    record_interrupted_build(ledger, job)
    ledger.note_foreign_files()
    if not core.build.exists() or not any(core.build.iterdir()):
        ignore_in_git(core.build)
    environment = job.environment | core.environment(job.environment)
    before, sources = ledger.causes, job.sources.contents(ALL_FILES if core.inputs is None else core.inputs)
    toolchain, options = _toolchain_and_options_digests(core, job, environment)
    times = _configured_times(ledger)
    if job.forced or before.toolchain != toolchain or ledger.changed_inputs(before.compilers):
        job.note("Starting from an empty build: it is new, forced, or for another compiler or generator.")
        _discard_everything(ledger, sources)
    causes, log = ledger.causes, CommandLog(job, core.build, "configure", depth=1)
    log.refresh()
    if any(command.is_stale for command in log.commands.values()):
        causes.options = ""
    if not (cache_is_kept := _prepare_cache(ledger, job, options, sources)):
        _forget_commands(ledger, log)
    if causes.environment != (now := digest_of(sorted(environment.items()))):
        # A custom command may read any variable, and no build tool notices.
        ledger.discard_all_but_objects()
    causes.toolchain, causes.environment, causes.options, causes.graph_is_new = toolchain, now, "", True
    started = ledger.start_command()

    file_api.write_queries(core.build)
    # CMake names a reply by its content and keeps any file of that name, even a damaged one.
    ledger.discard(map(str, file_api.reply_files(core.build)))
    try:
        job.run(job.step.commands[0], observer=log.observer)
    finally:
        is_observed = job.observation.was_observed and log.observer.ending().gap is None
        log.absorb(are_tools_inputs=True)
        log.save()
        ledger.ownership.note_step(written := ledger.written_since(started))
        ledger.made.configured = ledger.digests({*ledger.made.configured, *written} - {*ledger.made.built})
        ledger.made.configure_times.append((started, ledger.save()))
        ledger.save()
    _check_platform(core)

    _restore_times(ledger, times)
    compilers = {path: job.hashes.file(path) for path in _compilers(core)}
    if causes.compilers and causes.compilers != compilers:
        ledger.discard(ledger.made.built)
    if "Ninja" in core.generator:
        # Those of other configurations go too: an edit made while they sit out would never reach them.
        ledger.discard(Ninja(core, job).dead_outputs())
        ledger.discard([path for path in ledger.made.built if not os.path.lexists(path)])
    elif not cache_is_kept:
        ledger.discard_all_but_objects()
    scripts = {*_scripts(core), *compiler_candidates(environment)} - {*ledger.made.configured}
    causes.scripts = {path: sources.get(path) or job.hashes.file(path) for path in sorted(scripts)}
    causes.compilers, causes.options, causes.configured_from = compilers, options, sources
    causes.is_cache_observed = is_observed and (causes.is_cache_observed or not cache_is_kept)
    if is_observed and not causes.is_cache_observed:
        causes.options, job.observation.gap = "", "the CMake cache is from a run that was not observed"
    ledger.save()
    log.report(ledger.is_input)
    job.reads.update(scripts, compilers)
    job.wrote.update(path for path in scripts if Path(path).is_relative_to(core.build))  # As FetchContent does.
    job.result.content = digest_of(compilers, causes.toolchain)


def _refuse_another_projects_build(core: CMakeBuild) -> None:
    """Refuse another project's build folder, as CMake would. Within the project, it only shows a copied checkout."""
    theirs = Path(read_cache(core.build).get("CMAKE_HOME_DIRECTORY") or core.source).resolve()
    is_shared = not any(map(core.build.is_relative_to, (core.spec.root, core.presets_folder)))
    if is_shared and theirs.is_dir() and theirs != core.source.resolve() and not theirs.is_relative_to(core.spec.root):
        raise ShipwayError(f"{core.build} holds the build of {theirs}. Give the preset another binaryDir.")


def _toolchain_and_options_digests(core: CMakeBuild, job: Job, environment: Mapping[str, str]) -> tuple[str, str]:
    preset = core.configure_preset
    generator = core.generator, preset and (preset.architecture, preset.toolset)
    toolchain = digest_of(generator, str(core.source), hidden_compiler_settings(environment), job.executor.identity)
    files = [job.hashes.file(str(path)) for path in core.preset_files]
    deps = {name: result.digest for name, result in job.before.items() if result.exports.variables}
    return toolchain, digest_of(
        job.arguments(job.step.commands[0]), job.step.config, files, deps, sorted(environment.items())
    )


def _discard_everything(ledger: Ledger, sources: dict[str, str]) -> None:
    """Empty the build. In a folder that someone else configured, only the tools' own files can be told apart."""
    build = ledger.core.build
    theirs = re.compile(r"(^|/)(CMakeFiles/|(CMakeCache\.txt|CTestTestfile\.cmake|\.ninja_log|\.ninja_deps)$)")
    files = list(ledger.files())
    found = [path for path in files if theirs.search(ledger.relative(path))]
    if str(build / "CMakeCache.txt") in files:
        # file(COPY) gives a copy the time of its source, and renews only a copy whose time differs.
        stamps = set(map(_name_and_second, files)).intersection(map(_name_and_second, sources)) - {None}
        for path in files:
            if not sources.get(path) and not os.path.islink(path) and _name_and_second(path) in stamps:  # noqa: PTH114
                os.utime(path, (os.lstat(path).st_mtime - _LONGEST_TICK,) * 2)
    logged = filter(ledger.ownership.is_inside, logged_outputs(ledger.core))
    ledger.discard([path for path in (*logged, *found) if not re.match(r"_deps/[^/]+-src/", ledger.relative(path))])
    ledger.discard([*ledger.made.built, *ledger.made.configured])
    ledger.causes = BuildInputs()


def _name_and_second(path: str) -> tuple[str, int] | None:
    with contextlib.suppress(OSError):
        return Path(path).name, int(os.lstat(path).st_mtime)
    return None


def _prepare_cache(ledger: Ledger, job: Job, options: str, sources: dict[str, str]) -> bool:
    """Remove what the last configure made and this one may not make alike. Returns whether the cache stays."""
    causes, configured = ledger.causes, ledger.made.configured
    damaged = ledger.changed(configured)
    if causes.options == options and not damaged and not ledger.changed_inputs(causes.scripts):
        # file(COPY) neither removes a copy whose source is gone, nor renews one whose source kept its time.
        ledger.discard(ledger.copies(configured, outdated(causes.configured_from, sources).values()))
        return True
    if configured:
        job.note("Starting from an empty CMake cache: options, scripts, deps or the environment differ.")
    causes.needs_cleaning |= any(map(ledger.is_among_objects, damaged))
    # Make keeps what it knows of headers among the objects.
    ledger.discard([*damaged, *(path for path in configured if not ledger.is_among_objects(path))])
    ledger.discard([str(ledger.core.build / "CMakeCache.txt")])
    return False


def _forget_commands(ledger: Ledger, log: CommandLog) -> None:
    """Forget what the last configure ran, since all of it runs again, except for FetchContent's downloads.

    Those keep their own stamps, which go if the download or its patch read something that has changed.
    """
    build = ledger.core.build

    def fetched(command: LoggedCommand) -> set[str]:
        return {found[1] for path in command.writes if (found := _FETCHED.match(ledger.relative(path)))}

    for name in {
        name
        for command in log.commands.values()
        if command.is_stale and not command.is_tool
        for name in fetched(command)
    }:
        stamps = [build / "_deps" / f"{name}-subbuild", build / "CMakeFiles" / "fc-stamp" / name]
        for folder in [*stamps, build / "CMakeFiles" / "fc-tmp" / name]:
            remove(folder)
    log.forget(lambda command: command.is_stale or command.is_tool or not fetched(command))


def _configured_times(ledger: Ledger) -> dict[str, tuple[str, int]]:
    times = {}
    for path, digest in ledger.made.configured.items():
        with contextlib.suppress(OSError):
            if ledger.hashes.entry(path) == digest and not digest.startswith("->"):
                times[path] = digest, os.lstat(path).st_mtime_ns
    return times


def _restore_times(ledger: Ledger, times: dict[str, tuple[str, int]]) -> None:
    """Give unchanged generated files their old times, so that such a header does not recompile all its users."""
    for path, (digest, moment) in times.items():
        same = ledger.made.configured.get(path) == digest and not _KEEPS_NEW_TIME.search(path.replace(os.sep, "/"))
        if same and os.lstat(path).st_mtime_ns != moment:
            os.utime(path, ns=(moment, moment))


def _check_platform(core: CMakeBuild) -> None:
    if core.spec.is_native:
        return
    found = [path.read_text(errors="replace") for path in core.build.glob("CMakeFiles/*/CMakeSystem.cmake")]
    cache = read_cache(core.build)
    by_architecture = cache.get("CMAKE_OSX_ARCHITECTURES") or cache.get("CMAKE_GENERATOR_PLATFORM")
    if not any('CMAKE_CROSSCOMPILING "TRUE"' in text for text in found) and not by_architecture:
        raise ShipwayError(
            f"{core.spec.target} is for {core.spec.platform}, but CMake set up a build for this {core.spec.host} host. "
            "Give the target a preset with a cross toolchain file, or run it on its own platform."
        )


def _scripts(core: CMakeBuild) -> Iterator[str]:
    for each in file_api.scripts_read(core.build):
        if not each.get("isGenerated"):
            yield os.path.normpath(core.source / each["path"])


def _compilers(core: CMakeBuild) -> list[str]:
    cache = read_cache(core.build)
    tools = [*file_api.compilers_found(core.build), cache.get("CMAKE_LINKER"), cache.get("CMAKE_AR")]
    return sorted({os.path.normpath(path) for path in tools if path and Path(path).is_file()})
