"""The tables of `[tool.shipway]` that belong to no one part."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

from shipway.audit.policy import bytes_in
from shipway.containers import Container
from shipway.deps.base import Defines, check_variable
from shipway.deps.parts import AnyDep
from shipway.deps.wheel_choice import check_python, check_requirements
from shipway.packages.base import Package
from shipway.project.platforms import Platform, system_of
from shipway.project.schema import InvalidSetting, Table
from shipway.project.version import VersionSetting
from shipway.publish.base import Publisher
from shipway.settings.ci import Ci

Value = str | int | bool
_Key = TypeVar("_Key")


def texts_of(values: Mapping[_Key, Value]) -> dict[_Key, str]:
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < 1e9:
        raise InvalidSetting("timeout", "must be a number of seconds above zero. Leave it out for no limit.")


class Target(Table, frozen=True, kw_only=True):
    written_as: ClassVar[Mapping[str, Any]] = {"packages": tuple[str, ...] | dict[str, dict[str, object]]}

    extends: str | None = None
    """Another target, whose settings it takes."""
    matrix: dict[str, tuple[Value, ...]] = {}
    """The values of each axis. The table stands for one target for each combination."""
    exclude: tuple[dict[str, tuple[Value, ...]], ...] = ()
    """The combinations to leave out."""
    vars: dict[str, Value] = {}
    """Values for {vars.NAME} in this target, and in its deps, models, packages and steps."""
    builder: str | None = None
    """cmake, commands, or a plugin's; by default cmake if the target has a preset."""
    presets: tuple[str, ...] | None = None
    """Configure presets; the first whose condition holds is used."""
    build_presets: tuple[str, ...] = ()
    """The first that goes with the configure preset is used."""
    test_presets: tuple[str, ...] = ()
    """The first that goes with the configure preset is used."""
    platform: Platform | None = None
    """What it builds for; by default the host's."""
    accelerator: str | None = None
    """The session's second tag, such as cuda."""
    description: str | None = None
    """Shown by `nox -l`."""
    source: str | None = None
    """Another source folder, or {deps.NAME}."""
    deps: tuple[str, ...] = ()
    """The deps that it builds with."""
    models: tuple[str, ...] = ()
    """The models that its tests get."""
    packages: tuple[str, ...] = ()
    """The packages that it makes. As a table, each with the settings that it has here on top of its own."""
    release: bool | None = None
    """Whether it is part of a release; by default unless it is a sanitizer or coverage build."""
    cmake: str | None = None
    """An older CMake to build with, such as "3.31"."""
    requirements: tuple[str, ...] = ()
    """Python packages for the core's build and its tests, in a Python that comes first on PATH."""
    defines: Defines = {}
    """CMake variables."""
    env: dict[str, str] = {}
    """Variables for every step."""
    credentials: tuple[str, ...] = ()
    """The variables with secrets that all its steps may see."""
    build_type: str | None = None
    """CMAKE_BUILD_TYPE, or the configuration to build."""
    build_targets: tuple[str, ...] = ()
    """The CMake targets to build."""
    tool_options: tuple[str, ...] = ()
    """Options for the native build tool."""
    components: tuple[str, ...] = ()
    """The install components to install."""
    glibc: str | None = None
    """The oldest glibc to run on. Unless the target has a compiler of its own, it gets one for that."""
    macos: str | None = None
    """The oldest macOS to run on, or host."""
    cpu: str | None = None
    """The oldest processor to run on, such as "x86-64-v2" or "armv8.2-a", or native."""
    static: bool = False
    """Whether the cross toolchain links Linux programs statically."""
    left_out: dict[str, str] = {}
    """By preset, what that one cannot build."""
    env_scripts: tuple[tuple[str, ...], ...] = ()
    """Scripts, each with its arguments, whose variables the steps get."""
    container: Container | None = None
    """An image to run the commands in."""
    has_tests: bool | None = None
    """Whether a CTest test has to pass; by default as for the project."""
    test_labels: tuple[str, ...] = ()
    """Globs for the labels of the CTest tests to run; one that starts with ! leaves tests out."""
    test_names: tuple[str, ...] = ()
    """The same for their names."""
    test_command: tuple[str, ...] = ()
    """Runs in place of CTest."""
    inputs: tuple[str, ...] | None = None
    """Globs for all that the core's steps read, so that they can be skipped where they cannot be observed."""
    always: bool = False
    """Whether its steps are never skipped, and never observed."""
    pass_env: tuple[str, ...] = ()
    """Variables that differ between runs, such as GITHUB_RUN_NUMBER, and that its steps need."""
    timeout: float | None = None
    """Seconds that each step may take."""
    memory_per_job: str = "1 GB"
    """What one compile may need. There are no more jobs than fit in memory."""

    def __post_init__(self) -> None:
        _check_timeout(self.timeout)
        if not re.search("[kmg]", self.memory_per_job.lower()):
            raise InvalidSetting("memory-per-job", f'cannot be "{self.memory_per_job}". Give a size such as "2 GB".')
        bytes_in(self.memory_per_job, "memory-per-job")
        for key, floor, example in (("glibc", self.glibc, '"2.28"'), ("macos", self.macos, '"14.0", or "host"')):
            is_host = key == "macos" and floor == "host"
            if floor is not None and not is_host and not re.fullmatch(r"\d+(\.\d+){0,2}", floor):
                raise InvalidSetting(key, f'cannot be "{floor}". Give a version such as {example}.')
        for name in self.credentials:
            check_variable("credentials", name)
        for name in self.pass_env:
            check_variable("pass-env", name.removesuffix("*"))
        check_requirements("requirements", self.requirements)
        if self.cmake is not None and not re.fullmatch(r"[3-9]\.\d+(\.\d+)?", self.cmake):
            raise InvalidSetting("cmake", f'cannot be "{self.cmake}". Give a version such as "3.31".')
        if self.test_command and (self.test_labels or self.test_names):
            raise InvalidSetting(
                "test-command", "runs no CTest test to choose among. Remove test-labels and test-names."
            )
        if not all(self.env_scripts):
            raise InvalidSetting("env-scripts", "has an empty entry. Name a script, and then its arguments.")


class OwnStep(Table, frozen=True, kw_only=True):
    run: tuple[str, ...]
    """The program and its arguments."""
    cwd: str = "."
    """Its working folder."""
    env: dict[str, str] = {}
    """Its variables."""
    after: tuple[str, ...] = ()
    """The steps that it waits for."""
    before: tuple[str, ...] = ()
    """The steps that wait for it."""
    inputs: tuple[str, ...] | None = None
    """Globs for all that it reads, so that it can be skipped where it cannot be observed."""
    always: bool = False
    """Whether it is never skipped, and never observed."""
    pass_env: tuple[str, ...] = ()
    """Variables that differ between runs, such as GITHUB_RUN_NUMBER, and that it needs."""
    outputs: tuple[str, ...] = ()
    """The files or folders that it makes."""
    targets: tuple[str, ...] = ()
    """The targets that have it; by default all."""
    requirements: tuple[str, ...] = ()
    """Python packages for an environment of its own."""
    python: str | None = None
    """The Python version of that environment."""
    package: str | None = None
    """Run it where this package's artifact is installed."""
    model: bool = False
    """Whether what it writes into {output} is a test model."""
    test: bool = False
    """Whether it counts as a test."""
    junit: str | None = None
    """A glob of the JUnit files that it writes."""
    credentials: tuple[str, ...] = ()
    """The variables with secrets that it may see."""
    timeout: float | None = None
    """Seconds that it may take."""

    def __post_init__(self) -> None:
        if not self.run or not self.run[0]:
            raise InvalidSetting("run", "is empty. List the program and its arguments.")
        if len(self.run) == 1 and " " in self.run[0] and "/" not in self.run[0].partition(" ")[0]:
            raise InvalidSetting("run", 'is one string, and no shell splits it. Write a list, like ["python", "x.py"].')
        if self.package and (self.requirements or self.python):
            raise InvalidSetting("package", "brings its own Python and requirements. Add yours to that package's.")
        if self.model and self.is_test:
            raise InvalidSetting("model", "cannot be true of a test. Make two steps of it.")
        check_python("python", self.python)
        check_requirements("requirements", self.requirements)
        _check_timeout(self.timeout)
        for name in self.credentials:
            check_variable("credentials", name)
        for name in self.pass_env:
            check_variable("pass-env", name.removesuffix("*"))

    @property
    def is_test(self) -> bool:
        return self.test or self.junit is not None


class OwnPlatform(Table, frozen=True, kw_only=True):
    triple: str
    """zig's name for it, such as "riscv64-linux-musl"."""
    emulator: tuple[str, ...] = ()
    """The program that runs its programs, with any arguments."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+(-[\w.]+){1,2}", self.triple, re.ASCII) or not system_of(self.triple):
            raise InvalidSetting(
                "triple", 'is not one for Linux, Windows or macOS. Write it like "riscv64-linux-musl".'
            )


class Settings(Table, frozen=True, kw_only=True):
    written_as: ClassVar[Mapping[str, Any]] = {"deps": dict[str, AnyDep | str]}

    name: str | None = None
    """Used in artifact names; by default the CMake project's."""
    source: str = "."
    """The folder with CMakeLists.txt."""
    version: VersionSetting | None = None
    """The version, or where to find it."""
    default: str | None = None
    """The target of a bare `nox`."""
    has_tests: bool = True
    """Whether a CTest test has to pass."""
    reproducible: bool = True
    """Whether to keep folders and times out of the artifacts."""
    compiler_cache: Literal["ccache", "sccache", "none"] = "none"
    """The program in front of every compiler."""
    results: str | None = None
    """Where machines share results: a folder, s3://BUCKET/PREFIX or an http(s) address. none keeps no results."""
    sign: tuple[str, ...] = ()
    """A command that signs a release's SHA256SUMS."""
    credentials: tuple[str, ...] = ()
    """The variables that only that command sees."""
    hosts: tuple[Platform, ...] = ()
    """More platforms for which to pin the host's tools."""
    platforms: dict[str, OwnPlatform] = {}
    """Platforms that are not built in."""
    vars: dict[str, Value] = {}
    """Values for {vars.NAME}."""
    deps: dict[str, AnyDep] = {}
    """Toolchains, SDKs and upstream sources. cuda, jdk, dotnet and node need only a version."""
    models: dict[str, AnyDep] = {}
    """Test models."""
    targets: dict[str, Target] = {}
    """One for each nox session."""
    variants: dict[str, Target] = {}
    """Each joins the targets whose matrix has its name as a value, or the target of that name."""
    packages: dict[str, Package] = {}
    """What is shipped."""
    steps: dict[str, OwnStep] = {}
    """The project's own steps."""
    publish: dict[str, Publisher] = {}
    """Where a release goes."""
    ci: Ci = Ci()
    """When and where a CI service runs the targets."""

    @property
    def variables(self) -> dict[str, str]:
        """The values of `vars` as text, by placeholder name."""
        return {f"vars.{name}": text for name, text in texts_of(self.vars).items()}

    @property
    def secrets(self) -> list[str]:
        """The variables that hold secrets, which a step sees only if the settings grant them to it."""
        parts = [part for source in (*self.deps.values(), *self.models.values()) for part in source.all_parts]
        named = [
            self.credentials,
            *(each.credentials for each in self.targets.values()),
            *(each.credentials for each in self.packages.values()),
            *(each.credentials for each in self.steps.values()),
            *(each.password_variables for each in self.publish.values()),
        ]
        return [name for names in (*named, *(part.secrets for part in parts)) for name in names]

    @property
    def all_models(self) -> list[str]:
        """The names of the models that are fetched, then of those that a step makes."""
        return [*self.models, *(name for name, step in self.steps.items() if step.model)]
