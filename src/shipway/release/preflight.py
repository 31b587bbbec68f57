"""Find the problems that will block publishing a release, as far as they show before anything is built."""

from collections.abc import Collection, Iterator, Sequence

from shipway.plan.planner import Plan
from shipway.plan.snapshot import Snapshot
from shipway.plan.workspace import Workspace
from shipway.publish import flow
from shipway.publish.base import error_of
from shipway.release import gate
from shipway.release.gate import Problem
from shipway.system.text import listed


def problems(
    workspace: Workspace, snapshot: Snapshot, plans: Sequence[Plan], absent: Collection[str]
) -> Iterator[Problem]:
    if snapshot.changes:
        yield Problem(f"The tree is dirty: {listed(list(snapshot.changes))}", gate.COMMIT_OR_IGNORE)
    yield from tag_problem(workspace, snapshot.commit, workspace.version)
    if lacking := workspace.fetcher.lacking(request for plan in plans for request in plan.pin_requests):
        yield gate.unlocked({request.name for request in lacking})
    yield from map(gate.missing, absent)
    for plan in plans:
        target = plan.spec.target
        if plan.overrides:
            yield gate.overridden(target, plan.overrides)
        if plan.products and (
            tests := [step.name for step in plan.foreseen if step.role == "test" and step.cannot_run]
        ):
            cause = f"{target} will not be tested, since this host cannot run {listed(tests)}"
            yield Problem(cause, "Release it from a machine that can", f"--allow-untested {target}")


def tag_problem(workspace: Workspace, commit: str | None, version: str) -> Iterator[Problem]:
    """Yield a problem if the git tag disagrees with the version, unless --version says which is meant."""
    if workspace.options.version is None and (cause := workspace.tags_of(commit).disagreement(version)):
        yield Problem(cause, "Correct the tag or the version, or say which is meant with --version")


def access_problems(workspace: Workspace, plans: Sequence[Plan]) -> Iterator[str]:
    """Yield the missing addresses and credentials of the publishers that will get a file."""
    project = workspace.project
    files = [("record", "", "")]
    files += [(each.kind, each.made_by.subject, plan.spec.target) for plan in plans for each in plan.products]
    for name, publisher in project.settings.publish.items():
        if any(flow.takes(publisher, *file) for file in files):
            root = workspace.fetcher.local_roots[-1]
            yield from (f"{name}: {problem}" for problem in error_of(publisher.check_access, project.name, root))
