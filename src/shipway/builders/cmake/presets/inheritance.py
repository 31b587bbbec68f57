"""Give each preset the fields that it inherits."""

from collections import Counter
from collections.abc import Mapping

from shipway.builders.cmake.presets.conditions import Condition
from shipway.builders.cmake.presets.files import Declaration
from shipway.builders.cmake.presets.limits import MAX_INHERITANCE_DEPTH
from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.shapes import Fields

_NOT_MERGED = frozenset(("name", "hidden", "inherits", "displayName", "description", "condition", "cmakeExecutable"))


def inherited_fields(declared: Mapping[str, Declaration]) -> dict[str, Fields]:
    """Merge each preset of one kind with its parents, leaving out the fields that only identify or describe it."""
    merged: dict[str, Fields] = {}
    depths: dict[str, int] = {}
    descendants: list[str] = []

    def visit(preset: Declaration) -> None:
        fields = {key: value for key, value in preset.fields.items() if key not in _NOT_MERGED}
        depth = 1
        descendants.append(preset.name)
        for name in preset.fields.get("inherits", ()):
            parent = preset.refer(preset.kind, name, declared, "inherits")
            if name not in merged:
                if name in descendants:
                    cycle = " -> ".join([*descendants[descendants.index(name) :], name])
                    raise preset.error(Mistake(f"makes a cycle ({cycle})", "Remove one link of it.").under("inherits"))
                _check_depth(preset, len(descendants) + 1)
                visit(parent)
            depth = max(depth, depths[name] + 1)
            fields = _merge(fields, merged[name])
        descendants.pop()
        _check_depth(preset, depth)
        merged[preset.name], depths[preset.name] = fields, depth

    for preset in declared.values():
        if preset.name not in merged:
            visit(preset)
    return merged


def _check_depth(preset: Declaration, depth: int) -> None:
    if depth > MAX_INHERITANCE_DEPTH:
        cause = f"is part of a chain of more than {MAX_INHERITANCE_DEPTH} presets"
        raise preset.error(Mistake(cause, "List the parents side by side.").under("inherits"))


def _merge(own: Fields, parent: Fields) -> Fields:
    """Merge in a parent's fields: objects one level deep, a test filter two. Arrays and anything deeper stay whole."""
    merged = parent | own
    for key, value in own.items():
        if isinstance(value, dict) and key in parent:
            merged[key] = _merge_filter(value, parent[key]) if key == "filter" else parent[key] | value
    return merged


def _merge_filter(own: Fields, parent: Fields) -> Fields:
    merged = _merge(own, parent)
    if "include" in own and "useUnion" not in own["include"]:
        # CMake only passes useUnion on together with the whole of "include".
        merged["include"] = {key: value for key, value in merged["include"].items() if key != "useUnion"}
    return merged


def inherited_conditions(declared: Mapping[str, Declaration]) -> dict[str, Condition]:
    """The condition of each preset that has one. Call `inherited_fields` first, which refuses cycles.

    CMake goes through the presets by name, and through all the ancestors of each one anew. A null
    condition holds off the parents' conditions on the first of those visits only, so it has no effect
    on a preset that has children. Nothing changes after a second visit, which keeps this linear.
    """
    conditions = {name: c for name, preset in declared.items() if (c := preset.fields.get("condition")) is not None}
    visits: Counter[str] = Counter()

    def visit(name: str) -> None:
        if visits[name] == 2:
            return
        visits[name] += 1
        fields = declared[name].fields
        held_off = visits[name] == 1 and "condition" in fields
        for parent in fields.get("inherits", ()):
            visit(parent)
            if not held_off and parent in conditions:
                conditions.setdefault(name, conditions[parent])

    for name in sorted(declared):
        visit(name)
    return conditions
