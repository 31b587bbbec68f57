"""Gather the facts that some code depends on, by watching what it asks of the system.

No list of inputs is kept by hand, so none can be forgotten. What cannot be checked later is refused before it happens.
"""

import contextlib
import functools
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from shipway.shortcut.facts import Facts, Other, Question, circumstances, describe, digest, signatures, status_of
from shipway.system import git
from shipway.system.hashes import unsettled_seconds

_BATCH = 1000
_LONGEST_WAIT = 0.05
_REACHING_OUT = ("os.", "subprocess.", "socket.", "ctypes.", "shutil.", "tempfile.", "_thread.start", "pathlib.")
# These go on to calls that are watched. Path.glob does not in every Python.
_INDIRECT = ("os.walk", "pathlib.Path.walk")
_WITHOUT_TIMES = ("/proc/", "/sys/", "/dev/")

_stat = os.stat
_watches: dict[int, "Watch"] = {}


class Unrepeatable(BaseException):
    """Not an Exception, so that the watched code does not handle it."""


class Watch:
    def __init__(self) -> None:
        self._facts = Facts(circumstances=circumstances(), files=[], others=[], contents={}, questions=[])
        self._seen: set[int] = set()
        self._folders: set[str] = set()
        self._batch: dict[str, os.stat_result] = {}
        self._asking: list[Question] | None = None
        self._settled_by: list[Other] = []
        self._is_busy = False

    def facts(self) -> Facts:
        self._close_batch()
        return self._facts

    def will_touch(self, path: Path) -> None:
        """Compare this file by content, since every use renews its times."""
        if str(path) not in (contents := self._facts["contents"]):
            contents[str(path)] = ""  # So that reading it is not noted by its times.
            contents[str(path)] = digest(path.read_bytes())

    def look(self, path: str, follow: bool = True, inside: bool = False) -> os.stat_result:
        """`os.stat`. `inside` is for a folder whose entries are about to be listed."""
        status = self._settled(path, follow=False, inside=inside)
        if not stat.S_ISLNK(status.st_mode) or not follow:
            return status
        return self._settled(path, follow=True, inside=inside)

    def is_folder(self, path: str) -> bool:
        """Without following a link, and without asking twice."""
        if hash((path, False)) not in self._seen:
            with contextlib.suppress(OSError):
                self.look(path, follow=False)
        return path in self._folders

    def ask(self, ask: Callable[..., str | None], *arguments: Any) -> str | None:
        asked: list[Question] = []
        self._asking = asked
        try:
            answer = ask(*arguments)
        finally:
            self._asking = None
        for question in asked:
            question["answer"] = None if answer is None else digest(os.fsencode(answer))
            self._facts["questions"] += [question] * (question not in self._facts["questions"])
        return answer

    @contextlib.contextmanager
    def settled_by(self, paths: list[str]) -> Iterator[None]:
        """The answers to the questions within follow from the other facts, as long as these files do not change."""
        statuses = {path: status_of(path, follow=True) for path in paths}
        if not any(isinstance(each, os.stat_result) and unsettled_seconds(each) for each in statuses.values()):
            self._settled_by = [(path, True, describe(status)) for path, status in statuses.items()]
        try:
            yield
        finally:
            self._settled_by = []

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_busy or event in _INDIRECT:
            return
        if self._asking is not None:
            if event == "subprocess.Popen":
                _, words, cwd, theirs = arguments
                names = (name for name in {*theirs, *os.environ} if theirs.get(name) != os.environ.get(name))
                variables = {name: theirs.get(name) for name in sorted(names)}
                self._asking.append(
                    Question(
                        arguments=list(words),
                        cwd=str(cwd),
                        variables=variables,
                        answer=None,
                        settled_by=self._settled_by,
                    )
                )
            return
        path = os.fsdecode(arguments[0]) if arguments and isinstance(arguments[0], str | bytes | os.PathLike) else ""
        if event == "open" and not path:  # It is open already.
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR) and not path.startswith(_WITHOUT_TIMES):
            with contextlib.suppress(OSError):
                self.look(path)
        elif event in ("os.scandir", "os.listdir") and path:
            self._list(path)
        elif not self._changes_nothing(event, path):
            raise Unrepeatable(f"{event} {path}")

    def _changes_nothing(self, event: str, path: str) -> bool:
        if event == "os.utime":
            return path in self._facts["contents"]
        is_bytecode = "__pycache__" in Path(path).parts[-2:]  # Of a late import.
        return is_bytecode or (event == "os.mkdir" and Path(path).is_dir())

    def _list(self, folder: str) -> None:
        self._is_busy = True
        try:
            self.look(os.path.join(folder, ""), inside=True)  # noqa: PTH118 - the slash leads through a link
            with os.scandir(folder) as entries:  # An entry follows its link without a call that could be watched.
                links = [entry.path for entry in entries if entry.is_symlink()]
        except OSError:
            return
        finally:
            self._is_busy = False
        for link in links:
            with contextlib.suppress(OSError):
                self.look(link)

    def _settled(self, path: str, *, follow: bool, inside: bool) -> os.stat_result:
        """Only the first sight of a path is kept. If it differs later, then that fact already fails to hold."""
        key = hash((path, follow))  # A tenth of the memory of the path itself.
        if key in self._seen or path in self._facts["contents"]:
            return _stat(path, follow_symlinks=follow)
        status = status_of(path, follow)
        if isinstance(status, OSError) or (stat.S_ISDIR(status.st_mode) and not inside):
            self._facts["others"].append((path, follow, describe(status)))
            self._seen.update([] if path.endswith(os.sep) else [key])  # With the slash, it may yet be listed.
            if isinstance(status, OSError):
                raise status
            self._folders.add(path)
            return status
        if wait := unsettled_seconds(status):
            time.sleep(wait + 0.001 if wait < _LONGEST_WAIT else 0)
            if isinstance(status := status_of(path, follow), OSError) or unsettled_seconds(status):
                raise Unrepeatable(f"{path} has only just changed")
        self._seen.add(key)
        if follow:
            self._facts["others"].append((path, follow, describe(status)))
        else:
            self._batch[path] = status
            if len(self._batch) == _BATCH:
                self._close_batch()
        return status

    def _close_batch(self) -> None:
        if self._batch:
            self._facts["files"].append(("\0".join(self._batch), digest(signatures(self._batch.values()))))
            self._batch = {}


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    """For this thread. Shipway's own code is among the facts."""
    _listen()
    watch = Watch()
    originals = [(os, name, getattr(os, name)) for name in ("stat", "lstat", "readlink", "access")]
    originals.append((git, "ask", git.ask))
    try:
        for owner, name, original in originals:
            setattr(owner, name, _watched(name, original))
        _watches[threading.get_ident()] = watch
        yield watch
        for name, module in list(sys.modules.items()):
            if name.startswith("shipway.") and module.__file__:
                watch.look(module.__file__)
    finally:
        _watches.pop(threading.get_ident(), None)
        for owner, name, original in originals:
            setattr(owner, name, original)


def _watched(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    """These raise no audit event."""

    def call(path: Any, *arguments: Any, **options: Any) -> Any:
        watch = _watches.get(threading.get_ident())
        if watch is None or isinstance(path, int):
            return original(path, *arguments, **options)
        if name == "ask":
            return watch.ask(original, path, *arguments)
        if options.get("dir_fd") is not None:
            raise Unrepeatable(f"{name} within an open folder")
        follow = options.get("follow_symlinks", name in ("stat", "access"))
        if name in ("stat", "lstat"):
            return watch.look(os.fsdecode(path), follow)
        with contextlib.suppress(OSError):
            watch.look(os.fsdecode(path), follow)
        return original(path, *arguments, **options)

    return call


@functools.cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_of_interest = _watches and (event == "open" or event.startswith(_REACHING_OUT))
        if is_of_interest and (watch := _watches.get(threading.get_ident())):
            watch.hear(event, arguments)

    sys.addaudithook(hook)
