"""Read and write JUnit XML."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from shipway.errors import ShipwayError
from shipway.formats.report import Counts
from shipway.system.files import write_atomically
from shipway.system.text import printable

Verdict = Literal["passed", "failed", "skipped"]

_GTEST_TOTALS = re.compile(r"\[  PASSED  \] \S*?(\d+) tests?\.")


@dataclass(frozen=True)
class Case:
    name: str
    verdict: Verdict
    message: str = ""


def count(cases: Iterable[Case]) -> Counts:
    verdicts = [case.verdict for case in cases]
    return Counts(verdicts.count("passed"), verdicts.count("failed"), verdicts.count("skipped"))


def read_cases(path: Path) -> Iterator[Case]:
    """Yield each test case of a JUnit file. Its totals are ignored, since tools disagree on what they count."""
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                yield _case(element)
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ShipwayError(f"{path} is not JUnit XML: {error}. Check what the test command writes there.") from None


def shows_a_failure(path: Path) -> bool:
    """Whether this well-formed file shows a failure even to a reader that does not know CTest's conventions."""
    return any(element.tag in ("failure", "error") for _, element in ElementTree.iterparse(path))


def _case(element: ElementTree.Element) -> Case:
    name = element.get("name", "")
    for tag in ("failure", "error"):
        if (problem := element.find(tag)) is not None:
            return Case(name, "failed", problem.get("message") or problem.text or "")
    skipped = element.find("skipped")
    message = "" if skipped is None else skipped.get("message", "")
    # CTest files a missing program or a failed fixture under skipped.
    if message.startswith(("Unable to find executable", "Required Files Missing", "Fixture dependency failed")):
        return Case(name, "failed", message)
    # GoogleTest exits with 0 when its filter matches nothing, and when it skips every test.
    if element.get("status") == "run" and _GTEST_TOTALS.findall(element.findtext("system-out") or "") == ["0"]:
        return Case(name, "skipped", "GoogleTest passed no test.")
    if skipped is not None or element.get("status") in ("disabled", "notrun", "skipped"):
        return Case(name, "skipped", message)
    return Case(name, "failed" if element.get("status") == "fail" else "passed")


def write_cases(path: Path, suite: str, cases: list[Case]) -> None:
    counts, suite = count(cases), printable(suite)
    totals = {"tests": str(len(cases)), "failures": str(counts.failed), "skipped": str(counts.skipped)}
    root = ElementTree.Element("testsuite", totals, name=suite)
    for case in cases:
        element = ElementTree.SubElement(root, "testcase", name=printable(case.name), classname=suite)
        if case.verdict != "passed":
            tag = "failure" if case.verdict == "failed" else "skipped"
            ElementTree.SubElement(element, tag, message=printable(case.message))
    write_atomically(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
