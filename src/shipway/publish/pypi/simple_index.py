"""Ask a Python index, through its simple repository API, which files it has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from shipway.deps.fetching import credentials_for, same_origin
from shipway.errors import ShipwayError
from shipway.net.http import Address, redact
from shipway.net.upload import ask, sha256_at

_ABSENT = (301, 302, 303, 307, 308, 404)


class Link(NamedTuple):
    url: str
    sha256: str | None


@dataclass(frozen=True)
class SimpleIndex:
    url: str
    owner: str
    """The address that `login` is for."""
    login: Mapping[str, str] = field(repr=False)

    def links(self, project: str) -> dict[str, Link]:
        from packaging.utils import canonicalize_name

        page = f"{self.url.rstrip('/')}/{canonicalize_name(project)}/"
        headers = {"Accept": "application/vnd.pypi.simple.v1+html, text/html", "Cache-Control": "max-age=0"}
        # pypiserver and GitLab redirect to the public index for a project that they lack. What that has is not theirs.
        answer = ask("GET", self._address(page), headers=headers, allow=_ABSENT, stay=True)
        if answer.status in _ABSENT:
            return {}
        links = {}
        try:
            for target in _targets(answer.body.decode(errors="replace")):
                url, fragment = urldefrag(urljoin(page, target))
                digest = re.search(r"\bsha256=([0-9a-f]{64})", fragment.lower())
                links[unquote(urlsplit(url).path.rpartition("/")[2])] = Link(url, digest[1] if digest else None)
        except ValueError:
            raise ShipwayError(f"{redact(page)} has a link that is no address. Check `index-url`.") from None
        return links

    def download(self, link: Link) -> str | None:
        return sha256_at(self._address(link.url))

    def _address(self, url: str) -> Address:
        if self.login and same_origin(url, self.owner):
            return Address(url, self.login)
        return credentials_for(url, self.url, {})


def _targets(page: str) -> list[str]:
    from html.parser import HTMLParser

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag == "a" and (target := dict(attrs).get("href")):
                targets.append(target)

    targets: list[str] = []
    Anchors().feed(page)
    return targets
