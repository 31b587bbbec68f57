"""The releases of one repository, through GitHub's REST API or Gitea's."""

import contextlib
import itertools
import re
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from shipway.net.http import (
    MAX_RETRY_AFTER_SECONDS,
    Address,
    Body,
    HttpError,
    TransientError,
    redact,
    retry_after,
    with_retries,
)
from shipway.net.upload import Answer, ask, ask_once, sha256_at

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_JSON = {"Content-Type": "application/json"}
_BYTES = "application/octet-stream"
_SECONDARY_LIMIT_SECONDS = 60.0
_MOST_NESTED_TAGS = 10

_T = TypeVar("_T")


class Page(msgspec.Struct, frozen=True):
    """What GitHub calls a release."""

    id: int
    tag_name: str
    draft: bool
    upload_url: str
    body: str | None = None
    prerelease: bool = False
    immutable: bool = False


class Asset(msgspec.Struct, frozen=True):
    id: int
    name: str
    size: int
    browser_download_url: str
    state: str = "uploaded"
    digest: str | None = None
    url: str | None = None
    """The asset's API address. Gitea has none, and deletes and serves assets at other addresses."""

    @property
    def is_whole(self) -> bool:
        return self.state == "uploaded"


class _Object(msgspec.Struct):
    type: str
    sha: str


class _Pointer(msgspec.Struct):
    object: _Object
    ref: str = ""


class Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        self.repository, self._base, self._token = repository, f"{url.rstrip('/')}/repos/{repository}", token

    def by_tag(self, tag: str) -> Page | None:
        """Return the release with this tag, if there is one. GitHub never returns a draft here."""
        answer = self._get(f"/releases/tags/{quote(tag, safe='')}", [404])
        return None if answer.status == 404 else _decoded(answer, Page)

    def pages(self) -> Iterator[Page]:
        return self._listed("/releases", list[Page])

    def assets(self, page: Page) -> list[Asset]:
        return list(self._listed(f"/releases/{page.id}/assets", list[Asset]))

    def has_commit(self, commit: str) -> bool:
        return self._get(f"/git/commits/{commit}", [404, 409, 422]).status == 200

    def commit_of(self, tag: str) -> str | None:
        # This answers with a list where other tags start with that name, and with 409 in an empty repository.
        answer = self._get(f"/git/refs/tags/{quote(tag)}", [404, 409])
        if answer.status != 200:
            return None
        listed = _decoded(answer, list[_Pointer]) if isinstance(answer.json(), list) else [_decoded(answer, _Pointer)]
        found = next((each.object for each in listed if each.ref == f"refs/tags/{tag}"), None)
        for _ in range(_MOST_NESTED_TAGS):
            if found and found.type == "tag":
                found = _decoded(self._get(f"/git/tags/{found.sha}"), _Pointer).object
        return found.sha if found else None

    def create(self, fields: Mapping[str, Any]) -> Page:
        """Create a release without retrying, since GitHub makes any number of drafts for one tag."""
        return _decoded(self._once("POST", f"{self._base}/releases", _JSON, msgspec.json.encode(fields)), Page)

    def edit(self, page: Page, fields: Mapping[str, Any]) -> Page:
        url, body = f"{self._base}/releases/{page.id}", msgspec.json.encode(fields)
        return _decoded(with_retries(lambda: self._once("PATCH", url, _JSON, body)), Page)

    def upload(self, page: Page, name: str, file: Path) -> Asset:
        """Upload an asset without retrying. GitHub takes uploads at another host, which the release names."""
        url = page.upload_url.partition("{")[0]
        if not url.startswith(("https://", f"{urlsplit(self._base).scheme}://")):
            raise HttpError(f"{redact(url)} is no https address to send the token to. Correct the server's own URL.")
        answer = self._once("POST", f"{url}?name={quote(name, safe='')}", {"Content-Type": _BYTES}, file, [422])
        if answer.status != 422:
            return _decoded(answer, Asset)
        if b"already_exists" in answer.body:
            raise TransientError(f"The release already has a {name}", "Check who else publishes there.", 422)
        raise HttpError(f"{answer.where} refused the file: {self._error_text(answer)}. Put that right.", 422)

    def delete(self, page: Page, asset: Asset) -> None:
        url = f"{self._base}/releases/{'' if asset.url else f'{page.id}/'}assets/{asset.id}"
        with_retries(lambda: self._once("DELETE", url, allow=[404]))

    def download(self, asset: Asset) -> bytes:
        return ask("GET", self._address_of(asset), headers={"Accept": _BYTES}).body

    def download_hash(self, asset: Asset) -> str | None:
        return sha256_at(self._address_of(asset), headers={"Accept": _BYTES})

    def _address_of(self, asset: Asset) -> Address:
        url = f"{self._base}/releases/assets/{asset.id}" if asset.url else asset.browser_download_url
        is_own = urlsplit(url)[:2] == urlsplit(self._base)[:2]
        return self._address(url) if is_own else Address(url)

    def _listed(self, path: str, shape: type[list[_T]]) -> Iterator[_T]:
        for number in itertools.count(1):
            answer = self._get(f"{path}?per_page=100&page={number}", [404])
            if answer.status == 404:
                raise HttpError(
                    f"{answer.where} does not exist, or the token may not see it. Check `repository` and `url`.",
                    404,
                )
            yield from (entries := _decoded(answer, shape))
            if not entries or 'rel="next"' not in answer.headers.get("link", ""):
                return

    def _get(self, path: str, allow: Collection[int] = ()) -> Answer:
        return with_retries(lambda: self._once("GET", self._base + path, allow=allow))

    def _address(self, url: str) -> Address:
        return Address(url, {"Authorization": f"Bearer {self._token}"})

    def _once(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
        allow: Collection[int] = (),
    ) -> Answer:
        headers = {**_HEADERS, **(headers or {})}
        answer = ask_once(method, self._address(url), headers=headers, body=body, allow=[*allow, 403, 429])
        if answer.status not in (403, 429):
            return answer
        if (wait := _rate_limit_wait(answer)) is None:
            remedy = "Give the token write access to the repository's contents."
            raise HttpError(f"{answer.where} answered a {method} with 403: {self._error_text(answer)}. {remedy}", 403)
        cause = f"The rate limit of {answer.where} is used up"
        if wait > MAX_RETRY_AFTER_SECONDS:
            raise HttpError(f"{cause}. Wait {wait / 60:.0f} minutes.", answer.status)
        raise TransientError(cause, "Wait some minutes.", answer.status, wait)

    def _error_text(self, answer: Answer) -> str:
        text = re.sub(r"<[^>]*>", " ", answer.body.decode(errors="replace")).replace(self._token, "***")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300]


def _rate_limit_wait(answer: Answer) -> float | None:
    if "retry-after" in answer.headers:
        return retry_after(answer.headers["retry-after"])
    if answer.headers.get("x-ratelimit-remaining") == "0":
        with contextlib.suppress(ValueError):
            return int(answer.headers.get("x-ratelimit-reset", "")) - time.time()
    return _SECONDARY_LIMIT_SECONDS if answer.status == 429 or b"rate limit" in answer.body.lower() else None


def _decoded(answer: Answer, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(answer.json(), shape)
    except msgspec.ValidationError as error:
        raise HttpError(f"{answer.where} does not answer as GitHub's API does ({error}). Check `url`.") from None
