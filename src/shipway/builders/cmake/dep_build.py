"""The `build:NAME` step: a dep built from source and installed to a prefix in the cache."""

import os
import shutil
from pathlib import Path

from shipway.builders.base import default_generator
from shipway.builders.cmake import file_api
from shipway.builders.cmake.core import CMakeBuild, define_options, define_texts
from shipway.builders.cmake.parallel import sharing_jobs, tool_in
from shipway.builders.cmake.pkg_config import relocate_pkg_config
from shipway.builders.cmake.toolchain import compiler_candidates, compiler_settings, toolchain_defines
from shipway.deps.assembly import Assembly, Provided
from shipway.deps.base import DepBuild
from shipway.deps.fetching import Fetcher
from shipway.deps.steps import export_dep
from shipway.deps.store import Contents
from shipway.engine.job import Job
from shipway.engine.roots import Roots
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.project.licences import licence_files
from shipway.system import state
from shipway.system.environment import EnvironmentSpec, merged
from shipway.system.hashes import MISSING, digest_of
from shipway.system.process import find_program

# Increase this when the same build would leave other files in the cache.
_LAYOUT = 3
_READS = ".shipway-reads.json"
_RESTORED = ".shipway-restored"


def dep_build_step(
    assembly: Assembly, settings: DepBuild, core: CMakeBuild | None, needs: tuple[str, ...], fetcher: Fetcher
) -> Step:
    """Plan the step that builds a dep with the toolchain of `core`, or with the host's own if that is None."""
    name = assembly.name
    own = {
        "CMAKE_BUILD_TYPE": settings.build_type,
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_INSTALL_LIBDIR": "lib",
    }
    own |= define_texts(settings.defines)
    generator = core.generator if core else default_generator(assembly.host)
    # What the target says of its deps is not there yet, and may be this very dep.
    shared = {key: value for key, value in (core.env if core else {}).items() if "{deps." not in value}
    stated = _stated_toolchain(core) if core else {}

    def action(job: Job) -> None:
        job.environment |= core.environment(job.environment) if core else {}
        # A cross build looks for packages below its find root only.
        roots = [job.values[key] for dep in settings.deps if (key := f"deps.{dep}") in job.values]
        finding = {"CMAKE_FIND_ROOT_PATH": ";".join(roots)} if roots and assembly.platform != assembly.host else {}
        defines = {key: job.fill(value) for key, value in (_toolchain(core, job) | finding | own).items()}
        programs = [find_program(value, job.environment, fetcher.root) or value for value in defines.values() if value]
        programs += [find_program("cmake", job.environment, fetcher.root) or "", *compiler_candidates(job.environment)]
        tools = [digest for digest in map(job.hashes.file, programs) if digest != MISSING]
        before = {step: result.digest for step, result in job.before.items()}
        deciding = _LAYOUT, before, settings.source, defines, generator, tools, compiler_settings(job.environment)
        key = Roots({"cache": fetcher.store.root}).digest(*deciding)
        shared_key = job.roots.digest(*deciding, sorted(job.environment.items()))

        def restore_or_make(prefix: Path) -> Contents:
            if job.shared and job.shared.restore_folder(job, shared_key, prefix):
                (prefix / _RESTORED).touch()
                return Contents()
            make(prefix)
            if job.shared:
                job.shared.keep_folder(job, shared_key, prefix)
            return Contents()

        def make(prefix: Path) -> None:
            with fetcher.store.scratch() as scratch:
                # A copy, since builds write into their source tree.
                source = (
                    shutil.copytree(job.values[f"deps.{name}"], scratch / "source", symlinks=True) / settings.source
                )
                if not (source / "CMakeLists.txt").is_file():
                    raise ShipwayError(
                        f"{name} has no CMakeLists.txt in {settings.source}. Correct its `cmake.source`."
                    )
                options = define_options(defines | {"CMAKE_INSTALL_PREFIX": prefix.as_posix()})
                options += [] if generator == "Visual Studio" else ["-G", generator]
                build, configuration = scratch / "build", ("--config", settings.build_type)
                job.environment.pop("DESTDIR", None)
                file_api.write_queries(build)
                job.run(Command.of("cmake", "-S", source, "-B", build, *options, cwd=scratch))
                with job.jobserver.holding(), job.compiling(scratch), sharing_jobs(job, tool_in(build), is_long=True):
                    job.run(Command.of("cmake", "--build", build, *configuration, cwd=scratch))
                job.run(Command.of("cmake", "--install", build, *configuration, cwd=scratch))
                reads = {path: job.hashes.file(path) for path in _outside_reads(build, fetcher.store.writable)}
            if not os.listdir(prefix):  # noqa: PTH208
                raise ShipwayError(
                    f"{name} built, but installed nothing. Turn on its install rules in `cmake.defines`."
                )
            state.save(prefix / _READS, reads)
            relocate_pkg_config(prefix, prefix.as_posix())
            # Few projects install their licence, and whoever ships the dep needs it.
            (texts := prefix / "share" / "licenses" / name).mkdir(parents=True, exist_ok=True)
            for path in licence_files(Path(job.values[f"deps.{name}"])):
                shutil.copyfile(path, texts / path.name)

        def is_current(prefix: Path) -> bool:
            if (job.revision.is_clean_copy or job.forced) and (prefix / _RESTORED).exists():
                return False
            reads = state.load(prefix / _READS, dict[str, str])
            return reads is not None and all(job.hashes.file(path) == digest for path, digest in reads.items())

        entry = fetcher.store.provide(f"builds/{name}-{key[:16]}", restore_or_make, is_current=is_current)
        digest = digest_of(key, job.hashes.file(str(entry.folder / _READS)))
        export_dep(job, assembly, "deps", Provided(entry.folder, digest))
        # Its package file will look for what it was built against.
        used = {f"deps.{dep}" for dep in settings.deps}
        theirs = [result.exports for result in job.before.values() if not used.isdisjoint(result.values)]
        job.result.exports = merged([*theirs, job.result.exports])
        job.result.idle = not entry.is_new

    return Step(
        id=StepId("build", name),
        role="setup",
        action=action,
        needs=needs,
        summary=f"build and install into the cache with CMake: {' '.join(define_options(own))}",
        env_spec=EnvironmentSpec(variables=shared),
        config={"defines": own, "toolchain": stated},
        sharing="kept",
    )


def _outside_reads(build: Path, cache: Path) -> list[str]:
    """Ask CMake for the compilers and scripts outside the cache that it used, such as a toolchain file's."""
    paths = [each["path"] for each in file_api.scripts_read(build)] + file_api.compilers_found(build)
    return sorted({path for path in paths if Path(path).is_absolute() and not Path(path).is_relative_to(cache)})


def _stated_toolchain(core: CMakeBuild) -> dict[str, str]:
    return {key: value for key, value in toolchain_defines(core.defines).items() if key != "CMAKE_FIND_ROOT_PATH"}


def _toolchain(core: CMakeBuild | None, job: Job) -> dict[str, str]:
    if core is None:
        return {}
    preset = core.configure_preset and core.presets_under(job.environment).configure[core.configure_preset.name]
    defines = toolchain_defines(preset.cache_variables if preset else {}) | _stated_toolchain(core)
    if "CMAKE_TOOLCHAIN_FILE" in defines:
        defines["CMAKE_TOOLCHAIN_FILE"] = (core.presets_folder / job.fill(defines["CMAKE_TOOLCHAIN_FILE"])).as_posix()
    if preset and preset.architecture and not preset.architecture_is_external:
        defines["CMAKE_GENERATOR_PLATFORM"] = preset.architecture
    if preset and preset.toolset and not preset.toolset_is_external:
        defines["CMAKE_GENERATOR_TOOLSET"] = preset.toolset
    return defines
