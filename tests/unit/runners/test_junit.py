"""Errors that a JUnit file reports for a whole suite."""

import pytest

from shipway.runners.junit import read_cases

GOOD, BAD = '<testcase name="good"/>', '<testcase name="bad"><error/></testcase>'


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        (f'<testsuite name="a" errors="0">{GOOD}</testsuite>', []),
        (f'<testsuite name="a">{GOOD}<error message="crashed"/></testsuite>', ["a"]),
        (f'<testsuite name="a"><failure/>{GOOD}</testsuite>', ["a"]),
        (f'<testsuite name="a" errors="1">{GOOD}</testsuite>', ["a"]),
        (f'<testsuites errors="1"><testsuite name="a">{GOOD}</testsuite></testsuites>', ["the test run"]),
        (f'<testsuites errors="1"><testsuite name="a" errors="1">{GOOD}</testsuite></testsuites>', ["a"]),
        (f'<testsuites errors="1"><testsuite name="a" errors="1">{BAD}</testsuite></testsuites>', ["bad"]),
        (f'<testsuites><testsuite>{BAD}</testsuite><testsuite name="b" errors="1"/></testsuites>', ["bad", "b"]),
    ],
)
def test_an_error_of_a_suite_counts_as_one_failed_case(tmp_path, text, failed):
    (path := tmp_path / "results.xml").write_text(text)
    assert [case.name for case in read_cases(path) if case.verdict == "failed"] == failed
