"""The presets format: every field, its type, and the version that brought it."""

from typing import Any

from shipway.builders.cmake.presets.conditions import condition
from shipway.builders.cmake.presets.mistakes import Mistake
from shipway.builders.cmake.presets.shapes import (
    ABSENT,
    Fields,
    Shape,
    array,
    boolean,
    ignored,
    integer,
    mapping,
    one_of,
    open_record,
    optional_string,
    record,
    since,
    string,
    too_new,
    used_since,
    wrong_type,
)

CMAKE_VERSION = (4, 5, 1)
NEWEST_FORMAT = 13
KINDS = ("configure", "build", "test", "package", "workflow")

_int = integer(-(2**31), 2**31 - 1)
_count = integer(0, 2**32 - 1)
_strings = array(string)


def _name(value: Any, version: int) -> Any:
    if not string(value, version):
        raise Mistake("is empty", "Give the preset a name.")
    return value


def _string_or_strings(value: Any, version: int) -> Any:
    if not isinstance(value, str | list):
        raise wrong_type(value, "a string or an array of strings")
    return [value] if isinstance(value, str) else _strings(value, version)


def _vendor(value: Any, version: int) -> Any:
    if not isinstance(value, dict):
        raise wrong_type(value, "an object")
    return ABSENT


def _environment_value(value: Any, version: int) -> Any:
    if value is not None and not isinstance(value, str):
        raise wrong_type(value, "a string or null")
    return value


def _cache_text(value: Any, version: int) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if not isinstance(value, str):
        raise wrong_type(value, "a string, true or false")
    return value


_typed_variable = record({"type": optional_string, "value": _cache_text}, required=("value",))


def _cache_variable(value: Any, version: int) -> Any:
    if value is None:
        return None
    if isinstance(value, dict):
        return _typed_variable(value, version)
    if isinstance(value, bool):
        return {"type": "BOOL", "value": _cache_text(value, version)}
    return {"value": _cache_text(value, version)}


def _string_or_record(key: str, long_form: Shape) -> Shape:
    def check(value: Any, version: int) -> Any:
        if isinstance(value, str):
            return {key: value} if value else {}
        if not isinstance(value, dict):
            raise wrong_type(value, "a string or an object")
        return long_form(value, version)

    return check


def _dev(value: Any, version: int) -> bool:
    if version >= 12:
        raise Mistake("is not a field from version 12 on", 'Rename it to "author".')
    return boolean(value, version)


def _diagnostics(own: dict[str, Shape]) -> Shape:
    as_written = record(
        {
            "dev": _dev,
            "deprecated": boolean,
            **dict.fromkeys(("author", "experimental", "installAbsoluteDestination", "policy"), since(12, boolean)),
            **dict.fromkeys(("nonTargetDirective", "strict"), since(13, boolean)),
            **own,
        }
    )
    # Files of different versions inherit this one switch from each other under two names.
    return lambda value, version: {"author" if k == "dev" else k: on for k, on in as_written(value, version).items()}


def _test_jobs(value: Any, version: int) -> Any:
    if value != "":
        return _count(value, version)
    if version < 11:
        raise too_new(11, version, "is empty, which needs")
    return value


_version_parts = record(dict.fromkeys(("major", "minor", "patch"), _count))


def _minimum_cmake(value: Any, version: int) -> Any:
    parts = _version_parts(value, version)
    wanted = tuple(parts.get(part, 0) for part in ("major", "minor", "patch"))
    if wanted > CMAKE_VERSION:
        asked, known = (".".join(map(str, each)) for each in (wanted, CMAKE_VERSION))
        raise Mistake(f"asks for CMake {asked}, and Shipway reads presets as {known}", "Lower it, or upgrade Shipway.")
    return ABSENT


_LISTED: dict[str, Shape] = {
    "name": _name,
    "displayName": optional_string,
    "description": optional_string,
    "vendor": _vendor,
}
_INHERITING: dict[str, Shape] = {
    **_LISTED,
    "hidden": boolean,
    "inherits": _string_or_strings,
    "condition": since(3, condition),
    "environment": mapping(_environment_value),
}
_AFTER_CONFIGURE: dict[str, Shape] = {
    **_INHERITING,
    "configurePreset": optional_string,
    "inheritConfigureEnvironment": boolean,
}
_with_strategy = _string_or_record("value", record({"value": optional_string, "strategy": one_of("set", "external")}))

_CONFIGURE: dict[str, Shape] = {
    **_INHERITING,
    "generator": optional_string,
    "architecture": _with_strategy,
    "toolset": _with_strategy,
    "toolchainFile": used_since(3, optional_string),
    "graphviz": used_since(10, optional_string),
    "binaryDir": optional_string,
    "installDir": used_since(3, optional_string),
    "cmakeExecutable": optional_string,
    "cacheVariables": mapping(_cache_variable),
    "warnings": _diagnostics(dict.fromkeys(("uninitialized", "unusedCli", "systemVars"), boolean)),
    "errors": _diagnostics(dict.fromkeys(("uninitialized", "unusedCli"), since(12, boolean))),
    "debug": record(dict.fromkeys(("output", "tryCompile", "find"), boolean)),
    "trace": used_since(
        7,
        record(
            {
                "mode": one_of("on", "off", "expand"),
                "format": one_of("human", "json-v1"),
                "source": _string_or_strings,
                "redirect": optional_string,
            }
        ),
    ),
}

_BUILD: dict[str, Shape] = {
    **_AFTER_CONFIGURE,
    "jobs": _count,
    "targets": _string_or_strings,
    "configuration": optional_string,
    "cleanFirst": boolean,
    "resolvePackageReferences": one_of("on", "off", "only"),
    "verbose": boolean,
    "nativeToolOptions": _strings,
}

_TEST_OUTPUT: dict[str, Shape] = {
    **dict.fromkeys(("shortProgress", "debug", "outputOnFailure", "quiet"), boolean),
    **dict.fromkeys(("labelSummary", "subprojectSummary"), boolean),
    **dict.fromkeys(("maxPassedTestOutputSize", "maxFailedTestOutputSize", "maxTestNameWidth"), _int),
    "verbosity": one_of("default", "verbose", "extra"),
    "outputLogFile": optional_string,
    "outputJUnitFile": used_since(6, optional_string),
    "testOutputTruncation": since(5, one_of("tail", "middle", "head")),
}
_TEST_INCLUDE: dict[str, Shape] = {
    "name": optional_string,
    "label": optional_string,
    "useUnion": boolean,
    "index": _string_or_record(
        "file", open_record({"start": _int, "end": _int, "stride": _int, "specificTests": array(_int)})
    ),
}
_TEST_EXCLUDE: dict[str, Shape] = {
    "name": optional_string,
    "label": optional_string,
    "fixtures": open_record(dict.fromkeys(("any", "setup", "cleanup"), optional_string)),
}
_TEST_EXECUTION: dict[str, Shape] = {
    **dict.fromkeys(("stopOnFailure", "enableFailover", "interactiveDebugging", "scheduleRandom"), boolean),
    "jobs": _test_jobs,
    "resourceSpecFile": optional_string,
    "testLoad": _int,
    "showOnly": one_of("human", "json-v1"),
    "repeat": open_record(
        {"mode": one_of("until-fail", "until-pass", "after-timeout"), "count": _int}, required=("mode", "count")
    ),
    "timeout": _int,
    "noTestsAction": one_of("default", "error", "ignore"),
    "testPassthroughArguments": used_since(12, _strings),
}
_TEST: dict[str, Shape] = {
    **_AFTER_CONFIGURE,
    "configuration": optional_string,
    "overwriteConfigurationFile": _strings,
    "output": record(_TEST_OUTPUT),
    "filter": open_record({"include": open_record(_TEST_INCLUDE), "exclude": open_record(_TEST_EXCLUDE)}),
    "execution": open_record(_TEST_EXECUTION),
}

_PACKAGE: dict[str, Shape] = {
    **_AFTER_CONFIGURE,
    **dict.fromkeys(("configFile", "packageName", "packageVersion", "packageDirectory", "vendorName"), optional_string),
    "generators": _strings,
    "configurations": _strings,
    "variables": mapping(string),
    "output": record({"debug": boolean, "verbose": boolean}),
}

_WORKFLOW: dict[str, Shape] = {
    **_LISTED,
    "steps": array(record({"type": one_of(*KINDS[:-1]), "name": string}, required=("type", "name"))),
}

_version = integer(1, NEWEST_FORMAT)
_root = record(
    {
        "version": _version,
        "$schema": since(8, ignored),
        "cmakeMinimumRequired": _minimum_cmake,
        "include": since(4, _strings),
        "vendor": _vendor,
        "configurePresets": array(record(_CONFIGURE, required=("name",))),
        "buildPresets": since(2, array(record(_BUILD, required=("name",)))),
        "testPresets": since(2, array(record(_TEST, required=("name",)))),
        "packagePresets": since(6, array(record(_PACKAGE, required=("name",)))),
        "workflowPresets": since(6, array(record(_WORKFLOW, required=("name", "steps")))),
    }
)


def checked(document: Any) -> Fields:
    """The document without comments, vendor data and empty values, and with short forms written out."""
    if not isinstance(document, dict):
        raise wrong_type(document, "an object")
    if "version" not in document:
        raise Mistake('has no "version"', f"Add one, from 1 to {NEWEST_FORMAT}.")
    try:
        version = _version(document["version"], 0)
    except Mistake as mistake:
        raise mistake.under("version") from None
    fields: Fields = _root(document, version)
    return fields
