"""Conda packages, solved and installed by rattler."""

import functools
import json
import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from shipway.archives.unpack import unpack
from shipway.deps.base import Purl, Source, leaves_folder, package_url, without_host
from shipway.deps.fetching import Fetch, Resolution
from shipway.deps.kinds.conda.activation import activation
from shipway.deps.kinds.conda.rattler_process import ask
from shipway.deps.layout import pick, share
from shipway.errors import ShipwayError
from shipway.net.http import Address, timeout_seconds
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import PLATFORMS, Platform
from shipway.project.schema import InvalidSetting
from shipway.system.environment import Exports
from shipway.system.files import is_link, walk

# Stated, not detected, so that every host solves to the same packages.
_VIRTUAL = {
    "linux": {"unix": "0", "linux": "4.18", "glibc": "2.28"},
    "macos": {"unix": "0", "osx": "13.0"},
    "windows": {"win": "10"},
}


class Conda(Source, frozen=True, kw_only=True):
    per_platform: ClassVar[bool] = True

    conda: tuple[str, ...]
    """These are match specs, such as "rust 1.96.0". The variables that the packages' activation scripts set reach the
    steps, except for another platform or with `pick`, and post-link scripts never run. Packaging looks for the licences
    in `share/licenses`, so keep that folder in a `pick`."""
    channels: tuple[str, ...] = ("conda-forge",)
    """These are names, addresses, or folders that start with `.` or `/`. `CONDA_CHANNEL_ALIAS` is honoured, and so are
    `channel_alias`, `custom_channels` and `mirrored_channels` in `.condarc`."""
    dependencies: bool = True
    """With `false`, the newest match of each spec is taken alone, without what it requires."""
    virtual: dict[str, str] = {}
    """This describes the system to solve for, such as `{ cuda = "13.0" }`. The defaults are glibc 2.28, Linux 4.18,
    macOS 13.0 and Windows 10."""

    def check(self) -> None:
        for key in ("conda", "channels"):
            if not getattr(self, key):
                raise InvalidSetting(key, "is empty. Name at least one.")
        if any("://" in spec for spec in self.conda):
            raise InvalidSetting("conda", "names an address, which the lock must not hold. Move it to `channels`.")

    @property
    def identity(self) -> str:
        names = [each.rstrip("/").rpartition("/")[2] if without_host(each) else "channel" for each in self.channels]
        specs = [*sorted(self.conda), *(f"__{name} {version}" for name, version in sorted(self.virtual.items()))]
        return f"conda {'+'.join(names)}: {', '.join(specs)}" + ("" if self.dependencies else " (alone)")

    @classmethod
    def purl(cls, pin: Pin, file: PinnedFile | None) -> "Purl | None":
        parts = re.fullmatch(r"(.+)/(.+)-[^-]+-([^-]+)\.(conda|tar\.bz2)", file.name) if file else None
        if not (file and parts):
            return None
        # The lock does not say which of several channels had the file, nor name one that is only a host.
        channel = pin.source.removeprefix("conda ").partition(":")[0]
        known = {} if "+" in channel or channel == "channel" else {"channel": channel}
        qualifiers = {"subdir": parts[1], "build": parts[3], "type": parts[4], **known}
        return package_url("conda", parts[2], file.version, qualifiers=qualifiers)

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        assert platform
        if platform.conda is None:
            raise ShipwayError(f"Conda has no packages for {platform}. Set `host = true` if {fetch.name} is a tool.")
        with fetch.fetcher.store.scratch() as scratch:
            records = ask(
                "solve",
                f"{', '.join(self.conda)} cannot be solved for {platform}",
                urls=self._channel_urls(fetch.fetcher.local_roots[-1]),
                subdirs=[platform.conda, "noarch"],
                specs=self.conda,
                virtual=_VIRTUAL[platform.os] | self.virtual if self.dependencies else None,
                cache=scratch if fetch.afresh else fetch.fetcher.store.unchecked("indexes/conda"),
                # rattler's limit is on a whole request, and an index can be big.
                timeout=math.ceil(10 * timeout_seconds()),
            )
        files = []
        for record in records:
            address = Address(record.pop("url"))
            if record["sha256"]:
                files.append(PinnedFile(**record))
            else:
                files.append(fetch.download_unpinned([address], record["name"], version=record["version"]))
        return Resolution(files)

    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        return [Address(f"{url}/{file.name}") for url in self._channel_urls(fetch.fetcher.local_roots[-1])]

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        packages, platform = list(gathered.values()), PLATFORMS[pin.platform]
        failure = f"The conda packages of {fetch.name} cannot be installed"
        _check_paths(fetch, packages, failure)
        # A package cache of its own, so that no two prefixes share files, and the damage done to them.
        with fetch.fetcher.store.scratch() as scratch:
            if platform.os == "macos" and sys.platform != "darwin":
                _unpack_only(packages, scratch, folder, failure)
            else:
                places = {"folder": folder, "prefix": root, "cache": scratch}
                ask("install", failure, packages=packages, subdir=platform.conda, **places)
            _keep_licences(scratch, folder)

    def activate(self, root: Path) -> Exports:
        return Exports() if self.pick else activation(root)

    def _channel_urls(self, project: Path) -> list[str]:
        condarc = _condarc()
        alias = os.environ.get("CONDA_CHANNEL_ALIAS") or condarc.get("channel_alias")
        urls = []
        for channel in self.channels:
            server = (condarc.get("custom_channels") or {}).get(channel) or alias
            if mirrors := (condarc.get("mirrored_channels") or {}).get(channel):
                channel = mirrors[0]
            elif channel.startswith((".", "/")):
                channel = (project / channel).resolve().as_uri()
            elif server and "://" not in channel:
                channel = f"{server.rstrip('/')}/{channel}"
            urls.append((channel if "://" in channel else _usual_address(channel)).rstrip("/"))
        return urls


@functools.cache
def _usual_address(channel: str) -> str:
    return str(ask("address", f"{channel} is no conda channel", channel=channel))


def _unpack_only(packages: Sequence[Path], scratch: Path, prefix: Path, failure: str) -> None:
    """Extract the packages without installing them, which for macOS needs Apple's codesign.

    An install writes the prefix into Mach-O files and then signs them again. Linking against them needs neither.
    """
    folders = {str(package): scratch / str(index) for index, package in enumerate(packages)}
    ask("extract", failure, folders=folders)
    for package in packages:
        pick(folders[str(package)], prefix, (".", "!info"), package.name)


def _check_paths(fetch: Fetch, packages: Sequence[Path], failure: str) -> None:
    """Refuse a package that lists a file outside its folder, since rattler trusts that list."""
    for package, names in zip(packages, ask("paths", failure, packages=packages), strict=True):
        if names is None:  # Old packages have their list in another form, which can be read only from a folder.
            with fetch.fetcher.store.scratch() as scratch:
                unpack(package, scratch, name=package.name, strip_top=False)
                [names] = ask("paths", failure, packages=[scratch])
        if names is None:
            raise ShipwayError(f"{package.name} has no readable list of files. Pin another version.")
        for name in names:
            if leaves_folder(name) or ".." in re.split(r"[/\\]", name):
                raise ShipwayError(f"{package.name} lists {name}, which leads outside its folder. Pin another version.")


def _keep_licences(packages: Path, prefix: Path) -> None:
    """Copy the packages' licences into the prefix: conda leaves them out, and whoever bundles a library needs them."""
    for texts in sorted(packages.glob("*/info/licenses")):
        name = json.loads(texts.with_name("index.json").read_bytes())["name"]
        place = prefix / "share" / "licenses" / Path(name).name
        for text in (Path(path) for path in walk(texts)):
            copy = place / text.relative_to(texts)
            if not (is_link(text) or os.path.lexists(copy)) and copy.resolve().is_relative_to(prefix):
                share(text, copy)


def _condarc() -> dict[str, Any]:
    import yaml

    system = Path(os.environ.get("PROGRAMDATA", "") if sys.platform == "win32" else "/etc", "conda", ".condarc")
    home = [Path.home() / name for name in (".config/conda/.condarc", ".conda/.condarc", ".condarc", ".mambarc")]
    merged: dict[str, Any] = {}
    for path in filter(Path.is_file, [system, *home, Path(os.environ.get("CONDARC", ""))]):
        try:
            merged |= yaml.safe_load(os.path.expandvars(path.read_text(encoding="utf-8-sig"))) or {}
        except (yaml.YAMLError, TypeError, ValueError):
            raise ShipwayError(f"{path} is not a table in YAML. Correct it.") from None
    return merged
