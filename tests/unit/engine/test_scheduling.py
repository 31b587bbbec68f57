import json
import os
import re
import signal
from xml.etree import ElementTree

import psutil
import pytest

from support.builds import running, wait_for
from support.project import WITHOUT_COMPILER
from support.server import Server
from support.steps import only_steps, step

MEET = """
Path(sys.argv[1]).touch()
while not all(map(os.path.exists, sys.argv[2:])): time.sleep(0.01)
"""
SLEEP = "Path(sys.argv[1] + '.new').write_text(str(os.getpid())); os.rename(sys.argv[1] + '.new', sys.argv[1]); "
SLEEP += "time.sleep(120)"
posix = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


def problems(project, name):
    return [
        each.get("message") for each in ElementTree.parse(project.root / f".shipway/main/{name}.xml").iter("failure")
    ]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_independent_steps_run_side_by_side(project, tmp_path):
    marks = [tmp_path / name for name in "abc"]
    only_steps(project, *(step(mark.name, MEET, mark, *marks, timeout=30) for mark in marks)).run("test", "--jobs", 3)
    assert project.statuses() == dict.fromkeys("abc", "passed")


def test_no_more_steps_run_at_once_than_jobs_allows(project, tmp_path):
    (tmp_path / "busy").mkdir()
    code = "me = Path(sys.argv[1]); me.touch(); time.sleep(0.1); print('of', len(os.listdir(me.parent))); me.unlink()"
    only_steps(project, *(step(name, code, tmp_path / "busy" / name) for name in "abcd")).run("test", "--jobs", 2)
    counts = {re.search(r"(?m)^of (\d+)", project.read(f".shipway/main/{name}.log"))[1] for name in "abcd"}
    assert counts <= {"1", "2"}


def test_a_model_downloads_beside_the_build(project, tmp_path):
    def after_the_build(exchange):
        wait_for((project.root / ".shipway/main/install.log").exists)
        exchange.serve(b"weights")

    with Server({"/model.bin": after_the_build}) as server:
        project.settings(f'[models.small]\nurl = "{server.url("/model.bin")}"\n').run("test", "--jobs", 2)
    assert set(project.statuses().values()) == {"passed"}


def test_a_failure_blocks_only_what_depends_on_it(project):
    steps = step("bad", "exit(3)"), step("next", "", after=["bad"]), step("last", "", after=["next"], test=True)
    only_steps(project, *steps, step("apart", "")).run("test", "--jobs", 1, code=1)
    assert project.statuses() == {"bad": "failed", "next": "blocked", "last": "blocked", "apart": "passed"}
    assert project.report()["status"] == "failed"
    assert problems(project, "last") == ["It needs bad, which failed."]


def test_a_step_that_runs_past_its_limit_is_ended_and_reported(project):
    only_steps(project, step("slow", "time.sleep(120)", test=True, timeout=0.2), step("apart", "")).run("test", code=1)
    assert project.statuses() == {"slow": "failed", "apart": "passed"}
    assert "time limit" in problems(project, "slow")[0]


@posix
@pytest.mark.parametrize(("module", "arguments"), [("shipway", ["test"]), ("nox", ["-s", "main"])])
def test_sigterm_ends_the_steps_and_leaves_a_report_and_junit(project, tmp_path, module, arguments):
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN); " * (module == "shipway") + SLEEP
    only_steps(project, step("slow", stubborn, tmp_path / "pid", test=True), step("next", "", after=["slow"]))
    project.write({"noxfile.py": "import shipway.sessions\nshipway.sessions.register()\n"})
    with running(project, *arguments, module=module) as run:
        wait_for((tmp_path / "pid").exists)
        run.send_signal(signal.SIGTERM)
        assert b"Traceback" not in run.communicate()[0]
        assert run.returncode == (143 if module == "shipway" else 130)
    assert project.statuses() == {"slow": "failed", "next": "blocked"}
    assert problems(project, "slow") == ["The run was interrupted."]
    assert is_gone(int((tmp_path / "pid").read_text()))


@posix
def test_a_step_that_exits_politely_when_interrupted_has_not_passed(project, tmp_path):
    polite = "signal.signal(signal.SIGTERM, lambda *_: os._exit(0)); " + SLEEP
    with running(only_steps(project, step("polite", polite, tmp_path / "pid", test=True)), "test") as run:
        wait_for((tmp_path / "pid").exists)
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    assert (project.report()["status"], project.statuses()) == ("failed", {"polite": "failed"})


def test_a_configure_error_leaves_a_report_and_no_green_junit_of_an_earlier_run(project):
    project.run("test")
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + "nonsense("}).run("test", code=1)
    assert project.statuses() == dict.fromkeys(["build", "test:native", "install"], "blocked") | {"configure": "failed"}
    assert problems(project, "test.native") == ["It needs configure, which failed."]
    assert "CMake Error" in project.read(project.steps()["configure"]["log"])


def test_plan_prints_every_command_and_runs_downloads_and_writes_nothing(project, tmp_path):
    with Server({"/sdk.tgz": b""}) as server:
        dep = f'[deps.sdk]\nurl = "{server.url("/sdk.tgz")}"\n'
        project.settings(dep + step("mark", "Path('ran').touch()", "{deps.sdk}", before=["build"])).commit()
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
        text, data = project.run("plan").out, json.loads(project.run("plan", "--json").out)
        assert project.run("test", "--dry-run").out == text
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    assert server.requests == []
    names = [each["name"] for each in data["targets"][0]["steps"]]
    assert names == ["fetch:sdk", "configure", "mark", "build", "test:native", "install"]
    for words in ("$ cmake --preset main", "$ cmake --build", "$ ctest", "$ cmake --install", "{deps.sdk}"):
        assert words in text
