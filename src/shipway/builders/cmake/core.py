"""A target's CMake build, as planned."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.base import Builder
from shipway.builders.cmake.choice import TestChoice
from shipway.builders.cmake.presets import BuildPreset, ConfigurePreset, Presets, TestPreset, read_presets
from shipway.builders.cmake.scripts import without_own_scripts
from shipway.builders.hand_over import HandOver, read_hand_over
from shipway.deps.base import Defines
from shipway.engine.roots import Roots, machine_roots


@dataclass(frozen=True, kw_only=True)
class CMakeBuild(Builder):
    presets_folder: Path
    preset_files: tuple[Path, ...]
    configure_preset: ConfigurePreset | None
    build_preset: BuildPreset | None
    test_preset: TestPreset | None
    test_choice: TestChoice
    build_type: str | None
    build_targets: tuple[str, ...]
    tool_options: tuple[str, ...]
    components: tuple[str, ...]

    @property
    def project_source(self) -> Path:
        return self.presets_folder

    @property
    def stated_generator(self) -> str | None:
        preset = self.configure_preset
        if preset and preset.generator:
            return preset.generator
        variables = {**os.environ, **self.env, **(preset.environment if preset else {})}
        return variables.get("CMAKE_GENERATOR") or None

    @property
    def generator(self) -> str:
        return self.stated_generator or super().generator

    @property
    def configuration(self) -> str | None:
        """The one configuration to build, test and install, where the generator has several."""
        if not re.search("Multi-Config|Visual Studio|Xcode", self.generator):
            return None
        variables = {**(self.configure_preset.cache_variables if self.configure_preset else {}), **self.defines}
        offered = variables.get("CMAKE_CONFIGURATION_TYPES", "Release").split(";")
        stated = (
            self.build_type,
            self.defines.get("CMAKE_BUILD_TYPE"),
            self.build_preset and self.build_preset.configuration,
            self.test_preset and self.test_preset.configuration,
            variables.get("CMAKE_DEFAULT_BUILD_TYPE"),
            variables.get("CMAKE_BUILD_TYPE"),
        )
        return next((each for each in stated if each), "Release" if "Release" in offered else offered[0])

    @property
    def stated_defines(self) -> dict[str, str]:
        """The defines, except those that bring in Shipway's own scripts."""
        return without_own_scripts(self.defines)

    @property
    def is_moved(self) -> bool:
        """Whether the build is somewhere else than the preset says."""
        return not self.configure_preset or self.configure_preset.binary_dir != self.build

    def digest(self, *of_presets: object) -> str:
        """A hash for a step's `config`, which would take braces for placeholders. It is the same in any checkout."""
        return Roots({"project": self.spec.root, "build": self.build} | machine_roots()).digest(*of_presets)

    def presets_under(self, environment: Mapping[str, str]) -> Presets:
        """The presets as CMake sees them once the deps are in the environment."""
        return read_presets(self.presets_folder, self.spec.host.system, environment)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        if not (self.configure_preset and self.configure_preset.environment):
            return {}
        return set_variables(self.presets_under(inherited).configure[self.configure_preset.name].environment)

    def handed_over(self) -> HandOver:
        return read_hand_over(self.spec)

    def variables(self) -> dict[str, str]:
        return self.handed_over().variables


def set_variables(environment: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if value is not None}


def define_texts(defines: Defines) -> dict[str, str]:
    switches = {True: "ON", False: "OFF"}
    return {key: switches[value] if isinstance(value, bool) else str(value) for key, value in defines.items()}


def define_options(defines: Mapping[str, str]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def with_options(arguments: Sequence[str], *options: str) -> list[str]:
    """Add options to a command, before any `--`, since what follows that is for the build tool or the tests."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *options, *arguments[end:]]


def read_cache(build: Path) -> dict[str, str]:
    try:
        text = (build / "CMakeCache.txt").read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return {}
    return dict(re.findall(r"(?m)^(\w[^:=\n]*):[A-Z]+=(.*)$", text))
