"""Requests that retry, keep credentials to their origin, and fail with a cause and a remedy.

Retries are not left to httpx2, which repeats only a failed connection, and not a 503 or a reply that was cut off.
"""

import base64
import contextlib
import functools
import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar
from urllib.parse import unquote, urlsplit

from shipway.errors import ShipwayError, UsageError

if TYPE_CHECKING:
    import ssl

    import httpx2

TIMEOUT_SECONDS = 60.0
BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0)
MAX_ASKED_WAIT_SECONDS = 301.0  # Hugging Face counts requests in windows of five minutes.
MAX_ATTEMPTS = 100  # Progress resets the back-off, so a server that sends a little each time needs this limit.
MAX_REDIRECTS = 20
MAX_REPLY_BYTES = 256 * 2**20

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
_CHECK_NETWORK = "Check the network and the proxy settings, then run again."
_CHECK_ADDRESS = "Check the address and the version in it."
CHECK_SIGN_IN = "Check the address, and whether a proxy or a sign-in page answers in its place."
_REMEDIES = {
    401: "Give valid credentials for this host, as a token or in ~/.netrc.",
    403: "Check that your credentials may read it, and that no proxy blocks it.",
    404: "Check the address and the version in it; a private file also needs credentials.",
    407: "Put the proxy's user and password in HTTP_PROXY and HTTPS_PROXY.",
}

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True, repr=False)
class Address:
    """A URL, and the credentials that only its origin may see."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        return f"Address({redact(self.url)!r})"


class HttpError(ShipwayError):
    """A request failed. `status` is None when no reply said why."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TransientError(HttpError):
    """A failure that may not happen again, so the request is worth retrying."""

    def __init__(self, cause: str, remedy: str = _CHECK_NETWORK, status: int | None = None, wait: float = 0) -> None:
        super().__init__(f"{cause}. {remedy}", status)
        self.cause, self.remedy, self.wait = cause, remedy, wait


class Form(NamedTuple):
    """A multipart form, which ends with a file."""

    fields: Mapping[str, Any]
    file_field: str
    file: Path


Body = bytes | Path | Form


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    chunks: Iterator[bytes]


def redact(url: str) -> str:
    """Return `url` without user info, query, fragment or a conda channel's /t/TOKEN."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        parts = None
    if parts is None or not (parts.netloc or parts.scheme == "file"):
        # An unescaped / ? or # in a password hides where the host starts, so everything up to the last @ is removed.
        return re.split("[?#]", re.sub(r"(?s)^(\w+://)?.*@", r"\1", url))[0]
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{re.sub('^/t/[^/]+/', '/t/***/', parts.path)}"


def looks_like_html(start: bytes) -> bool:
    return re.match(rb"(?is)(\xef\xbb\xbf)?\s*(<[?!].*?>\s*)?<(!doctype html|html|head|body)", start[:1024]) is not None


def read_start(chunks: Iterator[bytes], size: int) -> bytes:
    """Read a body until it ends, or is longer than `size`."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > size:
            break
    return bytes(content)


def retrying(attempt: Callable[_P, _T]) -> Callable[_P, _T]:
    """Make a function that calls `attempt` through `with_retries`."""
    return lambda *arguments, **options: with_retries(lambda: attempt(*arguments, **options))


@retrying
def get_bytes(address: Address, *, accept: str | None = None) -> bytes:
    """Send a GET with retries, and return a body that is small enough for memory."""
    with request(address, {"Accept": accept} if accept else {}) as reply:
        body = read_start(reply.chunks, MAX_REPLY_BYTES)
    if len(body) > MAX_REPLY_BYTES:
        raise HttpError(f"{redact(address.url)} sent over {MAX_REPLY_BYTES:,} bytes. {_CHECK_ADDRESS}")
    return body


def get_json(address: Address) -> Any:
    body = get_bytes(address, accept="application/json")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        sent = "an HTML page, not JSON" if looks_like_html(body) else "a reply that is not JSON"
        raise HttpError(f"{redact(address.url)} sent {sent}. {CHECK_SIGN_IN}") from None


def with_retries(
    attempt: Callable[[], _T], note: Callable[[str], None] | None = None, reached: Callable[[], int] = lambda: 0
) -> _T:
    """Repeat `attempt` after a TransientError. The back-off starts over whenever `reached()` sets a new high."""
    attempts, failures, furthest = 0, 0, reached()
    while True:
        attempts += 1
        try:
            return attempt()
        except TransientError as error:
            if error.wait > MAX_ASKED_WAIT_SECONDS:
                asked = f"The server asks for a wait of {error.wait / 60:,.0f} minutes"
                raise HttpError(f"{error.cause}. {asked}. {error.remedy}", error.status) from None
            if reached() > furthest:
                failures, furthest = 0, reached()
            if failures == len(BACK_OFF_SECONDS) or attempts == MAX_ATTEMPTS:
                raise HttpError(f"{error.cause} ({attempts} attempts). {error.remedy}", error.status) from None
            wait = max(BACK_OFF_SECONDS[failures], error.wait)
            failures += 1
            if note:
                note(f"{error.cause}; trying again in {wait:.3g} s")
            sleep(wait)


@contextlib.contextmanager
def request(address: Address, headers: Mapping[str, str], *, raw: bool = False) -> Iterator[Reply]:
    """Send one GET and yield its reply, or raise unless it succeeds. With `raw`, the body is not decoded."""
    if address.url.lower().startswith("file:"):
        yield _local_reply(address.url)
        return
    with exchange("GET", address, headers) as response:
        if not response.is_success:
            raise _status_error(redact(address.url), response)
        yield Reply(response.status_code, response.headers, response.iter_raw() if raw else response.iter_bytes())


@contextlib.contextmanager
def exchange(
    method: str, address: Address, headers: Mapping[str, str], body: Body | None = None, stay: bool = False
) -> Iterator["httpx2.Response"]:
    """Send one request and yield any response. Redirects read `body` again; with `stay`, none leaves the origin."""
    import httpx2

    where, timeout = redact(address.url), timeout_seconds()
    try:
        with (
            _client(timeout) as client,
            contextlib.closing(_follow_redirects(client, method, address, headers, body, stay)) as reply,
        ):
            yield reply
    except (httpx2.RequestError, httpx2.InvalidURL, UnicodeError) as error:
        # The library's own text can quote a header or a URL, so it stays out of tracebacks too.
        raise _transport_error(where, error, timeout) from None


def _local_reply(url: str) -> Reply:
    from urllib.request import url2pathname

    def chunks() -> Iterator[bytes]:
        try:
            with path.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")
        except OSError as error:
            status = 404 if isinstance(error, FileNotFoundError) else None
            raise HttpError(f"{redact(url)} cannot be read: {error.strerror}. Check the path.", status) from None

    path = Path(url2pathname(re.sub(r"(?i)^file:(//(localhost)?(?=/))?|[?#].*", "", url)))
    with contextlib.suppress(OSError):
        return Reply(200, {"content-length": str(path.stat().st_size)}, chunks())
    return Reply(200, {}, chunks())


def timeout_seconds() -> float:
    text = os.environ.get("SHIPWAY_HTTP_TIMEOUT") or TIMEOUT_SECONDS
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 86_400:
            return float(text)
    raise UsageError(f"SHIPWAY_HTTP_TIMEOUT is {text!r}. Set it to a number of seconds above 0 and up to 86400.")


def _client(timeout: float) -> "httpx2.Client":
    import httpx2

    trust = _ssl_context(tuple((name, os.environ[name]) for name in CERTIFICATE_VARIABLES if os.environ.get(name)))
    try:
        return httpx2.Client(verify=trust, timeout=timeout, headers={"User-Agent": "shipway"})
    except (ValueError, ImportError, httpx2.InvalidURL):
        raise UsageError(
            "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names a proxy that cannot be used. "
            "Write it as http://HOST:PORT, or install socksio for a socks5:// proxy."
        ) from None


@functools.cache
def _ssl_context(variables: tuple[tuple[str, str], ...]) -> "ssl.SSLContext":
    """Trust the system's certificates and those that the variables name. Alone, httpx2 takes one or the other."""
    import httpx2

    context = httpx2.create_ssl_context(trust_env=False)
    for name, path in variables:
        try:
            if name == "SSL_CERT_DIR" or Path(path).is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError:
            raise UsageError(f"{name} is {path}, which is not a readable PEM file. Correct or unset it.") from None
    return context


def _follow_redirects(
    client: "httpx2.Client", method: str, address: Address, headers: Mapping[str, str], body: Body | None, stay: bool
) -> "httpx2.Response":
    """Follow redirects here, because httpx2 would carry every header but Authorization to the next host."""
    import httpx2

    url = httpx2.URL(address.url)
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise httpx2.InvalidURL("")
    credentials = httpx2.Headers(address.headers)
    if "Authorization" not in credentials and (login := login_for(address.url)):
        credentials.update(basic_login(*login))
    url = start = url.copy_with(username="", password="")
    for _ in range(MAX_REDIRECTS + 1):
        with _opened(body) as content:
            outgoing = client.build_request(method, url, headers=headers, **content)
            if url.origin == start.origin:
                outgoing.headers.update(credentials)
            response = client.send(outgoing, stream=True)
        if response.next_request is None or (stay and response.next_request.url.origin != start.origin):
            return response
        response.close()
        if method not in ("GET", "HEAD") and response.status_code not in (307, 308):
            target = redact(str(response.next_request.url))
            raise HttpError(
                f"{redact(address.url)} did not take the {method}, and points to {target}. Use that address."
            )
        url = response.next_request.url
        if url.scheme not in ("http", "https") or (url.port or 0) > 65535:
            raise HttpError(f"{redact(address.url)} redirects to something other than a web address. {_CHECK_ADDRESS}")
    raise HttpError(f"{redact(address.url)} redirects over {MAX_REDIRECTS} times. {_CHECK_ADDRESS}")


@contextlib.contextmanager
def _opened(body: Body | None) -> Iterator[dict[str, Any]]:
    """Yield the arguments with which httpx2 streams the body."""
    if isinstance(body, Form):
        with body.file.open("rb") as file:
            yield {"data": body.fields, "files": {body.file_field: (body.file.name, file, "application/octet-stream")}}
    elif isinstance(body, Path):
        with body.open("rb") as file:
            yield {"content": file}
    else:
        yield {"content": body}


def login_for(address: str) -> tuple[str, str] | None:
    """Return the user and password in the address itself, or else in .netrc."""
    import netrc

    import httpx2

    try:
        url = httpx2.URL(address)
    except httpx2.InvalidURL:
        return None
    if url.username or url.password:
        return url.username, url.password
    for path in [os.environ["NETRC"]] if os.environ.get("NETRC") else ["~/.netrc", "~/_netrc"]:
        # Other programs accept files that Python does not, and such a file must not stop public downloads.
        with contextlib.suppress(OSError, RuntimeError, UnicodeError, netrc.NetrcParseError):
            entry = netrc.netrc(Path(path).expanduser()).authenticators(url.host)
            return (entry[0], entry[2] or "") if entry else None
    return None


def _status_error(where: str, response: "httpx2.Response") -> HttpError:
    import httpx2

    status = response.status_code
    if response.url.origin != httpx2.URL(where).origin:
        where += f" (redirected to {response.url.scheme}://{response.url.netloc.decode()})"
    cause = f"{where} answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    if is_transient(status):
        return TransientError(cause, "Run again later, or use a mirror.", status, asked_wait(response.headers) or 0)
    return HttpError(f"{cause}. {_REMEDIES.get(status, _CHECK_ADDRESS)}", status)


def is_transient(status: int) -> bool:
    return status in (408, 425, 429) or (status >= 500 and status not in (501, 505, 511))


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a refusal says to wait, or None if it names neither a wait nor a used-up limit."""
    if "retry-after" in headers:
        return _retry_after(headers["retry-after"])
    # The IETF's header, which Hugging Face sends, lists limits such as "api";r=0;t=55: what remains, and for how long.
    limits = (dict(re.findall(r";\s*([rt])\s*=\s*(\d+)", each)) for each in headers.get("ratelimit", "").split(","))
    if resets := [float(limit["t"]) for limit in limits if limit.get("r") == "0" and "t" in limit]:
        return max(resets) + 1  # It may have been rounded down.
    # GitHub's names the moment instead.
    if headers.get("x-ratelimit-remaining") == "0":
        with contextlib.suppress(ValueError, OverflowError):
            return int(headers.get("x-ratelimit-reset", "")) - time.time()
    return None


def _retry_after(text: str) -> float:
    from email.utils import mktime_tz, parsedate_tz

    with contextlib.suppress(ValueError, OverflowError):
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(text)) else float(text)
        return seconds if math.isfinite(seconds) else 0
    return 0


def _transport_error(where: str, error: Exception, timeout: float) -> HttpError:
    import httpx2

    match error:
        case httpx2.TimeoutException():
            remedy = "Check the network, or allow more seconds with SHIPWAY_HTTP_TIMEOUT."
            return TransientError(f"{where} sent nothing for {timeout:g} s", remedy)
        case httpx2.ConnectError() if "certificate" in str(error).lower():
            remedy = "If a proxy or a private authority signed it, name that authority's PEM file in SSL_CERT_FILE."
            return HttpError(f"The certificate of {where} is not trusted ({error}). {remedy}")
        case httpx2.ConnectError():
            return TransientError(f"{where} cannot be reached: {error}")
        case httpx2.ProxyError() if str(error)[:3] in ("403", "407"):
            status = int(str(error)[:3])
            return HttpError(f"The proxy answered {status} for {where}. {_REMEDIES[status]}", status)
        case httpx2.ProxyError():
            return TransientError(f"The proxy did not connect to {where}")
        case httpx2.InvalidURL():
            return HttpError(f"{where} is not an http, https or file URL. Correct it; percent-encode any password.")
        case httpx2.LocalProtocolError() | UnicodeError():
            return HttpError(f"{where} or its credentials cannot be sent. Remove line breaks and stray characters.")
    return TransientError(f"The reply from {where} was cut off or garbled")


def basic_login(user: str, password: str) -> dict[str, str]:
    """Return the header for HTTP's Basic authentication."""
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def same_origin(url: str, other: str) -> bool:
    first, second = ((parts.scheme, parts.netloc.rpartition("@")[2].lower()) for parts in map(urlsplit, (url, other)))
    return first == second


def credentials_for(url: str, owner: str, headers: Mapping[str, str]) -> Address:
    """Return the address of `url`, with the credentials of `owner` only if both are on the same server."""
    if not same_origin(url, owner):
        return Address(url)
    parts = urlsplit(owner)
    if parts.username and not headers:
        headers = basic_login(unquote(parts.username), unquote(parts.password or ""))
    return Address(url, headers)
