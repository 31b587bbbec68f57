"""Follow a page of the manual as its reader would: write its files, and run its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.project import REPOSITORY, Run

_BLOCK = re.compile(
    r"(?ms)^(?:(?P<verb>Add to |Replace )?`(?P<file>[\w./-]+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)^```"
)
_IDENTITY = {f"GIT_{who}_{what}": "test@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def _blocks(page):
    return _BLOCK.finditer((REPOSITORY / "docs" / page).read_text(encoding="utf-8"))


def files(page):
    """The files that a page gives, as they are at its end."""
    texts = {}
    for block in _blocks(page):
        if name := block["file"]:
            texts[name] = (texts.get(name, "") + "\n" if block["verb"] == "Add to " else "") + block["text"]
    return texts


class Reader:
    """Goes through a page in order, and stops after a command so that a test can look at the outcome.

    A block under "`NAME`:", "Replace `NAME`:" or "Add to `NAME`:" is a file. Each line of an `sh` block is a
    command, which has to succeed unless its comment says "fails". A `text` block is part of the last command's output.
    """

    def __init__(self, page, project):
        self.project = project
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = os.environ | _IDENTITY | {"PATH": path}
        self._evaluated = []
        self._commands = self._follow(page)

    def until(self, command):
        """Go on to the next command that starts with these words, and return what it printed."""
        for line, run in self._commands:
            if line.startswith(command):
                return run.text
        raise AssertionError(f"The rest of the page has no command {command}")

    def finish(self):
        for _ in self._commands:
            pass

    def _follow(self, page):
        run = Run(0, "", "")
        for block in _blocks(page):
            if block["file"]:
                before = self.project.read(block["file"]) + "\n" if block["verb"] == "Add to " else ""
                self.project.write({block["file"]: before + block["text"]})
                continue
            assert block["language"] in ("sh", "text"), f"No test would use this block of {page}:\n{block[0]}"
            for line in block["text"].splitlines():
                if block["language"] == "text":
                    assert line in run.text
                else:
                    run = self._run(line)
                    yield line, run

    def _run(self, line):
        command = ["sh", "-ec", "\n".join([*self._evaluated, line])]
        done = subprocess.run(command, cwd=self.project.root, env=self.environment, capture_output=True, text=True)
        if line.startswith("eval "):  # Its variables stay in the reader's shell.
            self._evaluated.append(line)
        run = Run(done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in run.err, f"{line}\n{run.text}"
        assert bool(run.code) == bool(re.search(r"#.*\bfails\b", line)), f"{line}\n{run.text}"
        return run
