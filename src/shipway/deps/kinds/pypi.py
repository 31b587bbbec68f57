"""Wheels from a Python index, unpacked, for any platform."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.archives.unpack import unpack
from shipway.deps import python_index
from shipway.deps.base import Purl, Source
from shipway.deps.fetching import Fetch, Resolution
from shipway.deps.layout import pick
from shipway.deps.python_index import purl_of
from shipway.deps.wheel_choice import OLDEST_PYTHON, applies, check_python, check_requirements, most_portable
from shipway.errors import ShipwayError
from shipway.net.http import Address
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting
from shipway.system.environment import Exports
from shipway.system.files import remove, walk


class PyPI(Source, frozen=True, kw_only=True):
    per_platform: ClassVar[bool] = True

    pypi: tuple[str, ...]
    """The wheels of these requirements are unpacked, not installed. Of those that fit the platform, the one for the
    oldest system is taken. pip's and uv's index settings are honoured."""
    dependencies: bool | None = None
    """This also takes what the packages require. By default that happens only if a requirement names an extra."""
    python: str | None = None
    """The wheels for this Python, such as "3.12", are taken. The default is the oldest Python that has one."""

    def check(self) -> None:
        if not self.pypi:
            raise InvalidSetting("pypi", "is empty. Name at least one package.")
        check_requirements("pypi", self.pypi)
        if any("@" in each.partition(";")[0] for each in self.pypi):
            raise InvalidSetting("pypi", "names an address, and only the index is asked. Make that a `url` dep.")
        check_python("python", self.python)

    @property
    def _with_dependencies(self) -> bool:
        """Whether to take dependencies too. By default only an extra asks for them, since it is nothing else."""
        return any("[" in each for each in self.pypi) if self.dependencies is None else self.dependencies

    @property
    def identity(self) -> str:
        words = ["pypi", ", ".join(sorted(self.pypi))]
        words += ["with dependencies"] if self._with_dependencies else []
        return " ".join(words + ([f"for Python {self.python}"] if self.python else []))

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        return purl_of(file) if file else None

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        assert platform
        python = self.python or OLDEST_PYTHON
        files = []
        for release in python_index.resolve(fetch, self.pypi, python, dependencies=self._with_dependencies):
            if applies(release.marker, platform, python):
                name = most_portable(release.files, platform, self.python)
                if name is None:
                    raise ShipwayError(
                        f"{release.name} {release.version} has no wheel for {platform}. "
                        "Choose a version that has one, or keep it to other `platforms`."
                    )
                files.append(release.pin(fetch, name, marker=""))
        return Resolution(files)

    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        return python_index.locate(fetch, file, pin.files, self.python or OLDEST_PYTHON)

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        for name, path in gathered.items():
            with fetch.fetcher.store.scratch() as scratch:
                unpack(path, scratch, name=name, strip_top=False)
                for scheme in list(scratch.glob("*.data/*")):
                    for script in walk(scheme) if scheme.name == "scripts" else ():
                        Path(script).chmod(0o755)
                    place = {"scripts": "bin", "headers": "include"}.get(scheme.name, ".")
                    pick(scheme, folder / place, (), name)
                    remove(scheme)
                pick(scratch, folder, (), name)

    def activate(self, root: Path) -> Exports:
        """Put the wheels' nested program folders, such as cmake/data/bin, on PATH."""
        folders = [path for pattern in ("*/bin", "*/*/bin") for path in sorted(root.glob(pattern)) if path.is_dir()]
        return Exports(paths={"PATH": list(map(str, folders))} if folders else {})
