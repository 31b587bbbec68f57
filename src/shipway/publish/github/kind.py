"""The `github` kind: the files of a release on GitHub, or on a server with the same API."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.project.placeholders import fill
from shipway.project.schema import InvalidSetting
from shipway.project.version_text import is_prerelease, parse
from shipway.publish.base import CiAccess, Difference, Release, Upload, error_of
from shipway.publish.github.api import Api
from shipway.publish.github.release_page import ReleasePage
from shipway.publish.server import Server
from shipway.system import git

_PUBLIC_API = "https://api.github.com"
_REPOSITORY = re.compile(r"\w[\w.-]*/(?!\.+$)[\w.-]+", re.ASCII)
_NOT_A_TAG = re.compile(r"[\x00-\x20\x7f~^:?*\[\\{}]|\.\.|//|^[-/.]|[/.]$|\.lock$|^$")
_MOST_ASSETS = 1000
_MOST_NOTES = 125_000


class GitHub(Server, frozen=True, kw_only=True, tag="github"):
    password_variable: ClassVar[str | None] = "GITHUB_TOKEN"
    token_permission: ClassVar[str] = "contents"
    can_overwrite: ClassVar[bool] = True

    repository: str | None = None
    """This is the repository, as `OWNER/NAME`. The default is the value of `GITHUB_REPOSITORY`."""
    url: str | None = None
    """This is the API's address, which for Gitea ends in `/api/v1`. The default is the value of `GITHUB_API_URL`, or
    else GitHub's own."""
    token: str | None = None
    """This variable holds a token that may write the repository's contents. The default is `GITHUB_TOKEN`, or else
    `GH_TOKEN`."""
    tag: str | None = None
    """This is a fixed tag such as `nightly`, which needs `--overwrite` each time, or a pattern such as `gpu-{version}`.
    The default is the commit's own tag in any spelling of the version, or else `v{version}`. A tag is never moved, and
    one at another commit is refused unless this key names it."""

    def check(self) -> None:
        super().check()
        if self.repository is not None and not _REPOSITORY.fullmatch(self.repository):
            raise InvalidSetting("repository", "is not the name of one. Write it as OWNER/NAME.")

    @property
    def usual_size_limit(self) -> int | None:
        return 2**31 - 1

    @property
    def api_url(self) -> str:
        return self.url or os.environ.get("GITHUB_API_URL") or _PUBLIC_API

    def check_access(self, project: str, root: Path) -> None:
        if lacking := [*error_of(self._repository), *error_of(self._token)]:
            raise ShipwayError(" Also, ".join(lacking))

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        yield from error_of(self._tag, release)
        yield from error_of(_by_asset_name, items)
        for item in items:
            if not item.size:
                yield f"{item.name} is empty, and GitHub takes no empty file. Leave it out with `kinds`."

    def read_record(self, release: Release, name: str) -> bytes | None:
        page = self._page(release)
        return next((page.api.download(asset) for asset in page.named(name) if asset.is_complete), None)

    def _page(self, release: Release) -> ReleasePage:
        api = Api(self.api_url, self._repository(), self._token())
        tag, version = self._tag(release), release.manifest.version
        return ReleasePage(api, tag, lambda other: other == tag or (not self.tag and parse(other) == version))

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        page, version = self._page(release), release.manifest.version
        page.fields = {"prerelease": is_prerelease(version)}
        page.commit_to_tag = self._commit_to_tag(page, release.manifest.commit)
        notes = release.notes[:_MOST_NOTES]
        uploads = [
            Upload(
                name=name,
                state=page.state(name, item),
                send=functools.partial(page.send, name, item, release.file(item), notes, release.may_replace(name)),
                confirm=functools.partial(page.confirm, name, item),
            )
            for name, item in _by_asset_name(items).items()
        ]
        existing, finish = page.release, functools.partial(page.finish, notes, version)
        if existing and existing.immutable and any(upload.state != "same" for upload in uploads):
            raise ShipwayError(f"the release {page.tag} is immutable, and has other files. Release a new version.")
        if not existing or existing.draft:
            obstacle = page.workflow_obstacle()
            return Difference(
                uploads=uploads,
                finishing={f"make the release {page.tag} public": finish},
                remarks=[obstacle] if obstacle else [],
            )
        return Difference(
            uploads=uploads,
            finishing={f"give the release {page.tag} its notes": finish} if notes and not existing.body else {},
        )

    def _commit_to_tag(self, page: ReleasePage, commit: str | None) -> str | None:
        """Return the commit if its tag is missing. Raise if the tag is elsewhere, or the commit is not pushed."""
        api = page.api
        if not commit:
            return None
        if tagged := api.commit_of(page.tag):
            if tagged != commit and not self.tag:
                raise ShipwayError(
                    f"the tag {page.tag} is at {tagged[:12]} there, but these files were built from {commit[:12]}. "
                    "Release that commit, or a new version; or name the tag in `tag`."
                )
            return None
        if not api.has_commit(commit):
            raise ShipwayError(
                f"{api.repository} does not have the commit {commit[:12]}, so it cannot be tagged. Push it first."
            )
        return commit

    def ci_access(self, *, has_identity_tokens: bool) -> CiAccess:
        needs = () if self.repository else (("GITHUB_REPOSITORY", "repository"),)
        return dataclasses.replace(super().ci_access(has_identity_tokens=has_identity_tokens), needs=needs)

    def _repository(self) -> str:
        repository = self.repository or os.environ.get("GITHUB_REPOSITORY", "")
        if not _REPOSITORY.fullmatch(repository):
            raise ShipwayError("there is no repository to publish to. Set `repository` to OWNER/NAME.")
        return repository

    def _token(self) -> str:
        names = self.secrets or ("GITHUB_TOKEN", "GH_TOKEN")
        if token := self.secret(*names):
            return token
        raise ShipwayError(f"the credentials are missing. Put a token that may write releases in {' or '.join(names)}.")

    def _tag(self, release: Release) -> str:
        version, commit = release.manifest.version, release.manifest.commit
        if self.tag is None:
            own = git.ask(release.root, "tag", "--points-at", commit) if commit else None
            return next((tag for tag in (own or "").splitlines() if parse(tag) == version), f"v{version}")
        tag = fill(self.tag, release.values)
        if _NOT_A_TAG.search(tag):
            raise ShipwayError(f'"{tag}" cannot be a git tag. Correct `tag`.')
        return tag


def _by_asset_name(items: Sequence[Item]) -> dict[str, Item]:
    """Give each file an asset name that GitHub leaves alone, since it renames others by unpublished rules."""
    found: dict[str, Item] = {}
    for item in items:
        name = re.sub(r"[^A-Za-z0-9_+-]+", ".", item.name).strip(".")
        if (first := found.setdefault(name, item)).sha256 != item.sha256:
            raise ShipwayError(
                f"{first.path} and {item.path} differ, and would both be {name} there. "
                "Give a package another `name`, or choose one with `targets` or `packages`."
            )
    if len(found) > _MOST_ASSETS:
        raise ShipwayError(f"a release holds at most {_MOST_ASSETS} files. Choose fewer with `kinds`.")
    return found
