"""When a build has read something that its rules do not name, a change to that redoes the command that read it."""

import subprocess
import sys

import pytest

from support.builds import CACHED, compiled, edit_unseen, recompiled, shown

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="steps are observed on Linux only")

USES_MADE = "target_include_directories(show PRIVATE ${CMAKE_BINARY_DIR})\n"
# For each: more of CMakeLists.txt, the header, the value to print, more files, and the file whose 1 becomes a 2.
READS = {
    "a generator's helper": (
        USES_MADE + "add_custom_command(OUTPUT made.h COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh > made.h"
        " DEPENDS make.sh)\ntarget_sources(show PRIVATE made.h)",
        "made.h",
        "VALUE",
        {"make.sh": 'cat "${0%/*}/value.h"\n'},
        "value.h",
    ),
    "a linker script": (
        "target_link_options(show PRIVATE -no-pie ${CMAKE_SOURCE_DIR}/number.ld)",
        "number.h",
        "(long)number",
        {"number.h": "extern char number[];\n", "number.ld": "number = 1;\n"},
        "number.ld",
    ),
    "a response file": (
        "set_source_files_properties(value.cpp PROPERTIES COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/flags)",
        "value.h",
        "NUMBER",
        {"flags": "-DNUMBER=1\n"},
        "flags",
    ),
    "an included binary": (
        "target_compile_options(show PRIVATE -Wa,-I${CMAKE_SOURCE_DIR})",
        "blob.h",
        "blob[0] - '0'",
        {"blob.h": 'asm(".data; blob: .incbin \\"blob\\"; .text");\nextern char blob[];\n', "blob": "1"},
        "blob",
    ),
    "a file read at configure": (
        "file(STRINGS number NUMBER)\ntarget_compile_definitions(show PRIVATE NUMBER=${NUMBER})",
        "value.h",
        "NUMBER",
        {"number": "1\n"},
        "number",
    ),
    "a cached check": (
        "include(CheckCXXSourceCompiles)\nset(CMAKE_REQUIRED_INCLUDES ${CMAKE_SOURCE_DIR})\n"
        'check_cxx_source_compiles("#include <probe.h>\\nint main() {}" IS_FIRST)\n'
        "target_compile_definitions(show PRIVATE NUMBER=$<IF:$<BOOL:${IS_FIRST}>,1,2>)",
        "value.h",
        "NUMBER",
        {"probe.h": "static_assert(1 % 2);\n"},
        "probe.h",
    ),
    "an external project": (
        USES_MADE + "include(ExternalProject)\nExternalProject_Add(part SOURCE_DIR ${CMAKE_SOURCE_DIR}/part\n"
        '  CONFIGURE_COMMAND "" BUILD_COMMAND cp <SOURCE_DIR>/value.h made.h\n'
        "  INSTALL_COMMAND cp made.h ${CMAKE_BINARY_DIR} BUILD_BYPRODUCTS made.h)\nadd_dependencies(show part)",
        "made.h",
        "VALUE",
        {"part/value.h": "#define VALUE 1\n"},
        "part/value.h",
    ),
}


@pytest.fixture(params=["Ninja", "Unix Makefiles"])
def generator(request):
    return request.param


@pytest.mark.parametrize("read", READS)
def test_an_edit_that_the_build_tool_would_miss_is_built(project, generator, read):
    more, include, value, files, edited = READS[read]
    compiled(project, generator, more, value, include).write(files).commit()
    assert shown(project) == "1"
    shown(project.write({"README.md": "Words.\n"}))
    assert project.statuses() == CACHED
    edit_unseen(project.root / edited, "1", "2")
    assert edited in project.run("plan", "--why").out
    assert shown(project) == "2"
    if generator == "Ninja" and "NUMBER=$" not in more:
        assert "main.cpp" not in recompiled(project)
    shown(project)
    assert project.statuses() == CACHED


def test_a_header_that_the_build_edits_after_it_was_compiled_is_compiled_again(project, generator):
    more = "set_property(TARGET show PROPERTY CXX_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/then.sh)"
    then = '"$@"\ncase "$*" in *value.cpp*) grep -q 2 ${0%/*}/value.h || sed -i s/1/2/ ${0%/*}/value.h;; esac\n'
    shown(compiled(project, generator, more).write({"then.sh": then}))
    assert shown(project) == "2"


@pytest.mark.parametrize(
    ("before", "after"),
    [("touch made", "cat made"), ("mkdir out; touch out/a", "touch out/a"), ("touch a; false", "cat a")],
)
def test_what_a_test_left_in_the_build_does_not_help_its_next_run(project, before, after):
    test = "add_test(NAME own COMMAND sh ${CMAKE_SOURCE_DIR}/own.sh)"
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + test, "own.sh": before}).run("test", code=None)
    project.write({"build/main/mine": "Mine.", "own.sh": after}).run("test", code=1)
    project.write({"own.sh": before}).run("test", code=None)
    project.run("clean")
    assert [path.name for path in (project.root / "build/main").rglob("*") if path.name != ".gitignore"] == ["mine"]


def test_a_library_that_is_linked_by_name_is_linked_anew(project, generator, tmp_path):
    def provide(number):
        source = f"int number() {{ return {number}; }}"
        build = "c++ -c -x c++ - -o number.o && ar rcs libnumber.a number.o && touch -d 2001-01-01 libnumber.a"
        subprocess.run(build, shell=True, cwd=tmp_path, input=source, text=True, check=True)

    more = f"target_link_libraries(show -L{tmp_path} -lnumber)"
    compiled(project, generator, more, "number()").write({"value.h": "int number();\n"})
    provide(1)
    assert shown(project) == "1"
    provide(2)
    assert shown(project) == "2"
    assert recompiled(project) == []


def test_an_optional_header_that_arrives_is_found(project, generator, tmp_path):
    more = f"find_path(SDK sdk.h PATHS {tmp_path}/sdk)\ntarget_compile_definitions(show PRIVATE HAS=$<BOOL:${{SDK}}>)"
    assert shown(compiled(project, generator, more, "HAS")) == "0"
    (tmp_path / "sdk").mkdir()
    (tmp_path / "sdk/sdk.h").touch()
    assert shown(project) == "1"


def test_a_new_tag_reaches_a_build_that_asks_git(project, generator):
    more = """
        execute_process(COMMAND git describe --tags WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE TAG
                        OUTPUT_STRIP_TRAILING_WHITESPACE)
        target_compile_definitions(show PRIVATE TAG=${TAG})
    """
    compiled(project, generator, more, "TAG").commit()
    project.git("tag", "1")
    assert shown(project) == "1"
    project.git("tag", "--annotate", "--message", "Two", "2")
    assert shown(project) == "2"
