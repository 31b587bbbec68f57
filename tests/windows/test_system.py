"""Variables, programs, batch files and process trees, as Windows has them."""

import json
import os
import sys

import psutil
import pytest

from shipway.errors import ShipwayError
from shipway.system import process
from shipway.system.environment import EnvironmentSpec, Exports, compose, merged
from shipway.system.files import write_atomically
from support.builds import wait_for
from support.project import is_wine


def test_names_that_differ_in_case_are_one_variable(tmp_path):
    exports = merged([Exports(paths={"Path": ["b"]}), Exports(paths={"PATH": ["a"]})])
    assert compose({"path": "c", "Mode": "1"}, EnvironmentSpec(variables={"mode": "2"}), [exports]) == {
        "PATH": "a;b;c",
        "MODE": "2",
    }
    command = [sys.executable, "-c", "import os; print(os.environ['MODE'])"]
    for first, second in (("MODE", "Mode"), ("Mode", "MODE")):
        environment = {**os.environ, first: "old", second: "new"}
        assert process.capture(command, cwd=tmp_path, environment=environment).output.strip() == "new"


def test_a_token_is_withheld_and_granted_however_the_settings_spell_it():
    assert compose({"FEED_TOKEN": "x"}, EnvironmentSpec(), [], secrets=["feed_token"]) == {}
    assert compose({"FEED_TOKEN": "x"}, EnvironmentSpec(credentials=["Feed_Token"]), [], ["feed_token"]) == {
        "FEED_TOKEN": "x"
    }


def test_a_program_is_found_on_the_given_path_and_not_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("tool.exe", "bin/tool", "bin/tool.bat"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    assert process.find_program("tool", {"Path": f'"{tmp_path / "bin"}"'}, tmp_path) == str(tmp_path / "bin/tool.bat")
    assert process.find_program("./tool", {}, tmp_path) == str(tmp_path / "tool.exe")
    assert process.find_program("tool", {}, tmp_path) is None


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path, monkeypatch):
    (path := tmp_path / "record").write_bytes(b"old")
    with path.open("rb") as reader:
        monkeypatch.setattr("time.sleep", lambda seconds: reader.close())
        write_atomically(path, b"new")
        assert reader.closed
    assert path.read_bytes() == b"new"


@pytest.fixture
def echo(tmp_path):
    path = tmp_path / "R&D (x86)" / "echo words.bat"
    path.parent.mkdir()
    path.write_text(f'@"{sys.executable}" -S -c "import json, sys; print(json.dumps(sys.argv[1:]))" %*\n')
    return str(path)


def test_a_batch_file_gets_its_arguments_unchanged(echo, tmp_path):
    arguments = ["two words", "a&b", "", "x|y>z", "^!", "-Dk=v;w", "C:\\a b\\", 'say "hi" & go', "\u2603"]
    arguments += [] if is_wine() else ["100%"]  # Wine's cmd expands twice, and so drops a percent sign.
    assert json.loads(process.capture([echo, *arguments], cwd=tmp_path).output) == arguments


@pytest.mark.parametrize(("argument", "message"), [("50%path%", "%path%"), ("a\nb", "line break")])
def test_an_argument_that_cmd_would_alter_is_refused(echo, tmp_path, argument, message):
    with pytest.raises(ShipwayError, match=message):
        process.capture([echo, argument], cwd=tmp_path)


def test_stopping_a_program_reaches_a_grandchild_whose_parent_has_ended(tmp_path):
    (tmp_path / "tree.py").write_text(
        "import subprocess, sys, time\n"
        "if sys.argv[1] == 'top':\n"
        "    subprocess.run([sys.executable, __file__, 'middle']); print('ended', flush=True)\n"
        "if sys.argv[1] == 'middle':\n"
        "    sys.exit(print(subprocess.Popen([sys.executable, __file__, 'orphan']).pid, flush=True))\n"
        "time.sleep(300)\n"
    )
    printed, orphans = bytearray(), []

    def stop_once_orphaned(piece):
        printed.extend(piece)
        if b"ended" in printed and not orphans:
            orphans.append(psutil.Process(int(printed.split()[0])))
            process.stop_all()

    try:
        with pytest.raises(ShipwayError, match="interrupted"):
            command = [sys.executable, "tree.py", "top"]
            process.run(command, cwd=tmp_path, environment=os.environ, output=stop_once_orphaned)
    finally:
        process.allow_starting()
    wait_for(lambda: not orphans[0].is_running())
