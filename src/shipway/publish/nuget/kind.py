"""The `nuget` kind: a NuGet v3 feed."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.formats.nuget_config import read_nuget_config
from shipway.formats.nupkg import read_identity
from shipway.net.http import login_for
from shipway.publish.base import Difference, Release, Upload, error_of
from shipway.publish.nuget.feed import Feed
from shipway.publish.server import PackageIndex, checked_url, distinct

_KEY_VARIABLES = ("NUGET_API_KEY", "NUGET_AUTH_TOKEN")


class NuGet(PackageIndex, frozen=True, kw_only=True, tag="nuget"):
    password_variable: ClassVar[str | None] = "NUGET_API_KEY"
    usual_kinds: ClassVar[tuple[str, ...]] = ("nuget", "symbols")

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
            raise ShipwayError(self.no_credentials("Set NUGET_API_KEY"))
        self.feed_url(root)

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        yield from error_of(self.feed_url, release.root)
        for item in items:
            yield from error_of(read_identity, release.file(item))

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        url, key = self.feed_url(release.root), self.secret(*_KEY_VARIABLES) or ""
        # Feeds that take the key as a password mostly ignore the user's name.
        login = (self.user, key) if self.user else login_for(url) or ("shipway", key)
        feed = Feed(url, key, login, sign_in=bool(self.user))
        uploads = []
        # A feed takes symbols only for a package that it has.
        for item in sorted(distinct(items), key=lambda item: item.kind == "symbols"):
            file, is_package = release.file(item), item.kind == "nuget"
            if is_package or feed.takes_symbols:
                uploads.append(
                    Upload(
                        name=item.name,
                        state=feed.state(file),
                        send=functools.partial(feed.push, file),
                        confirm=functools.partial(feed.confirm, file) if is_package else None,
                        late=is_package and feed.signs,
                    )
                )
        return Difference(uploads=uploads)
