"""Work out which targets the changes since a commit could affect. When in doubt, all of them count."""

import os
from collections.abc import Sequence
from pathlib import Path

from shipway.ci.matrix import Row
from shipway.engine.step import Step
from shipway.engine.step_spec import ALL_FILES
from shipway.errors import ShipwayError
from shipway.plan.planner import Plan
from shipway.plan.workspace import Workspace
from shipway.project import lock
from shipway.project.patterns import matcher
from shipway.project.schema import canonical
from shipway.system import git

# CMake reads its own files whatever a target's `inputs` say.
_affects_all = matcher(
    (
        *(lock.FILE_NAME, "pyproject.toml", "shipway.toml", "noxfile.py", "tasks.py"),
        *(".git*", "azure-*.yml", "**/CMake*Presets.json", "**/CMakeLists.txt", "**/*.cmake"),
    )
)
_is_prose = matcher(("**/*.md", "**/*.rst"))


class _AllAffected(Exception):
    """The changes cannot be traced to single targets, so all count. The message says why."""


def affected(workspace: Workspace, rows: Sequence[Row], since: str) -> dict[str, str]:
    """Return the reason why each affected target is affected, by its name."""
    try:
        reasons = _by_inputs(workspace, rows, _changes(workspace.project.root, since))
    except _AllAffected as reason:
        return {row.target: str(reason) for row in rows}
    packages = workspace.project.settings.packages
    for row in rows:
        gathered = (
            other for name in row.targets.all[row.target].packages for other in packages[name].gathers(row.target)
        )
        if changed := next((other for other in gathered if other in reasons), None):
            reasons.setdefault(row.target, f"it gathers {changed}")
    return reasons


def _changes(root: Path, since: str) -> list[str]:
    """List the files changed since this branch left `since`, committed or not, relative to the project."""
    base = git.ask(root, "merge-base", "--end-of-options", since, "HEAD")
    options = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none", "-z")
    changed = git.ask(root, "diff", *options, base, "--") if base else None
    if changed is None:
        raise _AllAffected(f"git cannot compare this checkout with {since}")
    prefix = git.ask(root, "rev-parse", "--show-prefix") or ""
    new = git.ask(root, "ls-files", "-z", "--others", "--exclude-standard", "--full-name") or ""
    paths = [path for path in f"{changed}\0{new}".split("\0") if path and "__pycache__/" not in path]
    if outside := [path for path in paths if not path.startswith(prefix)]:
        raise _AllAffected(f"{outside[0]} changed, outside the project")
    return [path.removeprefix(prefix) for path in paths]


def _by_inputs(workspace: Workspace, rows: Sequence[Row], changes: Sequence[str]) -> dict[str, str]:
    root, settings = workspace.project.root, workspace.project.settings
    presets = {file for row in rows for file in row.targets.presets(row.targets.all[row.target]).files}
    # Patches, scripts and the like are read by steps that always run, and so have no inputs.
    unlisted = [(each.env_scripts, each.container) for each in settings.targets.values()]
    named = canonical([settings.version, settings.deps, settings.models, unlisted])
    for path in changes:
        if _affects_all(path) or root / path in presets or (root / path).is_dir() or f'{path}"' in named:
            raise _AllAffected(f"{path} changed")
    reasons, claimed = {}, set()
    for row in rows:
        try:
            plan = workspace.plan(row.target, row.targets)
        except ShipwayError as error:
            reasons[row.target] = f"it cannot be planned here: {error}"
            continue
        own = [path for path in changes if _reads_by_name(plan, path)]
        claimed |= set(own)
        reads_all = any(_is_broad(globs) and any(map(matcher(globs), changes)) for globs in map(_globs, plan.steps))
        if own or reads_all:
            reasons[row.target] = f"{(own or changes)[0]} changed"
        elif plan.problem:
            reasons[row.target] = f"it cannot be planned here: {plan.problem}"
        elif any(request.floating for request in plan.pin_requests):
            reasons[row.target] = "it has a floating dep"
    for path in changes:
        if path not in claimed and not _is_prose(path):
            # Only a build could tell whether a compiler reads it.
            raise _AllAffected(f"{path} changed, and no target's `inputs` name it")
    return reasons


def _globs(step: Step) -> tuple[str, ...]:
    """The files that a step may read. What it was observed to read is not known on a fresh machine."""
    return ALL_FILES if step.inputs is None else step.globs


def _is_broad(patterns: tuple[str, ...]) -> bool:
    return bool(patterns) and (ALL_FILES[0] in patterns or all(each.startswith("!") for each in patterns))


def _reads_by_name(plan: Plan, path: str) -> bool:
    """Whether a step reads the file by name, rather than as one of all files."""
    file = Path(os.path.normpath(plan.spec.root / path))
    return any(
        (not _is_broad(_globs(step)) and matcher(_globs(step))(path)) or any(map(file.is_relative_to, step.files))
        for step in plan.steps
    )
