"""Remove a container after its `docker run` was killed. It is no child process, so no signal reaches it."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator

from shipway.containers.engines import Engine

_RUN_UNLESS_CANCELLED = 'read -r line || exec "$@"'
_TIMEOUT_SECONDS = 30


@contextlib.contextmanager
def removing(engine: Engine, name: str) -> Iterator[Callable[[], None]]:
    """Remove the container on exit, unless the function that this yields was called.

    The remover waits on a pipe from the start, so it acts even when Shipway is killed. It is not started through
    `process`, because it has to outlive the interrupt that stops every process started there.
    """
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _RUN_UNLESS_CANCELLED, "sh", engine.program, "rm", "--force", name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    cancellation = bytearray()
    try:
        yield lambda: cancellation.extend(b"\n")
    finally:
        with contextlib.suppress(subprocess.TimeoutExpired):
            remover.communicate(bytes(cancellation), _TIMEOUT_SECONDS)
