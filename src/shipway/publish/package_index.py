"""What the publishers to a package index share: an address, a login, and files that cannot be replaced."""

import contextlib
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

from shipway.deps.base import check_variable
from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.http import login_for
from shipway.net.upload import check_url
from shipway.project.schema import InvalidSetting
from shipway.publish.base import Publisher


class PackageIndex(Publisher, frozen=True, kw_only=True):
    url: str | None = None
    """The address to publish to."""
    token: str | None = None
    """The variable with the token or password."""
    user: str | None = None
    """The user's name."""

    def check(self) -> None:
        check_url("url", self.url)
        check_variable("token", self.token)
        usual = self.usual_kinds or ()
        for kind in self.kinds:
            if kind not in usual:
                raise InvalidSetting("kinds", f'cannot have "{kind}" for this index. Choose from {", ".join(usual)}.')

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,) if self.token else ()

    def secret(self, *usual: str) -> str | None:
        """Read the token. A named variable has no fallback, so that one index's token is never tried on another."""
        values = (os.environ.get(name, "").strip() for name in self.secrets or usual)
        return next(filter(None, values), None)

    def no_credentials(self, remedy: str) -> str:
        if self.token:
            return f"the credentials are missing: {self.token} is not set. Put the token or password in it."
        return f"the credentials are missing. {remedy}; any value will do for a server that asks for none."


def checked_url(url: str, origin: str) -> str:
    """Check an address that comes from another tool's configuration, and return it."""
    try:
        check_url("url", url)
    except InvalidSetting:
        raise ShipwayError(f"{origin} is not an http or https address. Correct it, or set `url`.") from None
    return url


def stored_login(url: str) -> tuple[str, str] | None:
    import httpx2

    with contextlib.suppress(httpx2.InvalidURL):
        return login_for(url)
    return None


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def distinct(items: Iterable[Item]) -> list[Item]:
    """Drop duplicates, since an index has one file per name. Raise if two files of one name differ."""
    by_name: dict[str, Item] = {}
    for item in items:
        first = by_name.setdefault(item.name, item)
        if first.sha256 != item.sha256:
            raise ShipwayError(
                f"{first.path} and {item.path} differ, and would get one name there. "
                "Choose one with `targets` or `packages`."
            )
    return list(by_name.values())
