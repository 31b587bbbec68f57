"""Read the Test Anything Protocol, in which a program without a test framework can report."""

import re
from collections.abc import Iterable

from shipway.runners.junit import Case, Verdict

# Runs of spaces are matched possessively, or the regex would backtrack through every length of a long one.
_RESULT = re.compile(r"(not )?ok(?: ++(\d+))?(?: ++-)?(?: ++(.*?))??(?:(?<! ) ++# *+(?i:(skip|todo))\S* *(.*))?")
_PLAN = re.compile(r"1\.\.([0-9]+)(?: *#.*)?")


def read_tap(lines: Iterable[str]) -> list[Case]:
    """Read the test cases from TAP output, ignoring lines that are not part of the protocol."""
    cases: list[Case] = []
    planned = None
    for line in map(str.rstrip, lines):
        if result := _RESULT.fullmatch(line):
            failed, _, name, directive, reason = result.groups(default="")
            verdict: Verdict = "failed" if failed else "passed"
            if directive.lower() == ("todo" if failed else "skip"):
                verdict = "skipped"
            cases.append(Case(name or f"test {len(cases) + 1}", verdict, reason))
        elif plan := _PLAN.fullmatch(line):
            planned = plan[1].lstrip("0") or "0"
        elif line.startswith("Bail out!"):
            return [*cases, Case("the test run", "failed", line)]
    if planned not in (None, str(len(cases))):
        cases.append(Case("the test run", "failed", f"It planned {planned} tests and reported {len(cases)}."))
    return cases
