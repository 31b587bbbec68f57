"""Spell a package's id and version as NuGet does."""

import re

from packaging.version import Version

from shipway.errors import ShipwayError

ID_RULE = "Use up to 100 letters, digits and underscores, with single dots or dashes between them."

_STAGES = {"a": "alpha", "b": "beta", "rc": "rc"}
_LARGEST_NUMBER = 2**31 - 1


def is_id(text: str) -> bool:
    return len(text) <= 100 and re.fullmatch(r"\w+([.-]\w+)*", text, re.ASCII) is not None


def with_rid(own: str, rid: str) -> str:
    """Add the runtime ID to a package id that lacks it, as all platforms share one feed and one version."""
    return own if f".{rid}." in f".{own.lower()}." else f"{own}.{rid}"


def nuget_version(text: str) -> str:
    """Turn a Python version into NuGet's normalised spelling, which feeds and file names use."""
    version = Version(text)
    numbers = [*version.release, 0, 0][: max(len(version.release), 3)]
    labels = [(_STAGES[version.pre[0]], version.pre[1])] if version.pre else []
    if version.post is not None and version.pre:
        labels.append(("post", version.post))
    elif version.post is not None:
        # A post release becomes a fourth number, because a label would sort it before the release that it follows.
        numbers.append(version.post)
    if version.dev is not None:
        labels = _just_before(labels, version.dev)
    if version.epoch or version.post == 0 or len(numbers) > 4 or max(numbers) > _LARGEST_NUMBER:
        raise ShipwayError(
            f"NuGet has no spelling for the version {text}. Use one like 1.2.0, 1.2.0rc1 or 1.2.0.post1."
        )
    release = ".".join(map(str, numbers[:3] if numbers[3:] == [0] else numbers))
    label = ".".join(f"{word}.{number}" for word, number in labels)
    return release + (f"-{label}" if label else "") + (f"+{version.local}" if version.local else "")


def _just_before(labels: list[tuple[str, int]], dev: int) -> list[tuple[str, int]]:
    """The labels of a dev version. SemVer sorts a longer label later, a number before a word, and words by letter."""
    if not labels:
        return [("0.dev", dev)]
    *earlier, (word, number) = labels
    return [*earlier, (word, number - 1), ("rev", dev)] if number else [*earlier, (f"{word[0]}.dev", dev)]
