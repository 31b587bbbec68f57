"""ctest's exit code is not the verdict."""

from xml.etree import ElementTree

import pytest

from support.builds import CACHED, by_hand, edit_unseen, presets
from support.project import need

HEAD = "cmake_minimum_required(VERSION 3.25)\nproject(demo LANGUAGES NONE)\n"
SKIPS = """
    enable_testing()
    add_test(NAME skips COMMAND ${CMAKE_COMMAND} -E false)
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
    add_test(NAME disabled COMMAND ${CMAKE_COMMAND} -E true)
    set_tests_properties(disabled PROPERTIES DISABLED ON)
"""


def counts(project):
    tests = project.steps()["test:native"]["tests"]
    return tests["passed"], tests["failed"], tests["skipped"]


def failures(project):
    cases = ElementTree.parse(project.root / ".shipway/main/test.native.xml").iter("testcase")
    return [case.get("name") for case in cases if case.find("failure") is not None]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [("", "No tests were found"), ("enable_testing()", "No tests were found"), (SKIPS, "All 2 tests were skipped")],
    ids=["testing not enabled", "no tests", "all skipped"],
)
def test_a_step_in_which_no_test_passed_fails_unless_the_target_has_none(project, rules, cause):
    project.write({"CMakeLists.txt": HEAD + rules})
    assert cause in project.run("test", code=1).out
    assert failures(project) == ["test:native"]
    project.settings("has-tests = false\n").run("test")
    assert counts(project)[0] == 0
    project.run("test", "--set", "has-tests=true", code=1)


def test_a_failure_is_never_cached(project, tmp_path):
    rule = f"add_test(NAME flaky COMMAND ${{CMAKE_COMMAND}} -E chdir {tmp_path}/there ${{CMAKE_COMMAND}} -E true)\n"
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + rule})
    for _ in range(2):
        project.run("test", code=1)
        assert project.statuses()["test:native"] == "failed"
        assert (counts(project), failures(project)) == ((1, 1, 0), ["flaky"])
    (tmp_path / "there").mkdir()
    project.run("test")
    assert project.statuses() == CACHED | {"test:native": "passed"}
    (tmp_path / "there").rmdir()
    project.run("test", "--force", "--only", "test:native", code=1)
    project.run("test", code=1)


def test_a_missing_program_is_a_failure_in_the_junit_file_too(project):
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + "add_test(NAME gone COMMAND ./gone)\n"})
    project.run("test", code=1)
    assert counts(project) == (1, 1, 0)
    assert failures(project)


@pytest.mark.parametrize("ignored", [False, True], ids=["tracked", "ignored by git"])
def test_a_change_to_a_data_file_is_noticed(project, ignored):
    rule = "add_test(NAME same COMMAND ${CMAKE_COMMAND} -E compare_files a.txt b.txt WORKING_DIRECTORY ../..)\n"
    files = {"a.txt": "1", "b.txt": "1", ".gitignore": "a.txt" * ignored}
    project.write(files | {"CMakeLists.txt": project.read("CMakeLists.txt") + rule}).commit()
    project.run("test")
    edit_unseen(project.root / "a.txt", "1", "2")
    project.run("test", code=1)
    assert failures(project) == ["same"]


def test_a_change_to_a_test_preset_a_setting_or_a_variable_is_noticed(project):
    rule = """
        add_test(NAME clean COMMAND ${CMAKE_COMMAND} -E environment)
        set_tests_properties(clean PROPERTIES FAIL_REGULAR_EXPRESSION "MOOD=bad")
    """
    tests = {"name": "main", "configurePreset": "main"}
    good = {"CMakePresets.json": presets() | {"testPresets": [tests]}}
    project.write(good | {"CMakeLists.txt": project.read("CMakeLists.txt") + rule}).settings("[targets.main]\n")
    project.run("test")
    project.run("test", code=1, MOOD="bad")
    project.run("test")
    project.run("test", "--set", "targets.main.env.MOOD=bad", code=1)
    project.run("test")
    project.write({"CMakePresets.json": presets() | {"testPresets": [tests | {"environment": {"MOOD": "bad"}}]}})
    project.run("test", code=1)


def google_test(project, registration, source):
    need("c++")
    lists = """
        cmake_minimum_required(VERSION 3.25)
        project(demo LANGUAGES CXX)
        enable_testing()
        find_package(GTest)
        if(NOT GTest_FOUND)
          message(FATAL_ERROR "GoogleTest is missing")
        endif()
        include(GoogleTest)
        add_executable(tests tests.cpp)
        target_link_libraries(tests GTest::gtest_main)
        if(WHEN)
          gtest_discover_tests(tests DISCOVERY_MODE ${WHEN})
        else()
          add_test(NAME tests COMMAND tests)
        endif()
    """
    project.write({"CMakeLists.txt": lists, "tests.cpp": "#include <gtest/gtest.h>\n" + source})
    project.write({"CMakePresets.json": presets(cacheVariables={"WHEN": registration})})
    if "GoogleTest is missing" in project.run("build", code=None, GTEST_FILTER="Suite.Good").out:
        pytest.skip("needs GoogleTest")


@pytest.mark.parametrize("registration", ["", "POST_BUILD", "PRE_TEST"], ids=lambda name: name or "add_test")
def test_gtest_filter_holds_for_one_run_only(project, registration):
    google_test(project, registration, "TEST(Suite, Good) {}\nTEST(Suite, Bad) { FAIL(); }\n")
    project.run("test", code=None, GTEST_FILTER="Suite.Good")
    assert project.statuses()["build"] == "cached"
    project.run("test", code=1)
    assert counts(project)[1] == 1
    if registration == "PRE_TEST":
        for listing in project.root.glob("build/main/*_tests.cmake"):
            listing.unlink()
        by_hand(project, "ctest", "--test-dir", "build/main", GTEST_FILTER="Suite.Good")
        project.run("test", code=1)
    if not registration:
        project.run("test", GTEST_FILTER="Suite.Good")
        assert "no test passed" in project.run("test", code=1, GTEST_FILTER="Nothing").out


def test_a_google_test_program_that_skips_all_its_tests_has_passed_none(project):
    source = """
        class Gpu : public testing::TestWithParam<int> {};
        TEST_P(Gpu, Works) { GTEST_SKIP() << "no device"; }
        INSTANTIATE_TEST_SUITE_P(Sizes, Gpu, testing::Range(0, 50));
    """
    google_test(project, "", source)
    assert "no test passed" in project.run("test", code=1).out
