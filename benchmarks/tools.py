"""Download, once, all that the contenders use, so that no timed run needs the network."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cmake
import rattler

PYTHONS = ("3.11", "3.12", "3.13", "3.14")

_SCRIPTS = Path(sys.executable).parent
_RUNNING = "{}.{}".format(*sys.version_info)
# These would give one contender a cache, a limit or a handicap that another lacks.
_UNSET = (
    "SHIPWAY_RESULTS",
    "AWS_",
    "CCACHE_",
    "SCCACHE_",
    "CMAKE_",
    "MAKEFLAGS",
    "PYTHONDONTWRITEBYTECODE",
    "GITHUB_",
    "TF_BUILD",
    "NOX",
)


def environment_with_tools(home: Path) -> dict[str, str]:
    """Every contender gets the same CMake, Ninja, compiler, Pythons and packages."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}
    folders = [str(home / "bin"), cmake.CMAKE_BIN_DIR, environment["PATH"]]
    environment |= {"PATH": os.pathsep.join(folders), "TOOLS": str(home), "PYTHONS": " ".join(PYTHONS)}
    if not (home / "complete").exists() or not (home / "bin/weed").exists():
        shutil.rmtree(home, ignore_errors=True)
        _install(home, environment)
        (home / "complete").touch()
    for name in ("ninja", "uv", "nox", "shipway"):
        _link(home, name, _SCRIPTS / name)
    return environment


def _install(home: Path, environment: dict[str, str]) -> None:
    def run(*command: str | Path) -> None:
        subprocess.run(command, env=environment, check=True, stdout=sys.stderr)

    def make(name: str, python: Path, *packages: str) -> None:
        run(python, "-m", "venv", home / name)
        run(home / name / "bin/pip", "install", "--quiet", *packages)
        run(home / name / "bin/pip", "download", "--quiet", "--dest", home / "wheels", *packages)

    (home / "bin").mkdir(parents=True)
    for name in ("pixi", "ccache"):
        _link(home, name, _from_conda_forge(home / name, name) / "bin" / name)
    _link(home, "weed", _from_conda_forge(home / "seaweedfs", "seaweedfs 4.*") / "bin/weed")
    for version in PYTHONS:
        name = f"python{version}"
        if version == _RUNNING:  # As Shipway prefers it.
            python = Path(sys.executable).resolve()
        else:
            specs = [f"python {version}.*", *["python-gil"] * (version >= "3.13")]
            python = _from_conda_forge(home / name, *specs) / "bin" / name
        _link(home, name, python)
        make(f"build-{version}", python, "scikit-build-core")
        make(f"test-{version}", python, "pytest")
    make("repair", Path(sys.executable).resolve(), "auditwheel", "patchelf")
    for name in ("auditwheel", "patchelf"):
        _link(home, name, home / "repair/bin" / name)


def _from_conda_forge(prefix: Path, *specs: str) -> Path:
    async def install() -> None:
        virtual = rattler.VirtualPackage.detect()
        await rattler.install(await rattler.solve(["conda-forge"], specs, virtual_packages=virtual), prefix)

    asyncio.run(install())
    return prefix


def _link(home: Path, name: str, program: Path) -> None:
    (home / "bin" / name).unlink(missing_ok=True)
    (home / "bin" / name).symlink_to(program)
