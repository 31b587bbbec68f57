"""CMakeCache.txt must hold what this run asks for: every option of it, and nothing of an earlier one."""

import os
import shutil

import pytest

from support.builds import CACHED, by_hand, compiled, edit_unseen, presets, shown

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses Make and shell scripts")

OPTIONS = """
    set(TENS 0 CACHE STRING "")
    set(HUNDREDS 0 CACHE STRING "")
    target_compile_definitions(show PRIVATE TENS=${TENS} HUNDREDS=${HUNDREDS})
"""
KEPT = "--define", "HUNDREDS=3"


@pytest.fixture(params=["Ninja", "Unix Makefiles"])
def generator(request):
    return request.param


def with_options(project, generator, **fields):
    """The program prints three digits: from --define, from the preset, and from the compiler's flags."""
    compiled(project, generator, OPTIONS, value="100 * HUNDREDS + 10 * TENS + ONES", **fields)
    return project.write({"value.h": "#ifndef ONES\n#define ONES 0\n#endif\n"})


def compiler(path, ones):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shutil.which("c++")} -DONES={ones} "$@"\n')
    path.chmod(0o755)
    return path


def test_flag_variables_take_effect_and_do_not_linger(project, generator):
    with_options(project, generator, cacheVariables={"TENS": "2"})
    assert shown(project, *KEPT, CXXFLAGS="-DONES=1") == "321"
    assert shown(project, *KEPT, CXXFLAGS="-DONES=2") == "322"
    assert shown(project, *KEPT) == "320"


def test_an_option_that_is_no_longer_given_does_not_linger(project, generator):
    assert shown(with_options(project, generator, cacheVariables={"TENS": "2"}), *KEPT) == "320"
    assert shown(project) == "20"
    assert shown(project.write({"CMakePresets.json": presets(generator)})) == "0"


def test_a_changed_default_of_an_option_takes_effect(project, generator):
    shown(with_options(project, generator))
    edit_unseen(project.root / "CMakeLists.txt", "TENS 0", "TENS 4")
    assert shown(project) == "40"


def test_a_define_given_by_hand_is_undone(project, generator):
    assert shown(with_options(project, generator, cacheVariables={"TENS": "2"})) == "20"
    by_hand(project, "cmake", "-DHUNDREDS=9", "build/main")
    by_hand(project, "cmake", "--build", "build/main")
    assert shown(project) == "20"
    assert "HUNDREDS:STRING=0" in project.read("build/main/CMakeCache.txt")


def test_another_compiler_keeps_every_option(project, generator, tmp_path):
    with_options(project, generator, cacheVariables={"TENS": "2"})
    first, second = compiler(tmp_path / "first", 1), compiler(tmp_path / "second", 2)
    assert shown(project, *KEPT, CXX=first) == "321"
    assert shown(project, *KEPT, CXX=second) == "322"
    edit_unseen(second, "ONES=2", "ONES=3")
    assert shown(project, *KEPT, CXX=second) == "323"


def test_a_compiler_that_arrives_earlier_on_the_path_is_used(project, tmp_path):
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert shown(with_options(project, "Ninja"), PATH=path, CXX="c++") == "0"
    compiler(tmp_path / "bin/c++", 1)
    assert shown(project, PATH=path, CXX="c++") == "1"


def test_an_edited_toolchain_file_keeps_every_option(project, generator, tmp_path):
    toolchain = tmp_path / "toolchain.cmake"
    toolchain.write_text('set(CMAKE_CXX_FLAGS_INIT "-DONES=1")\n')
    with_options(project, generator, cacheVariables={"TENS": "2"}, toolchainFile=str(toolchain))
    assert shown(project, *KEPT) == "321"
    edit_unseen(toolchain, "ONES=1", "ONES=2")
    assert shown(project, *KEPT) == "322"
    toolchain.write_text(f'set(CMAKE_CXX_COMPILER "{compiler(tmp_path / "other", 3)}")\n')
    assert shown(project, *KEPT) == "323"


def test_another_generator_keeps_every_option(project):
    for generator in ("Unix Makefiles", "Ninja", "Ninja Multi-Config", "Unix Makefiles"):
        assert shown(with_options(project, generator, cacheVariables={"TENS": "2"}), *KEPT) == "320"
        assert f"CMAKE_GENERATOR:INTERNAL={generator}\n" in project.read("build/main/CMakeCache.txt")
    shown(project, *KEPT)
    assert project.statuses() == CACHED


def test_a_package_is_looked_for_again_when_the_search_path_changes(project, generator, tmp_path):
    for number in "12":
        (tmp_path / number).mkdir()
        (tmp_path / number / "FooConfig.cmake").write_text(f"set(FOO {number})\n")
    more = "find_package(Foo CONFIG REQUIRED)\ntarget_compile_definitions(show PRIVATE FOO=${FOO})"
    compiled(project, generator, more, value="FOO")
    assert shown(project, CMAKE_PREFIX_PATH=tmp_path / "1") == "1"
    assert shown(project, CMAKE_PREFIX_PATH=tmp_path / "2") == "2"
    edit_unseen(tmp_path / "2/FooConfig.cmake", "2", "3")
    assert shown(project, CMAKE_PREFIX_PATH=tmp_path / "2") == "3"


def test_a_search_path_that_only_the_compiler_reads_recompiles(project, generator, tmp_path):
    for number in "12":
        (tmp_path / number).mkdir()
        (tmp_path / number / "sdk.h").write_text(f"#define VALUE {number}\n")
    compiled(project, generator, include="sdk.h")
    assert shown(project, CPATH=tmp_path / "1") == "1"
    assert shown(project, CPATH=tmp_path / "2") == "2"


def test_the_options_of_a_failed_configure_do_not_linger(project):
    lists = project.read("CMakeLists.txt") + 'if(BAD)\n message(FATAL_ERROR "bad option")\nendif()\n'
    project.write({"CMakeLists.txt": lists}).run("test")
    assert "bad option" in project.run("test", "--define", "BAD=ON", code=1).out
    project.run("test")
    assert "BAD" not in project.read("build/main/CMakeCache.txt")
