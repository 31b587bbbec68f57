"""The one place that starts processes, and stops them with all that they started."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.errors import ShipwayError
from shipway.system.environment import with_host_case
from shipway.system.processes import batch, process_tree, survivors
from shipway.system.processes.windows_job import WindowsJob
from shipway.system.reads import note_read

# A daemon (Gradle, sccache) may outlive its parent and hold the pipe open.
_DRAIN_SECONDS = 0.5
_DRAIN_ROUNDS = 3

Wrapper = Callable[[Sequence[str], Mapping[str, str]], tuple[list[str], dict[str, str]]]
"""Turns a command and its environment into those of a program that runs it."""

_running: dict[subprocess.Popen[bytes], WindowsJob] = {}
_mutex = threading.Lock()
_stopping = threading.Event()


class ProgramMissing(ShipwayError):
    pass


class TimedOut(ShipwayError):
    pass


@dataclass(frozen=True)
class Captured:
    code: int
    output: str
    errors: str


def not_started(program: str, error: object) -> ProgramMissing:
    return ProgramMissing(f"{program} could not be started: {error}. Check that it runs here.")


def quote(arguments: Sequence[str]) -> str:
    """The command as one could paste it into this host's shell."""
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def find_program(name: str, environment: Mapping[str, str], cwd: Path) -> str | None:
    if os.name == "nt":
        return _find_on_windows(name, with_host_case(environment), cwd)
    folders = [cwd] if "/" in name else map(Path, environment.get("PATH", os.defpath).split(os.pathsep))
    return _first_program(folder / name for folder in folders)


def _find_on_windows(name: str, environment: Mapping[str, str], cwd: Path) -> str | None:
    """Find a program. `shutil.which` tries Shipway's current folder first, and before 3.12 adds no .exe to a path."""
    suffixes = [".com", ".exe", ".bat", ".cmd"]
    names = [name] if Path(name).suffix.lower() in suffixes else [name + suffix for suffix in suffixes]
    listed = (folder.strip('"') for folder in environment.get("PATH", "").split(os.pathsep))
    folders = [cwd] if "/" in name or os.sep in name else [Path(folder) for folder in listed if folder]
    return _first_program(folder / each for folder in folders for each in names)


def _first_program(candidates: Iterable[Path]) -> str | None:
    for path in (str(each.absolute()) for each in candidates):
        note_read(path)
        # Path.is_file raises for a folder on PATH that cannot be read.
        if os.path.isfile(path) and os.access(path, os.X_OK):  # noqa: PTH113
            return path
    return None


def run(
    arguments: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    output: Callable[[bytes], None],
    timeout: float | None = None,
    wrap: Wrapper | None = None,
) -> int:
    """Run a program to its end, passing on its output and errors as they come, and return its exit code."""
    with _start(arguments, cwd, environment, subprocess.DEVNULL, subprocess.STDOUT, wrap) as process:
        pump = _Pump(process, output)
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            _stop([process])
            raise TimedOut(f"{Path(arguments[0]).name} ran past the step's time limit. Raise `timeout`.") from None
        finally:
            pump.finish()
        # A program that was asked to stop may exit with 0, its work undone.
        if _stopping.is_set():
            raise ShipwayError("The run was interrupted.")
        return process.returncode


def capture(
    arguments: Sequence[str], *, cwd: Path, environment: Mapping[str, str] | None = None, text: str | None = None
) -> Captured:
    """Run a program whose output fits in memory, and return that output. `text` is its input."""
    encoding = sys.getfilesystemencoding()  # The output may hold file names.
    stdin = subprocess.DEVNULL if text is None else subprocess.PIPE
    with _start(arguments, cwd, os.environ if environment is None else environment, stdin, subprocess.PIPE) as process:
        output, errors = process.communicate(None if text is None else text.encode(encoding, "surrogateescape"))
    return Captured(process.returncode, output.decode(encoding, "surrogateescape"), errors.decode(errors="replace"))


def attached(arguments: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a program in Shipway's own terminal, and return its exit code as a shell would."""
    if (program := find_program(arguments[0], environment, Path.cwd())) is None:
        raise ProgramMissing(f"The program {arguments[0]} was not found, or is not executable. Check its name.")
    command: str | list[str] = [program, *arguments[1:]]
    if os.name == "nt" and batch.is_batch(program):
        command = batch.command_line(command, environment)
    # The terminal sends Ctrl-C to the program too, and a debugger goes on after it. A handler is not inherited.
    handlers = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
    try:
        with subprocess.Popen(command, env=environment) as process:
            handlers[signal.SIGTERM] = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    except (OSError, ValueError) as error:
        raise not_started(program, error) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 128 - process.returncode if process.returncode < 0 else process.returncode


def stop_all() -> None:
    """End every running program, and start no more until `allow_starting`."""
    with _mutex:
        _stopping.set()
        processes = list(_running)
    _stop(processes)


def allow_starting() -> None:
    _stopping.clear()


@contextlib.contextmanager
def _start(
    arguments: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    stdin: int,
    stderr: int,
    wrap: Wrapper | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    if not cwd.is_dir():
        raise ShipwayError(f"The folder {cwd} does not exist. Create it, or correct the setting that names it.")
    # Windows would search the parent's PATH, not the one given.
    program = find_program(arguments[0], environment, cwd)
    if program is None:
        is_a_line = len(arguments) == 1 and " -" in arguments[0]
        remedy = "Write a command as a list of its words." if is_a_line else "Install it, or add it as a dep."
        raise ProgramMissing(f"The program {arguments[0]} was not found, or is not executable. {remedy}")
    environment = with_host_case(environment)
    command: str | list[str] = [program, *arguments[1:]]
    if os.name == "nt" and batch.is_batch(program):
        command = batch.command_line(command, environment)
    if wrap:
        command, environment = wrap(command, environment)
    with _mutex:
        if _stopping.is_set():
            raise ShipwayError("The run was interrupted.")
        try:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise not_started(program, error) from None
        _running[process] = WindowsJob(process.pid)
    try:
        with survivors.on_the_list(process.pid):
            yield process
    finally:
        if process.poll() is None:
            _stop([process])
        with _mutex:
            _running.pop(process).close()


def _stop(processes: Collection[subprocess.Popen[bytes]]) -> None:
    with _mutex:
        for process in processes:
            if job := _running.get(process):
                job.terminate()
    if processes:
        process_tree.end([process.pid for process in processes])


class _Pump:
    """Copies a process's output in bounded pieces, so that memory does not grow with it."""

    def __init__(self, process: subprocess.Popen[bytes], output: Callable[[bytes], None]) -> None:
        self._process = process
        self._output: Callable[[bytes], None] | None = output
        self._failure: OSError | None = None
        self._writing = threading.Lock()
        self._pieces = 0
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def _copy(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            while piece := os.read(pipe.fileno(), 1 << 16):
                with self._writing:
                    self._pieces += 1
                    try:
                        if self._output:
                            self._output(piece)
                    except OSError as error:  # The disk may be full. Keep reading, or the process would hang.
                        self._failure, self._output = error, None

    def finish(self) -> None:
        # The time that a slow reader takes does not count: what the program left in the pipe still has to be read.
        seen = -1
        for _ in range(_DRAIN_ROUNDS):
            with self._writing:
                if self._pieces == seen:
                    break
                seen = self._pieces
            self._thread.join(_DRAIN_SECONDS)
        with self._writing:
            self._output = None
        if self._failure:
            raise self._failure
