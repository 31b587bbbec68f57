"""What each command of a build or of a configure was seen to read and write, kept from one run to the next.

A build tool runs only some commands each time, so the others' records have to stay. Thousands of compilations read the
same headers, so each input is listed once, and a command has one bit for each.
"""

import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import msgspec

from shipway.builders.cmake.fetch_content.serving import FOLDER_NAME
from shipway.engine.job import Job
from shipway.engine.observing.inputs import LISTING, PRESENCE, STATUS, UNKNOWN, Viewpoint, tool_caches
from shipway.engine.observing.traces import Observer, Trace
from shipway.system import access, state
from shipway.system.hashes import digest_of

_STATUS_COMMAND = re.compile(rb"(?i)\bfile\s*\(\s*(SIZE|TIMESTAMP)\b")
_CMAKES_OWN = re.compile(r"/cmake-[\d.]+/Modules/|/CMakeFiles/|-subbuild/")


class LoggedCommand(msgspec.Struct):
    reads: bytes = b""
    """The compressed bits of its inputs."""
    writes: set[str] = set()
    is_tool: bool = False
    is_stale: bool = False
    blind: str = ""

    @property
    def mask(self) -> int:
        return int.from_bytes(zlib.decompress(self.reads), "little") if self.reads else 0


class _Record(msgspec.Struct):
    inputs: dict[str, str] = {}
    """The state of each input. Its place here is its bit."""
    commands: dict[str, LoggedCommand] = {}
    covered: set[str] = set()
    """The files whose making was observed."""


class CommandLog:
    def __init__(self, job: Job, build: Path, name: str, depth: int, marks: Collection[str] = ()) -> None:
        self._job, self._build = job, str(build)
        self._path = job.folder / "state" / f".{name}-commands.json"
        self._record = state.load(self._path, _Record) or _Record()
        self.observer = Observer(self._path.with_suffix(".trace"), depth, tuple(marks))
        self.commands, self.covered = self._record.commands, self._record.covered

    def save(self) -> None:
        state.save(self._path, self._record)

    def refresh(self) -> set[str]:
        """Mark the commands whose inputs have changed, and return those inputs."""
        inputs, changed = self._record.inputs, set()
        for name in self.inputs():
            if (now := self._job.inputs.state(name)) != inputs[name]:
                inputs[name] = now
                changed.add(name)
        for command in self.readers_of(changed):
            command.is_stale = True
        return changed

    def readers_of(self, inputs: Collection[str]) -> list[LoggedCommand]:
        mask = _mask(index for index, name in enumerate(self._record.inputs) if name in inputs)
        return [command for command in self.commands.values() if mask and command.mask & mask]

    def inputs(self) -> dict[str, str]:
        """The inputs of all commands, with the states that they had."""
        used = 0
        for command in self.commands.values():
            used |= command.mask
        bits = f"{used:b}"[::-1]
        return {name: was for (name, was), bit in zip(self._record.inputs.items(), bits, strict=False) if bit == "1"}

    def forget(self, unwanted: Callable[[LoggedCommand], bool]) -> set[str]:
        """Drop some commands, and return what they wrote."""
        names = [name for name, command in self.commands.items() if unwanted(command)]
        return {path for name in names for path in self.commands.pop(name).writes}

    def absorb(self, *, are_tools_inputs: bool) -> None:
        """Add the traces of the last run.

        With `are_tools_inputs`, what the tool itself read counts, and all the commands are parts of one piece of work.
        """
        self.refresh()
        traces = self.observer.traces
        written: set[str] = set()
        moved: set[str] = set()
        for trace in traces():
            written |= self._writes(trace)
            moved |= access.having(self._accesses(trace), access.MOVED) if are_tools_inputs else set()
        gone = {path for path in written if not os.path.lexists(path)}
        places = {name: index for index, name in enumerate(self._record.inputs)}
        ignored = (self._job.inputs.cache, str(self._job.folder / FOLDER_NAME), *tool_caches(self._job.environment))
        ran, seen = set(), set()
        for trace in traces():
            if trace.is_tool and not are_tools_inputs:
                continue
            own = written if are_tools_inputs else gone
            viewpoint = Viewpoint(started=trace.started, ignored=ignored, written=own, moved=moved)
            command = self.commands.setdefault(key := digest_of(trace.name)[:20], LoggedCommand(is_tool=trace.is_tool))
            if key not in ran:
                command.is_stale, command.blind = False, ""
            ran.add(key)
            # CMake asks for the status of each source file that it names. Only a script can make use of the answer.
            ignores_status = trace.is_tool and not any(
                map(self._asks_for_status, access.having(trace.accesses, access.READ))
            )
            indexes = []
            for name, has_changed in self._job.inputs.among(self._accesses(trace), viewpoint):
                if name[0] == STATUS and ignores_status:
                    name, has_changed = PRESENCE + name[1:], False
                if name[0] == LISTING and self._job.inputs.is_in_build(name[1:]):
                    continue
                if name not in seen:
                    seen.add(name)
                    self._record.inputs[name] = self._job.inputs.state(name)
                command.is_stale |= has_changed
                indexes.append(places.setdefault(name, len(places)))
            mask = command.mask | _mask(indexes)
            command.reads = zlib.compress(mask.to_bytes((mask.bit_length() + 7) // 8, "little"))
            command.writes.update(path for path in self._writes(trace) - gone if not os.path.isdir(path))  # noqa: PTH112
            command.blind = command.blind or trace.blind
        self.covered |= written - gone
        # A command whose line has changed is logged anew, and has taken over all that the old one wrote.
        for key, command in list(self.commands.items()):
            if key not in ran and command.writes and command.writes <= written:
                del self.commands[key]
        self.observer.report.unlink(missing_ok=True)

    def report(self, counts: Callable[[str], bool]) -> None:
        """Give the job its inputs: those of the commands whose path `counts`."""
        observation = self._job.observation
        observation.inputs = {name: was for name, was in self.inputs().items() if counts(name[1:])}
        for command in self.commands.values():
            observation.gap = observation.gap or command.blind or None
            observation.writes |= command.writes
            if command.is_stale:
                observation.inputs[STATUS + self._build] = UNKNOWN

    def _asks_for_status(self, path: str) -> bool:
        """Whether it is a script of the project's that takes a file's size or time."""
        if not path.endswith((".cmake", "CMakeLists.txt")) or _CMAKES_OWN.search(path):
            return False
        try:
            return _STATUS_COMMAND.search(Path(path).read_bytes()) is not None
        except OSError:
            return False

    def _accesses(self, trace: Trace) -> dict[str, int]:
        """A trace's accesses, with the build folder spelled as the tools' own logs spell it."""
        real = os.path.realpath(self._build)
        if real == self._build:
            return trace.accesses
        return {
            self._build + path[len(real) :] if path.startswith(real + os.sep) else path: use
            for path, use in trace.accesses.items()
        }

    def _writes(self, trace: Trace) -> set[str]:
        return access.having(self._accesses(trace), access.WRITTEN)


def _mask(indexes: Iterable[int]) -> int:
    bits = bytearray()
    for index in indexes:
        bits += bytes(max(index // 8 + 1 - len(bits), 0))
        bits[index // 8] |= 1 << index % 8
    return int.from_bytes(bits, "little")
