"""The places that hold results as named objects: a folder, an S3 bucket, or an HTTP server that takes PUT."""

import base64
import contextlib
import datetime
import functools
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from shipway.system.files import write_atomically

T = TypeVar("T")

TOKEN = "SHIPWAY_RESULTS_TOKEN"
PIECE_BYTES = 4 << 20
"""Outputs are cut into pieces of this size, so that no request takes long or holds much memory."""
_MOST_BYTES = 16 * PIECE_BYTES
_TIMEOUT = datetime.timedelta(seconds=5)
_SECONDS_PER_REQUEST, _BYTES_PER_SECOND = 0.3, 1e6
_OTHER_LOGINS = (
    *("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)


class Unavailable(Exception):
    """The store is of no use in this run. The message completes "The results ..."."""


class Backend(Protocol):
    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, content: bytes) -> None:
        """A reader finds the old content or the new, never a part."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, name: str) -> bytes | None:
        try:
            with (self.path / name).open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, _MOST_BYTES))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Unavailable(f"cannot be read: {error.strerror}") from None
        with contextlib.suppress(OSError):
            os.utime(self.path / name)  # Pruning goes by this.
        return content

    def put(self, name: str, content: bytes) -> None:
        try:
            write_atomically(self.path / name, content)
        except OSError as error:
            raise Unavailable(f"cannot be written: {error.strerror}") from None

    def prune(self, most_bytes: int, most_days: float = float("inf"), *, dry_run: bool = False) -> tuple[int, int]:
        """Remove the objects that were used longest ago. Return how many bytes went, and how many stay."""
        removed = total = 0
        for used, size, path in sorted(self._objects(), reverse=True):
            total += size
            if total > most_bytes or time.time() - used >= most_days * 86400:
                removed += size
                with contextlib.suppress(OSError):
                    if not dry_run:
                        Path(path).unlink()
        return removed, total - removed

    def _objects(self) -> Iterator[tuple[float, int, str]]:
        """Only the files that Shipway named, since the folder may hold others."""
        for folder in self.path.glob("v[0-9]/*/"):
            for entry in os.scandir(folder):
                with contextlib.suppress(OSError):
                    if re.fullmatch(r"[0-9a-f]{64}|\.[0-9a-f]{64}\..*\.partial", entry.name):
                        yield entry.stat().st_mtime, entry.stat().st_size, entry.path


class Server:
    def __init__(self, address: str) -> None:
        self._address = address
        self._mutex = threading.Lock()
        self._spare_seconds = _TIMEOUT.total_seconds()

    def get(self, name: str) -> bytes | None:
        def read() -> bytes:
            answer = self._store.get(name)
            return b"" if answer.meta["size"] > _MOST_BYTES else bytes(answer.bytes())

        try:
            return self._request(read, "read")
        except FileNotFoundError:
            return None

    def put(self, name: str, content: bytes) -> None:
        try:
            self._request(lambda: self._store.put(name, content, use_multipart=False), "written", len(content))
        except FileNotFoundError:
            raise Unavailable("cannot be written: there is no such bucket or folder") from None

    def _request(self, send: Callable[[], T], done: str, size: int = 0) -> T:
        from obstore import exceptions

        began = time.monotonic()
        try:
            if self._spare_seconds < 0:
                raise Unavailable("come too slowly")
            answer = send()
            size = len(answer) if isinstance(answer, bytes) else size
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
            raise Unavailable(f"cannot be {done} with these credentials") from None
        except (exceptions.BaseError, ValueError) as error:
            raise Unavailable(f"cannot be {done}: {_cause(error)}") from None
        finally:
            with self._mutex:
                self._spare_seconds += _SECONDS_PER_REQUEST + size / _BYTES_PER_SECOND - (time.monotonic() - began)
        return answer

    @functools.cached_property
    def _store(self) -> Any:
        from obstore.store import HTTPStore, S3Store

        client: Any = {"timeout": _TIMEOUT, "allow_http": True}
        retry: Any = {"max_retries": 1, "retry_timeout": datetime.timedelta(seconds=1)}
        parts = urlsplit(self._address)
        if parts.scheme == "s3":
            # With no login at all, the client would ask for one at a cloud's metadata address.
            is_anonymous = not any(map(os.environ.get, _OTHER_LOGINS))
            prefix = parts.path.strip("/") or None
            config: Any = {**dict(parse_qsl(parts.query)), "skip_signature": is_anonymous}
            return S3Store(parts.netloc, prefix=prefix, config=config, client_options=client, retry_config=retry)
        login, _, host = parts.netloc.rpartition("@")
        if token := os.environ.get(TOKEN, "").strip():
            client["default_headers"] = {"Authorization": f"Bearer {token}"}
        elif login:
            client["default_headers"] = {"Authorization": f"Basic {base64.b64encode(unquote(login).encode()).decode()}"}
        return HTTPStore(parts._replace(netloc=host).geturl(), client_options=client, retry_config=retry)


def _cause(error: Exception) -> str:
    """The gist of one of obstore's errors, which come with many lines of detail."""
    text = str(error)
    if status := re.search(r"status code: (\d{3}[\w ]*)", text):
        return f"it answers {status[1].strip()}"
    if re.search("TimedOut|Timeout|timed out", text):
        return f"it gives no answer within {_TIMEOUT.seconds} s"
    found = re.findall(r'message: "([^"]+)"', text)
    return found[-1] if found else text.partition("\n")[0][:200]
