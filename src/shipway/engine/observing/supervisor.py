"""The process that runs one command, and records the paths that it and its descendants use.

It ends as the command does. Its arguments are the report's path, the tools' depth and marks, and the command.
"""

import _socket
import fcntl
import os
import resource
import select
import signal
import sys
from io import BufferedWriter

from shipway.engine.observing import seccomp
from shipway.engine.observing.recorder import Recorder, write

VARIABLE_PREFIX = b"STEP_"
"""The command's variables come with this prefix, so that they have no effect on this Python."""


def main() -> None:
    path, depth, marks, *command = map(os.fsencode, sys.argv[1:])
    start = len(VARIABLE_PREFIX)
    environment = {name[start:]: value for name, value in os.environb.items() if name.startswith(VARIABLE_PREFIX)}
    with open(path, "wb") as report:
        ours, theirs = _socket.socketpair()
        seccomp.adopt_orphans()
        wake_up, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        if not (child := os.fork()):
            _become(command, environment, theirs, report)
        # The command may need files while it cleans up, so this process stays until that has ended.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        theirs.close()
        said, passed, _, _ = ours.recvmsg(200, _socket.CMSG_SPACE(4))
        if not passed:
            write(report, "refused", said.decode())
            _end_as(os.waitpid(child, 0)[1])
        listener = int.from_bytes(passed[0][2][:4], sys.byteorder)
        recorder = Recorder(report, child, int(depth), marks.splitlines(), environment)
        status = _serve(listener, wake_up, child, recorder)
        recorder.finish()
        write(report, "end", recorder.saw_timer_interrupt, recorder.ran_setuid and said == b"limited")
    _outlive(listener)
    _end_as(status)


def _become(
    command: list[bytes], environment: dict[bytes, bytes], line: _socket.socket, report: BufferedWriter
) -> None:
    """In the child: hand the listener to the parent, and start the command."""
    try:
        os.setpgid(0, 0)  # What the command sends to its group must not reach the supervisor.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited.
            signal.signal(number, signal.SIG_DFL)
        try:
            listener, is_limited = seccomp.install()
        except OSError as error:
            line.send(str(error.strerror).encode())
        else:
            passed = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))]
            line.sendmsg([b"limited" if is_limited else b"free"], passed)
        os.execve(command[0], command, environment)
    except OSError as error:
        write(report, "error", f"[Errno {error.errno}] {error.strerror}")
    finally:
        os._exit(127)


def _serve(listener: int, wake_up: int, child: int, recorder: Recorder) -> int:
    """Record until the child ends, and return its status."""
    try:
        fcntl.ioctl(listener, seccomp.SET_FLAGS, seccomp.SAME_PROCESSOR)
    except OSError:
        pass  # It only saves time, from Linux 6.6 on.
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(wake_up, select.POLLIN)
    while True:
        for descriptor, event in waiting.poll():
            if descriptor == wake_up:
                os.read(wake_up, 4096)
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    if ended[0] == child:
                        return ended[1]
            elif not event & select.POLLIN:
                waiting.unregister(listener)
            else:
                _answer(listener, recorder)


def _answer(listener: int, recorder: Recorder | None) -> None:
    """Let one held call go on."""
    notification = bytearray(seccomp.NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, seccomp.RECEIVE, notification)
        serial, pid, _, call, architecture, _, *arguments = seccomp.NOTIFICATION.unpack(notification)
        if recorder:
            recorder.hear(serial, pid, call, architecture, arguments)
        fcntl.ioctl(listener, seccomp.SEND, seccomp.RESPONSE.pack(serial, 0, 0, seccomp.CONTINUE))
    except (FileNotFoundError, InterruptedError):
        pass  # A signal has withdrawn the call.


def _outlive(listener: int) -> None:
    """Leave a process that answers for whatever the command left running. Unanswered, its calls would all fail."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    if any(event & select.POLLHUP for _, event in waiting.poll(0)) or os.fork():
        return
    os.setsid()
    os.chdir("/")
    os.closerange(0, 3)
    while waiting.poll()[0][1] & select.POLLIN:
        _answer(listener, None)
    os._exit(0)


def _end_as(status: int) -> None:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
