"""What `lock` and `fetch` do about FetchContent and CPM, whose declarations show only while CMake configures."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from shipway.builders.cmake.fetch_content.copies import from_cache
from shipway.deps.fetching import Fetch, Reporter
from shipway.plan.planner import Plan
from shipway.plan.readiness import obstacle
from shipway.plan.workspace import Workspace
from shipway.project.cmake_lists import read_script
from shipway.project.folders import own_scripts
from shipway.project.lock import DECLARED, Pin

_DECLARATION = re.compile(r"(?i)\b(FetchContent_(Declare|Populate)|CPM(Add|Find)Package)\s*\(")


def declared_pins(workspace: Workspace) -> list[Pin]:
    return [pin for pin in workspace.fetcher.lock.pins if pin.name.startswith(DECLARED)]


def configure_to_fetch(workspace: Workspace, names: Sequence[str]) -> bool:
    """Run the steps of these targets that may declare content, and return whether all of them passed."""
    folders = {workspace.project.root, workspace.project.source}
    declaring = [path for folder in folders for path in own_scripts(folder) if _DECLARATION.search(read_script(path))]
    if not names or not (declaring or declared_pins(workspace)):
        return True
    from shipway.run.targets import run_targets

    passed = True
    for plan in (plan for plan in map(workspace.plan, names) if not obstacle(workspace, plan)):
        if steps := (*(["configure"] if plan.cmake else []), *_bindings_that_declare(workspace, plan, declaring)):
            options = dataclasses.replace(workspace.options, only=steps, force=False)
            passed &= run_targets(dataclasses.replace(workspace, options=options, results=None), "build", [plan])
    return passed


def _bindings_that_declare(workspace: Workspace, plan: Plan, declaring: Sequence[Path]) -> Iterator[str]:
    """Yield a step of each package whose own build has declarations that configuring the core does not show."""
    project = workspace.project.seen_by(plan.spec.target)
    for name in plan.packages:
        package = project.settings.packages[name]
        folders = [project.root / folder for folder in package.source_folders if package.copies_sources]
        own = [folder for folder in folders if not (plan.cmake and plan.cmake.source.is_relative_to(folder))]
        if any(path.is_relative_to(folder) for path in declaring for folder in own):
            yield from [each.step for each in plan.products if each.made_by.subject == name][:1]


def not_fetched(workspace: Workspace, reporter: Reporter) -> list[str]:
    """Copy the lock's declared content into the mirror that is being filled, and name what the cache lacks."""
    pins = declared_pins(workspace)
    return [pin.name for pin in pins if not from_cache(Fetch(workspace.fetcher, pin.name, reporter), pin)]
