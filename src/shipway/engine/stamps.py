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
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shipway.system.environment import relevant
from shipway.system.files import write_atomically
from shipway.system.hashes import TICK_NS, TRUSTED_SIZE, crc32_of, digest_of, is_settled

_WITHOUT_TIMES = ("/proc/", "/sys/", "/dev/")


def start() -> int:
    """Return the moment to pass to `save`, once the files that were written until now have settled."""
    time.sleep(TICK_NS / 1e9)
    return time.time_ns()


def save(record: Path, paths: Iterable[str], since: int, answer: object) -> None:
    """Save an answer that was worked out from `paths` after `since`, unless one of them has changed meanwhile."""
    listed = sorted({__file__, *(path for path in paths if not path.startswith(_WITHOUT_TIMES))})
    if stamps := _stamps(listed, since):
        content = json.dumps([_circumstances(), listed, stamps, answer]).encode()
        write_atomically(record, content + b"%08x" % zlib.crc32(content))


def recall(record: Path) -> Any:
    """The saved answer, or None if the record is absent or damaged, or a stamp or a variable has changed."""
    with contextlib.suppress(OSError, ValueError):
        content = record.read_bytes()
        if content[-8:] == b"%08x" % zlib.crc32(content[:-8]):
            circumstances, paths, stamps, answer = json.loads(content[:-8])
            if circumstances == _circumstances() and stamps == _stamps(paths):
                return answer
    return None


def _circumstances() -> str:
    """A hash of what the process starts from. The variables are stored only as part of it."""
    own = sorted(item for item in os.environ.items() if item[0].startswith(("SHIPWAY_", "CCACHE_", "SCCACHE_")))
    return digest_of(relevant(os.environ), own, sys.executable, sys.version, __file__, str(Path.cwd()))


def _stamps(paths: Iterable[str], settled_by: int | None = None) -> str | None:
    """One hash of the size, times and inode of each file or folder. None if one has changed after `settled_by`."""
    total = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            total.update(b"dangling;" if os.path.lexists(path) else b"missing;")
            continue
        if settled_by and not is_settled(status, settled_by):
            return None
        total.update(b"%d %d %d %d;" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
        if status.st_size < TRUSTED_SIZE and stat.S_ISREG(status.st_mode):
            total.update(b"%d;" % crc32_of(Path(path)))
    return total.hexdigest()
