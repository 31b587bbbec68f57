"""The build backend of an sdist that holds its core: it builds the core with CMake, and then the binding on it.

Shipway copies this file into the sdist. It runs on the machine that installs, with only the standard library.
"""

from __future__ import annotations

import base64
import hashlib
import importlib
import json
import os
import posixpath
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

_HERE = Path(__file__).resolve().parent
_BESIDE_ITSELF = "@loader_path" if sys.platform == "darwin" else "$ORIGIN"


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    hook = getattr(_enter_binding(), "get_requires_for_build_wheel", None)
    return [*(hook(config_settings) if hook else []), *([] if shutil.which("cmake") else ["cmake"])]


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    folder = Path(wheel_directory).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        libraries = _build_core(Path(scratch)) if _settings()["core"] else []
        name: str = _enter_binding().build_wheel(str(folder), config_settings)
        if libraries:
            _add_libraries(folder / name, libraries)
    return name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    raise RuntimeError("This is an sdist already. Make a new one from the project's repository.")


def _settings() -> Any:
    return json.loads((_HERE / "settings.json").read_text(encoding="utf-8"))


def _enter_binding() -> Any:
    """Change into the binding's folder, and return its own build backend."""
    settings = _settings()
    os.chdir(folder := _HERE.parent / settings["binding"])
    sys.path[:0] = [str(folder / path) for path in settings["backend-path"]]
    module, _, attribute = settings["backend"].partition(":")
    backend = importlib.import_module(module)
    return getattr(backend, attribute) if attribute else backend


def _build_core(scratch: Path) -> list[Path]:
    """Build the core, install it where the binding's build finds it, and return its shared libraries."""
    settings, build, prefix = _settings(), str(scratch / "build"), scratch / "prefix"
    defines = {
        "CMAKE_BUILD_TYPE": "Release",
        "BUILD_TESTING": "OFF",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_INSTALL_PREFIX": prefix.as_posix(),
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_INSTALL_RPATH": _BESIDE_ITSELF,
        **settings["defines"],
    }
    options = [f"-D{name}={value}" for name, value in defines.items()] + shlex.split(os.environ.get("CMAKE_ARGS", ""))
    if os.name != "nt" and shutil.which("ninja"):
        os.environ.setdefault("CMAKE_GENERATOR", "Ninja")
    subprocess.run(["cmake", "-S", str(_HERE.parent / settings["core"]), "-B", build, *options], check=True)
    for action in ("--build", "--install"):
        subprocess.run(["cmake", action, build, "--config", "Release"], check=True)
    folders = {"CMAKE_PREFIX_PATH": ".", "PKG_CONFIG_PATH": "lib/pkgconfig", "CPATH": "include", "LIBRARY_PATH": "lib"}
    for name, folder in folders.items():
        os.environ[name] = os.pathsep.join(filter(None, [str(prefix / folder), os.environ.get(name)]))
    if os.name != "nt":
        os.environ["LDFLAGS"] = f"{os.environ.get('LDFLAGS', '')} -Wl,-rpath,'{_BESIDE_ITSELF}'".strip()
    return [path for path in sorted(prefix.rglob("*")) if re.search(r"\.(so(\.\d+)*|dylib|dll)$", path.name)]


def _add_libraries(wheel: Path, libraries: list[Path]) -> None:
    """Add the libraries to the wheel beside each extension module, where it looks for them."""
    with zipfile.ZipFile(wheel) as archive:
        members = {info.filename: (info, archive.read(info)) for info in archive.infolist()}
    record = next(name for name in members if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    listing, lines = members.pop(record)
    folders = {posixpath.dirname(name) for name in members if name.endswith((".so", ".pyd"))}
    for name, library in [
        (posixpath.join(folder, path.name), path) for folder in sorted(folders) for path in libraries
    ]:
        if name not in members:
            content = library.read_bytes()
            members[name] = zipfile.ZipInfo.from_file(library, name, strict_timestamps=False), content
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            lines = f"{name},sha256={digest},{len(content)}\n".encode() + lines
    with zipfile.ZipFile(wheel, "w") as archive:
        for info, content in (*members.values(), (listing, lines)):
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
