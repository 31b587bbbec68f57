"""Read TRX, the format in which .NET's test platforms report."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from shipway.errors import ShipwayError
from shipway.runners.junit import Case, Verdict

# Any other outcome, such as Timeout or one that is yet to be invented, is a failure.
_VERDICTS: dict[str | None, Verdict] = {
    "Passed": "passed",
    "Warning": "passed",
    "NotExecuted": "skipped",
    "Inconclusive": "skipped",
}


def read_trx(path: Path) -> list[Case]:
    """Read each test result of a TRX file. Its counters are ignored, since they leave skipped tests out."""
    remedy = "Check what the test command writes there."
    try:
        run = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ShipwayError(f"{path} is not TRX: {error}. {remedy}") from None
    if run.tag.rpartition("}")[2] != "TestRun":
        raise ShipwayError(f"{path} is not TRX: it holds no TestRun. {remedy}")
    try:
        cases = [case for result in run.iterfind("{*}Results/*") for case in _cases(result)]
    except RecursionError:
        raise ShipwayError(f"{path} nests its results too deeply to read. {remedy}") from None
    summary = run.find("{*}ResultSummary")
    aborted = summary is None or summary.get("outcome") not in ("Completed", *_VERDICTS)
    # When the test host crashes, as native code can make it, the results so far may all be passes.
    if aborted and not any(case.verdict == "failed" for case in cases):
        said = run.findtext("{*}ResultSummary/{*}RunInfos/{*}RunInfo[@outcome='Error']/{*}Text")
        cases.append(Case("the test run", "failed", said or "It did not complete."))
    return cases


def _cases(result: ElementTree.Element) -> Iterator[Case]:
    """Yield a result's cases. A data-driven test gives its rows, and itself too if it failed and no row did."""
    verdict = _VERDICTS.get(result.get("outcome"), "failed")
    rows = [case for row in result.iterfind("{*}InnerResults/*") for case in _cases(row)]
    yield from rows
    if not rows or (verdict == "failed" and not any(row.verdict == "failed" for row in rows)):
        message = result.findtext("{*}Output/{*}ErrorInfo/{*}Message") or result.get("outcome", "")
        yield Case(result.get("testName", ""), verdict, "" if verdict == "passed" else message)
