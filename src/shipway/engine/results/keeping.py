"""Turn the records of a step, and of the steps that it rests on, into an entry of the store."""

import contextlib
import datetime
import functools
import json
import platform
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, cast

import msgspec
import zstandard

from shipway.archives.pack import stream_tar
from shipway.engine.lineage import Lineage
from shipway.engine.observing.inputs import CONTENT, FOREIGN_FILE, FOREIGN_NAMES, GIT_STATE, LISTING, UNKNOWN
from shipway.engine.results.backends import PIECE_BYTES
from shipway.engine.results.entry import HINT_LENGTH, Entry, modes_in
from shipway.engine.results.restoring import JUNIT, LOG, key_of
from shipway.engine.results.scanning import Closed, texts_in
from shipway.engine.results.store import ResultStore, Tier
from shipway.engine.roots import Roots, spellings
from shipway.engine.step import Step
from shipway.engine.step_cache import Record, StepCache
from shipway.engine.step_spec import StepSpec
from shipway.formats.report import Provenance
from shipway.project.lock import FILE_NAME as LOCK
from shipway.project.revision import EARLIEST_TIME
from shipway.system.files import empty_folder, is_link, remove, walk
from shipway.system.hashes import FOLDER, MISSING
from shipway.system.secrets import masks_for

_DEVICE = "adb"
_GITS_STATE = re.compile(r"/\.git/(HEAD|index|packed-refs|refs|objects)(/|$)")


class NotKept(Exception):
    """The message completes "Its result is not kept, since ..."."""


class Keeper:
    def __init__(self, store: ResultStore, lineage: Lineage, step_cache: StepCache, folder: Path) -> None:
        self._store, self._lineage, self._step_cache, self._folder = store, lineage, step_cache, folder
        self._inputs, self._roots = step_cache.inputs, step_cache.roots
        self._git_state = functools.cache(self._inputs.state)

    def records_behind(self, step: Step) -> dict[str, Record]:
        """The step's record first, and then those of the steps that count by their keys and inputs."""
        records: dict[str, Record] = {}
        pending = [step]
        while pending:
            each = pending.pop()
            who = "it" if each is step else each.name
            if (record := self._step_cache.record_of(each)) is None or UNKNOWN in record.inputs.values():
                raise NotKept(f"a file changed while {who} ran")
            if each.always or record.result.unobserved:
                raise NotKept(f"nothing proves what {who} read")
            if record.left or record.result.runner == _DEVICE:
                raise NotKept(f"{who} wrote {record.left}" if record.left else f"{who} ran on a device")
            records[each.name] = record
            if not record.result.restored:
                names = self._lineage.by_lineage(each) + self._builds_behind(each, record)
                pending += [self._lineage.steps[name] for name in dict.fromkeys(names) if name not in records]
        return records

    def _builds_behind(self, step: Step, record: Record) -> list[str]:
        """The steps of the build, if this one has used their files."""
        used = (name for name, was in record.inputs.items() if was not in (MISSING, FOLDER))
        if not any(self._inputs.is_in_build(name[1:]) for name in used):
            return []
        return [name for name in self._lineage.ancestors(step) if self._lineage.steps[name].sharing == "on-demand"]

    def keep(self, step: Step, records: Mapping[str, Record], newest: str, tiers: list[Tier]) -> None:
        if records[step.name].outputs != self._step_cache.outputs_digest(step):
            raise NotKept("a later step changed its outputs")
        self.write(step, self._lineage.parts(step.name), step.outputs, records, tiers, newest)

    def write(
        self,
        step: StepSpec,
        parts: dict[str, str],
        outputs: Sequence[Path],
        records: Mapping[str, Record],
        tiers: list[Tier],
        *more_keys: str,
    ) -> None:
        record, inputs = records[step.name], self._all_inputs(records.values())
        earlier = {name: key for each in records.values() for name, key in each.earlier.items()}
        earlier |= {name: self._lineage.key_of(name) for name in records if name != step.name}
        spared = (name for name in records if name == step.name or self._lineage.steps[name].sharing == "on-demand")
        seconds = {name: round(records[name].seconds, 2) for name in spared}
        for output in outputs:
            self._check(output)
        with self._notes(step) as notes:
            result = json.dumps(msgspec.to_builtins(msgspec.structs.replace(record.result, restored=None)))
            secrets = masks_for().keys()
            try:
                found = {text for output in outputs for text in texts_in(output, [*secrets, *_paths(self._roots)])}
            except Closed:
                found = set(_paths(self._roots))
            with contextlib.suppress(Closed):
                found |= texts_in(notes, secrets)
            if not found.isdisjoint(secrets) or any(secret in result for secret in secrets):
                raise NotKept("it holds the value of a secret")
            ended = datetime.datetime.fromtimestamp(record.ended, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            entry = Entry(
                key=key_of(parts, step.name),
                hints={name: digest[:HINT_LENGTH] for name, digest in parts.items()},
                places={name: str(path) for name, path in self._roots.places.items()},
                tied=[name for name, path in self._roots.places.items() if not found.isdisjoint(spellings(path))],
                inputs=inputs,
                earlier=earlier,
                seconds=seconds,
                provenance=record.result.restored or Provenance(machine=platform.node(), time=ended),
                result=result,
                outputs=[self._add_folder(output, tiers) for output in outputs],
                modes={
                    name: mode
                    for name, path, usual in modes_in(outputs)
                    if (mode := path.stat().st_mode & 0o777) != usual
                },
                notes=self._add_folder(notes, tiers),
            )
        self._store.publish(entry, [entry.key, *more_keys], tiers)

    def _all_inputs(self, records: Iterable[Record]) -> dict[str, str]:
        inputs: dict[str, str] = {}
        for record in records:
            for name, was in self._portable(record.inputs):
                if inputs.setdefault(name, was) != was:
                    raise NotKept(f"{self._roots.for_user(name[1:])} changed between the steps that read it")
            if record.result.fetched:  # The lock says what FetchContent gets.
                lock = CONTENT + str(self._roots.places["project"] / LOCK)
                inputs[lock] = self._inputs.state(lock)
        return inputs

    def _portable(self, inputs: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """The inputs, without what the build made. That may not be there when they are checked."""
        for name, was in inputs.items():
            kind, path = name[0], name[1:]
            if not self._inputs.is_in_build(path) and (found := _GITS_STATE.search(path)):
                # No two clones have the same index or packs, though git would say the same in both.
                if found[1] not in ("index", "objects") and self._inputs.first_changed({name: was}):
                    raise NotKept("git's refs have changed since")
                yield (whole := GIT_STATE + path[: found.start()]), self._git_state(whole)
            elif kind in (FOREIGN_FILE, FOREIGN_NAMES) or not self._inputs.is_in_build(path):
                yield name, was
            elif kind == LISTING:
                yield FOREIGN_NAMES + path, self._inputs.state(FOREIGN_NAMES + path)
            elif was == MISSING:
                yield FOREIGN_FILE + path, was
            elif not self._inputs.is_the_builds(path):
                if self._inputs.state(name) != was:
                    raise NotKept(f"{self._roots.for_user(path)} has changed since")
                yield FOREIGN_FILE + path, self._inputs.state(FOREIGN_FILE + path)

    def _check(self, output: Path) -> None:
        paths = list(map(Path, walk(output)))
        for path in filter(is_link, paths):
            if path.readlink().is_absolute() or not path.resolve().is_relative_to(output.resolve()):
                raise NotKept(f"the link {self._roots.for_user(path)} leads out of its outputs")
        if sum(path.lstat().st_size for path in paths) > self._store.most_bytes:
            raise NotKept("it is bigger than SHIPWAY_RESULTS_SIZE")

    @contextlib.contextmanager
    def _notes(self, step: StepSpec) -> Iterator[Path]:
        notes = empty_folder(self._folder / "scratch" / f"{step.file_name}.kept")
        try:
            shutil.copyfile(self._folder / f"{step.file_name}.log", notes / LOG)
            if step.role == "test":
                shutil.copyfile(self._folder / f"{step.file_name}.xml", notes / JUNIT)
            for index, folder in enumerate(step.records):
                shutil.copytree(folder, notes / str(index))
            yield notes
        finally:
            remove(notes)

    def _add_folder(self, folder: Path, tiers: list[Tier]) -> list[str]:
        pieces = _Pieces(self._store, tiers)
        with zstandard.ZstdCompressor().stream_writer(cast("IO[bytes]", pieces), closefd=False) as compressed:
            stream_tar(folder, compressed, EARLIEST_TIME)
        return pieces.finish()


class _Pieces:
    """A file that goes into the store as it is written."""

    def __init__(self, store: ResultStore, tiers: list[Tier]) -> None:
        self._store, self._tiers = store, tiers
        self._digests: list[str] = []
        self._pending = bytearray()

    def write(self, content: bytes) -> int:
        self._pending += content
        if len(self._pending) >= PIECE_BYTES:
            self.finish()
        return len(content)

    def finish(self) -> list[str]:
        if self._pending:
            self._digests.append(self._store.add(bytes(self._pending), self._tiers))
            self._pending.clear()
        return self._digests


def _paths(roots: Roots) -> list[str]:
    return [spelling for path in roots.places.values() for spelling in spellings(path)]
