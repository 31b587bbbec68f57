"""Push to a NuGet v3 feed, and tell whether it has a package."""

import hashlib
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from shipway.errors import ShipwayError
from shipway.formats.nupkg import read_identity
from shipway.net.http import Address, Form, HttpError, basic_login, redact, same_origin
from shipway.net.upload import send_once, send_request, send_safely, sha256_at
from shipway.publish.base import State
from shipway.publish.server import wait_until_served
from shipway.system.hashes import sha256_of

_PUSH, _PUSH_SYMBOLS, _CONTENT = "PackagePublish/2.0.0", "SymbolPackagePublish/4.9.0", "PackageBaseAddress/3.0.0"
_SIGNATURE = ".signature.p7s"
_RESERVED = re.compile(rb"(?i)\b(is|been) reserved\b")
# A feed that signs packages serves them only once they are validated, signed and indexed.
_SIGNING_WAIT_SECONDS, _WAIT_SECONDS = 3600, 120

_T = TypeVar("_T")


class Feed:
    def __init__(self, url: str, login: tuple[str, str], sign_in: bool) -> None:
        self._url, self._login, self._signed_in = url, basic_login(*login), sign_in
        index = self._request(url, lambda address: send_request("GET", address)).json()
        try:
            self._resources = {str(each["@type"]): each["@id"].rstrip("/") for each in index["resources"]}
        except (KeyError, TypeError, AttributeError):
            raise ShipwayError(f"{redact(url)} does not answer as a NuGet v3 feed. Name its index.json.") from None
        for needed in (_PUSH, _CONTENT):
            if needed not in self._resources:
                raise ShipwayError(f"{redact(url)} has no {needed} resource. Name a feed that takes packages.")
        self.takes_symbols = _PUSH_SYMBOLS in self._resources
        self.signs = any(name.startswith("RepositorySignatures/") for name in self._resources)
        self.push_url: str = self._resources[_PUSH]
        self.is_gallery = self.signs and self.push_url.endswith("/api/v2/package")
        """Whether it is the NuGet Gallery, which the public feed and its test instances run."""
        for name in (_PUSH, _PUSH_SYMBOLS):
            if url.lower().startswith("https:") and self._resources.get(name, "").lower().startswith("http:"):
                raise ShipwayError(f"{redact(url)} wants the key over plain http. Correct the feed's own base address.")

    def state(self, file: Path) -> State:
        identity = read_identity(file)
        name, version = quote(identity.id.lower()), quote(identity.public_version.lower())
        url = f"{self._resources[_CONTENT]}/{name}/{version}/{name}.{version}{file.suffix}"
        with tempfile.TemporaryDirectory(prefix="shipway-") as folder:
            copy = Path(folder, "package")
            try:
                found = self._request(url, lambda address: sha256_at(address, keep=copy))
            except HttpError as error:
                # The protocol does not say that symbols are served here, so a feed may refuse the question.
                if file.suffix == ".snupkg" and error.status in (400, 403, 405):
                    return "missing"
                raise
            if not found:
                return "missing"
            return "same" if found == sha256_of(file) or _is_signed_copy(copy, file) else "different"

    def push(self, file: Path, key: Callable[[], str]) -> None:
        url = self._resources[_PUSH_SYMBOLS if file.suffix == ".snupkg" else _PUSH]
        headers, body = {"X-NuGet-Protocol-Version": "4.1.0"}, Form({}, "package", file)

        def put(address: Address) -> None:
            # The key goes wherever the feed says that it takes packages, which may be another host.
            keyed = Address(address.url, {**address.headers, "X-NuGet-ApiKey": key()})
            response = send_once("PUT", keyed, headers=headers, body=body, allow=(409,))
            # Any other 409 means an earlier push that is not served yet. Reading back shows whether it was this one.
            if response.status == 409 and _RESERVED.search(response.body):
                raise ShipwayError(
                    f"the feed has reserved the id {read_identity(file).id}, or its prefix, for another owner. "
                    "Give the package another `name`, or publish as that owner."
                )

        send_safely(lambda: self._request(url, put), lambda: self.state(file) != "missing")

    def confirm(self, file: Path) -> None:
        wait_until_served(
            lambda: self.state(file),
            _SIGNING_WAIT_SECONDS if self.signs else _WAIT_SECONDS,
            different="the feed serves another package under that id and version",
            missing="the feed does not serve it. "
            "See there whether it is still being validated, was refused, or had been deleted",
        )

    def _request(self, url: str, request: Callable[[Address], _T]) -> _T:
        """Sign in only when asked to, as NuGet does: a public feed's storage has no business with the key."""
        is_own = same_origin(url, self._url)
        try:
            return request(Address(url, self._login if self._signed_in and is_own else {}))
        except HttpError as error:
            if error.status != 401 or self._signed_in or not is_own:
                raise
        self._signed_in = True
        return request(Address(url, self._login))


def _is_signed_copy(copy: Path, file: Path) -> bool:
    """Whether `copy` differs from `file` only in the signature, which a repository adds or changes."""
    try:
        with zipfile.ZipFile(copy) as theirs, zipfile.ZipFile(file) as ours:
            return _SIGNATURE in theirs.namelist() and _members(theirs) == _members(ours)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError):
        return False


def _members(archive: zipfile.ZipFile) -> list[tuple[str, bytes]]:
    members = []
    for member in archive.infolist():
        if member.filename != _SIGNATURE:
            with archive.open(member) as content:
                digest = hashlib.file_digest(content, "sha256")  # type: ignore[call-overload]
            members.append((member.filename, digest.digest()))
    return sorted(members)
