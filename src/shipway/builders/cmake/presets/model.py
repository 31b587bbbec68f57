"""Presets as the rest of Shipway sees them: inherited, expanded and judged for one host."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Preset:
    """What all kinds of preset have.

    `unavailable` is None when CMake would list the preset, else a clause that says why not. A preset
    with a $vendor{} macro cannot be expanded, so its values stay as written and it has no folders.

    In `environment`, None stands for null. It only cancels a value inherited from another preset:
    cmake and ctest still pass on the parent environment's variable of that name, so do not unset it.
    """

    name: str
    description: str
    unavailable: str | None
    environment: dict[str, str | None]


@dataclass(frozen=True)
class ConfigurePreset(Preset):
    """A configure preset. `definition` changes with any field that affects configuring.

    That text holds the environment's values unmasked.
    """

    generator: str | None
    binary_dir: Path | None
    # This is not a Path, since CMake looks for a relative one in the build folder, then in the source folder.
    toolchain_file: str | None
    cache_variables: dict[str, str]
    architecture: str | None
    toolset: str | None
    architecture_is_external: bool
    toolset_is_external: bool
    definition: str


@dataclass(frozen=True)
class BuildPreset(Preset):
    """A build preset. Its `configure_preset` is in `Presets.configure`, or is hidden and makes this one unavailable."""

    configure_preset: str
    configuration: str | None
    targets: tuple[str, ...]
    # Zero asks for the build tool's own default.
    jobs: int | None
    definition: str


@dataclass(frozen=True)
class TestPreset(Preset):
    """A test preset. `arguments` are the equivalent ctest options, without its environment, folder and JUnit file."""

    __test__ = False

    configure_preset: str
    configuration: str | None
    arguments: tuple[str, ...]
    definition: str


@dataclass(frozen=True)
class Presets:
    """Every preset that is not hidden, available or not, in the order in which CMake lists them."""

    files: tuple[Path, ...] = ()
    configure: dict[str, ConfigurePreset] = field(default_factory=dict)
    build: dict[str, BuildPreset] = field(default_factory=dict)
    test: dict[str, TestPreset] = field(default_factory=dict)
    package: dict[str, Preset] = field(default_factory=dict)
    workflow: dict[str, Preset] = field(default_factory=dict)
