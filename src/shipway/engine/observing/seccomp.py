"""Have Linux hold a process at each system call that names a file, until a supervisor lets it go on.

Unlike ptrace, a seccomp notification leaves room for debuggers and LeakSanitizer. See seccomp_unotify(2).
"""

import ctypes
import os
import struct

# The number of each call on x86-64 and on arm64, which lacks the older ones.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "readlink": (89, None),
    "openat": (257, 56),
    "newfstatat": (262, 79),
    "stat": (4, None),
    "lstat": (6, None),
    "statx": (332, 291),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlinkat": (267, 78),
    "open": (2, None),
    "openat2": (437, 437),
    "chdir": (80, 49),
    "execve": (59, 221),
    "execveat": (322, 281),
    "getdents": (78, None),
    "getdents64": (217, 61),
    "creat": (85, None),
    "truncate": (76, 45),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "rmdir": (84, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "chmod": (90, None),
    "fchmodat": (268, 53),
    "utime": (132, None),
    "utimes": (235, None),
    "utimensat": (280, 88),
    "connect": (42, 203),
    "listen": (50, 201),
    "io_uring_setup": (425, 425),
    "chroot": (161, 51),
    "pivot_root": (155, 41),
    "mount": (165, 40),
    "setns": (308, 268),
}
# For each processor: its column above, its AUDIT_ARCH value, and the number of seccomp itself.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_OPEN_IN_32_BITS = (5, 295, 322)
_AT_EMPTY_PATH = 0x1000

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1, 4, 8, 32
_NO_NEW_PRIVS, _CHILD_SUBREAPER = 38, 36

RECEIVE, SEND, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
NOTIFICATION = struct.Struct("=QIIiIQ6Q")
RESPONSE = struct.Struct("=QqiI")
CONTINUE = SAME_PROCESSOR = 1

_libc = ctypes.CDLL(None, use_errno=True)


def calls() -> tuple[int, dict[int, str]]:
    """This processor's AUDIT_ARCH value, and the name of each call that is held, by its number."""
    column, architecture, _ = _MACHINES[os.uname().machine]
    return architecture, {number: name for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def is_supported() -> bool:
    """Whether the processor is known, and the kernel tells when the last process has gone, as it does from 5.8 on."""
    major, minor = [*os.uname().release.split("."), ""][:2]
    is_recent = not (major + minor).isdecimal() or (int(major), int(minor)) >= (5, 8)
    return is_recent and os.uname().machine in _MACHINES


def adopt_orphans() -> None:
    """Stay an ancestor of every descendant, since Yama lets a process read only the memory of those."""
    _libc.prctl(_CHILD_SUBREAPER, 1, 0, 0, 0)


def install() -> tuple[int, bool]:
    """Filter this process and its descendants. Return the listener, and whether setuid programs lose their rights."""
    code = _program()
    buffer = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    call = _MACHINES[os.uname().machine][2]
    # Without CAP_SYS_ADMIN a filter needs no_new_privs. The last flag is from Linux 5.19.
    for is_limited in (False, True):
        if is_limited:
            _libc.prctl(_NO_NEW_PRIVS, 1, 0, 0, 0)
        for flags in (_WAIT_KILLABLE, 0):
            if (listener := _libc.syscall(call, _SET_MODE_FILTER, _NEW_LISTENER | _SPEC_ALLOW | flags, header)) >= 0:
                return listener, is_limited
        if ctypes.get_errno() != 13:  # EACCES
            break
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _program() -> bytes:
    """The filter, in classic BPF. A jump's target is a label, or None for the next instruction."""
    architecture, names = calls()
    # glibc's fstat is one of these two with an empty path. It is frequent, and names no file.
    checks = {"newfstatat": "fourth argument", "statx": "third argument"}
    lines: list[str | tuple[int, int, str | None, str | None]] = [
        (_LOAD, 4, None, None),
        (_IF_EQUAL, architecture, None, "foreign"),
        (_LOAD, 0, None, None),
        *((_IF_EQUAL, number, checks.get(name, "notify"), None) for number, name in names.items()),
        (_RETURN, _ALLOW, None, None),
        "third argument",
        (_LOAD, 32, None, None),
        (_IF_ANY_BIT, _AT_EMPTY_PATH, "allow", "notify"),
        "fourth argument",
        (_LOAD, 40, None, None),
        (_IF_ANY_BIT, _AT_EMPTY_PATH, "allow", "notify"),
        "foreign",
        (_LOAD, 0, None, None),
        *((_IF_EQUAL, number, "notify", None) for number in _OPEN_IN_32_BITS),
        "allow",
        (_RETURN, _ALLOW, None, None),
        "notify",
        (_RETURN, _NOTIFY, None, None),
    ]
    instructions: list[tuple[int, int, str | None, str | None]] = []
    labels = {}
    for line in lines:
        if isinstance(line, str):
            labels[line] = len(instructions)
        else:
            instructions.append(line)
    return b"".join(
        struct.pack("=HBBI", code, *(labels[label] - index - 1 if label else 0 for label in targets), value)
        for index, (code, value, *targets) in enumerate(instructions)
    )


class Memory:
    """Reads the memory of a process that is held."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(4096)
        self._local = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), 4096)
        self._remote = (ctypes.c_size_t * 2)()
        self._view = memoryview(self._buffer)

    def read(self, pid: int, address: int, size: int) -> bytes:
        """Return up to `size` bytes: fewer where the mapping ends."""
        self._remote[0], self._remote[1] = address, size
        if (count := _libc.process_vm_readv(pid, self._local, 1, self._remote, 1, 0)) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return self._view[:count].tobytes()

    def text(self, pid: int, address: int) -> bytes:
        text, end, _ = self.read(pid, address, 256).partition(b"\0")
        return text if end else self.read(pid, address, 4096).partition(b"\0")[0]
