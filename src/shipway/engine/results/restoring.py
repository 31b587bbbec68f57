"""Find a kept result whose inputs are as they are here, and put it in place."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shipway.archives.unpack import unpack
from shipway.engine.job import Job
from shipway.engine.lineage import Lineage
from shipway.engine.observing.inputs import describe
from shipway.engine.result import Result
from shipway.engine.results.entry import HINT_LENGTH, Entry, modes_in
from shipway.engine.results.relocation import Relocation
from shipway.engine.results.store import Miss, ResultStore, Tier
from shipway.errors import ShipwayError
from shipway.system.files import empty_folder, remove, walk
from shipway.system.hashes import digest_of

LOG, JUNIT = "log", "junit"


@dataclass(frozen=True)
class Match:
    entry: Entry
    tier: Tier
    relocation: Relocation
    inputs: dict[str, str]
    """The entry's inputs, as they are named here."""
    result: Result


def key_of(parts: dict[str, str], step: str) -> str:
    return digest_of(step, sorted(parts.items()))


class Restorer:
    def __init__(self, store: ResultStore, lineage: Lineage) -> None:
        self._store, self._lineage = store, lineage
        self._relocations: dict[tuple[object, ...], Relocation] = {}

    def matches(self, job: Job, parts: dict[str, str], misses: list[str]) -> Iterator[Match]:
        """Yield the entries that hold here. `misses` gets, for each of the others, what differs."""
        key = key_of(parts, job.step.name)
        for entry, tier in self._store.entries(key):
            try:
                found = self._match(job, key, entry, tier)
            except (ValueError, KeyError, IndexError):
                self._store.note_damage(tier)
                continue
            if isinstance(found, str):
                misses.append(found)
            else:
                yield found

    def _match(self, job: Job, key: str, entry: Entry, tier: Tier) -> Match | str:
        if entry.key != key:
            raise ValueError("it is another key's")
        if place := next((name for name in entry.tied if entry.places[name] != str(job.roots.places.get(name))), None):
            return f"the place of the {place}, whose path is in its files,"
        if step := self._lineage.first_changed(entry.earlier):
            return f"the step {step}"
        situation = (*entry.places.items(), *job.environment.values())
        if (relocation := self._relocations.get(situation)) is None:
            relocation = self._relocations[situation] = Relocation(entry.places, job.roots, job.environment)
        if (inputs := relocation.inputs(entry.inputs)) is None:
            return "what lies around the project"
        if name := job.inputs.first_changed(inputs):
            return describe(name, job.roots.for_user(name[1:]))
        result = msgspec.convert(json.loads(relocation.text(entry.result)), Result)
        result.restored = entry.provenance
        return Match(entry, tier, relocation, inputs, result)

    def differing_part(self, parts: dict[str, str], newest: str) -> str | None:
        """Name what differs in the key of the step's newest entry, which is listed under `newest`."""
        for entry, _ in self._store.entries(newest):
            hints = {name: digest[:HINT_LENGTH] for name, digest in parts.items()}
            return next((name for name in hints | entry.hints if hints.get(name) != entry.hints.get(name)), None)
        return None

    def restore(self, job: Job, match: Match, outputs: Sequence[Path], scratch: Path) -> bool:
        """Return whether it worked. The entry names no destination, and all is checked before anything is replaced."""
        try:
            if len(match.entry.outputs) != len(outputs):
                raise ShipwayError("It has other outputs.")
            empty_folder(scratch)
            for index, pieces in enumerate([*match.entry.outputs, match.entry.notes]):
                with (archive := scratch / "archive").open("wb") as file:
                    file.writelines(self._store.read(piece, match.tier) for piece in pieces)
                unpack(archive, scratch / str(index), name="result.tar.zst", strip_top=False)
            for name, path, usual in modes_in([scratch / str(index) for index in range(len(outputs))]):
                os.utime(path)  # Whatever was built on the files that were here is now out of date.
                path.chmod(match.entry.modes.get(name, usual) & 0o777 | (0o700 if path.is_dir() else 0o400))
            for index, output in enumerate(outputs):
                _replace(scratch / str(index), output)
            self._place_notes(job, match, scratch / str(len(outputs)))
        except ShipwayError as error:
            if not isinstance(error.__cause__, OSError):
                self._store.note_damage(match.tier)
            return False
        except (Miss, OSError):
            return False
        finally:
            remove(scratch)
        if match.tier is self._store.shared:
            local = [tier for tier in self._store.writable if tier is not match.tier]
            self._store.publish(match.entry, [match.entry.key], local)
        return True

    def _place_notes(self, job: Job, match: Match, notes: Path) -> None:
        if any(Path(path).is_symlink() for path in walk(notes)):
            raise ShipwayError("It has a link among its notes.")
        for index, record in enumerate(job.step.records):
            for path in map(Path, walk(notes / str(index))):
                text = path.read_bytes().decode(errors="surrogateescape")
                path.write_bytes(match.relocation.text(text).encode(errors="surrogateescape"))
            _replace(notes / str(index), record)
        if job.step.role == "test":
            (notes / JUNIT).replace(job.junit_path)
        with job.log_path.open("wb") as log, (notes / LOG).open("rb") as original:
            log.write(f"This result was restored. The step ran on {match.entry.provenance}.\n".encode())
            shutil.copyfileobj(original, log)


def _replace(new: Path, place: Path) -> None:
    remove(place)
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(new, place)
