"""The `pypi` kind: a Python package index."""

import configparser
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from shipway.errors import ShipwayError
from shipway.formats.manifest import Item
from shipway.net.http import login_for
from shipway.publish.base import CiAccess, Difference, Release, Upload, state_of
from shipway.publish.identity import has_identity
from shipway.publish.pypi.attestations import IDENTITY_VARIABLE, attest
from shipway.publish.pypi.index import Index
from shipway.publish.pypi.metadata import read_distribution, refusals
from shipway.publish.pypi.trusted_publishing import TOKEN_USER, TrustedPublishing
from shipway.publish.server import PackageIndex, check_url, checked_url, distinct

PUBLIC_SIZE_LIMIT = 100 * 2**20


class PyPi(PackageIndex, frozen=True, kw_only=True, tag="pypi"):
    password_variable: ClassVar[str | None] = "TWINE_PASSWORD"
    usual_kinds: ClassVar[tuple[str, ...]] = ("wheel", "sdist")

    index_url: str | None = None
    """pip finds the files at this address. It is known for PyPI and TestPyPI, and is otherwise the upload address with
    `/simple/`, as on pypiserver and Gitea."""
    attestations: bool | None = None
    """By default, PyPI and TestPyPI get PEP 740 attestations under trusted publishing, where the job can sign; on
    GitLab that needs `SIGSTORE_ID_TOKEN` with `aud: sigstore`. With true, any index gets them and a job that cannot
    sign publishes nothing. With false, none are sent."""

    def check(self) -> None:
        super().check()
        check_url("index-url", self.index_url)

    @property
    def usual_size_limit(self) -> int | None:
        try:
            return PUBLIC_SIZE_LIMIT if self.destination().is_public else None
        except ShipwayError:  # `check_access` reports it.
            return None

    def ci_access(self, *, has_identity_tokens: bool) -> CiAccess:
        if has_identity_tokens and not self.token and not self.url:
            return CiAccess(permissions=("id-token",))
        return super().ci_access(has_identity_tokens=has_identity_tokens)

    def destination(self) -> Index:
        from twine import repository

        sections = _pypirc()
        if url := self.url or os.environ.get("TWINE_REPOSITORY_URL"):
            checked_url(url, "TWINE_REPOSITORY_URL")
            fitting = (each for each in sections.values() if each.get("repository", "").rstrip("/") == url.rstrip("/"))
            section = next(fitting, {})
        else:
            name = os.environ.get("TWINE_REPOSITORY") or "pypi"
            section = sections.get(name, {})
            if not section.get("repository"):
                raise ShipwayError(
                    f"TWINE_REPOSITORY is {name}, which .pypirc has no address for. Add it, or set `url`."
                )
            url = checked_url(section["repository"], f"The repository of [{name}] in .pypirc")
        public = {
            urlsplit(repository.WAREHOUSE).hostname: repository.WAREHOUSE_WEB,
            urlsplit(repository.TEST_WAREHOUSE).hostname: repository.TEST_WAREHOUSE,
        }.get(urlsplit(url).hostname)
        simple = self.index_url or f"{(public or url).rstrip('/').removesuffix('/legacy')}/simple/"
        password = self.secret("TWINE_PASSWORD", "UV_PUBLISH_TOKEN")
        user = self.user or os.environ.get("TWINE_USERNAME") or section.get("username") or TOKEN_USER
        if not self.token:
            password = password or section.get("password")
        if password:
            # The public index takes tokens only, whoever TWINE_USERNAME names for another index.
            login: tuple[str, str] | None = (TOKEN_USER if public else user, password)
        else:
            login = None if self.token else login_for(url)
        return Index(url, simple, bool(public), login)

    def check_access(self, project: str, root: Path) -> None:
        if not self.destination().login and (self.token or not has_identity()):
            raise ShipwayError(self.no_credentials("Set TWINE_PASSWORD, or use .pypirc or trusted publishing"))

    def problems(self, release: Release, items: Sequence[Item]) -> Iterator[str]:
        try:
            destination = self.destination()
        except ShipwayError:  # `check_access` reports it.
            return
        for item in items:
            yield from refusals(release.file(item), destination.is_public)

    def compare(self, release: Release, items: Sequence[Item]) -> Difference:
        index = self.destination()
        is_trusted = not index.login and not self.token and has_identity()
        credentials = TrustedPublishing(index.upload, index.is_public).credentials if is_trusted else index.credentials
        attests, remarks = self._attests(index, is_trusted)
        missing: list[Item] = []
        # All are signed before the first is sent, since none can be added to a file that is there.
        attestations = functools.cache(lambda: attest(missing, release.root) if attests else {})

        def send(project: str, item: Item) -> None:
            index.send(project, release.file(item), credentials, attestations().get(item.name))

        links = functools.cache(index.links)
        uploads = []
        # pip would try to build an sdist that it finds before the wheels.
        for item in sorted(distinct(items), key=lambda item: item.kind != "wheel"):
            project = read_distribution(release.file(item)).safe_name
            link = links(project).get(item.name)
            state = state_of(link and (link.sha256 or index.download_hash(link)), item.sha256)
            if state == "missing":
                missing.append(item)
            uploads.append(
                Upload(
                    name=item.name,
                    state=state,
                    send=functools.partial(send, project, item),
                    confirm=functools.partial(index.confirm, project, item),
                    late=index.is_public,
                )
            )
        return Difference(uploads=uploads, remarks=remarks if missing else [])

    def _attests(self, index: Index, is_trusted: bool) -> tuple[bool, list[str]]:
        """Return whether to send attestations, and what to tell the user about that."""
        # Signing puts the repository's name in a public log, so a private index gets none unasked.
        if not (index.is_public and is_trusted if self.attestations is None else self.attestations):
            return False, []
        if not is_trusted:
            raise ShipwayError("attestations need trusted publishing. Give no password, or remove `attestations`.")
        if has_identity(IDENTITY_VARIABLE):
            return True, ["each file gets an attestation"]
        lack = f"attestations need {IDENTITY_VARIABLE} among the job's id_tokens, with `aud: sigstore`"
        if self.attestations:
            raise ShipwayError(f"{lack}. Add it, or remove `attestations`.")
        return False, [f"{lack}, so none are sent"]


def _pypirc() -> dict[str, dict[str, str]]:
    from twine import exceptions, utils

    try:
        sections = utils.get_config(utils.DEFAULT_CONFIG_FILE)
    except (configparser.Error, exceptions.TwineException, OSError, UnicodeError):
        # The parser's own message quotes the line, which may hold a token.
        raise ShipwayError(f"{utils.DEFAULT_CONFIG_FILE} cannot be read as an INI file. Correct it.") from None
    return {name: {key: value for key, value in section.items() if value} for name, section in sections.items()}
