"""The `npm` kind: a registry of npm packages."""

import base64
import functools
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.formats.npm import read_manifest
from shipway.net.http import Address, same_origin
from shipway.net.upload import send_once, send_request, send_safely, sha256_at
from shipway.project.version_text import is_newer, is_prerelease, parse
from shipway.publish.base import Difference, Release, State, Upload, error_of, state_of
from shipway.publish.server import PackageIndex, checked_url, distinct, wait_until_served
from shipway.system import process
from shipway.system.hashes import checksum_of, sha256_of

_TOKEN_VARIABLES = ("NPM_TOKEN", "NODE_AUTH_TOKEN")
_WAIT_SECONDS = 300


class Npm(PackageIndex, frozen=True, kw_only=True, tag="npm"):
    password_variable: ClassVar[str | None] = "NPM_TOKEN"
    usual_kinds: ClassVar[tuple[str, ...]] = ("npm", "npm-main")

    def check_access(self, project: str, root: Path) -> None:
        if not self.secret(*_TOKEN_VARIABLES):
            raise ShipwayError(self.no_credentials("Set NPM_TOKEN"))

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        for item in items:
            yield from error_of(lambda file: self._registry(read_manifest(file)), release.file(item))

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        uploads = []
        # npm would install the main package without an addon that is not there yet, and say nothing.
        for item in sorted(distinct(items), key=lambda item: item.kind == "npm-main"):
            file = release.file(item)
            package = _Package(self._registry(read_manifest(file)), self.secret(*_TOKEN_VARIABLES) or "", file)
            send = functools.partial(package.send, release.manifest.version)
            uploads.append(Upload(name=item.name, state=package.state(), send=send, confirm=package.confirm))
        return Difference(uploads=uploads)

    def _registry(self, manifest: dict[str, Any]) -> str:
        if manifest.get("private"):
            raise ShipwayError(f"{manifest['name']} is private. Take that out of its package.json, to publish it.")
        if url := self.url or manifest.get("publishConfig", {}).get("registry"):
            return checked_url(url, "The registry under publishConfig").rstrip("/")
        if not shutil.which("npm"):
            raise ShipwayError("npm is not installed, so its registry is not known. Set `url`.")
        # Not from the project's folder, whose .npmrc could send the token elsewhere.
        answer = process.capture(["npm", "config", "get", "registry"], cwd=Path.home())
        return checked_url(answer.output.strip(), "npm's registry").rstrip("/")


class _Package:
    def __init__(self, registry: str, token: str, file: Path) -> None:
        self._registry, self._file, self._manifest = registry, file, read_manifest(file)
        self._address = Address(
            f"{registry}/{quote(self._manifest['name'], safe='@')}", {"Authorization": f"Bearer {token}"}
        )

    def _listing(self) -> dict[str, Any]:
        # With write=true, the public registry answers past its cache.
        response = send_request("GET", Address(f"{self._address.url}?write=true", self._address.headers), allow=(404,))
        listing = {} if response.status == 404 else response.json()
        if not isinstance(listing, dict):
            raise ShipwayError(f"{response.where} does not answer as an npm registry. Check `url`.")
        return listing

    def state(self) -> State:
        listed = self._listing().get("versions", {}).get(self._manifest["version"])
        if not listed:
            return "missing"
        return "same" if listed.get("dist", {}).get("shasum") == checksum_of(self._file, "sha1") else "different"

    def send(self, version: str) -> None:
        name, own, content = self._manifest["name"], self._manifest["version"], self._file.read_bytes()
        dist = {
            "shasum": checksum_of(self._file, "sha1"),
            "integrity": f"sha512-{base64.b64encode(bytes.fromhex(checksum_of(self._file, 'sha512'))).decode()}",
            "tarball": f"{self._registry}/{name}/-/{name}-{own}.tgz",
        }
        attached = {
            "content_type": "application/octet-stream",
            "data": base64.b64encode(content).decode(),
            "length": len(content),
        }
        document = {
            "_id": name,
            "name": name,
            "description": self._manifest.get("description"),
            "access": self._manifest.get("publishConfig", {}).get("access"),
            "dist-tags": {self._tag(version): own},
            "versions": {own: self._manifest | {"_id": f"{name}@{own}", "dist": dist}},
            "_attachments": {f"{name}-{own}.tgz": attached},
        }
        body, headers = json.dumps(document).encode(), {"Content-Type": "application/json"}
        send_safely(
            lambda: send_once("PUT", self._address, headers=headers, body=body), lambda: self.state() != "missing"
        )

    def _tag(self, version: str) -> str:
        """`latest` moves neither to a prerelease nor back."""
        latest = parse(str(self._listing().get("dist-tags", {}).get("latest", "")))
        if is_prerelease(version):
            return "next"
        return "maintenance" if latest and is_newer(latest, version) and not is_prerelease(latest) else "latest"

    def confirm(self) -> None:
        def served() -> State:
            url = self._listing().get("versions", {}).get(self._manifest["version"], {}).get("dist", {}).get("tarball")
            login = self._address.headers if url and same_origin(url, self._registry) else {}
            return state_of(url and sha256_at(Address(url, login)), sha256_of(self._file))

        different, missing = "the registry serves other bytes under that name", "the registry does not serve it"
        wait_until_served(served, _WAIT_SECONDS, different=different, missing=missing)
