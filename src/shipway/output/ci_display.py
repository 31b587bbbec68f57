"""Show a run inside CI: each step's log in a fold, its errors as annotations, and a summary."""

import contextlib
import dataclasses
import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from shipway.formats.report import Report, StepReport
from shipway.output.ci_services import Annotation, Service
from shipway.output.diagnostics import compiler_errors, failed_tests
from shipway.output.display import Display, encodable, has_run
from shipway.output.job_summary import job_summary
from shipway.system.text import printable

# GitHub shows no more annotations than this for one step of a job.
_MAX_ANNOTATIONS = 10
_FOLDED_BYTES = 8 << 20
_LINE_BYTES = 1 << 14


class CIDisplay(Display):
    def __init__(self, stream: TextIO, root: Path, service: Service) -> None:
        # Steps run side by side, so their output is shown only when they end, even under --verbose.
        super().__init__(stream, root, verbose=False)
        self._service = service
        checkout = Path(os.environ.get(service.checkout_variable) or root).resolve()
        self._checkout = checkout if root.is_relative_to(checkout) else root
        self._excerpts: dict[str, Sequence[str]] = {}
        self._shown: set[str] = set()

    def finished(self, step: StepReport, command: str | None = None, excerpt: Sequence[str] = ()) -> None:
        with self._mutex:
            self._fold(step)
            super().finished(step, command, excerpt)
            if step.status == "failed":
                self._annotate(step, self._root / _source_folder(command or ""))
                if excerpt:
                    self._excerpts[step.name] = excerpt

    def summary(self, report: Report, path: Path) -> None:
        # The log of a step that a timeout or a cancellation cut short is the one that people look for.
        for step in report.steps:
            if step.name not in self._shown:
                self._fold(step)
        super().summary(report, path)
        file = path.with_name("summary.md")
        try:
            rows = [self._artifact_cells(artifact) for artifact in report.artifacts]
            file.write_bytes(job_summary(report, rows, self._excerpts).encode())
            if command := self._service.publish(file, os.environ):
                self._command(command)
        except OSError as error:
            self.warn(f"The job summary was not written: {error.strerror}. Check {error.filename or 'the disk'}.")

    def warn(self, text: str) -> None:
        self._command(self._service.annotate(Annotation(text, "Shipway", level="warning")))

    def _command(self, line: str) -> None:
        with self._mutex:
            print(encodable(line, self._stream), file=self._stream, flush=True)

    def _fold(self, step: StepReport) -> None:
        self._shown.add(step.name)
        if not step.log or not has_run(step):
            return
        self._command(self._service.fold(f"{step.name}: log"))
        lines = _log_lines(self._root / step.log, _FOLDED_BYTES)
        while batch := list(itertools.islice(lines, 500)):
            self.say("\n".join(batch))
        self._command(self._service.end_of_fold)

    def _annotate(self, step: StepReport, source: Path) -> None:
        found: dict[Annotation, None] = {}
        if step.log:
            log = self._root / step.log
            has_failed_tests = step.tests and step.tests.failed
            tests = failed_tests(log.with_suffix(".xml"), step.name)
            for each in tests if has_failed_tests else compiler_errors(_log_lines(log), step.name):
                found[self._relative_to_checkout(each, source)] = None
                if len(found) == _MAX_ANNOTATIONS:
                    break
        for each in found or [Annotation(step.reason or "It failed.", step.name)]:
            self._command(self._service.annotate(each))

    def _relative_to_checkout(self, annotation: Annotation, source: Path) -> Annotation:
        """Make the file relative to the checkout. The services link to no other, so any other goes in the message."""
        if not annotation.file:
            return dataclasses.replace(annotation, line=None, column=None)
        with contextlib.suppress(OSError, ValueError):
            path = Path(os.path.normpath(source / annotation.file))
            if path.is_file():
                return dataclasses.replace(annotation, file=path.relative_to(self._checkout).as_posix())
        place = f"{annotation.file}:{annotation.line}" if annotation.line else annotation.file
        return Annotation(f"{place}: {annotation.message}", annotation.title)


def _source_folder(command: str) -> str:
    """Return a cmake or uv command's source folder, to which the paths in CMake's errors are relative."""
    with contextlib.suppress(ValueError):
        words = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
        for program, option in (("cmake", "-S"), ("uv", "build")):
            if words and Path(words[0]).stem == program and option in words[:-1]:
                return words[words.index(option) + 1]
    return "."


def _log_lines(log: Path, last_bytes: int | None = None) -> Iterator[str]:
    with contextlib.suppress(OSError), log.open("rb") as file:
        if last_bytes and (skipped := log.stat().st_size - last_bytes) > 0:
            file.seek(skipped)
            yield f"... The first {skipped} bytes are only in {log.name}."
        while line := file.readline(_LINE_BYTES):
            yield from printable(line.decode(errors="replace")).splitlines()
