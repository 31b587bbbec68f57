"""The medians as tables, and each goal with its verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks import cases
from benchmarks.cases import BASELINE, COLD, EMPTY, PLAIN, SAME, SHIPWAY
from benchmarks.timing import Samples

_MOST_MEGABYTES = 250


class Goal(NamedTuple):
    case: str
    measure: tuple[str, str]
    """The case and the contender that Shipway's time is held against."""
    words: str
    limit: float
    is_ratio: bool = True


GOALS = (
    Goal(COLD, (PLAIN, BASELINE), "the baseline", 0.20),
    Goal(COLD, (PLAIN, cases.TUNED), "the tuned script without a compiler cache", 1.1),
    Goal(COLD, (COLD, cases.TUNED), "the tuned script with an empty one", 1.1),
    Goal(PLAIN, (PLAIN, BASELINE), "the baseline", 0.18),
    Goal(PLAIN, (PLAIN, cases.TUNED), "the tuned script", 1.15),
    Goal(SAME, (SAME, EMPTY), "an empty nox session", 1.5),
    Goal(cases.EMBEDLET, (cases.EMBEDLET, EMPTY), "an empty nox session", 1.5),
    Goal(cases.CORE, (SAME, BASELINE), "the baseline's rerun", 0.08),
    Goal(cases.TEST, (SAME, BASELINE), "the baseline's rerun", 0.03),
    Goal(cases.CLONE, (PLAIN, BASELINE), "the baseline", 0.08),
    Goal(cases.LISTING, (cases.LISTING, EMPTY), "an empty noxfile's", 1.3),
    Goal(cases.FILES, (cases.FILES, cases.GIT), "`git status`", 0.5, is_ratio=False),
)


def times(samples: Samples) -> str:
    names, contenders = (list(dict.fromkeys(column)) for column in zip(*samples.seconds, strict=True))
    rows = [[case, *(_seconds(samples.median(case, who)) for who in contenders)] for case in names]
    for row in rows:
        peak = samples.megabytes.get((row[0], SHIPWAY))
        row.append(f"{peak:.0f} MB" if peak else "")
    return _table(["Case", *contenders, "Shipway's memory"], rows)


def verdicts(samples: Samples) -> tuple[str, bool]:
    """The table, and whether no goal that was measured is missed."""
    rows = list(_judged(samples))
    return _table(["Case", "Against", "Measured", "Goal", "Verdict"], rows), all(row[-1] != "missed" for row in rows)


def _judged(samples: Samples) -> Iterator[list[str]]:
    for goal in GOALS:
        own, other = samples.median(goal.case, SHIPWAY), samples.median(*goal.measure)
        form = "{:.3g} \N{MULTIPLICATION SIGN}" if goal.is_ratio else "{:.2f} s more"
        value = None if own is None or other is None else own / other if goal.is_ratio else own - other
        yield [goal.case, goal.words, *_cells(value, goal.limit, form)]
    peak = max((size for (_, who), size in samples.megabytes.items() if who == SHIPWAY), default=None)
    yield ["memory, the most in any case", "", *_cells(peak, _MOST_MEGABYTES, "{:.0f} MB")]


def _cells(value: float | None, limit: float, form: str) -> list[str]:
    if value is None:
        return ["", form.format(limit), "not run"]
    return [form.format(value), form.format(limit), "met" if value <= limit else "missed"]


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 3 else 1}f} s"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
