"""`develop`, `run`, `--filter`, and the shell's completion."""

import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.library import library
from support.project import need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses a POSIX terminal, and relies on observing")

WHEEL = 'packages.python = { kind = "wheel", path = "python", sdist = false }\n'
SHOW = ("python", "-c", "import answer; print(answer.get(), getattr(answer, 'more', ''))")
SETUPTOOLS = {
    "python/pyproject.toml": '[project]\nname = "answer"\nversion = "1.0.0"\n',
    "python/setup.py": """
        from setuptools import Extension, setup
        setup(packages=["answer"], ext_modules=[Extension("answer._answer", ["module.c"], libraries=["answer"])])
    """,
}


def edit(project, name, old, new):
    assert old in project.read(name)
    project.write({name: project.read(name).replace(old, new)})


@pytest.mark.parametrize("files", [{}, SETUPTOOLS], ids=["scikit-build-core", "setuptools"])
def test_each_edit_shows_in_the_next_run(tmp_path, warm_cache, files):
    project = library(tmp_path / "answer").settings(WHEEL).write(files)
    python = project.run("develop").out.splitlines()[0].split()[-1]
    assert subprocess.check_output([python, *SHOW[1:]], cwd=project.root, text=True).split() == ["42"]
    (added := next(Path(python).parents[1].glob("lib/*/site-packages")) / "mine.py").touch()

    edit(project, "python/answer/__init__.py", "import get", "import get\nmore = 'edited'")
    said = project.spawn("shipway", "run", "--", *SHOW)
    assert said.out.split() == ["42", "edited"] and "develop:python" not in said.err
    edit(project, "src/answer.c", "42", "43")
    assert project.spawn("shipway", "run", "--", *SHOW).out.split()[0] == "43"
    assert "1 failed" in project.spawn("shipway", "run", "pytest", "-q", "python/tests", code=1).out
    edit(project, "python/module.c", "answer())", "answer() + 1)")
    assert project.spawn("shipway", "run", "--", *SHOW).out.split()[0] == "44"
    assert added.exists()
    assert str(added.parent) in project.spawn("shipway", "run", "--", "pip", "--version").out
    project.run("build")
    assert (project.root / ".shipway/main/develop.python.log").exists()


def test_run_builds_what_was_restored_and_passes_on_the_terminal_and_the_exit_code(tmp_path, common_results):
    library(tmp_path / "first").run("test")
    project = library(tmp_path / "second")
    project.run("test")
    assert not (project.root / "build").exists()
    project.spawn("shipway", "run", "--", "{build}/check")
    said = project.spawn("shipway", "run", "--", "echo", "--to={target}", 'print(f"{target}")')
    assert said.out == '--to=main print(f"{target}")\n'
    project.spawn("shipway", "run", "check", code=1, NO_ANSWER="1")
    project.spawn("shipway", "run", "--", "sh", "-c", "kill -SEGV $$", code=139)
    project.write({"tasks.py": "from shipway.tasks import namespace\n"})
    assert project.spawn("invoke", "run", "--", "sh", "-c", 'echo "$0"; exit 7', "a  b", code=7).out == "a  b\n"
    ours, theirs = pty.openpty()
    script = "test -t 0 && test -t 1 && trap '' INT && kill -INT $PPID && read line && exit $line"
    os.write(ours, b"5\n")
    command = [sys.executable, "-m", "shipway", "run", "--", "sh", "-c", script]
    assert subprocess.call(command, cwd=project.root, stdin=theirs, stdout=theirs) == 5
    assert "makes no wheel" in project.run("develop", code=2).err
    assert "needs a command" in project.run("run", code=2).err
    assert "nothing was not found" in project.run("run", "nothing", code=1).err


def test_a_filter_narrows_ctest_and_pytest_and_marks_nothing_as_tested(tmp_path, warm_cache):
    project = library(tmp_path / "answer").settings(WHEEL)
    edit(project, "CMakeLists.txt", "enable_testing()", "enable_testing()\nadd_test(NAME broken COMMAND false)")
    more = "import pytest\n@pytest.mark.parametrize('n', ['{check} or', 'b'])\ndef test_more(n):\n    assert n != 'b'\n"
    project.write({"python/tests/test_more.py": more})

    def counts(text, code=0):
        project.run("test", "--filter", text, code=code)
        assert not any(artifact["tested"] for artifact in project.report()["artifacts"])
        return {name: step["tests"]["passed"] for name, step in project.steps().items() if step["tests"]}

    assert counts("check") == {"test:native": 1, "test:python": 1}
    assert "since --filter left tests out" in project.read(".shipway/main/report.html")
    assert counts("[{check} or") == {"test:native": 0, "test:python": 1}
    assert counts("no such", code=1) == {"test:native": 0, "test:python": 0}
    said = project.run("test", "--define", "A=b c", code=1).out
    repeat = next(line.partition("alone: ")[2] for line in said.splitlines() if line.endswith("test:native"))
    assert repeat == "shipway test --target main '--define=A=b c' --only test:native"
    project.run(*shlex.split(repeat)[1:], code=1)
    assert project.statuses()["test:native"] == "failed" and "package:python" not in project.steps()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("shipway dev", "develop"),
        ("shipway completion z", "zsh"),
        ("shipway test --fil", "--filter"),
        ("shipway run --target m", "main"),
        ("shipway test --only inst", "install"),
    ],
)
def test_bash_completes_tasks_options_targets_and_steps(project, line, expected):
    need("bash")
    script = f"""
        eval "$(shipway completion bash)"
        COMP_LINE={line!r} COMP_POINT={len(line)} $(complete -p shipway | awk '{{print $(NF-1)}}') shipway
        echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], cwd=project.root, env=environment, text=True).split() == [
        expected
    ]


def test_version_prints_only_the_version(project):
    assert project.run("version").out == "1.2.3\n"


def test_quick_tests_run_before_packaging(tmp_path):
    project = library(tmp_path / "answer").settings('packages.c.kind = "archive"')
    project.run("test", "--jobs", "1")
    steps = project.steps()
    assert steps["test:native"]["started"] < steps["install"]["started"] < steps["package:c"]["started"]
