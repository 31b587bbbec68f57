"""The settings that every kind of package has, and what a kind must plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import msgspec

from shipway.audit.policy import AuditSettings
from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.install import core_toolchain
from shipway.builders.cmake.reproducible import reproducible_defines
from shipway.deps.base import check_variable
from shipway.deps.fetching import Fetcher, PinRequest
from shipway.engine.job import Job
from shipway.engine.step import ALL_FILES, Step, file_name
from shipway.project.schema import InvalidSetting, Table
from shipway.project.target_spec import TargetSpec
from shipway.runners.emulators import Runner


@dataclass(frozen=True, kw_only=True)
class PackageContext:
    """What a target offers one of its packages. The tuples name steps."""

    spec: TargetSpec
    fetcher: Fetcher
    core: CMakeBuild | None
    runner: Runner
    project_name: str
    key: str
    """Where the package stands in the settings, for messages."""
    defines: Mapping[str, str]
    env: Mapping[str, str]
    has_tests: bool
    reproducible: bool
    is_incomplete: bool
    """Whether the preset leaves out something that the target's real artifacts have."""
    timeout: float | None
    installed: tuple[str, ...]
    deps: tuple[str, ...]
    tools: tuple[str, ...]
    """The deps that a package's test gets too: those for the host, and no SDK."""
    compilers: tuple[str, ...]
    """Those of them that the whole target builds with."""
    toolchain: tuple[str, ...]
    """For a cross build: its compiler and its emulator."""
    models: tuple[str, ...]
    generated: tuple[Path, ...]
    """The lock, and what the settings say that steps put among the sources."""

    def artifacts(self, step: str) -> Path:
        return self.spec.folder / "artifacts" / file_name(step.partition(":")[2])

    def binding_defines(self, *, on_core: bool = True) -> dict[str, str]:
        """For a binding's CMake build, which may also build the core again. The `install` step stands for them."""
        defines = core_toolchain(self.core) if self.core else {}
        if self.installed and not self.spec.is_native:
            roots = [self.spec.install.as_posix(), defines.get("CMAKE_FIND_ROOT_PATH", "")]
            defines["CMAKE_FIND_ROOT_PATH"] = ";".join(filter(None, roots))
        if self.reproducible:
            defines |= reproducible_defines(self.spec.root, self.spec.folder, self.fetcher.store.root, self.defines)
        if self.reproducible and on_core and (self.spec.platform.os == "linux" or not self.spec.is_native):
            # The linker hashes the search path into the build id; the loader's variable serves in its place.
            defines["CMAKE_BUILD_WITH_INSTALL_RPATH"] = "ON"
        return defines


@dataclass(frozen=True)
class Product:
    kind: str
    step: str
    """The step whose result lists the artifacts."""

    @property
    def package(self) -> str:
        return self.step.split(":")[1]


@dataclass(frozen=True, kw_only=True)
class TestEnvironment:
    """A place where the artifact is installed as a stranger would have it."""

    __test__ = False

    suffix: str
    needs: tuple[str, ...]
    enter: Callable[[Job], None]
    has_python: bool = False


@dataclass(frozen=True, kw_only=True)
class Packaging:
    steps: list[Step]
    """Those that several packages plan alike run once."""
    products: list[Product]
    test_environments: list[TestEnvironment]
    pin_requests: list[PinRequest] = field(default_factory=list)


class Package(Table, frozen=True, kw_only=True, tag_field="kind"):
    takes_build_numbers: ClassVar[bool] = True
    """Whether its version may be one such as b6123."""
    copies_sources: ClassVar[bool] = False
    """Whether it is built in a scratch copy of the sources."""

    inputs: tuple[str, ...] = ALL_FILES
    """Globs that narrow what reruns it."""
    deps: tuple[str, ...] = ()
    """Deps that only this package needs."""
    env: dict[str, str] = {}
    """Variables for its steps."""
    has_tests: bool | None = None
    """Whether a test has to pass; by default as for the target."""
    exclude: tuple[str, ...] = ()
    """Libraries never to bundle."""
    audit: AuditSettings = AuditSettings()
    """What the audit asks beyond its defaults."""

    build_target: str | None = None
    """A CMake target that packs the file."""
    command: tuple[str, ...] = ()
    """A command that packs the file."""
    output: str | None = None
    """A glob for the file that the project packs itself."""

    sign: tuple[str, ...] = ()
    """A command that signs the finished artifact."""
    sign_binaries: tuple[str, ...] = ()
    """A command that signs each binary inside."""
    credentials: tuple[str, ...] = ()
    """The variables that only the signing commands see."""

    def __post_init__(self) -> None:
        if self.build_target and self.command:
            raise InvalidSetting("command", "and build-target both say how to make the file. Keep one of them.")
        if (self.build_target or self.command) and not self.output:
            raise InvalidSetting("output", 'is missing. Say where the file appears, such as "{build}/dist/*.whl".')
        for name in self.credentials:
            check_variable("credentials", name)
        self.check()

    def check(self) -> None:
        """Raise `InvalidSetting` for what the kind cannot take."""

    def plan(self, name: str, context: PackageContext) -> Packaging:
        raise NotImplementedError

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def source_folders(self) -> tuple[str, ...]:
        """Those of a binding, which may lie outside the project's own."""
        return ()

    def gathers(self, target: str) -> tuple[str, ...]:
        """The other targets whose artifacts go into this target's, and which therefore run first."""
        return ()

    def may_have_no_tests(self, context: PackageContext) -> bool:
        return not (context.has_tests if self.has_tests is None else self.has_tests)

    def audit_for(self, spec: TargetSpec) -> AuditSettings:
        """The target's floor holds unless the package declares its own."""
        key = {"linux": "glibc", "macos": "macos"}.get(spec.platform.os)
        floor = {key: getattr(self.audit, key) or spec.floor} if key and (spec.floor or "")[:1].isdigit() else {}
        return msgspec.structs.replace(self.audit, allow=(*self.audit.allow, *self.exclude), **floor)

    def test_inputs(self, *tests: str) -> tuple[str, ...]:
        """Tests may be left out of what reruns the packaging, but not of what reruns them."""
        return (*(each for each in self.inputs if not each.startswith("!")), *tests) if self._names_some else ALL_FILES

    @property
    def _names_some(self) -> bool:
        return not self.inputs or not all(each.startswith("!") for each in self.inputs)
