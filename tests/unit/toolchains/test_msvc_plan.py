"""Which presets get MSVC's environment on a Windows host."""

import json

import pytest

from support.builds import presets

STEP = "fetch:msvc.environment"
EXTERNAL = {"architecture": {"value": "x64", "strategy": "external"}}


def compiler(name):
    return {"cacheVariables": {"CMAKE_CXX_COMPILER": name}}


def planned(project, host="windows-x64", languages="CXX", **fields):
    files = {
        "CMakeLists.txt": f"project(demo LANGUAGES {languages})",
        "CMakePresets.json": presets(**fields),
        "mingw.cmake": "set(CMAKE_CXX_COMPILER ${prefix}-g++)",
        "vcpkg.cmake": "# set(CMAKE_CXX_COMPILER g++)",
    }
    plan = json.loads(project.write(files).run("plan", "--json", "--host", host).out)
    return {step["name"]: step for step in plan["targets"][0]["steps"]}


@pytest.mark.parametrize(
    ("fields", "needed"),
    [
        ({}, True),
        (compiler("cl.exe"), True),
        (compiler("C:/Program Files/LLVM/bin/clang-cl.exe"), True),
        ({"generator": "NMake Makefiles"}, True),
        ({"toolchainFile": "vcpkg.cmake"}, True),
        ({"environment": {"CXX": "sccache cl /utf-8"}}, True),
        (compiler("clang++") | EXTERNAL, True),
        ({"generator": "Visual Studio 17 2022"} | EXTERNAL, True),
        ({"generator": "Visual Studio 17 2022", "architecture": "x64"}, False),
        ({"generator": "MinGW Makefiles"}, False),
        (compiler("g++") | EXTERNAL, False),
        (compiler("clang++"), False),
        ({"environment": {"CXX": "g++"}}, False),
        ({"toolchainFile": "mingw.cmake"}, False),
        ({"languages": "NONE"}, False),
        ({"host": "linux-x64"} | EXTERNAL, False),
    ],
)
def test_msvc_is_loaded_before_configuring_where_the_preset_needs_it(project, fields, needed):
    steps = planned(project, **fields)
    assert (STEP in steps, STEP in steps["configure"]["needs"]) == (needed, needed)


def test_scripts_run_on_top_of_msvc_and_only_those_for_the_host(project):
    project.settings('[targets.main]\nenv-scripts = [["env.sh"], ["Env.BAT", "{target}"]]\n')
    windows, linux = (planned(project, host)["fetch:env.scripts"] for host in ("windows-x64", "linux-x64"))
    assert (windows["needs"], windows["summary"]) == ([STEP], "call Env.BAT main, and keep the variables")
    assert (linux["needs"], linux["summary"]) == ([], "source env.sh, and keep the variables")
