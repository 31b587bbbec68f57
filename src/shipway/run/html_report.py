"""Write report.html: one page with a run's timeline, test results and artifacts."""

import contextlib
import html
from collections.abc import Iterator, Sequence
from pathlib import Path

from shipway.engine.step import Step
from shipway.engine.step_spec import file_name
from shipway.errors import ShipwayError
from shipway.formats.report import Report, StepReport, has_failed
from shipway.plan.planner import Plan
from shipway.runners.junit import read_cases
from shipway.system.text import printable, size_text

_MOST_CASES = 50
_STYLE = """
:root { color-scheme: light dark; --passed: #2e9e5b; --cached: #4c93c9; --failed: #d9453d; --blocked: #8a8a8a;
  --not-run: #c98f14; --line: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .2rem .6rem; border-top: 1px solid var(--line); vertical-align: top }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.name { white-space: nowrap } .lane { width: 50% }
.note { opacity: .75; white-space: pre-wrap; overflow-wrap: anywhere }
.bar { height: 1rem; margin-top: .15rem; min-width: 2px; border-radius: 2px; background: currentColor; opacity: .45 }
.critical .bar, .size .bar { opacity: 1 } .critical .name { font-weight: 700 } .size { color: var(--cached) }
.passed { color: var(--passed) } .cached { color: var(--cached) } .failed { color: var(--failed) }
.blocked { color: var(--blocked) } .not-run { color: var(--not-run) } a { color: inherit }
"""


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
    facts = filter(None, [report.version, report.platform, report.cpu, report.preset, commit, f"{whole:.1f} s"])
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            f"<title>{_text(report.target)}: {report.status}</title><style>{_STYLE}</style>",
            f'<h1>{_text(report.target)}: <span class="{report.status}">{report.status}</span></h1>',
            f'<p class="note">{_text(" · ".join(facts))}</p>',
            f"<h2>Steps</h2><p>The critical path, in bold, takes {longest:.1f} s: {_text(' → '.join(critical))}.</p>",
            _table(["Step", "Status", "Time", "Timeline"], _step_rows(report, critical, whole or 1)),
            _table(["Step", "Passed", "Failed", "Skipped", "Remarks"], _test_rows(plan, report), "Tests"),
            _table(["Artifact", "Tested", "Size", ""], _artifact_rows(plan.spec.root, report), "Artifacts"),
            "</html>\n",
        ]
    )


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(heads: list[str], rows: Iterator[str], title: str = "") -> str:
    numeric = ("Time", "Passed", "Failed", "Skipped", "Size")
    head = "".join(f'<th class="{"number" if each in numeric else ""}">{each}' for each in heads)
    body = "\n".join(rows)
    return f"{title and f'<h2>{title}</h2>'}<table><tr>{head}\n{body}</table>" if body else ""


def _bar(start: float, length: float) -> str:
    return f'<div class="bar" style="margin-left:{min(start, 0.997):.2%};width:{length:.2%}"></div>'


def _step_rows(report: Report, critical: list[str], whole: float) -> Iterator[str]:
    for step in sorted(report.steps, key=lambda step: (not step.log, step.started)):
        name = _text(step.name)
        link = f'<a href="./{_text(Path(step.log).name)}">{name}</a>' if step.log else name
        bar = _bar(step.started / whole, step.seconds / whole) if step.log else ""
        time = f"{step.seconds:.1f} s" if step.log else ""
        note = f'<div class="note">{_text(step.reason)}</div>' if step.reason and step.status != "cached" else ""
        note += f'<div class="note">It ran on {_text(str(step.restored))}.</div>' if step.restored else ""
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
        yield f'<tr><td class="name {step.status}">{_text(step.name)}{counts}<td class="lane note">{_text(lines)}'


def _artifact_rows(root: Path, report: Report) -> Iterator[str]:
    sizes = [(root / artifact.path).stat().st_size for artifact in report.artifacts]
    for artifact, size in zip(report.artifacts, sizes, strict=True):
        tested = '<td class="passed">yes' if artifact.tested else '<td class="not-run">no'
        if has_failed(artifact.audit, artifact.evidence):
            tested = '<td class="failed">failed'
        yield (
            f'<tr><td class="name" title="{artifact.sha256}">{_text(Path(artifact.path).name)}{tested}'
            f'<td class="number">{size_text(size)}<td class="lane size">{_bar(0, size / (max(sizes) or 1))}'
        )
