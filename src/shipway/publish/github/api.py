"""The releases of one repository, through GitHub's REST API or Gitea's."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from shipway.net.http import Address, Body, HttpError, TransientError, asked_wait, redact, same_origin, with_retries
from shipway.net.upload import Response, send_once, send_request, sha256_at

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_JSON = {"Content-Type": "application/json"}
_BYTES = "application/octet-stream"
_SECONDARY_LIMIT_SECONDS = 60.0
_MOST_NESTED_TAGS = 10

_T = TypeVar("_T")


class GitHubRelease(msgspec.Struct, frozen=True):
    id: int
    tag_name: str
    draft: bool
    upload_url: str
    body: str | None = None
    prerelease: bool = False
    immutable: bool = False
    target_commitish: str = ""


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
    def is_complete(self) -> bool:
        return self.state == "uploaded"


class _GitObject(msgspec.Struct):
    type: str
    sha: str


class _GitRef(msgspec.Struct):
    object: _GitObject
    ref: str = ""


class _Repository(msgspec.Struct):
    default_branch: str


class _FolderEntry(msgspec.Struct):
    path: str
    sha: str


class Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        self.repository, self._base, self._token = repository, f"{url.rstrip('/')}/repos/{repository}", token
        self._is_github = False
        """Whether the replies so far were GitHub's, and not Gitea's."""

    def by_tag(self, tag: str) -> GitHubRelease | None:
        """Return the release with this tag, if there is one. GitHub never returns a draft here."""
        response = self._get(f"/releases/tags/{quote(tag, safe='')}", [404])
        return None if response.status == 404 else _decoded(response, GitHubRelease)

    def releases(self) -> Iterator[GitHubRelease]:
        return self._listed("/releases", list[GitHubRelease])

    def assets(self, release: GitHubRelease) -> list[Asset]:
        return list(self._listed(f"/releases/{release.id}/assets", list[Asset]))

    def has_commit(self, commit: str) -> bool:
        return self._get(f"/git/commits/{commit}", [404, 409, 422]).status == 200

    def commit_of(self, tag: str) -> str | None:
        # This answers with a list where other tags start with that name, and with 409 in an empty repository.
        response = self._get(f"/git/refs/tags/{quote(tag)}", [404, 409])
        if response.status != 200:
            return None
        is_list = isinstance(response.json(), list)
        listed = _decoded(response, list[_GitRef]) if is_list else [_decoded(response, _GitRef)]
        found = next((each.object for each in listed if each.ref == f"refs/tags/{tag}"), None)
        for _ in range(_MOST_NESTED_TAGS):
            if found and found.type == "tag":
                found = _decoded(self._get(f"/git/tags/{found.sha}"), _GitRef).object
        return found.sha if found else None

    def default_branch(self) -> str:
        return _decoded(self._get(""), _Repository).default_branch

    def guarded_workflows(self, commit: str) -> list[str]:
        """List the workflows that a commit adds to the default branch's, or changes.

        If there are any, GitHub takes the commit as a release's target only from a token that may write workflows.
        """
        if not self._is_github:
            return []
        return sorted(path for path, _ in self._workflows(f"?ref={quote(commit, safe='')}") - self._workflows(""))

    def _workflows(self, query: str) -> set[tuple[str, str]]:
        response = self._get(f"/contents/.github/workflows{query}", [404])
        entries = [] if response.status == 404 else _decoded(response, list[_FolderEntry])
        return {(entry.path, entry.sha) for entry in entries}

    def create(self, fields: Mapping[str, Any]) -> GitHubRelease:
        """Create a release without retrying, since GitHub makes any number of drafts for one tag."""
        return _decoded(self._once("POST", f"{self._base}/releases", _JSON, msgspec.json.encode(fields)), GitHubRelease)

    def edit(self, release: GitHubRelease, fields: Mapping[str, Any]) -> GitHubRelease:
        url, body = f"{self._base}/releases/{release.id}", msgspec.json.encode(fields)
        return _decoded(with_retries(lambda: self._once("PATCH", url, _JSON, body)), GitHubRelease)

    def upload(self, release: GitHubRelease, name: str, file: Path) -> Asset:
        """Upload an asset without retrying. GitHub takes uploads at another host, which the release names."""
        url = release.upload_url.partition("{")[0]
        if not url.startswith(("https://", f"{urlsplit(self._base).scheme}://")):
            raise HttpError(f"{redact(url)} is no https address to send the token to. Correct the server's own URL.")
        response = self._once("POST", f"{url}?name={quote(name, safe='')}", {"Content-Type": _BYTES}, file, [422])
        if response.status != 422:
            return _decoded(response, Asset)
        if b"already_exists" in response.body:
            raise TransientError(f"The release already has a {name}", "Check who else publishes there.", 422)
        raise HttpError(f"{response.where} refused the file: {self._error_text(response)}. Put that right.", 422)

    def delete(self, release: GitHubRelease, asset: Asset) -> None:
        url = f"{self._base}/releases/{'' if asset.url else f'{release.id}/'}assets/{asset.id}"
        with_retries(lambda: self._once("DELETE", url, allow=[404]))

    def download(self, asset: Asset) -> bytes:
        return send_request("GET", self._address_of(asset), headers={"Accept": _BYTES}).body

    def download_hash(self, asset: Asset) -> str | None:
        return sha256_at(self._address_of(asset), headers={"Accept": _BYTES})

    def _address_of(self, asset: Asset) -> Address:
        url = f"{self._base}/releases/assets/{asset.id}" if asset.url else asset.browser_download_url
        return self._address(url) if same_origin(url, self._base) else Address(url)

    def _listed(self, path: str, shape: type[list[_T]]) -> Iterator[_T]:
        for number in itertools.count(1):
            response = self._get(f"{path}?per_page=100&page={number}", [404])
            if response.status == 404:
                raise HttpError(
                    f"{response.where} does not exist, or the token may not see it. Check `repository` and `url`.", 404
                )
            yield from (entries := _decoded(response, shape))
            if not entries or 'rel="next"' not in response.headers.get("link", ""):
                return

    def _get(self, path: str, allow: Collection[int] = ()) -> Response:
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
    ) -> Response:
        headers = {**_HEADERS, **(headers or {})}
        response = send_once(method, self._address(url), headers=headers, body=body, allow=[*allow, 403, 429])
        self._is_github |= "x-github-request-id" in response.headers
        if response.status not in (403, 429):
            return response
        if (wait := _rate_limit_wait(response)) is None:
            remedy = "Give the token write access to the repository's contents."
            raise HttpError(
                f"{response.where} answered a {method} with 403: {self._error_text(response)}. {remedy}", 403
            )
        raise TransientError(f"The rate limit of {response.where} is used up", "Run again later.", 429, wait)

    def _error_text(self, response: Response) -> str:
        text = re.sub(r"<[^>]*>", " ", response.body.decode(errors="replace")).replace(self._token, "***")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300]


def _rate_limit_wait(response: Response) -> float | None:
    if (wait := asked_wait(response.headers)) is not None:
        return wait
    return _SECONDARY_LIMIT_SECONDS if response.status == 429 or b"rate limit" in response.body.lower() else None


def _decoded(response: Response, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(response.json(), shape)
    except msgspec.ValidationError as error:
        raise HttpError(f"{response.where} does not answer as GitHub's API does ({error}). Check `url`.") from None
