"""A step is skipped only on proof, and gathering the proof never breaks it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.builds import CACHED, compiled, edit_unseen, recompiled, shown, wait_for
from support.project import need
from support.robustness import packaged
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="steps are observed on Linux only")


def outcome(project, *arguments, **variables):
    project.run("test", *arguments, **variables)
    return project.statuses()["own"]


def unobserved(project, *arguments):
    """Run Shipway where the kernel refuses to observe, as it does below another listener to system calls."""
    outer = step("outer", "os.execv(sys.argv[1], sys.argv[1:])", sys.executable, "-m", "shipway", *arguments)
    host = type(project)(project.root.with_name("host"))
    only_steps(host, outer + f'cwd = "{project.root}"\n').run("test", "--force")
    return host.read(".shipway/main/outer.log")


@pytest.mark.parametrize(
    ("code", "change", "named"),
    [
        ("open('data/a').read()", "echo 2 >data/a", "data/a"),
        ("os.stat('data/a')", "echo 22 >data/a", "data/a"),
        ("os.path.exists('data/b')", "touch data/b", "data/b"),
        ("os.listdir('data')", "touch data/b", "the list of files in"),
        ("os.path.exists('data/a')", "rm data/a", "data/a"),
        ("open('data/link').read()", "echo 2 >data/b; ln -sf b data/link", "data/link"),
        ("open('data/link').read()", "echo 2 >data/a", "data/link"),
        ("os.system('data/tool')", "echo : >>data/tool", "data/tool"),
        ("os.system('cd data && cat ../data/./a')", "echo 2 >data/a", "data/a"),
        ("os.open('a', 0, dir_fd=os.open('data', 0))", "echo 2 >data/a", "data/a"),
        ("os.system('d=$(mktemp -d); ln -s $PWD/data $d/l; cat $d/l/a; rm -r $d')", "echo 2 >data/a", "data/a"),
    ],
    ids=["read", "stat", "missed", "listed", "removed", "relinked", "linked", "run", "child", "dir_fd", "own link"],
)
@pytest.mark.parametrize("place", ["ignored", "outside"])
def test_what_a_step_used_reruns_it_and_is_named(project, tmp_path, place, code, change, named):
    folder = project.root if place == "ignored" else tmp_path / "elsewhere"
    prepare = "mkdir data; echo 1 >data/a; ln -s a data/link; echo '#!/bin/sh' >data/tool; chmod +x data/tool"
    folder.mkdir(exist_ok=True)
    subprocess.run(prepare, shell=True, cwd=folder, check=True)
    only_steps(project, step("own", code, cwd=str(folder))).write({".gitignore": "data\n", "README.md": ""}).commit()
    assert outcome(project) == "passed"
    assert outcome(project.write({"README.md": "Words.\n"})) == "cached"
    subprocess.run(change, shell=True, cwd=folder, check=True)
    assert named in project.run("plan", "--why").out
    assert [outcome(project), outcome(project)] == ["passed", "cached"]


def test_what_a_step_left_in_a_temporary_folder_is_no_input(project):
    code = "import tempfile; os.chdir(d := tempfile.mkdtemp()); print(d); Path('a').exists(); open('a', 'w')"
    assert outcome(only_steps(project, step("own", code))) == "passed"
    shutil.rmtree(project.read(".shipway/main/own.log").splitlines()[-1])
    assert outcome(project) == "cached"


@pytest.mark.parametrize("name", ["pytest-of-me/garbage-1/test_a0/file", "project/.nox"])
def test_what_pytest_clears_away_or_nox_adds_is_no_input(project, tmp_path, name):
    (path := tmp_path / name).mkdir(parents=True)
    assert outcome(only_steps(project, step("own", f"os.path.exists({str(path)!r})"))) == "passed"
    path.rmdir()
    assert outcome(project) == "cached"


def test_declared_inputs_do_not_hide_what_was_observed(project):
    only_steps(project, step("own", "open('b').read()", inputs=["a"])).write({"a": "1", "b": "1"})
    assert [outcome(project), outcome(project)] == ["passed", "cached"]
    assert outcome(project.write({"b": "2"})) == "passed"
    assert outcome(project.write({"a": "2"})) == "passed"


def test_a_step_that_is_always_run_is_not_observed(project):
    only_steps(project, step("own", "print(open('/proc/self/status').read())", always=True))
    assert [outcome(project), outcome(project)] == ["passed", "passed"]
    filters = next(line for line in Path("/proc/self/status").read_text().splitlines() if "Seccomp_filters" in line)
    assert filters in project.read(".shipway/main/own.log")
    assert project.report()["unobserved"] == {}


def test_always_on_a_target_or_a_package_reruns_its_steps(tmp_path):
    project = packaged(tmp_path / "library")
    project.settings('packages.c = { kind = "archive", always = true }\ntargets.main.packages = ["c"]')
    for always, expected in (("false", "cached"), ("true", "passed")):
        for _ in range(2):
            project.run("test", "--set", f"targets.main.always={always}")
        assert (project.statuses()["test:native"], project.statuses()["package:c"]) == (expected, "passed")


def test_without_proof_steps_run_and_unchanged_outputs_spare_the_later_ones(project):
    compiled(project, more="install(TARGETS show)").write({"data.txt": "1"})
    project.settings(
        'packages.c = { kind = "archive", has-tests = false }\n' + step("own", "pass", inputs=["data.txt"])
    )
    for _ in range(2):
        said = unobserved(project, "test")
    statuses = project.statuses()
    assert [statuses[name] for name in ("build", "test:native", "install")] == ["passed"] * 3
    assert (statuses["own"], statuses["package:c"], recompiled(project)) == ("cached", "cached", [])
    (line,) = [line for line in said.splitlines() if "not observed" in line]
    assert "build" in line and "own" not in line
    edit_unseen(project.root / "value.h", "1", "2")
    unobserved(project, "test")
    assert recompiled(project) == ["value.cpp"]


def test_a_build_that_was_made_unobserved_is_not_trusted_later(project):
    more = """
        add_custom_command(OUTPUT made.h COMMAND cat ${CMAKE_SOURCE_DIR}/value.h > made.h)
        target_sources(show PRIVATE made.h)
        target_include_directories(show PRIVATE ${CMAKE_BINARY_DIR})
    """
    unobserved(compiled(project, more=more, include="made.h"), "test")
    assert shown(project) == "1"
    edit_unseen(project.root / "value.h", "1", "2")
    assert shown(project) == "2"
    shown(project)
    assert project.statuses() == CACHED


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=["tcp", "unix"])
def test_a_step_that_asks_a_running_server_is_not_skipped(project, tmp_path, family):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(tmp_path / "s"))
        server.listen()
        code = f"import socket; socket.socket({int(family)}).connect({server.getsockname()!r})"
        only_steps(project, step("own", code))
        assert [outcome(project), outcome(project)] == ["passed", "passed"]
        assert "server that was running already" in project.report()["unobserved"]["own"]


def test_a_steps_own_server_is_observed_with_it(project):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    only_steps(project, step("own", code))
    assert [outcome(project), outcome(project)] == ["passed", "cached"]


def test_what_a_program_reads_through_wines_server_counts(project, tmp_path):
    need("wine")
    variables = {"WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    only_steps(project, '[steps.own]\nrun = ["wine", "cmd", "/c", "type", "a"]\n').write({"a": "1"})
    with subprocess.Popen(
        ["wine", "cmd"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables
    ) as keeper:
        keeper.stdout.readline()
        found = [outcome(project.write({"a": text}), **variables) for text in "112"]
        keeper.communicate(b"exit\n")
    assert found == ["passed", "cached", "passed"]


def test_a_process_left_running_can_still_open_files(project, tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    daemon = f"for i in $(seq 600); do [ -e {go} ] && break; sleep .1; done; cat {go} >{done}"
    only_steps(project, step("own", "os.system(sys.argv[1])", f"(setsid sh -c '{daemon}' >/dev/null 2>&1 &); sleep .2"))
    assert outcome(project) == "passed"
    (tmp_path / "soon").write_text("alive")
    (tmp_path / "soon").rename(go)
    wait_for(lambda: done.exists() and done.read_text() == "alive")


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_a_sanitized_test_passes_and_is_skipped_next_time(project, sanitizer):
    flags = f"-fsanitize={sanitizer}"
    compiled(project, more=f"target_compile_options(show PRIVATE {flags})\ntarget_link_options(show PRIVATE {flags})")
    assert shown(project) == shown(project) == "1"
    assert project.statuses() == CACHED


def test_a_step_may_trace_its_own_children(project):
    need("strace")
    only_steps(project, '[steps.own]\nrun = ["strace", "-o", "/dev/null", "cat", "a"]\n').write({"a": "1"})
    assert [outcome(project), outcome(project), outcome(project.write({"a": "2"}))] == ["passed", "cached", "passed"]


def test_a_step_under_a_fast_timer_passes(project):
    code = (
        "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)\n"
        "for _ in range(5000): os.stat('.')\n"
        "signal.setitimer(signal.ITIMER_REAL, 0)"
    )
    assert outcome(only_steps(project, step("own", code))) == "passed"


def test_a_step_ends_as_its_command_does(project):
    only_steps(project, step("own", "os.kill(os.getpid(), signal.SIGUSR1)")).run("test", code=1)
    assert f"killed by signal {int(signal.SIGUSR1)}" in project.steps()["own"]["reason"]


@pytest.mark.parametrize(
    ("table", "name"), [("targets.main", "build"), ("targets.main", "test:native"), ("packages.c", "package:c")]
)
def test_a_misspelt_input_is_reported_on_shipways_own_steps(tmp_path, table, name):
    project = packaged(tmp_path / "library")
    for _ in range(2):
        project.run("test", "--set", f'{table}.inputs=["scr"]')
    assert project.statuses()[name] == "passed"
    assert "`inputs` has scr, which matches no file" in project.steps()[name]["reason"]


def test_a_size_that_cmake_takes_without_opening_the_file_is_an_input(project):
    sizing = "file(SIZE ${CMAKE_SOURCE_DIR}/data size)\nadd_test(NAME small COMMAND test ${size} -lt 5)\n"
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + sizing, "data": "1"}).run("test")
    project.write({"data": "123456"}).run("test", code=1)
