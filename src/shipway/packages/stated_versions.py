"""What the kinds of package share for reading the version back from an artifact."""

import re
import tarfile
import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import NamedTuple

from shipway.project.version_text import parse


class StatedVersion(NamedTuple):
    """One place in an artifact that has to state the release's version."""

    place: str
    stated: str | None
    expected: str
    """The release's version, spelled as that place would spell it."""


def members_of(file: Path, pattern: str) -> dict[str, bytes]:
    """Read the files in a zip or a tar whose whole paths match the regular expression."""
    if file.name.endswith((".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")):
        with tarfile.open(file) as tar:
            chosen = (member for member in tar if member.isfile() and re.fullmatch(pattern, member.name))
            return {member.name: stream.read() for member in chosen if (stream := tar.extractfile(member))}
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if re.fullmatch(pattern, name)}


def stated_in_name(file: Path, expected: str) -> StatedVersion:
    """Read the version in a file's name, without the classifier or platform that may follow it."""
    qualifier = r"-(?:(?:alpha|beta|rc|sp|dev)\d+|SNAPSHOT)"
    if re.search(rf"-{re.escape(expected)}(?!{qualifier})(-.+)?$", file.stem):
        return StatedVersion("its name", expected, expected)
    found = re.search(rf"-(\d+\.[\w.+]+(?:{qualifier})*)", file.stem)
    return StatedVersion("its name", found[1] if found else None, expected)


def mail_header(content: bytes, name: str) -> str:
    return str(BytesHeaderParser().parsebytes(content).get(name, "")).strip()


def first_match(pattern: str, content: bytes) -> str | None:
    found = re.search(pattern, content.decode(errors="replace"))
    return found[1] if found else None


def normalised(stated: str | None) -> str | None:
    return parse(stated or "") or stated
