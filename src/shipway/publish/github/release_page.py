"""Bring one release page to the state that it should have, whatever an earlier attempt left."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.upload import send_safely
from shipway.project.version_text import is_newer, is_prerelease, version_within
from shipway.publish.github.api import Api, Asset, Page


class ReleasePage:
    def __init__(self, api: Api, tag: str, is_meant: Callable[[str], bool]) -> None:
        """Look up the release of `tag`. `is_meant` says whether a release with another tag is this one too."""
        self.api, self._tag, self._is_meant = api, tag, is_meant
        self.page = self._find()
        self.assets = api.assets(self.page) if self.page else []
        self.fields: dict[str, Any] = {}
        """The fields, besides its tag, that the release gets when it is created or made public."""

    @property
    def tag(self) -> str:
        return self.page.tag_name if self.page else self._tag

    def named(self, name: str) -> list[Asset]:
        """Return the assets of this name. Gitea allows several."""
        return [asset for asset in self.assets if asset.name == name]

    def holds(self, asset: Asset, item: Item) -> bool:
        if not asset.is_whole or asset.size != item.size:
            return False
        if (asset.digest or "").startswith("sha256:"):
            return asset.digest == f"sha256:{item.sha256}"
        return self.api.download_hash(asset) == item.sha256

    def send(self, name: str, item: Item, file: Path, notes: str, overwrite: bool) -> None:
        page = self.page or self._create(notes)

        def has_arrived() -> bool:
            self.assets = self.api.assets(page)
            found = self.named(name)
            return bool(found) and all(self.holds(asset, item) for asset in found)

        def attempt() -> None:
            for asset in self.named(name):
                if asset.is_whole and not overwrite:
                    raise ShipwayError(f"Another {name} has appeared there meanwhile. Check who else publishes there.")
                self.api.delete(page, asset)
                self.assets.remove(asset)
            asset = self.api.upload(page, name, file)
            if asset.name != name:
                self.api.delete(page, asset)
                raise ShipwayError(f"The server renames {name} to {asset.name}. Give the package a plainer `name`.")
            self.assets.append(asset)

        send_safely(attempt, has_arrived)

    def confirm(self, name: str, item: Item) -> None:
        if [self.api.download_hash(asset) for asset in self.named(name)] != [item.sha256]:
            raise ShipwayError("The server does not give it back as it was sent. Publish again with --overwrite.")

    def finish(self, notes: str, version: str) -> None:
        """Make a draft public, and add the notes unless somebody has written some there."""
        assert self.page
        fields = {} if self.page.body else {"body": notes}
        public = {}
        if self.page.draft:
            public = {**self.fields, "draft": False, "make_latest": "true" if self._is_latest(version) else "false"}
        if self.api.edit(self.page, {"tag_name": self.tag, **fields, **public}).draft:
            raise ShipwayError(f"The release {self.tag} is still a draft. Publish it on its page.")

    def _is_latest(self, version: str) -> bool:
        """Whether to mark this release as the latest. GitHub on its own would mark even a fix to an old series."""
        others = (version_within(page.tag_name) for page in self.api.pages() if not (page.draft or page.prerelease))
        return not is_prerelease(version) and not any(other and is_newer(other, version) for other in others)

    def _create(self, notes: str) -> Page:
        def attempt() -> None:
            fields = {"tag_name": self.tag, "name": self.tag, "body": notes, "draft": True, **self.fields}
            self.page = self.api.create(fields)

        def has_arrived() -> bool:
            self.page = self._find()
            return self.page is not None

        # Another publisher of this run may have made it since the comparison.
        if not has_arrived():
            send_safely(attempt, has_arrived)
        assert self.page
        return self.page

    def _find(self) -> Page | None:
        if page := self.api.by_tag(self._tag):
            return page
        fitting = [page for page in self.api.pages() if self._is_meant(page.tag_name)]
        return min(fitting, key=lambda page: (page.draft, page.id), default=None)
