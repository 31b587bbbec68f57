"""Checks for JSON values, from which the presets format is put together.

A shape takes a value and the version of its file. It returns the value in one canonical spelling,
or raises a Mistake.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from shipway.builders.cmake.presets.mistakes import Mistake, excerpt
from shipway.errors import suggest

Fields = dict[str, Any]
Shape = Callable[[Any, int], Any]

# What a shape returns for a value that counts as not given, so that the inherited one applies.
ABSENT = object()

_COMMENTS_SINCE = 10


def wrong_type(value: Any, expected: str) -> Mistake:
    if isinstance(value, dict | list):
        found = "an object" if isinstance(value, dict) else "an array"
    else:
        found = excerpt(json.dumps(value, ensure_ascii=False).removesuffix(".0"))
    return Mistake(f"cannot be {found}", f"Make it {expected}.")


def too_new(needed: int, version: int, cause: str = "needs") -> Mistake:
    return Mistake(f"{cause} version {needed}, and this file is version {version}", f'Raise "version" to {needed}.')


def ignored(value: Any, version: int) -> Any:
    return ABSENT


def string(value: Any, version: int) -> str:
    if not isinstance(value, str):
        raise wrong_type(value, "a string")
    return value


def optional_string(value: Any, version: int) -> Any:
    return string(value, version) or ABSENT


def boolean(value: Any, version: int) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(value, "true or false")
    return value


def integer(low: int, high: int) -> Shape:
    def check(value: Any, version: int) -> int:
        if type(value) not in (int, float) or not low <= value <= high or value != int(value):
            raise wrong_type(value, f"a whole number from {low} to {high}")
        return int(value)

    return check


def one_of(*choices: str) -> Shape:
    def check(value: Any, version: int) -> Any:
        if string(value, version) not in choices:
            raise Mistake(f'cannot be "{excerpt(value)}"', suggest(value, choices))
        return value

    return check


def array(item: Shape) -> Shape:
    def check(value: Any, version: int) -> Any:
        if not isinstance(value, list):
            raise wrong_type(value, "an array")
        checked: list[Any] = []
        try:
            for each in value:
                checked.append(item(each, version))
        except Mistake as mistake:
            raise mistake.under(len(checked)) from None
        return checked or ABSENT

    return check


def mapping(item: Shape) -> Shape:
    """The shape of an object whose keys are the user's own. "$comment" is a key like any other here."""

    def check(value: Any, version: int) -> Any:
        if not isinstance(value, dict):
            raise wrong_type(value, "an object")
        checked = {}
        for key, each in value.items():
            try:
                checked[key] = item(each, version)
            except Mistake as mistake:
                raise mistake.under(key) from None
        return checked or ABSENT

    return check


def record(fields: Mapping[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    known = {**fields, "$comment": since(_COMMENTS_SINCE, ignored)}

    def check(value: Any, version: int) -> Fields:
        if not isinstance(value, dict):
            raise wrong_type(value, "an object")
        checked = {}
        for key, each in value.items():
            if key not in known:
                raise Mistake("is not a field", suggest(key, fields)).under(excerpt(key))
            try:
                result = known[key](each, version)
            except Mistake as mistake:
                raise mistake.under(key) from None
            if result is not ABSENT:
                checked[key] = result
        for key in required:
            if key not in value:
                raise Mistake(f'has no "{key}"', "Add it.")
        return checked

    return check


def open_record(fields: Mapping[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    """A record in which CMake passes over unknown keys, as it does under a test preset's filter and execution."""
    closed = record(fields, required)

    def check(value: Any, version: int) -> Any:
        if isinstance(value, dict):
            value = {key: each for key, each in value.items() if key in fields}
        return closed(value, version)

    return check


def since(needed: int, shape: Shape) -> Shape:
    """A field that an older file may not even mention."""

    def check(value: Any, version: int) -> Any:
        if version < needed:
            raise too_new(needed, version)
        return shape(value, version)

    return check


def used_since(needed: int, shape: Shape) -> Shape:
    """A field that an older file may have, so long as it is empty."""

    def check(value: Any, version: int) -> Any:
        result = shape(value, version)
        if version < needed and result is not ABSENT and result != {}:
            raise too_new(needed, version)
        return result

    return check
