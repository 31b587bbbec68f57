"""A binding is built in a scratch copy of the sources, and an sdist with nothing lent to it."""

import subprocess
import sys
import tarfile
import zipfile

import pytest

from shipway.system.tools import script
from support.library import library
from support.project import WITHOUT_COMPILER, Project
from support.steps import step

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="names ELF files"),
    pytest.mark.usefixtures("warm_cache"),
]

WHEEL = '[packages.python]\nkind = "wheel"\npath = "python"\n'
SETUP = """
import pathlib, subprocess
from setuptools import setup
described = subprocess.run(["git", "describe", "--tags", "--dirty"], capture_output=True, text=True).stdout
texts = [pathlib.Path(name).read_text() for name in ("../core.txt", "../build/main/built.txt")]
pathlib.Path("p/seen.py").write_text(f"SEEN = {[*texts, described.strip()]!r}")
setup(name="p", version="1.0.0", packages=["p"])
"""
GENERATING = """
file(WRITE ${CMAKE_BINARY_DIR}/built.txt built)
configure_file(core.txt ${CMAKE_SOURCE_DIR}/python/p/by_cmake.py)
install(FILES core.txt DESTINATION .)
"""


def modules(project):
    with zipfile.ZipFile(next(project.root.glob(".shipway/main/artifacts/python/*.whl"))) as wheel:
        return {name[2:]: wheel.read(name).decode() for name in wheel.namelist() if name.startswith("p/")}


@pytest.mark.parametrize("own", ["", 'command = ["python", "python/pack.py"]\noutput = "python/out/*.whl"\n'])
def test_a_wheel_has_todays_sources_and_what_the_steps_generate(project, own):
    pack = "import os; os.chdir('python')\nfrom setuptools import build_meta; build_meta.build_wheel('out')"
    files = {"python/setup.py": SETUP, "python/p/__init__.py": "", "python/p/old.py": "", "python/pack.py": pack}
    files |= {"python/pyproject.toml": "", "core.txt": "'core'", ".gitignore": "by_*.py\nprivate.py\n"}
    generate = step("generate", "Path('python/p/by_step.py').touch()", before=["configure"])
    project.write(files | {"CMakeLists.txt": WITHOUT_COMPILER + GENERATING})
    project.settings(f"{WHEEL}sdist = false\nhas-tests = false\n{own}{generate}").run("lock")
    project.commit()
    project.git("tag", "v1.0.0")
    project.write({"python/p/private.py": ""}).run("package")
    assert set(modules(project)) == {"__init__.py", "old.py", "seen.py", "by_cmake.py", "by_step.py"}
    assert modules(project)["seen.py"] == """SEEN = ["'core'", 'built', 'v1.0.0']"""
    assert project.git("status", "--porcelain") == ""
    project.git("rm", "python/p/old.py")
    project.write({"python/build/lib/p/stale.py": ""}).run("package")
    assert set(modules(project)) == {"__init__.py", "seen.py", "by_cmake.py", "by_step.py"}


def test_an_error_names_the_users_file_and_not_its_copy(tmp_path):
    answer = library(tmp_path / "answer").settings(f"{WHEEL}sdist = false\n").write({"python/module.c": "not C"})
    assert f"{answer.root}/python/module.c:1:1: error" in answer.run("package", code=1).out


def test_an_sdist_that_needs_the_core_is_not_made_and_fails_where_it_is_asked_for(tmp_path):
    answer = library(tmp_path / "answer").settings(WHEEL)
    answer.run("lock")
    answer.commit()
    out = answer.run("release", "--strict").out
    assert "No sdist is made, since it does not build and import on its own: CMake Error" in out
    assert [each["kind"] for each in answer.report()["artifacts"]] == ["wheel"]
    assert "does not build on its own" in answer.settings(f"{WHEEL}sdist = true").run("test", code=1).out


@pytest.mark.parametrize("reaches_up", [False, True])
def test_an_sdist_with_the_core_installs_where_nothing_else_of_the_project_is(tmp_path, reaches_up):
    answer = library(tmp_path / "answer").settings(f'{WHEEL}sdist = "with-core"')
    if reaches_up:
        own = "add_library(answer STATIC ../src/answer.c)\ntarget_include_directories(answer PUBLIC ../include)"
        lists = answer.read("python/CMakeLists.txt").replace("find_package(answer CONFIG REQUIRED)", own)
        answer.write({"python/CMakeLists.txt": lists})
    answer.write({".gitignore": ".env\n", ".env": ""}).commit()
    answer.run("test", "--only", "test:python:sdist", "--version", "2.0rc1")
    answer.root.rename(tmp_path / "gone")
    sdist = Project(tmp_path / "gone").root / ".shipway/main/artifacts/python.sdist/answer-2.0rc1.tar.gz"
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if name.endswith(".env") or "/build/" in name]
    install = [script("uv"), "pip", "install", "--no-cache", "--python", sys.executable, "--target", tmp_path / "site"]
    subprocess.run([*install, "--system-certs", sdist], check=True, capture_output=True)
    subprocess.run(
        [sys.executable, "-c", "import answer; assert answer.get() == 42"], cwd=tmp_path / "site", check=True
    )
