"""A package from a NuGet v3 feed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from shipway.archives.unpack import unpack
from shipway.deps.base import Purl, Source, leaves_folder, package_url
from shipway.deps.fetching import Fetch, Resolution
from shipway.errors import ShipwayError
from shipway.formats.nuget_config import read_nuget_config
from shipway.net.http import Address, HttpError, basic_login, credentials_for, get_json, redact
from shipway.project.checks import check_variable
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting
from shipway.system.files import walk
from shipway.system.text import listed

_VERSION = re.compile(r"(\d+(?:\.\d+){0,3})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
# Only the first of these lists SemVer 2 versions, which nightlies often are.
_REGISTRATIONS = ("RegistrationsBaseUrl/3.6.0", "RegistrationsBaseUrl/Versioned", "RegistrationsBaseUrl")


class NuGet(Source, frozen=True, kw_only=True):
    nuget: str
    """This is the package's id."""
    version: str | None = None
    """This is an exact version. The default is the newest that is listed."""
    prerelease: bool = False
    """With this, the newest version may be a prerelease."""
    feed: str | None = None
    """This is the address of a v3 `index.json`. By default the v3 feeds in `NuGet.Config` are asked."""
    token: str | None = None
    """This variable holds the feed's password or token."""

    def check(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.nuget):
            raise InvalidSetting("nuget", "must be a package's id alone. Give its version as `version`.")
        if self.version is not None and not _VERSION.fullmatch(self.version):
            raise InvalidSetting("version", "must be an exact version, such as 1.2.3. Leave it out for the newest.")
        check_variable("token", self.token)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,) if self.token else ()

    @property
    def identity(self) -> str:
        return f"nuget {self.nuget} {self.version or ('newest prerelease' if self.prerelease else 'newest')}"

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        return package_url("nuget", pin.source.split(" ")[1], file.version) if file else None

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        with self.explaining_refusals(fetch):
            version, address = self._find(fetch.fetcher.root, self.version)
            name = f"{self.nuget}.{version}.nupkg".lower()
            return Resolution([fetch.download_unpinned([address], name, version=version)])

    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        return [self._find(fetch.fetcher.root, file.version)[1]]

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        for name, path in gathered.items():
            unpack(path, folder, name=name, strip_top=False)
        # A package stores names as in a URL: libstdc%2B%2B.so.
        for file in [Path(each) for each in walk(folder) if "%" in each[len(str(folder)) :]]:
            if not leaves_folder(plain := unquote(file.relative_to(folder).as_posix())):
                os.renames(file, folder / plain)

    def _find(self, project: Path, exact: str | None) -> tuple[str, Address]:
        feeds = [self.feed] if self.feed else configured_feeds(project)
        if not feeds:
            raise ShipwayError(f"No NuGet.Config names a feed for {self.nuget}. Set `feed` to a v3 feed's index.json.")
        releases = [release for feed in feeds for release in self._releases(feed)]
        if exact:
            fitting = [each for each in releases if version_order(each[0]) == version_order(exact)]
        else:
            fitting = [each for each in releases if each[2] and (self.prerelease or "-" not in each[0])]
        if not fitting:
            known = sorted({each[0] for each in releases}, key=version_order, reverse=True)
            remedy = (
                f"It has {listed(known)}; set `version` or `prerelease`." if known else "Check the id and the feed."
            )
            raise ShipwayError(f"{', '.join(map(redact, feeds))} has no {self.nuget} {exact or 'release'}. {remedy}")
        return max(fitting, key=lambda each: version_order(each[0]))[:2]

    def _releases(self, feed: str) -> Iterator[tuple[str, Address, bool]]:
        """Yield each version on the feed, with its address and whether it is listed."""
        token = os.environ.get(self.token or "")
        headers = basic_login("shipway", token) if token else {}

        def read(url: str) -> Any:
            return get_json(credentials_for(url, feed, headers))

        try:
            services = {str(each["@type"]): each["@id"].rstrip("/") for each in read(feed)["resources"]}
            base = next((url for kind in _REGISTRATIONS for name, url in services.items() if name.startswith(kind)), "")
            package = f"{base or services['PackageBaseAddress/3.0.0']}/{self.nuget.lower()}"
            try:
                index = read(f"{package}/index.json")
            except HttpError as error:
                if error.status == 404:
                    return
                raise
            for version in [] if base else index["versions"]:
                url = f"{package}/{version}/{self.nuget.lower()}.{version}.nupkg"
                yield version, credentials_for(url, feed, headers), True
            for page in index["items"] if base else []:
                for leaf in page["items"] if "items" in page else read(page["@id"])["items"]:
                    entry = leaf["catalogEntry"]
                    address = credentials_for(leaf["packageContent"], feed, headers)
                    yield entry["version"].partition("+")[0], address, entry.get("listed", True)
        except (KeyError, TypeError, AttributeError):
            raise ShipwayError(f"{redact(feed)} does not answer as a NuGet v3 feed. Name its index.json.") from None


def version_order(version: str) -> tuple[object, ...]:
    """Return a sort key for NuGet's order: SemVer 2 with a fourth number, ignoring case."""
    match = _VERSION.fullmatch(version)
    if not match:
        return ((),)
    numbers = (*map(int, match[1].split(".")), 0, 0, 0)[:4]
    labels = [(0, int(part), "") if part.isdigit() else (1, 0, part.lower()) for part in (match[2] or "").split(".")]
    return numbers, not match[2], labels


def configured_feeds(project: Path) -> list[str]:
    """The enabled v3 feeds in NuGet.Config."""
    sections = read_nuget_config(project)
    disabled = [key for key, value in sections["disabledPackageSources"].items() if value.lower() == "true"]
    return [url for key, url in sections["packageSources"].items() if key not in disabled and url.endswith(".json")]
