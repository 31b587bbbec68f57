"""The one table of platforms, with each one's name in every ecosystem."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from shipway.errors import UsageError, suggest

OperatingSystem = Literal["linux", "macos", "windows", "android"]

_SYSTEM_NAMES = {"linux": "Linux", "macos": "Darwin", "windows": "Windows", "android": "Android"}


@dataclass(frozen=True)
class Platform:
    name: str
    os: OperatingSystem
    machine: str
    """The processor as Python's `platform.machine()` and CMake spell it there."""
    conda: str | None
    wheel: str
    """The processor as wheel tags spell it."""
    rid: str
    android_abi: str | None = None

    @property
    def system(self) -> str:
        """CMake's name for the operating system."""
        return _SYSTEM_NAMES[self.os]

    @property
    def executable_suffix(self) -> str:
        return ".exe" if self.os == "windows" else ""

    def __str__(self) -> str:
        return self.name


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x64", "linux", "x86_64", "linux-64", "x86_64", "linux-x64"),
        Platform("linux-aarch64", "linux", "aarch64", "linux-aarch64", "aarch64", "linux-arm64"),
        Platform("linux-armhf", "linux", "armv7l", "linux-armv7l", "armv7l", "linux-arm"),
        Platform("macos-arm64", "macos", "arm64", "osx-arm64", "arm64", "osx-arm64"),
        Platform("macos-x64", "macos", "x86_64", "osx-64", "x86_64", "osx-x64"),
        Platform("windows-x64", "windows", "AMD64", "win-64", "amd64", "win-x64"),
        Platform("android-arm64", "android", "aarch64", None, "arm64_v8a", "android-arm64", "arm64-v8a"),
        Platform("android-armhf", "android", "armv7l", None, "armeabi_v7a", "android-arm", "armeabi-v7a"),
        Platform("android-x64", "android", "x86_64", None, "x86_64", "android-x64", "x86_64"),
    )
}

_OS_SPELLINGS = {"osx": "macos", "darwin": "macos", "macosx": "macos", "mac": "macos", "win": "windows"}
_PROCESSOR_SPELLINGS = (
    ("x64", "x86-64", "amd64", "64"),
    ("aarch64", "arm64", "arm64-v8a"),
    ("armhf", "armv7l", "armv7", "arm", "armeabi-v7a"),
)


def find_platform(spelling: str) -> Platform:
    """The platform that any ecosystem's spelling means: `Linux-x86_64`, `osx-arm64`, `win_amd64`."""
    system, _, processor = re.sub(r"[_ ]", "-", spelling.strip().lower()).partition("-")
    system = _OS_SPELLINGS.get(system, system)
    for spellings in _PROCESSOR_SPELLINGS:
        if processor not in spellings:
            continue
        for name in spellings:
            if platform := PLATFORMS.get(f"{system}-{name}"):
                return platform
    raise UsageError(f"{spelling} is not a platform. {suggest(spelling, PLATFORMS)}")


@functools.cache
def host_platform() -> Platform:
    import platform

    try:
        return find_platform(f"{platform.system()}-{platform.machine()}")
    except UsageError:
        raise UsageError(
            f"Shipway does not run on {platform.system()} {platform.machine()}. Use one of {', '.join(PLATFORMS)}."
        ) from None
