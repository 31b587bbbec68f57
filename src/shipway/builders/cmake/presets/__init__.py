"""Read CMakePresets.json and CMakeUserPresets.json as CMake 4.5.1 does, without running it."""

from shipway.builders.cmake.presets.model import (
    BuildPreset,
    ConfigurePreset,
    Preset,
    Presets,
    TestPreset,
)
from shipway.builders.cmake.presets.reader import read_presets

__all__ = [
    "BuildPreset",
    "ConfigurePreset",
    "Preset",
    "Presets",
    "TestPreset",
    "read_presets",
]
