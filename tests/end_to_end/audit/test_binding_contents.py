"""What wheels and JARs hold of other people's code, and what their audit knows of the core."""

import json
import zipfile
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.binaries import gcc
from support.library import FILES, library
from support.project import need

pytestmark = pytest.mark.usefixtures("warm_cache")

WHEEL = 'packages.py = { kind = "wheel", path = "python", sdist = false, pythons = ["%s"] }\n'
OPENMP = "find_package(OpenMP REQUIRED)\ntarget_link_libraries(answer PRIVATE OpenMP::OpenMP_C)\n"
THREADED = "#include <omp.h>\nint answer(void) { return omp_get_max_threads() ? 42 : 0; }\n"


def with_wheel(root, rules="", files=None, binding="", python="3.11"):
    project = library(root).settings(WHEEL % python)
    added = {"CMakeLists.txt": rules, "python/CMakeLists.txt": binding}
    return project.write({name: project.read(name) + text for name, text in added.items()} | (files or {}))


def opened(project):
    return zipfile.ZipFile(project.root / project.report()["artifacts"][0]["path"])


def test_a_wheel_carries_the_licence_and_an_sbom_of_what_repair_bundled(tmp_path):
    (project := with_wheel(tmp_path / "a", OPENMP, {"src/answer.c": THREADED})).run("test")
    with opened(project) as wheel:
        text = wheel.read("answer-1.0.0.dist-info/sboms/shipway.cdx.json").decode()
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
        [part] = json.loads(text)["components"]
        assert part["name"].startswith("libgomp") and part["licenses"]
        assert any(f"/licenses/{part['name']}/" in name for name in wheel.namelist())
        assert "answer-1.0.0.dist-info/licenses/LICENSE" in wheel.namelist()
    tools = {each["name"] for each in json.loads(text)["metadata"]["tools"]["components"]}
    assert tools >= {"shipway", "cmake", "ninja", "gcc"}


def test_the_core_counts_as_the_projects_own_in_a_repaired_wheel(tmp_path):
    project = with_wheel(tmp_path / "a", files={"src/answer.c": FILES["src/answer.c"] + "int stray;"})
    assert (
        "it exports stray" in project.run("package", '--set=packages.py.audit.exports=["answer", "Py*"]', code=1).text
    )


@pytest.mark.parametrize(
    ("rule", "binding"),
    [
        ("cpu", "target_compile_options(_answer PRIVATE -march=native)"),
        ("top-level", "install(FILES module.c DESTINATION include)"),
    ],
)
def test_a_bindings_own_build_is_audited(tmp_path, rule, binding):
    assert f"[{rule}]" in with_wheel(tmp_path / "a", binding=binding).run("package", code=1).text


def test_a_backend_that_the_core_loads_by_name_is_bundled(tmp_path):
    core = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <libgen.h>
        #include <stdio.h>
        #include <string.h>
        int answer(void) {
          Dl_info own; char path[4096];
          dladdr((void *)answer, &own);
          sprintf(path, "%s/%s", dirname(strdup(own.dli_fname)), "libanswer-cpu.so");
          return dlopen(path, RTLD_NOW) ? 42 : 0;
        }
    """
    rules = "".join(
        f"add_library({name} MODULE src/backend.c)\ninstall(TARGETS {name} DESTINATION lib)\n"
        for name in ("answer-cpu", "unrelated")
    )
    (project := with_wheel(tmp_path / "a", rules, {"src/answer.c": core, "src/backend.c": "int backend;"})).run("test")
    with opened(project) as wheel:
        assert not any("unrelated" in name for name in wheel.namelist())
    assert project.report()["artifacts"][0]["tested"]


def test_a_jar_gets_the_compilers_openmp_though_a_tool_has_its_own(tmp_path):
    need("javac")
    tool = gcc(tmp_path / "tool/lib/libgomp.so.1", "int of_the_tool;").parent.parent
    rules = "find_package(Java REQUIRED)\ninclude(UseJava)\nadd_jar(stone Stone.java)\n"
    files = {"Stone.java": "class Stone {}", "src/answer.c": THREADED + "int Java_Stone_get(void) { return 1; }"}
    project = with_wheel(tmp_path / "a", OPENMP + rules, files).settings("""
        deps.tool = { system = "lib/libgomp.so.1", host = true }
        packages.java = { kind = "jar", cmake-jar = "stone", deps = ["tool"] }
        targets.main.packages = ["java"]
    """)
    project.run("package", TOOL_ROOT=tool)
    with opened(project) as jar:
        [name] = [name for name in jar.namelist() if Path(name).name.startswith("libgomp.so")]
        assert b"of_the_tool" not in jar.read(name)
        assert any("licenses/libgomp" in name for name in jar.namelist())


def test_a_wheel_carries_the_licence_of_a_build_requirement_that_it_is_compiled_with(tmp_path):
    rules = 'target_include_directories(_answer PRIVATE "${Python_SITELIB}/pybind11/include")\n'
    project = with_wheel(tmp_path / "a", binding=rules)
    settings = project.read("python/pyproject.toml")
    project.write({"python/pyproject.toml": settings.replace("requires = [", 'requires = ["pybind11", "nanobind", ')})
    project.run("package")
    with opened(project) as wheel:
        [part] = json.loads(wheel.read("answer-1.0.0.dist-info/sboms/shipway.cdx.json"))["components"]
        assert part["purl"].startswith("pkg:pypi/pybind11@")
        assert b"Wenzel Jakob" in wheel.read("answer-1.0.0.dist-info/licenses/pybind11/LICENSE")
