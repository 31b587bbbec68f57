"""Signals, time limits and `kill -9`."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.builds import running, wait_for
from support.library import library
from support.robustness import ARCHIVE, artifacts, is_alive, packaged, seeds
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# Each ignores SIGTERM: a child, one in a session of its own, and an orphan in a process group of its own.
STUBBORN = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def stay(name):
    Path(sys.argv[1], name).write_text(str(os.getpid()))
    time.sleep(100)
    os._exit(0)
if not os.fork(): stay("child")
if not os.fork(): os.setsid(); stay("session")
if not (middle := os.fork()):
    os.setpgid(0, 0)
    if not os.fork(): stay("orphan")
    os._exit(0)
os.waitpid(middle, 0)
stay("parent")
"""


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "timeout"])
def test_the_whole_tree_ends_and_the_report_is_written(project, tmp_path, ending):
    (pids := tmp_path / "pids").mkdir()
    only_steps(project, step("stay", STUBBORN, pids, **{"timeout": 2} if ending == "timeout" else {}))
    with running(project, "test") as run:
        wait_for(lambda: sum(bool(path.read_text()) for path in pids.iterdir()) == 4)
        if ending != "timeout":
            run.send_signal(getattr(signal, ending))
        run.communicate()
    assert run.returncode == (1 if ending == "timeout" else 128 + getattr(signal, ending))
    assert [path.name for path in pids.iterdir() if is_alive(int(path.read_text()))] == []
    assert project.statuses() == {"stay": "failed"}


def test_after_a_kill_at_any_moment_the_next_run_gives_the_clean_artifacts(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPWAY_RESULTS", "none")
    project = packaged(tmp_path / "answer")
    source = project.read("src/answer.c")
    versions = [source, source.replace("NO_ANSWER", "NO_REPLY")]
    clean, lengths = [], []
    for version in versions:
        for name in (".shipway", "build"):
            shutil.rmtree(project.root / name, ignore_errors=True)
        project.write({"src/answer.c": version}).run("package")
        clean.append(artifacts(project))
    assert clean[0] != clean[1]
    current = 1

    def edit_and_maybe_start_over(is_first_run):
        nonlocal current
        current = 1 - current
        project.write({"src/answer.c": versions[current]})
        for name in (".shipway", "build") if is_first_run else ():
            shutil.rmtree(project.root / name)

    for is_first_run in (False, True):
        edit_and_maybe_start_over(is_first_run)
        lines = project.run("package", "--verbose").out.splitlines()
        lengths.append(max(index for index, line in enumerate(lines) if line.endswith(": started")) + 1)

    for seed in seeds("KILL_SEEDS", 2):
        chance, is_first_run = random.Random(seed), seed % 3 == 0
        edit_and_maybe_start_over(is_first_run)
        # Counted in lines of output, a moment falls within the run however busy the machine is.
        with running(project, "package", "--verbose") as run:
            for _ in range(chance.randint(1, lengths[is_first_run])):
                line = run.stdout.readline()
            time.sleep(chance.random() * 0.03)
        print(f"seed {seed}: exit code {run.returncode} after {line}")
        project.run("package")
        assert artifacts(project) == clean[current], f"seed {seed}"


@pytest.mark.skipif(sys.platform != "linux", reason="relies on observing")
def test_after_a_kill_while_storing_or_restoring_every_checkout_gets_the_clean_artifacts(
    tmp_path, monkeypatch, common_results
):
    def checkout(name):
        return library(tmp_path / name).settings(ARCHIVE)

    def files_in(*folders):
        return sum(len(names) for folder in folders for _, _, names in os.walk(folder))

    monkeypatch.setenv("SHIPWAY_RESULTS", str(tmp_path / "whole"))
    (first := checkout("first")).run("test")
    clean, most = artifacts(first), files_in(tmp_path / "whole")
    for seed in seeds("KILL_SEEDS", 2):
        chance, is_storing, project = random.Random(seed), seed % 2, checkout(f"killed-{seed}")
        monkeypatch.setenv("SHIPWAY_RESULTS", str(shared := tmp_path / (f"shared-{seed}" if is_storing else "whole")))
        monkeypatch.setenv("SHIPWAY_RESULTS_CACHE", str(local := tmp_path / f"local-{seed}"))
        # Either way the local store fills, so its size tells how far the run has come.
        moment = chance.randint(1, most // 2 if not is_storing else most - 1)
        with running(project, "test") as run:
            while run.poll() is None and files_in(local) < moment:
                time.sleep(0.0005)
        assert run.returncode == -signal.SIGKILL, f"seed {seed}"
        for each in (checkout(f"next-{seed}"), project):
            assert "warning" not in each.run("test").text, f"seed {seed}"
            assert artifacts(each) == clean, f"seed {seed}"
        assert files_in(shared) >= most


def test_a_linker_that_outlives_the_kill_does_not_write_into_the_next_run(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPWAY_RESULTS", "none")
    project = packaged(tmp_path / "answer")
    (linker := tmp_path / "linker").write_text(f"""#!/bin/sh
        case "$*" in *-shared*) if rm {tmp_path}/hang 2>/dev/null; then
            echo $$ > {tmp_path}/pid
            until [ -e {tmp_path}/go ]; do sleep 0.05; done
            echo spoilt > libanswer.so.1.0.0; exit
        fi;; esac
        exec "$@"
    """)
    linker.chmod(0o755)
    command = ("package", "--define", f"CMAKE_C_LINKER_LAUNCHER={linker}")
    project.run(*command)
    clean, library = artifacts(project), project.root / "build/main/libanswer.so.1.0.0"
    built = library.read_bytes()
    library.unlink()
    (tmp_path / "hang").touch()
    try:
        with running(project, *command):
            wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        pid = int((tmp_path / "pid").read_text())
        assert is_alive(pid)
        project.run(*command)
    finally:
        (tmp_path / "go").touch()
    wait_for(lambda: not is_alive(pid))
    assert (artifacts(project), library.read_bytes()) == (clean, built)

    # One that nobody could end, such as a compile server's.
    library.write_text("spoilt")
    project.run(*command)
    assert (artifacts(project), library.read_bytes()) == (clean, built)


@pytest.mark.parametrize("difference", [{"started": 1.0}, {"root": "/another/checkout"}], ids=["reused", "copied"])
def test_a_process_that_only_has_a_listed_number_is_left_alone(project, difference):
    only_steps(project, step("nothing", "pass"))
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=project.root, start_new_session=True) as other:
        entry = {"root": str(project.root), "pid": other.pid, "started": time.time()}
        project.write({".shipway/.main.programs": json.dumps([entry | difference])}).run("test")
        assert other.poll() is None
        project.write({".shipway/.main.programs": json.dumps([entry])}).run("test")
        assert other.poll() is not None
