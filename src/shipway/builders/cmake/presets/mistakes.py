"""A mistake in a presets file, which learns its key path and file on the way up to the user."""

from typing import Self

from shipway.errors import UsageError


class Mistake(Exception):
    """An error in a presets file. `cause` continues a sentence that starts with the key path: "is not a field"."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
        self.keys: tuple[str | int, ...] = ()

    def under(self, *keys: str | int) -> Self:
        self.keys = (*keys, *self.keys)
        return self

    def in_file(self, label: str, owner: str = "") -> UsageError:
        place = "".join(f"[{key}]" if isinstance(key, int) else "." + (key or '""') for key in self.keys)
        subject = place.removeprefix(".") or "the top level"
        return UsageError(f"{label}: {subject}{f' ({owner})' if owner else ''} {self.cause}. {self.remedy}")


def excerpt(text: str) -> str:
    """Enough of a value to recognise it, on one line."""
    shown = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text[:60])
    return f"{shown}..." if len(text) > 60 else shown
