"""Tell which variables hold secrets, and mask their values in what Shipway shows or stores."""

import base64
import fnmatch
import functools
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

MASK = "***"
# A shorter value, such as 1 or false, is a switch. Masking it would only garble the output.
_SHORTEST_MASKED = 6

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(TOKEN(?!I[SZ])|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)\w*|\w*(KEYS?|PASS|PWD)"
    r"|PASSCODE|PSW|PW|PAT|O?AUTH|AUTHORIZATION|BEARER|CREDS|COOKIE|DSN|JWT|SAS|WEBHOOK"
)
_ORDINARY_WORD = re.compile(r"(MON|DON|TUR|TURN|HOC|JOC|HOT)KEYS?|(ASK|BY|COM|MULTI)PASS|OLDPWD")
_NUMBER_OF_TOKENS = re.compile(r"(MAX|MIN|NUM)\w*TOKENS")
# The working folder, the socket of an SSH agent, and the names of git settings, without which git does not start.
_HARMLESS = re.compile(r"PWD|SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+|XDG_\w+")
# These belong to a login although no word says so.
_LOGIN_PARTS = ("TWINE_*", "UV_PUBLISH_*", "UV_INDEX_*_USERNAME", "MAVEN_USERNAME", "MAVEN_GPG_*", "VSS_NUGET_*")
_LOGIN_PARTS_PATTERN = re.compile("|".join(map(fnmatch.translate, (*_LOGIN_PARTS, "SYSTEM_OIDCREQUESTURI"))), re.I)
# A long user name without a password is a token.
_PASSWORD_IN_ADDRESS = re.compile(r"://(?:[^/\s:@]*:|(?=[^/\s:@]{16}))([^/\s]+)@")

_declared: set[str] = set()


@functools.cache
def marks_a_secret(name: str) -> bool:
    """Whether a word in the variable's name says so: NPM_TOKEN, PGPASSWORD, ORG_GRADLE_PROJECT_signingKey."""
    if _HARMLESS.fullmatch(name):
        return False
    words = [word.upper() for word in _WORD.findall(name)]
    if "CONNECTIONSTRING" in (joined := "".join(words)):
        return True
    marks = [word for word in words if _SECRET_WORD.fullmatch(word) and not _ORDINARY_WORD.fullmatch(word)]
    return bool(marks) and not (marks == ["TOKENS"] and _NUMBER_OF_TOKENS.search(joined))


def is_withheld(name: str) -> bool:
    """Whether the variable reaches only the steps that are granted it, even if the settings do not name it."""
    return marks_a_secret(name) or _LOGIN_PARTS_PATTERN.match(name) is not None


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a program that runs outside any step, and may run a project's or a dependency's code."""
    return {name: value for name, value in environment.items() if not is_withheld(name) and name not in _declared}


def declare(names: Iterable[str]) -> None:
    """Set the variables that the open project's settings name as tokens or credentials."""
    _declared.clear()
    _declared.update(name.upper() if os.name == "nt" else name for name in names)


def declared() -> frozenset[str]:
    return frozenset(_declared)


def masks_for(*environments: Mapping[str, str]) -> dict[str, str]:
    """Each text that would give away a secret of Shipway's own environment or of these, with what replaces it."""
    variables = (variable for environment in (os.environ, *environments) for variable in environment.items())
    values = {secret for name, value in variables for secret in _secrets_in(name, value)}
    return {spelling: MASK for value in values for spelling in _spellings(value)}


def masked(text: str, *environments: Mapping[str, str]) -> str:
    masks = masks_for(*environments)
    return re.sub(_any_of(masks), MASK, text) if masks else text


def _secrets_in(name: str, value: str) -> Iterator[str]:
    # The path of a key file is no secret, and may well be the start of every other path.
    if (marks_a_secret(name) or name in _declared) and not (os.path.isabs(value) and os.path.lexists(value)):  # noqa: PTH117
        # Each line is masked by itself, since tools indent or prefix what they print.
        yield from (line.strip() for line in value.splitlines())
    for password in _PASSWORD_IN_ADDRESS.findall(value):
        yield from (password, unquote(password))


@functools.cache
def _spellings(secret: str) -> frozenset[str]:
    """The secret as it is, and as a shell's trace, a URL, XML, JSON and an HTTP login write it."""
    if len(secret) < _SHORTEST_MASKED:
        return frozenset()
    import html

    content = os.fsencode(secret)
    found = {secret, secret.replace("'", "'\\''"), secret.replace("'", "'\"'\"'"), quote(content, safe="")}
    found |= {json.dumps(secret)[1:-1], html.escape(secret), html.escape(secret, quote=False)}
    # Base64 works in groups of three bytes, and what comes before the secret decides where they start.
    for start in range(3):
        whole_groups = content[start:][: (len(content) - start) // 3 * 3]
        found.add(base64.b64encode(whole_groups).decode())
    return frozenset(each for each in found if len(each) >= _SHORTEST_MASKED)


def _any_of(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def without_logins(text: str) -> str:
    """Take the user and the password out of each address."""
    return re.sub(r"://[^/\s]*@", "://", text)
