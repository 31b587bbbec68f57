"""The programs that come with Shipway's installation, whether or not its environment is on PATH."""

import functools
import importlib.util
import os
import shutil
import sysconfig
import zlib
from pathlib import Path

from shipway.errors import ShipwayError

_SUFFIX = ".exe" if os.name == "nt" else ""


def cache_folder() -> Path:
    if chosen := os.environ.get("SHIPWAY_CACHE"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("shipway", appauthor=False).resolve()


def _package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise ShipwayError(f"The Python package {name} is missing from Shipway's environment. Install Shipway again.")
    return Path(spec.origin).parent


@functools.cache
def cmake_folder() -> Path:
    """The folder of CMake's real binaries, since the wheel's launchers cost a Python start for every call."""
    return _package_folder("cmake") / "data" / "bin"


@functools.cache
def script(name: str) -> Path:
    """A program that a wheel of the same name installs among its environment's scripts."""
    above = _package_folder(name).parents
    folders = [parent / scripts for parent in list(above)[:4] for scripts in ("bin", "Scripts")]
    folders += [Path(sysconfig.get_path("scripts", scheme)) for scheme in sysconfig.get_scheme_names()]
    for folder in folders:
        if (folder / (name + _SUFFIX)).is_file():
            return folder / (name + _SUFFIX)
    raise ShipwayError(f"The program {name} is missing from Shipway's environment. Install Shipway again.")


def tool_path(*caches: Path) -> list[str]:
    """The folders to put in front of PATH. Ninja is copied into the last cache unless one has an intact copy.

    Ninja gets a folder to itself, because the one it was installed in would also bring that environment's Python.
    """
    ninja = script("ninja")
    content = ninja.read_bytes()
    copies = [cache / "tools" / f"ninja-{zlib.crc32(content):08x}-{len(content)}" / ninja.name for cache in caches]
    copy = next((path for path in copies if os.access(path, os.X_OK) and path.read_bytes() == content), None)
    if copy is None:
        copy = copies[-1]
        copy.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(ninja, copy.with_name(f"{os.getpid()}.partial"))).replace(copy)
    return [str(cmake_folder()), str(copy.parent)]
