"""The `nuget` kind: a NuGet v3 feed."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.formats.nuget_config import read_nuget_config
from shipway.formats.nupkg import read_identity
from shipway.net.http import login_for
from shipway.project.schema import InvalidSetting
from shipway.publish.base import CiAccess, Difference, Release, Upload, check_size, error_of
from shipway.publish.identity import ShortLivedSecret, has_identity
from shipway.publish.nuget.feed import Feed
from shipway.publish.nuget.trusted_publishing import IDENTITY_VARIABLE, trade_for_key
from shipway.publish.server import PackageIndex, checked_url, distinct

_KEY_VARIABLES = ("NUGET_API_KEY", "NUGET_AUTH_TOKEN")
_GALLERY_SIZE_LIMIT = 250 * 2**20


class NuGet(PackageIndex, frozen=True, kw_only=True, tag="nuget"):
    password_variable: ClassVar[str | None] = "NUGET_API_KEY"
    usual_kinds: ClassVar[tuple[str, ...]] = ("nuget", "symbols")

    trusted_publishing: bool = False
    """If true, a CI job without an API key gets one for its identity. `user` names the profile that added the policy,
    which is a person's even where an organisation owns the package. On GitLab, the job needs a `NUGET_ID_TOKEN` whose
    `aud` is the address of the feed's website."""

    def check(self) -> None:
        super().check()
        if self.trusted_publishing and not self.user:
            raise InvalidSetting("user", "is missing. Trusted publishing needs the profile name of the policy's maker.")
        if self.trusted_publishing and self.token:
            raise InvalidSetting("token", "rules out `trusted-publishing`. Remove one of them.")

    def ci_access(self, *, has_identity_tokens: bool) -> CiAccess:
        if has_identity_tokens and self.trusted_publishing:
            return CiAccess(permissions=("id-token",))
        return super().ci_access(has_identity_tokens=has_identity_tokens)

    def can_take(self, item: Item) -> bool:
        return item.kind == "nuget" or item.name.endswith(".snupkg")

    def feed_url(self, project: Path) -> str:
        if self.url:
            return self.url
        entries = read_nuget_config(project)
        if not (source := entries["config"].get("defaultpushsource")):
            raise ShipwayError("no NuGet.Config has a defaultPushSource. Set `url` to the feed's index.json.")
        return checked_url(entries["packageSources"].get(source.lower(), source), "NuGet's defaultPushSource")

    def check_access(self, project: str, root: Path) -> None:
        if not self.secret(*_KEY_VARIABLES):
            if not self.trusted_publishing:
                raise ShipwayError(self.no_credentials("Set NUGET_API_KEY"))
            if not has_identity(IDENTITY_VARIABLE):
                raise ShipwayError(
                    "trusted publishing needs a CI job's identity. Give the job `id-token: write` on GitHub or "
                    f"{IDENTITY_VARIABLE} on GitLab, or set NUGET_API_KEY."
                )
        self.feed_url(root)

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        yield from error_of(self.feed_url, release.root)
        for item in items:
            yield from error_of(read_identity, release.file(item))

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        url, key = self.feed_url(release.root), self.secret(*_KEY_VARIABLES) or ""
        # Feeds that take the key as a password mostly ignore the user's name.
        login = (self.user, key) if self.user else login_for(url) or ("shipway", key)
        feed = Feed(url, login, sign_in=bool(self.user) and not self.trusted_publishing)
        get_key = (lambda: key) if key else self._trusted_key(feed)
        uploads = []
        # A feed takes symbols only for a package that it has.
        for item in sorted(distinct(items), key=lambda item: item.kind == "symbols"):
            file, is_package = release.file(item), item.kind == "nuget"
            if is_package or feed.takes_symbols:
                state = feed.state(file)
                if state == "missing" and feed.is_gallery and self.max_size is None:
                    check_size(item, _GALLERY_SIZE_LIMIT)
                uploads.append(
                    Upload(
                        name=item.name,
                        state=state,
                        send=functools.partial(feed.push, file, get_key),
                        confirm=functools.partial(feed.confirm, file) if is_package else None,
                        late=is_package and feed.signs,
                    )
                )
        return Difference(uploads=uploads)

    def _trusted_key(self, feed: Feed) -> Callable[[], str]:
        if not self.trusted_publishing:
            raise ShipwayError(self.no_credentials("Set NUGET_API_KEY"))
        if not feed.is_gallery:
            raise ShipwayError("the feed offers no trusted publishing. Remove that setting, and set NUGET_API_KEY.")
        return ShortLivedSecret(functools.partial(trade_for_key, feed.push_url, str(self.user)))
