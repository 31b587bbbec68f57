"""A rerun that is answered from file stamps is the ordinary one in all but time, and any change ends it."""

import json
import os
import shutil
import time
from unittest import mock

import pytest

from shipway.commands import build
from shipway.engine import stamps
from shipway.run.replay import run_lock
from shipway.system.locks import locked
from support.builds import presets, running
from support.server import Server
from support.steps import only_steps, step

NOXFILE = "import shipway.sessions\nshipway.sessions.register()\n"


def is_replayed(project, *arguments, **options):
    with mock.patch.object(build, "run_up_to", wraps=build.run_up_to) as ordinary:
        project.run("test", *arguments, **options)
    return not ordinary.called


def without_times(report):
    return report | {"steps": [step | {"seconds": 0, "started": 0} for step in report["steps"]]}


def rewrite_unseen(path, text):
    """With the size and the modification time that it had."""
    before = path.stat()
    assert len(text) == before.st_size
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def ready(project, tmp_path):
    (tmp_path / "sdk").mkdir()
    (tmp_path / "sdk/sdk.h").write_text("1")
    project.write({"data/one.txt": "1", "data/quiet/old.log": ""}).git("init")
    project.write({".git/info/exclude": "*.log\n"})
    (project.root / "linked").symlink_to(tmp_path / "sdk")
    (project.root / "data/empty").mkdir()
    make = step("make", "Path('made').write_text('1')", outputs=["made"], inputs=["."])
    only_steps(project, make, step("check", "", test=True))
    project.commit()
    project.run("test")
    return project


def test_it_leaves_what_the_ordinary_way_leaves(project):
    project.commit()
    project.run("test")
    (project.root / ".shipway/main/report.json").unlink()
    with mock.patch.object(build, "run_up_to", side_effect=AssertionError):
        said, report = project.run("test").out, project.report()
    for path in project.root.glob(".shipway/main/state/.stamps-*"):
        path.unlink()
    assert sorted(project.run("test").out.splitlines()) == sorted(said.splitlines())
    assert without_times(project.report()) == without_times(report)
    assert set(project.statuses().values()) == {"cached"}


CHANGES = {
    "an edit that keeps size and time": lambda root: rewrite_unseen(root / "data/one.txt", "2"),
    "a mode": lambda root: (root / "data/one.txt").chmod(0o755),
    "a removed file": lambda root: (root / "data/one.txt").unlink(),
    "a new file in an empty folder": lambda root: (root / "data/empty/new").write_text(""),
    "a new file beside ignored ones": lambda root: (root / "data/quiet/new").write_text(""),
    "a file that is no longer ignored": lambda root: (root / ".git/info/exclude").write_text(""),
    "a file behind a link": lambda root: rewrite_unseen(root.parent / "sdk/sdk.h", "2"),
    "a new file behind a link": lambda root: (root.parent / "sdk/new.h").write_text(""),
    "a damaged output": lambda root: rewrite_unseen(root / "made", "2"),
    "a lost result": lambda root: (root / ".shipway/main/check.xml").unlink(),
    "a lost record": lambda root: (root / ".shipway/main/state/check.json").unlink(),
}


def test_every_change_runs_its_steps(ready):
    for name, change in CHANGES.items():
        assert is_replayed(ready), name
        change(ready.root)
        assert not is_replayed(ready), name
        assert any(step["status"] == "passed" or step["spared"] == "restored" for step in ready.steps().values()), name


def test_another_environment_or_command_line_is_another_run(ready):
    assert not is_replayed(ready, "--force")
    assert not is_replayed(ready, "--force")
    assert not is_replayed(ready, CXXFLAGS="-O0-and-secret")
    assert ready.statuses() == {"make": "passed", "check": "passed"}
    assert is_replayed(ready, CXXFLAGS="-O0-and-secret", OLDPWD="/elsewhere")
    assert not any(b"and-secret" in path.read_bytes() for path in ready.root.glob(".shipway/main/state/.*"))


def test_the_report_follows_the_commit_the_tags_and_the_index(ready):
    commit = ready.commit()
    ready.run("test")
    assert (ready.report()["commit"], ready.report()["dirty"]) == (commit, False)
    ready.git("tag", "v7.0.0")
    ready.run("test")
    assert ready.report()["version"] == "7.0.0"
    time.sleep(0.03)
    assert is_replayed(ready)
    ready.git("rm", "--cached", "data/one.txt")
    ready.run("test")
    assert ready.report()["dirty"]


def test_the_report_follows_attributes_above_the_project(project, tmp_path):
    project.write({"dos.txt": b"a\r\n"})
    (outer := type(project)(tmp_path).write({".gitignore": "cache/"})).commit()
    os.utime(project.root / "dos.txt", (1, 1))
    project.run("test")
    assert is_replayed(project)
    assert not project.report()["dirty"]
    outer.write({".gitattributes": "*.txt text\n"})
    project.run("test")
    assert project.report()["dirty"]


def test_a_dep_is_still_checked_and_marked_as_used(project, cache):
    with Server({"/model.bin": b"weights"}) as server:
        project.settings(f'[models.small]\nurl = "{server.url("/model.bin")}"\n').run("test")
        (manifest,) = cache.glob("trees/small-*.json")
        os.utime(manifest, (0, 0))
        assert is_replayed(project)
        assert manifest.stat().st_mtime > 0
        (model := manifest.with_suffix("") / "model.bin").chmod(0o644)
        rewrite_unseen(model, "damaged")
        assert not is_replayed(project)
    assert model.read_text() == "weights"


def test_a_failure_leaves_none(project):
    only_steps(project, step("bad", "exit(1)")).run("test", code=1)
    assert not list(project.root.glob(".shipway/main/state/.stamps-*"))


def test_in_ci_it_still_writes_the_job_summary(project, tmp_path):
    only_steps(project, step("good", "")).run("test", GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=tmp_path / "1.md")
    assert is_replayed(project, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=tmp_path / "2.md")
    assert "good" in (tmp_path / "2.md").read_text()


def test_an_environment_script_runs_once_in_every_run(project, tmp_path):
    project.write({"env.sh": f"echo ran >> {tmp_path}/runs\n"}).settings('[targets.main]\nenv-scripts = [["env.sh"]]\n')
    assert not is_replayed(project)
    assert not is_replayed(project)
    assert (tmp_path / "runs").read_text() == "ran\nran\n"


def test_a_damaged_or_copied_record_is_not_used(ready, tmp_path):
    copy = type(ready)(shutil.copytree(ready.root, tmp_path / "copy", symlinks=True))
    assert not is_replayed(copy)
    (record,) = ready.root.glob(".shipway/main/state/.stamps-*")
    record.write_bytes(record.read_bytes().replace(b"(linux-", b"(lunix-"))
    assert "lunix" not in ready.run("test").out


def test_it_waits_for_another_run(ready):
    ready.spawn("shipway", "test")
    with locked(run_lock(ready.root / ".shipway/main")), running(ready, "test") as run:
        assert b"Waiting for another run" in run.stdout.readline()


def test_an_unchanged_session_imports_no_planner_and_a_new_preset_is_listed(project):
    project.write({"noxfile.py": NOXFILE}).spawn("nox", "-s", "main", PYTHONPROFILEIMPORTTIME=1)
    again = project.spawn("nox", "-s", "main", PYTHONPROFILEIMPORTTIME=1)
    assert "main: passed" in again.out
    assert "shipway.run.replay" in again.err
    assert "shipway.plan" not in again.err
    project.write({"CMakeUserPresets.json": presets(name="mine")})
    listed = json.loads(project.spawn("nox", "-l", "--json", "-t", "cpu", PYTHONPROFILEIMPORTTIME=1).out)
    assert {each["name"] for each in listed} == {"main", "mine"}


def test_a_new_program_on_path_ends_it(project, tmp_path):
    (tmp_path / "bin").mkdir()
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    only_steps(project, '[steps.check]\nrun = ["true"]\n').run("test", PATH=path)
    assert is_replayed(project, PATH=path)
    (tmp_path / "bin/true").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bin/true").chmod(0o755)
    project.run("test", PATH=path, code=1)


def test_where_times_prove_nothing_the_content_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "TRUSTED_SIZE", 1 << 20)
    (file := tmp_path / "file").write_text("1")
    frozen = {str(file): file.stat()}
    stamps.save(record := tmp_path / "record", [str(file)], stamps.start(), "answer")
    real = os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: frozen.get(path) or real(path, **options))
    assert stamps.recall(record) == "answer"
    file.write_text("2")
    assert stamps.recall(record) is None


def test_a_file_that_changes_while_the_answer_is_worked_out_leaves_no_list(tmp_path):
    since = stamps.start()
    (tmp_path / "file").write_text("1")
    stamps.save(tmp_path / "record", [str(tmp_path / "file")], since, "answer")
    assert not (tmp_path / "record").exists()
