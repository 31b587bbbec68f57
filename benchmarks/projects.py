"""Write the projects that are measured."""

import json
import shutil
import subprocess
from pathlib import Path

from shipway.commands.init import templates

_PARTS = 24
_FILES_PER_FOLDER = 100
_WITHOUT_COMPILER = """\
cmake_minimum_required(VERSION 3.25)
project(small VERSION 1.0.0 LANGUAGES NONE)
enable_testing()
add_test(NAME passes COMMAND ${CMAKE_COMMAND} -E true)
"""
OPENS_ALL_FILES = """\
targets.main.presets = []
steps.count = { run = ["sh", "-c", "find src -type f | xargs cat | wc"], test = true }
"""
_EMPTY_SESSION = 'import nox\n\n\n@nox.session(venv_backend="none")\ndef main(session):\n    pass\n'


def workload(root: Path) -> Path:
    shutil.copytree(Path(__file__).with_name("workload"), root, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "gitignore").rename(root / ".gitignore")
    numbers, template = range(1, _PARTS + 1), (root / "part.cpp.in").read_text()
    files = {f"src/part_{number}.cpp": template.replace("@N@", str(number)) for number in numbers}
    declared = "".join(f"namespace part_{number} {{ long digits(int); }}\n" for number in numbers[1:])
    total = " + ".join(f"part_{number}::digits(count)" for number in numbers)
    files["src/part_1.cpp"] += f"#include <work.h>\n{declared}long work_digits(int count) {{ return {total}; }}\n"
    return _written(root, files | {"noxfile.py": templates.noxfile("shipway")})


def empty(root: Path) -> Path:
    return _written(root, {"noxfile.py": _EMPTY_SESSION})


def with_presets(root: Path, count: int) -> Path:
    return _written(root, _small([f"preset_{number}" for number in range(count)]))


def with_files(root: Path, count: int) -> Path:
    files = {f"src/{n // _FILES_PER_FOLDER}/file_{n}.h": f"int f{n}();\n" for n in range(count)}
    return _written(root, _small(["main"]) | files)


def git(root: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True)


def commit(root: Path) -> Path:
    for arguments in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", "All"]):
        git(root, *arguments)
    return root


def clone(origin: Path, root: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", origin, root], check=True)
    return root


def _small(presets: list[str]) -> dict[str, str]:
    base = {"name": "base", "hidden": True, "generator": "Ninja", "binaryDir": "${sourceDir}/build/${presetName}"}
    named = [{"name": name, "inherits": "base", "cacheVariables": {"NAME": name}} for name in presets]
    return {
        "CMakeLists.txt": _WITHOUT_COMPILER,
        "CMakePresets.json": json.dumps({"version": 6, "configurePresets": [base, *named]}),
        "noxfile.py": templates.noxfile("shipway"),
        ".gitignore": "__pycache__/\n",
    }


def _written(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
