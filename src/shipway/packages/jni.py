"""Let a CMake project of JNI glue build for any target."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from shipway.packages.packing import Packer
from shipway.toolchains.jdk import java_home

MODULES = Path(__file__).with_name("jni_modules")


def jni_defines(packer: Packer, built: Path, stated: Mapping[str, str]) -> dict[str, str]:
    """Return the CMake variables that make find_package(JNI) work for any target. `built` may hold javac's headers."""
    # A copy, since Shipway's own folder would otherwise be hashed into the library's build id.
    modules = shutil.copytree(MODULES, packer.scratch / "jni")
    return {
        "CMAKE_MODULE_PATH": ";".join(filter(None, [modules.as_posix(), stated.get("CMAKE_MODULE_PATH")])),
        "SHIPWAY_JAVA_HOME": java_home(packer.job).as_posix(),
        "SHIPWAY_JAVAC_HEADERS": ";".join(sorted({path.parent.as_posix() for path in built.rglob("*.h")})),
    }
