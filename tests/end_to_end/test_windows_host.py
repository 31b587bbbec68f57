"""Shipway itself on a Windows host: conda-forge's Windows Python under Wine.

To run all of the unit tests there: PYTHONPATH=tests python -m support.windows -m pytest tests/unit tests/windows
"""

from xml.etree import ElementTree

import pytest

from shipway.system.tools import cache_folder
from support.builds import presets
from support.project import REPOSITORY, Project, need
from support.visual_studio import Installer
from support.windows import MINGW, compile_for_windows, windows_host, windows_path

CACHE = cache_folder()
# vswhere has to be an .exe to be found at its fixed place.
LAUNCHER = """
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    char line[4096];
    int length = sprintf(line, "%s", getenv("VSWHERE_DOUBLE"));
    for (int i = 1; i < count; i++) length += sprintf(line + length, " %s", words[i]);
    return _spawnl(_P_WAIT, getenv("VSWHERE_PYTHON"), line, NULL);
}
"""
# Those that touch processes, variables, paths and file locks, less the slowest.
TESTS = [
    "tests/windows",
    "tests/unit/deps/test_env_scripts.py",
    "tests/unit/engine/test_scheduling.py",
    "tests/unit/builders/presets/test_hosts.py",
    "tests/unit/settings/test_settings.py",
    "tests/unit/archives/test_unpack.py",
]


@pytest.fixture(scope="module")
def windows():
    need("wine", "wineserver", MINGW)
    with windows_host(CACHE) as host:
        yield host


def test_a_nox_session_builds_and_tests_in_the_environment_of_msvc_and_a_script(windows, tmp_path):
    installer = Installer(tmp_path / "Program Files (x86)", windows_path)
    installer.install("17.9.6", "14.39.33519", "14.29.30133")
    compile_for_windows(LAUNCHER, installer.folder / "Microsoft Visual Studio/Installer/vswhere.exe")
    project = Project(tmp_path / "my project").write(
        {
            "noxfile.py": "import shipway.sessions\nshipway.sessions.register()\n",
            "shipway.toml": '[targets.main]\nenv-scripts = [["R&D/env.bat", "{target} & more"], ["env.sh"]]\n',
            "R&D/env.bat": 'set "Greeting=%~1 with %VCToolsVersion%"\n',
            "CMakePresets.json": presets(toolset={"value": "v142", "strategy": "external"}),
            "CMakeLists.txt": """
                cmake_minimum_required(VERSION 3.25)
                project(demo LANGUAGES NONE)
                enable_testing()
                add_subdirectory(core)
            """,
            "core/CMakeLists.txt": """
                find_program(CL cl REQUIRED)
                file(WRITE ${CMAKE_BINARY_DIR}/seen.txt "$ENV{GREETING}\\n${CL}")
                add_custom_target(copy ALL ${CMAKE_COMMAND} -E copy ${CMAKE_BINARY_DIR}/seen.txt built.txt VERBATIM)
                add_test(NAME built COMMAND ${CMAKE_COMMAND} -E cat built.txt)
                install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built.txt DESTINATION .)
            """,
        }
    )
    python = windows.home / "python.exe"
    # Wine sets the variable itself in a process that starts from outside.
    start = "import os, nox; os.environ['PROGRAMFILES(X86)'] = os.environ['DOUBLES']; nox.main()"

    def session():
        variables = {"VSWHERE_DOUBLE": installer.vswhere_command(python), "VSWHERE_PYTHON": windows_path(python)}
        variables |= {"DOUBLES": windows_path(installer.folder), "SHIPWAY_CACHE": windows_path(tmp_path / "cache")}
        result = windows.python("-c", start, "-s", "main", cwd=project.root, **variables)
        assert result.code == 0, result.text
        return project.statuses()

    names = ["fetch:msvc.environment", "fetch:env.scripts", "configure", "build", "test:native", "install"]
    assert session() == dict.fromkeys(names, "passed")
    greeting, compiler = project.read(".shipway/main/install/built.txt").splitlines()
    assert greeting == "main & more with 14.29.30133"
    assert compiler.lower().endswith("/14.29.30133/bin/hostx64/x64/cl.exe")
    assert session() == dict.fromkeys(names, "passed") | {"fetch:msvc.environment": "cached"}
    assert project.report()["unobserved"] == dict.fromkeys(names[2:], "this is Windows")
    assert installer.calls == ["amd64 -vcvars_ver=14.29.30133"]


def test_unit_tests_pass_under_windows_python(windows, tmp_path):
    results = tmp_path / "results.xml"
    options = ["-q", "-p", "no:cacheprovider", f"--junitxml={windows_path(results)}"]
    result = windows.python("-m", "pytest", *options, *TESTS, cwd=REPOSITORY)
    assert result.code == 0, result.text
    passed = {case.get("classname") for case in ElementTree.parse(results).iter("testcase") if len(case) == 0}
    assert [
        name
        for name in TESTS
        if not any(each.startswith(name.removesuffix(".py").replace("/", ".")) for each in passed)
    ] == []
