"""Turn a test command's exit code and results into a verdict that cannot be green by accident."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path

from shipway.engine.job import Job, exit_text
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError
from shipway.runners.junit import Case, count, read_cases, write_cases
from shipway.system.hashes import signature
from shipway.system.text import listed

_PYTEST_NO_TESTS = 5
_PYTEST_FILTER = re.compile(r"(?:^|\s)(?:-k|-m|--deselect|--ignore|--lf|--last-failed|--sw|--stepwise|[^-\s]\S*\.py)")


def is_filtered(environment: Mapping[str, str]) -> bool:
    return (
        environment.get("GTEST_FILTER", "*") not in ("", "*")
        or environment.get("GTEST_TOTAL_SHARDS", "1") not in ("", "1")
        or _PYTEST_FILTER.search(environment.get("PYTEST_ADDOPTS", "")) is not None
    )


def judge_results(
    job: Job, program: str, code: int, results: list[Path], *, remedy: str, may_be_empty: bool = False
) -> None:
    """Judge a test run by its JUnit files, and save them as the step's results. `remedy` is shown if none passed."""
    present = [path for path in results if path.is_file()]
    if not present:
        cause = exit_text(program, code) if code else f"{Path(program).name} succeeded."
        raise ShipwayError(
            f"{cause} It wrote no test results, so no test counts as passed. {'' if code else remedy}".strip()
        )
    cases = [case for path in present for case in read_cases(path)]
    if len(present) > 1:
        write_cases(job.junit_path, job.step.name, cases)
    elif present[0] != job.junit_path:
        job.junit_path.write_bytes(present[0].read_bytes())
    job.result.tests = counts = count(cases)
    job.result.filtered = is_filtered(job.environment) or bool(job.test_filter)
    if counts.failed:
        names = [case.name for case in cases if case.verdict == "failed"]
        raise ShipwayError(f"{counts.failed} of {len(cases)} tests failed: {listed(names)}.")
    if code and not (code == _PYTEST_NO_TESTS and not cases):
        raise ShipwayError(f"{exit_text(program, code)} Its results name no failed test, so see the log.")
    if not counts.passed and not may_be_empty and not job.test_filter:
        cause = f"All {counts.skipped} tests were skipped" if counts.skipped else "No tests were found"
        raise ShipwayError(f"{cause}, so no test passed. {remedy}")
    job.last_command = None


def judge_command(job: Job, command: Command, *, remedy: str, results: str | None = None) -> None:
    """Run a test command. It is judged by JUnit files if it has any, and else counts as one test, by its exit code.

    `results` is a glob for those files; a command that names `{junit}` writes them there.
    """
    if results is None and any(str(job.junit_path) in argument for argument in job.arguments(command)):
        results = glob.escape(str(job.junit_path))

    def found() -> list[Path]:
        return sorted(map(Path, glob.glob(results, recursive=True))) if results else []  # noqa: PTH207

    # Files that an earlier run left behind must not count as results of this one.
    old = {path: signature(str(path)) for path in found()}
    program, code = job.fill(command.arguments[0]), job.attempt(command)
    if results:
        new = [path for path in found() if signature(str(path)) != old.get(path)]
        judge_results(job, program, code, new, remedy=remedy)
    else:
        case = Case(job.step.name, "failed", exit_text(program, code)) if code else Case(job.step.name, "passed")
        write_cases(job.junit_path, job.step.name, [case])
        job.result.tests, job.result.filtered = count([case]), is_filtered(job.environment)
        if code:
            raise ShipwayError(case.message)
        job.last_command = None
