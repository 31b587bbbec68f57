"""The native libraries of a JAR or a NuGet package: one flat folder in which each finds the others."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from shipway.binaries.binary import is_shared_library
from shipway.binaries.editing import Links, relink
from shipway.binaries.reading import read_binary
from shipway.builders.cmake.core import define_options
from shipway.builders.cmake.parallel import sharing_jobs, tool_in
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError
from shipway.packages.backends import backends
from shipway.packages.base import PackageContext
from shipway.packages.packing import Packer, binaries_in
from shipway.project.patterns import matcher
from shipway.system.files import walk
from shipway.system.text import listed


def cmake_commands(context: PackageContext, source: Path, build: Path, defines: Mapping[str, str]) -> list[Command]:
    """Return the commands that configure and build a small project on top of the core, with the core's generator."""
    generator = context.builder.generator
    options = [] if generator == "Visual Studio" else ["-G", generator]
    options += define_options({"CMAKE_BUILD_TYPE": "Release", **defines})
    return [
        Command.of("cmake", "-S", source, "-B", build, *options, cwd=context.spec.root),
        Command.of("cmake", "--build", build, "--config", "Release", cwd=context.spec.root),
    ]


def stage_natives(
    packer: Packer,
    folder: Path,
    *,
    glue: Path | None,
    defines: Mapping[str, str],
    libraries: Sequence[str],
    extra: Sequence[str],
    tree: Path | None = None,
    by_soname: bool = False,
) -> None:
    """Fill `folder` with stripped, bundled and signed libraries.

    `glue` is a CMake project, such as a JNI library, whose installed libraries are taken. `libraries` are globs for
    the core's; without glue, they default to all. `extra` are other libraries that are loaded at run time.
    `tree` has the core's libraries, if the install tree does not. With `by_soname`, each has the name by which
    other binaries ask for it, and not its plain one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    install = tree or packer.context.spec.install
    taken = _take(_build_glue(packer, glue, defines), (".",), folder) if glue else {}
    if libraries or not glue:
        taken |= _take(install, [f"**/{pattern}" for pattern in libraries] or (".",), folder)
    for original, name in taken.items() if by_soname else ():
        if (binary := read_binary(original)) and binary.name:
            taken[original] = (folder / name).rename(folder / binary.name.rpartition("/")[2]).name
    if not any(folder.iterdir()):
        place = f"{glue} installs" if glue else "The install tree has"
        raise ShipwayError(f"{place} no shared library for this package. Add an install() rule for it.")
    # The core's libraries that those need are stripped like them; others are shipped as their makers left them.
    own = {Path(path).name: Path(path) for path in sorted(walk(install))}
    renames = _add_needed(folder, own, taken)
    packer.strip(folder)
    for path, renamed in renames.items():
        if binary := read_binary(path):
            relink(path, binary, Links(binary.name, renamed, binary.search_paths))
    packer.bundle(folder, folder, [*extra, *backends(packer, folder)])


def _add_needed(folder: Path, own: Mapping[str, Path], taken: dict[Path, str]) -> dict[Path, dict[str, str]]:
    """Copy into `folder` the core's libraries that its binaries need.

    Two copies of a library would not share their state, so one that is there under another name is not added.
    Returns, for each binary that has to ask for such a name, the new name by the old.
    """
    renames: dict[Path, dict[str, str]] = {}
    pending = list(binaries_in(folder))
    while pending:
        path = pending.pop()
        binary = read_binary(path)
        for needed in binary.needed if binary else ():
            name = needed.rpartition("/")[2]
            if name not in own or (folder / name).exists():
                continue
            present = taken.setdefault(own[name].resolve(), name)
            if present == name:
                pending.append(Path(shutil.copy(own[name], folder / name)))
            else:
                renames.setdefault(path, {})[needed] = needed.removesuffix(name) + present
    return renames


def _build_glue(packer: Packer, source: Path, defines: Mapping[str, str]) -> Path:
    context, job = packer.context, packer.job
    build, prefix = packer.scratch / "glue", packer.scratch / "glue-install"
    configure, compile_ = cmake_commands(context, source, build, context.binding_defines(source) | dict(defines))
    job.run(configure, packer.loader_variables)
    with sharing_jobs(job, tool_in(build)):
        job.run(compile_, packer.loader_variables)
    job.run(
        Command.of("cmake", "--install", build, "--config", "Release", "--prefix", prefix, cwd=build), {"DESTDIR": ""}
    )
    return prefix if any(walk(prefix)) else build  # A project for cmake-js installs nothing.


def _take(prefix: Path, patterns: Sequence[str], folder: Path) -> dict[Path, str]:
    """Copy each matching library once, under the plain name that Java and .NET ask for. Map originals to names."""
    names = [Path(path).relative_to(prefix).as_posix() for path in walk(prefix)]
    shared = sorted(
        (name for name in names if is_shared_library(name) or name.endswith(".node")), key=lambda n: (len(n), n)
    )
    taken: dict[Path, str] = {}
    for pattern in patterns:
        matches = list(filter(matcher((pattern,)), shared))
        if not matches and pattern != ".":
            raise ShipwayError(
                f"No library matches {pattern[3:]}; there are {listed(shared) or 'none'}. Correct `libraries`."
            )
        for path in (prefix / name for name in matches):
            if path.resolve() not in taken:
                taken[path.resolve()] = path.name
                shutil.copy(path, folder / path.name)
    return taken
