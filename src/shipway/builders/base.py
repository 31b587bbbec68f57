"""What a builder is: the part of a target that builds the core and fills the install tree."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.hand_over import HandOver
from shipway.deps.fetching import Fetcher
from shipway.engine.step import Step
from shipway.project.platforms import Platform
from shipway.project.target_spec import TargetSpec
from shipway.registry import Registry
from shipway.runners.emulators import Runner
from shipway.system.files import walk


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What a target offers its builder. Each tuple of strings names steps."""

    deps: tuple[str, ...]
    """The steps that every step of the build needs."""
    checks: tuple[str, ...]
    """The steps that have to pass before the build's first."""
    models: tuple[str, ...]
    """The steps that its tests need too."""
    test_env: Mapping[str, str]
    """The variables for its tests, which may name models."""
    runner: Runner
    fetcher: Fetcher
    accelerators: Sequence[str]
    must_install: bool
    """Whether a package or another step uses the install tree."""


@dataclass(frozen=True, kw_only=True)
class Builder(ABC):
    """A build system. Its fields are what the target's settings say."""

    spec: TargetSpec
    source: Path
    build: Path
    defines: Mapping[str, str]
    env: Mapping[str, str]
    has_tests: bool
    inputs: tuple[str, ...] | None
    timeout: float | None
    foreign: tuple[Path, ...] = ()
    """What others keep in the build folder: other targets' folders, links, the outputs of the project's steps."""

    @abstractmethod
    def steps(self, context: BuildContext) -> list[Step]:
        """Plan the build. The step `build` compiles, and the step `install` has `spec.install` as its output."""

    @property
    def project_source(self) -> Path:
        """The project's own source folder. It differs from `source` when a dep is what gets built."""
        return self.source

    @property
    def generator(self) -> str:
        """The CMake generator for what is built on top of the core, such as a JNI library."""
        return default_generator(self.spec.host)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """The variables that the build adds to a step's, which a binding's build gets too."""
        return {}

    def variables(self) -> dict[str, str]:
        """The compilers, tools and flags of the finished build, under CMake's names. A binding is built with them."""
        return {}

    def runtime_folders(self) -> list[Path]:
        """Where the finished build's compilers have their own libraries, such as OpenMP's."""
        return []

    def linked_folders(self) -> list[Path]:
        """Where the shared libraries may be that the finished build found by itself, such as vcpkg's."""
        return []

    def made_files(self) -> set[str]:
        """The full paths of the files that the finished build made."""
        return set(walk(self.build))

    def handed_over(self) -> HandOver:
        """What the packages have to know of the finished build, besides the install tree."""
        inside = (path for path in map(Path, sorted(self.made_files())) if path.is_relative_to(self.build))
        return HandOver(files=[path.relative_to(self.build).as_posix() for path in inside])

    def ownership(self) -> Callable[[str], bool]:
        """Return a test for whether a path in the build folder follows from the keys and inputs of its steps."""
        return lambda path: False


BUILDERS: Registry[Builder] = Registry("shipway.builders", Builder)


def default_generator(host: Platform) -> str:
    """Visual Studio on Windows, which finds MSVC unaided, and elsewhere Ninja."""
    return "Visual Studio" if host.os == "windows" else "Ninja"
