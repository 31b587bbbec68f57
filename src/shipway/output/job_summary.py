"""A target's report as Markdown, for the CI service's summary page."""

import re
from collections.abc import Iterable, Mapping, Sequence

from shipway.formats.report import Report
from shipway.output.display import took_time
from shipway.system.text import printable

# GitHub drops a summary of more than 1 MiB, and one job may run many targets.
_MOST_ROWS = 100
_MOST_EXCERPTS = 3
_TEXT_LENGTH = 400
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def job_summary(report: Report, artifacts: Sequence[Sequence[str]], excerpts: Mapping[str, Sequence[str]]) -> str:
    """`artifacts` are rows of a name, a size and a verdict, and `excerpts` the telling lines of each failed step."""
    steps = [
        (
            step.name,
            step.status,
            f"{step.seconds:.1f} s" if took_time(step) else "",
            str(step.tests or ""),
            step.reason or "",
        )
        for step in report.steps
    ]
    blocks = [
        f"## Target {_text(report.target)}: {report.status}",
        f"Version {_text(report.version)} for {report.platform}",
        _table(("Step", "Status", "Time", "Tests", "Note"), steps),
    ]
    if artifacts:
        blocks.append(_table(("Artifact", "Size", "Tested"), artifacts))
    if cache := report.compiler_cache:
        blocks += [f"Compiler cache: {cache}", *(f"Warning: {_text(each)}" for each in cache.warnings)]
    for name, lines in list(excerpts.items())[:_MOST_EXCERPTS]:
        blocks += [f"### Step {_text(name)}", _code(lines)]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    """For use within a line. Entities mean the same to both services' Markdown, and backslashes do not."""
    words = " ".join(printable(text).split())
    shown = words if len(words) <= _TEXT_LENGTH else f"{words[:_TEXT_LENGTH]}..."
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", shown)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = [[f"and {len(rows) - _MOST_ROWS} more"]] if len(rows) > _MOST_ROWS else []
    return "\n".join(
        f"| {' | '.join(map(_text, row))} |" for row in (head, ["---"] * len(head), *rows[:_MOST_ROWS], *more)
    )


def _code(lines: Iterable[str]) -> str:
    text = printable("\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
