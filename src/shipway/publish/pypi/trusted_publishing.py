"""Trusted publishing: trade the CI job's identity for a short-lived token of the index.

twine's own does this for the public indexes only, and without Shipway's certificates and timeout.
"""

import json
import os
import re
import time
from urllib.parse import quote, urljoin

from shipway.errors import ShipwayError
from shipway.net.http import Address, HttpError, basic_login, redact, with_retries
from shipway.net.upload import Response, send_once, send_request

TOKEN_USER = "__token__"

_GITHUB = ("ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
_PUBLIC_AUDIENCES = ("pypi", "testpypi")
_RENEW_AFTER_SECONDS = 600  # A token lasts 900.


def has_identity() -> bool:
    is_gitlab = bool(os.environ.get("GITLAB_CI")) and any(name.endswith("_ID_TOKEN") for name in os.environ)
    return is_gitlab or all(map(os.environ.get, _GITHUB))


class TrustedPublishing:
    """A source of short-lived tokens. It gets none until asked, since that creates a pending publisher's project."""

    def __init__(self, url: str, is_public: bool) -> None:
        self._base = urljoin(url, "/_/oidc/")
        self._token, self._since = "", 0.0
        response = send_request("GET", Address(f"{self._base}audience"), allow=(400, 401, 403, 404))
        if response.status >= 400:
            raise ShipwayError(f"{redact(url)} offers no trusted publishing. Put a token in TWINE_PASSWORD.")
        self._audience = _text(response, "audience")
        if self._audience in _PUBLIC_AUDIENCES and not is_public:
            raise ShipwayError(
                f"{redact(url)} asks for an identity that the public index would accept. Put a token in TWINE_PASSWORD."
            )

    def credentials(self) -> dict[str, str]:
        if not self._token or time.monotonic() - self._since > _RENEW_AFTER_SECONDS:
            self._token, self._since = with_retries(self._mint), time.monotonic()
        return basic_login(TOKEN_USER, self._token)

    def _mint(self) -> str:
        # The index takes each identity token once, so every attempt starts with a new one.
        identity = self._identity()
        try:
            response = send_once(
                "POST",
                Address(f"{self._base}mint-token"),
                headers={"Content-Type": "application/json"},
                body=json.dumps({"token": identity}).encode(),
                hide=[identity],
            )
        except HttpError as error:
            if error.status != 422:
                raise
            raise ShipwayError(f"{error} This workflow must be a trusted publisher of the project there.") from None
        return _text(response, "token")

    def _identity(self) -> str:
        url, token = map(os.environ.get, _GITHUB)
        if url and token:
            url += f"{'&' if '?' in url else '?'}audience={quote(self._audience)}"
            return _text(send_once("GET", Address(url, {"Authorization": f"Bearer {token}"})), "value")
        variable = re.sub(r"\W|^\d", "_", self._audience).upper() + "_ID_TOKEN"
        if not os.environ.get(variable):
            raise ShipwayError(f"{variable} is not set. Add it to the job's id_tokens, with `aud: {self._audience}`.")
        return os.environ[variable]


def _text(response: Response, key: str) -> str:
    document = response.json()
    if isinstance(document, dict) and isinstance(value := document.get(key), str) and value:
        return value
    raise ShipwayError(f"{response.where} sent no `{key}` for trusted publishing. Put a token in TWINE_PASSWORD.")
