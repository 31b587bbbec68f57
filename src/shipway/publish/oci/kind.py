"""The `oci` kind: a container registry."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from shipway.containers.layout import INDEX, Descriptor, ImageFile, index_of, read_image
from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.project.placeholders import fill
from shipway.project.schema import InvalidSetting
from shipway.project.version_text import is_newer, is_prerelease, parse
from shipway.publish.base import Difference, Release, Upload, error_of, state_of
from shipway.publish.oci.login import find_login
from shipway.publish.oci.registry import Repository
from shipway.publish.server import Server

_PART = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
_FOR_PRERELEASES = re.compile(r"(?i)(?<![a-z])(nightly|edge|dev|next|canary|preview|alpha|beta|rc)(?![a-z])")
_NAME = re.compile(rf"{_PART}(/{_PART})*")


class Oci(Server, frozen=True, kw_only=True, tag="oci"):
    password_variable: ClassVar[str | None] = "REGISTRY_PASSWORD"
    usual_kinds: ClassVar[tuple[str, ...] | None] = ("image",)
    can_overwrite: ClassVar[bool] = True

    url: str
    """This is the address of the host that serves the registry's API."""
    name: str | None = None
    """This is the image's path in the registry, which is put in lower case. The default is the project's name."""
    tag: str = "{version}"
    """This is the release's own tag, which only `--overwrite` moves. A git name is converted: `v1.2.0` becomes `1.2.0`,
    `main` becomes `latest`, `/` becomes `-`, and `+` and `!` become `_`."""
    moving_tags: tuple[str, ...] = ()
    """These tags move to this release once every publisher has its files, but never back to an older version. A tag
    moves to a prerelease only if it is named for those: `nightly`, `edge`, `dev`, `next`, `canary`, `preview`, `alpha`,
    `beta` or `rc`."""
    user: str | None = None
    """This is the user's name. The default is the value of `REGISTRY_USERNAME`."""
    token: str | None = None
    """This variable holds the token or password, by default `REGISTRY_PASSWORD`. Without a value, the login comes from
    `REGISTRY_AUTH_FILE`, or else from Podman's and Docker's files and credential helpers. Those do not serve if they
    keep it as an identity token, or under another host than the API's."""

    def check(self) -> None:
        super().check()
        if urlsplit(self.url).path.strip("/") or "@" in self.url:
            raise InvalidSetting("url", "holds more than a registry's address. Put the image's path in `name`.")
        if set(self.kinds) - {"image"}:
            raise InvalidSetting("kinds", "names something other than an image, which a registry refuses. Remove it.")

    @property
    def user_variables(self) -> tuple[str, ...]:
        return () if self.user else ("REGISTRY_USERNAME",)

    def check_access(self, project: str, root: Path) -> None:
        self._repository(project)

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        yield from error_of(self._tags, release)
        yield from error_of(_images, release, items)

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        repository, images = self._repository(release.manifest.name), _images(release, items)
        tag, *moving = self._tags(release)
        uploads = [
            Upload(
                name=name,
                state="same" if repository.has(image) else "missing",
                send=functools.partial(repository.push, image),
                confirm=functools.partial(repository.confirm, image),
            )
            for name, image in images.items()
        ]
        first, *others = images.values()
        media_type = INDEX if others else first.descriptor.media_type
        content = index_of([image.descriptor for image in images.values()]) if others else first.manifest
        wanted = Descriptor.of(media_type, content)
        # Only the tag lets anyone find the images, so it comes after all of them.
        uploads.append(
            Upload(
                name=f"{repository.name}:{tag}",
                state=state_of(repository.digest_of(tag), wanted.digest),
                send=functools.partial(repository.put_manifest, tag, media_type, content),
                confirm=functools.partial(repository.confirm_manifest, tag, wanted),
            )
        )

        def move(tag: str) -> None:
            repository.put_manifest(tag, media_type, content)
            repository.confirm_manifest(tag, wanted)

        difference = Difference(uploads=uploads)
        for each in [each for each in moving if repository.digest_of(each) != wanted.digest]:
            if reason := _reason_not_to_move(repository, each, release):
                difference.remarks.append(f"{repository.name}:{each} is not moved, since {reason}")
            else:
                difference.finishing[f"point {repository.name}:{each} at {tag}"] = functools.partial(move, each)
        return difference

    def _repository(self, project: str) -> Repository:
        name = (self.name or project).lower()
        if not _NAME.fullmatch(name):
            raise ShipwayError(f'"{name}" is no name for an image. Set `name` to one such as "team/project".')
        return Repository(self.url.rstrip("/"), name, find_login(self.url, name, self.user, self.token))

    def _tags(self, release: Release) -> list[str]:
        """Return the release's own tag, followed by the moving tags."""
        return list(dict.fromkeys(as_tag(fill(each, release.values)) for each in (self.tag, *self.moving_tags)))


def _reason_not_to_move(repository: Repository, tag: str, release: Release) -> str | None:
    version = release.manifest.version
    is_its_own = as_tag(version) in tag or release.values["commit"] in tag
    if is_prerelease(version) and not (is_its_own or _FOR_PRERELEASES.search(tag)):
        return f"{version} is a prerelease"
    there = parse(repository.version_at(tag) or "")
    if there and is_newer(there, version) and (_FOR_PRERELEASES.search(tag) or not is_prerelease(there)):
        return f"it names the newer {there}"
    return None


def as_tag(text: str) -> str:
    """Turn a version, or a git branch or tag, into an image tag."""
    name = re.sub(r"^v(?=\d)", "", re.sub(r"^refs/(heads|tags)/", "", text))
    tag = "latest" if name == "main" else re.sub(r"[+!]", "_", name).replace("/", "-")
    if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise ShipwayError(f'"{text}" cannot be an image\'s tag. Use up to 128 letters, digits, dots and dashes.')
    return tag


def _images(release: Release, items: Sequence[Item]) -> dict[str, ImageFile]:
    """Read the images by their paths, in an order that makes the same index every time."""
    by_platform: dict[str, tuple[str, ImageFile]] = {}
    for item in items:
        image = read_image(release.file(item))
        path, first = by_platform.setdefault(image.platform, (item.path, image))
        if first.descriptor != image.descriptor:
            raise ShipwayError(
                f"{path} and {item.path} are both for {image.platform}, and a tag holds one image for each platform. "
                "Give each its own publisher, with `targets` or `packages` and its own `tag`."
            )
    return dict(by_platform[platform] for platform in sorted(by_platform))
