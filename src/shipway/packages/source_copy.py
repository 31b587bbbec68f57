"""A scratch copy of the sources, in which a binding is built.

setuptools, Gradle and Maven write beside their sources, and take what they find there for current. A build script
may reach anything by `..`, so the copy is of the whole repository, with git's view of it.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.layout import share
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.packages.base import PackageContext
from shipway.project.patterns import matcher
from shipway.system import cloning, git, state
from shipway.system.files import copy_files, is_link, walk
from shipway.system.reads import collecting


@dataclass(frozen=True)
class SourceCopy:
    context: PackageContext
    scratch: Path
    binding: Path
    leftovers: Sequence[str] = ()
    """Globs for what the binding's own tool leaves in its folder. Those are not copied unless git tracks them."""

    @property
    def top(self) -> Path:
        """The copy's top folder. It has the project's name, since Gradle may name the artifact after it."""
        return self.scratch / "source" / self.context.project_name

    @property
    def root(self) -> Path:
        return self.of(self.context.spec.root)

    @property
    def folder(self) -> Path:
        return self.of(self.binding)

    def of(self, path: Path) -> Path:
        return self.top / path.relative_to(self._original)

    @collecting(None)  # What counts is what the build then reads of the copy.
    def make(self, job: Job, *, with_build: bool = True) -> None:
        """Make the copy. `with_build` also brings what the core's build made, where that lies among the sources."""
        top, repository = self._original, self.context.fetcher.repository
        repositories = list(git.with_submodules(repository)) if repository else []
        for each in repositories:
            cloning.mirror_index(each, self.of(each))
            cloning.register_submodules(self.of(each))
        tracked = [each / name for each in repositories for name in git.tracked_files(each)]
        made = [path for path in _written_by_steps(self.context) if path.is_relative_to(top)]
        folders = [*([repository] if repository else []), *self._folders]
        outermost = [folder for folder in dict.fromkeys(folders) if set(folders).isdisjoint(folder.parents)]
        visible = (folder / name for folder in outermost for name in job.sources.names_in(folder))
        paths = {*tracked, *made, *(path for path in visible if not self._is_leftover(path))}
        copy_files(top, sorted(os.path.relpath(path, top) for path in paths), self.top)
        self.folder.mkdir(parents=True, exist_ok=True)
        job.reads.update(map(str, made))
        if with_build:
            self._add_build(job)
        job.aliases[str(self.top)] = str(top)
        job.environment["GIT_CEILING_DIRECTORIES"] = str(self.scratch)
        job.note("This step works in a copy of the files that git does not ignore. Its log names the originals.")

    @property
    def _folders(self) -> list[Path]:
        return [self.context.spec.root, self.binding, self.context.builder.project_source]

    @property
    def _original(self) -> Path:
        repository = self.context.fetcher.repository
        return Path(os.path.commonpath([*self._folders, *([repository] if repository else [])]))

    def _is_leftover(self, path: Path) -> bool:
        is_inside = bool(self.leftovers) and path.is_relative_to(self.binding)
        return is_inside and matcher(tuple(self.leftovers))(path.relative_to(self.binding).as_posix())

    def _add_build(self, job: Job) -> None:
        """Add the core's build outputs file by file, since setuptools may use a build folder of the same name."""
        core = self.context.builder
        if (
            not self.context.built
            or not core.build.is_relative_to(self._original)
            or core.build.is_relative_to(core.spec.folder)
        ):
            return
        made = [core.build / name for name in core.handed_over().files]
        if job.lacks:
            job.withheld.update(
                str(self.of(each)) for path in made for each in (path, *path.parents) if each.is_relative_to(core.build)
            )
            return
        for path in made:
            if is_link(path):
                copy_files(self._original, [os.path.relpath(path, self._original)], self.top)
            elif path.is_file():
                share(path, self.of(path))
        copy_files(core.build, [".gitignore"], self.of(core.build))


def noting_writes(step: Step, folders: Sequence[Path]) -> Step:
    """Wrap a step so that it records what it writes among the sources. The copy gets that even if git ignores it."""

    def action(job: Job) -> None:
        record = job.folder / "state" / f"{step.file_name}.generated.json"
        state.save(record, earlier := state.load(record, list[str]) or [])
        started = record.stat().st_mtime_ns  # By the file system's own clock, which lags the system's.
        try:
            step.action(job)
        finally:
            with collecting(None):
                written = {path for folder in folders for path in job.sources.written_since(folder, started)}
            if job.observation.gap:  # Else it is known which of these the step itself wrote.
                job.observation.writes.update(written, earlier)
            with contextlib.suppress(OSError):
                state.save(record, sorted(filter(os.path.lexists, written.union(earlier))))

    return dataclasses.replace(step, action=action)


def _written_by_steps(context: PackageContext) -> Iterator[Path]:
    for record in context.spec.folder.glob("state/*.generated.json"):
        yield from map(Path, state.load(record, list[str]) or ())
    for output in context.generated:
        if not output.is_relative_to(context.spec.folder):
            yield from map(Path, walk(output)) if output.is_dir() and not is_link(output) else [output]
