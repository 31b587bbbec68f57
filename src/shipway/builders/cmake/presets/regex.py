"""Match CMake's regular expressions, by translating them into Python's.

The dialect works on bytes. It has no counted or lazy repeats and no classes such as \\d: a backslash
makes the next byte literal, and is itself literal between brackets.
"""

import re
from functools import lru_cache

from shipway.builders.cmake.presets.mistakes import Mistake, excerpt

_MAX_GROUPS = 31
_REPEATS = ("*", "+", "?")


def search(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(_bytewise(text)) is not None


def _bytewise(text: str) -> str:
    """The text with one character for each of its bytes, up to the NUL that ends a string for CMake."""
    return text.partition("\0")[0].encode("utf-8", "surrogateescape").decode("latin-1")


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    translator = _Translator(_bytewise(pattern))
    try:
        translated, _ = translator.alternatives()
        if translator.peek():
            raise ValueError("a ) closes nothing")
    except ValueError as error:
        cause = f'has the regular expression "{excerpt(pattern)}", in which {error}'
        raise Mistake(cause, "Correct it, or put a backslash before a character that stands for itself.") from None
    return re.compile(translated, re.DOTALL)


class _Translator:
    """A parser of CMake's dialect. Each rule returns its translation, and whether that always consumes a byte."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0
        self.groups = 0

    def peek(self) -> str:
        return self.pattern[self.at : self.at + 1]

    def take(self) -> str:
        character = self.peek()
        self.at += 1
        return character

    def alternatives(self) -> tuple[str, bool]:
        branches = [self._sequence()]
        while self.peek() == "|":
            self.take()
            branches.append(self._sequence())
        return "|".join(text for text, _ in branches), all(consumes for _, consumes in branches)

    def _sequence(self) -> tuple[str, bool]:
        pieces = []
        while self.peek() not in ("", "|", ")"):
            pieces.append(self._repeated())
        return "".join(text for text, _ in pieces), any(consumes for _, consumes in pieces)

    def _repeated(self) -> tuple[str, bool]:
        text, consumes = self._single()
        if self.peek() not in _REPEATS:
            return text, consumes
        repeat = self.take()
        if repeat != "?" and not consumes:
            raise ValueError(f"{repeat} repeats something that can be empty")
        if self.peek() in _REPEATS:
            raise ValueError(f"{self.peek()} follows {repeat}")
        return f"(?:{text}){repeat}", repeat == "+"

    def _single(self) -> tuple[str, bool]:
        match character := self.take():
            case "^":
                return r"\A", False
            case "$":
                return r"\Z", False
            case ".":
                return ".", True
            case "[":
                return self._set(), True
            case "(":
                return self._group()
            case "*" | "+" | "?":
                raise ValueError(f"{character} has nothing to repeat")
            case "\\":
                if not self.peek():
                    raise ValueError("a backslash comes last")
                character = self.take()
        return re.escape(character), True

    def _group(self) -> tuple[str, bool]:
        self.groups += 1
        if self.groups > _MAX_GROUPS:
            raise ValueError(f"there are more than {_MAX_GROUPS} groups")
        text, consumes = self.alternatives()
        if self.take() != ")":
            raise ValueError("a ( is never closed")
        return f"(?:{text})", consumes

    def _set(self) -> str:
        negation = self.take() if self.peek() == "^" else ""
        members = [ord(self.take())] if self.peek() in ("]", "-") else []
        while (character := self.take()) != "]":
            if not character:
                raise ValueError("a [ is never closed")
            if character == "-" and self.peek() not in ("", "]"):
                first, last = members[-1], ord(self.take())
                if first > last:
                    raise ValueError("a range runs backwards")
                members.extend(range(first, last + 1))
            else:
                members.append(ord(character))
        return f"[{negation}" + "".join(f"\\x{member:02x}" for member in sorted(set(members))) + "]"
