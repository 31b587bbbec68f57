"""Open the project for one task: its settings, targets, lock and cache."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.kinds.git import Git
from shipway.deps.mirror import Mirror
from shipway.deps.store import Store
from shipway.deps.supply import Supply
from shipway.engine.job import COMMIT_TIME
from shipway.packages.wheel import Wheel
from shipway.pipeline.options import Options
from shipway.pipeline.plan import Plan, plan_target
from shipway.pipeline.targets import Targets
from shipway.project.lock import Lock
from shipway.project.platforms import find_platform, host_platform
from shipway.project.version import IS_GUESS, Found, find_version, normalise
from shipway.settings import Project, find_root, load_project
from shipway.system import git, secrets
from shipway.system.tools import cache_folder


@dataclass(frozen=True)
class Workspace:
    project: Project
    targets: Targets
    supply: Supply
    options: Options

    @property
    def version(self) -> str:
        return self._found.version

    @property
    def version_doubt(self) -> str | None:
        """Why the version may be wrong, and the remedy. A test run can live with that, and a release cannot."""
        return self._found.doubt

    @functools.cached_property
    def _found(self) -> Found:
        if self.options.version is not None:
            return Found(normalise(self.options.version, "--version"))
        project = self.project
        wheels = [each for each in project.settings.packages.values() if isinstance(each, Wheel)]
        bindings = [project.root / wheel.path for wheel in wheels]
        refs = {name: dep.ref for name, dep in project.settings.deps.items() if isinstance(dep, Git)}
        return find_version(project.settings.version, project.root, project.source, bindings, refs)

    @functools.cached_property
    def _commit(self) -> tuple[str, str]:
        # 1980 is the earliest that a zip file can hold.
        return git.commit_and_time(self.project.root) or ("unknown", "315532800")

    def plan(self, target: str, targets: Targets | None = None) -> Plan:
        known = {"version": self.version, "commit": self._commit[0], COMMIT_TIME: self._commit[1]}
        known[IS_GUESS] = "yes" if self._found.is_guess else ""
        return plan_target(targets or self.targets, target, self.supply, known, self.options.define)


@contextlib.contextmanager
def open_workspace(options: Options) -> Iterator[Workspace]:
    project = load_project(find_root(Path.cwd()), options.set)
    secrets.declare([*project.settings.secrets, *project.settings.ci.all_secrets])
    supply = Supply(
        root=project.root,
        lock=Lock(project.root),
        store=Store(cache_folder()),
        offline=options.offline,
        strict=options.strict,
        for_one_run=bool(options.set),
        mirror=Mirror.from_environment(),
        filling=Mirror(Path(options.mirror).expanduser().resolve()) if options.mirror else None,
    )
    host = find_platform(options.host) if options.host else host_platform()
    with contextlib.closing(supply.store):
        yield Workspace(project, Targets(project, host), supply, options)
