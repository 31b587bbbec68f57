"""Tell which of the paths that a step used are its inputs, and describe what is there now.

An input is a letter for what counts of it, and then a full path. A capital means that the step saw it through a scratch
copy of the sources, which has only what git does not ignore.
"""

import functools
import os
import re
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shipway.engine.sources import Sources
from shipway.system import access, git
from shipway.system.files import TEMPORARY_PREFIX
from shipway.system.hashes import FOLDER, MISSING, Hashes, digest_of, touched_since
from shipway.system.reads import note_read

PRESENCE, STATUS, CONTENT, LISTING, GIT_STATE = "p", "s", "c", "l", "g"
FOREIGN_FILE, FOREIGN_NAMES = "f", "n"
"""In the build folder, only what the build did not put there. These hold whether or not there is a build."""
UNKNOWN = "changed while it was read"

_WORTH_HASHING = 16 << 20
"""A bigger file that was never opened is compared by its size and time."""
# What tools keep for themselves, and what the kernel shows. /etc/mtab is a link into /proc.
_NOISE = re.compile(
    r"^/(proc|sys|dev(?!/shm/.))(/|$)|/__pycache__(/|$)|/\.(pytest|mypy|ruff)_cache(/|$)"
    r"|/\.gradle/(?!init|gradle\.properties)|/\.m2/repository/(?!.*SNAPSHOT)|/\.?ccache/(?!ccache\.conf)"
    r"|/\.(dotnet|templateengine|wine)/|/\.local/share/(NuGet|kotlin)|/Microsoft/DeveloperTools"
    r"|/\.npm/_|/\.nox$|^/etc/mtab$"
    rf"|/({TEMPORARY_PREFIX}|hsperfdata_|node-compile-cache|NuGetScratch|MSBuildTemp|\.wine-\d)[^/]*(/|$)"
    r"|/pytest-of-[^/]+(/[^/]+(/\.lock)?|/garbage-.*)?$"
)
_A_TOOLS_PLACE = re.compile(r"/\.|cache", re.IGNORECASE)
_REFS = re.compile(r"/\.git/(HEAD|index|packed-refs|refs)")

Ownership = Callable[[], Callable[[str], bool]]
"""Gives a test for whether the build made a path, as the build folder is now."""


@dataclass(frozen=True, kw_only=True)
class Viewpoint:
    """What is known of the step whose accesses are judged."""

    started: int
    ignored: tuple[str, ...] = ()
    """Folders and files that count in another way, or not at all."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The original of each scratch copy."""
    written: Collection[str] = ()
    """What the step wrote, besides what the accesses show."""
    moved: Collection[str] = ()
    """The same for what it renamed, which stands for all below it."""


class Inputs:
    def __init__(self, hashes: Hashes, sources: Sources, build: Path, cache: Path, ownership: Ownership) -> None:
        self.cache = str(cache)
        self._hashes, self._sources = hashes, sources
        self._build = str(build)
        self._ownership = functools.cache(ownership)
        self._known: dict[str, str] = {}

    def forget(self) -> None:
        """Call it when a step has changed any files."""
        self._ownership.cache_clear()
        self._known = {}

    def first_changed(self, states: Mapping[str, str]) -> str | None:
        """Return an input that does not have its state. Steps share most inputs, so each is looked at only once."""
        known = self._known
        for name, was in states.items():
            if (now := known.get(name)) is None:
                now = known[name] = self.state(name)
            if now != was:
                return name
        return None

    def is_the_builds(self, path: str) -> bool:
        """Whether a path in the build folder follows from the steps: the build made it, or it leads to a dep."""
        return self._ownership()(path) or os.path.realpath(path).startswith(self.cache + os.sep)

    def state(self, name: str) -> str:
        """A text that changes when the input does."""
        kind, path = name[0].lower(), name[1:]
        if kind == GIT_STATE:
            asked = (("rev-parse", "HEAD"), ("for-each-ref",), ("ls-files", "--stage"))
            return digest_of([git.ask(Path(path), *words) for words in asked])
        if kind == LISTING:
            return digest_of(self._names(path, visible_only=name[0].isupper()))
        if kind == FOREIGN_NAMES:
            return digest_of([each for each in self._names(path) if not self.is_the_builds(f"{path}{os.sep}{each}")])
        note_read(path)
        if kind == FOREIGN_FILE:
            return self._hashes.file(path) if os.path.lexists(path) and not self.is_the_builds(path) else MISSING
        try:
            status = os.lstat(path)
            link = f" by {os.readlink(path)}" if stat.S_ISLNK(status.st_mode) else ""  # noqa: PTH115
            status = os.stat(path) if link else status  # noqa: PTH116
        except OSError:
            return self._hashes.entry(path)
        link += " unseen" if name[0].isupper() and not self._sources.is_visible(path) else ""
        if stat.S_ISDIR(status.st_mode):
            return FOLDER + link
        if kind == PRESENCE:
            return f"file {status.st_mode & stat.S_IXUSR}{link}"
        if kind == STATUS and status.st_size > _WORTH_HASHING:
            return f"{status.st_size} {status.st_mtime_ns}{link}"
        return self._hashes.file(path) + link

    def among(self, accesses: Mapping[str, int], viewpoint: Viewpoint) -> Iterator[tuple[str, bool]]:
        """Yield each input, and whether somebody else changed it after the step may have used it."""
        ignored = tuple(f"{path}{os.sep}" for path in viewpoint.ignored)
        moved = tuple(f"{path}{os.sep}" for path in (*access.having(accesses, access.MOVED), *viewpoint.moved))
        temporary = os.path.join(tempfile.gettempdir(), "")  # noqa: PTH118
        # The folders that it made within the temporary one. Their names differ in every run.
        scratch = {path for path, use in accesses.items() if access.is_created(use) and path.startswith(temporary)}

        def is_written(path: str) -> bool:
            return bool(accesses.get(path, 0) & access.WRITTEN) or path in viewpoint.written or path.startswith(moved)

        for path, use in accesses.items():
            if not use & access.USED or _NOISE.search(path):
                continue
            if original := _original(path, viewpoint.copies):
                yield from self._through_copy(original, use, viewpoint.started)
            elif f"{path}{os.sep}".startswith(ignored) or self._is_in_scratch(path, scratch):
                continue
            elif is_written(path):
                if self._outlasts_step(path, use):
                    yield from ((kind + path, False) for kind in _kinds(use))
            else:
                for kind in _kinds(use):
                    if kind != LISTING:
                        yield kind + path, _has_changed(path, kind, use, viewpoint.started)
                    elif f"{path}{os.sep}" != temporary:
                        yield kind + path, any(not is_written(new) for new in self._new_in(path, viewpoint.started))

    def left_behind(self, written: Collection[str], ignored: Collection[str]) -> Iterator[str]:
        """Yield those of a step's written files that somebody may expect to find."""
        below = tuple(f"{path}{os.sep}" for path in ignored)
        temporary = os.path.join(tempfile.gettempdir(), "")  # noqa: PTH118
        for path in written:
            if f"{path}{os.sep}".startswith(below) or _NOISE.search(path) or f"{os.sep}.git{os.sep}" in path:
                continue
            is_a_tools = path.startswith(temporary) or _A_TOOLS_PLACE.search(path)
            if (self._sources.is_inside(path) or self.is_in_build(path) or not is_a_tools) and os.path.isfile(path):  # noqa: PTH113
                yield path

    def is_in_build(self, path: str) -> bool:
        return path == self._build or path.startswith(self._build + os.sep)

    def _is_in_scratch(self, path: str, scratch: Collection[str]) -> bool:
        if not scratch or self._sources.is_inside(path):
            return False
        while path and (path not in scratch or os.path.isfile(path)):  # noqa: PTH113
            path = path.rpartition(os.sep)[0]
        return bool(path)

    def _outlasts_step(self, path: str, use: int) -> bool:
        """Whether a file that the step read and then wrote is an input of its next run, and not a tool's own state."""
        is_shared_state = not use & access.ABSENT and _A_TOOLS_PLACE.search(path) and not self._sources.is_inside(path)
        return not self.is_in_build(path) and not is_shared_state and (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH112, PTH113

    def _through_copy(self, path: str, use: int, started: int) -> Iterator[tuple[str, bool]]:
        if refs := _REFS.search(path):
            if use & (access.READ | access.LISTED):
                yield GIT_STATE + path[: refs.start()], False
        elif self.is_in_build(path):
            # The copy has what the build made. A binding's own tool may work in a folder of the same name.
            if use & (access.READ | access.STATUS) and not use & access.ABSENT and os.path.isfile(path):  # noqa: PTH113
                yield CONTENT + path, False
        elif "/.git/objects" not in path:
            for kind in _kinds(use):
                is_edited = kind in (STATUS, CONTENT) and os.path.isfile(path) and touched_since(path, started)  # noqa: PTH113
                yield kind.upper() + path, is_edited

    def _names(self, folder: str, *, visible_only: bool = False) -> list[str]:
        """The names in a folder, but for those that runs and tools add."""
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208
        except OSError:
            return []
        paths = {name: os.path.join(folder, name) for name in names}  # noqa: PTH118
        if visible_only:
            return [name for name in names if self._sources.is_visible(paths[name])]
        if self.is_in_build(folder):
            return [name for name in names if not re.match(r"Testing$|install_manifest|__pycache__|\.", name)]
        return [name for name in names if not self._sources.is_generated(paths[name])]

    def _new_in(self, folder: str, started: int) -> Iterator[str]:
        for name in self._names(folder) if touched_since(folder, started) else ():
            path = os.path.join(folder, name)  # noqa: PTH118
            if os.path.isfile(path) and touched_since(path, started, follow=False):  # noqa: PTH113
                yield path


def _kinds(use: int) -> list[str]:
    kinds = [LISTING] if use & access.LISTED else []
    if use & (access.READ | access.STATUS):
        return [*kinds, CONTENT if use & access.READ else STATUS]
    return [*kinds, PRESENCE]


def _has_changed(path: str, kind: str, use: int, started: int) -> bool:
    if os.access(path, os.F_OK) == bool(use & access.ABSENT):
        return True
    return kind != PRESENCE and not use & access.ABSENT and touched_since(path, started) and os.path.isfile(path)  # noqa: PTH113


def _original(path: str, copies: Mapping[str, str]) -> str | None:
    for copy, original in copies.items():
        if path == copy or path.startswith(copy + os.sep):
            return original + path[len(copy) :]
    return None


def describe(name: str, path_for_user: str) -> str:
    """Name an input as the subject of "... changed"."""
    listing = dict.fromkeys((LISTING, FOREIGN_NAMES), "the list of files in ")
    return (listing | {GIT_STATE: "git's commit, refs or index in "}).get(name[0].lower(), "") + path_for_user


def tool_caches(environment: Mapping[str, str]) -> list[str]:
    """The folders that the variables name as the caches of build tools."""
    names = ("CCACHE_DIR", "CCACHE_TEMPDIR", "SCCACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR", "WINEPREFIX")
    folders = [environment[name] for name in names if environment.get(name)]
    gradle = environment.get("GRADLE_USER_HOME")
    return [*map(os.path.normpath, folders), *(f"{gradle}/{name}" for name in ("caches", "daemon", "native") if gradle)]
