"""The settings that every kind of dep has, and what a kind must be able to do."""

import contextlib
import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from shipway.deps.fetching import Fetch, Fetcher, Resolution
from shipway.net.http import Address, HttpError
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting, Table, join_key
from shipway.registry import Registry
from shipway.system.environment import Exports

if TYPE_CHECKING:
    from packageurl import PackageURL

Defines = dict[str, str | bool | int]
Purl: TypeAlias = "PackageURL"


class Patch(Table, frozen=True, kw_only=True):
    file: str
    """A patch, relative to the project."""
    optional: bool = False
    """Whether the build goes on when it does not apply."""


class DepBuild(Table, frozen=True, kw_only=True):
    source: str = "."
    """The dep's folder with CMakeLists.txt."""
    build_type: str = "Release"
    """Its CMAKE_BUILD_TYPE."""
    defines: Defines = {}
    """More CMake variables."""
    deps: tuple[str, ...] = ()
    """The deps that it builds against."""

    def __post_init__(self) -> None:
        if leaves_folder(self.source):
            raise InvalidSetting("source", "leads out of the dep's folder. Use a path within it.")


class Dep(Table, frozen=True, kw_only=True):
    """The settings that every dep and model has."""

    platforms: tuple[Platform, ...] = ()
    """It exists on these only."""
    from_platform: Platform | None = None
    """Take the package of this platform instead."""
    pick: dict[str, str] | tuple[str, ...] = ()
    """The files to keep, and their new names."""
    links: dict[str, str] = {}
    """Symlinks to add, each with what it points at."""

    host: bool = False
    """Whether it is for the machine that builds, and not for the target's platform."""
    floating: bool = False
    """Resolve it at each run, and never lock it."""
    env: dict[str, str] = {}
    """More variables for the steps that use it."""
    patches: tuple[str | Patch, ...] = ()
    """Applied in order."""
    cmake: bool | DepBuild = False
    """Build it with CMake, and use what it installs."""
    link: str | None = None
    """Where to link its folder, relative to the build folder."""

    def __post_init__(self) -> None:
        for key, mapping in (("pick", self.pick), ("links", self.links)):
            for name in mapping:
                value = mapping[name] if isinstance(mapping, dict) else ""
                paths = (name, f"{os.path.dirname(name)}/{value}".lstrip("/") if key == "links" else value)  # noqa: PTH120
                if any(map(leaves_folder, paths)) or Path(value).is_absolute():
                    raise InvalidSetting(join_key(key, name), "leads out of the dep's folder. Use a path within it.")
        self.check()

    def check(self) -> None:
        """Raise `InvalidSetting` for what the kind cannot take."""

    def serves(self, platform: Platform) -> bool:
        return not self.platforms or platform in self.platforms

    @property
    def all_parts(self) -> Sequence["Source"]:
        """The sources that it is downloaded from."""
        return ()

    @property
    def git_ref(self) -> str | None:
        """The tag or branch that it follows, from which the project's version can be taken."""
        return None


class Source(Dep, frozen=True, kw_only=True):
    """A kind of dep that is pinned in the lock and downloaded. It has a setting with the kind's name."""

    entry_point_group: ClassVar[str | None] = "shipway.deps"
    per_platform: ClassVar[bool] = False
    """Whether the same settings mean other files on another platform."""

    @property
    def all_parts(self) -> Sequence["Source"]:
        return (self,)

    @property
    def secrets(self) -> tuple[str, ...]:
        """The variables that hold its credentials."""
        return ()

    @property
    def stated(self) -> Resolution | None:
        """The pin, if the settings give all of it, so that no server has to be asked."""
        return None

    @property
    @abstractmethod
    def identity(self) -> str:
        """The lock's `source`: the kind's name, a space, and what is asked for, without any host or secret."""

    @abstractmethod
    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        """Ask the source which files the settings mean today."""

    @abstractmethod
    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        """The addresses of a pinned file, to be tried in order."""

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        """The package URL of a pinned file, or of the pin's commit. A file without one gets a generic URL."""
        return None

    def downloads(self, fetcher: Fetcher, pin: Pin) -> tuple[Sequence[PinnedFile], bool]:
        """The files of the pin that this host would ask for, and whether they are all that it would download."""
        return pin.files, True

    def gather(self, fetch: Fetch, pin: Pin) -> Mapping[str, Path]:
        """Bring all that `lay_out` needs into the cache, and into the mirror that is being filled."""
        with self.explaining_refusals(fetch):
            return {file.name: path for file, path in fetch.files(self, pin, pin.files).items()}

    @contextlib.contextmanager
    def explaining_refusals(self, fetch: Fetch) -> Iterator[None]:
        """Name an unset token variable when a server refuses. Until then it is no error: a mirror may not need it."""
        try:
            yield
        except HttpError as error:
            unset = [variable for variable in self.secrets if not os.environ.get(variable)]
            if unset and error.status in (401, 403, 404):
                raise HttpError(f"{error} The variable {unset[0]}, its token, is not set.", error.status) from None
            raise

    @abstractmethod
    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        """Unpack into the empty `folder`, whose content will end up in `root`."""

    def activate(self, root: Path) -> Exports:
        """Return the environment that the dep's programs need, on a host that can run them."""
        return Exports()


DEP_KINDS: Registry[Source] = Registry("shipway.deps", Source)


def leaves_folder(path: str) -> bool:
    normal = os.path.normpath(path.replace("\\", "/")).replace(os.sep, "/")
    return normal.startswith("/") or normal.split("/")[0] == ".." or re.match(r"\w:", normal) is not None


def without_host(url: str) -> str:
    """The part of an address that stays the same behind a mirror, and holds no secret."""
    if "://" not in url:
        return re.sub(r"^[^/\\]{2,}?:", "", url)
    rest = url.partition("://")[2]
    # A colon that no port follows starts a password, which may hold an unescaped slash.
    rest = re.sub(r"^[^/@:\[]*:(?!\d*(/|$))[^@]*@", "", rest)
    return re.sub("^t/[^/]+/", "", re.split("[?#]", rest.partition("/")[2])[0])


def check_variable(key: str, name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InvalidSetting(key, "must be the name of an environment variable. Keep the secret itself in that.")


def package_url(kind: str, name: str, version: str, **components: Any) -> Purl:
    """Make a package URL. Only a release needs one, so the library is imported here."""
    from packageurl import PackageURL

    return PackageURL(kind, name=name, version=version, **components)


def packages_from(kind: str, *specs: str, **settings: object) -> Source:
    """A `conda` or `pypi` dep for a tool that Shipway brings itself, such as a Python or a cross compiler."""
    make: Callable[..., Source] = DEP_KINDS.load(kind)
    return make(**{kind: specs}, **settings)
