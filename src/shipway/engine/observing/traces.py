"""Start a command under the supervisor, and read what that recorded."""

import marshal
import os
import platform
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shipway import __file__ as package_file

_START = "import sys; sys.path.append(sys.argv.pop(1)); from shipway.engine.observing.supervisor import main; main()"


def obstacle() -> str | None:
    """Why no command can be observed on this host."""
    if sys.platform != "linux":
        return f"this is {'macOS' if sys.platform == 'darwin' else platform.system()}"
    else:  # noqa: RET505 - mypy tells platforms apart only by branches
        from shipway.engine.observing import seccomp

        return None if seccomp.is_supported() else "that needs Linux 5.8 on x86-64 or arm64"


@dataclass(frozen=True)
class Trace:
    """What one command used, with all that it started."""

    name: str
    """Its folder and its command line."""
    started: int
    is_tool: bool
    blind: str
    """Why some of its reads were not seen."""
    accesses: dict[str, int]
    """The bits of `system.access`, by path."""


@dataclass(frozen=True)
class Observer:
    """How to observe a command. A build tool's trace can be split into one for each command that it runs."""

    report: Path
    depth: int = 0
    """How many levels of processes are tools: 2 for `cmake --build` and the Ninja that it starts."""
    marks: Sequence[str] = ()
    """Texts that show a command line to be a tool's too."""

    def wrap(self, command: Sequence[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that run `command` under the supervisor."""
        python = [sys.executable, "-I", "-S", "-c", _START, str(Path(package_file).parents[1])]
        own = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        variables = own | {f"STEP_{name}": value for name, value in environment.items()}
        return [*python, str(self.report), str(self.depth), "\n".join(self.marks), *command], variables

    def traces(self) -> Iterator[Trace]:
        """Read the traces one by one, since a big build's do not fit into memory together."""
        paths: list[str] = []
        for kind, *fields in self._records():
            if kind == "trace":
                name, started, is_tool, blind, new, numbers, uses = fields
                paths += map(os.fsdecode, new)
                accesses = dict(zip(map(paths.__getitem__, array("I", numbers)), uses, strict=True))
                yield Trace(os.fsdecode(name), started, is_tool, blind, accesses)

    def ending(self) -> "Ending":
        said = {kind: fields for kind, *fields in self._records()}
        if "end" in said:
            return Ending(None, said["end"][0], said["end"][1], start_error=said.get("error", [None])[0])
        gap = f"the system refuses it: {said['refused'][0]}" if "refused" in said else "the observer was cut short"
        return Ending(gap, start_error=said.get("error", [None])[0])

    def _records(self) -> Iterator[tuple[Any, ...]]:
        if self.report.is_file():
            with self.report.open("rb") as file:
                while (size := int.from_bytes(file.read(4))) and len(content := file.read(size)) == size:
                    yield marshal.loads(content)


@dataclass(frozen=True)
class Ending:
    gap: str | None
    """Why the traces are missing, in whole or in part."""
    was_interrupted: bool = False
    """Whether a timer's signal cut short a call that was held. The call may then have failed with EINTR."""
    lost_rights: bool = False
    """Whether a setuid program, such as sudo, ran without its owner's rights."""
    start_error: str | None = None
