"""A target's report as Markdown, for the CI service's summary page."""

import re
from collections.abc import Iterable, Mapping, Sequence

from shipway.formats.report import Report
from shipway.output.display import savings, step_cells
from shipway.system.text import printable

# GitHub drops a summary of more than 1 MiB, and one job may run many targets.
_MAX_ROWS = 100
_MAX_EXCERPTS = 3
_TEXT_LENGTH = 400
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def job_summary(report: Report, artifacts: Sequence[Sequence[str]], excerpts: Mapping[str, Sequence[str]]) -> str:
    """Render the summary. `artifacts` are rows of name, size and verdict; `excerpts` are failed steps' log lines."""
    steps = [(*step_cells(step), step.reason or "") for step in report.steps]
    blocks = [
        f"## Target {_inline(report.target)}: {report.status}",
        f"Version {_inline(report.version)} for {report.platform}",
        _table(("Step", "Status", "Time", "Tests", "Note"), steps),
    ]
    if artifacts:
        blocks.append(_table(("Artifact", "Size", "Tested"), artifacts))
    blocks += map(_inline, savings(report))
    if cache := report.compiler_cache:
        blocks += [f"Compiler cache: {cache}", *(f"Warning: {_inline(each)}" for each in cache.warnings)]
    for name, lines in list(excerpts.items())[:_MAX_EXCERPTS]:
        blocks += [f"### Step {_inline(name)}", _code_block(lines)]
    return "\n\n".join(blocks) + "\n"


def _inline(text: str) -> str:
    """Escape text for one line of Markdown. Entities mean the same to both services, and backslashes do not."""
    words = " ".join(printable(text).split())
    shown = words if len(words) <= _TEXT_LENGTH else f"{words[:_TEXT_LENGTH]}..."
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", shown)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = [[f"and {len(rows) - _MAX_ROWS} more"]] if len(rows) > _MAX_ROWS else []
    return "\n".join(
        f"| {' | '.join(map(_inline, row))} |" for row in (head, ["---"] * len(head), *rows[:_MAX_ROWS], *more)
    )


def _code_block(lines: Iterable[str]) -> str:
    text = printable("\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
