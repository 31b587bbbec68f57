"""Send publishers' requests: any method, with files streamed both ways, and uploads that survive a lost reply."""

import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from shipway.net.http import (
    MAX_REPLY_BYTES,
    Address,
    HttpError,
    TransientError,
    exchange,
    is_transient,
    redact,
    retry_after,
    with_retries,
)
from shipway.project.schema import InvalidSetting

if TYPE_CHECKING:
    import httpx2

Body = bytes | Path | Sequence[bytes | Path]

_REMEDIES = {
    401: "Give valid credentials for this host.",
    403: "Check that the credentials may publish there.",
    404: "Check the address; a private one also needs credentials.",
    407: "Put the proxy's user and password in HTTP_PROXY and HTTPS_PROXY.",
    409: "If another file has that name there, release a new version.",
    413: "Make the file smaller, or have the limit raised.",
}


@dataclass(frozen=True, repr=False)
class Answer:
    where: str
    status: int
    headers: Mapping[str, str]
    """The response's headers, whose names are looked up without regard to case."""
    body: bytes

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            remedy = "Check the address, and whether a proxy or a sign-in page answers in its place."
            raise HttpError(f"{self.where} sent a reply that is not JSON. {remedy}") from None


def check_url(key: str, url: str | None) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url or "")
        if url is None or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return
    raise InvalidSetting(key, "is not an http or https address. Write it as https://HOST/PATH.")


def ask(
    method: str,
    address: Address,
    *,
    headers: Mapping[str, str] | None = None,
    body: Body | None = None,
    allow: Collection[int] = (),
    stay: bool = False,
) -> Answer:
    """Send a request with retries. It must do no harm if it arrives twice; any other goes through `send_safely`."""
    return with_retries(lambda: ask_once(method, address, headers=headers, body=body, allow=allow, stay=stay))


def ask_once(
    method: str,
    address: Address,
    *,
    headers: Mapping[str, str] | None = None,
    body: Body | None = None,
    allow: Collection[int] = (),
    stay: bool = False,
    hide: Collection[str] = (),
) -> Answer:
    """Send a request once, and raise `HttpError` unless the status is a success or in `allow`.

    Credentials belong in `address.headers`. List any that are in the body in `hide`, to keep them out of errors.
    With `stay`, a redirect to another origin is not followed, and counts as the response.
    """
    parts = None if body is None else _RepeatableBody([body] if isinstance(body, bytes | Path) else body)
    length = {} if parts is None else {"Content-Length": str(parts.size)}
    with exchange(method, address, {**length, **(headers or {})}, parts, stay) as response:
        if not response.is_success and response.status_code not in allow:
            raise _status_error(method, address, response, hide)
        content = _read_start(response, MAX_REPLY_BYTES)
        if len(content) > MAX_REPLY_BYTES:
            raise HttpError(f"{redact(address.url)} sent over {MAX_REPLY_BYTES:,} bytes. Check the address.")
        return Answer(redact(address.url), response.status_code, response.headers, content)


def send_safely(attempt: Callable[[], object], has_arrived: Callable[[], bool]) -> None:
    """Repeat an `ask_once` that must not take effect twice: a reply can be lost after the server has acted."""
    tried = False

    def once() -> None:
        nonlocal tried
        if not (tried and has_arrived()):
            tried = True
            attempt()

    with_retries(once)


def wait_until(is_done: Callable[[], bool], seconds: float) -> bool:
    """Poll `is_done` for about `seconds`, since some servers serve an upload only a while after they accept it."""
    waited = 0.0
    while not is_done():
        if waited >= seconds:
            return False
        sleep(pause := min(1 + waited / 2, 30))
        waited += pause
    return True


def sha256_at(address: Address, *, headers: Mapping[str, str] | None = None, keep: Path | None = None) -> str | None:
    """Download a file and return its SHA-256, or None if there is no such file. A copy is saved at `keep`."""

    def attempt() -> str | None:
        with exchange("GET", address, {"Accept-Encoding": "identity", **(headers or {})}) as response:
            if response.status_code == 404:
                return None
            if not response.is_success:
                raise _status_error("GET", address, response)
            digest = hashlib.sha256()
            with keep.open("wb") if keep else contextlib.nullcontext() as copy:
                # The bytes are not decoded, since some servers give a .tar.gz the Content-Encoding gzip.
                for chunk in response.iter_raw():
                    digest.update(chunk)
                    if copy:
                        copy.write(chunk)
            return digest.hexdigest()

    return with_retries(attempt)


def form(fields: Sequence[tuple[str, str]], name: str, file: Path) -> tuple[dict[str, str], Body]:
    """The headers and the body of a multipart form that ends with a file."""
    import secrets

    boundary = secrets.token_hex(16)
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    text = "".join(f'{start}"{key}"\r\n\r\n{value}\r\n' for key, value in fields)
    text += f'{start}"{name}"; filename="{quote(file.name, safe="+!")}"\r\n'
    text += "Content-Type: application/octet-stream\r\n\r\n"
    body: Body = [text.encode(), file, f"\r\n--{boundary}--\r\n".encode()]
    return {"Content-Type": f"multipart/form-data; boundary={boundary}"}, body


@dataclass(frozen=True)
class _RepeatableBody:
    """A request body of bytes and files that, unlike a generator, can be read again after a redirect."""

    parts: Sequence[bytes | Path]

    @property
    def size(self) -> int:
        return sum(len(part) if isinstance(part, bytes) else part.stat().st_size for part in self.parts)

    def __iter__(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, bytes):
                yield part
                continue
            with part.open("rb") as file:
                while chunk := file.read(2**20):
                    yield chunk


def _read_start(response: "httpx2.Response", size: int) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > size:
            break
    return bytes(content)


def _status_error(method: str, address: Address, response: "httpx2.Response", hide: Collection[str] = ()) -> HttpError:
    status = response.status_code
    # Indexes give their reason in the status line or in the body, and either may quote the request.
    body = _read_start(response, 2**16).decode(errors="replace")
    page = re.sub(r"(?s)<(head|style|script)\b.*?</\1>|<[^>]*>", " ", body)
    said = f"{response.reason_phrase}: {page}"
    for secret in sorted({*hide, *_secrets(address, response)}, key=len, reverse=True):
        if len(secret) > 5:
            said = said.replace(secret, "***")
        else:
            # A placeholder such as "x", for a server that asks for no password, must not garble every word.
            said = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", said)
    said = "".join(filter(str.isprintable, " ".join(said.split())))[:400].strip(" .:")
    cause = f"{redact(address.url)} answered a {method} with {status} {said}".rstrip()
    if is_transient(status):
        return TransientError(cause, "Run again later.", status, retry_after(response.headers.get("retry-after", "")))
    return HttpError(f"{cause}. {_REMEDIES.get(status, 'Check the address and what the server says.')}", status)


def _secrets(address: Address, response: "httpx2.Response") -> set[str]:
    found = {*urlsplit(address.url).query.split("&")}
    for value in (*address.headers.values(), response.request.headers.get("Authorization", "")):
        scheme, _, secret = value.rpartition(" ")
        found.add(secret)
        if scheme == "Basic":
            with contextlib.suppress(ValueError):
                user, _, password = base64.b64decode(secret).decode().partition(":")
                found.add(password or user)
    return found - {""}
