"""Open the project for one task: its settings, targets, lock and cache."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.fetching import Fetcher
from shipway.deps.mirror import Mirror
from shipway.deps.store import Store
from shipway.engine.results.store import ResultStore
from shipway.formats.manifest import DIST
from shipway.formats.manifest import FILE_NAME as MANIFEST
from shipway.plan.joining import Joining
from shipway.plan.options import Options
from shipway.plan.origin import Origin
from shipway.plan.planner import Plan, plan_target
from shipway.plan.results import result_store
from shipway.plan.targets import Targets
from shipway.project.lock import Lock
from shipway.project.platforms import find_platform, host_platform
from shipway.project.revision import EARLIEST_TIME, Revision
from shipway.project.version import Found, VersionTag, find_version
from shipway.project.version_tags import Tags
from shipway.project.version_text import normalise
from shipway.settings import Project, find_root, load_project
from shipway.system import git, secrets
from shipway.system.files import STATE_FOLDER
from shipway.system.tools import cache_folder


@dataclass(frozen=True)
class Workspace:
    project: Project
    targets: Targets
    fetcher: Fetcher
    options: Options
    origin: Origin | None = None
    """Where the project came from, if it is a clean copy."""
    results: ResultStore | None = None

    @property
    def exchanges(self) -> list[Path]:
        """The folders of --bundle and --from, unless they hold the project."""
        named = (Path(each).resolve() for each in (self.options.bundle, self.options.from_) if each)
        return [path for path in named if not self.project.root.is_relative_to(path)]

    @property
    def generated(self) -> list[Path]:
        """Folders that Shipway fills, and that may lie among the sources without being any."""
        root, fetcher = self.project.root, self.fetcher
        mirrors = [mirror.folder for mirror in (fetcher.mirror, fetcher.mirror_to_fill) if mirror]
        dist = [root / DIST] if (root / DIST / MANIFEST).exists() else []
        folders = (
            fetcher.store.root,
            *mirrors,
            *dist,
            *self.exchanges,
            *(self.results.folders if self.results else ()),
        )
        return [path for path in folders if not root.is_relative_to(path)]

    def tags_of(self, commit: str | None) -> Tags:
        settings = self.project.settings
        pattern = settings.version.tag if isinstance(settings.version, VersionTag) else None
        takes_build_numbers = all(each.takes_build_numbers for each in settings.packages.values())
        return Tags(self.project.root, commit, pattern, takes_build_numbers, self.project.name)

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
        bindings = [project.root / path for each in project.settings.packages.values() for path in each.source_folders]
        refs = {name: dep.git_ref for name, dep in project.settings.deps.items() if dep.git_ref is not None}
        return find_version(project.settings.version, self.tags_of(self.commit), project.source, bindings, refs)

    @property
    def commit(self) -> str | None:
        return self._head[0] if self._head else None

    @property
    def commit_time(self) -> int:
        """The commit's time in Unix seconds."""
        return int(self._head[1]) if self._head else EARLIEST_TIME

    @functools.cached_property
    def _head(self) -> tuple[str, str] | None:
        return git.commit_and_time(self.project.root) if self.fetcher.repository else None

    def plan(self, target: str, targets: Targets | None = None, joining: Joining | None = None) -> Plan:
        revision = Revision(
            version=self.version,
            is_guess=self._found.is_guess,
            commit=self.commit,
            time=self.commit_time,
            is_clean_copy=self.origin is not None,
            tagged_versions=tuple(self.tags_of(self.commit).versions()) if self.origin else (),
        )
        return plan_target(targets or self.targets, target, self.fetcher, revision, self.options.define, joining)


@contextlib.contextmanager
def open_workspace(options: Options) -> Iterator[Workspace]:
    project = load_project(find_root(Path.cwd()), options.set)
    secrets.declare([*project.secrets, *project.settings.ci.all_secrets])
    fetcher = Fetcher(
        root=project.root,
        lock=Lock(project.root),
        store=Store(cache_folder(), spare=project.root / STATE_FOLDER / ".cache"),
        repository=git.repository_of(project.root, project.source),
        offline=options.offline,
        strict=options.strict,
        for_one_run=bool(options.set),
        has_variants=bool(project.views),
        mirror=Mirror.from_environment(),
        mirror_to_fill=Mirror(Path(options.mirror).expanduser().resolve()) if options.mirror else None,
    )
    host = find_platform(options.host) if options.host else host_platform()
    with contextlib.closing(fetcher.store):
        results = result_store(project, fetcher.store, offline=options.offline)
        yield Workspace(project, Targets(project, host), fetcher, options, results=results)
