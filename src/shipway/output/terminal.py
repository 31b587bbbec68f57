"""Show a run on a terminal: live progress, download bars and a closing table."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from shipway.formats.report import Report, StepReport
from shipway.output.display import Display, as_text, encodable, step_cells
from shipway.system.text import printable, size_text

_STYLES = {"passed": "green", "cached": "cyan", "failed": "red", "blocked": "dim", "not-run": "yellow"}
_COUNTER = re.compile(r"\[?\s*(\d+)/(\d+)\]? ")


@dataclass
class _Activity:
    started: float = field(default_factory=time.monotonic)
    line: str = ""
    fraction: tuple[int, int | None] | None = None


class TerminalDisplay(Display):
    def __init__(self, stream: TextIO, root: Path, verbose: bool) -> None:
        super().__init__(stream, root, verbose)
        self._console = Console(file=self._stream, highlight=False)
        self._active: dict[str, _Activity] = {}
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line", style="cyan")
        self._live = Live(console=self._console, get_renderable=self._live_table, transient=True, refresh_per_second=8)

    def begin(self, title: str) -> None:
        self._console.print(self._text(title, "bold"))
        self._live.start()

    def started(self, step: str) -> None:
        self._active[step] = _Activity()

    def output(self, step: str, piece: bytes) -> None:
        super().output(step, piece)
        lines = printable(piece[-500:].decode(errors="replace")).strip().splitlines()
        if lines and (activity := self._active.get(step)):
            activity.line = lines[-1].strip()
            if counter := _COUNTER.match(activity.line):  # Ninja's and CTest's "12/40".
                activity.fraction = int(counter[1]), int(counter[2])

    def progress(self, step: str, label: str, done: int, total: int | None) -> None:
        if activity := self._active.get(step):
            activity.fraction = None if done == total else (done, total)
            activity.line = f"{size_text(done)}{f' of {size_text(total)}' if total else ''}  {label}"

    def finished(self, step: StepReport, command: str | None = None, excerpt: Sequence[str] = ()) -> None:
        self._active.pop(step.name, None)
        # The closing table has the blocked steps; here they would push the failure off the screen.
        if step.status != "blocked" and (step.status != "cached" or step.reason):
            super().finished(step, command, excerpt)

    def end(self) -> None:
        self._live.stop()

    def summary(self, report: Report, path: Path) -> None:
        steps = Table("Step", "Status", box=box.SIMPLE_HEAD)
        steps.add_column("Time", justify="right")
        steps.add_column("Tests")
        for name, status, seconds, tests in map(step_cells, report.steps):
            steps.add_row(self._text(name), Text(status, _STYLES.get(status, "cyan")), seconds, tests)
        self._console.print(steps)
        super().summary(report, path)

    def say(self, text: str, status: str = "") -> None:
        first, newline, rest = text.partition("\n")
        self._console.print(
            self._text(first, _STYLES.get(status, "")), self._text(newline + rest), sep="", soft_wrap=True
        )

    def _text(self, text: str, style: str = "") -> Text:
        return Text(encodable(as_text(text), self._stream), style)

    def _live_table(self) -> RenderableType:
        table = Table.grid(padding=(0, 1), expand=True)
        for _ in range(4):
            table.add_column(no_wrap=True)
        table.add_column(no_wrap=True, overflow="ellipsis", ratio=1)
        for name, activity in list(self._active.items()):
            fraction = activity.fraction
            bar = ProgressBar(fraction[1], fraction[0], width=20) if fraction else ""
            elapsed = f"{time.monotonic() - activity.started:3.0f} s"
            table.add_row(self._spinner, self._text(name, "bold"), elapsed, bar, self._text(activity.line, "dim"))
        return table
