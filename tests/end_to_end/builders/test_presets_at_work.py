"""The shapes that real preset files have, each taken through configure, build, test and install."""

import json
import os
import subprocess
import sys

import pytest

from support.builds import CACHED, by_hand, compiled, presets, shown
from support.project import Project, need

ECHOES = """
    cmake_minimum_required(VERSION 3.25)
    project(demo LANGUAGES NONE)
    enable_testing()
    add_custom_target(says ALL COMMAND ${CMAKE_COMMAND} -E environment > built-with.txt)
    add_test(NAME word COMMAND ${CMAKE_COMMAND} -E echo "${WORD}")
    add_test(NAME environment COMMAND ${CMAKE_COMMAND} -E environment)
    add_test(NAME slow COMMAND ${CMAKE_COMMAND} -E ${SLOW} true)
"""


def several(*names, binary_dir, build=None, test=None):
    folder = {"binaryDir": binary_dir} if binary_dir else {}
    links = [{"name": name, "configurePreset": name} for name in names]
    return {
        "version": 6,
        "configurePresets": [
            {"name": name, "cacheVariables": {"WORD": name}, "environment": {"FROM_CONFIGURE": name}} | folder
            for name in names
        ],
        "buildPresets": [link | build for link in links] if build else [],
        "testPresets": [link | test for link in links] if test else [],
    }


def test_without_build_and_test_presets_both_get_the_configure_environment(project):
    project.write({"CMakeLists.txt": ECHOES, "CMakePresets.json": several("main", binary_dir="out")})
    assert shown(project) == "main"
    assert "FROM_CONFIGURE=main" in project.read("out/built-with.txt")
    assert "FROM_CONFIGURE=main" in project.read(".shipway/main/test.native.xml")


@pytest.mark.parametrize(
    ("binary_dir", "folder"),
    [
        ("out/${presetName}", "out/{}"),
        (None, ".shipway/{}/build"),
        ("out", ".shipway/{}/build"),
        ("${sourceDir}", ".shipway/{}/build"),
    ],
    ids=["own binaryDir", "no binaryDir", "shared binaryDir", "in-source binaryDir"],
)
def test_each_target_has_a_folder_of_its_own_and_its_presets_hold_there(project, binary_dir, folder):
    build = {"environment": {"FROM_BUILD": "yes"}}
    test = {"environment": {"FROM_TEST": "yes"}, "filter": {"exclude": {"name": "slow"}}}
    test |= {"output": {"outputJUnitFile": "elsewhere.xml"}}
    document = several("one", "the other", binary_dir=binary_dir, build=build, test=test)
    project.write({"CMakeLists.txt": ECHOES, "CMakePresets.json": document}).commit()
    for name in ("one", "the other"):
        assert shown(project, target=name) == name
        assert "FROM_BUILD=yes" in project.read(f"{folder.format(name)}/built-with.txt")
        assert "FROM_TEST=yes" in project.read(f".shipway/{name}/test.native.xml")
        assert project.steps(name)["test:native"]["tests"]["passed"] == 2
    assert shown(project, target="one") == "one"
    assert project.statuses("one") == CACHED
    assert project.git("status", "--porcelain") == ""


def test_a_test_presets_passthrough_arguments_hold_in_a_moved_folder(project):
    document = several("main", binary_dir=None, test={"execution": {"testPassthroughArguments": ["more"]}})
    document["testPresets"][0]["filter"] = {"include": {"name": "word"}}
    project.write({"CMakeLists.txt": ECHOES, "CMakePresets.json": document | {"version": 13}})
    assert shown(project) == "main more"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_spaces_in_the_path_and_the_name_split_nothing(tmp_path, generator):
    project = Project(tmp_path / "my prój")
    compiled(project, generator, "install(TARGETS show)", name="a b", binaryDir="out/${presetName}")
    assert shown(project, target="a b") == "1"
    assert list((project.root / ".shipway/a b/install/bin").glob("show*"))
    shown(project, target="a b")
    assert project.statuses("a b") == CACHED


def test_a_multi_config_build_tests_and_installs_the_build_presets_configuration(project):
    more = "install(TARGETS show DESTINATION $<CONFIG>)\ntarget_compile_definitions(show PRIVATE D=$<CONFIG:Debug>)"
    compiled(project, "Ninja Multi-Config", more, value="D")
    assert shown(project) == "0"
    assert os.listdir(project.root / ".shipway/main/install") == ["Release"]  # noqa: PTH208
    builder = {"name": "debug", "configurePreset": "main", "configuration": "Debug"}
    assert (
        shown(project.write({"CMakePresets.json": presets("Ninja Multi-Config") | {"buildPresets": [builder]}})) == "1"
    )
    assert os.listdir(project.root / ".shipway/main/install") == ["Debug"]  # noqa: PTH208


def test_the_install_tree_holds_nothing_of_an_earlier_run(project):
    lists = project.read("CMakeLists.txt")
    for name in ("old.h", "new.h"):
        project.write({name: "", "CMakeLists.txt": lists + f"install(FILES {name} DESTINATION .)\n"}).run("package")
        assert [path.name for path in (project.root / ".shipway/main/install").iterdir()] == [name]


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX shell")
@pytest.mark.parametrize("binary_dir", ["${sourceDir}/build/main", None], ids=["binaryDir", "no binaryDir"])
def test_plain_cmake_works_in_the_printed_environment(project, tmp_path, binary_dir):
    need("sh")
    (tmp_path / "an sdk's/include").mkdir(parents=True)
    (tmp_path / "an sdk's/include/sdk.h").write_text("#define VALUE 4\n")
    more = """
        find_path(SDK_INCLUDE sdk.h REQUIRED)
        target_include_directories(show PRIVATE ${SDK_INCLUDE})
        target_compile_definitions(show PRIVATE TENS=${TENS})
        set_tests_properties(show PROPERTIES PASS_REGULAR_EXPRESSION 24)
    """
    compiled(project, more=more, include="sdk.h", value="10 * TENS + VALUE", binaryDir=binary_dir)
    project.settings("""
        deps.sdk.url = "https://example.org/sdk.tgz"
        targets.main = { deps = ["sdk"], defines = { TENS = 2 }, env = { PLACE = "{deps.sdk}" } }
    """)
    variables = {"SHIPWAY_DEP_SDK": tmp_path / "an sdk's", "PATH": os.defpath, "GITHUB_TOKEN": "hush"}
    text = project.run("env", "--offline", **variables).out
    assert "hush" not in text
    folder = "build/main" if binary_dir else "build"
    script = text.replace("# Then: ", "") + f"cmake --build {folder}\nctest --test-dir {folder} --no-tests=error\n"
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(project.run("env", "--json", "--offline", **variables).out)["PLACE"] == str(tmp_path / "an sdk's")


def test_plain_cmake_goes_on_in_the_folder_that_shipway_built(project):
    shown(compiled(project))
    by_hand(project, "cmake", "--preset", "main")
    assert "Building" not in by_hand(project, "cmake", "--build", "build/main")
    assert "100% tests passed" in by_hand(project, "ctest", "--test-dir", "build/main")


def test_cmake_and_ninja_need_not_be_on_the_path(project, tmp_path):
    project.spawn("shipway", "test", python=sys.executable, PATH=tmp_path / "nothing")
    assert project.report()["status"] == "passed"
