"""The `install` step: the hand-off from a build to its packages, always into an empty folder."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from shipway.binaries import signature
from shipway.binaries.editing import private_copy
from shipway.binaries.reading import read_binary
from shipway.builders.cmake.compilation import compiled_targets, tools_of
from shipway.builders.cmake.core import CMakeBuild, read_cache
from shipway.builders.cmake.fetch_content.copies import installed_as_they_are
from shipway.builders.cmake.fetch_content.serving import fetched_licences, fetched_sources
from shipway.builders.cmake.library_folders import compiler_folders, linked_folders
from shipway.builders.cmake.pkg_config import relocate_pkg_config
from shipway.builders.cmake.toolchain import toolchain_defines
from shipway.builders.hand_over import HandOver, fetched_licence_folder, hand_over_folder, write_hand_over
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.system.environment import EnvironmentSpec
from shipway.system.files import empty_folder, is_link, remove, walk
from shipway.system.reads import collecting
from shipway.system.text import listed

_ONLY_FOR_CMAKE = re.compile(r"(^|/)(CMakeFiles/|(CMakeCache\.txt|Makefile|[^/]*\.ninja)$)|\.dir/")


def install_step(core: CMakeBuild, needs: tuple[str, ...]) -> Step:
    # A script that ignores DESTDIR writes to the prefix itself, so that must never be the machine's.
    # Under DESTDIR, CMake takes C:\x for a relative path.
    base: list[str | Path] = ["cmake", "--install", core.build, "--prefix", core.spec.install.as_posix()]
    base += ["--config", core.configuration] if core.configuration else []
    variants = [["--component", name] for name in core.components] or [[]]
    return Step(
        id=StepId("install"),
        action=lambda job: _install(core, job),
        needs=needs,
        commands=tuple(Command.of(*base, *options, cwd=core.spec.root) for options in variants),
        env_spec=EnvironmentSpec(variables=core.env),
        timeout=core.timeout,
        inputs=core.inputs,
        outputs=(core.spec.install,),
        records=(hand_over_folder(core.spec),),
        sharing="kept",
    )


def _renew_signatures(prefix: Path) -> None:
    """Sign again what installing has edited. install_name_tool renews the linker's signature, but not Xcode's."""
    for path in map(Path, walk(prefix)):
        if not is_link(path) and (binary := read_binary(path)) and signature.would_be_refused(path, binary):
            with private_copy(path) as copy:
                signature.sign(copy)


def _install(core: CMakeBuild, job: Job) -> None:
    prefix = empty_folder(core.spec.install)
    # A rule with an absolute destination ignores the prefix, and would write into the machine.
    stage = empty_folder(core.spec.scratch("install"))
    cache = read_cache(core.build)
    configured = Path(os.path.normpath(core.spec.root / (cache.get("CMAKE_INSTALL_PREFIX") or "/")))
    real, alias = (stage / meant.relative_to(meant.anchor) for meant in (prefix, configured))
    # Many rules hold the prefix that was configured, and expect there what the others have installed.
    if is_linked := os.name != "nt" and not real.is_relative_to(alias) and not alias.is_relative_to(real):
        real.mkdir(parents=True)
        alias.parent.mkdir(parents=True, exist_ok=True)
        alias.symlink_to(os.path.relpath(real, alias.parent))
    for command in job.step.commands:
        job.run(command, core.environment(job.environment) | {"DESTDIR": str(stage)})
    if is_linked:
        alias.unlink()
    for staged in (real, alias):
        for path in list(walk(staged)):
            new = prefix / os.path.relpath(path, staged)
            new.parent.mkdir(parents=True, exist_ok=True)
            Path(path).replace(new)
    if outside := sorted(path.removeprefix(str(stage)) for path in walk(stage)):
        job.result.remark = f"Left out, since their install rules lead outside the install folder: {listed(outside)}."
    remove(stage)
    if core.spec.platform.os == "macos":
        _renew_signatures(prefix)
    relocate_pkg_config(prefix, cache.get("CMAKE_INSTALL_PREFIX", ""))
    # A binding is built with this toolchain, so a package that needs this step reruns when it changes.
    toolchain = [(*each, job.hashes.file(each[1])) for each in toolchain_defines(cache).items()]
    with collecting(None):  # All this follows from `configure` and `build`, which this step needs.
        job.result.compiled, job.result.tools = compiled_targets(core), tools_of(core.build, job)
        hand_over = _hand_over(core, cache)
    # So it does when the licences change that it has to carry for fetched content.
    licences = job.hashes.tree(fetched_licence_folder(core.spec))
    job.result.content = job.roots.digest(toolchain, licences, hand_over.fetched, hand_over.linked_folders)
    job.result.fetched = job.before["configure"].fetched


def _hand_over(core: CMakeBuild, cache: Mapping[str, str]) -> HandOver:
    empty_folder(hand_over_folder(core.spec))
    if (licences := fetched_licences(core.spec, "configure")).is_dir():
        shutil.copytree(licences, fetched_licence_folder(core.spec))
    inside = (Path(path) for path in sorted(core.made_files()) if Path(path).is_relative_to(core.build))
    names = (path.relative_to(core.build).as_posix() for path in inside)
    hand_over = HandOver(
        variables={name: value for name, value in cache.items() if name.startswith(("CMAKE_", "ANDROID_", "VCPKG_"))},
        runtime_folders=list(map(str, compiler_folders(core))),
        linked_folders=list(map(str, linked_folders(core))),
        files=[name for name in names if not _ONLY_FOR_CMAKE.search(name)],
        fetched={
            name: installed_as_they_are(Path(source), core.spec.install)
            for name, source in fetched_sources(core.spec, "configure").items()
        },
    )
    write_hand_over(core.spec, hand_over)
    return hand_over
