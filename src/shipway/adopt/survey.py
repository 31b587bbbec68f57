"""Look at a project that has no settings yet."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.cmake.presets import read_presets
from shipway.errors import UsageError
from shipway.packages.python_project import PythonProject
from shipway.project.cmake_lists import read_script
from shipway.project.platforms import host_platform
from shipway.settings import load_project
from shipway.settings.loading import read_settings
from shipway.system.text import listed

_THIRD_PARTY = {
    "third_party",
    "thirdparty",
    "third-party",
    "3rdparty",
    "extern",
    "external",
    "vendor",
    "node_modules",
    "_deps",
}
_MAX_BINDING_DEPTH = 3
_TEST_COMMAND = re.compile(
    r"(?i)\b(add_test|\w+_discover_tests|gtest_add_tests|ParseAndAddCatchTests|\w+_add_g?test)\s*\("
)
_PYTHON_ONLY = re.compile(r"(?i)find_package\s*\(\s*(nanobind|pybind11)\b[^)]*REQUIRED|project\s*\(\s*\$\{SKBUILD_")


@dataclass(frozen=True, kw_only=True)
class Survey:
    root: Path
    source: Path
    needs_presets: bool
    has_tests: bool
    binding: Path | None
    binding_tests: Path | None
    wheel_only: bool
    """Whether CMakeLists.txt works only under scikit-build-core."""


def survey(root: Path) -> Survey:
    has_settings = read_settings(root) is not None
    folders = list(_folders(root))
    source = load_project(root).source if has_settings else _find_cmake_source(root, folders)
    has_presets = bool(read_presets(source, host_platform().system, os.environ).files)
    shallow = (folder for folder in folders if len(folder.parts) - len(root.parts) <= _MAX_BINDING_DEPTH)
    binding = next(filter(_is_binding, shallow), None)
    wheel_only = (
        binding is not None and not has_presets and binding in (source, root) and _needs_python_packages(source)
    )
    scripts = (path for folder in folders for pattern in ("CMakeLists.txt", "*.cmake") for path in folder.glob(pattern))
    tests = [folder / name for folder in (binding, root) if folder for name in ("tests", "test")] if binding else []
    return Survey(
        root=root,
        source=source,
        needs_presets=not has_presets and not wheel_only and not (has_settings and load_project(root).settings.targets),
        has_tests=any(_TEST_COMMAND.search(read_script(path)) for path in scripts),
        binding=binding,
        binding_tests=next(
            (path for path in tests if any(path.rglob("test_*.py")) or any(path.rglob("*_test.py"))), None
        ),
        wheel_only=wheel_only,
    )


def _folders(root: Path) -> Iterator[Path]:
    """The project's own folders, the shallowest first."""
    level = [root]
    while level:
        yield from level
        children = (
            path for folder in level for path in sorted(folder.iterdir()) if path.is_dir() and not path.is_symlink()
        )
        level = [path for path in children if _is_own(path)]


def _is_own(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name.lower() in _THIRD_PARTY or not os.access(folder, os.R_OK | os.X_OK):
        return False
    return not any((folder / mark).exists() for mark in (".git", "pyvenv.cfg", "CMakeCache.txt"))


def _find_cmake_source(root: Path, folders: list[Path]) -> Path:
    if (root / "CMakeLists.txt").is_file():
        return root
    projects = [
        folder for folder in folders if re.search(r"(?i)\bproject\s*\(", read_script(folder / "CMakeLists.txt"))
    ]
    projects = [folder for folder in projects if not any(folder.parent.is_relative_to(other) for other in projects)]
    with_presets = [folder for folder in projects if (folder / "CMakePresets.json").is_file()]
    candidates = with_presets or [folder for folder in projects if not _is_binding(folder)] or projects
    if not candidates:
        raise UsageError(f"{root} has no CMakeLists.txt. Run `shipway init` at the top of a CMake project.")
    if len(candidates) > 1:
        names = listed([folder.relative_to(root).as_posix() for folder in candidates])
        raise UsageError(f"{root} holds several CMake projects: {names}. Run `shipway init` in one of them.")
    return candidates[0]


def _is_binding(folder: Path) -> bool:
    is_auxiliary = {"examples", "example", "tests", "test", "docs"} & {folder.name, folder.parent.name}
    if is_auxiliary and folder != Path.cwd().resolve():
        return False
    return (folder / "pyproject.toml").is_file() and PythonProject(folder).uses_scikit_build


def _needs_python_packages(source: Path) -> bool:
    script = read_script(source / "CMakeLists.txt")
    innermost = re.compile(r"(?is)\bif\s*\((?:(?!\bif\s*\().)*?\bendif\s*\(")
    while (unconditional := innermost.sub("", script)) != script:
        script = unconditional
    return _PYTHON_ONLY.search(script) is not None
