"""Learn from a finished CMake build how each binary was compiled, and with which tools."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from shipway.audit.processors import CODE_OPTION
from shipway.binaries.binary import is_shared_library
from shipway.builders.cmake import file_api
from shipway.builders.cmake.core import CMakeBuild, read_cache
from shipway.builders.cmake.fetch_content.serving import fetched_sources
from shipway.engine.job import Job
from shipway.formats.compiled import Compiled
from shipway.formats.inventory import Tool

_LINKED_IN = ("STATIC_LIBRARY", "OBJECT_LIBRARY")
_SMALLEST_LIBRARY = 256
_COMPILER_NAMES = {"GNU": "gcc", "AppleClang": "apple-clang", "NVIDIA": "nvcc"}


def code_options(command: str) -> tuple[str, ...]:
    return tuple(filter(CODE_OPTION.fullmatch, re.split(r"[\s\"',]+", command)))


def compiled_targets(core: CMakeBuild) -> list[Compiled]:
    """Describe what is installed, and every other shared library, which a JAR may take from the build."""
    configuration, targets = file_api.targets(core.build, core.configuration)
    by_id, fetched = {each["id"]: each for each in targets}, fetched_sources(core.spec, "configure")
    described = []
    for target in targets:
        if "nameOnDisk" in target and ("install" in target or target["type"] in ("SHARED_LIBRARY", "MODULE_LIBRARY")):
            parts = _linked_in(target, by_id)
            groups = [group for part in parts for group in part.get("compileGroups", ())]
            places = [each["path"] for part in parts for each in part.get("sources", ())]
            places += [each["path"] for group in groups for each in group.get("includes", ())]
            flags = (
                code_options(" ".join(each["fragment"] for each in group.get("compileCommandFragments", ())))
                for group in groups
                if group["language"] in ("C", "CXX")
            )
            described.append(
                Compiled(
                    file=target["nameOnDisk"],
                    is_module=target["type"] == "MODULE_LIBRARY",
                    build_folder=""
                    if "install" in target
                    else str((core.build / target["artifacts"][0]["path"]).parent),
                    configuration=configuration,
                    flags=tuple(dict.fromkeys(flags)),
                    static_libraries=tuple(dict.fromkeys(_static_libraries(target, core.build))),
                    shared_libraries=tuple(dict.fromkeys(_shared_libraries(target, core.build))),
                    fetched=_holding(fetched, {os.path.normpath(core.source / path) for path in places}),
                )
            )
    return described


def _linked_in(target: dict[str, Any], by_id: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The target, and the static and object libraries whose code goes into it."""
    inputs = " ".join(each["fragment"] for each in target.get("link", {}).get("commandFragments", ()))
    inputs += " ".join(each["path"] for each in target.get("sources", ()))
    others = (by_id[each["id"]] for each in target.get("dependencies", ()) if each["id"] in by_id)

    def is_linked(other: dict[str, Any]) -> bool:  # A dependency may also be one that only orders the build.
        return other["type"] in _LINKED_IN and (other.get("nameOnDisk") or f"/{other['name']}.dir/") in inputs

    return [target, *(part for other in filter(is_linked, others) for part in _linked_in(other, by_id))]


def _static_libraries(target: dict[str, Any], build: Path) -> Iterator[str]:
    fragments = [each["fragment"].replace('"', "") for each in target.get("link", {}).get("commandFragments", ())]
    folders = [each[2:] for each in fragments if each.startswith("-L")]
    for fragment in fragments:
        # By its name alone, a static library is linked only where no shared one lies beside it.
        named = [Path(folder, f"lib{fragment[2:]}.a") for folder in folders] if fragment.startswith("-l") else []
        for path in [each for each in named if not each.with_suffix(".so").exists()] or [Path(fragment)]:
            is_static = path.suffix == ".a" and not path.name.endswith(".dll.a")
            if is_static and path.is_absolute() and not path.is_relative_to(build) and _holds_code(path):
                yield str(path)


def _shared_libraries(target: dict[str, Any], build: Path) -> Iterator[str]:
    for each in target.get("link", {}).get("commandFragments", ()):
        path = Path(each["fragment"].replace('"', ""))
        if is_shared_library(path.name) and path.is_absolute() and not path.is_relative_to(build):
            yield str(path)


def _holds_code(library: Path) -> bool:
    """glibc's libpthread.a and its kin are empty, and its libm.a is a short script."""
    return library.is_file() and library.stat().st_size > _SMALLEST_LIBRARY


def _holding(folders: Mapping[str, str], paths: Iterable[str]) -> tuple[str, ...]:
    starts = {name: os.path.normpath(folder) + os.sep for name, folder in folders.items()}
    return tuple(
        sorted({name for path in paths for name, start in starts.items() if (path + os.sep).startswith(start)})
    )


def tools_of(build: Path, job: Job) -> list[Tool]:
    """CMake, its build tool and the compilers."""
    cache, tools = read_cache(build), []
    if "CMAKE_CACHE_MAJOR_VERSION" in cache:
        numbers = (cache.get(f"CMAKE_CACHE_{part}_VERSION", "") for part in ("MAJOR", "MINOR", "PATCH"))
        tools.append(Tool("cmake", ".".join(numbers)))
    program = cache.get("CMAKE_MAKE_PROGRAM", "")
    if re.fullmatch(r"ninja|g?make", Path(program).stem) and job.executor.find_program(program, job.environment, build):
        version = re.search(r"\d+(\.\d+)+", job.ask(program, "--version", cwd=build).output)
        tools.append(Tool(Path(program).stem.replace("gmake", "make"), version[0] if version else ""))
    for path in build.glob("CMakeFiles/*/CMake*Compiler.cmake"):
        told = dict(
            re.findall(r'(?m)^set\(CMAKE_[A-Z]+_COMPILER_(ID|VERSION) "([^"]+)"', path.read_text(errors="replace"))
        )
        if len(told) == 2:
            tools.append(Tool(_COMPILER_NAMES.get(told["ID"], told["ID"].lower()), told["VERSION"]))
    return sorted(set(tools))
