"""The medians as tables, and each goal with its verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks import cases
from benchmarks.cases import BASELINE, COLD, EMPTY, SAME, SHIPWAY
from benchmarks.timing import Samples

_MOST_MEGABYTES = 250


class Goal(NamedTuple):
    case: str
    measure: tuple[str, str] | None
    """The case and the contender that Shipway's time is held against. Without them, the limit is in seconds."""
    words: str
    limit: float


_OTHERS = [who for who in cases.CONTENDERS if who not in (SHIPWAY, BASELINE)]
GOALS = (
    Goal(cases.CLONE, (COLD, BASELINE), "the baseline", 0.02),
    *(Goal(cases.CLONE, (cases.CLONE, who), who, 0.5) for who in _OTHERS),
    Goal(cases.UNDONE, (COLD, BASELINE), "the baseline", 0.02),
    Goal(cases.SWITCHED, (COLD, BASELINE), "the baseline", 0.02),
    Goal(cases.CLONE_S3, (COLD, BASELINE), "the baseline", 0.03),
    Goal(COLD, (COLD, BASELINE), "the baseline", 0.17),
    Goal(COLD, (COLD, cases.TUNED), cases.TUNED, 1.1),
    *(
        Goal(case, (case, EMPTY), "an empty nox session", 1.25)
        for case in (SAME, cases.SAME_ON_CI, cases.SAME_SEVERAL, cases.EMBEDLET)
    ),
    Goal(cases.CORE, (cases.CORE, "pixi"), "pixi", 1),
    Goal(cases.TEST, (cases.TEST, "pixi"), "pixi", 1.2),
    Goal(cases.FILES_EDITED, None, "", 2),
    Goal(cases.FILES_REBUILT, None, "", 2),
    Goal(cases.LISTING, (cases.LISTING, EMPTY), "an empty noxfile's", 1.3),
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
        own, other = samples.median(goal.case, SHIPWAY), samples.median(*goal.measure) if goal.measure else 1
        form = "{:.3g} \N{MULTIPLICATION SIGN}" if goal.measure else "{:.2f} s"
        value = None if own is None or other is None else own / other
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
