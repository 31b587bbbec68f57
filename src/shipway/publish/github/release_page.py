"""Bring one release page to the state that it should have, whatever an earlier attempt left."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.upload import send_safely
from shipway.project.version_text import is_newer, is_prerelease, version_within
from shipway.publish.base import State
from shipway.publish.github.api import Api, Asset, GitHubRelease


class ReleasePage:
    def __init__(self, api: Api, tag: str, is_meant: Callable[[str], bool]) -> None:
        """Look up the release of `tag`. `is_meant` says whether a release with another tag is this one too."""
        self.api, self._tag, self._is_meant = api, tag, is_meant
        self.release = self._find()
        self.assets = api.assets(self.release) if self.release else []
        self.fields: dict[str, Any] = {}
        """The fields, besides its tag, that the release gets when it is created or made public."""

    @property
    def tag(self) -> str:
        return self.release.tag_name if self.release else self._tag

    def named(self, name: str) -> list[Asset]:
        """Return the assets of this name. Gitea allows several."""
        return [asset for asset in self.assets if asset.name == name]

    def state(self, name: str, item: Item) -> State:
        complete = [asset for asset in self.named(name) if asset.is_complete]
        if not complete:
            return "missing"
        return "same" if all(self._matches(asset, item) for asset in complete) else "different"

    def _matches(self, asset: Asset, item: Item) -> bool:
        if not asset.is_complete or asset.size != item.size:
            return False
        if (asset.digest or "").startswith("sha256:"):
            return asset.digest == f"sha256:{item.sha256}"
        return self.api.download_hash(asset) == item.sha256

    def send(self, name: str, item: Item, file: Path, notes: str, overwrite: bool) -> None:
        release = self.release or self._create(notes)

        def has_arrived() -> bool:
            self.assets = self.api.assets(release)
            found = self.named(name)
            return bool(found) and all(self._matches(asset, item) for asset in found)

        def attempt() -> None:
            for asset in self.named(name):
                if asset.is_complete and not overwrite:
                    raise ShipwayError(f"Another {name} has appeared there meanwhile. Check who else publishes there.")
                self.api.delete(release, asset)
                self.assets.remove(asset)
            asset = self.api.upload(release, name, file)
            if asset.name != name:
                self.api.delete(release, asset)
                raise ShipwayError(f"The server renames {name} to {asset.name}. Give the package a plainer `name`.")
            self.assets.append(asset)

        send_safely(attempt, has_arrived)

    def confirm(self, name: str, item: Item) -> None:
        if [self.api.download_hash(asset) for asset in self.named(name)] != [item.sha256]:
            raise ShipwayError("The server does not give it back as it was sent. Publish again with --overwrite.")

    def finish(self, notes: str, version: str) -> None:
        """Make a draft public, and add the notes unless somebody has written some there."""
        assert self.release
        fields = {} if self.release.body else {"body": notes}
        public = {}
        if self.release.draft:
            public = {**self.fields, "draft": False, "make_latest": "true" if self._is_latest(version) else "false"}
        if self.api.edit(self.release, {"tag_name": self.tag, **fields, **public}).draft:
            raise ShipwayError(f"The release {self.tag} is still a draft. Publish it on its page.")

    def _is_latest(self, version: str) -> bool:
        """Whether to mark this release as the latest. GitHub on its own would mark even a fix to an old series."""
        others = (version_within(each.tag_name) for each in self.api.releases() if not (each.draft or each.prerelease))
        return not is_prerelease(version) and not any(other and is_newer(other, version) for other in others)

    def _create(self, notes: str) -> GitHubRelease:
        def attempt() -> None:
            fields = {"tag_name": self.tag, "name": self.tag, "body": notes, "draft": True, **self.fields}
            self.release = self.api.create(fields)

        def has_arrived() -> bool:
            self.release = self._find()
            return self.release is not None

        # Another publisher of this run may have made it since the comparison.
        if not has_arrived():
            send_safely(attempt, has_arrived)
        assert self.release
        return self.release

    def _find(self) -> GitHubRelease | None:
        if release := self.api.by_tag(self._tag):
            return release
        fitting = [release for release in self.api.releases() if self._is_meant(release.tag_name)]
        return min(fitting, key=lambda release: (release.draft, release.id), default=None)
