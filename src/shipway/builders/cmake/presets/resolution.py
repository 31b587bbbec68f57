"""Settle, for one host, the values of every preset and whether CMake would offer it."""

from collections.abc import Mapping
from typing import NamedTuple

from shipway.builders.cmake.presets import rules
from shipway.builders.cmake.presets.conditions import Condition, holds
from shipway.builders.cmake.presets.files import Declaration, Tree
from shipway.builders.cmake.presets.host import Host
from shipway.builders.cmake.presets.inheritance import inherited_conditions, inherited_fields
from shipway.builders.cmake.presets.macro_fields import rewritten
from shipway.builders.cmake.presets.macros import Scope, VendorMacro
from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.shapes import Fields


class Resolved(NamedTuple):
    declaration: Declaration
    fields: Fields
    unavailable: str | None
    is_expanded: bool = True


class Resolution:
    """All presets, resolved for one host. That includes hidden ones, since CMake refuses a mistake in those too."""

    def __init__(self, tree: Tree, macros: Mapping[str, str], host: Host) -> None:
        self._declared = tree.declared
        self._macros = macros
        self._host = host
        self._inherited = {kind: inherited_fields(declared) for kind, declared in tree.declared.items()}
        self._resolved: dict[str, dict[str, Resolved]] = {kind: {} for kind in tree.declared}
        for kind, declared in tree.declared.items():
            conditions = inherited_conditions(declared)
            for name, preset in declared.items():
                try:
                    self._resolved[kind][name] = self._resolve(preset, conditions.get(name, True))
                except Mistake as mistake:
                    raise preset.error(mistake) from None

    def visible(self, kind: str) -> list[Resolved]:
        return [each for each in self._resolved[kind].values() if not each.declaration.hidden]

    def _resolve(self, preset: Declaration, condition: Condition) -> Resolved:
        fields = self._inherited[preset.kind][preset.name]
        rules.check_preset(preset, fields)
        if preset.kind == "workflow":
            rules.check_workflow(preset, self._declared, self._inherited)
            reasons = (self._why_unusable(step["type"], step["name"]) for step in fields["steps"])
            return Resolved(preset, fields, next(filter(None, reasons), None))

        if preset.kind == "configure":
            configure_name, generator = preset.name, fields.get("generator", "")
            lacking = generator and generator not in self._host.generators
            unavailable = f"this host has no generator {generator}" if lacking else None
        elif preset.hidden:
            configure_name, unavailable = fields.get("configurePreset", ""), None
        else:
            configure_name = fields["configurePreset"]
            preset.refer("configure", configure_name, self._declared["configure"], "configurePreset")
            configure = self._inherited["configure"][configure_name]
            unavailable = self._why_unusable("configure", configure_name)
            if fields.get("inheritConfigureEnvironment", True):
                # The environment is inherited unexpanded, so that ${presetName} in it means this preset.
                fields = fields | {"environment": configure.get("environment", {}) | fields.get("environment", {})}

        macros = {
            **self._macros,
            "presetName": preset.name,
            "configurePresetName": configure_name,
            "generator": self._generator_macro(preset.name),
            "fileDir": preset.file.folder,
        }
        scope = Scope(macros, fields.get("environment", {}), preset.file.version, self._host)
        try:
            environment = scope.environment()
            if not _holds(condition, scope):
                unavailable = "its condition is false on this host"
            expanded = rewritten(preset.kind, fields, scope.expand)
        except VendorMacro as macro:
            return Resolved(preset, fields, f"it uses {macro}, which only an IDE can expand", is_expanded=False)
        return Resolved(preset, expanded | {"environment": environment}, unavailable)

    def _generator_macro(self, name: str) -> str:
        """The value of ${generator}. For any kind, CMake looks the name up as a build, test, then configure preset."""
        for kind in ("build", "test"):
            if name in self._inherited[kind]:
                name = self._inherited[kind][name].get("configurePreset", "")
                break
        generator: str = self._inherited["configure"].get(name, {}).get("generator", "")
        return generator

    def _why_unusable(self, kind: str, name: str) -> str | None:
        needed = self._resolved[kind][name]
        if needed.declaration.hidden:
            return f"its {kind} preset {name} is hidden"
        return needed.unavailable and f"its {kind} preset {name} is unavailable, as {needed.unavailable}"


def _holds(condition: Condition, scope: Scope) -> bool:
    try:
        return holds(condition, scope.expand)
    except Mistake as mistake:
        raise mistake.under("condition") from None
