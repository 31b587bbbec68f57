"""Find the project's own version in a file that may name others too: a licence's, a tool's, an earlier release's."""

import re
from typing import NoReturn

from shipway.errors import UsageError
from shipway.project.changelog import Entry, entries
from shipway.project.version_text import VERSION_PATTERN, is_newer, normalise, parse

_CHANGELOG_NAME = re.compile(r"(?i)change|news|history|release.?notes|\.(md|rst)$")
_CHANGELOG_TITLE = re.compile(r"(?i)\W*(change ?log|changes|news|history|release (notes|history))\W*")
_COMMENT = re.compile(
    r"""(["'][^"'\n]*["'])|/\*.*?\*/|<!--.*?-->|<\?xml.*?\?>|//[^\n]*|#(?! *define\b)[^\n]*""", re.DOTALL
)
_ABOUT_SOMETHING_ELSE = re.compile(
    r"(?i)spdx|licen[cs]e|copyright|cmake_(minimum_required|policy)|find_package|version_(less|greater|equal)"
)
_LABELLED = re.compile(rf"""(?i)([\w.-]*version[\w-]*)(?:\s*:\s*\w+\s*=)?["'\s:=>(?]*[bu]?["']?{VERSION_PATTERN}""")
_LABEL_OF_SOMETHING_ELSE = re.compile(
    r"(?i)(^|[\W_])(min|minimum|max|required?|abi|api|so|model|schema|format|file|python|cmake|cuda)([\W_]|version|$)"
)
_PART = re.compile(r"""(?i)(\w*?(?<![a-z])(major|minor|patch|micro|revision)\w*)["'\s:=(]+(\d+)(?![\w.])""")
# A name such as FOO_PRERELEASE with a value, or a second string that the compiler joins to the version.
_SUFFIX = re.compile(
    r"""(?i)(suffix|pre_?release|version_?(pre|rc|label)|extra_?version|(?<![a-z])(extra|tweak|status)\b)"""
    r"""[ \t:=>(]+["']?[~.-]?(?!0\b)\w|\d"[ \t]*"[^"\n]"""
)


def version_in(text: str, name: str) -> str:
    """The project's version in the text of the file called `name`. Raises UsageError if it has none, or several."""
    if version := parse(text.strip()):
        return version
    is_changelog = _CHANGELOG_NAME.search(name) or _CHANGELOG_TITLE.fullmatch(text.strip().partition("\n")[0])
    if is_changelog and (found := entries(text)):
        return _newest_entry(found, name)
    without_comments = _COMMENT.sub(lambda comment: comment[1] or "", re.sub(r"""\w+://[^\s"'<>)]*""", "", text))
    code = "\n".join(line for line in without_comments.splitlines() if not _ABOUT_SOMETHING_ELSE.search(line))
    labelled = [each[2] for each in _LABELLED.finditer(code) if not _LABEL_OF_SOMETHING_ELSE.search(each[1])]
    from_parts = [each for each in _from_parts(code) if not any(other.startswith(each) for other in labelled)]
    versions = list(dict.fromkeys(normalise(each, f"The version in {name}") for each in (*labelled, *from_parts)))
    if not versions:
        return parse(code.strip()) or _refuse(name, "has no version that Shipway recognises")
    if len(versions) > 1:
        _refuse(name, f"is ambiguous: it has the versions {', '.join(versions[:5])}")
    if _SUFFIX.search(code) and re.fullmatch(r"[\d.]+", versions[0]):
        _refuse(name, f"is ambiguous: it has the version {versions[0]}, and a suffix apart from it")
    return versions[0]


def _refuse(name: str, problem: str) -> NoReturn:
    raise UsageError(f"{name} {problem}. Set version.pattern to a regular expression with one group around yours.")


def _newest_entry(found: list[Entry], name: str) -> str:
    first, *others = found
    version = normalise(first.version, f"The version in {name}")
    if re.search(r"(?i)unreleased|not yet released|\bTBD\b", first.title):
        _refuse(name, f"is ambiguous: its first entry, {version}, is marked as not released")
    if newer := next((other for each in others if (other := parse(each.version)) and is_newer(other, version)), None):
        _refuse(name, f"is ambiguous: its first entry is {version}, and its newest {newer}")
    return version


def _from_parts(code: str) -> list[str]:
    """The versions that macros such as X_VERSION_MAJOR make up. Each needs all three numbers."""
    numbers: dict[str, list[str]] = {"major": [], "minor": [], "patch": []}
    for label, part, number in _PART.findall(code):
        if not _LABEL_OF_SOMETHING_ELSE.search(label):
            numbers.get(part.lower(), numbers["patch"]).append(number)
    return [".".join(each) for each in zip(*numbers.values(), strict=False)]
