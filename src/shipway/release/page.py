"""One page for a whole release: what blocks it, its targets, what has changed, and the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from shipway.formats.manifest import Item, Manifest
from shipway.formats.report import verdict
from shipway.output.html import page, table, text
from shipway.packages.base import COMPANIONS
from shipway.system.text import size_text

FILE_NAME = "release.html"
_COLOURS = {"tested": "passed", "not tested": "not-run", "failed": "failed"}


@dataclass(kw_only=True)
class Findings:
    """What has been found out about a release so far."""

    manifest: Manifest
    verdict: str = "failed"
    blockers: Sequence[str] = ()
    waived: Sequence[str] = ()
    comparison: str = "It was compared with no previous release."
    changes: Sequence[str] = ()
    reports: Mapping[str, str] = field(default_factory=dict)
    """For each target that this run built, the path from the page to its report."""


def release_page(findings: Findings) -> str:
    manifest = findings.manifest
    status = "failed" if findings.verdict == "failed" else "not-run" if findings.blockers else "passed"
    packages = list(dict.fromkeys(item.package for item in _main(manifest)))
    size = size_text(sum(item.size for item in manifest.artifacts))
    blocks = [
        "<h2>The gate</h2>" + (_list(findings.blockers) or "<p>Nothing blocks publishing.</p>"),
        f"<h3>Waived</h3>{_list(findings.waived)}" if findings.waived else "",
        table(["Target", "Platform", *packages], _target_rows(findings, packages), "Targets"),
        f"<h2>The previous release</h2><p>{text(findings.comparison)}</p>{_list(findings.changes)}",
        table(["Artifact", "Size", "Verdict", "Audit", "Tests"], _evidence_rows(manifest), "Evidence"),
    ]
    facts = [manifest.commit and manifest.commit[:12], f"{len(manifest.artifacts)} files", size]
    return page(f"{manifest.name} {manifest.version}", findings.verdict, status, facts, blocks)


def _list(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{text(line)}' for line in lines)}</ul>" if lines else ""


def _main(manifest: Manifest) -> list[Item]:
    """The artifacts without their symbols and signatures, and after a joined one its parts."""
    return [each for item in manifest.artifacts if item.kind not in COMPANIONS for each in (item, *item.joined)]


def _verdict(item: Item) -> str:
    return verdict(item.tested, item.audit, item.evidence)


def _target_rows(findings: Findings, packages: list[str]) -> Iterator[str]:
    manifest = findings.manifest
    for target, platform in {built.target: built.platform for built in manifest.targets}.items():
        link = findings.reports.get(target)
        cells = [f'<a href="{quote(link)}">{text(target)}</a>' if link else text(target), text(platform)]
        for package in packages:
            found = [_verdict(item) for item in _main(manifest) if (item.target, item.package) == (target, package)]
            counts = (
                f'<span class="{_COLOURS[each]}">{found.count(each)} {each}</span>' for each in dict.fromkeys(found)
            )
            cells.append(", ".join(counts))
        yield "<tr>" + "".join(f'<td class="name">{cell}' for cell in cells)
    span = len(packages) + 1
    for target, reason in manifest.absent.items():
        yield f'<tr><td class="name blocked">{text(target)}<td class="note" colspan="{span}">{text(reason)}'


def _evidence_rows(manifest: Manifest) -> Iterator[str]:
    for item in _main(manifest):
        tests = [
            f'{text(each.step)}: <span class="{each.status}">{each.status}</span>'
            + ("" if each.runner == "none" else text(f", {each.runner} on {each.host}"))
            + (", filtered" if each.filtered else "")
            for each in item.evidence
        ]
        unproven = set(item.required) - {each.step for each in item.evidence}
        tests += [f'{text(step)}: <span class="not-run">no result</span>' for step in sorted(unproven)]
        yield (
            f'<tr><td>{text(item.name)}<div class="note">{text(item.target)} · '
            f'<code title="{text(item.sha256)}">{text(item.sha256[:16])}</code></div>'
            f'<td class="number">{size_text(item.size)}<td class="name {_COLOURS[_verdict(item)]}">{_verdict(item)}'
            f'<td class="name {text(item.audit)}">{text(item.audit)}<td>{"<br>".join(tests)}'
        )
