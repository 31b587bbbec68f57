"""Turn the system calls of a tree of processes into the paths that each of its commands used.

The report is a stream of marshalled tuples; `traces` reads it.
"""

import marshal
import os
import signal
import stat
import time
from array import array
from io import BufferedWriter

from shipway.engine.observing import seccomp
from shipway.engine.observing.daemons import Servers
from shipway.system.access import ABSENT, LISTED, MOVED, PRESENCE, READ, STATUS, USED, WRITTEN

_TIMER_SIGNALS = sum(1 << (each - 1) for each in (signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF))
_CURRENT_FOLDER = 0xFFFFFF9C
_OPEN, _RUN, _MAKE_FOLDER, _MAKE_LINK = -1, -2, -3, -4
# For each path of a call: the argument with its folder's descriptor, if any, the argument with the path, and its use.
_PATHS: dict[str, tuple[tuple[int | None, int, int], ...]] = {
    **dict.fromkeys(("readlink", "access", "chdir"), ((None, 0, PRESENCE),)),
    **dict.fromkeys(("readlinkat", "faccessat", "faccessat2"), ((0, 1, PRESENCE),)),
    **dict.fromkeys(("stat", "lstat"), ((None, 0, STATUS),)),
    **dict.fromkeys(("newfstatat", "statx"), ((0, 1, STATUS),)),
    **dict.fromkeys(("creat", "truncate", "rmdir", "unlink", "chmod", "utime", "utimes"), ((None, 0, WRITTEN),)),
    **dict.fromkeys(("unlinkat", "fchmodat", "utimensat"), ((0, 1, WRITTEN),)),
    **dict.fromkeys(("openat", "openat2"), ((0, 1, _OPEN),)),
    **dict.fromkeys(("renameat", "renameat2"), ((0, 1, READ | WRITTEN | MOVED), (2, 3, WRITTEN | MOVED))),
    "rename": ((None, 0, READ | WRITTEN | MOVED), (None, 1, WRITTEN | MOVED)),
    "open": ((None, 0, _OPEN),),
    "execve": ((None, 0, _RUN),),
    "execveat": ((0, 1, _RUN),),
    "mkdir": ((None, 0, _MAKE_FOLDER),),
    "mkdirat": ((0, 1, _MAKE_FOLDER),),
    "link": ((None, 0, READ), (None, 1, WRITTEN)),
    "linkat": ((0, 1, READ), (2, 3, WRITTEN)),
    "symlink": ((None, 1, _MAKE_LINK),),
    "symlinkat": ((1, 2, _MAKE_LINK),),
}
# These use io_uring, through libuv, only to wait for events.
_LIBUV_PROGRAMS = (b"cmake", b"ctest", b"cpack", b"node")


class _Command:
    """A process that a tool started, with all its descendants. Without tools, there is only one."""

    def __init__(self, leader: int, depth: int) -> None:
        self.leader, self.depth = leader, depth
        self.started = time.time_ns()
        self.name: bytes | None = None
        self.is_tool = False
        self.blind = ""
        """Why some of its reads were not seen."""
        self.uses: dict[bytes, int] = {}


class Recorder:
    def __init__(
        self, report: BufferedWriter, root: int, depth: int, marks: list[bytes], environment: dict[bytes, bytes]
    ) -> None:
        """A process is a tool if it is fewer than `depth` levels down, or its command line has one of the `marks`."""
        self._report, self._depth, self._marks = report, depth, marks
        self._architecture, names = seccomp.calls()
        self._calls = {number: (name, _PATHS.get(name)) for number, name in names.items()}
        self._memory = seccomp.Memory()
        self._servers = Servers(environment)
        self._root = _Command(root, 0)
        self._commands = {root: self._root}
        self._open = {self._root}
        self._numbers: dict[bytes, int] = {}
        self._normal: dict[bytes, bytes] = {}
        self._links: set[bytes] = set()
        self._serial: int | None = None
        self.ran_setuid = self.saw_timer_interrupt = False

    def hear(self, serial: int, pid: int, number: int, architecture: int, arguments: list[int]) -> None:
        command = self._root
        last, self._serial = self._serial, serial
        try:
            # The calls are numbered in order, so a gap is one that a signal withdrew.
            if last is not None and serial != last + 1 and int(_status(pid, b"SigCgt:")[0], 16) & _TIMER_SIGNALS:
                self.saw_timer_interrupt = True
            name, paths = self._calls[number] if architecture == self._architecture else ("foreign", None)
            if self._depth:
                command = self._command_of(pid, is_exec=name.startswith("exec"))
            if paths is None:
                self._hear_other(command, pid, name, arguments)
                return
            for folder, at, use in paths:
                path = self._memory.text(pid, arguments[at]) if arguments[at] else b""
                if path[:1] != b"/":
                    path = _folder(pid, _CURRENT_FOLDER if folder is None else arguments[folder]) + b"/" + path
                if use == _OPEN:
                    flags = arguments[at + 1]
                    use = _use(
                        int.from_bytes(self._memory.read(pid, flags, 8), "little") if name == "openat2" else flags
                    )
                if use < 0 or command.uses.get(path, 0) & use != use:
                    self._note(command, pid, path, use)
        except PermissionError:
            command.blind = "one of its programs hides its memory"
        except OSError:
            pass  # The process has gone, or its call is going to fail.

    def finish(self) -> None:
        for command in list(self._open):
            self._flush(command)

    def _note(self, command: _Command, pid: int, path: bytes, use: int) -> None:
        if path.startswith(b"/proc/self/cwd/"):
            path = _folder(pid, _CURRENT_FOLDER) + path[len(b"/proc/self/cwd") :]
        if (normal := self._normal.get(path)) is None:
            normal = self._normal[path] = _normalised(path)
        if use == _RUN:
            use = READ
            if interpreter := self._inspect_program(normal):
                self._note(command, pid, interpreter, READ)
        elif use == _MAKE_FOLDER:
            use = PRESENCE if os.access(normal, os.F_OK) else WRITTEN
        elif use == _MAKE_LINK:
            use = WRITTEN
            self._links.add(normal)
        # A link that the step made is no input, and may be gone at its end. What the link leads to is one.
        if self._links and use & USED and self._is_behind_link(normal) and (real := os.path.realpath(normal)) != normal:
            self._add(command, real, use & USED)
        self._add(command, normal, use)

    def _is_behind_link(self, path: bytes) -> bool:
        while path and path not in self._links:
            path = path.rpartition(b"/")[0]
        return bool(path)

    def _add(self, command: _Command, normal: bytes, use: int) -> None:
        if (known := command.uses.get(normal)) is None:
            command.uses[normal] = use if os.access(normal, os.F_OK) else use | ABSENT
            self._open.add(command)
        else:
            command.uses[normal] = known | (use if known & USED else use & (LISTED | WRITTEN | MOVED))

    def _inspect_program(self, path: bytes) -> bytes | None:
        """Return a script's interpreter, which the kernel opens without a call."""
        try:
            status = os.stat(path)
            self.ran_setuid |= bool(status.st_mode & stat.S_ISUID) and status.st_uid != os.geteuid()
            if not stat.S_ISREG(status.st_mode):
                return None
            with open(path, "rb", buffering=0) as file:
                start = file.read(256)
        except OSError:
            return None
        words = start[2:].split() if start.startswith(b"#!") else []
        return words[0] if words and words[0].startswith(b"/") and b"\0" not in words[0] else None

    def _hear_other(self, command: _Command, pid: int, name: str, arguments: list[int]) -> None:
        if name.startswith("getdents"):
            self._note(command, pid, _folder(pid, arguments[0]), LISTED)
        elif name == "listen":
            self._servers.listens(pid, arguments[0] & 0xFFFFFFFF)
        elif name == "connect":
            if server := self._servers.foreign(pid, self._memory.read(pid, arguments[1], min(arguments[2], 128))):
                command.blind = f"it uses a server that was running already, at {server}"
        elif name == "foreign":
            command.blind = "it runs a 32-bit program"
        elif name != "io_uring_setup":
            command.blind = "it enters a container or a sandbox"
        elif os.path.basename(os.readlink(b"/proc/%d/exe" % pid)) not in _LIBUV_PROGRAMS:
            command.blind = "it uses io_uring"

    def _command_of(self, pid: int, *, is_exec: bool) -> _Command:
        command = self._commands.get(pid)
        # The number of a process that has ended is used again, so each new program asks anew.
        if command is None or (is_exec and not (command.leader == pid and command in self._open)):
            command = self._commands[pid] = self._inherited(pid)
        if is_exec and command.is_tool and command.leader != pid:
            for each in [each for each in self._open if not os.access(b"/proc/%d" % each.leader, os.F_OK)]:
                self._flush(each)
            command = self._commands[pid] = _Command(pid, command.depth + 1)
            self._open.add(command)
        elif command.name is None and not is_exec:  # Only now is it the new program, and no longer a fork.
            with open(b"/proc/%d/cmdline" % pid, "rb") as file:
                line = file.read().replace(b"\0", b" ")
            command.name = _folder(pid, _CURRENT_FOLDER) + b": " + line
            command.is_tool = command.depth < self._depth or any(mark in line for mark in self._marks)
        return command

    def _inherited(self, pid: int) -> _Command:
        """The command of a thread's process, or of a process's parent. An orphan's is no longer known."""
        while pid > 1 and pid != self._root.leader:
            process, parent = map(int, _status(pid, b"Tgid:", b"PPid:"))
            pid = parent if process == pid else process
            if pid in self._commands:
                return self._commands[pid]
        return self._root

    def _flush(self, command: _Command) -> None:
        """Write a command's paths and let go of them. Each path is spelled out once, and numbered from then on."""
        new = [path for path in command.uses if path not in self._numbers]
        self._numbers.update(zip(new, range(len(self._numbers), len(self._numbers) + len(new)), strict=True))
        numbers = array("I", map(self._numbers.__getitem__, command.uses)).tobytes()
        head = command.name or b"", command.started, command.is_tool, command.blind
        write(self._report, "trace", *head, new, numbers, bytes(command.uses.values()))
        command.uses = {}
        self._open.remove(command)


def write(report: BufferedWriter, *fields: object) -> None:
    try:
        content = marshal.dumps(fields)  # type: ignore[arg-type]
        report.write(len(content).to_bytes(4) + content)
        report.flush()
    except OSError:
        pass  # The disk is full. A report without its last record proves nothing, and the command has to go on.


def _status(pid: int, *fields: bytes) -> list[bytes]:
    with open(b"/proc/%d/status" % pid, "rb") as file:
        words = file.read().partition(b"\n")[2].split()
    return [words[words.index(field) + 1] for field in fields]


def _folder(pid: int, descriptor: int) -> bytes:
    descriptor &= 0xFFFFFFFF
    return os.readlink(
        b"/proc/%d/cwd" % pid if descriptor == _CURRENT_FOLDER else b"/proc/%d/fd/%d" % (pid, descriptor)
    )


def _use(flags: int) -> int:
    """What an open with these flags does to the file."""
    if flags & (os.O_PATH | os.O_DIRECTORY):
        return PRESENCE
    if flags & (os.O_WRONLY | os.O_TRUNC) or (flags & os.O_CREAT and flags & os.O_EXCL):
        return WRITTEN
    return READ | WRITTEN if flags & (os.O_RDWR | os.O_CREAT) else READ


def _normalised(path: bytes) -> bytes:
    """Take out each `.` and `..`. After a link, `..` leads to the parent of what the link points to."""
    # Wine reaches every file through a link in its own folder, which is no input.
    if (drives := path.find(b"/dosdevices/")) >= 0:
        end = drives + len(b"/dosdevices/z:")
        path = os.path.realpath(path[:end]) + path[end:]
    head, dots, tail = (path + b"/").rpartition(b"/../")
    path = os.path.realpath(head + dots) + b"/" + tail if dots else path
    return os.path.normpath(b"/" + path.lstrip(b"/")) if path[:1] == b"/" else b"/proc/" + path
