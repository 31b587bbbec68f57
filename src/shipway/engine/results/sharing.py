"""A target's use of the kept results during one run: what it restores, puts off, and keeps afterwards."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import msgspec

from shipway.engine.job import Job
from shipway.engine.lineage import Lineage
from shipway.engine.observing.inputs import UNKNOWN
from shipway.engine.results.keeping import Keeper, NotKept
from shipway.engine.results.restoring import Match, Restorer
from shipway.engine.results.store import ResultStore, Tier
from shipway.engine.step import Step
from shipway.engine.step_cache import Record, StepCache
from shipway.engine.step_spec import StepSpec
from shipway.system import state
from shipway.system.hashes import digest_of
from shipway.system.reads import collecting
from shipway.system.secrets import is_withheld


class _Kept(msgspec.Struct):
    versions: dict[str, dict[str, str]] = {}
    """For each step, which of its runs each store has."""
    refusals: dict[str, str] = {}
    """For each step whose last result was not kept, the reason."""


class Sharing:
    def __init__(
        self, store: ResultStore, lineage: Lineage, step_cache: StepCache, folder: Path, name: str, *, restores: bool
    ) -> None:
        """`name` stands for the project and the target."""
        self._store, self._lineage, self._step_cache, self._folder = store, lineage, step_cache, folder
        self._name, self._restores = name, restores
        self._restorer = Restorer(store, lineage)
        self._keeper = Keeper(store, lineage, step_cache, folder)
        self._secret: set[str] = set()
        self._misses: dict[str, str | None] = {}
        self._counted: set[str] = set()
        self._kept_path = folder / "state" / ".kept.json"
        self._restored_from: dict[str, Tier] = {}

    @property
    def is_shared(self) -> bool:
        return self._store.shared is not None

    def note(self, job: Job) -> None:
        """A step that sees a secret may write it anywhere, and no other machine has its key."""
        if any(is_withheld(name) or name in job.secrets for name in job.environment):
            self._secret.add(job.step.name)

    def may_spare(self, step: StepSpec) -> bool:
        is_shared = step.sharing != "never" and not step.always and step.name not in self._secret
        return self._restores and is_shared and not self._doubt(step).exists()

    def note_verdict(self, step: StepSpec, *, is_doubted: bool) -> None:
        """A step that was made to run, and failed, has to pass here before a kept result is believed again."""
        with contextlib.suppress(OSError):
            if is_doubted:
                state.save(self._doubt(step), True)
            else:
                self._doubt(step).unlink(missing_ok=True)

    def find(self, job: Job) -> Match | None:
        """The result that would be restored."""
        return next(self._matches(job), None)

    def _matches(self, job: Job) -> Iterator[Match]:
        """Yield the kept results that hold here. After the last, `why_missed` tells what is wrong with the others."""
        parts, misses = self._lineage.parts(job.step.name), list[str]()
        yield from self._restorer.matches(job, parts, misses)
        self._misses[job.step.name] = (
            misses[0] if misses else self._restorer.differing_part(parts, self._newest(job.step))
        )

    def why_missed(self, step: str) -> str | None:
        if step in self._secret and self._lineage.steps[step].sharing == "kept":
            return "It is given a secret, so its result is never kept."
        if step not in self._misses:
            return None
        if differing := self._misses[step]:
            return f"No kept result fits: for the newest one, {differing} was different."
        cause = self._load_kept().refusals.get(step)
        return f"Its last result was not kept, since {cause}." if cause else None

    def restore(self, job: Job) -> float | None:
        """Give the job a kept result, and return the seconds of work that this spares. None is a miss."""
        step, parts = job.step, self._lineage.parts(job.step.name)
        for match in self._matches(job):
            self._step_cache.forget(job)
            if self._restorer.restore(job, match, step.outputs, self._scratch(step)):
                job.result, seconds = match.result, match.entry.seconds
                record = Record(parts, match.inputs, self._step_cache.outputs_digest(step), job.result)
                record.earlier, record.ended, record.seconds = match.entry.earlier, time.time(), sum(seconds.values())
                self._step_cache.save(step, record)
                self._restored_from[step.name] = match.tier
                new = seconds.keys() - self._counted
                self._counted |= new
                return sum(seconds[name] for name in new)
        return None

    @collecting(None)
    def restore_folder(self, job: Job, key: str, folder: Path) -> bool:
        for match in self._restorer.matches(job, self._folder_parts(key), []) if self.may_spare(job.step) else ():
            if self._restorer.restore(job, match, [folder], self._scratch(job.step)):
                job.result.restored, job.saved = match.entry.provenance, sum(match.entry.seconds.values())
                return True
        return False

    @collecting(None)
    def keep_folder(self, job: Job, key: str, folder: Path) -> None:
        inputs, seconds = self._step_cache.inputs_of(job), (time.time_ns() - job.started_ns) / 1e9
        # The cache has the folder itself.
        tiers = [tier for tier in self._store.writable if tier is self._store.shared]
        if tiers and not job.observation.gap and UNKNOWN not in inputs.values() and job.step.name not in self._secret:
            record = Record({}, inputs, "", job.result, seconds=seconds, ended=time.time())
            with contextlib.suppress(NotKept, OSError):
                self._keeper.write(job.step, self._folder_parts(key), [folder], {job.step.name: record}, tiers)

    def keep(self, names: Iterable[str], deferred: Collection[str]) -> None:
        """Keep the results of these steps, which have succeeded, in each store that does not have them from here."""
        kept = self._load_kept()
        self._step_cache.inputs.forget()
        for step in map(self._lineage.steps.__getitem__, names):
            if step.sharing == "kept" and not step.provides and step.name not in self._secret:
                try:
                    self._keep(step, kept.versions.setdefault(step.name, {}), deferred)
                    kept.refusals.pop(step.name, None)
                except (NotKept, OSError) as error:
                    kept.refusals[step.name] = str(error)
        if kept != self._load_kept():
            with contextlib.suppress(OSError):
                state.save(self._kept_path, kept)
        self._store.prune()

    def _keep(self, step: Step, versions: dict[str, str], deferred: Collection[str]) -> None:
        records = self._keeper.records_behind(step)
        if not records.keys().isdisjoint(deferred):  # Their records are of an older build.
            return
        version = digest_of(self._lineage.key_of(step.name), [each.ended for each in records.values()])[:16]
        if source := self._restored_from.get(step.name):
            versions |= dict.fromkeys((source.title, self._store.local.title), version)
        if tiers := [tier for tier in self._store.writable if versions.get(tier.title) != version]:
            self._keeper.keep(step, records, self._newest(step), tiers)
            versions |= {tier.title: version for tier in tiers if tier in self._store.writable}

    def _load_kept(self) -> _Kept:
        return state.load(self._kept_path, _Kept) or _Kept()

    def _folder_parts(self, key: str) -> dict[str, str]:
        return self._lineage.machine | {"its build": key}

    def _newest(self, step: StepSpec) -> str:
        """The key that lists the step's entries whatever their own keys are, so that a miss can be explained."""
        return digest_of(self._name, step.name)

    def _scratch(self, step: StepSpec) -> Path:
        return self._folder / "scratch" / f"{step.file_name}.restored"

    def _doubt(self, step: StepSpec) -> Path:
        return self._folder / "state" / f"{step.file_name}.doubted"
