"""The kept results: those in the user's cache, and behind them those of a shared store.

Every object is named by its SHA-256, except the list of a key's entries, which is written last. Whatever goes wrong is
a miss, and a warning for the first time.
"""

import contextlib
import dataclasses
import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shipway.engine.results.backends import Backend, Folder, Unavailable
from shipway.engine.results.entry import Entry
from shipway.output.display import say

_MOST_ENTRIES = 32
"""For one key. A miss has to read them all."""


class Miss(Exception):
    """A part of an entry is gone or damaged."""


@dataclass(eq=False)
class Tier:
    title: str
    """Starts a sentence."""
    backend: Backend
    is_writable: bool
    remedy: str
    is_up: bool = True
    has_warned: bool = False


class ResultStore:
    def __init__(self, local: Path, most_bytes: int, shared: Tier | None, *, is_writable: bool) -> None:
        self.most_bytes = most_bytes
        self._folder = Folder(local)
        self.local = Tier(f"The results in {local}", self._folder, is_writable, "Check that folder and its disk.")
        self.shared = shared
        self._tiers = [self.local, *([shared] if shared else [])]
        self._mutex = threading.Lock()
        self._has_grown = False
        self.warn: Callable[[str], None] = lambda text: say(f"warning: {text}")

    @property
    def writable(self) -> list[Tier]:
        return [tier for tier in self._tiers if tier.is_up and tier.is_writable]

    @property
    def folders(self) -> list[Path]:
        return [tier.backend.path / "v1" for tier in self._tiers if isinstance(tier.backend, Folder)]

    def read_only(self, *, shares: bool) -> "ResultStore":
        shared = dataclasses.replace(self.shared, is_writable=False) if self.shared and shares else None
        return ResultStore(self._folder.path, self.most_bytes, shared, is_writable=False)

    def entries(self, key: str) -> Iterator[tuple[Entry, Tier]]:
        """The entries that are listed under a key: the local ones first, and the newest first."""
        for tier in self._tiers:
            for digest in self._listed(tier, key):
                try:
                    yield Entry.decoded(self.read(digest, tier)), tier
                except ValueError:
                    self.note_damage(tier)
                except Miss:
                    pass

    def read(self, digest: str, source: Tier) -> bytes:
        """Return an object that an entry from `source` names, and keep a copy of it in the cache."""
        name = f"v1/objects/{digest}"
        for tier in self._tiers[: self._tiers.index(source) + 1]:
            content = self._get(tier, name) if _is_digest(digest) else None
            if content is not None and hashlib.sha256(content).hexdigest() == digest:
                if tier is not self.local:
                    self._put(self.local, name, content)
                return content
            # The cache loses objects to pruning.
            if tier.is_up and (content is not None or tier is not self.local):
                self.note_damage(tier)
        raise Miss

    def add(self, content: bytes, tiers: Iterable[Tier]) -> str:
        digest = hashlib.sha256(content).hexdigest()
        for tier in tiers:
            self._put(tier, f"v1/objects/{digest}", content)
        return digest

    def publish(self, entry: Entry, keys: Iterable[str], tiers: list[Tier]) -> None:
        """List an entry whose objects have been added. If two writers meet, one's entry may be lost, and no more."""
        digest = self.add(entry.encoded(), tiers)
        for key in keys:
            for tier in tiers:
                listed = list(dict.fromkeys([digest, *self._listed(tier, key)]))[:_MOST_ENTRIES]
                self._put(tier, f"v1/keys/{key}", json.dumps(listed).encode())

    def note_damage(self, tier: Tier) -> None:
        self._complain(tier, "are damaged in part, so some steps run again and replace them.")

    def prune(self) -> None:
        if self._has_grown:
            with contextlib.suppress(OSError):
                self._folder.prune(self.most_bytes)

    def _listed(self, tier: Tier, key: str) -> list[str]:
        content = self._get(tier, f"v1/keys/{key}")
        try:
            return [] if content is None else msgspec.json.decode(content, type=list[str])[:_MOST_ENTRIES]
        except msgspec.DecodeError:
            self.note_damage(tier)
            return []

    def _get(self, tier: Tier, name: str) -> bytes | None:
        try:
            return tier.backend.get(name) if tier.is_up else None
        except Unavailable as error:
            tier.is_up = False
            self._complain(tier, f"{error}. This run does without them. {tier.remedy}")
            return None

    def _put(self, tier: Tier, name: str, content: bytes) -> None:
        try:
            if tier.is_up and tier.is_writable:
                tier.backend.put(name, content)
                self._has_grown |= tier is self.local
        except Unavailable as error:
            tier.is_writable = False
            only_reading = "" if tier is self.local else " To only read them, set SHIPWAY_RESULTS_READ_ONLY=1."
            self._complain(tier, f"{error}. This run adds none. {tier.remedy}{only_reading}")

    def _complain(self, tier: Tier, text: str) -> None:
        with self._mutex:
            if not tier.has_warned:
                tier.has_warned = True
                self.warn(f"{tier.title} {text}")


def _is_digest(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text) is not None
