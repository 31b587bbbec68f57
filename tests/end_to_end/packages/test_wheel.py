"""The wheel kind, on a real library and its binding."""

import hashlib
import sys
import zipfile
from pathlib import Path

import pytest

from shipway.deps.wheel_choice import RUNNING_PYTHON
from support.library import library
from support.project import PRESETS, Project

pytestmark = [
    pytest.mark.usefixtures("warm_cache"),
    pytest.mark.skipif(sys.platform != "linux", reason="names ELF files"),
]

WHEEL = '[packages.python]\nkind = "wheel"\npath = "python"\n'
QUICK = f"{WHEEL}sdist = false\n"
WITH_CORE = f'{WHEEL}sdist = "with-core"\n'


@pytest.fixture
def answer(tmp_path):
    return library(tmp_path / "answer").settings(QUICK)


def wheels(project):
    return [project.root / each["path"] for each in project.report()["artifacts"] if each["kind"] == "wheel"]


def ran(project):
    return {name for name, status in project.statuses().items() if status != "cached" and not name.startswith("fetch:")}


def test_the_core_compiles_once_for_three_pythons_and_one_abi3_wheel_serves_two(answer):
    launcher = (
        answer.write({"count.sh": f'#!/bin/sh\necho "$@" >> {answer.root.parent}/compiles\nexec "$@"\n'}).root
        / "count.sh"
    )
    launcher.chmod(0o755)
    answer.write(
        {
            "python/pyproject.toml": answer.read("python/pyproject.toml")
            + '[tool.scikit-build]\nwheel.py-api = "cp312"\n'
        }
    )
    answer.settings(f'{QUICK}pythons = ["3.13", "3.11", "3.12"]')
    answer.run("test", "--define", f"CMAKE_C_COMPILER_LAUNCHER={launcher}")
    assert [path.name.split("-")[2:4] for path in wheels(answer)] == [["cp311", "cp311"], ["cp312", "abi3"]]
    compiles = (answer.root.parent / "compiles").read_text().split()
    assert sum(word.endswith("src/answer.c") for word in compiles) == 1
    evidence = {
        each["path"].rpartition("/")[2]: [e["step"] for e in each["evidence"]] for each in answer.report()["artifacts"]
    }
    assert evidence[wheels(answer)[1].name] == ["test:native", "test:python:3.12", "test:python:3.13"]
    assert all(each["tested"] for each in answer.report()["artifacts"])
    assert any(name.startswith("answer.libs/libanswer") for name in zipfile.ZipFile(wheels(answer)[0]).namelist())


def test_a_change_reruns_only_what_it_can_affect(answer):
    answer.settings("""
        targets.main = { packages = ["python", "c"], inputs = ["CMakeLists.txt", "src", "include"] }
        packages.c = { kind = "archive", consumer = "consumer", inputs = [] }
        packages.python = { kind = "wheel", path = "python", sdist = false, inputs = ["python", "!python/tests"] }
    """)
    answer.run("test")
    answer.write({"python/tests/test_more.py": "def test_more(): pass"}).run("test")
    assert ran(answer) == {"test:python"}
    answer.write({"python/answer/more.py": ""}).run("test")
    assert ran(answer) == {"package:python", "audit:python", "test:python"}
    answer.write({"src/answer.c": answer.read("src/answer.c").replace("NO_ANSWER", "OTHER")}).run("test")
    assert ran(answer) == {name for name in answer.statuses() if not name.startswith("fetch:")}


def test_a_binding_that_runs_no_test_fails_unless_it_says_that_it_has_none(answer):
    answer.write({"python/tests/test_answer.py": "import pytest\n\ndef test_it():\n    pytest.skip('no')\n"})
    assert "All 1 tests were skipped" in answer.run("test", code=1).out
    assert "No tests were found" in answer.write({"python/tests/test_answer.py": ""}).run("test", code=1).out
    answer.run("test", "--set", "packages.python.has-tests=false")
    assert answer.steps()["test:python"]["tests"]["passed"] == 1


def test_a_library_left_out_fails_though_the_build_tree_is_on_the_loader_path(answer):
    answer.settings(f'{QUICK}exclude = ["libanswer.so"]').run(
        "test", code=1, LD_LIBRARY_PATH=answer.root / "build/main"
    )
    assert answer.statuses()["test:python"] == "failed"
    assert "libanswer.so.1" in answer.read(".shipway/main/test.python.log")


def test_a_module_left_out_of_the_wheel_is_not_found_in_the_sources(answer):
    settings = (
        '[tool.scikit-build]\nwheel.exclude = ["answer/more.py"]\n[tool.pytest.ini_options]\npythonpath = ["."]\n'
    )
    answer.write(
        {
            "python/pyproject.toml": answer.read("python/pyproject.toml") + settings,
            "python/answer/more.py": "",
            "python/tests/test_answer.py": "def test_native(): import answer\ndef test_more(): import answer.more\n",
        }
    )
    answer.run("test", code=1)
    assert answer.steps()["test:python"]["tests"] == {"passed": 1, "failed": 1, "skipped": 0}


def test_a_file_left_out_of_the_sdist_fails_its_test(answer):
    answer.write(
        {"python/pyproject.toml": answer.read("python/pyproject.toml") + '[tool.scikit-build]\nsdist.exclude = ["*.c"]'}
    )
    answer.settings(WITH_CORE).run("test", code=1)
    assert {each["kind"]: each["tested"] for each in answer.report()["artifacts"]} == {"wheel": True, "sdist": False}
    assert [each["step"] for each in answer.report()["artifacts"][1]["evidence"]] == [
        "test:native",
        "test:python:sdist",
    ]


def test_requirements_come_from_groups_and_files_and_a_command_or_a_step_can_be_the_test(answer):
    project = answer.read("python/pyproject.toml") + 'dependencies = ["idna"]\n[dependency-groups]\nmine = ["six"]\n'
    check = "import answer, six, iniconfig, importlib.util as u; assert not u.find_spec('idna')"
    answer.write({"python/pyproject.toml": project, "a.txt": "-r b.txt  # more", "b.txt": "iniconfig\n"}).settings(f"""
{QUICK}
test-groups = ["mine"]
test-requirements-files = ["a.txt"]
no-deps = true
test-command = ["python", "-c", "{check}"]

[steps.example]
package = "python"
run = ["python", "-c", "import answer; raise SystemExit(answer.get() != 42)"]
test = true
""")
    answer.run("test")
    assert [each["step"] for each in answer.report()["artifacts"][0]["evidence"]] == [
        "test:native",
        "test:python",
        "example",
    ]


def test_an_ordinary_project_that_builds_its_own_core_works_after_init(tmp_path):
    parts = library(tmp_path / "parts")
    project = Project(tmp_path / "ordinary").write(
        {
            name: parts.read(f"python/{name}")
            for name in ("pyproject.toml", "module.c", "answer/__init__.py", "tests/test_answer.py")
        }
    )
    own_core = "set(CMAKE_POSITION_INDEPENDENT_CODE ON)\nadd_library(answer answer.c)\ninclude_directories(.)"
    lists = parts.read("python/CMakeLists.txt").replace("find_package(answer CONFIG REQUIRED)", own_core)
    lists = lists.replace("project(binding", "project(${SKBUILD_PROJECT_NAME}")
    project.write(
        {"CMakeLists.txt": lists, "answer.c": parts.read("src/answer.c"), "answer.h": parts.read("include/answer.h")}
    )
    project.run("init")
    project.run("test")
    assert [(each["kind"], each["tested"]) for each in project.report("default")["artifacts"]] == [
        ("wheel", True),
        ("sdist", True),
    ]


def test_a_wheel_that_the_project_packs_for_each_python_is_repaired_signed_and_tested(answer):
    answer.write(
        {"sign.py": "import sys\nopen(sys.argv[1], 'a').write('signed')", "CMakePresets.json": PRESETS}
    ).settings(f"""
{WHEEL}
pythons = ["3.11", "3.12"]
build-requirements = ["build"]
command = ["python", "-m", "build", "--wheel", "--no-isolation", "--outdir", "{{build}}/wheels", "python"]
output = "{{build}}/wheels/*-{{python_tag}}-*.whl"
sign-binaries = ["python", "sign.py"]
""")
    answer.run("test")
    assert [path.name.split("-")[2] for path in wheels(answer)] == ["cp311", "cp312"]
    with zipfile.ZipFile(wheels(answer)[0]) as wheel:
        [bundled] = [name for name in wheel.namelist() if name.startswith("answer.libs/libanswer")]
        assert wheel.read(bundled).endswith(b"signed")
        assert f",{wheel.getinfo(bundled).file_size}\n" in wheel.read("answer-1.0.0.dist-info/RECORD").decode()


def test_a_commit_gives_the_same_bytes_in_another_folder_at_another_time(answer, tmp_path):
    placed = 'const char *where(void) { return __FILE__ " " __DATE__ " " __TIME__; }\n'
    answer.write(
        {
            "src/answer.c": answer.read("src/answer.c") + placed,
            "src/tool.c": f"{placed}int main(void) {{ return !where(); }}",
            "python/module.c": answer.read("python/module.c") + placed,
            "CMakeLists.txt": answer.read("CMakeLists.txt")
            + "add_executable(tool src/tool.c)\ninstall(TARGETS tool)\n",
        }
    )
    answer.settings(
        '[packages]\nc.kind = "archive"\nz = { kind = "archive", format = "zip" }\ntool.kind = "executable"\n'
        + WITH_CORE
    )
    answer.commit()
    answer.git("clone", ".", tmp_path / "another, longer folder")
    digests = []
    for project in (answer, Project(tmp_path / "another, longer folder")):
        project.run("package", CFLAGS="-g")
        paths = [project.root / each["path"] for each in project.report()["artifacts"]]
        digests.append({path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths})
    assert digests[0] == digests[1]
    assert len(digests[0]) == 7
    assert any(f"cp{RUNNING_PYTHON.replace('.', '')}" in name for name in digests[0])


def test_pytest_starts_from_bytecode_that_the_cache_checks(answer, warm_cache):
    test = (
        "import os, _pytest.main\ndef test_it():\n    print(os.path.realpath(_pytest.main.__cached__))\n    assert 0\n"
    )
    answer.write({"python/tests/test_answer.py": test}).run("test", code=1)
    lines = answer.read(".shipway/main/test.python.log").splitlines()
    (compiled,) = [Path(line) for line in lines if line.endswith(".pyc")]
    assert compiled.is_relative_to(warm_cache)
    assert compiled.read_bytes()[4] == 0b11  # Checked against the source's hash, in the terms of PEP 552.
    assert (
        compiled.name
        in next(each for each in compiled.parents if "bytecode-" in each.name).with_suffix(".json").read_text()
    )
