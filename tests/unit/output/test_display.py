import contextlib
import os
import re
import signal
import sys
import time

import pytest

from shipway.system import process
from shipway.system.text import printable
from support.builds import running, wait_for
from support.server import Server
from support.steps import only_steps, step

WAIT = "print('[3/4] compiling', flush=True)\nwhile not os.path.exists(sys.argv[1]): time.sleep(0.01)"
posix = pytest.mark.skipif(os.name == "nt", reason="needs a pty")


@contextlib.contextmanager
def on_a_terminal(project, *arguments, hangup="SIG_DFL"):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "PYTHONUTF8": "1"}
    environment.pop("NO_COLOR", None)
    # An ignored signal is inherited, and these tests may themselves run under nohup.
    before = signal.signal(signal.SIGHUP, signal.Handlers[hangup])
    with running(project, *arguments, stdout=theirs, stderr=theirs, env=environment) as run:
        signal.signal(signal.SIGHUP, before)
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as screen:
            yield run, screen


def read_until(screen, *patterns):
    seen = b""
    with contextlib.suppress(OSError):
        while piece := screen.read(1 << 16):
            seen += piece
            if patterns and all(re.search(each, printable(seen.decode(errors="replace"))) for each in patterns):
                break
    return seen.decode(errors="replace")


def test_a_pipe_gets_plain_lines(project):
    assert re.fullmatch(
        r"demo 1\.2\.3: main .*\n(\S+: passed in [\d.]+ s.*\n){4}main: passed\. Report: \S+report\.html\n",
        project.run("test").out,
    )
    assert "test:native: cached (1 passed)\n" in project.run("test").out


def test_a_failure_shows_the_command_the_first_error_and_the_log(project):
    code = "print('noise\\n' * 200 + '\\x1b[31ma.cpp:1: err' + 'or: the cause\\n' + 'echo\\n' * 200 + 'END'); exit(2)"
    out = only_steps(project, step("bad", code)).run("test", code=1).out
    for part in ("exited with code 2", "  command: ", "    | a.cpp:1: error: the cause\n", "    | END\n"):
        assert part in out
    assert len(out.splitlines()) < 40 and "\x1b" not in out
    assert project.read(re.search(r"log: (.*)", out)[1]).count("noise\n") == 200


def test_output_is_shown_only_when_verbose(project):
    only_steps(project, step("talk", "sys.stdout.buffer.write(b'caf' + bytes([233]))"))
    assert "caf" not in project.run("test").out
    assert "talk | caf\ufffd" in project.run("test", "--verbose", "--force").out


def test_a_slow_reader_loses_none_of_a_programs_output(tmp_path):
    pieces = []

    def slowly(piece):
        pieces.append(piece)
        (tmp_path / "read").touch()
        time.sleep(0.7 if len(pieces) == 1 else 0)

    code = "import os\nos.write(1, b'first ')\nwhile not os.path.exists('read'): pass\nos.write(1, b'last')"
    process.run([sys.executable, "-S", "-c", code], cwd=tmp_path, environment=os.environ, output=slowly)
    assert b"".join(pieces) == b"first last"


@posix
def test_a_terminal_gets_live_progress_download_bars_and_a_table(project, tmp_path):
    def in_two_halves(exchange):
        exchange.reply(200, bytes(4_000_000), cut=2_000_000)
        wait_for((tmp_path / "go").exists)
        exchange.wfile.write(bytes(2_000_000))

    with Server({"/model.bin": in_two_halves}) as server:
        model = f'[models.small]\nurl = "{server.url("/model.bin")}"\n'
        project.settings(model + step("work", WAIT, tmp_path / "go", timeout=30))
        with on_a_terminal(project, "test") as (run, screen):
            live = read_until(screen, r"work .*━.*\[3/4\] compiling", r"fetch:small .*━.* of 4\.0 MB")
            (tmp_path / "go").touch()
            rest = read_until(screen)
            assert run.wait() == 0, printable(live + rest)[-3000:]
    assert " of 4.0 MB" in live
    assert re.search(r"(?s)Step +Status +Time +Tests.*test:native +passed +[\d.]+ s +1 passed", printable(rest))
    assert "\x1b[?25h" in rest, "the cursor is shown again"


@posix
def test_a_terminal_that_goes_away_still_leaves_a_report(project, tmp_path):
    with on_a_terminal(only_steps(project, step("work", WAIT, tmp_path / "never")), "test") as (run, screen):
        read_until(screen, "compiling")
        screen.close()
        run.send_signal(signal.SIGHUP)
        assert run.wait(timeout=60) == 129
    assert project.statuses() == {"work": "failed"}


@posix
def test_a_run_under_nohup_outlives_its_terminal(project, tmp_path):
    only_steps(project, step("work", WAIT, tmp_path / "go"))
    with on_a_terminal(project, "test", hangup="SIG_IGN") as (run, screen):
        read_until(screen, "compiling")
        screen.close()
        run.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
        assert run.wait(timeout=60) == 0
    assert project.statuses() == {"work": "passed"}


def test_a_closed_pipe_does_not_fail_the_run(project, tmp_path):
    with running(only_steps(project, step("work", WAIT, tmp_path / "go")), "test") as run:
        run.stdout.readline()
        run.stdout.close()
        (tmp_path / "go").touch()
        assert run.wait() == 0
    assert project.statuses() == {"work": "passed"}
