"""A test preset's arguments make ctest do what `ctest --preset` does."""

import json

import pytest

from support.presets import TOOLS, read, run, write

TESTS = """
foreach(name unit_a unit_b gpu_a slow-b prepare uses_data tidy)
  add_test(${name} "@CMAKE@" -E true)
endforeach()
if(CTEST_CONFIGURATION_TYPE STREQUAL Release)
  add_test(release_only "@CMAKE@" -E true)
endif()
set_tests_properties(unit_a unit_b PROPERTIES LABELS unit)
set_tests_properties(gpu_a slow-b PROPERTIES LABELS gpu)
set_tests_properties(prepare PROPERTIES FIXTURES_SETUP data)
set_tests_properties(uses_data PROPERTIES FIXTURES_REQUIRED data)
set_tests_properties(tidy PROPERTIES FIXTURES_CLEANUP data)
"""
ALL = "unit_a unit_b gpu_a slow-b prepare uses_data tidy"


def both_ways(source, fields, *options, parent=None, **variables):
    """What ctest does given the preset, and given its arguments."""
    (source / "CTestTestfile.cmake").write_text(TESTS.replace("@CMAKE@", (TOOLS / "cmake").as_posix()))
    (source / "index.txt").write_text("2,3\n")
    write(
        source,
        configurePresets=[{"name": "c", "binaryDir": "."}],
        testPresets=[
            {"name": "base", "configurePreset": "c", **(parent or {})},
            {"name": "gpu", "inherits": "base", **fields},
        ],
    )
    arguments = read(source, **variables).test["gpu"].arguments
    return [run("ctest", source, *options, *each, **variables) for each in (["--preset=gpu"], arguments)]


def selected(source, fields, parent=None):
    results = both_ways(source, fields, "--show-only=json-v1", parent=parent)
    theirs, ours = (json.loads(each.stdout)["tests"] for each in results)
    assert ours == theirs
    return " ".join(test["name"] for test in ours)


@pytest.mark.parametrize(
    ("chosen", "names"),
    [
        ({}, ALL),
        ({"include": {"name": "_a$"}}, "unit_a gpu_a"),
        ({"include": {"name": "-b"}}, "slow-b"),
        ({"include": {"label": "${presetName}"}, "exclude": {"name": "slow"}}, "gpu_a"),
        ({"exclude": {"label": "unit|gpu"}}, "prepare uses_data tidy"),
        ({"include": {"index": {"start": 1, "end": 3, "stride": 2, "specificTests": [4]}}}, "unit_a gpu_a slow-b"),
        ({"include": {"index": {"end": 2}}}, "unit_a unit_b"),
        ({"include": {"index": {"start": 50}}}, ""),
        ({"include": {"index": "${sourceDir}/index.txt"}}, "unit_b gpu_a"),
        ({"include": {"name": "gpu", "index": {"end": 1}, "useUnion": True}}, "unit_a gpu_a"),
        ({"include": {"name": "uses"}}, "prepare uses_data tidy"),
        ({"include": {"name": "uses"}, "exclude": {"fixtures": {"any": "data"}}}, "uses_data"),
        ({"include": {"name": "uses"}, "exclude": {"fixtures": {"setup": "data"}}}, "uses_data tidy"),
        ({"include": {"name": "uses"}, "exclude": {"fixtures": {"cleanup": "data"}}}, "prepare uses_data"),
    ],
)
def test_a_filter_selects_the_same_tests(tmp_path, chosen, names):
    assert selected(tmp_path, {"filter": chosen}) == names


def test_a_filter_is_merged_with_the_inherited_one(tmp_path):
    parent = {"filter": {"include": {"label": "unit|gpu", "name": "_a"}, "exclude": {"name": "slow"}}}

    assert selected(tmp_path, {"filter": {"include": {"name": "b$"}}}, parent) == "unit_b"


def test_the_configuration_selects_tests_too(tmp_path):
    assert selected(tmp_path, {"configuration": "Release"}) == f"{ALL} release_only"


def test_unknown_keys_under_filter_and_execution_are_passed_over(tmp_path):
    note = {"note": {"any": "thing"}}
    fields = {
        "filter": {
            "include": {"index": {"end": 1, "file": "x"}, **note},
            "exclude": {"fixtures": note, **note},
            **note,
        },
        "execution": {"repeat": {"mode": "until-pass", "count": 2, **note}, **note},
    }

    assert selected(tmp_path, fields) == "unit_a"


@pytest.mark.parametrize(
    ("action", "variables"),
    [("error", {}), ("ignore", {}), ("error", {"CTEST_NO_TESTS_ACTION": "ignore"})],
)
def test_finding_no_tests_ends_the_same_way(tmp_path, action, variables):
    fields = {"filter": {"include": {"name": "none"}}, "execution": {"noTestsAction": action}}

    theirs, ours = both_ways(tmp_path, fields, **variables)

    assert ours.returncode == theirs.returncode


def test_ctest_accepts_the_option_for_every_field(tmp_path):
    output = {
        **dict.fromkeys(("shortProgress", "outputOnFailure"), True),
        **dict.fromkeys(("labelSummary", "subprojectSummary"), False),
        **dict.fromkeys(("maxPassedTestOutputSize", "maxFailedTestOutputSize", "maxTestNameWidth"), 50),
        "verbosity": "verbose",
        "outputLogFile": "log.txt",
        "testOutputTruncation": "middle",
    }
    execution = {
        **dict.fromkeys(("stopOnFailure", "enableFailover", "interactiveDebugging", "scheduleRandom"), True),
        "jobs": "",
        "testLoad": 0,
        "timeout": 77,
        "repeat": {"mode": "until-fail", "count": 2},
        "testPassthroughArguments": ["--extra"],
    }
    fields = {"output": output, "execution": execution, "overwriteConfigurationFile": ["Site=here"]}

    for result in both_ways(tmp_path, fields | {"filter": {"include": {"name": "gpu"}}}):
        assert result.returncode == 0, result.stderr
        assert result.stdout.count('"true" "--extra"') == 2
        assert "timeout computed to be: 77" in result.stdout
