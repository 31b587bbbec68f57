"""Write to an output that may go away."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO, cast


def forgiving(stream: TextIO) -> TextIO:
    return cast(TextIO, _Forgiving(stream))


class _Forgiving:
    """A closed pipe, as after `| head`, or a terminal that went away is no reason to lose a build and its report."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._forgiven():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._forgiven():
            self._stream.flush()

    @contextlib.contextmanager
    def _forgiven(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # The last is Windows's closed pipe.
                raise
            # Python flushes once more on its way out, and would change the exit code.
            with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
