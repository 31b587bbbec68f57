"""Spell and compare versions: Python's, such as 1.2.0rc1, and build numbers, such as b6123."""

import re

from packaging.version import InvalidVersion, Version

from shipway.errors import UsageError

VERSION_PATTERN = r"(?<![\w.])[vV]?(\d+(?:\.\d+)+(?:[\w.+~-]*\w)?(?: (?:rc|RC|alpha|beta|dev|pre)[ .]?\d*\b)?)"
"""A pattern that finds a dotted version in a text. Its one group is what `parse` takes."""

_BUILD_NUMBER = re.compile(r"(?:b|r|build-?)(\d+(?:\.dev\d+)?)")


def parse(text: str) -> str | None:
    """The version in Shipway's spelling, or None if the text is none. It takes Debian's and Maven's spellings too."""
    if is_build_number(text):
        return text
    text = re.sub(r"[~ ](?=[A-Za-z])", "-", text.strip())
    try:
        return str(Version(re.sub(r"(?i)-SNAPSHOT$", ".dev0", text)))
    except InvalidVersion:
        return None


def normalise(text: str, what: str) -> str:
    if (version := parse(text)) is None:
        raise UsageError(f"{what} is {text!r}. Write it like 1.2.0, 1.2.0rc1, 1.2.0.dev20260101 or b6123.")
    return version


def is_build_number(version: str) -> bool:
    return _BUILD_NUMBER.fullmatch(version) is not None


def ordered(version: str) -> Version:
    """The version as a key for comparing. A build number counts as its number."""
    found = _BUILD_NUMBER.fullmatch(version)
    return Version(found[1] if found else version)


def is_prerelease(version: str) -> bool:
    return ordered(version).is_prerelease


def is_newer(version: str, other: str) -> bool:
    """Whether `version` is newer than `other`. A build number is neither newer nor older than a dotted version."""
    return is_build_number(version) == is_build_number(other) and ordered(version) > ordered(other)


def numeric(version: str) -> str:
    """The version as CMake's project() takes it: up to four numbers."""
    return ".".join(map(str, ordered(version).release[:4]))


def version_within(name: str) -> str | None:
    """The version at the end of a name such as v1.2.0, release-1.2.0 or mylib/v1.2.0rc1."""
    if re.fullmatch(r"\d+", name):  # A bare number is more likely a date.
        return None
    found = re.search(r"(?<![\d.])\d+\.\d.*", name)
    return parse(name) or (parse(found[0]) if found else None)
