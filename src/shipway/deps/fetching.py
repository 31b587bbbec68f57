"""Get pins and verified files: from the lock and the cache where possible, else from a mirror or the network."""

import functools
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from shipway.deps.mirror import FILL_AGAIN, Mirror
from shipway.deps.store import Contents, Store
from shipway.engine.job import WouldWork
from shipway.errors import ShipwayError, UsageError
from shipway.net.download import Digests, HashMismatch, download
from shipway.net.http import Address, looks_like_html
from shipway.project.lock import ANY_PLATFORM, FILE_NAME, Lock, Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.registry import returned
from shipway.system import state
from shipway.system.hashes import digest_of, sha256_of

T = TypeVar("T")
R = TypeVar("R")


class Reporter(Protocol):
    """Receives a fetch's log lines and download progress. A `Job` is one."""

    def note(self, line: str) -> None: ...

    def progress(self, label: str) -> Callable[[int, int | None], None]: ...


class Silent:
    """A reporter that shows nothing."""

    def note(self, line: str) -> None:
        pass

    def progress(self, label: str) -> Callable[[int, int | None], None]:
        return lambda done, total: None


class Resolution(NamedTuple):
    """The files or the commit that a source's settings stand for today."""

    files: Sequence[PinnedFile] = ()
    revision: str = ""


class Pinnable(Protocol):
    """What can be pinned in the lock: a dep's source, or a set of Python requirements."""

    @property
    def identity(self) -> str:
        """The lock's `source`: what the settings ask for, without any host name."""

    def resolve(self, fetch: "Fetch", platform: Platform | None) -> Resolution:
        """Ask the source which files or revision the identity means today."""

    def locate(self, fetch: "Fetch", pin: Pin, file: PinnedFile) -> Sequence[Address]:
        """Return the addresses from which a pinned file can be downloaded."""

    def downloads(self, fetcher: "Fetcher", pin: Pin) -> tuple[Sequence[PinnedFile], bool]:
        """The files of the pin that this host would ask for, and whether they are all that it would download."""


@dataclass(frozen=True)
class PinRequest:
    """A request to pin one source of a dep, a model or a set of requirements."""

    name: str
    source: Pinnable
    platform: Platform | None = None
    floating: bool = False
    stated: Resolution | None = None
    """The pin, where the settings themselves give all of it."""
    optional: bool = False
    """Whether a machine may get by without it, as one that has the Python in question does."""
    siblings: tuple[str, ...] = ()
    """The other sources that are pinned under this name."""
    is_unneeded: Callable[["Fetcher"], bool] = field(default=lambda fetcher: False, compare=False, repr=False)
    """Whether this machine will not ask for its files, as when they are unpacked already."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.source.identity, self.platform.name if self.platform else ANY_PLATFORM

    def known_pin(self, lock: Lock) -> Pin | None:
        """The pin that a run will use, where no source has to be asked for it."""
        if self.floating:
            return None
        return lock.find(*self.key) or (self.pinned_as(self.stated) if self.stated else None)

    def pinned_as(self, resolution: Resolution) -> Pin:
        name, source, platform = self.key
        files = tuple(sorted(resolution.files, key=lambda file: file.name))
        return Pin(name=name, source=source, platform=platform, revision=resolution.revision, files=files)


class Missing(ShipwayError, WouldWork):
    """The run is offline, and needs something that neither the cache nor the mirror has."""

    def __init__(self, names: Sequence[str]) -> None:
        lines = "".join(f"\n  {name}" for name in names)
        super().__init__(
            "--offline was given, and what follows is not in the cache. Run once without it, or set SHIPWAY_MIRROR "
            f"to a folder that `shipway fetch --mirror` filled.{lines}"
        )
        self.names = names


def each_or_all_missing(get: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call `get` on each item. Offline, raise one error that names everything missing, not just the first."""
    found: list[R] = []
    missing: list[str] = []
    for item in items:
        try:
            found.append(get(item))
        except Missing as error:
            missing += error.names
    if missing:
        raise Missing(list(dict.fromkeys(missing)))
    return found


@dataclass(frozen=True, kw_only=True)
class Fetcher:
    """The lock, the cache and the mirrors, which all fetches of a run share."""

    root: Path
    lock: Lock
    store: Store
    repository: Path | None = None
    """The top of the project's git repository."""
    working_root: Path | None = None
    """The project in the user's own folder, where `root` is a clean copy of it."""
    offline: bool = False
    has_variants: bool = False
    """Whether another target may mean something else by a name, so that a new pin replaces none."""
    for_one_run: bool = False
    """Whether --set changes the settings, so that a new pin must not replace the project's."""
    strict: bool = False
    mirror: Mirror | None = None
    mirror_to_fill: Mirror | None = None
    """The mirror that gets a copy of all that is fetched."""
    floating_pins: dict[tuple[str, str, str], Pin] = field(default_factory=dict)
    """The pin that each floating dep resolved to, so that all targets of a run get the same."""
    unlocked: set[str] = field(default_factory=set)
    """The names of what the run had to pin, since neither the lock nor the settings did."""

    @property
    def local_roots(self) -> list[Path]:
        """Where a relative path to something on this machine starts, such as an installed SDK or a local repository."""
        return [self.root, self.working_root] if self.working_root else [self.root]

    def lacking(self, pin_requests: Iterable[PinRequest]) -> list[PinRequest]:
        """Return the requests that need a pin in the lock and have none."""
        needed = [request for request in pin_requests if not (request.floating or request.stated or request.optional)]
        return [request for request in needed if not self.lock.find(*request.key)]

    def local_copy(self, file: PinnedFile) -> Path | None:
        """Return the file's path in the cache or the mirror, if either has it. The copy is not verified."""
        copies = [self.store.folder_of(_entry(file)) / file.base_name] if self.store.has(_entry(file)) else []
        copies += [self.mirror.file(file)] if self.mirror else []
        return next(filter(Path.is_file, copies), None)


@dataclass
class Fetch:
    """The fetching of one dep, model or set of requirements."""

    fetcher: Fetcher
    name: str
    reporter: Reporter
    afresh: bool = False
    """Whether a pin is being updated, so that cached answers must not be used."""
    is_floating: bool = False
    worked: bool = False
    """Whether anything had to be resolved, downloaded or unpacked."""
    addresses: dict[str, Sequence[Address]] = field(default_factory=dict)
    """The addresses that were learned while resolving, by file name."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The sizes that the source told while resolving, by file name."""

    def note(self, line: str) -> None:
        self.worked = True
        self.reporter.note(line)

    def pin(self, request: PinRequest) -> Pin:
        if request.floating:
            return self._floating_pin(request)
        if pin := self.fetcher.lock.find(*request.key):
            return pin
        if not request.stated and self.fetcher.strict:
            raise UsageError(stale_lock_text([request]))
        if not request.stated and self.fetcher.offline:
            raise Missing([f"a pin in {FILE_NAME} for {request.source.identity}"])
        pin = self.resolve(request)
        if not request.stated:
            self.fetcher.unlocked.add(request.name)
        if self.fetcher.for_one_run and any(other.name == pin.name for other in self.fetcher.lock.pins):
            self.fetcher.lock.hold(pin)
        elif not self.fetcher.strict:
            current = (pin.source, *request.siblings)
            keeps_all = self.fetcher.has_variants
            self.fetcher.lock.update(
                [pin], keep=lambda other: keeps_all or other.name != pin.name or other.source in current
            )
        return pin

    def resolve(self, request: PinRequest) -> Pin:
        self.note(f"Pinning {request.source.identity}" + (f" for {request.platform}" if request.platform else ""))
        found = request.stated or request.source.resolve(self, request.platform)
        return request.pinned_as(returned(found, Resolution, f"`resolve` of {request.name}'s kind"))

    def files(self, source: Pinnable, pin: Pin, files: Collection[PinnedFile]) -> dict[PinnedFile, Path]:
        """Bring each file into the cache, verified, and return its path there."""

        def get(file: PinnedFile) -> tuple[PinnedFile, Path]:
            make = functools.partial(self._fill_entry, source, pin, file)
            path = self.fetcher.store.provide(_entry(file), make, movable=True).folder / file.base_name
            if self.fetcher.mirror_to_fill:
                self.fetcher.mirror_to_fill.add_file(file, path)
            return file, path

        return dict(each_or_all_missing(get, files))

    def download_unpinned(
        self,
        addresses: Sequence[Address],
        name: str,
        *,
        version: str = "",
        sha256: str | None = None,
        sha512: str | None = None,
        may_change: bool = False,
    ) -> PinnedFile:
        """Download a file whose source does not tell its SHA-256, and keep it for `files`.

        `may_change` is for an address that names no version or revision.
        """
        store = self.fetcher.store
        entry = f"pins/{digest_of([address.url for address in addresses], name, sha256, sha512)[:32]}"
        memo = store.writable / entry / "seen.json"
        with store.using(entry), store.scratch() as scratch:
            if seen := state.load(memo, tuple[float, PinnedFile]):
                # Another process may have got it while this one was already running.
                is_recent = seen[0] >= _process_start() and not self.afresh
                if store.has(_entry(seen[1])) and (is_recent or sha512 or (self.is_floating and not may_change)):
                    os.utime(memo.parent)
                    return seen[1]
            path = scratch / "download"
            digests = self._download(addresses, name, path, sha256, sha512)
            if sha512 is None:
                _refuse_error_page(path, name, self.name)
            file = PinnedFile(name=name, version=version, sha256=digests.sha256, size=digests.size)

            def keep(folder: Path) -> Contents:
                path.replace(folder / file.base_name)
                return Contents(digests={file.base_name: file.sha256})

            store.provide(_entry(file), keep, movable=True)
            state.save(memo, (time.time(), file))
            return file

    def _fill_entry(self, source: Pinnable, pin: Pin, file: PinnedFile, folder: Path) -> Contents:
        """Put a pinned file into its folder of the cache: from the mirror if that has it, else from its source."""
        path, contents = folder / file.base_name, Contents(digests={file.base_name: file.sha256})
        mirrored = self.fetcher.mirror and self.fetcher.mirror.file(file)
        if mirrored and mirrored.is_file():
            try:
                self._download([Address(mirrored.as_uri())], file.name, path, file.sha256)
                return contents
            except HashMismatch:
                problem = f"{mirrored} of {self.name} has sha256 {sha256_of(mirrored)}, but {file.sha256} is pinned."
                if self.fetcher.offline:
                    raise HashMismatch(f"{problem} {FILL_AGAIN}") from None
                self.note(f"{problem} Asking its source instead.")
        if self.fetcher.offline:
            raise Missing([file.name])
        self._download(self.addresses.get(file.name) or source.locate(self, pin, file), file.name, path, file.sha256)
        return contents

    def _download(
        self, addresses: Sequence[Address], name: str, path: Path, sha256: str | None, sha512: str | None = None
    ) -> Digests:
        self.note(f"Downloading {name}")
        what, progress = f"{name} of {self.name}", self.reporter.progress(name.rpartition("/")[2])
        return download(addresses, path, what=what, sha256=sha256, sha512=sha512, progress=progress, note=self.note)

    def _floating_pin(self, request: PinRequest) -> Pin:
        if pin := self.fetcher.floating_pins.get(request.key):
            return pin
        key = digest_of(str(self.fetcher.local_roots[-1]), request.key)
        memo = self.fetcher.store.unchecked(f"pins/{key[:32]}") / "floating.json"
        if self.fetcher.offline:
            pin = (self.fetcher.mirror and self.fetcher.mirror.floating(request.key)) or state.load(memo, Pin)
            if pin is None:
                raise Missing([f"any version of {request.source.identity}"])
        else:
            self.afresh = self.is_floating = True
            pin = self.resolve(request)
        state.save(memo, pin)
        self.fetcher.floating_pins[request.key] = pin
        if self.fetcher.mirror_to_fill:
            self.fetcher.mirror_to_fill.save(pin)
        return pin


def stale_lock_text(pin_requests: Sequence[PinRequest]) -> str:
    names = dict.fromkeys(
        request.name + (f" on {request.platform}" if request.platform else "") for request in pin_requests
    )
    return f"{FILE_NAME} is stale: it has no pin for {', '.join(names)}. Run `shipway lock` and commit the file."


def _entry(file: PinnedFile) -> str:
    return f"files/{file.sha256[:24]}{digest_of(file.sha256, file.base_name)[:16]}"


@functools.cache
def _process_start() -> float:
    import psutil

    created = psutil.Process().create_time()
    if sys.platform == "linux":  # There psutil counts from a boot time that is cut to whole seconds.
        created += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return created


def _refuse_error_page(path: Path, name: str, dep: str) -> None:
    with path.open("rb") as file:
        if looks_like_html(file.read(1024)) and not name.lower().endswith((".html", ".htm")):
            raise ShipwayError(
                f"The server sent an HTML page for {name} of {dep}, so nothing was pinned. "
                "Check the address, and whether a proxy or a sign-in page answers in its place."
            )
