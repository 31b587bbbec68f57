"""All that an answer depended on: keep it beside the answer, and check whether it still holds."""

import contextlib
import hashlib
import itertools
import json
import operator
import os
import stat
import struct
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from shipway.system.files import write_atomically

# On Windows, a file's times do not show that it is unchanged.
IS_AVAILABLE = os.name == "posix"

_CHANGING_ALL_THE_TIME = ("_", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST")
_FILES_WORTH_A_FORK = 5000
_QUESTIONS_AT_ONCE = 8
_STAT = os.stat  # The real one, also while a watch has replaced it.
_PACK = struct.Struct("<qqqQ").pack
_SIGNATURE = operator.attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")

Other = tuple[str, bool, str]
"""A path, whether to follow a link there, and `describe` of what was found."""


class Question(TypedDict):
    arguments: list[str]
    cwd: str
    variables: dict[str, str | None]
    """How its environment differs from the user's."""
    answer: str | None
    settled_by: list[Other]
    """While these hold beside all the other facts, it need not be asked."""


class Facts(TypedDict):
    circumstances: str
    files: list[tuple[str, str]]
    """In batches: their paths with NUL between them, and a hash of their signatures."""
    others: list[Other]
    """Folders, missing files, and what links lead to."""
    contents: dict[str, str]
    questions: list[Question]


def circumstances() -> str:
    """What the process starts from. The environment is kept only as part of this hash."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _CHANGING_ALL_THE_TIME)
    python = sys.executable, sys.version, sys.getfilesystemencoding(), __file__, describe(Path(__file__).stat())
    return digest(ascii([variables, python, str(Path.cwd()), os.geteuid(), os.uname().machine]).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def signatures(statuses: Iterable[os.stat_result]) -> bytes:
    """Each changes whenever its file is written, replaced or has its mode changed."""
    return b"".join(itertools.starmap(_PACK, map(_SIGNATURE, statuses)))


def describe(status: os.stat_result | OSError) -> str:
    if isinstance(status, OSError):
        return f"error {status.errno}"
    return "folder" if stat.S_ISDIR(status.st_mode) else signatures([status]).hex()


def save(path: Path, facts: Facts, answer: object) -> None:
    def pieces() -> Iterator[bytes]:  # In one piece, the paths of a big tree would be in memory four times.
        checksum = 0
        for piece in map(str.encode, json.JSONEncoder().iterencode([facts, answer])):
            checksum = zlib.crc32(piece, checksum)
            yield piece
        yield b"%08x" % checksum

    write_atomically(path, pieces())


def recall(path: Path) -> Any:
    """The answer in the file, or None if that is absent, damaged or another user's, or a fact has changed."""
    with contextlib.suppress(OSError, struct.error):
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            content, checksum = file.read(max(status.st_size - 8, 0)), file.read()
        if status.st_uid == os.geteuid() and checksum == b"%08x" % zlib.crc32(content):
            facts, answer = json.loads(content)
            return answer if _hold(facts) else None
    return None


def _hold(facts: Facts) -> bool:
    # A record of another version of this file may have another shape, and then does not get past this line.
    if facts["circumstances"] != circumstances() or not _are_as_they_were(facts["others"]):
        return False
    if any(digest(Path(path).read_bytes()) != was for path, was in facts["contents"].items()):
        return False
    questions = [
        each for each in facts["questions"] if not (each["settled_by"] and _are_as_they_were(each["settled_by"]))
    ]
    for start in range(0, len(questions) or 1, _QUESTIONS_AT_ONCE):
        with contextlib.ExitStack() as stack:
            asked = [(each, stack.enter_context(_asking(each))) for each in questions[start:][:_QUESTIONS_AT_ONCE]]
            if not start and not _are_unchanged_on_two_cores(facts["files"]):
                return False
            for question, process in asked:
                output = process.communicate()[0].removesuffix(b"\n")
                if question["answer"] != (None if process.returncode else digest(output)):
                    return False
    return True


def status_of(path: str, follow: bool) -> os.stat_result | OSError:
    try:
        return _STAT(path, follow_symlinks=follow)
    except OSError as error:
        return error


def _are_as_they_were(others: list[Other]) -> bool:
    return all(describe(status_of(path, follow)) == was for path, follow, was in others)


@contextlib.contextmanager
def _asking(question: Question) -> Iterator["subprocess.Popen[bytes]"]:
    variables = {name: value for name, value in {**os.environ, **question["variables"]}.items() if value is not None}
    nothing, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(
        question["arguments"], cwd=question["cwd"], env=variables, stdin=nothing, stdout=pipe, stderr=nothing
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _are_unchanged_on_two_cores(batches: list[tuple[str, str]]) -> bool:
    """Threads would only wait for each other, and a fork is safe only without them."""
    is_small = sum(paths.count("\0") for paths, _ in batches) < _FILES_WORTH_A_FORK
    if is_small or sys.platform != "linux" or threading.active_count() > 1:
        return _are_unchanged(batches)
    if not (child := os.fork()):
        try:
            os._exit(0 if _are_unchanged(batches[1::2]) else 1)
        finally:
            os._exit(1)
    try:
        is_same = _are_unchanged(batches[::2])
    finally:
        status = os.waitpid(child, 0)[1]
    return is_same and not status


def _are_unchanged(batches: list[tuple[str, str]]) -> bool:
    # Sources and outputs, which are likelier to change, were seen after the deps.
    return all(
        digest(signatures(map(os.lstat, os.fsencode(paths).split(b"\0")))) == was for paths, was in reversed(batches)
    )
