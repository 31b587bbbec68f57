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
    """This is the patch file, relative to the project."""
    optional: bool = False
    """With this, a patch that does not apply is left out, and the report says so. Otherwise it is an error."""


class DepBuild(Table, frozen=True, kw_only=True):
    source: str = "."
    """This folder of the dep holds its `CMakeLists.txt`."""
    build_type: str = "Release"
    """This is the dep's `CMAKE_BUILD_TYPE`."""
    defines: Defines = {}
    """These CMake variables are added to the defaults, which ask for position-independent code and for libraries in
    `lib`."""
    deps: tuple[str, ...] = ()
    """The dep builds against these deps. Whatever uses it gets them too."""

    def __post_init__(self) -> None:
        if leaves_folder(self.source):
            raise InvalidSetting("source", "leads out of the dep's folder. Use a path within it.")


class Dep(Table, frozen=True, kw_only=True):
    """The settings that every dep and model has."""

    platforms: tuple[Platform, ...] = ()
    """The dep exists on these platforms only, and targets for others go without it. By default it exists on all."""
    from_platform: Platform | None = None
    """The `conda` or `pypi` package of this platform is taken in place of the target's, as for headers."""
    pick: dict[str, str] | tuple[str, ...] = ()
    """A list keeps only the files that match its globs, and `!` leaves some out. A table also moves them: `{
    "a/include" = "include" }` renames a folder or a file, and `{ "capi/*.so" = "lib/" }` puts files into a folder. A
    pattern that matches nothing is an error."""
    links: dict[str, str] = {}
    """These symlinks are added, as in `{ "lib/libfoo.so" = "libfoo.so.*" }`. Each value is relative to its link, and
    may be a glob with one match. Where Windows allows no symlink, a copy is made."""

    host: bool = False
    """With this, the dep is for the machine that builds, as a compiler is. Otherwise it is for the target's platform,
    as an SDK is."""
    floating: bool = False
    """With this, the dep is resolved once in each run and never locked, and the report's `floating` says what it turned
    out to be. Offline, it is the mirror's version, else the last one that this checkout used. A floating `url` is
    downloaded in every run."""
    env: dict[str, str] = {}
    """The steps that use the dep get these variables. Search paths such as `LD_LIBRARY_PATH` are extended, and other
    variables are replaced."""
    patches: tuple[str | Patch, ...] = ()
    """These patch files, relative to the project, are applied in order with `git apply`. CRLF, a byte order mark and
    UTF-16 make no difference."""
    cmake: bool | DepBuild = False
    """With `true` or a table, the step `build:NAME` builds the dep and installs it into the cache, and `{deps.NAME}` is
    that prefix. Unless it is a `host` dep, it takes the target's toolchain file, compilers, flags and `host` deps. It
    is built again when those, its source, its settings, its deps or CMake change."""
    link: str | None = None
    """Before the tests, the dep's folder is linked to this path, which is relative to the build folder. On Windows the
    link is a junction, which needs no privilege."""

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


def package_url(kind: str, name: str, version: str, **components: Any) -> Purl:
    """Make a package URL. Only a release needs one, so the library is imported here."""
    from packageurl import PackageURL

    return PackageURL(kind, name=name, version=version, **components)


def packages_from(kind: str, *specs: str, **settings: object) -> Source:
    """A `conda` or `pypi` dep for a tool that Shipway brings itself, such as a Python or a cross compiler."""
    make: Callable[..., Source] = DEP_KINDS.load(kind)
    return make(**{kind: specs}, **settings)
