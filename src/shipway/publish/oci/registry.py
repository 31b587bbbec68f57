"""One repository of a registry, through the OCI distribution API."""

import re
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urlencode, urljoin, urlsplit

from shipway.containers.layout import INDEX, MANIFEST, VERSION_LABEL, Descriptor, ImageFile
from shipway.errors import ShipwayError
from shipway.net.http import Address, Body, HttpError, basic_login, redact, retrying
from shipway.net.upload import Response, send_once, send_request, send_safely, sha256_at
from shipway.publish.oci.login import Login

# A registry says that a tag is missing when it holds a kind of manifest that was not asked for.
_DOCKER = "application/vnd.docker.distribution.manifest"
_ANY_MANIFEST = {"Accept": f"{INDEX}, {MANIFEST}, {_DOCKER}.list.v2+json, {_DOCKER}.v2+json"}


class Repository:
    def __init__(self, url: str, name: str, login: Login) -> None:
        self.name, self._base = name, f"{url}/v2/{name}/"
        self._login = login
        self._authorization: dict[str, str] = {}
        self._send = retrying(self._send_once)

    def digest_of(self, reference: str) -> str | None:
        response = self._send("GET", f"manifests/{reference}", _ANY_MANIFEST, allow=[404])
        return None if response.status == 404 else Descriptor.of("", response.body).digest

    def version_at(self, reference: str) -> str | None:
        """Return the version label of the image at a tag or digest. For an index, read its first image."""
        response = self._send("GET", f"manifests/{reference}", _ANY_MANIFEST, allow=[404])
        match response.json() if response.status != 404 else None:
            case {"manifests": [{"digest": str(digest)}, *_]}:
                return self.version_at(digest)
            case {"config": {"digest": str(digest)}}:
                match self._send("GET", f"blobs/{digest}").json():
                    case {"config": {"Labels": dict(labels)}}:
                        return str(labels.get(VERSION_LABEL, ""))
        return None

    def has(self, image: ImageFile) -> bool:
        if self.digest_of(image.descriptor.digest) != image.descriptor.digest:
            return False
        return all(map(self._has_blob, (image.config, *image.layers)))

    def push(self, image: ImageFile) -> None:
        for blob in (*image.layers, image.config):
            if not self._has_blob(blob):
                self._push_blob(image, blob)
        self.put_manifest(image.descriptor.digest, image.descriptor.media_type, image.manifest)

    def put_manifest(self, reference: str, media_type: str, content: bytes) -> None:
        self._send("PUT", f"manifests/{reference}", {"Content-Type": media_type}, content)

    def confirm(self, image: ImageFile) -> None:
        self.confirm_manifest(image.descriptor.digest, image.descriptor)
        for blob in (image.config, *image.layers):
            # The first request renews a token that a long transfer has outlived.
            found = self._has_blob(blob) and sha256_at(self._address(f"blobs/{blob.digest}"))
            if f"sha256:{found}" != blob.digest:
                raise ShipwayError(
                    f"The registry does not give {blob.digest} back as it was sent. Delete the image there."
                )

    def confirm_manifest(self, reference: str, wanted: Descriptor) -> None:
        if self.digest_of(reference) != wanted.digest:
            raise ShipwayError(
                f"The registry has something else as {reference} than was sent. Check who else publishes there."
            )

    def _has_blob(self, blob: Descriptor) -> bool:
        return self._send("HEAD", f"blobs/{blob.digest}", allow=[404]).status != 404

    def _push_blob(self, image: ImageFile, blob: Descriptor) -> None:
        def attempt() -> None:
            # A session is of no use after a failure, so each attempt opens its own.
            opened = self._send_once("POST", "blobs/uploads/", body=b"")
            if not (location := opened.headers.get("location")):
                raise HttpError(f"{opened.where} did not say where to upload. Check that `url` is a registry's.")
            place = self._checked_location(f"{self._base}blobs/uploads/", location)
            place += ("&" if "?" in place else "?") + urlencode({"digest": blob.digest})
            self._send_once("PUT", place, {"Content-Type": "application/octet-stream"}, file)

        with tempfile.TemporaryDirectory(prefix="shipway-blob-") as folder:
            file = Path(folder, "blob")
            with image.open(blob) as source, file.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
            send_safely(attempt, lambda: self._has_blob(blob))

    def _send_once(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
        allow: Collection[int] = (),
    ) -> Response:
        address = self._address(path)
        is_own = self._is_own(address.url)
        response = send_once(method, address, headers=headers, body=body, allow=[*allow, 401] if is_own else [*allow])
        if response.status != 401:
            return response
        self._authorization = self._answer_challenge(response.headers.get("www-authenticate", ""))
        return send_once(method, self._address(path), headers=headers, body=body, allow=allow)

    def _address(self, path: str) -> Address:
        """Return the address, with credentials only for the registry itself: an upload may go to a storage service."""
        url = path if re.match("(?i)https?://", path) else self._base + path
        return Address(url, self._authorization if self._is_own(url) else {})

    def _is_own(self, url: str) -> bool:
        return _origin(url) == _origin(self._base)

    def _answer_challenge(self, challenge: str) -> dict[str, str]:
        fields = {key.lower(): a or b for key, a, b in re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]+))', challenge)}
        basic = basic_login(*self._login())
        if not challenge.lower().startswith("bearer") or "realm" not in fields:
            return basic
        realm = self._checked_location(self._base, fields["realm"])
        query = {"service": fields["service"]} if "service" in fields else {}
        query["scope"] = f"repository:{self.name}:pull,push"
        response = send_request("GET", Address(realm + ("&" if "?" in realm else "?") + urlencode(query), basic)).json()
        if not isinstance(response, dict) or not (token := response.get("token") or response.get("access_token")):
            raise HttpError(f"{redact(realm)} gave no token. Check the credentials.")
        return {"Authorization": f"Bearer {token}"}

    def _checked_location(self, start: str, given: str) -> str:
        try:
            url = urljoin(start, given)
            scheme = _origin(url)[0]
        except ValueError:
            scheme = ""
        if scheme not in ("https", _origin(self._base)[0]):
            raise HttpError(
                f"The registry points to {redact(given)}, which is no https address. "
                "Correct the registry's own address in its configuration."
            )
        return url


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
