"""Show a run as plain lines, for logs and pipes."""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from shipway.formats.report import Artifact, Report, StepReport, verdict
from shipway.output.ci_services import service_of, without_commands
from shipway.output.streams import surviving_errors
from shipway.system.secrets import masked
from shipway.system.text import listed, printable, size_text


class Display:
    def __init__(self, stream: TextIO, root: Path, verbose: bool) -> None:
        self._stream = surviving_errors(stream)
        self._root = root
        self.shown_root = root
        """The folder where the user will find the logs and artifacts. A run in a clean copy brings them back there."""
        self.repeating: Sequence[str] = ()
        """The command that repeats a step, if --only and its name are added."""
        self.shows_skipped = True
        self._verbose = verbose
        self._mutex = threading.RLock()
        self._partial_lines: dict[str, bytes] = {}

    def begin(self, title: str) -> None:
        self.say(title)

    def started(self, step: str) -> None:
        if self._verbose:
            self.say(f"{step}: started")

    def output(self, step: str, piece: bytes) -> None:
        if not self._verbose:
            return
        *lines, rest = (self._partial_lines.get(step, b"") + piece).split(b"\n")
        if len(rest) > 1 << 16:
            lines, rest = [*lines, rest], b""
        self._partial_lines[step] = rest
        if lines:
            text = printable(b"\n".join(lines).decode(errors="replace") + "\n")
            self.say("\n".join(f"{step} | {line}" for line in text.splitlines()))

    def progress(self, step: str, label: str, done: int, total: int | None) -> None:
        """Show a step's progress. This does nothing here, because only a terminal has room for it."""

    def finished(self, step: StepReport, command: str | None = None, excerpt: Sequence[str] = ()) -> None:
        if step.status == "cached" and not (self.shows_skipped or step.spared):
            return
        if self._partial_lines.get(step.name):
            self.output(step.name, b"\n")
        lines = [f"{step.name}: {step.outcome}" + (f" in {step.seconds:.1f} s" if has_run(step) else "")]
        if step.tests:
            lines[0] += f" ({step.tests})"
        if step.status == "blocked":
            lines[0] += f". {step.reason}"
        elif step.reason:
            lines += [f"  {line}" for line in step.reason.splitlines()]
        if step.status == "failed":
            from shipway.system.process import quote  # An unchanged rerun should not load it.

            lines += [f"  command: {command}"] if command else []
            lines += [f"    | {line}" for line in excerpt]
            lines += [f"  log: {self._path_for_user(step.log)}"] if step.log else []
            lines += [f"  repeat it alone: {quote([*self.repeating, '--only', step.name])}"] if self.repeating else []
        self.say("\n".join(lines), step.status)

    def end(self) -> None:
        """Tell the display that no more steps will run."""

    def summary(self, report: Report, path: Path) -> None:
        for artifact in report.artifacts:
            self.say("artifact: " + ", ".join(self._artifact_cells(artifact)))
        if report.artifacts and report.cpu:
            self.say(f"oldest processor: {report.cpu}")
        if cache := report.compiler_cache:
            self.say(f"compiler cache: {cache}")
            for warning in cache.warnings:
                self.warn(warning)
        for line in savings(report):
            self.say(line)
        if report.unobserved:
            steps, reasons = ", ".join(report.unobserved), "; ".join(dict.fromkeys(report.unobserved.values()))
            self.say(f"not observed ({reasons}), so run every time unless `inputs` is given: {steps}")
        self.say(self._verdict(report, path), report.status)

    def warn(self, text: str) -> None:
        self.say(f"warning: {text}", "not-run")

    def say(self, text: str, status: str = "") -> None:
        with self._mutex:
            print(encodable(as_text(text), self._stream), file=self._stream, flush=True)

    def _artifact_cells(self, artifact: Artifact) -> tuple[str, str, str]:
        size = size_text((self._root / artifact.path).stat().st_size)
        return self._path_for_user(artifact.path), size, verdict(artifact.tested, artifact.audit, artifact.evidence)

    def _verdict(self, report: Report, path: Path) -> str:
        remarks = [
            f"{word}: {', '.join(names)}"
            for word, names in (
                ("failed", [step.name for step in report.steps if step.status == "failed"]),
                ("not run", [step.name for step in report.steps if step.status == "not-run"]),
                ("overridden", report.overrides),
            )
            if names
        ]
        detail = f" ({'; '.join(remarks)})" if remarks else ""
        return f"{report.target}: {report.status}{detail}. Report: {self._path_for_user(str(path))}"

    def _path_for_user(self, path: str) -> str:
        """Return the path relative to the current folder if it is inside that, and in full otherwise."""
        full = self.shown_root / path
        return str(full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full)


def as_text(text: str) -> str:
    """Mask secrets, and make sure that neither a terminal nor a CI service takes any of the text for a command."""
    text = masked(text)
    return without_commands(text) if service_of(os.environ) else printable(text)


def savings(report: Report) -> list[str]:
    """Say what was restored, and what that has spared."""
    lines = []
    if restored := [step.name for step in report.steps if step.spared == "restored"]:
        saved = sum(max(step.saved - step.seconds, 0) for step in report.steps if step.spared == "restored")
        lines.append(f"restored, which saved {saved:.1f} s of work: {listed(restored, 8)}")
    if unneeded := [step.name for step in report.steps if step.spared == "not needed"]:
        lines.append(f"not needed: {', '.join(unneeded)}. `shipway build` brings the build folder up to date.")
    return lines


def has_run(step: StepReport) -> bool:
    return step.status in ("passed", "failed")


def step_cells(step: StepReport) -> tuple[str, str, str, str]:
    """Return a step's name, status, time and test counts, for a row of a table."""
    return step.name, step.outcome, f"{step.seconds:.1f} s" if has_run(step) else "", str(step.tests or "")


def encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def choose_display(root: Path, verbose: bool, stream: TextIO | None = None) -> Display:
    stream = stream or sys.stdout
    if service := service_of(os.environ):
        from shipway.output.ci_display import CIDisplay

        return CIDisplay(stream, root, service)
    if stream.isatty() and os.environ.get("TERM") != "dumb":
        from shipway.output.terminal import TerminalDisplay

        return TerminalDisplay(stream, root, verbose)
    return Display(stream, root, verbose)


def say(text: str) -> None:
    """Print a message that belongs to no step."""
    Display(sys.stdout, Path(), verbose=False).say(text)


def say_list(title: str, lines: Sequence[str]) -> None:
    """Print the lines below the title, or nothing if there are none."""
    if lines:
        say("\n".join([title, *(f"  - {line}" for line in lines)]))
