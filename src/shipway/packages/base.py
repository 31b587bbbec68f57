"""The settings that every kind of package has, and what a kind must plan."""

import shutil
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec

from shipway.audit import policy as auditing
from shipway.audit.policy import AuditResult, AuditSettings
from shipway.builders.base import Builder
from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.reproducible import reproducible_defines
from shipway.builders.cmake.toolchain import toolchain_defines, vcpkg_defines
from shipway.deps.fetching import Fetcher, PinRequest
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import ALL_FILES, StepId
from shipway.errors import UsageError
from shipway.packages.stated_versions import StatedVersion
from shipway.project.checks import check_variables
from shipway.project.platforms import Platform
from shipway.project.revision import Revision
from shipway.project.schema import InvalidSetting, Table
from shipway.project.target_spec import TargetSpec
from shipway.registry import SECOND_FILE_KINDS, Registry
from shipway.runners.emulators import Runner

if TYPE_CHECKING:
    from shipway.packages.packing import Packer


@dataclass(frozen=True, kw_only=True)
class PackageContext:
    """What a target offers one of its packages. Each tuple of strings names steps that the package may need."""

    spec: TargetSpec
    fetcher: Fetcher
    builder: Builder
    runner: Runner
    project_name: str
    revision: Revision
    key: str
    """The package's full key in the settings, for messages."""
    packages: Mapping[str, "Package"]
    """All of the project's packages, by name."""
    made: tuple[str, ...]
    """The names of those that this target makes."""
    platforms: tuple[Platform, ...]
    """The platforms for which any released target makes this package."""
    defines: Mapping[str, str]
    env: Mapping[str, str]
    has_tests: bool
    reproducible: bool
    is_incomplete: bool
    """Whether the preset leaves out something that the target's real artifacts have."""
    is_released: bool
    """Whether the target is part of releases."""
    is_for_release: bool
    """Whether this very run makes a release, or a bundle for one."""
    cpu: str | None
    """The oldest processor, if the target states one."""
    pieces: tuple["Piece", ...]
    """The artifacts to join, if this plan joins them in place of packing."""
    timeout: float | None
    built: tuple[str, ...]
    installed: tuple[str, ...]
    deps: tuple[str, ...]
    tools: tuple[str, ...]
    """The deps that a package's test gets too: those that run on the host, apart from SDKs."""
    compilers: tuple[str, ...]
    """The subset of `tools` that the whole target builds with."""
    toolchain: tuple[str, ...]
    """The steps that provide a cross build's compiler and emulator."""
    models: tuple[str, ...]
    generated: tuple[Path, ...]
    """The lock file, and the outputs that the settings say steps write among the sources."""

    @property
    def cmake(self) -> CMakeBuild | None:
        """The builder if it is CMake, for the settings that work only with that."""
        return self.builder if isinstance(self.builder, CMakeBuild) else None

    def artifacts(self, step: StepId) -> Path:
        """Return the folder that holds the artifacts of a step."""
        return self.spec.folder / "artifacts" / step.artifact_folder

    def binding_defines(self, source: Path | None = None, *, on_core: bool = True) -> dict[str, str]:
        """Return the CMake variables for the build of the binding in `source`, which may also compile the core again.

        A step that needs `install` does not have to list them in its `config`, since that step stands for them.
        """
        variables = self.builder.variables()
        defines = toolchain_defines(variables) | (vcpkg_defines(variables, source) if source else {})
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
    """One kind of artifact that a package makes, and the step that makes it."""

    kind: str
    made_by: StepId
    """The step whose result lists the artifacts."""

    @property
    def step(self) -> str:
        return self.made_by.name


@dataclass(frozen=True, kw_only=True)
class TestEnvironment:
    """A place where the artifact is installed as a user would have it, for the project's own steps to run in."""

    __test__ = False

    variant: str = ""
    """The variant of the steps that run in it, such as the Python version where there are several."""
    needs: tuple[str, ...]
    enter: Callable[[Job], None]
    has_python: bool = False


@dataclass(frozen=True, kw_only=True)
class Packaging:
    """The plan of one package: its steps, what they make, and where the result can be tested."""

    steps: list[Step]
    """The steps to run. One that several packages plan alike runs once."""
    products: list[Product]
    test_environments: list[TestEnvironment]
    pin_requests: list[PinRequest] = field(default_factory=list)
    development: list[Step] = field(default_factory=list)
    """Steps of the phase `develop`, which only `develop` and `run` run."""


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One target's artifact of a package that a release joins."""

    target: str
    platform: str
    file: Path
    bundled: tuple[str, ...] = ()
    companions: tuple[Path, ...] = ()
    """The files that came with it, such as its symbols."""


class Package(Table, frozen=True, kw_only=True, tag_field="kind"):
    """A kind of package: its settings, the steps that they mean, and the facts about its files."""

    entry_point_group: ClassVar[str | None] = "shipway.packages"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of its artifacts' file names."""
    needed_programs: ClassVar[tuple[str, ...]] = ()
    """The programs that `doctor` looks for."""
    test_settings: ClassVar[tuple[str, ...]] = ()
    """The fields that only its test reads, besides those named `test_*`. Changing one does not pack again."""
    is_program: ClassVar[bool] = False
    """Whether the artifact needs its execute bit."""
    is_container_image: ClassVar[bool] = False
    takes_build_numbers: ClassVar[bool] = True
    """Whether its version may be a build number, such as b6123."""
    joins_symbols: ClassVar[bool] = False
    """Whether `join` also makes the symbols, so that those of the parts are not released."""
    takes_folders: ClassVar[bool] = False
    """Whether its `output` may be a folder."""
    copies_sources: ClassVar[bool] = False
    """Whether it is built in a scratch copy of the sources."""

    extends: str | None = None
    """The package takes the settings of this other package. Tables are merged, and other values are replaced."""
    inputs: tuple[str, ...] | None = None
    """These globs name all that the package's steps read, so that the steps can be skipped where Shipway cannot observe
    them."""
    always: bool = False
    """If true, the package's steps are never skipped, and never observed."""
    pass_env: tuple[str, ...] = ()
    """The package's steps also get these variables, which differ between runs, such as `GITHUB_RUN_NUMBER`."""
    deps: tuple[str, ...] = ()
    """Only this package needs these deps, such as a JDK, so the core does not depend on them."""
    env: dict[str, str] = {}
    """The package's steps get these variables."""
    has_tests: bool | None = None
    """If false, a package without tests is accepted. Its modules are then only imported, or its libraries loaded, and
    an image's own command is not run. The default is the target's."""
    exclude: tuple[str, ...] = ()
    """These libraries are never bundled, and the audit leaves them to the user's machine. `libfoo.so` matches
    `libfoo.so.1.2` too, and globs work."""
    licenses: dict[str, str] = {}
    """Each key is a glob of a bundled or linked library, and its value is the file with that library's licence. It
    takes the place of what Shipway finds."""
    audit: AuditSettings = AuditSettings()
    """This table asks more of the audit, or waives its rules."""

    build_target: str | None = None
    """Building this CMake target packs the file that `output` names."""
    command: tuple[str, ...] = ()
    """This command packs the file that `output` names. A wheel's command runs once for each Python if it starts with
    `python`, or if it or `output` names `{python}` or `{python_tag}`."""
    output: str | None = None
    """This glob has to match the one file that the project packed in this run. For an image, that is an OCI archive or
    a file of `docker save`. A NuGet package has to hold its native libraries and be unsigned, and the `npm` kind takes
    no `output`."""

    sign: tuple[str, ...] = ()
    """This command signs the finished artifact, before it is hashed and tested. It gets the file as `{file}`, or else
    as its last argument. A file that it writes beside the artifact is shipped as a `signature`."""
    sign_binaries: tuple[str, ...] = ()
    """This command signs each binary inside, after stripping and bundling. In a NuGet package, it also signs the
    assemblies under `lib/`."""
    credentials: tuple[str, ...] = ()
    """Only the signing commands see these variables."""

    def __post_init__(self) -> None:
        if self.build_target and self.command:
            raise InvalidSetting("command", "and build-target both say how to make the file. Keep one of them.")
        if (self.build_target or self.command) and not self.output:
            raise InvalidSetting("output", 'is missing. Say where the file appears, such as "{build}/dist/*.whl".')
        check_variables("credentials", self.credentials)
        check_variables("pass-env", self.pass_env)
        self.check()

    def check(self) -> None:
        """Check the kind's own settings, and raise `InvalidSetting` for one that is wrong."""

    @abstractmethod
    def plan(self, name: str, context: PackageContext) -> Packaging:
        """Plan the steps that make, audit and test the package of this name. Planning runs and writes nothing."""

    @classmethod
    @abstractmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        """Yield each place in an artifact that should state `version`, which is in Python's spelling."""

    @classmethod
    def serves_all_platforms(cls, file_name: str) -> bool:
        """Whether every target makes its own copy of this artifact, and a release needs only one."""
        return False

    @classmethod
    def marked_incomplete(cls, file_name: str) -> str:
        """Return the name that the artifact gets when its target leaves something out."""
        suffix = next(filter(file_name.endswith, cls.suffixes), "")
        return f"{file_name.removesuffix(suffix)}-incomplete{suffix}"

    @classmethod
    def audit_file(cls, file: Path, settings: AuditSettings) -> AuditResult:
        """Audit a file outside any project, for `shipway audit`."""
        return auditing.audit(file, settings, platform=None)

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def source_folders(self) -> tuple[str, ...]:
        """The folders of a Python binding, which may lie outside the project and may state its version."""
        return ()

    def gathers(self, target: str) -> tuple[str, ...]:
        """Return the other targets whose artifacts go into this target's, and which therefore run first."""
        return ()

    @property
    def joins(self) -> tuple[str, ...]:
        """The targets whose artifacts a release joins into one."""
        return ()

    def join(self, packer: "Packer", parts: Sequence[Piece]) -> Path:
        """Join the artifacts of the targets that `joins` names into one in `packer.folder`, and return that."""
        return Path(shutil.copy(parts[0].file, packer.folder))

    def may_have_no_tests(self, context: PackageContext) -> bool:
        return not (context.has_tests if self.has_tests is None else self.has_tests)

    def audit_for(self, spec: TargetSpec) -> AuditSettings:
        """Return the audit settings for a target. Its oldest glibc or macOS applies unless the package sets one."""
        key = {"linux": "glibc", "macos": "macos"}.get(spec.platform.os)
        floor = {key: getattr(self.audit, key) or spec.floor} if key and (spec.floor or "")[:1].isdigit() else {}
        return msgspec.structs.replace(self.audit, allow=(*self.audit.allow, *self.exclude), **floor)

    @property
    def test_inputs(self) -> tuple[str, ...] | None:
        """The declared inputs of its tests. Exclusions in `inputs` apply only to the packaging."""
        if not self.inputs:
            return self.inputs
        return tuple(each for each in self.inputs if not each.startswith("!")) or ALL_FILES


PACKAGE_KINDS: Registry[Package] = Registry("shipway.packages", Package)
COMPANIONS = ("licenses", "record", "signature", "symbols")
"""The kinds of file that come with any kind of package, or with the release."""


def maker_of(file_kind: str) -> type[Package]:
    """Return the kind of package that makes such files. For a companion it is `Package`, whose defaults apply."""
    if file_kind in COMPANIONS:
        return Package
    name = SECOND_FILE_KINDS.get(file_kind, file_kind)
    if name not in PACKAGE_KINDS:
        raise UsageError(f"No installed plugin knows files of the kind {file_kind}. Install the one that made them.")
    return PACKAGE_KINDS.load(name)
