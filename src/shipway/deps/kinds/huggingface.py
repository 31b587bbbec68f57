"""Files of a Hugging Face repository, at a pinned revision."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec

from shipway.deps.base import Purl, Source, package_url
from shipway.deps.fetching import Fetch, Resolution
from shipway.deps.layout import share
from shipway.deps.python_index import make_importable
from shipway.errors import ShipwayError, suggest
from shipway.net.http import Address, HttpError, get_json, redact
from shipway.project.lock import Pin, PinnedFile
from shipway.project.patterns import matcher
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting


class _Lfs(msgspec.Struct):
    sha256: str | None = None


class _Sibling(msgspec.Struct):
    rfilename: str
    size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    lfs: _Lfs | None = None


class _Listing(msgspec.Struct):
    sha: str
    siblings: list[_Sibling]


class HuggingFace(Source, frozen=True, kw_only=True):
    huggingface: str
    """This is the repository, as `owner/name`; `HF_TOKEN`, the hub's saved login and `HF_ENDPOINT` are honoured.
    Shipway installs `huggingface-hub` from your Python index to read the login. Where there is no index, install that
    package beside Shipway."""
    files: tuple[str, ...] = ()
    """Only the files that match these paths or globs are taken, and `!` leaves some out. By default all are taken."""
    revision: str = "main"
    """This is a branch, a tag or a commit. The lock holds the commit."""
    repo_type: Literal["model", "dataset"] = "model"
    """This is the kind of repository."""

    def check(self) -> None:
        if not re.fullmatch(r"([\w.-]+/)?[\w.-]+", self.huggingface):
            raise InvalidSetting("huggingface", "must be a repository's name, such as owner/model. Correct it.")

    @property
    def identity(self) -> str:
        return " ".join(["huggingface", f"{self._repository}@{self.revision}", *sorted(self.files)])

    @property
    def _repository(self) -> str:
        return ("datasets/" if self.repo_type == "dataset" else "") + self.huggingface

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        if file is None:
            return None
        owner, _, name = pin.source.removeprefix("huggingface ").partition("@")[0].rpartition("/")
        return package_url("huggingface", name, pin.revision, namespace=owner or None, subpath=file.name)

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        path = f"api/{self.repo_type}s/{self.huggingface}/revision/{quote(self.revision, safe='')}?blobs=true"
        with self.explaining_refusals(fetch):
            try:
                listing = msgspec.convert(get_json(_address(fetch, path)), _Listing)
            except msgspec.ValidationError as error:
                raise ShipwayError(
                    f"The hub's reply about {self.huggingface} is odd: {error}. Check HF_ENDPOINT."
                ) from None
            names = [sibling.rfilename for sibling in listing.siblings]
            for pattern in self.files:
                if not pattern.startswith("!") and not any(map(matcher((pattern,)), names)):
                    raise ShipwayError(f"{self.huggingface} has no file {pattern}. {suggest(pattern, names)}")
            wanted = matcher(self.files or (".",))
            if odd := [name for name in filter(wanted, names) if not _is_portable(name)]:
                raise ShipwayError(
                    f"{self.huggingface} has {odd[0]}, which is no usable path. Leave it out of `files`."
                )
            files = [self._pin(fetch, listing.sha, each) for each in listing.siblings if wanted(each.rfilename)]
        return Resolution(files, listing.sha)

    def _pin(self, fetch: Fetch, revision: str, sibling: _Sibling) -> PinnedFile:
        # A listing may hide the hashes of a gated repository from those who may not read it.
        if sibling.lfs and sibling.lfs.sha256 and re.fullmatch("[0-9a-f]{64}", sibling.lfs.sha256):
            return PinnedFile(name=sibling.rfilename, sha256=sibling.lfs.sha256, size=sibling.size)
        return fetch.download_unpinned([self._file_address(fetch, revision, sibling.rfilename)], sibling.rfilename)

    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        return [self._file_address(fetch, pin.revision, file.name)]

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        for name, path in gathered.items():
            share(path, folder / name)

    def _file_address(self, fetch: Fetch, revision: str, name: str) -> Address:
        return _address(fetch, f"{self._repository}/resolve/{quote(revision, safe='')}/{quote(name)}")

    @contextlib.contextmanager
    def explaining_refusals(self, fetch: Fetch) -> Iterator[None]:
        try:
            yield
        except HttpError as error:
            page = _address(fetch, self._repository)
            if error.status in (401, 403):
                token = "check that HF_TOKEN is of that account" if page.headers else "set HF_TOKEN to your token"
                raise ShipwayError(
                    f"The hub refused {self.huggingface} (HTTP {error.status}): it is gated, private or misspelled. "
                    f"Accept its terms at {redact(page.url)}, and {token}."
                ) from None
            if error.status == 429 and not page.headers:
                raise ShipwayError(f"{error} With a token in HF_TOKEN, the hub allows more requests.") from None
            if error.status == 404:
                raise ShipwayError(
                    f"The hub has no {self.huggingface} at {self.revision}, or lacks a pinned file. "
                    f"Check the name and the revision at {redact(page.url)}."
                ) from None
            raise


def _is_portable(name: str) -> bool:
    return ":" not in name and not {"", ".", ".."} & set(re.split(r"[/\\]", name))


def _address(fetch: Fetch, path: str) -> Address:
    # The hub's library supplies the login and the default server; downloads take Shipway's one verified path.
    make_importable(fetch, "huggingface_hub", "huggingface-hub>=2.8,<3")
    from huggingface_hub import constants, get_token

    endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
    token = get_token()
    return Address(f"{endpoint}/{path}", {"Authorization": f"Bearer {token}"} if token else {})
