"""The tables of `[tool.shipway]` that belong to no one part."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

from shipway.containers import Container
from shipway.deps.base import Defines
from shipway.deps.parts import AnyDep
from shipway.deps.wheel_choice import check_python, check_requirements
from shipway.packages.base import Package
from shipway.project.checks import bytes_in, check_variables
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
    """The target takes this other target's settings and steps. Tables such as `defines` and `env` are merged, and other
    values are replaced."""
    matrix: dict[str, tuple[Value, ...]] = {}
    """The table stands for one target for each combination of these axes' values, up to 1,000. The axis `platform` sets
    the target's platform. Any other axis is `{vars.AXIS}`, or within this table also `{AXIS}`."""
    exclude: tuple[dict[str, tuple[Value, ...]], ...] = ()
    """These combinations of the matrix are left out."""
    vars: dict[str, Value] = {}
    """These are the values of `{vars.NAME}` in this target, and in its deps, models, packages and steps. They win over
    the project's."""
    builder: str | None = None
    """The core is built by `cmake`, by `commands` or by a plugin's builder. The default is `cmake` if the target has a
    preset."""
    presets: tuple[str, ...] | None = None
    """The first of these configure presets whose condition holds on the host is used. The default is the preset that is
    named like the target. Write `[]` for a target that CMake does not build."""
    build_presets: tuple[str, ...] = ()
    """The first of these that goes with the configure preset is used. The default is the configure preset's namesake,
    else the first build preset that builds everything, else none."""
    test_presets: tuple[str, ...] = ()
    """The first of these that goes with the configure preset is used. The default is the configure preset's namesake,
    else the only test preset, else the first that runs every test, else none."""
    platform: Platform | None = None
    """The target builds for this platform. By default it follows from `CMAKE_SYSTEM_NAME`, `CMAKE_SYSTEM_PROCESSOR`,
    the compilers' names and the generator, as the preset or its toolchain file sets them unconditionally. Where those
    say nothing, it is the host's."""
    accelerator: str | None = None
    """This is the session's second tag, such as `cuda` or `rocm`, and it tells which GPU the tests need. By default it
    is read from the names of the target and its presets, where `no-cuda` means none."""
    description: str | None = None
    """`nox -l` shows this text."""
    source: str | None = None
    """The target builds this folder in place of the project's `source`. With `{deps.NAME}` it builds a private copy of
    that dep, with this project's presets or defines."""
    deps: tuple[str, ...] = ()
    """The target builds with these deps. A dep named `zig`, `llvm`, `emscripten`, `ndk`, `ccache` or `sccache` replaces
    the tool that Shipway would bring."""
    models: tuple[str, ...] = ()
    """The target's tests get these models."""
    packages: tuple[str, ...] = ()
    """The target makes these packages. Written as a table, it also changes each package's settings for this target
    only."""
    release: bool | None = None
    """This says whether the target is part of a release. By default it is, unless its flags, its build type or a switch
    such as `USE_ASAN` show a sanitizer or coverage build. Where no targets are declared, a debug preset is left out
    too, unless there is no other."""
    cmake: str | None = None
    """The target builds with this older CMake from PyPI, such as "3.31", in place of Shipway's own."""
    requirements: tuple[str, ...] = ()
    """The core's build and tests get these Python packages, in a Python 3.11 that comes first on `PATH`."""
    defines: Defines = {}
    """These CMake variables are set when the core is configured. `true` and `false` become `ON` and `OFF`."""
    env: dict[str, str] = {}
    """Every step gets these variables. One whose value names a model reaches only the tests."""
    credentials: tuple[str, ...] = ()
    """All steps of the target, including its tests, may see these secret variables. A new value reruns them."""
    build_type: str | None = None
    """This is `CMAKE_BUILD_TYPE`, or the one configuration that a multi-config generator builds, tests and installs.
    The default is the presets', and for such a generator otherwise Release."""
    build_targets: tuple[str, ...] = ()
    """These CMake targets are built in place of the build preset's. List `all` as well to keep the rest."""
    tool_options: tuple[str, ...] = ()
    """These options go to Ninja, Make or MSBuild. A `-j` here, in a preset or in `MAKEFLAGS` is passed on, and does not
    count against `--jobs`."""
    components: tuple[str, ...] = ()
    """Only these install components are installed. By default all are."""
    glibc: str | None = None
    """This is the oldest glibc to run on, for the compiler, the wheel's tag and the audit alike. A native target that
    names no compiler and has no container gets conda-forge's GCC 13 for it (GCC 11 for CUDA before 12.4), with a static
    libstdc++; the lowest is 2.17. The default is 2.28 in a cross build, and otherwise there is none."""
    macos: str | None = None
    """This is the oldest macOS to run on. The default is the deployment target of the preset or the environment, else
    `host`. That means the building Mac's major version, and 13.0 on other hosts."""
    cpu: str | None = None
    """This is the oldest processor to run on: `x86-64`, `x86-64-v2` to `x86-64-v4`, `armv8-a` to `armv9-a`, or `native`
    for a build that stays on its machine. It adds no compiler option, but the audit checks it, and QEMU can test
    `x86-64` to `x86-64-v3`, `armv8-a` and `armv8.2-a`. The default is the lowest level, or on macOS what the oldest Mac
    has."""
    static: bool = False
    """With this, the cross toolchain links Linux programs statically against musl. They can then load no shared
    library."""
    left_out: dict[str, str] = {}
    """This says, by preset, what that preset cannot build. With such a preset, each artifact has `incomplete` in its
    name and never counts as tested. The step `test:native:left-out` is `not-run`, so `--strict` fails."""
    env_scripts: tuple[tuple[str, ...], ...] = ()
    """Each entry is a script and its arguments, and the steps get the variables that it sets. A Windows host runs the
    `.bat` and `.cmd` files, and other hosts source the rest in bash, or else in `sh`. The step `fetch:env.scripts` runs
    them on every run, in order, in the project's folder, on top of MSVC and the `host` deps."""
    container: Container | None = None
    """The target's commands run in this image."""
    has_tests: bool | None = None
    """With `false`, `test:native` passes although no test ran. The default is the project's setting."""
    test_labels: tuple[str, ...] = ()
    """Only the CTest tests with a label that matches one of these globs run. A glob that starts with `!` leaves tests
    out. This needs CMake 3.29."""
    test_names: tuple[str, ...] = ()
    """This chooses CTest tests by name, as `test-labels` does by label."""
    test_command: tuple[str, ...] = ()
    """This command runs in place of CTest, from the project's folder. It is judged by its exit code, or by the file
    that it writes to `{junit}`."""
    inputs: tuple[str, ...] | None = None
    """These globs promise to cover all the project's files that the core's steps read. The steps can then be skipped
    where they cannot be observed, and CI can tell whether a change affects the target."""
    always: bool = False
    """With this, the core's steps are never skipped, and never observed."""
    pass_env: tuple[str, ...] = ()
    """These variables reach the target's steps although they differ between runs, as `GITHUB_RUN_NUMBER` does. A name
    may end in `*`. A new value reruns them."""
    timeout: float | None = None
    """Each step may take this many seconds. By default there is no limit."""
    memory_per_job: str = "1 GB"
    """One compile may need this much memory. Even a `--jobs` that you give is lowered to the number that fits in the
    machine or its container. Raise it for heavy compiles, and lower it for compiles on other machines."""

    def __post_init__(self) -> None:
        _check_timeout(self.timeout)
        if not re.search("[kmg]", self.memory_per_job.lower()):
            raise InvalidSetting("memory-per-job", f'cannot be "{self.memory_per_job}". Give a size such as "2 GB".')
        bytes_in(self.memory_per_job, "memory-per-job")
        for key, floor, example in (("glibc", self.glibc, '"2.28"'), ("macos", self.macos, '"14.0", or "host"')):
            is_host = key == "macos" and floor == "host"
            if floor is not None and not is_host and not re.fullmatch(r"\d+(\.\d+){0,2}", floor):
                raise InvalidSetting(key, f'cannot be "{floor}". Give a version such as {example}.')
        check_variables("credentials", self.credentials)
        check_variables("pass-env", self.pass_env)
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
    """This is the program and its arguments, which no shell reads. The program `python` is the step's interpreter."""
    cwd: str = "."
    """The command runs in this folder, which is relative to the project."""
    env: dict[str, str] = {}
    """The step gets these variables on top of the target's."""
    after: tuple[str, ...] = ()
    """The step waits for these steps, which may be given as globs."""
    before: tuple[str, ...] = ()
    """These steps, which may be given as globs, wait for the step."""
    inputs: tuple[str, ...] | None = None
    """These globs promise to cover all the project's files that the step reads, so that it can be skipped where it
    cannot be observed."""
    always: bool = False
    """With this, the step is never skipped, and never observed. Use it for one that depends on the network, the clock
    or a device."""
    pass_env: tuple[str, ...] = ()
    """These variables reach the step although they differ between runs, as `GITHUB_RUN_NUMBER` does. A name may end in
    `*`. A new value reruns it."""
    outputs: tuple[str, ...] = ()
    """The step makes these files or folders. If they come out the same, later steps stay cached."""
    targets: tuple[str, ...] = ()
    """Only these targets have the step. By default all do."""
    requirements: tuple[str, ...] = ()
    """The step gets an environment of its own with these Python packages. The lock pins them as `NAME:run`."""
    python: str | None = None
    """This is the Python version of the step's environment. The default is the one that runs Shipway."""
    package: str | None = None
    """The step runs where this package's artifact is installed for its test, and `{file}` is the artifact."""
    model: bool = False
    """With this, what the step writes into `{output}` is a test model. Every test waits for it, and gets its folder in
    `<NAME>_ROOT`."""
    test: bool = False
    """With this, the step counts as one test, judged by its exit code. If the command names `{junit}` and writes
    results there, each of those counts."""
    junit: str | None = None
    """The step writes the JUnit files that match this glob, and so counts as a test. A suite counts as a failed test if
    it has an `<error>` or a `<failure>` of its own, or if it counts `errors` although none of its cases failed."""
    credentials: tuple[str, ...] = ()
    """The step may see these secret variables."""
    timeout: float | None = None
    """The step may take this many seconds. The default is the target's `timeout`."""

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
        check_variables("credentials", self.credentials)
        check_variables("pass-env", self.pass_env)

    @property
    def is_test(self) -> bool:
        return self.test or self.junit is not None


class OwnPlatform(Table, frozen=True, kw_only=True):
    triple: str
    """This is zig's name for a Linux, Windows or macOS platform, such as "riscv64-linux-musl". With musl, programs are
    linked statically and need nothing but the emulator."""
    emulator: tuple[str, ...] = ()
    """This command, such as `qemu-riscv64`, runs the platform's programs. One that loads a shared library also needs
    that system's C library in `QEMU_LD_PREFIX`."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+(-[\w.]+){1,2}", self.triple, re.ASCII) or not system_of(self.triple):
            raise InvalidSetting(
                "triple", 'is not one for Linux, Windows or macOS. Write it like "riscv64-linux-musl".'
            )


class Settings(Table, frozen=True, kw_only=True):
    written_as: ClassVar[Mapping[str, Any]] = {"deps": dict[str, AnyDep | str]}

    name: str | None = None
    """This name is used in the artifacts' names. The default is the CMake project's."""
    source: str = "."
    """This folder holds `CMakeLists.txt` and the presets."""
    version: VersionSetting | None = None
    """This is the version, or a table that says where to find it."""
    default: str | None = None
    """A bare `nox`, and a task without `--target`, take this target. The default is the target named `default`, else
    the only one, else the first declared one that is native to the host."""
    has_tests: bool = True
    """With `false`, a test step passes although no test ran. Otherwise at least one test has to pass."""
    reproducible: bool = True
    """This keeps the build's folders and times out of the artifacts."""
    compiler_cache: Literal["ccache", "sccache", "none"] = "none"
    """Every compiler runs through this program. Shipway pins ccache 4 from conda-forge, or sccache 0.16 from PyPI."""
    results: str | None = None
    """Machines share their results in this folder, `s3://BUCKET/PREFIX` or HTTP address. With `none`, no results are
    kept."""
    sign: tuple[str, ...] = ()
    """This command signs a release's `SHA256SUMS`."""
    credentials: tuple[str, ...] = ()
    """Only the `sign` command sees these secret variables."""
    hosts: tuple[Platform, ...] = ()
    """`lock` pins the tools that run on the host for these platforms too. It always pins them for this host, and where
    they exist for each target's platform and its runner in CI."""
    platforms: dict[str, OwnPlatform] = {}
    """These tables describe platforms that are not built in."""
    vars: dict[str, Value] = {}
    """These are the values of `{vars.NAME}`, which works in every setting. `--set vars.NAME=VALUE` changes one for a
    run."""
    deps: dict[str, AnyDep] = {}
    """These are the toolchains, SDKs and upstream sources that builds need. `cuda`, `jdk`, `dotnet` and `node` need
    only a version, and words after it name more packages, as in "12.9 cublas" or "21 maven". CUDA comes from NVIDIA's
    wheels from 13 on, and everything else from conda-forge; a JDK comes with Gradle unless you name something else."""
    models: dict[str, AnyDep] = {}
    """These are the test models. Each has the settings of a dep, and only tests wait for it."""
    targets: dict[str, Target] = {}
    """Each target is one nox session. By default there is one for each configure preset, and it gets every dep and
    model."""
    variants: dict[str, Target] = {}
    """Each variant has a target's keys, and joins the targets that have its name, which may be a glob, as a matrix
    value or as their own name. Variants apply in the order of the axes. Tables are merged and lists are added to, with
    a variant's presets first, while commands and other values are replaced."""
    packages: dict[str, Package] = {}
    """These tables say what is shipped."""
    steps: dict[str, OwnStep] = {}
    """These are the project's own steps."""
    publish: dict[str, Publisher] = {}
    """These tables say where a release goes."""
    ci: Ci = Ci()
    """This table says when and where a CI service runs the targets."""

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
