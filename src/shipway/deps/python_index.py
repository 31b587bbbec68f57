"""Ask the user's Python index, through uv, what requirements mean and where their files are."""

import configparser
import contextlib
import importlib.util
import os
import re
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from shipway.deps.base import Purl, package_url
from shipway.deps.fetching import Fetch
from shipway.deps.store import Contents, Store
from shipway.errors import ShipwayError
from shipway.net.http import Address, credentials_for, same_origin
from shipway.project.lock import PinnedFile
from shipway.system import process
from shipway.system.hashes import digest_of
from shipway.system.secrets import without_logins, without_secrets
from shipway.system.tools import script

# pip's setting, then the variables through which uv takes it; the first is the one to set.
_PIP_SETTINGS = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", "UV_INDEX"),
    "find-links": ("UV_FIND_LINKS",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
}


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    marker: str
    files: Mapping[str, str | None]
    """By file name, the SHA-256 if the index tells it."""

    def pin(self, fetch: Fetch, name: str, marker: str) -> PinnedFile:
        sha256, size = self.files[name], fetch.sizes.get(name)
        if not sha256:
            seen = fetch.download_unpinned(fetch.addresses[name], name)
            sha256, size = seen.sha256, seen.size
        return PinnedFile(name=name, version=self.version, marker=marker, sha256=sha256, size=size)


def uv(*arguments: str | Path) -> list[str]:
    return [str(script("uv")), *map(str, arguments)]


def uv_variables(store: Store) -> dict[str, str]:
    """Return the variables that keep uv to Shipway's cache and to the Python that it is told to use."""
    return {
        "UV_CACHE_DIR": str(store.unchecked("indexes/uv")),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_PROGRESS": "1",
    }


def index_variables() -> dict[str, str]:
    """Translate pip's configuration into uv's variables, except for those that are set already."""
    settings = _pip_settings()
    # Only with an index: told to use them, uv refuses to start in an image that has no certificates.
    variables = {"UV_SYSTEM_CERTS": "1"}
    for key, names in _PIP_SETTINGS.items():
        values = settings.get(key, "").split() if key != "cert" else list(filter(None, [settings.get(key)]))
        if key == "find-links":  # pip passes over a folder that is not there, and uv does not.
            values = [value for value in values if "://" in value or Path(value).exists()]
        if values and not any(os.environ.get(name) for name in names):
            variables[names[0]] = ("," if key == "find-links" else " ").join(values)
    return variables


def _pip_settings() -> dict[str, str]:
    import platformdirs

    name = "pip.ini" if os.name == "nt" else "pip.conf"
    folders = [Path("/etc"), platformdirs.site_config_path("pip", False), Path.home() / ".pip"]
    folders += [Path.home() / ".config" / "pip", platformdirs.user_config_path("pip", False, roaming=True)]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    if chosen != os.devnull:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read([*(folder / name for folder in (*folders, Path(sys.prefix))), chosen], encoding="utf-8-sig")
    sections = [section for section in ("global", "install") if parser.has_section(section)]
    settings = {key.replace("_", "-"): value for section in sections for key, value in parser.items(section)}
    return settings | {k[4:].lower().replace("_", "-"): v for k, v in os.environ.items() if k.startswith("PIP_")}


def _uv_environment(store: Store) -> dict[str, str]:
    """Return uv's environment. Its only secrets are the index's, since uv may build a stranger's sdist."""
    logins = {name: value for name, value in os.environ.items() if name.startswith("UV_INDEX_")}
    return without_secrets(os.environ) | logins | index_variables() | uv_variables(store)


def _without_logins(text: str) -> str:
    return without_logins(text.strip())


def install_into(folder: Path, requirements: Sequence[str], store: Store, root: Path) -> str | None:
    """Install libraries for Shipway's own Python into a folder. Return what uv said if that fails."""
    command = uv("pip", "install", "--python", sys.executable, "--target", folder, "--link-mode=copy", *requirements)
    answer = process.capture(command, cwd=root, environment=_uv_environment(store))
    return _without_logins(answer.errors) if answer.code else None


def make_importable(fetch: Fetch, module: str, requirement: str) -> None:
    """Install a library that few projects need into the cache, unless Shipway's environment has it."""

    def install(folder: Path) -> Contents:
        fetch.note(f"Installing {requirement}")
        if (failure := install_into(folder, [requirement], fetch.fetcher.store, fetch.fetcher.root)) is not None:
            raise ShipwayError(
                f"{fetch.name} needs {requirement}, which cannot be installed. "
                f"Check the Python index, or install it beside Shipway.\n{failure}"
            )
        return Contents()

    if not importlib.util.find_spec(module):
        key = digest_of(requirement, sys.version, sysconfig.get_platform())[:16]
        sys.path.append(str(fetch.fetcher.store.provide(f"environments/{module}-{key}", install).folder))


def resolve(fetch: Fetch, requirements: Iterable[str], python: str, *, dependencies: bool = True) -> list[Release]:
    """Resolve the requirements once for every platform, and for every Python from `python` on."""
    environment = _uv_environment(fetch.fetcher.store)
    options = ["--universal", "--python-version", python, "--python", sys.executable, "--no-sources", "--quiet"]
    options += [] if dependencies else ["--no-deps"]
    options += ["--refresh"] if fetch.afresh else []
    options += ["--no-index"] if _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on") else []
    command = uv("pip", "compile", "-", "--format", "pylock.toml", "--no-header", *options)
    answer = process.capture(command, cwd=fetch.fetcher.root, environment=environment, text="\n".join(requirements))
    if answer.code:
        raise ShipwayError(
            f"The Python packages of {fetch.name} cannot be resolved. Check their names and versions, and the index.\n"
            + _without_logins(answer.errors)
        )
    names = [name for key in ("index-url", "extra-index-url") for name in _PIP_SETTINGS[key]]
    indexes = re.findall(r"\w+://\S+", " ".join(environment.get(name, "") for name in names))
    releases = []
    for package in tomllib.loads(answer.output).get("packages", []):
        files = {}
        for entry in [*package.get("wheels", []), *filter(None, [package.get("sdist")])]:
            url = entry.get("url") or (fetch.fetcher.root / entry["path"]).resolve().as_uri()
            name = entry.get("name") or unquote(re.split("[?#]", url)[0].rpartition("/")[2])
            index = next((index for index in indexes if same_origin(url, index)), url)
            files[name] = entry.get("hashes", {}).get("sha256")
            fetch.addresses[name] = [credentials_for(url, index, {})]
            if "size" in entry:
                fetch.sizes[name] = entry["size"]
        if files:  # What comes from a URL or a folder is not the index's to pin.
            releases.append(Release(package["name"], package["version"], package.get("marker", ""), files))
    return releases


def project_of(file: PinnedFile) -> str:
    from packaging.utils import canonicalize_name

    name = file.name.partition("-")[0] if file.name.endswith(".whl") else file.name.rpartition("-")[0]
    return canonicalize_name(name)


def locate(fetch: Fetch, file: PinnedFile, others: Iterable[PinnedFile], python: str) -> Sequence[Address]:
    """Look up a pinned file's addresses, and in the same query those of `others`, which are needed next."""
    # The markers keep two versions of one project apart.
    exact = {f"{project_of(each)}=={each.version}; {each.marker}".removesuffix("; ") for each in (file, *others)}
    resolve(fetch, exact, python, dependencies=False)
    if file.name not in fetch.addresses:
        raise ShipwayError(
            f"The index no longer has {file.name}. Use one that does, or run `shipway lock --update {fetch.name}`."
        )
    return fetch.addresses[file.name]


def purl_of(file: PinnedFile) -> Purl:
    return package_url("pypi", project_of(file), file.version, qualifiers={"file_name": file.name})
