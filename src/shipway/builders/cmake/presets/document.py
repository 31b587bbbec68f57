"""Turn the bytes of a presets file into JSON values, accepting and refusing what CMake does."""

import codecs
import json
import re
from itertools import accumulate
from typing import Any, NoReturn

from shipway.builders.cmake.presets.limits import MAX_JSON_DEPTH
from shipway.builders.cmake.presets.mistakes import excerpt
from shipway.errors import UsageError

_STRING = r'"((?:[^"\\]++|\\.)*+)("?)'
_NOT_BRACKETS = re.compile(rf'(?:{_STRING}|[^"\[\]{{}}]++)++', re.DOTALL)
_ESCAPE = r"\\(?:u([dD][89abAB][0-9a-fA-F]{2})\\u([0-9a-fA-F]{4})|u(?![dD][89abAB])([0-9a-fA-F]{4})|(.))"
_ESCAPED = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# CMake reads a lone minus sign as zero.
_LITERALS = {"true": True, "false": False, "null": None, "-": 0.0}


def parse(content: bytes, label: str) -> Any:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise UsageError(f"{label}:1:1: the file is UTF-16 or binary, which CMake cannot read. Save it as UTF-8.")
    # CMake passes on bytes that are not UTF-8, and surrogate escapes do the same.
    text = content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape")
    if _is_shallow(text) and "\\ud" not in text and "\\uD" not in text:
        try:
            return json.loads(text, strict=False, object_pairs_hook=_without_duplicates, parse_constant=_no_constant)
        except ValueError:
            pass
    return _Parser(text, label).document()


def _is_shallow(text: str) -> bool:
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
    return max(accumulate(steps), default=0) <= MAX_JSON_DEPTH


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError
    return members


def _no_constant(name: str) -> NoReturn:
    raise ValueError(name)


class _Parser:
    """A JSON parser that is slower than `json`, but says where and why a file is wrong, and takes CMake's numbers."""

    def __init__(self, text: str, label: str) -> None:
        self.text = text
        self.label = label
        self.at = 0
        self.space = re.compile(r"[ \t\r\n]*+(.?)", re.DOTALL)
        self.string = re.compile(_STRING, re.DOTALL)
        self.escape = re.compile(_ESCAPE, re.DOTALL)
        self.scalar = re.compile(r"true|false|null|[-+0-9][0-9]*(?:\.[0-9]*)?(?:[eE][-+]?[0-9]*)?")

    def document(self) -> Any:
        if not self._peek():
            self._refuse("the file is empty", 'Write at least {"version": 3}, or delete the file.')
        value = self._value(1)
        if self._peek() not in ("", "\0"):
            self._unexpected("the end of the file")
        return value

    def _peek(self) -> str:
        match = self.space.match(self.text, self.at)
        assert match
        self.at = match.start(1)
        return match[1]

    def _value(self, depth: int) -> Any:
        opening = self._peek()
        if opening == '"':
            return self._string()
        if opening not in ("[", "{"):
            return self._scalar()
        if depth > MAX_JSON_DEPTH:
            self._refuse(f"values nest more than {MAX_JSON_DEPTH} deep", "Flatten them.")
        self.at += 1
        closing = "]" if opening == "[" else "}"
        items: list[Any] = []
        members: dict[str, Any] = {}
        more = self._peek() != closing
        while more:
            if opening == "[":
                items.append(self._value(depth + 1))
            else:
                key = self._key(members)
                members[key] = self._value(depth + 1)
            more = self._comma(closing)
        self.at += 1
        return items if opening == "[" else members

    def _comma(self, closing: str) -> bool:
        if self._peek() == closing:
            return False
        if self._peek() != ",":
            self._unexpected(f"a comma or {closing}")
        comma = self.at
        self.at += 1
        if self._peek() == closing:
            self._refuse("CMake does not allow a trailing comma", "Remove it.", comma)
        return True

    def _key(self, earlier: dict[str, Any]) -> str:
        if self._peek() != '"':
            self._unexpected("a key in double quotes")
        start = self.at
        key = self._string()
        if key in earlier:
            self._refuse(f'the key "{excerpt(key)}" appears twice in one object', "Keep one of them.", start)
        if self._peek() != ":":
            self._unexpected("a colon")
        self.at += 1
        return key

    def _string(self) -> str:
        match = self.string.match(self.text, self.at)
        assert match
        if not match[2]:
            self._refuse("this string never ends", "Add the closing quote.")
        value = self.escape.sub(self._unescape, match[1])
        self.at = match.end()
        return value

    def _unescape(self, match: re.Match[str]) -> str:
        high, low, single, letter = match.groups()
        if high:
            return chr(0x10000 + ((int(high, 16) & 0x3FF) << 10) + (int(low, 16) & 0x3FF))
        if single:
            # CMake writes half a surrogate pair as three bytes.
            return chr(int(single, 16)).encode("utf-8", "surrogatepass").decode("utf-8", "surrogateescape")
        if letter not in _ESCAPED:
            cause = f"\\{excerpt(letter)} does not begin a valid escape here"
            self._refuse(cause, "Double the backslash, or use / in a path.", self.at + 1 + match.start())
        return _ESCAPED[letter]

    def _scalar(self) -> bool | float | None:
        match = self.scalar.match(self.text, self.at)
        if not match:
            self._unexpected("a value")
        word = match[0]
        try:
            value = _LITERALS[word] if word in _LITERALS else float(word)
        except ValueError:
            self._refuse(f"{excerpt(word)} is not a number", "Complete it, or put it in double quotes.")
        self.at = match.end()
        return value

    def _unexpected(self, expected: str) -> NoReturn:
        if self.text.startswith(("//", "/*", "#"), self.at):
            self._refuse("CMake does not allow comments", 'Remove it, or use a "$comment" key (from version 10).')
        found = excerpt(self.text[self.at : self.at + 1]) or "the end of the file"
        self._refuse(f"found {found} where JSON needs {expected}", "Correct the syntax there.")

    def _refuse(self, cause: str, remedy: str, at: int | None = None) -> NoReturn:
        at = self.at if at is None else at
        line = self.text.count("\n", 0, at) + 1
        column = at - self.text.rfind("\n", 0, at)
        raise UsageError(f"{self.label}:{line}:{column}: {cause}. {remedy}") from None
