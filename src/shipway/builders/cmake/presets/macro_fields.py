"""Which fields of each kind of preset take macros, besides the environment and the condition."""

from collections.abc import Callable
from typing import Any

from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.shapes import Fields

_Tree = dict[str, "_Tree | None"]
_EVERY_KEY = "*"

# The fields are in CMake's order: it stops at the first $vendor{} macro, and so never sees a mistake in a later field.
_FIELDS: dict[str, _Tree] = {
    "configure": {
        **dict.fromkeys(("binaryDir", "installDir", "toolchainFile", "graphviz")),
        "cacheVariables": {_EVERY_KEY: {"value": None}},
    },
    "build": dict.fromkeys(("targets", "nativeToolOptions")),
    "test": {
        "overwriteConfigurationFile": None,
        "output": dict.fromkeys(("outputLogFile", "outputJUnitFile")),
        "filter": {
            "include": {"name": None, "label": None, "index": {"file": None}},
            "exclude": {"name": None, "label": None, "fixtures": dict.fromkeys(("any", "setup", "cleanup"))},
        },
        "execution": {"resourceSpecFile": None},
    },
    "package": {
        "variables": {_EVERY_KEY: None},
        **dict.fromkeys(("configFile", "packageName", "packageVersion", "packageDirectory", "vendorName")),
    },
    "workflow": {},
}


def rewritten(kind: str, fields: Fields, rewrite: Callable[[str], str]) -> Fields:
    """A copy of `fields` in which `rewrite` has replaced every string that takes macros."""
    result: Fields = _walk(fields, _FIELDS[kind], rewrite)
    return result


def _walk(value: Any, tree: _Tree | None, rewrite: Callable[[str], str]) -> Any:
    if tree is None:
        return rewrite(value) if isinstance(value, str) else [rewrite(each) for each in value]
    copy = dict(value)
    if _EVERY_KEY in tree:
        tree = dict.fromkeys(sorted(value), tree[_EVERY_KEY])
    for key, below in tree.items():
        if value.get(key) is not None:
            try:
                copy[key] = _walk(value[key], below, rewrite)
            except Mistake as mistake:
                raise mistake.under(key) from None
    return copy
