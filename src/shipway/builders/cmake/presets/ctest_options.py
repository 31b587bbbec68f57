"""Spell a test preset as ctest options, to run it against a build folder other than its own."""

from collections.abc import Iterator
from typing import Any

from shipway.builders.cmake.presets.shapes import Fields

_WITH_VALUE = {
    "configuration": "--build-config",
    "output.outputLogFile": "--output-log",
    "output.maxPassedTestOutputSize": "--test-output-size-passed",
    "output.maxFailedTestOutputSize": "--test-output-size-failed",
    "output.testOutputTruncation": "--test-output-truncation",
    "output.maxTestNameWidth": "--max-width",
    "filter.include.name": "--tests-regex",
    "filter.include.label": "--label-regex",
    "filter.exclude.name": "--exclude-regex",
    "filter.exclude.label": "--label-exclude",
    "filter.exclude.fixtures.any": "--fixture-exclude-any",
    "filter.exclude.fixtures.setup": "--fixture-exclude-setup",
    "filter.exclude.fixtures.cleanup": "--fixture-exclude-cleanup",
    "execution.resourceSpecFile": "--resource-spec-file",
    "execution.testLoad": "--test-load",
    "execution.timeout": "--timeout",
    "execution.jobs": "--parallel",
}
_BY_VALUE: dict[str, dict[Any, tuple[str, ...]]] = {
    "output.shortProgress": {True: ("--progress",)},
    "output.verbosity": {"verbose": ("--verbose",), "extra": ("--extra-verbose",)},
    "output.debug": {True: ("--debug",)},
    "output.outputOnFailure": {True: ("--output-on-failure",)},
    "output.quiet": {True: ("--quiet",)},
    "output.labelSummary": {False: ("--no-label-summary",)},
    "output.subprojectSummary": {False: ("--no-subproject-summary",)},
    "filter.include.useUnion": {True: ("--union",)},
    "execution.stopOnFailure": {True: ("--stop-on-failure",)},
    "execution.enableFailover": {True: ("-F",)},
    "execution.jobs": {"": ("--parallel",)},
    "execution.showOnly": {"human": ("--show-only=human",), "json-v1": ("--show-only=json-v1",)},
    "execution.interactiveDebugging": {on: ("--interactive-debug-mode", str(int(on))) for on in (False, True)},
    "execution.scheduleRandom": {True: ("--schedule-random",)},
    "execution.noTestsAction": {"error": ("--no-tests=error",), "ignore": ("--no-tests=ignore",)},
}


def arguments(fields: Fields, *, no_tests_action_in_environment: bool) -> tuple[str, ...]:
    values = dict(_flattened(fields, ""))
    if no_tests_action_in_environment:
        # The variable wins over the preset's field, but would lose to an option.
        values.pop("execution.noTestsAction", None)
    options: list[str] = []
    for key, value in sorted(values.items()):
        if key in _BY_VALUE and value in _BY_VALUE[key]:
            options += _BY_VALUE[key][value]
        elif key in _WITH_VALUE and value != "":
            options += _option(_WITH_VALUE[key], str(value))
    for setting in values.get("overwriteConfigurationFile", ()):
        options += _option("--overwrite", setting)
    if index := values.get("filter.include.index"):
        options += _option("--tests-information", index.get("file") or _ranges(index))
    if repeat := values.get("execution.repeat"):
        options += _option("--repeat", f"{repeat['mode']}:{repeat['count']}")
    if passed_through := values.get("execution.testPassthroughArguments"):
        options += ["--", *passed_through]
    return tuple(options)


def _flattened(fields: Fields, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if key in ("output", "filter", "include", "exclude", "fixtures", "execution"):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _option(name: str, value: str) -> tuple[str, ...]:
    # As a separate word, a value with a leading dash would look to ctest like the next option.
    return (f"{name}={value}",) if value.startswith("-") else (name, value)


def _ranges(index: Fields) -> str:
    bounds = [index.get(key, "") for key in ("start", "end", "stride")]
    # As in CMake, a comma always follows the stride. Without it, a range past the last test selects them all.
    return ",".join(map(str, [*bounds, *index.get("specificTests", [""])]))
