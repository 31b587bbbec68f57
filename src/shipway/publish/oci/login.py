"""Find the user and password for a registry: in variables, or where the container engines keep them."""

import base64
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from shipway.errors import ShipwayError
from shipway.system import process

Login = Callable[[], tuple[str, str]]
"""Returns a user and a password. It is called only when a registry asks, since a helper may use the network."""


class _Entry(msgspec.Struct):
    auth: str = ""


class _AuthFile(msgspec.Struct, rename="camel"):
    auths: dict[str, _Entry] = {}
    cred_helpers: dict[str, str] = {}
    creds_store: str = ""


class _HelperLogin(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


def find_login(url: str, name: str, user: str | None, variable: str | None) -> Login:
    """Find a registry's login. A named `variable` has no fallback, so another registry's password is never tried."""
    if password := os.environ.get(variable or "REGISTRY_PASSWORD", "").strip():
        # Registries that take a token as the password mostly ignore the user's name.
        return lambda: (user or os.environ.get("REGISTRY_USERNAME") or "shipway", password)
    if variable:
        raise ShipwayError(f"the credentials are missing: {variable} is not set. Put the token or password in it.")
    for file in _auth_files():
        if login := _stored(file, f"{urlsplit(url).netloc.lower()}/{name}"):
            return login
    raise ShipwayError(
        "the credentials are missing. Set REGISTRY_USERNAME and REGISTRY_PASSWORD, or log in with a container engine; "
        "any value will do for a registry that asks for none."
    )


def _auth_files() -> Iterator[Path]:
    variables = os.environ
    if chosen := variables.get("REGISTRY_AUTH_FILE"):
        yield Path(chosen)
        return
    if runtime := variables.get("XDG_RUNTIME_DIR"):
        yield Path(runtime, "containers/auth.json")
    elif hasattr(os, "getuid"):
        yield Path(f"/run/containers/{os.getuid()}/auth.json")
    yield Path(variables.get("XDG_CONFIG_HOME") or Path.home() / ".config", "containers/auth.json")
    yield Path(variables.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")


def _stored(file: Path, repository: str) -> Login | None:
    """Find a login in an engine's auth file. Podman keeps them by host or by path, and the longest match counts."""
    try:
        stored, host = msgspec.json.decode(file.read_bytes(), type=_AuthFile), repository.partition("/")[0]
        if helper := stored.cred_helpers.get(host):
            return functools.partial(_ask_helper, helper, host)
        # Docker's older entries are addresses, of which only the host counts.
        keys = {re.sub(r"^https?://([^/]+).*", r"\1", key).lower(): key for key in stored.auths}
        if not (fitting := [scope for scope in keys if f"{repository}/".startswith(f"{scope}/")]):
            return None
        key = keys[max(fitting, key=len)]
        user, _, password = base64.b64decode(stored.auths[key].auth).decode().partition(":")
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except (OSError, ValueError, msgspec.DecodeError):
        # The parser's own message may quote a password.
        raise ShipwayError(f"{file} is not a container engine's auth file. Log in again, or remove it.") from None
    if password:
        return lambda: (user, password)
    return functools.partial(_ask_helper, stored.creds_store, key) if stored.creds_store else None


def _ask_helper(name: str, server: str) -> tuple[str, str]:
    result = process.capture([f"docker-credential-{name}", "get"], cwd=Path.home(), text=server)
    try:
        kept = msgspec.json.decode(result.output, type=_HelperLogin)
    except (msgspec.DecodeError, UnicodeError):
        raise ShipwayError(f"docker-credential-{name} gave no login for {server}. Log in again.") from None
    return kept.username, kept.secret
