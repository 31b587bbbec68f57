"""Upload to a Python package index, and list its files through the simple repository API.

Shipway sends the upload itself: twine repeats one without asking whether it arrived, and `uv publish` prints a refusal
that quotes the token as it came, and tells a duplicate from other failures only in prose.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.http import Address, Form, HttpError, basic_login, credentials_for, redact, same_origin
from shipway.net.upload import send_once, send_request, send_safely, sha256_at
from shipway.publish.base import State, state_of
from shipway.publish.pypi.metadata import upload_fields
from shipway.publish.server import wait_until_served

# The public index is behind a cache that may keep a project's page for ten minutes.
_PUBLIC_WAIT_SECONDS, _WAIT_SECONDS = 660, 60
_ABSENT = (301, 302, 303, 307, 308, 404)


class Link(NamedTuple):
    url: str
    sha256: str | None


@dataclass(frozen=True)
class Index:
    upload: str
    simple: str
    is_public: bool
    login: tuple[str, str] | None = field(repr=False)

    def credentials(self) -> dict[str, str]:
        return basic_login(*self.login) if self.login else {}

    def links(self, project: str) -> dict[str, Link]:
        from packaging.utils import canonicalize_name

        page = f"{self.simple.rstrip('/')}/{canonicalize_name(project)}/"
        headers = {"Accept": "application/vnd.pypi.simple.v1+html, text/html", "Cache-Control": "max-age=0"}
        # pypiserver and GitLab redirect to the public index for a project that they lack. What that has is not theirs.
        response = send_request("GET", self._address(page), headers=headers, allow=_ABSENT, stay=True)
        if response.status in _ABSENT:
            return {}
        links = {}
        try:
            for target in _hrefs(response.body.decode(errors="replace")):
                url, fragment = urldefrag(urljoin(page, target))
                digest = re.search(r"\bsha256=([0-9a-f]{64})", fragment.lower())
                links[unquote(urlsplit(url).path.rpartition("/")[2])] = Link(url, digest[1] if digest else None)
        except ValueError:
            raise ShipwayError(f"{redact(page)} has a link that is no address. Check `index-url`.") from None
        return links

    def download_hash(self, link: Link) -> str | None:
        return sha256_at(self._address(link.url))

    def send(self, project: str, file: Path, credentials: Callable[[], dict[str, str]], attestation: object) -> None:
        attested = {"attestations": json.dumps([attestation])} if attestation else {}
        body = Form(upload_fields(file) | attested, "content", file)
        try:
            send_safely(
                lambda: send_once("POST", Address(self.upload, credentials()), body=body),
                lambda: file.name in self.links(project),
            )
        except HttpError as error:
            # The listing may be behind. Reading back shows whether what is there is this file.
            if not (error.status == 409 or (error.status == 400 and "already exist" in str(error).lower())):
                raise

    def confirm(self, project: str, item: Item) -> None:
        def state() -> State:
            link = self.links(project).get(item.name)
            return state_of(link and self.download_hash(link), item.sha256)

        wait_until_served(
            state,
            _PUBLIC_WAIT_SECONDS if self.is_public else _WAIT_SECONDS,
            different="the index serves other bytes under that name",
            missing=f"{redact(self.simple)} does not serve it. "
            "If pip installs from another address, set `index-url` to that",
        )

    def _address(self, url: str) -> Address:
        if self.login and not self.is_public and same_origin(url, self.upload):
            return Address(url, self.credentials())
        return credentials_for(url, self.simple, {})


def _hrefs(page: str) -> list[str]:
    from html.parser import HTMLParser

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag == "a" and (target := dict(attrs).get("href")):
                targets.append(target)

    targets: list[str] = []
    Anchors().feed(page)
    return targets
