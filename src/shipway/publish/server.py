"""What the publishers to a server share: an address, a login, and waiting for what was sent to be served."""

import ipaddress
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.http import redact
from shipway.net.upload import wait_until
from shipway.project.checks import check_variable
from shipway.project.schema import InvalidSetting
from shipway.publish.base import Publisher, State


class Server(Publisher, frozen=True, kw_only=True):
    """A publisher with an address and a token. Each kind declares those two settings, with its own description."""

    if TYPE_CHECKING:
        url: str | None = None
        token: str | None = None

    def check(self) -> None:
        check_url("url", self.url)
        check_variable("token", self.token)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,) if self.token else ()

    def local_destination(self) -> str | None:
        return redact(self.url) if self.url and _is_loopback(urlsplit(self.url).hostname or "") else None

    def secret(self, *usual: str) -> str | None:
        """Read the token. A named variable has no fallback, so that one server's token is never tried on another."""
        values = (os.environ.get(name, "").strip() for name in self.secrets or usual)
        return next(filter(None, values), None)


class PackageIndex(Server, frozen=True, kw_only=True):
    """A server that takes only its own kinds of file, and never replaces one."""

    url: str | None = None
    """This is the address to publish to. For `pypi`, the default is `TWINE_REPOSITORY_URL`, else the `.pypirc` section
    that `TWINE_REPOSITORY` names, else PyPI. `nuget` takes a v3 feed's `index.json` and defaults to NuGet.Config's
    `defaultPushSource`, `maven` to the POM's `distributionManagement`, and `npm` to `publishConfig.registry` or else
    your own npm settings; `maven-central` needs the Portal's address."""
    token: str | None = None
    """This variable holds the token or password. No other credential is then tried, and no step sees it. Set it when
    two publishers are of one kind."""
    user: str | None = None
    """This is the user's name, for a server that checks it. For `pypi` the default is `TWINE_USERNAME`, else the name
    in `.pypirc`, else `__token__`. For the Maven kinds it is `MAVEN_USERNAME`."""

    def check(self) -> None:
        super().check()
        usual = self.usual_kinds or ()
        for kind in self.kinds:
            if kind not in usual:
                raise InvalidSetting("kinds", f'cannot have "{kind}" for this index. Choose from {", ".join(usual)}.')

    def no_credentials(self, remedy: str) -> str:
        if self.token:
            return f"the credentials are missing: {self.token} is not set. Put the token or password in it."
        return f"the credentials are missing. {remedy}; any value will do for a server that asks for none."


def wait_until_served(state: Callable[[], State], seconds: float, *, different: str, missing: str) -> None:
    """Poll until the server has what was sent. The two texts are the errors for the states of those names."""

    def is_served() -> bool:
        if (found := state()) == "different":
            raise ShipwayError(f"{different}. Release a new version.")
        return found == "same"

    if not wait_until(is_served, seconds):
        raise ShipwayError(f"it was sent, and {missing}.")


def check_url(key: str, url: str | None) -> None:
    if url is not None and not _is_web_address(url):
        raise InvalidSetting(key, "is not an http or https address. Write it as https://HOST/PATH.")


def checked_url(url: str, origin: str) -> str:
    """Check an address that comes from another tool's configuration, and return it."""
    if not _is_web_address(url):
        raise ShipwayError(f"{origin} is not an http or https address. Correct it, or set `url`.")
    return url


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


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
