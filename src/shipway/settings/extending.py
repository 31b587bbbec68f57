"""Merge tables of settings: one that `extends` another, and a variant that joins a target."""

from typing import Any

from shipway.errors import suggest
from shipway.project.schema import InvalidSetting, join_key

# These lists are one command, so more words would make no sense.
_COMMANDS = ("command", "test-command", "sign", "sign-binaries", "arguments")
# In these, a word may well stand twice.
_WORDS = ("tool-options",)
_FIRST_FITTING = ("presets", "build-presets", "test-presets")


def extended(tables: dict[str, Any], key: str, what: str) -> dict[str, Any]:
    """Apply each table's `extends`: tables are merged key by key, and any other value replaces the inherited one."""
    whole = {}
    for name in tables:
        line = [name]
        while isinstance(own := tables[line[-1]], dict) and isinstance(parent := own.get("extends"), str):
            place = join_key(key, line[-1], "extends")
            if parent not in tables:
                raise InvalidSetting(place, f"names {parent}, which is not a {what}. {suggest(parent, tables)}")
            if parent in line:
                raise InvalidSetting(place, f"goes in a circle: {' -> '.join([*line, parent])}. Remove one link.")
            line.append(parent)
        whole[name] = tables[line.pop()]
        for child in reversed(line):
            inherited = whole[name] if isinstance(whole[name], dict) else {}
            whole[name] = merged({k: value for k, value in inherited.items() if k != "description"}, tables[child])
    return whole


def merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: merged(base.get(key), value) for key, value in own.items()}


def joined(base: Any, added: Any, key: str = "") -> Any:
    """Add a variant's value: tables merge, lists add, and anything else replaces."""
    if isinstance(base, dict) and isinstance(added, dict):
        return base | {name: joined(base.get(name), value, name) for name, value in added.items()}
    if base is None or key in _COMMANDS or not (isinstance(base, list) or isinstance(added, list)):
        return added
    old, new = (each if isinstance(each, list) else [each] for each in (base, added))
    if key in _FIRST_FITTING:
        return [*new, *old]
    return [*old, *(each for each in new if key in _WORDS or each not in old)]
