"""Check and evaluate the conditions that switch presets on and off."""

from collections.abc import Callable
from typing import Any

from shipway.builders.cmake.presets.limits import MAX_CONDITION_DEPTH
from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.regex import search
from shipway.builders.cmake.presets.shapes import Fields, Shape, array, boolean, one_of, record, string, wrong_type

Condition = bool | Fields


def _checked_later(value: Any, version: int) -> Any:
    return value


_OPERANDS: dict[str, dict[str, Shape]] = {
    "const": {"value": boolean},
    **{kind: {"lhs": string, "rhs": string} for kind in ("equals", "notEquals")},
    **{kind: {"string": string, "list": array(string)} for kind in ("inList", "notInList")},
    **{kind: {"string": string, "regex": string} for kind in ("matches", "notMatches")},
    **{kind: {"conditions": array(_checked_later)} for kind in ("anyOf", "allOf")},
    "not": {"condition": _checked_later},
}
_SHAPES = {kind: record({"type": string, **operands}, tuple(operands)) for kind, operands in _OPERANDS.items()}
_kind = one_of(*_SHAPES)


class _TooDeep(Exception):
    """Conditions nest too deeply. It is not a Mistake, whose message would have a key path as long as the nesting."""


def condition(value: Any, version: int) -> Condition | None:
    """The shape of a preset's "condition" field."""
    try:
        return None if value is None else _checked(value, version, 1)
    except _TooDeep:
        remedy = "Flatten it with anyOf or allOf."
        raise Mistake(f"nests conditions more than {MAX_CONDITION_DEPTH} deep", remedy) from None


def _checked(value: Any, version: int, depth: int, *keys: str | int) -> Condition:
    if depth > MAX_CONDITION_DEPTH:
        raise _TooDeep
    if isinstance(value, bool):
        return value
    try:
        fields: Fields = _shape_of(value, version)(value, version)
        if "condition" in fields:
            fields["condition"] = _checked(fields["condition"], version, depth + 1, "condition")
        for index, each in enumerate(fields.get("conditions", ())):
            fields["conditions"][index] = _checked(each, version, depth + 1, "conditions", index)
    except Mistake as mistake:
        raise mistake.under(*keys) from None
    return fields


def _shape_of(value: Any, version: int) -> Shape:
    if not isinstance(value, dict):
        raise wrong_type(value, "true, false or an object")
    if "type" not in value:
        raise Mistake('has no "type"', f"Add one of {', '.join(_SHAPES)}.")
    try:
        return _SHAPES[_kind(value["type"], version)]
    except Mistake as mistake:
        raise mistake.under("type") from None


def holds(test: Condition, expand: Callable[[str], str]) -> bool:
    """Evaluate a condition. Operands are expanded left to right as needed, so an unreached bad macro is fine."""
    if isinstance(test, bool):
        return test
    kind: str = test["type"]
    match kind:
        case "const":
            return bool(test["value"])
        case "anyOf":
            return any(holds(each, expand) for each in test.get("conditions", ()))
        case "allOf":
            return all(holds(each, expand) for each in test.get("conditions", ()))
        case "not":
            return not holds(test["condition"], expand)
        case "equals" | "notEquals":
            found = expand(test["lhs"]) == expand(test["rhs"])
        case "inList" | "notInList":
            found = expand(test["string"]) in map(expand, test.get("list", ()))
        case _:
            text = expand(test["string"])
            found = search(expand(test["regex"]), text)
    return not found if kind.startswith("not") else found
