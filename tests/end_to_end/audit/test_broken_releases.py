"""Ways in which real libraries shipped broken are refused with no settings, and their healthy likenesses are not."""

import subprocess
import tarfile

import pytest

from support.binaries import gcc
from support.project import need
from support.released_library import CORE, releasable, released, released_names

pytestmark = pytest.mark.usefixtures("warm_cache")

USES_LIBM = f"#include <math.h>\n{CORE}double slope(double x) {{ return tanh(x); }}\n"
LATE_LIBM = "target_link_libraries(check PRIVATE -Wl,--no-as-needed m)"
STATIC = """
add_library(plain STATIC src/plain.c)
install(TARGETS plain LIBRARY)
install(FILES plain.pc DESTINATION lib/pkgconfig)
"""
PC = "prefix=${pcfiledir}/../..\nName: a\nDescription: a\nVersion: 1.0.0\nLibs: -L${prefix}/lib -l%s\n"
OPENS = '#include <stdio.h>\nint answer(void) { char path[4096]; sprintf(path, "%s/%s", FOLDER, "table"); '
OPENS += 'return fopen(path, "r") ? 42 : 0; }\n'
BAKED = 'target_compile_definitions(answer PRIVATE FOLDER="${PROJECT_SOURCE_DIR}/data")'
FAULTS = {
    "executable stack": ("executable-stack", "target_link_options(answer PRIVATE -Wl,-z,execstack)", {}),
    "fast math": (
        "float-mode",
        "execute_process(COMMAND cc -print-file-name=crtfastmath.o OUTPUT_VARIABLE o OUTPUT_STRIP_TRAILING_WHITESPACE)"
        "\ntarget_link_options(answer PRIVATE ${o})",
        {},
    ),
    "no optimisation": ("unoptimised", "target_compile_options(answer PRIVATE -O0)", {}),
    "coverage": (
        "instrumented",
        "target_compile_options(answer PRIVATE --coverage)\ntarget_link_options(answer PRIVATE --coverage)",
        {},
    ),
    "native": ("cpu", "target_compile_options(answer PRIVATE -march=native)", {}),
    "native in a static part": (
        "cpu",
        "add_library(part STATIC src/part.c)\ntarget_compile_options(part PRIVATE -march=native)\n"
        "target_link_libraries(answer PRIVATE part)",
        {"src/part.c": "int part;"},
    ),
    "LFS pointer": (
        "lfs-pointer",
        "install(FILES weights TYPE DATA)",
        {"weights": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"},
    ),
    "machine's library": ("config", "find_library(M m)\ntarget_link_libraries(answer PUBLIC ${M})", {}),
    "older version": ("library-version", "set_target_properties(answer PROPERTIES VERSION 0.9.0)", {}),
    "header left out": (
        "missing-header",
        "target_include_directories(check PRIVATE src)",
        {"include/answer.h": '#include "inner.h"\nint answer(void);\n', "src/inner.h": ""},
    ),
    "underlinked": ("load", LATE_LIBM, {"src/answer.c": USES_LIBM}),
    "config without its dependency": (
        "find-package",
        "find_package(Threads REQUIRED)\ntarget_link_libraries(answer PUBLIC Threads::Threads)",
        {},
    ),
    "misnamed in .pc": ("pkg-config", STATIC, {"src/plain.c": "int plain;", "plain.pc": PC % "other"}),
    "no Libs.private": (
        "static-link",
        STATIC,
        {"src/plain.c": USES_LIBM.replace("tanh", "omp"), "plain.pc": PC % "plain"},
    ),
    "baked file": (
        "build-path",
        BAKED.replace("/data", "/data/table"),
        {"src/answer.c": OPENS.replace("fopen(path", "fopen(FOLDER"), "data/table": ""},
    ),
}
HEALTHY = {
    "dispatch": (
        "target_sources(answer PRIVATE src/fast.c)\n"
        "set_source_files_properties(src/fast.c PROPERTIES COMPILE_OPTIONS -mavx2)",
        {"src/fast.c": "int fast;"},
    ),
    "plugin": (
        "add_library(plugin MODULE src/plugin.c)\ninstall(TARGETS plugin DESTINATION lib/plugins)",
        {"src/plugin.c": "int of_the_host(void); int plugin(void) { return of_the_host(); }"},
    ),
    "optional header": (
        "",
        {"include/answer.h": '#ifdef INNER\n#include "inner.h"\n#endif\nint answer(void);\n', "src/inner.h": ""},
    ),
    "static with .pc": (STATIC, {"src/plain.c": USES_LIBM, "plain.pc": PC % "plain" + "Libs.private: -lm\n"}),
    "full paths in its rules": (
        'include(GNUInstallDirs)\ninstall(CODE "file(CREATE_LINK \\$ENV{DESTDIR}${CMAKE_INSTALL_FULL_BINDIR}/check '
        '\\$ENV{DESTDIR}${CMAKE_INSTALL_FULL_BINDIR}/again)")',
        {},
    ),
    "threads": ("find_package(Threads)\nfind_library(P pthread)\ntarget_link_libraries(answer PRIVATE ${P})", {}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_release_is_refused_by_its_rule(tmp_path, fault):
    need("pkg-config")
    rule, rules, files = FAULTS[fault]
    project = releasable(tmp_path / "a", rules, files)
    project.git("tag", "v0.9.0")
    project.commit()
    project.git("tag", "v1.0.0")
    text = project.run("release", code=1).text
    assert f"[{rule}]" in text
    assert ", failed\n" in text
    assert not (project.root / "dist").exists()


@pytest.mark.parametrize("shape", HEALTHY)
def test_a_healthy_likeness_is_released(tmp_path, shape):
    need("pkg-config")
    project = releasable(tmp_path / "a", *HEALTHY[shape])
    assert "is ready to publish" in project.run("release").text
    assert released(project)["parts"] == []


def test_a_waived_rule_is_on_the_record(tmp_path):
    project = releasable(tmp_path / "a", *FAULTS["executable stack"][1:], package='audit.skip = ["executable-stack"]')
    assert "audit.skip: executable-stack" in project.run("release").text
    assert released(project)["skipped_rules"] == ["executable-stack"]
    assert "audit.skip: executable-stack" in project.run("verify", "dist").text
    assert "Did you mean cpu?" in project.run("plan", '--set=packages.c.audit.skip=["cpus"]', code=2).text


def test_what_only_a_release_refuses_is_announced_in_other_runs(tmp_path):
    project = releasable(tmp_path / "a", *FAULTS["no optimisation"][1:])
    assert "A release would refuse" in project.run("package").text


def test_a_library_that_needs_the_gpu_driver_is_not_run(tmp_path):
    driver = gcc(tmp_path / "stubs/libcuda.so.1", "int cuInit(int flags) { return 0; }")
    rules = f'add_library(gpu SHARED gpu.c)\ntarget_link_libraries(gpu "{driver}")\ninstall(TARGETS gpu)'
    project = releasable(tmp_path / "a", rules, {"gpu.c": "int cuInit(int); int gpu(void) { return cuInit(0); }"})
    if subprocess.run("ldconfig -p | grep -q libcuda.so.1", shell=True, check=False).returncode == 0:
        pytest.skip("this machine has the driver")
    project.run("test")
    assert project.statuses()["test:c"] == "not-run"


def test_an_artifact_may_not_pass_by_reading_the_checkout(tmp_path):
    files = {"src/answer.c": OPENS, "data/table": ""}
    project = releasable(tmp_path / "a", BAKED, files, package='consumer = "consumer"')
    assert "it passed its test by reading" in project.run("release", code=1).text


def test_a_program_keeps_its_appended_data_through_stripping_and_relinking(tmp_path):
    source = """
        #include <answer.h>
        #include <stdio.h>
        int main(void) { FILE *self = fopen("/proc/self/exe", "rb"); fseek(self, -1, SEEK_END);
                         return fgetc(self) != 'z' || answer() != 42; }
    """
    rules = """install(CODE [[file(APPEND "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/tool" xyz)]])"""
    rules = f"add_executable(tool tool.c)\ntarget_link_libraries(tool answer)\ninstall(TARGETS tool)\n{rules}"
    project = releasable(tmp_path / "a", rules, {"tool.c": source})
    project.run("release")
    with tarfile.open(project.root / "dist" / released(project)["path"]) as archive:
        archive.extractall(tmp_path / "got", filter="data")
    assert subprocess.run(next(tmp_path.glob("got/*/bin/tool")), check=False).returncode == 0


def test_a_bundled_library_without_a_licence_blocks_until_one_is_named(tmp_path):
    grit = gcc(tmp_path / "sdk/a/b/libgrit.so", "int grit(void) { return 42; }")
    files = {"src/answer.c": "int grit(void); int answer(void) { return grit(); }", "grit.txt": "Theirs."}
    rules = f'target_link_libraries(answer PRIVATE "{grit}")\n'
    rules += "set_property(TARGET answer PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)"
    assert "libgrit.so [license]" in releasable(tmp_path / "a", rules, files).run("release", code=1).text
    project = releasable(tmp_path / "a", rules, files, package='licenses = { "libgrit.so" = "grit.txt" }')
    project.run("release")
    assert "licenses/libgrit/grit.txt" in released_names(project)


def test_a_static_library_from_elsewhere_brings_its_licence(tmp_path):
    (sdk := tmp_path / "sdk/lib").mkdir(parents=True)
    (sdk.parent / "LICENSE").write_text("SPDX-License-Identifier: MIT\n")
    build = "cc -c -fPIC -xc - -o grit.o && ar rcs libgrit.a grit.o"
    subprocess.run(build, shell=True, cwd=sdk, input=b"int grit(void) { return 42; }", check=True)
    files = {"src/answer.c": "int grit(void); int answer(void) { return grit(); }"}
    rules = f'target_link_libraries(answer PRIVATE "{sdk}/libgrit.a")\nadd_executable(tool src/check.c src/answer.c)\n'
    rules += f'target_include_directories(tool PRIVATE include)\ntarget_link_libraries(tool "{sdk}/libgrit.a")\n'
    project = releasable(
        tmp_path / "a", rules + "install(TARGETS tool)", files, more='packages.tool.kind = "executable"\n'
    )
    project.run("release", '--set=targets.main.packages=["c", "tool"]')
    assert released(project, "licenses")["path"] == "tool-linux-x64-licenses.zip"
    assert [(part["name"], part["licenses"]) for part in released(project)["parts"]] == [("libgrit", ["MIT"])]
    assert "licenses/libgrit/LICENSE" in released_names(project)


def test_a_library_that_the_build_made_is_bundled_and_not_the_machines_namesake(tmp_path):
    rules = "add_library(gomp SHARED own.c)\ntarget_link_libraries(answer PRIVATE $<TARGET_FILE:gomp>)\n"
    rules += "add_dependencies(answer gomp)\n"
    rules += "set_target_properties(gomp PROPERTIES SOVERSION 1)"
    files = {"own.c": "int own(void) { return 42; }", "src/answer.c": "int own(void); int answer() { return own(); }"}
    project = releasable(tmp_path / "a", rules, files, package='programs = [["check"]]')
    project.run("release")
    assert "lib/libgomp.so.1" in released_names(project) and released(project)["parts"] == []


def test_a_prebuilt_library_that_the_project_installs_needs_its_licence_too(tmp_path):
    grit = gcc(tmp_path / "sdk/a/b/libgrit.so", "int grit(void) { return 42; }")
    rules = f'target_link_libraries(answer PRIVATE "{grit}")\ninstall(FILES "{grit}" DESTINATION lib)'
    files = {"src/answer.c": "int grit(void); int answer(void) { return grit(); }"}
    assert "libgrit.so [license]" in releasable(tmp_path / "a", rules, files).run("release", code=1).text


def test_an_install_script_that_ignores_destdir_does_not_write_into_the_machine(tmp_path):
    rules = "install(CODE [[file(WRITE ${CMAKE_INSTALL_PREFIX}/note.txt a)]])"
    project = releasable(tmp_path / "a", rules, {})
    project.run("package", f"--define=CMAKE_INSTALL_PREFIX={tmp_path / 'machine'}")
    assert project.read(".shipway/main/install/note.txt") == "a" and not (tmp_path / "machine").exists()
