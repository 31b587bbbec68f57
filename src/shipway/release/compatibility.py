"""Say how a release differs from the one before, and block it if that breaks users whom its version does not warn."""

from pathlib import Path

from shipway.output.display import say, say_list
from shipway.plan.workspace import Workspace
from shipway.project.version_text import ordered
from shipway.publish import flow
from shipway.publish.base import Release
from shipway.release import gate, previous
from shipway.release.changed_types import changed_types
from shipway.release.comparing import compare
from shipway.release.page import Findings


def breaks(workspace: Workspace, release: Release, findings: Findings) -> list[gate.Problem]:
    """Return what blocks the release. The comparison itself goes into `findings`."""
    options, now = workspace.options, release.manifest
    publishers, failures = workspace.project.settings.publish, list[str]()
    asked = {name: each for name, each in publishers.items() if each.is_local or not options.offline}
    if options.previous:
        before: previous.Previous | None = previous.in_folder(Path(options.previous).resolve(), now)
    else:
        before, failures = previous.at_publishers(asked, release, workspace.tags_of(now.commit).versions())
    if before is None:
        if failures and options.publish:
            return [
                gate.Problem(
                    f"The previous release was not found, since {failures[0].rstrip('.')}",
                    "Name it with --previous",
                    gate.BREAK,
                )
            ]
        if failures or asked != publishers:
            cause = failures[0] if failures else "--offline was given."
            findings.comparison = f"It is not compared with a previous release. {cause}"
        elif any(flow.takes(each, "record") for each in publishers.values()):
            findings.comparison = (
                "No publisher has an earlier release of a version that it lists or that git has a tag for, so this "
                "counts as the first, and is compared with none. --previous names one."
            )
        else:
            findings.comparison = (
                "It is compared with no previous release, since no publisher keeps manifests. --previous names one."
            )
        say(findings.comparison)
        return []
    found = compare(before.manifest, now)
    present = previous.files_of(release.folder)
    for old, new in found.pairs:
        found.breaks += changed_types(((before.manifest, old, before.read), (now, new, present)), found.changes)
    is_major = ordered(now.version).major > ordered(before.manifest.version).major
    shown = [*(found.breaks if is_major else ()), *found.changes]
    findings.changes = [f"{line}." for line in (*found.breaks, *found.changes)]
    ending = ":" if findings.changes else ", no artifact, symbol or floor has changed."
    findings.comparison = f"Since {before.manifest.version}{ending}"
    say_list(findings.comparison, [f"{line}." for line in shown])
    if not findings.changes:
        say(findings.comparison)

    def problem(line: str) -> gate.Problem:
        way_out = "the soname or the major version" if line.endswith("its soname") else "the major version"
        return gate.Problem(
            line, f"Users of {before.manifest.version} rely on that: restore it, or raise {way_out}", gate.BREAK
        )

    return [] if is_major else list(map(problem, found.breaks))
