"""Make virtual environments that hold exactly the pinned packages."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.fetching import Fetch, Fetcher
from shipway.deps.python_index import index_variables, uv, uv_variables
from shipway.deps.store import Contents
from shipway.engine.job import Job
from shipway.engine.step_spec import Command
from shipway.system.environment import Exports, extend
from shipway.system.files import remove
from shipway.system.hashes import digest_of
from shipway.toolchains.python.bytecode import compile_packages, lend_bytecode, vouched
from shipway.toolchains.python.requirements import Requirements


@dataclass(frozen=True)
class Environment:
    folder: Path
    fetcher: Fetcher
    is_new: bool = True

    @property
    def exports(self) -> Exports:
        return Exports({"VIRTUAL_ENV": str(self.folder)}, {"PATH": [str(self.python.parent)]})

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"))

    def create(self, job: Job, base: Path, requirements: Requirements | None, version: str) -> None:
        remove(self.folder)
        _uv(job, self.fetcher, "venv", "--no-project", "--no-config", "--quiet", "--python", base, self.folder)
        if requirements:
            self.add(job, requirements, version)

    def add(self, job: Job, requirements: Requirements, version: str) -> None:
        files = requirements.files(Fetch(self.fetcher, requirements.name, job), version)
        needs_index = bool(requirements.unpinned) or any(file.suffix != ".whl" for file in files)
        if files or needs_index:
            self.install(job, ["--no-deps", *files, *requirements.unpinned], index=needs_index)

    def install(self, job: Job, arguments: Sequence[str | Path], *, index: bool = False) -> None:
        install(job, self.fetcher, self.python, arguments, index=index)

    def borrow_bytecode(self, job: Job, base: Path, requirements: Requirements) -> None:
        key = _key(job, self.fetcher, base, requirements)
        lend_bytecode(job, self.fetcher.store, key, self.python, self.site_packages)

    def enter(self, job: Job) -> None:
        """Make the job's commands run in this environment."""
        job.values = {**job.values, "python": str(self.python)}
        job.environment.pop("PYTHONHOME", None)
        extend(job.environment, self.exports)


def install(job: Job, fetcher: Fetcher, python: Path, arguments: Sequence[str | Path], *, index: bool) -> None:
    source = []
    if not index:
        source = ["--no-index", "--no-config"]
    elif fetcher.offline:
        source = ["--offline"]
    _uv(job, fetcher, "pip", "install", "--python", python, *source, *arguments, index=index)


def _uv(job: Job, fetcher: Fetcher, *arguments: str | Path, index: bool = False) -> None:
    variables = uv_variables(fetcher.store) | (index_variables() if index else {})
    job.run(Command.of(*uv(*arguments), cwd=fetcher.root), variables)


def shared_environment(job: Job, fetcher: Fetcher, base: Path, requirements: Requirements, version: str) -> Environment:
    """An environment in the cache that is only read, so that every build with the same pins can use it."""

    def make(folder: Path) -> Contents:
        # Links into uv's cache would carry damage from one environment to the next.
        job.environment["UV_LINK_MODE"] = "copy"
        environment = Environment(folder, fetcher)
        environment.create(job, base, requirements, version)
        compile_packages(job, environment.python, environment.site_packages)
        return vouched(folder, environment.site_packages)

    entry = fetcher.store.provide(f"environments/compiled-{_key(job, fetcher, base, requirements)}", make)
    return Environment(entry.folder, fetcher, entry.is_new)


def _key(job: Job, fetcher: Fetcher, base: Path, requirements: Requirements) -> str:
    pin = Fetch(fetcher, requirements.name, job).pin(requirements.request)
    return digest_of(str(base), job.hashes.file(str(base)), pin.files, requirements.unpinned)[:16]
