"""TRX and TAP, the two formats in which .NET tests report."""

import pytest

from shipway.errors import ShipwayError
from shipway.runners.junit import Case
from shipway.runners.tap import read_tap
from shipway.runners.trx import read_trx

SPACE = "http://microsoft.com/schemas/VisualStudio/TeamTest/2010"
COMPLETED = '<ResultSummary outcome="Completed"><Counters total="99" passed="99" /></ResultSummary>'
# The schema's TestOutcome.
OUTCOMES = {
    "passed": "Passed Warning",
    "skipped": "NotExecuted Inconclusive",
    "failed": "Error Failed Timeout Aborted PassedButRunAborted NotRunnable Disconnected Completed InProgress Pending",
}


def result(name, outcome, inside=""):
    return f'<UnitTestResult testName="{name}" outcome="{outcome}">{inside}</UnitTestResult>'


@pytest.fixture
def trx(tmp_path):
    def read(results, summary=COMPLETED):
        text = f'<?xml version="1.0"?><TestRun xmlns="{SPACE}"><Results>{results}</Results>{summary}</TestRun>'
        (tmp_path / "a.trx").write_text(text, encoding="utf-8-sig")
        return read_trx(tmp_path / "a.trx")

    return read


def test_every_outcome_has_a_verdict_whatever_the_counters_say(trx):
    expected = {outcome: verdict for verdict, outcomes in OUTCOMES.items() for outcome in outcomes.split()}
    cases = trx("".join(result(outcome, outcome) for outcome in expected))
    assert {case.name: case.verdict for case in cases} == expected
    assert trx("") == []


def test_a_failure_keeps_its_message_and_counts_once(trx):
    message = "<Output><ErrorInfo><Message>Expected 42</Message></ErrorInfo></Output>"
    cases = trx(result("A.船", "Failed", message), '<ResultSummary outcome="Failed" />')
    assert cases == [Case("A.船", "failed", "Expected 42")]


@pytest.mark.parametrize(
    ("second", "expected"), [("Failed", ["Adds(2)"]), ("Passed", ["Adds"])], ids=["a row fails", "the whole fails"]
)
def test_the_rows_of_a_data_driven_test_stand_in_its_place(trx, second, expected):
    rows = f"<InnerResults>{result('Adds(1)', 'Passed')}{result('Adds(2)', second)}</InnerResults>"
    assert [case.name for case in trx(result("Adds", "Failed", rows)) if case.verdict == "failed"] == expected


def test_a_crash_of_the_test_host_is_a_failure_though_all_results_are_passes(trx):
    crash = '<RunInfos><RunInfo outcome="Error"><Text>The host crashed.</Text></RunInfo></RunInfos>'
    cases = trx(result("A", "Passed"), f'<ResultSummary outcome="Failed">{crash}</ResultSummary>')
    assert cases == [Case("A", "passed"), Case("the test run", "failed", "The host crashed.")]


@pytest.mark.parametrize("text", ["", "<TestRun><Results>", "<testsuite />"])
def test_a_file_that_is_not_trx_is_named(tmp_path, text):
    (tmp_path / "a.trx").write_text(text)
    with pytest.raises(ShipwayError, match=r"a\.trx is not TRX"):
        read_trx(tmp_path / "a.trx")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ok\r\n", [Case("test 1", "passed")]),
        ("ok 1 - C# adds", [Case("C# adds", "passed")]),
        ("ok 2d arrays", [Case("2d arrays", "passed")]),
        ("not ok adds", [Case("adds", "failed")]),
        ("ok 1 - adds # SKIP no GPU", [Case("adds", "skipped", "no GPU")]),
        ("ok 1 # skipped", [Case("test 1", "skipped")]),
        ("not ok 1 - adds # TODO", [Case("adds", "skipped")]),
        ("not ok 1 - adds # SKIP", [Case("adds", "failed")]),
        ("Bail out! No model", [Case("the test run", "failed", "Bail out! No model")]),
        ("okay, loading", []),
        ("  ok in a subtest", []),
        ("1..0", []),
    ],
)
def test_a_line_of_tap(line, expected):
    assert read_tap([line]) == expected


def test_a_program_that_stops_short_of_its_plan_fails():
    assert read_tap(["1..2", "ok"])[-1] == Case("the test run", "failed", "It planned 2 tests and reported 1.")
