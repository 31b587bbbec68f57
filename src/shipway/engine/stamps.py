"""A list of file stamps, saved beside an answer that holds for as long as none of those files changes.

It lets a rerun with nothing changed end before the settings and the planner are imported, so keep its imports light.
"""

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from shipway.system import access
from shipway.system.environment import commit_variables, without_volatile
from shipway.system.files import write_atomically
from shipway.system.hashes import TICK_NS, TRUSTED_SIZE, crc32_of, digest_of, is_settled

_WITHOUT_TIMES = ("/proc/", "/sys/", "/dev/null", "/dev/urandom")


def start() -> int:
    """Return the moment to pass to `save`, once the files that were written until now have settled."""
    time.sleep(TICK_NS / 1e9)
    return time.time_ns()


def paths_among(accesses: Mapping[str, int]) -> Iterator[str]:
    """The paths to stamp, as `save` takes them."""
    read = ((path, use) for path, use in accesses.items() if not use & access.WRITTEN)
    return (path + os.sep if use & access.LISTED else path for path, use in read)


def save(record: Path, paths: Iterable[str], since: int, answer: object, passed: Collection[str] = ()) -> None:
    """Save an answer that was worked out from `paths` after `since`, unless one of them has changed meanwhile.

    The names in a folder count only if its path ends with a slash. `passed` are volatile variables that count too.
    """
    own_code = (module.__file__ for name, module in list(sys.modules.items()) if name.startswith("shipway."))
    listed = sorted({path for path in (*paths, *own_code) if path and not path.startswith(_WITHOUT_TIMES)})
    if stamps := _stamps(listed, since):
        content = json.dumps([list(passed), _circumstances(passed), listed, stamps, answer]).encode()
        write_atomically(record, content + b"%08x" % zlib.crc32(content))


def recall(record: Path) -> Any:
    """The saved answer, or None if the record is absent or damaged, or a stamp or a variable has changed."""
    with contextlib.suppress(OSError, ValueError):
        content = record.read_bytes()
        if content[-8:] == b"%08x" % zlib.crc32(content[:-8]):
            passed, circumstances, paths, stamps, answer = json.loads(content[:-8])
            if circumstances == _circumstances(passed) and stamps == _stamps(paths):
                return answer
    return None


def _circumstances(passed: Collection[str]) -> str:
    """A hash of what the process starts from. The variables are stored only as part of it."""
    variables = sorted(without_volatile(os.environ, (*passed, "SHIPWAY_*")).items())
    return digest_of(variables, commit_variables(), sys.executable, sys.version, __file__, str(Path.cwd()))


def _stamps(paths: Iterable[str], settled_by: int | None = None) -> str | None:
    """One hash of the size, times and inode of each file or folder. None if one has changed after `settled_by`."""
    total = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            total.update(b"dangling;" if os.path.lexists(path) else b"missing;")
            continue
        if not stat.S_ISREG(status.st_mode) and not path.endswith(os.sep):
            total.update(b"%d;" % status.st_ino)
            continue
        if settled_by and not is_settled(status, settled_by):
            return None
        total.update(b"%d %d %d %d;" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
        if status.st_size < TRUSTED_SIZE and stat.S_ISREG(status.st_mode):
            total.update(b"%d;" % crc32_of(Path(path)))
    return total.hexdigest()
