"""Write report.html: one page with a run's timeline, test results and artifacts."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from shipway.engine.step import Step
from shipway.engine.step_spec import file_name
from shipway.errors import ShipwayError
from shipway.formats.report import Report, StepReport, has_failed
from shipway.output.html import page, table, text
from shipway.plan.planner import Plan
from shipway.runners.junit import read_cases
from shipway.system.text import size_text

_MOST_CASES = 50


def critical_path(steps: Sequence[Step], reports: Sequence[StepReport]) -> list[str]:
    """Return the slowest chain of dependent steps. Its total is the least that the run can take."""
    seconds = {report.name: report.seconds for report in reports if report.log}
    chains: dict[str, tuple[float, list[str]]] = {}
    for step in steps:
        if step.name in seconds:
            total, chain = max((chains[need] for need in step.needs if need in chains), default=(0.0, []))
            chains[step.name] = total + seconds[step.name], [*chain, step.name]
    return max(chains.values(), default=(0.0, []))[1]


def as_html(plan: Plan, report: Report) -> str:
    critical = critical_path(plan.steps, report.steps)
    whole = max((step.started + step.seconds for step in report.steps), default=0.0)
    longest = sum(step.seconds for step in report.steps if step.name in critical)
    commit = report.commit and report.commit[:12] + (" (dirty)" if report.dirty else "")
    facts = [report.version, report.platform, report.cpu, report.preset, commit, f"{whole:.1f} s"]
    blocks = [
        f"<h2>Steps</h2><p>The critical path, in bold, takes {longest:.1f} s: {text(' → '.join(critical))}.</p>",
        table(["Step", "Status", "Time", "Timeline"], _step_rows(report, critical, whole or 1)),
        table(["Step", "Passed", "Failed", "Skipped", "Remarks"], _test_rows(plan, report), "Tests"),
        table(["Artifact", "Tested", "Size", ""], _artifact_rows(plan.spec.root, report), "Artifacts"),
    ]
    return page(report.target, report.status, report.status, facts, blocks)


def _bar(start: float, length: float) -> str:
    return f'<div class="bar" style="margin-left:{min(start, 0.997):.2%};width:{length:.2%}"></div>'


def _step_rows(report: Report, critical: list[str], whole: float) -> Iterator[str]:
    for step in sorted(report.steps, key=lambda step: (not step.log, step.started)):
        name = text(step.name)
        link = f'<a href="./{text(Path(step.log).name)}">{name}</a>' if step.log else name
        bar = _bar(step.started / whole, step.seconds / whole) if step.log else ""
        time = f"{step.seconds:.1f} s" if step.log else ""
        note = f'<div class="note">{text(step.reason)}</div>' if step.reason and step.status != "cached" else ""
        note += f'<div class="note">It ran on {text(str(step.restored))}.</div>' if step.restored else ""
        yield (
            f'<tr class="{"critical" if step.name in critical else ""}"><td class="name">{link}'
            f'<td class="name {step.status}">{step.outcome}<td class="number">{time}'
            f'<td class="lane {step.status}">{bar}{note}'
        )


def _test_rows(plan: Plan, report: Report) -> Iterator[str]:
    for step in report.steps:
        if not step.tests:
            continue
        not_passed = []
        if step.tests.failed or step.tests.skipped:
            with contextlib.suppress(OSError, ShipwayError):
                cases = read_cases(plan.spec.folder / f"{file_name(step.name)}.xml")
                not_passed = [case for case in cases if case.verdict != "passed"]
        shown = sorted(not_passed, key=lambda case: case.verdict)[:_MOST_CASES]
        lines = "\n".join(f"{case.verdict}: {case.name}  {case.message[:300]}".strip() for case in shown)
        counts = "".join(
            f'<td class="number">{each}' for each in (step.tests.passed, step.tests.failed, step.tests.skipped)
        )
        yield f'<tr><td class="name {step.status}">{text(step.name)}{counts}<td class="lane note">{text(lines)}'


def _artifact_rows(root: Path, report: Report) -> Iterator[str]:
    sizes = [(root / artifact.path).stat().st_size for artifact in report.artifacts]
    for artifact, size in zip(report.artifacts, sizes, strict=True):
        tested = '<td class="passed">yes' if artifact.tested else '<td class="not-run">no'
        if not artifact.tested and any(each.filtered for each in artifact.evidence):
            tested += ", since --filter left tests out"
        if has_failed(artifact.audit, artifact.evidence):
            tested = '<td class="failed">failed'
        yield (
            f'<tr><td class="name" title="{artifact.sha256}">{text(Path(artifact.path).name)}{tested}'
            f'<td class="number">{size_text(size)}<td class="lane size">{_bar(0, size / (max(sizes) or 1))}'
        )
