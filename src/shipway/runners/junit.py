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
    """Yield each test case of a JUnit file, and a failed case for each suite that has an error outside its cases.

    The cases are counted, and not taken from the file's totals, since tools disagree on what those include.
    """
    failed: set[ElementTree.Element] = set()
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                case = _case(element)
                element.clear()
            elif element.tag in ("testsuite", "testsuites") and (error := _suite_error(element, failed)):
                case = Case(element.get("name") or "the test run", "failed", error)
            else:
                continue
            if case.verdict == "failed":
                failed.add(element)
            yield case
    except (ElementTree.ParseError, LookupError, ValueError) as problem:
        raise ShipwayError(f"{path} is not JUnit XML: {problem}. Check what the test command writes there.") from None


def shows_a_failure(path: Path) -> bool:
    """Whether this well-formed file shows a failure even to a reader that does not know CTest's conventions."""
    return any(element.tag in ("failure", "error") for _, element in ElementTree.iterparse(path))


def _failure_message(element: ElementTree.Element) -> str | None:
    """Return the message of the element's own <failure> or <error>, or None if it has neither."""
    for tag in ("failure", "error"):
        if (problem := element.find(tag)) is not None:
            return problem.get("message") or problem.text or ""
    return None


def _suite_error(suite: ElementTree.Element, failed: set[ElementTree.Element]) -> str | None:
    """Describe an error that none of the suite's cases shows, such as a crash in its setup."""
    if (message := _failure_message(suite)) is not None:
        return message or "The suite failed outside its tests."
    if re.search("[1-9]", suite.get("errors", "")) and failed.isdisjoint(suite.iter()):
        return "The suite counts an error, and names no test that had it."
    return None


def _case(element: ElementTree.Element) -> Case:
    name = element.get("name", "")
    if (message := _failure_message(element)) is not None:
        return Case(name, "failed", message)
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
