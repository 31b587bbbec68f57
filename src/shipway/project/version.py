"""Decide the project's version."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from shipway.errors import UsageError, suggest
from shipway.project.cmake_lists import project_version
from shipway.project.schema import InvalidSetting, Table
from shipway.project.setup_script import SetupScript
from shipway.project.toml import read_text, read_toml
from shipway.project.version_file import version_in
from shipway.project.version_tags import Tags
from shipway.project.version_text import is_build_number, normalise, ordered, parse
from shipway.system import git

UNKNOWN = "0.0.0"

_IN_TEXT = r"(\d+\.\d+[\w.+-]*)"
_IS_SHALLOW = ("rev-parse", "--is-shallow-repository")
_SHALLOW_CLONE_MESSAGE = (
    "This clone is shallow, so the git tags that decide the version may be missing. "
    "Run `git fetch --tags --unshallow` (in CI, check out with a fetch depth of 0), or give `release` a --version."
)
_NO_TAGS_MESSAGE = (
    "This clone was made with --no-tags, and git tags decide the version. "
    "Run `git fetch --tags`, or give `release` a --version."
)


def _check_pattern(key: str, pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise InvalidSetting(key, f"is not a regular expression: {error}. Correct it.") from None
    if groups != 1:
        raise InvalidSetting(key, "needs exactly one group. Put parentheses around the version.")


class VersionFile(Table, frozen=True, kw_only=True):
    file: str
    """This file states the version."""
    pattern: str | None = None
    """This regular expression has one group around the version. It is needed only where the file is ambiguous."""

    def __post_init__(self) -> None:
        if self.pattern is not None:
            _check_pattern("pattern", self.pattern)


class VersionTag(Table, frozen=True, kw_only=True):
    tag: str
    """The version comes from the git tags that match this regular expression, which has one group around the
    version."""

    def __post_init__(self) -> None:
        _check_pattern("tag", self.tag)


class VersionDep(Table, frozen=True, kw_only=True):
    dep: str
    """The `ref` of this git dep holds the version."""
    pattern: str = _IN_TEXT
    """This regular expression has one group around the version in that `ref`."""

    def __post_init__(self) -> None:
        _check_pattern("pattern", self.pattern)


VersionSetting = str | VersionFile | VersionTag | VersionDep


@dataclass(frozen=True)
class Found:
    version: str
    """The version in Python's spelling."""
    is_guess: bool = False
    """Whether nothing stated the version. A binding that works out its own then keeps that."""
    doubt: str | None = None
    """A warning, with its remedy, that a complete clone might give another version."""


def find_version(
    setting: VersionSetting | None, tags: Tags, source: Path, bindings: Iterable[Path], refs: Mapping[str, str]
) -> Found:
    """Decide the version. `bindings` are the Python packages' folders, and `refs` the git deps' refs by name."""
    if isinstance(setting, str):
        return Found(normalise(setting, "The version in the settings"))
    if isinstance(setting, VersionFile):
        return Found(_from_file(tags.root, setting))
    if isinstance(setting, VersionDep):
        return Found(_from_dep(setting, refs))
    if not setting:
        for binding in bindings:
            path = binding / "pyproject.toml"
            if path.is_file() and (static := read_toml(path).get("project", {}).get("version")):
                return Found(normalise(str(static), f"The version in {path}"))
            # 0.0.0 is what projects write there when a tag is to decide.
            if (static := parse(SetupScript(binding).version or "")) and static != UNKNOWN:
                return Found(static)
    if tagged := _from_tags(tags):
        return tagged
    doubt = _why_tags_may_be_missing(tags.root) if tags.commit else None
    if setting and not doubt:
        raise UsageError(f"No git tag before this commit matches {setting.tag}. Tag a commit, or correct version.tag.")
    return Found(project_version(source) or UNKNOWN, is_guess=True, doubt=doubt)


def _from_file(root: Path, setting: VersionFile) -> str:
    path = root / setting.file
    if not path.is_file():
        raise UsageError(f"The version file {setting.file} does not exist. Correct version.file in the settings.")
    if setting.pattern is None:
        return version_in(read_text(path), setting.file)
    match = re.search(setting.pattern, read_text(path), re.MULTILINE)
    if not match:
        raise UsageError(f"{setting.file} has nothing that matches {setting.pattern}. Correct version.pattern.")
    return normalise(match[1] or "", f"The version in {setting.file}")


def _from_dep(setting: VersionDep, refs: Mapping[str, str]) -> str:
    if setting.dep not in refs:
        remedy = suggest(setting.dep, refs) if refs else "Add a dep with `git` and `ref`."
        raise UsageError(f"version.dep names {setting.dep}, which is not a git dep. {remedy}")
    if setting.pattern == _IN_TEXT and is_build_number(refs[setting.dep]):
        return refs[setting.dep]
    match = re.search(setting.pattern, refs[setting.dep])
    if not match or not match[1]:
        raise UsageError(
            f"The ref of {setting.dep} is {refs[setting.dep]}, which holds no version. "
            "Set it to a tag such as v1.2.0, or give the version with `--set version=1.2.0`."
        )
    return normalise(match[1], f"The version in the ref of {setting.dep}")


def _from_tags(tags: Tags) -> Found | None:
    """The version of the commit's own tag, else a dev version of the release after the highest tag that it contains."""
    if own := tags.own_version():
        return Found(own)
    if (highest := tags.highest()) is None:
        return None
    root, (tag, last) = tags.root, highest
    since = (git.ask(root, "rev-list", "--parents", f"refs/tags/{tag}..{tags.commit}") or "").splitlines()
    # Where a shallow clone is cut off, a commit seems to have no parent.
    is_cut = any(" " not in line for line in since) and git.ask(root, *_IS_SHALLOW) == "true"
    return Found(_dev_version_after(last, len(since)), doubt=_SHALLOW_CLONE_MESSAGE if is_cut else None)


def _dev_version_after(version: str, distance: int) -> str:
    last = ordered(version)
    if is_build_number(version):
        return f"{version.rstrip('0123456789')}{last.major + 1}.dev{distance}"
    if last.dev is not None:
        return f"{last.public.rpartition('.dev')[0]}.dev{last.dev + distance}"
    if last.pre:
        return f"{last.base_version}{last.pre[0]}{last.pre[1] + 1}.dev{distance}"
    return f"{last.major}.{last.minor}.{last.micro + 1}.dev{distance}"


def _why_tags_may_be_missing(root: Path) -> str | None:
    """Why this clone may lack a tag that its origin has."""
    shallow = git.ask(root, *_IS_SHALLOW)
    if shallow == "true":
        return _SHALLOW_CLONE_MESSAGE
    if shallow and git.ask(root, "config", "remote.origin.tagOpt") == "--no-tags" and not git.ask(root, "tag"):
        return _NO_TAGS_MESSAGE
    return None
