"""Keep a run going when its output is closed."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO, cast


def surviving_errors(stream: TextIO) -> TextIO:
    return cast(TextIO, _ForgivingStream(stream))


class _ForgivingStream:
    """Ignores a closed pipe, as after `| head`, or a lost terminal, so that the build and its report survive."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._ignoring_closed_output():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._ignoring_closed_output():
            self._stream.flush()

    @contextlib.contextmanager
    def _ignoring_closed_output(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # EINVAL is a closed pipe on Windows.
                raise
            # Python flushes once more on its way out, and would change the exit code.
            with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
