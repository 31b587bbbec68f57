"""Choose the build and test presets that go with a configure preset."""

from collections.abc import Mapping
from typing import TypeVar

from shipway.builders.cmake.presets import BuildPreset, ConfigurePreset, Presets, TestPreset
from shipway.errors import UsageError, suggest

P = TypeVar("P", BuildPreset, TestPreset)

_NARROWING = ("-R", "-E", "-L", "-I", "--tests-regex", "--exclude-regex", "--label-", "--tests-information")


def build_preset(presets: Presets, configure: ConfigurePreset, named: tuple[str, ...], key: str) -> BuildPreset | None:
    """Unless named: its namesake, else the first that builds everything, else none."""
    fitting = _fitting(presets.build, configure, named, key)
    if named:
        return fitting[0]
    whole = [each for each in fitting if set(each.targets) <= {"all", "ALL_BUILD"}]
    return next(iter([each for each in fitting if each.name == configure.name] + whole), None)


def test_preset(
    presets: Presets, configure: ConfigurePreset, configuration: str | None, named: tuple[str, ...], key: str
) -> TestPreset | None:
    """Unless named: its namesake, else the only one, else the first that runs every test, else none."""
    fitting = _fitting(presets.test, configure, named, key)
    if named:
        return fitting[0]
    alike = [each for each in fitting if not configuration or each.configuration in (None, configuration)]
    whole = [each for each in alike if not any(word.startswith(_NARROWING) for word in each.arguments)]
    return next(
        iter([each for each in fitting if each.name == configure.name] + (alike if len(alike) == 1 else whole)), None
    )


def _fitting(presets: Mapping[str, P], configure: ConfigurePreset, named: tuple[str, ...], key: str) -> list[P]:
    for name in named:
        if name not in presets:
            raise UsageError(f"{key} names {name}, which is not such a preset. {suggest(name, presets)}")
    candidates = [presets[name] for name in named] or list(presets.values())
    fitting = [each for each in candidates if each.configure_preset == configure.name and not each.unavailable]
    if named and not fitting:
        raise UsageError(f"{key} names no preset that goes with {configure.name} on this host. Add one that does.")
    return fitting
