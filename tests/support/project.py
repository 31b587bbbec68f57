"""A small real CMake project in a temporary folder, and Shipway run on it."""

import contextlib
import ctypes
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from shipway import cli

REPOSITORY = Path(__file__).parents[2]

PRESETS = {
    "version": 6,
    "configurePresets": [{"name": "main", "generator": "Ninja", "binaryDir": "${sourceDir}/build/main"}],
}
# Needs no compiler, so a run takes a fraction of a second.
WITHOUT_COMPILER = """
    cmake_minimum_required(VERSION 3.25)
    project(demo VERSION 1.2.3 LANGUAGES NONE)
    enable_testing()
    add_test(NAME passes COMMAND ${CMAKE_COMMAND} -E true)
"""


def need(*programs):
    """Skip where a system program is missing. Under .ci/run, any skip is a failure."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def is_wine():
    return sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Project:
    shares_results = False
    """Tests compare two checkouts to see that both build the same bytes, so each has its own results unless asked."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """Text is dedented, and a dict is written as JSON."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return self

    def settings(self, text):
        return self.write({"shipway.toml": text})

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def git(self, *arguments):
        need("git")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always"]
        command = ["git", *identity, "-c", "init.defaultBranch=main", *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("init")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A commit")
        return self.git("rev-parse", "HEAD")

    def run(self, *arguments, code=0, **variables):
        """Run the `shipway` command in this process, and expect that exit code unless it is None."""
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.root),
            mock.patch.dict(os.environ, self._variables(variables)),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            result = Run(cli.main(list(map(str, arguments))), out.getvalue(), err.getvalue())
        return _checked(result, code)

    def spawn(self, module, *arguments, code=0, python=sys.executable, **variables):
        """Run `python -m module` (shipway, nox, invoke) as a process of its own."""
        done = subprocess.run(
            [python, "-m", module, *map(str, arguments)],
            cwd=self.root,
            env=os.environ | self._variables(variables),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        return _checked(Run(done.returncode, done.stdout, done.stderr), code)

    def _variables(self, given):
        results = os.environ.get("SHIPWAY_RESULTS_CACHE")
        if results and not self.shares_results:  # Beside the test's folder, which Wine lists.
            own = Path(results).parents[1] / "results" / str(zlib.crc32(os.fsencode(self.root)))
            given = {"SHIPWAY_RESULTS_CACHE": own} | given
        return {name: str(value) for name, value in given.items()}

    def report(self, target="main"):
        return json.loads(self.read(f".shipway/{target}/report.json"))

    def steps(self, target="main"):
        return {step["name"]: step for step in self.report(target)["steps"]}

    def statuses(self, target="main"):
        return {name: step["status"] for name, step in self.steps(target).items()}


def _checked(result, code):
    assert "Shipway itself failed" not in result.text, result.text
    assert "Traceback" not in result.err, result.text
    assert code is None or result.code == code, result.text
    return result
