"""Spare a binding's build from finding out again what the core's build knows of the compilers.

CMake hands the same files to each `try_compile`. It ignores those of another version of itself.
"""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.toolchain import toolchain_defines
from shipway.project.cmake_lists import plainly_enabled_languages

_WITHOUT_EFFECT = re.compile(
    r"(?!CMAKE_).*|CMAKE_(BUILD_TYPE|INSTALL_\w+|\w+_OUTPUT_DIRECTORY|EXPORT_COMPILE_COMMANDS|PREFIX_PATH"
    r"|POSITION_INDEPENDENT_CODE|\w+_VISIBILITY_PRESET|\w+_STANDARD(_REQUIRED)?|COMPILE_WARNING_AS_ERROR)"
)
_FOUND_ON_THE_WAY = re.compile(
    rb"(?m)^CMAKE_(ADDR2LINE|AR|DLLTOOL|LINKER|NM|OBJCOPY|OBJDUMP|RANLIB|READELF|STRIP|TAPI|UNAME"
    rb"|(C|CXX)_COMPILER_(AR|RANLIB|CLANG_SCAN_DEPS)|EXECUTABLE_FORMAT|PLATFORM_INFO_INITIALIZED):\w+=.*\n"
)


def share_detection(core: CMakeBuild, source: Path, build: Path, own_variables: Collection[str]) -> bool:
    """Only where nothing could make the answers differ. `own_variables` are those that only the binding is given."""
    stated = {**(core.configure_preset.cache_variables if core.configure_preset else {}), **core.stated_defines}
    differing = {*own_variables, *(stated.keys() - toolchain_defines(stated).keys())}
    languages = plainly_enabled_languages(source)
    is_plain = core.spec.is_native and core.spec.host.os == "linux" and core.generator == "Ninja"
    if not is_plain or not languages or not languages <= plainly_enabled_languages(core.source) & {"C", "CXX"}:
        return False
    cache = (core.build / "CMakeCache.txt").read_bytes()
    if not all(map(_WITHOUT_EFFECT.fullmatch, differing)) or b"\nCMAKE_TOOLCHAIN_FILE:" in cache:
        return False
    for system in core.build.glob("CMakeFiles/*/CMakeSystem.cmake"):
        (folder := build / system.parent.relative_to(core.build)).mkdir(parents=True)
        for name in (system.name, *(f"CMake{language}Compiler.cmake" for language in languages)):
            shutil.copy(system.with_name(name), folder)
    (build / "CMakeCache.txt").write_bytes(b"".join(match[0] for match in _FOUND_ON_THE_WAY.finditer(cache)))
    return True
