"""cmake/Hardening.cmake, judged by the audit."""

from shipway.binaries.reading import read_binary
from shipway.system.tools import cmake_folder, script
from support.binaries import COPIES_A_STRING, findings, output, put
from support.project import REPOSITORY, need

PROJECT = f"""
    cmake_minimum_required(VERSION 3.25)
    project(demo LANGUAGES ${{LANGUAGE}})
    include("{REPOSITORY.as_posix()}/cmake/Hardening.cmake")
    set_source_files_properties(greet.c main.c PROPERTIES LANGUAGE ${{LANGUAGE}})
    add_compile_options(-Werror)
    add_library(library SHARED greet.c)
    add_executable(hard greet.c main.c)
    add_executable(soft greet.c main.c)
    harden(library hard)
"""
MAIN = "int greet(const char *); int main(int count, char **words) { return greet(words[count - 1]) < 0; }"


def build(folder, *defines):
    put(folder, {"CMakeLists.txt": PROJECT, "greet.c": COPIES_A_STRING, "main.c": MAIN})
    options = [f"-D{each}" for each in (f"CMAKE_MAKE_PROGRAM={script('ninja')}", "CMAKE_BUILD_TYPE=Release", *defines)]
    output(cmake_folder() / "cmake", "-GNinja", "-Bbuild", *options, cwd=folder)
    return output(cmake_folder() / "cmake", "--build", "build", "--verbose", "--parallel", "1", cwd=folder)


def test_hardened_targets_pass_the_audit_where_the_compiler_s_defaults_do_not(tmp_path):
    need("g++")
    weakened = ["CMAKE_CXX_FLAGS=-fno-stack-protector -U_FORTIFY_SOURCE -fno-pie", "CMAKE_EXE_LINKER_FLAGS=-no-pie"]
    log = build(tmp_path, "LANGUAGE=CXX", *weakened)
    for name in ("liblibrary.so", "hard"):
        assert findings(tmp_path / "build" / name, hardening=True) == []
    assert {"stack-protector", "fortify", "aslr"} <= {
        each.rule for each in findings(tmp_path / "build/soft", hardening=True)
    }
    assert all(flag in log for flag in ("-D_GLIBCXX_ASSERTIONS", "-fstack-clash-protection", "-fcf-protection"))
    assert output(tmp_path / "build/hard", "hello") == "hello\n"


def test_a_debug_build_is_not_fortified(tmp_path):
    need("cc")
    log = build(tmp_path, "LANGUAGE=C", "CMAKE_BUILD_TYPE=Debug")
    assert "-fstack-protector-strong" in log
    assert "_FORTIFY_SOURCE" not in log


def test_mingw_gets_only_the_flags_that_add_no_dll(tmp_path):
    need("x86_64-w64-mingw32-gcc")
    cross = ["CMAKE_SYSTEM_NAME=Windows", "CMAKE_C_COMPILER=x86_64-w64-mingw32-gcc"]
    build(tmp_path, "LANGUAGE=C", *cross, "CMAKE_EXE_LINKER_FLAGS=-Wl,--disable-nxcompat")
    assert findings(tmp_path / "build/hard.exe", hardening=True) == []
    assert read_binary(tmp_path / "build/soft.exe").unprotected == {"dep"}
