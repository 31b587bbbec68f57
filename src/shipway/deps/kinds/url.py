"""An archive or a single file at an address."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from shipway.archives.unpack import is_archive, unpack
from shipway.deps.base import Source, without_host
from shipway.deps.fetching import Fetch, Resolution
from shipway.deps.layout import share
from shipway.net.http import Address, credentials_for
from shipway.project.checks import check_variable
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting
from shipway.system.hashes import digest_of

_PROGRAM_MAGIC = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Url(Source, frozen=True, kw_only=True):
    url: tuple[str, ...]
    """These are `https://`, `http://` or `file://` addresses of one file, and the later ones are fallbacks."""
    sha256: str | None = None
    """The file has to have this SHA-256. Without a hash, the lock pins what it first saw."""
    sha512: str | None = None
    """The file has to have this SHA-512."""
    token: str | None = None
    """This variable holds a bearer token, which only the first address's server gets. A login in the address or in
    `~/.netrc` works too."""
    file_name: str | None = None
    """The file is saved under this name. The default is the end of the address."""
    unpack: bool = True
    """Zip and tar files (plain, gzip, bzip2, xz or zstd) are unpacked, and lose a single top folder. With `false`, an
    archive is put into the dep's folder as it is, like any other file."""

    def check(self) -> None:
        if not self.url or not all(
            re.fullmatch(r"(?i)https?://[^/\s\[\]]+(/.*)?|https?://\[.*|file:/.*", u) for u in self.url
        ):
            raise InvalidSetting("url", "must be an address that starts with https://, http:// or file://. Correct it.")
        for key, value, length in (("sha256", self.sha256, 64), ("sha512", self.sha512, 128)):
            if value is not None and not re.fullmatch(f"[0-9a-fA-F]{{{length}}}", value):
                raise InvalidSetting(key, f"must be {length} hexadecimal digits. Correct it, or leave it to the lock.")
        check_variable("token", self.token)
        if not re.fullmatch(r"[^/\\:]*[^/\\:.][^/\\:]*", self._name):
            raise InvalidSetting("file-name", "is needed, since the address does not end in a file's name. Add it.")

    @property
    def _name(self) -> str:
        return self.file_name or unquote(re.split("[?#]", self.url[0])[0].rpartition("/")[2])

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,) if self.token else ()

    @property
    def identity(self) -> str:
        # A query may choose the file, but may also be a signature.
        query = self.url[0].partition("?")[2]
        path = self._name if self.url[0].startswith("file:") else without_host(self.url[0])
        words = ["url", path + (f"?{digest_of(query)[:8]}" if query else "")]
        words += [f"as {self.file_name}"] if self.file_name else []
        words += [
            f"{key}:{value[:16].lower()}" for key, value in (("sha256", self.sha256), ("sha512", self.sha512)) if value
        ]
        return " ".join(words)

    @property
    def stated(self) -> Resolution | None:
        if self.sha256 and not self.sha512:
            return Resolution([PinnedFile(name=self._name, sha256=self.sha256.lower())])
        return None

    def resolve(self, fetch: Fetch, platform: Platform | None) -> Resolution:
        with self.explaining_refusals(fetch):
            addresses = self._addresses()
            file = fetch.download_unpinned(
                addresses, self._name, sha256=self.sha256, sha512=self.sha512, may_change=True
            )
        return Resolution([file])

    def locate(self, fetch: Fetch, pin: Pin, file: PinnedFile) -> Sequence[Address]:
        return self._addresses()

    def lay_out(self, fetch: Fetch, pin: Pin, gathered: Mapping[str, Path], folder: Path, root: Path) -> None:
        for name, path in gathered.items():
            if self.unpack and is_archive(name):
                unpack(path, folder, name=name)
                continue
            with path.open("rb") as file:
                is_program = file.read(4).startswith(_PROGRAM_MAGIC)
            if is_program:
                shutil.copyfile(path, folder / name)
                (folder / name).chmod(0o755)
            else:
                share(path, folder / name)

    def _addresses(self) -> list[Address]:
        """Return the addresses to try. Only those on the first address's server get the token."""
        token = os.environ.get(self.token or "")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return [credentials_for(url, self.url[0], headers) for url in self.url]
