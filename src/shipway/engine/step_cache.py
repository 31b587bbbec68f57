"""Decide whether a step may be skipped, from the record of its last success."""

import functools
import os
import time
import uuid
from pathlib import Path

import msgspec

from shipway import __file__ as package_file
from shipway.engine.job import Job
from shipway.engine.lineage import Lineage
from shipway.engine.observing.inputs import (
    CONTENT,
    LISTING,
    UNKNOWN,
    Inputs,
    Ownership,
    Viewpoint,
    describe,
    tool_caches,
)
from shipway.engine.result import Result
from shipway.engine.roots import Roots, as_json
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.engine.step_spec import StepSpec
from shipway.registry import plugin_code
from shipway.system import access, state
from shipway.system.environment import EnvironmentSpec, admitted
from shipway.system.files import walk
from shipway.system.hashes import FOLDER, MISSING, Hashes, digest_of, touched_since
from shipway.system.process import find_program

_DECLARED = "an input file"


class Record(msgspec.Struct):
    key: dict[str, str]
    """For a restored result, this is the key that holds anywhere."""
    inputs: dict[str, str]
    """The state of each input that it was seen, or known, to use."""
    outputs: str
    result: Result
    obstacle: str | None = None
    """Why observing harms it."""
    seconds: float = 0.0
    ended: float = 0.0
    left: str | None = None
    """A file that it wrote besides its outputs, which a restored result would lack."""
    earlier: dict[str, str] = {}
    """For a restored result, the key of each earlier step whose inputs are among its own."""


class StepCache:
    def __init__(self, folder: Path, roots: Roots, sources: Sources, hashes: Hashes, ownership: Ownership) -> None:
        self.roots = roots
        self._folder = folder
        self._sources = sources
        self._hashes = hashes
        self._variable_digest = functools.cache(roots.digest)
        self._records: dict[str, Record | None] = {}
        self.inputs = Inputs(hashes, sources, roots.places["build"], roots.places["cache"], ownership)
        self._shipway = _code_digest(Path(package_file).parent, hashes)
        self._plugins = digest_of([_code_digest(path, hashes) for path in plugin_code()])

    def key(self, step: Step, job: Job) -> dict[str, str]:
        """Derive a hash for each part of the step's data. The names complete "It runs because ... changed"."""
        digest = self.roots.digest
        commands = [(job.arguments(command), str(command.cwd)) for command in step.commands]
        programs = [find_program(arguments[0], job.environment, Path(cwd)) for arguments, cwd in commands]
        tools = [(path, self._hashes.file(path)) for path in programs if path and self._is_input(job, path)]
        return {
            "Shipway": self._shipway,
            "a plugin": self._plugins,
            "its image": job.executor.identity,
            "its command": digest(commands),
            "the date that it writes into artifacts": str(job.epoch),
            **{f"its {name}": digest(job.fill(as_json(value))) for name, value in step.config.items()},
            **{self.roots.for_user(path): self._hashes.file(str(path)) for path in step.files},
            "a tool": digest(tools),
            **{f"the variable {name}": self._variable_digest(value) for name, value in sorted(job.environment.items())},
            **{f"the result of {name}": result.digest for name, result in job.before.items()},
            _DECLARED: digest(self._declared(step), step.scanned_input and step.scanned_input(job)),
        }

    def recall(self, step: Step, job: Job, key: dict[str, str], lineage: Lineage) -> Result | str:
        """The last result if it still holds, else why the step has to run."""
        if job.forced:
            return "--force was given"
        if step.always:
            return "it is set to run always"
        record = self.record_of(step)
        if record is None:
            return "it has not run before, or its last run did not succeed"
        key = self._placed(lineage.parts(step.name) if record.result.restored else key)
        differing = next((part for part in key | record.key if record.key.get(part) != key.get(part)), None)
        if differing and differing != _DECLARED:
            return f"{differing} changed"
        if other := lineage.first_changed(record.earlier):
            return f"the step {other} changed"
        # A build that was put off has left the files of an older one.
        may_be_outdated = record.inputs.items() if job.lacks and not record.result.restored else ()
        outdated = next((name for name, was in may_be_outdated if self._is_from_build(name, was)), None)
        if name := self.inputs.first_changed(record.inputs) or outdated:
            return f"{describe(name, self.roots.for_user(name[1:]))} changed"
        if differing:
            before, now = state.load(self._declared_path(step), dict[str, str]) or {}, self._declared(step)
            path = next((path for path in now | before if now.get(path) != before.get(path)), None)
            return f"{self.roots.for_user(path) if path and before else _DECLARED} changed"
        if record.result.unobserved:
            return f"it has no `inputs`, and was not observed: {record.result.unobserved}"
        tracked = step.tracked_outputs(job) if step.tracked_outputs and not record.result.restored else {}
        is_damaged = tracked is None or any(self._hashes.entry(path) != digest for path, digest in tracked.items())
        if is_damaged or record.outputs != self.outputs_digest(step):
            return "its outputs changed"
        return record.result

    def has_left_harm(self, job: Job, step: Step, key: dict[str, str]) -> bool:
        """Whether the step's files in the build folder are worse than old: damaged, or made with other options.

        The user's own cmake would go on with those, so the step must not be put off.
        """
        if not step.tracked_outputs or not self.roots.places["build"].is_dir():
            return False
        record, tracked = self.record_of(step), step.tracked_outputs(job)
        if record is None:
            return bool(tracked)
        if tracked is None or any(record.key.get(part) != key.get(part) for part in ("its command", "its preset")):
            return True
        return any(self._hashes.entry(path) != digest for path, digest in tracked.items())

    def record_of(self, step: StepSpec) -> Record | None:
        if step.name not in self._records:
            self._records[step.name] = state.load(self._path(step), Record)
        return self._records[step.name]

    def last_result(self, job: Job) -> Result | None:
        record = self.record_of(job.step)
        return record.result if record else None

    def known_obstacle(self, job: Job, key: dict[str, str]) -> str | None:
        """Why the last run of the same command could not be observed without harm."""
        record = None if job.forced else self.record_of(job.step)
        return record.obstacle if record and record.key.get("its command") == key["its command"] else None

    def forget(self, job: Job) -> None:
        self._records[job.step.name] = None
        self._path(job.step).unlink(missing_ok=True)

    def digest(self, step: Step, job: Job) -> str:
        """Hash what a step that has just run hands on. If that is as before, the steps after it need not run."""
        result = job.result
        # A renewed token must not rebuild anything.
        exports = admitted(result.exports, EnvironmentSpec()) if result.exports.ambient else result.exports
        made: object
        if step.outputs or step.tracked_outputs:
            made = [*map(self._hashes.tree, step.outputs), step.tracked_outputs and step.tracked_outputs(job)]
        elif step.commands or step.role == "test":
            made = uuid.uuid4().hex  # Nobody knows what it did, so each of its runs counts as a change.
        else:
            made = [each.digest for each in job.before.values()]
        facts = result.compiled, result.unlicensed, result.fetched, result.provided
        return self.roots.digest(made, result.content, result.values, result.artifacts, exports, facts)

    def remember(self, job: Job, key: dict[str, str], obstacle: str | None = None) -> None:
        step, result = job.step, job.result
        if step.inputs is None and not step.always:
            result.unobserved = job.observation.gap
        inputs = self.inputs_of(job)
        raced = (self.roots.for_user(name[1:]) for name, found in inputs.items() if found == UNKNOWN)
        edited = self._sources.edited_during(step.globs, job.started_ns) or next(
            (str(path) for path in step.files if touched_since(str(path), job.started_ns)), None
        )
        if changed := edited or next(raced, None):
            job.note(f"{changed} changed during the run, so this step will run again next time.")
        if unmatched := self._sources.unmatched(step.inputs or ()):
            result.remark = (
                f"`inputs` has {unmatched[0]}, which matches no file, so this step is never skipped. Correct it."
            )
        elif not edited:
            seconds = (time.time_ns() - job.started_ns) / 1e9
            record = Record(key, inputs, self.outputs_digest(step), result, obstacle, seconds, time.time())
            record.left = self._left_behind(job)
            self.save(step, record)

    def save(self, step: StepSpec, record: Record) -> None:
        state.save(self._declared_path(step), self._declared(step))
        record = msgspec.structs.replace(record, key=self._placed(record.key))
        state.save(self._path(step), record)
        self._records[step.name] = record

    def _placed(self, key: dict[str, str]) -> dict[str, str]:
        """What a step leaves in this checkout may hold full paths."""
        return key | {f"the place of the {name}": str(path) for name, path in self.roots.places.items()}

    def _is_from_build(self, name: str, was: str) -> bool:
        return self.inputs.is_in_build(name[1:]) and was != MISSING and (was != FOLDER or name[0] == LISTING)

    def _left_behind(self, job: Job) -> str | None:
        step, build = job.step, self.roots.places["build"]
        if step.sharing == "never":
            return None
        is_own = step.id.phase == "own"
        bookkeeping = [self._folder / "scratch", self._folder / "state"] if is_own else [self._folder]
        ignored = [*bookkeeping, *step.outputs, *step.records, job.log_path, job.junit_path, self.inputs.cache]
        # A step of the project's may fill the build folder for others. A test that does is run again for them.
        ignored += [] if is_own and step.role != "test" else [build]
        written = access.having(job.observation.accesses, access.WRITTEN) | job.observation.writes
        left = self.inputs.left_behind(written, [*map(str, ignored), *tool_caches(job.environment)])
        return min(map(self.roots.for_user, left), default=None)

    def inputs_of(self, job: Job) -> dict[str, str]:
        """The state of all that the step was seen to use, or reported to have read."""
        found = {
            CONTENT + path: path not in job.wrote and touched_since(path, job.started_ns)
            for path in sorted(job.reads)
            if self._is_input(job, path)
        }
        # The state folder and the cache count through the steps that fill them.
        ignored = (self._folder, self.inputs.cache, *job.step.outputs)
        viewpoint = Viewpoint(
            started=job.started_ns, ignored=(*map(str, ignored), *tool_caches(job.environment)), copies=job.aliases
        )
        for name, has_changed in self.inputs.among(job.observation.accesses, viewpoint):
            # Python lists each folder that it imports from. Declared inputs already say which new files matter.
            if name[0].lower() == LISTING and job.step.inputs is not None:
                continue
            # Once the build has ended, only tests write into its folder, and what they leave there is no input.
            if not (has_changed and self.inputs.is_in_build(name[1:])):
                found.setdefault(name, has_changed)
        judged = job.observation.inputs
        return judged | {
            name: UNKNOWN if has_changed else judged.get(name) or self.inputs.state(name)
            for name, has_changed in found.items()
        }

    def _declared(self, step: StepSpec) -> dict[str, str]:
        return self._sources.contents(step.globs)

    def _declared_path(self, step: StepSpec) -> Path:
        return self._path(step).with_suffix(".inputs")

    def outputs_digest(self, step: StepSpec) -> str:
        results = [self._folder / f"{step.file_name}.xml"] if step.role == "test" else []
        return digest_of([self._hashes.tree(path) for path in (*step.outputs, *step.records, *results)])

    def _is_input(self, job: Job, path: str) -> bool:
        """Whether to hash a file as an input. One in the state folder counts by its step, one in an image by that."""
        return job.executor.shares(path) and not path.startswith(f"{self._folder}{os.sep}")

    def _path(self, step: StepSpec) -> Path:
        return self._folder / "state" / f"{step.file_name}.json"


def _code_digest(code: Path, hashes: Hashes) -> str:
    files = sorted(walk(code, skip=["__pycache__"])) if code.is_dir() else [str(code)]
    return digest_of([hashes.file(path) for path in files])
