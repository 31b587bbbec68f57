"""Decide whether a step may be skipped, from the record of its last success."""

import os
import uuid
from pathlib import Path

import msgspec

from shipway import __file__ as package_file
from shipway.engine.job import Job
from shipway.engine.result import Result
from shipway.engine.roots import Roots, as_json
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.registry import plugin_code
from shipway.system import state
from shipway.system.environment import EnvironmentSpec, admitted, relevant
from shipway.system.files import walk
from shipway.system.hashes import Hashes, digest_of, touched_since
from shipway.system.process import find_program


class Record(msgspec.Struct):
    key: dict[str, str]
    reads: dict[str, str]
    outputs: str
    result: Result


class StepCache:
    def __init__(self, folder: Path, roots: Roots, sources: Sources, hashes: Hashes) -> None:
        self._folder = folder
        self._roots = roots
        self._sources = sources
        self._hashes = hashes
        self._shipway = _code_digest(Path(package_file).parent, hashes)
        self._plugins = digest_of([_code_digest(path, hashes) for path in plugin_code()])

    def key(self, step: Step, job: Job) -> dict[str, str]:
        """Derive a hash for each part of the step's data. The names complete "It runs because ... changed"."""
        digest = self._roots.digest
        commands = [(job.arguments(command), str(command.cwd)) for command in step.commands]
        programs = [find_program(arguments[0], job.environment, Path(cwd)) for arguments, cwd in commands]
        tools = [(path, self._hashes.file(path)) for path in programs if path and self._is_input(job, path)]
        environment = relevant(job.environment)
        parts = {
            "Shipway": self._shipway,
            "a plugin": self._plugins,
            "its image": job.executor.identity,
            "its command": digest(commands),
            **{f"its {name}": digest(job.fill(as_json(value))) for name, value in step.config.items()},
            **{self._roots.for_user(path): self._hashes.file(str(path)) for path in step.files},
            "a tool": digest(tools),
            **{f"the variable {name}": digest(value) for name, value in environment.items()},
            **{f"the result of {name}": result.digest for name, result in job.before.items()},
            "an input file": digest(
                self._sources.contents(step.inputs), step.scanned_input and step.scanned_input(job)
            ),
        }
        # What a step leaves in this checkout may hold full paths.
        return parts | {f"the place of the {name}": str(path) for name, path in self._roots.places.items()}

    def recall(self, step: Step, job: Job, key: dict[str, str]) -> Result | str:
        """The last result if it still holds, else why the step has to run."""
        if job.forced:
            return "--force was given"
        record = state.load(self._path(job), Record)
        if record is None:
            return "it has not run before, or its last run did not succeed"
        for part in key | record.key:
            if record.key.get(part) != key.get(part):
                return f"{part} changed"
        for path, digest in record.reads.items():
            if self._hashes.file(path) != digest:
                return f"{self._roots.for_user(path)} changed"
        tracked = step.tracked_outputs(job) if step.tracked_outputs else {}
        is_damaged = tracked is None or any(self._hashes.entry(path) != digest for path, digest in tracked.items())
        if is_damaged or record.outputs != self._outputs_and_results(job):
            return "its outputs changed"
        return record.result

    def last_result(self, job: Job) -> Result | None:
        record = state.load(self._path(job), Record)
        return record.result if record else None

    def forget(self, job: Job) -> None:
        self._path(job).unlink(missing_ok=True)

    def digest(self, step: Step, job: Job) -> str:
        """Hash what a step that has just run hands on. If that is as before, the steps after it need not run."""
        result = job.result
        # A renewed token must not rebuild anything.
        exports = admitted(result.exports, EnvironmentSpec()) if result.exports.ambient else result.exports
        exports = msgspec.structs.replace(exports, variables=relevant(exports.variables))
        made: object
        if step.outputs or step.tracked_outputs:
            made = [*map(self._hashes.tree, step.outputs), step.tracked_outputs and step.tracked_outputs(job)]
        elif step.commands or step.role == "test":
            made = uuid.uuid4().hex  # Nobody knows what it did, so each of its runs counts as a change.
        else:
            made = [each.digest for each in job.before.values()]
        return self._roots.digest(made, result.content, result.values, result.artifacts, exports)

    def remember(self, job: Job, key: dict[str, str]) -> None:
        result = job.result
        reads = {path: self._hashes.file(path) for path in sorted(job.reads) if self._is_input(job, path)}
        watched = (path for path in (*reads, *map(str, job.step.files)) if path not in job.wrote)
        edited = self._sources.edited_during(job.step.inputs, job.started_ns) or next(
            (path for path in watched if touched_since(path, job.started_ns)), None
        )
        # A package's test also watches the usual place for tests, which need not exist.
        if unmatched := self._sources.unmatched(() if job.step.env_spec.isolated else job.step.inputs):
            result.remark = (
                f"`inputs` has {unmatched[0]}, which matches no file, so this step is never skipped. Correct it."
            )
        elif edited:
            job.note(f"{edited} changed during the run, so this step will run again next time.")
        else:
            state.save(self._path(job), Record(key, reads, self._outputs_and_results(job), result))

    def _outputs_and_results(self, job: Job) -> str:
        paths = [*job.step.outputs, *([job.junit_path] if job.step.role == "test" else [])]
        return digest_of([self._hashes.tree(path) for path in paths])

    def _is_input(self, job: Job, path: str) -> bool:
        """Whether to hash a file as an input. One in the state folder counts by its step, one in an image by that."""
        return job.executor.shares(path) and not path.startswith(f"{self._folder}{os.sep}")

    def _path(self, job: Job) -> Path:
        return self._folder / "state" / f"{job.step.file_name}.json"


def _code_digest(code: Path, hashes: Hashes) -> str:
    files = sorted(walk(code, skip=["__pycache__"])) if code.is_dir() else [str(code)]
    return digest_of([hashes.file(path) for path in files])
