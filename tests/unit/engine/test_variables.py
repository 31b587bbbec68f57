"""A variable is either in a step's key or absent from its environment."""

import pytest

from shipway.system.environment import Exports, extend
from support.steps import only_steps, step

SHOW = "print('value:', os.environ.get(sys.argv[1]))"


def seen(project, **variables):
    project.run("test", **variables)
    return project.statuses()["own"], project.read(".shipway/main/own.log").split("value:")[-1].strip()


def test_a_runs_number_neither_reaches_a_step_nor_reruns_it(project):
    only_steps(project, step("own", SHOW, "GITHUB_RUN_NUMBER", inputs=[]))
    assert [seen(project, GITHUB_RUN_NUMBER=each) for each in "12"] == [("passed", "None"), ("cached", "None")]


@pytest.mark.parametrize("asked", ["GITHUB_RUN_NUMBER", "GITHUB_RUN_*"])
def test_a_step_that_asks_for_it_gets_it_and_reruns(project, asked):
    only_steps(project, step("own", SHOW, "GITHUB_RUN_NUMBER", inputs=[], **{"pass-env": [asked]}))
    found = [seen(project, GITHUB_RUN_NUMBER=each) for each in "112"]
    assert found == [("passed", "1"), ("cached", "1"), ("passed", "2")]


def test_a_failure_that_names_a_withheld_variable_says_how_to_get_it(project):
    only_steps(project, step("own", "os.environ[sys.argv[1]]", "BUILD_NUMBER")).run("test", code=1, BUILD_NUMBER=7)
    assert "List it in `pass-env`" in project.steps()["own"]["reason"]


def test_a_declared_variable_counts_whatever_its_name(project):
    for value in "ab":
        only_steps(project, step("own", SHOW, "PROMPT", inputs=[], env={"PROMPT": value}))
        assert seen(project) == ("passed", value)


@pytest.mark.parametrize(("own", "expected"), [("-O2x", "-O2 -O2x"), ("-O2 -g", "-O2 -g"), ("-O2", "-O2")])
def test_a_deps_flag_is_left_out_only_if_the_users_flags_start_with_that_very_flag(own, expected):
    environment = {"CFLAGS": own}
    extend(environment, Exports(variables={"CFLAGS": "-O2"}))
    assert environment == {"CFLAGS": expected}
