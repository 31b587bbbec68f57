"""Read a project's presets into the public model."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from shipway.builders.cmake.presets import ctest_options
from shipway.builders.cmake.presets.files import Tree
from shipway.builders.cmake.presets.host import Host
from shipway.builders.cmake.presets.macros import project_macros
from shipway.builders.cmake.presets.model import (
    BuildPreset,
    ConfigurePreset,
    Preset,
    Presets,
    TestPreset,
)
from shipway.builders.cmake.presets.resolution import Resolution, Resolved
from shipway.builders.cmake.presets.shapes import Fields

_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def read_presets(
    source: Path, host_system: str, environment: Mapping[str, str], *, with_user_file: bool = True
) -> Presets:
    """The presets of the project in `source`, as CMake would see them on such a host with that environment.

    `host_system` is "Linux", "Darwin" or "Windows". Raises UsageError for files that CMake would refuse.
    """
    # Links are not resolved, since CMake keeps the path that it is given.
    source = Path(os.path.normpath(source.absolute()))
    host = Host(host_system, environment)
    macros = project_macros(source, host)
    tree = Tree(source, macros, host, with_user_file)
    visible = Resolution(tree, macros, host).visible
    return Presets(
        files=tuple(file.path for file in tree.files),
        configure={each.declaration.name: _configure(each, macros["sourceDir"], host) for each in visible("configure")},
        build={each.declaration.name: _build(each) for each in visible("build")},
        test={each.declaration.name: _test(each, host) for each in visible("test")},
        package={each.declaration.name: Preset(*_common_fields(each)) for each in visible("package")},
        workflow={each.declaration.name: Preset(*_common_fields(each)) for each in visible("workflow")},
    )


def _common_fields(preset: Resolved) -> tuple[str, str, str | None, dict[str, str | None]]:
    own = preset.declaration.fields
    description = own.get("displayName") or own.get("description", "")
    # The description is only for printing, which bytes that are not UTF-8 would break.
    printable = description.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return own["name"], printable, preset.unavailable, dict(preset.fields.get("environment", {}))


def _definition(fields: Fields) -> str:
    return _canonical_json({key: value for key, value in fields.items() if value != {}})


def _configure(preset: Resolved, source: str, host: Host) -> ConfigurePreset:
    fields = preset.fields
    keys = ("binaryDir", "installDir") if preset.is_expanded else ()
    folders = {key: host.folder(fields[key], source) for key in keys if key in fields}
    variables = {name: each for name, each in fields.get("cacheVariables", {}).items() if each is not None}
    if "installDir" in folders:
        variables["CMAKE_INSTALL_PREFIX"] = {"type": "PATH", "value": folders["installDir"]}
    if toolchain_file := fields.get("toolchainFile"):
        variables["CMAKE_TOOLCHAIN_FILE"] = {"type": "FILEPATH", "value": toolchain_file}
    architecture, toolset = fields.get("architecture", {}), fields.get("toolset", {})
    return ConfigurePreset(
        *_common_fields(preset),
        generator=fields.get("generator"),
        binary_dir=Path(folders["binaryDir"]) if "binaryDir" in folders else None,
        toolchain_file=toolchain_file or None,
        cache_variables={name: variables[name]["value"] for name in sorted(variables)},
        architecture=architecture.get("value"),
        toolset=toolset.get("value"),
        architecture_is_external=architecture.get("strategy") == "external",
        toolset_is_external=toolset.get("strategy") == "external",
        definition=_definition(fields | folders | {"cacheVariables": variables}),
    )


def _build(preset: Resolved) -> BuildPreset:
    fields = preset.fields
    return BuildPreset(
        *_common_fields(preset),
        configure_preset=fields["configurePreset"],
        configuration=fields.get("configuration"),
        targets=tuple(fields.get("targets", ())),
        jobs=fields.get("jobs"),
        definition=_definition(fields),
    )


def _test(preset: Resolved, host: Host) -> TestPreset:
    fields = preset.fields
    action = fields.get("environment", {}).get("CTEST_NO_TESTS_ACTION")
    if action is None:
        action = host.variable("CTEST_NO_TESTS_ACTION")
    return TestPreset(
        *_common_fields(preset),
        configure_preset=fields["configurePreset"],
        configuration=fields.get("configuration"),
        arguments=ctest_options.arguments(fields, no_tests_action_in_environment=bool(action)),
        definition=_definition(fields),
    )
