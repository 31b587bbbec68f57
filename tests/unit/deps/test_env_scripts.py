"""A target's `env-scripts`: batch files on Windows, and shell scripts elsewhere."""

import json
import os

import pytest

from shipway.deps.sourcing import changes
from shipway.system.environment import EnvironmentSpec, Exports, compose
from support.project import is_wine
from support.steps import step

WINDOWS = os.name == "nt"
SUFFIX = ".bat" if WINDOWS else ".sh"
STEP = "fetch:env.scripts"


@pytest.fixture
def scripted(project, tmp_path):
    """Gives the project scripts, and steps that save their environment outside it."""

    def write(*scripts, arguments=(), more=""):
        names = [f"R&D tools/env {index}{SUFFIX}" for index in range(len(scripts))]
        project.write({name: f"{script[WINDOWS]}\n" for name, script in zip(names, scripts, strict=True)})
        entries = json.dumps([[name, *arguments] for name in names])
        return project.settings(f"[targets.main]\npresets = []\nenv-scripts = {entries}\n{look('look')}{more}")

    def look(name, **settings):
        code = "import json; Path(sys.argv[1]).write_text(json.dumps(dict(os.environ)))"
        return step(name, code, tmp_path / f"{name}.json", inputs=[], **settings)

    write.look = look
    write.seen = lambda name="look": json.loads((tmp_path / f"{name}.json").read_text())
    return write


def test_each_script_builds_on_the_one_before_and_steps_get_the_result(scripted):
    first = ("export SDK=one; unset GONE; cd /; set -eux", "set Sdk=one\nset GONE=\ncd \\")
    second = ('export BOTH="$SDK ${GONE-}two" PATH="/a:$PATH:/z"', "set BOTH=%SDK% two\nset Path=/a;%PATH%;/z")
    scripted(first, second).run("test", GONE="here")
    seen = scripted.seen()
    folders = seen["PATH"].split(os.pathsep)
    assert (seen["SDK"], seen["BOTH"], folders[0], folders[-1]) == ("one", "one two", "/a", "/z")
    assert not {"GONE", "__SHIPWAY_SCRIPT"} & seen.keys()


def test_arguments_arrive_unchanged_with_placeholders_filled(scripted):
    script = ('export A="$1" B="$2" C="$3" D="$4"', 'set "A=%~1"\nset "B=%~2"\nset "C=%~3"\nset "D=%~4"')
    odd = "a & ^b" if is_wine() else "a & ^b 5%"  # Wine's cmd expands twice, and so drops a percent sign.
    scripted(script, arguments=["{target}", odd, "$x 'é☃'", "k=v"]).run("test")
    assert [scripted.seen()[name] for name in "ABCD"] == ["main", odd, "$x 'é☃'", "k=v"]


def test_a_value_of_several_lines_is_not_taken_for_variables(scripted):
    scripted(("export LINES_TOO='a\nB=c'", "set OTHER=1")).run("test", TEXT="x\nY=z")
    seen = scripted.seen()
    assert (seen["TEXT"], seen.get("LINES_TOO")) == ("x\nY=z", None if WINDOWS else "a\nB=c")
    assert not {"B", "Y"} & seen.keys()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (("echo no SDK; return 3", "echo no SDK\nexit /b 3"), "failed with code 3"),
        (("echo no SDK; exit 4", "echo no SDK\nexit 4"), "failed with code 4"),
        (("echo no SDK; set -e; false; export A=1", "echo no SDK\ncmd /c exit 1"), "failed with code 1"),
        (("echo no SDK; exit 0; export A=1", "echo no SDK\nexit 0\nset A=1"), "ended its shell"),
    ],
    ids=["returns", "exits", "command", "exits-with-0"],
)
def test_a_script_that_fails_blocks_the_build_and_is_quoted(scripted, script, message):
    project = scripted(script)
    project.run("test", code=1)
    assert project.statuses() == {STEP: "failed", "look": "blocked"}
    reason = project.steps()[STEP]["reason"]
    assert f"env 0{SUFFIX} {message}" in reason and "no SDK" in reason


def test_a_missing_script_is_named_and_one_for_another_host_is_passed_over(project):
    other = "env.sh" if WINDOWS else "env.cmd"
    project.settings(f'targets.main.env-scripts = ["{other}", "gone{SUFFIX}"]\n').run("build", code=1)
    assert f"script gone{SUFFIX} does not exist" in project.steps()[STEP]["reason"]


def test_steps_rerun_when_a_value_changes_and_not_when_a_token_or_a_comment_does(scripted):
    statuses = []
    for mode, token in ("a1", "a2", "b2"):
        script = (f"export MODE={mode} HF_TOKEN={token} # {token}", f"set MODE={mode}\nset HF_TOKEN={token}")
        (project := scripted(script)).run("test")
        statuses.append(project.statuses()["look"])
    assert statuses == ["passed", "cached", "passed"]


def test_credentials_reach_neither_the_script_nor_steps_that_do_not_name_them(scripted):
    script = ('export COPY="x$GH_TOKEN" HF_TOKEN=1 FEED=2', "set COPY=x%GH_TOKEN%\nset HF_TOKEN=1\nset FEED=2")
    scripted(script, more=scripted.look("upload", credentials=["FEED"])).run("test", GH_TOKEN="mine")
    assert [scripted.seen().get(name) for name in ("COPY", "HF_TOKEN", "FEED")] == ["x", None, None]
    assert [scripted.seen("upload").get(name) for name in ("HF_TOKEN", "FEED")] == [None, "2"]


@pytest.mark.parametrize("code", [0, 1])
def test_no_value_is_shown_or_stored_even_when_the_script_traces_itself(scripted, tmp_path, code):
    script = (f"set -x; export KEY=hunter2; return {code}", f"echo on\nset KEY=hunter2\nexit /b {code}")
    result = scripted(script).run("test", "--verbose", code=code)
    holders = {path.name for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()}
    assert "hunter2" not in result.text
    assert holders - {"look.json"} == {f"env 0{SUFFIX}"}


@pytest.mark.parametrize(
    ("name", "before", "after", "expected"),
    [
        ("PATH", "a:b", "x:a:b:y", "x:dep:a:b:y"),
        ("PATH", "a::b", "b:a:b", "b:dep:a"),
        ("CMAKE_PREFIX_PATH", None, "x:", "x:dep"),
        ("CXXFLAGS", "-O2", "-g -O2 -O0", "-g dep -O2 -O0"),
        ("CXXFLAGS", "-O2", "-O20", "-O20"),
        ("CXXFLAGS", None, "-g", "-g dep"),
        ("CUDA_PATH", "old", "new", "new"),
    ],
)
def test_what_a_script_adds_combines_with_what_a_dep_adds(name, before, after, expected):
    base, changed = ({name: text.replace(":", os.pathsep)} if text else {} for text in (before, after))
    dep = Exports({name: "dep"}) if name.endswith("FLAGS") else Exports(paths={name: ["dep"]})
    assert compose(base, EnvironmentSpec(), [dep, changes(base, changed)]) == {name: expected.replace(":", os.pathsep)}


def test_a_scripts_loader_path_does_not_reach_the_test_of_a_package():
    script = Exports({"GTEST_FILTER": "x"}, {"LD_LIBRARY_PATH": ["build"]}, ambient=True)
    assert compose({}, EnvironmentSpec(isolated=True, runs_tests=True), [script]) == {"GTEST_FILTER": "x"}
    assert compose({}, EnvironmentSpec(), [script]) == {"LD_LIBRARY_PATH": "build"}


@pytest.mark.parametrize(
    ("own", "expected"), [("-I/opt/x2", "-I/opt/x -I/opt/x2"), ("-I/opt/x -g", "-I/opt/x -g"), ("-I/opt/x", "-I/opt/x")]
)
def test_an_exported_flag_is_left_out_only_if_the_users_flags_start_with_that_whole_word(own, expected):
    assert compose({"CFLAGS": own}, EnvironmentSpec(), [Exports({"CFLAGS": "-I/opt/x"})]) == {"CFLAGS": expected}
