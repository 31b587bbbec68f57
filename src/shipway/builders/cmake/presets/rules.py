"""The rules that span several fields or several presets, checked once inheritance is done."""

from collections.abc import Mapping

from shipway.builders.cmake.presets.files import Declaration
from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.shapes import Fields


def check_preset(preset: Declaration, fields: Fields) -> None:
    _check_names(fields, "environment")
    if preset.hidden:
        return
    if preset.kind == "configure":
        _check_configure(fields, preset.file.version)
    elif preset.kind != "workflow" and "configurePreset" not in fields:
        raise Mistake('has no "configurePreset"', 'Add or inherit one, or set "hidden" to true.')


def _check_names(fields: Fields, key: str) -> None:
    if "" in fields.get(key, ()):
        raise Mistake("has a variable with an empty name", "Name it or remove it.").under(key)


def _check_configure(fields: Fields, version: int) -> None:
    for key in ("generator", "binaryDir"):
        if version < 3 and key not in fields:
            raise Mistake(f'has no "{key}", which version {version} requires', 'Add one, or raise "version" to 3.')
    for key, is_error in fields.get("errors", {}).items():
        if is_error and fields.get("warnings", {}).get(key) is False:
            written = "dev" if key == "author" and version < 12 else key
            raise Mistake(f"is true while warnings.{written} is false", "Change one of them.").under("errors", written)
    _check_names(fields, "cacheVariables")


def check_workflow(
    workflow: Declaration,
    declared: Mapping[str, Mapping[str, Declaration]],
    inherited: Mapping[str, Mapping[str, Fields]],
) -> None:
    steps = workflow.fields.get("steps")
    if not steps:
        raise Mistake("is empty", "Start it with a configure step.").under("steps")
    configured = steps[0]["name"]
    for index, step in enumerate(steps):
        kind, name = step["type"], step["name"]
        if (kind == "configure") != (index == 0):
            remedy = "Give the workflow one configure step, as its first."
            raise Mistake(f"is a {kind} step", remedy).under("steps", index)
        workflow.refer(kind, name, declared[kind], "steps", index)
        if index and inherited[kind][name].get("configurePreset") != configured:
            cause = f'names "{name}", which does not belong to the configure preset "{configured}"'
            raise Mistake(cause, f'Use a {kind} preset whose "configurePreset" is that one.').under("steps", index)
