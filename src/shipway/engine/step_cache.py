"""Decide whether a step may be skipped, from the record of its last success."""

import os
import uuid
from pathlib import Path

import msgspec

from shipway import __file__ as package_file
from shipway.engine.job import Job
from shipway.engine.result import Result
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.registry import plugin_code
from shipway.system import state
from shipway.system.environment import relevant
from shipway.system.files import walk
from shipway.system.hashes import Hashes, digest_of, touched_since
from shipway.system.process import find_program


class Record(msgspec.Struct):
    fingerprint: dict[str, str]
    reads: dict[str, str]
    outputs: str
    result: Result


class StepCache:
    def __init__(self, folder: Path, sources: Sources, hashes: Hashes) -> None:
        self._folder = folder
        self._sources = sources
        self._hashes = hashes
        self._shipway = _code_digest(Path(package_file).parent, hashes)
        self._plugins = digest_of([_code_digest(path, hashes) for path in plugin_code()])

    def fingerprint(self, job: Job) -> dict[str, str]:
        """A hash of each thing that the step could read. The keys complete "It runs because ... changed"."""
        step, before = job.step, job.before
        commands = [(job.arguments(command), str(command.cwd)) for command in step.commands]
        programs = [find_program(arguments[0], job.environment, Path(cwd)) for arguments, cwd in commands]
        tools = [(path, self._hashes.file(path)) for path in programs if path and self._is_input(job, path)]
        environment = relevant(job.environment)
        return {
            "Shipway": self._shipway,
            "a plugin": self._plugins,
            "its image": job.executor.identity,
            "its command": digest_of(commands),
            "a setting, or the version, commit or file that it embeds,": digest_of(
                job.fill(step.settings), [self._hashes.file(str(path)) for path in step.files]
            ),
            "a tool": digest_of(tools),
            **{f"the variable {name}": digest_of(value) for name, value in environment.items()},
            "the list of variables": digest_of(list(environment)),
            "the list of steps before it": digest_of(sorted(before)),
            **{f"the result of {name}": result.digest for name, result in before.items()},
            "an input file": self._sources.digest(step.inputs),
        }

    def recall(self, step: Step, job: Job, fingerprint: dict[str, str]) -> Result | str:
        """The last result if it still holds, else why the step has to run."""
        if job.forced:
            return "--force was given"
        record = state.load(self._path(job), Record)
        if record is None:
            return "it has not run before, or its last run did not succeed"
        for what, digest in fingerprint.items():
            if record.fingerprint.get(what) != digest:
                return f"{what} changed"
        for path, digest in record.reads.items():
            if self._hashes.file(path) != digest:
                return f"{path} changed"
        if record.outputs != self._outputs(job) or (step.intact and not step.intact(job)):
            return "its outputs changed"
        return record.result

    def last_result(self, job: Job) -> Result | None:
        record = state.load(self._path(job), Record)
        return record.result if record else None

    def forget(self, job: Job) -> None:
        self._path(job).unlink(missing_ok=True)

    def remember(self, job: Job, fingerprint: dict[str, str]) -> None:
        result = job.result
        if not result.digest:
            # Nobody knows what a step without outputs did, so each of its runs counts as a change.
            result.digest = self._outputs(job, results=False) if job.step.outputs else uuid.uuid4().hex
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
            state.save(self._path(job), Record(fingerprint, reads, self._outputs(job), result))

    def _outputs(self, job: Job, results: bool = True) -> str:
        paths = [*job.step.outputs, *([job.junit_path] if results and job.step.role == "test" else [])]
        return digest_of([self._hashes.tree(path) for path in paths])

    def _is_input(self, job: Job, path: str) -> bool:
        """Whether to hash a file as an input. One in the state folder counts by its step, one in an image by that."""
        return job.executor.shares(path) and not path.startswith(f"{self._folder}{os.sep}")

    def _path(self, job: Job) -> Path:
        return self._folder / "state" / f"{job.step.file_name}.json"


def _code_digest(code: Path, hashes: Hashes) -> str:
    files = sorted(walk(code, skip=["__pycache__"])) if code.is_dir() else [str(code)]
    return digest_of([hashes.file(path) for path in files])
