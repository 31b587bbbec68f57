"""The `wheel` kind: its settings, and the steps that they mean."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal

from shipway.builders.cmake.core import define_texts
from shipway.deps.base import Defines
from shipway.deps.wheel_choice import check_requirements, is_free_threaded, minor, numbers_of
from shipway.engine.step_spec import StepId
from shipway.errors import Unbuildable, UsageError
from shipway.packages.base import Package, PackageContext, Packaging, Product, TestEnvironment
from shipway.packages.python_project import PythonProject, read_requirements
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import audit_step
from shipway.packages.wheel.build import WheelBuild
from shipway.packages.wheel.core_wheel import plan_core_wheel
from shipway.packages.wheel.cross import ForeignPython
from shipway.packages.wheel.editable import develop_step
from shipway.packages.wheel.providers import Providers
from shipway.packages.wheel.repair import repair_tools
from shipway.packages.wheel.sdist import Sdist
from shipway.packages.wheel.stamp import NAME_RULE, Naming, is_name
from shipway.packages.wheel.toolchain import back_end_variables
from shipway.packages.wheel.verify import WheelTest
from shipway.packages.wheel.versions import sdist_versions, wheel_versions
from shipway.project.schema import InvalidSetting
from shipway.toolchains.python.interpreters import Interpreter
from shipway.toolchains.python.requirements import Requirements
from shipway.toolchains.python.versions import check_pythons, choose_pythons


class Wheel(Package, frozen=True, kw_only=True, tag="wheel"):
    suffixes: ClassVar[tuple[str, ...]] = (".whl", ".tar.gz")
    test_settings: ClassVar[tuple[str, ...]] = ("tests", "no_deps")
    takes_build_numbers: ClassVar[bool] = False
    copies_sources: ClassVar[bool] = True

    path: str = "."
    """This folder holds the binding's `pyproject.toml` or `setup.py`."""
    name: str | None = None
    """The wheels and the sdist get this distribution name, such as `mylib-gpu`. The import name stays, so code that
    asks `importlib.metadata` for the old name has to change. Set `sdist = false` if the build derives folders from the
    name, as with `${SKBUILD_PROJECT_NAME}`."""
    local_version: str | None = None
    """This follows a `+` in the wheel's version, such as `cuda12`. PyPI takes no such wheel."""
    requires: tuple[str, ...] = ()
    """The wheel requires these packages beside the binding's own."""
    libraries: tuple[str, ...] = ()
    """The wheel holds only the core's libraries that match these globs, once for all Pythons. Another wheel can name it
    in `libraries-from`."""
    libraries_from: tuple[str, ...] = ()
    """The wheel requires these packages, and bundles none of their libraries. Each is a wheel of this target, which is
    held to the same version, or a requirement on the index, where a bare name is held to the pinned major version. On
    Windows the extension module has to lie in a package, whose `__init__.py` then finds the libraries."""
    pythons: tuple[str, ...] = ()
    """These are versions such as `3.12` and `3.14t`, or ranges such as `>=3.10`, which choose from 3.8 to 3.14. The
    default is 3.11, or the nearest that `requires-python` allows, and a missing Python comes from conda-forge. With
    `wheel.py-api = "cp312"`, one abi3 wheel is tested on 3.12 and on each later one."""
    sdist: bool | Literal["with-core"] | None = None
    """By default an sdist is made if it builds on its own and can take the release's name and version, which needs a
    `[project]` table; with true, anything else fails the run. `with-core` adds the files of the target's `inputs`, and
    a back end that first compiles the core with CMake. That uses no preset, only `CMAKE_ARGS` and the target's
    `defines` that name no folder."""
    defines: Defines = {}
    """These CMake variables go to the binding's build. A binding that runs CMake on the core again also gets the
    preset's options, which its own `-D` options override, and the target's `defines`."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""
    build_requirements: tuple[str, ...] = ()
    """The binding's build gets these requirements beside its own."""
    tests: tuple[str, ...] | None = None
    """pytest runs these files, folders or globs, by default `tests` or `test` under `path`. It works in a copy of
    `path` without the modules there, so relative paths find the tests' data and `import` finds only the wheel."""
    test_command: tuple[str, ...] = ()
    """This command runs in place of pytest. It is judged by its exit code, or by the file that it writes to `{junit}`.
    Like tests outside `path`, it works in a copy of the project's folder."""
    test_requirements: tuple[str, ...] = ()
    """The tests get these packages too."""
    test_requirements_files: tuple[str, ...] = ()
    """The tests get the packages that these requirements files list."""
    test_groups: tuple[str, ...] | None = None
    """The tests get these dependency groups or extras. The default is `test`, `tests` and `testing`."""
    no_deps: bool = False
    """If true, the test installs the wheel without its dependencies."""

    def check(self) -> None:
        if self.name is not None and not is_name(re.sub(r"\{[\w.-]+\}", "x", self.name)):
            raise InvalidSetting("name", f"is no name for a distribution. {NAME_RULE}")
        if self.local_version is not None and not re.fullmatch(r"[a-z\d]+(\.[a-z\d]+)*", self.local_version, re.ASCII):
            raise InvalidSetting("local-version", 'must be small letters, digits and dots. Write it like "cuda12".')
        if self.libraries and not self.name:
            raise InvalidSetting("name", 'is missing. Name the wheel of libraries, like "mylib-core".')
        if self.sdist and (self.local_version or self.libraries):
            raise InvalidSetting("sdist", "cannot go with local-version or libraries. Remove it.")
        check_requirements("requires", self.requires)
        check_requirements("libraries-from", self.libraries_from)
        check_pythons("pythons", self.pythons)
        check_requirements("build-requirements", self.build_requirements)
        check_requirements("test-requirements", self.test_requirements)
        if self.test_command and self.tests:
            raise InvalidSetting("tests", "has no effect beside test-command. Keep one of them.")

    @property
    def source_folders(self) -> tuple[str, ...]:
        return () if self.libraries else (self.path,)

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        return wheel_versions(file, version) if file.suffix == ".whl" else sdist_versions(file, version)

    @classmethod
    def serves_all_platforms(cls, file_name: str) -> bool:
        return file_name.endswith(("-any.whl", ".tar.gz"))

    @classmethod
    def marked_incomplete(cls, file_name: str) -> str:
        if not file_name.endswith(".whl"):
            return super().marked_incomplete(file_name)
        parts = file_name.split("-")
        return "-".join([*parts[:2], "0incomplete", *parts[-3:]])  # A build tag has to start with a digit.

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        naming = Naming(self.name, self.local_version, self.requires)
        if self.libraries:
            return plan_core_wheel(name, self, context, naming, self.libraries, self.bundle)
        project = PythonProject(spec.root / self.path)
        if not project.exists and not self.output:
            raise UsageError(
                f"{context.key}.path is {self.path}, which has no pyproject.toml or setup.py. Name the folder with one."
            )
        pythons = choose_pythons(self.pythons, project.requires_python, f"{context.key}.pythons")
        oldest = numbers_of(pythons[0] if self.pythons else min(pythons[0], project.oldest_python, key=minor))
        threads = any(map(is_free_threaded, pythons))
        builders = _builders(pythons, self._shared_from(project))
        distinct = tuple(dict.fromkeys(builders.values()))
        wanted = (*project.build_requirements, *self.build_requirements)
        for_build = Requirements(f"{name}:build", wanted, oldest, distinct, free_threaded=threads)
        providers = self._providers(name, context, oldest, distinct)
        wanted = (*self._test_requirements(project, context), *providers.on_index.requirements)
        for_tests = Requirements(f"{name}:test", wanted, oldest, pythons, free_threaded=threads)
        headers, emulated = self._foreign_pythons(context, project, distinct, pythons)
        if not spec.is_native:
            for_tests = dataclasses.replace(for_tests, pythons=tuple(emulated), platform=spec.platform)
        foreign = list(dict.fromkeys((*headers.values(), *emulated.values())))
        interpreters = {python: Interpreter(python, spec.host) for python in pythons}
        requirements = (for_build, for_tests, repair_tools(spec), *providers.pinned)
        running = pythons if spec.is_native else distinct
        steps = [interpreters[each].step(context.fetcher) for each in running]
        steps += [each.step(context.fetcher) for each in foreign]
        steps += [each.step(context.fetcher) for each in requirements]
        defines = {**context.defines, **define_texts(self.defines)}
        # The dependencies of a wheel that the project packs itself are known only once it is there.
        if self.no_deps:
            source = "none"
        elif project.dependencies is None or self.output:
            source = "index"
        else:
            source = "pinned"

        def variant(python: str) -> str:
            return python if len(pythons) > 1 else ""

        def build(python: str) -> WheelBuild:
            return WheelBuild(
                package=self,
                context=dataclasses.replace(context, env={**back_end_variables(context), **context.env}),
                project=project,
                interpreter=interpreters[python],
                requirements=for_build,
                defines=defines,
                foreign=headers.get(python),
                bundle=self.bundle,
                naming=naming,
                providers=providers,
            )

        def test(python: str, made: str) -> WheelTest:
            return WheelTest(
                package=self,
                context=context,
                made=made,
                interpreter=interpreters[python if spec.is_native else builders[python]],
                foreign=emulated.get(python),
                requirements=for_tests,
                dependencies=source,
                beside=providers.siblings,
            )

        products, test_environments = [], []
        usual = "test" if (project.folder / "test").is_dir() and not (project.folder / "tests").is_dir() else "tests"
        paths = (f"{self.path}/{usual}",) if self.tests is None else self.tests
        for python in pythons:
            made = StepId("package", name, variant(builders[python]))
            if python in distinct:
                steps += [build(python).wheel_step(made), audit_step(made, self, context, needs_binaries=False)]
                products.append(Product("wheel", made))
            tester = test(python, made.name)
            test_id = StepId("test", name, variant(python))
            steps.append(tester.wheel_step(test_id, project.folder, paths, self.test_command))
            test_environments.append(
                TestEnvironment(variant=variant(python), needs=steps[-1].needs, enter=tester.enter, has_python=True)
            )
        pin_requests = [each.request for each in requirements]
        if spec.is_native and (
            self.sdist or (self.sdist is None and not (self.output or self.local_version or self.libraries_from))
        ):
            if self.sdist == "with-core" and not context.cmake:
                raise UsageError(
                    f"{context.key}.sdist is with-core, and {spec.target} has no CMake build. Set it to true."
                )
            made, builder = StepId("package", name, "sdist"), build(pythons[0])
            if self.build_requirements:  # Whoever builds the sdist gets only what it declares.
                declared = Requirements(
                    f"{name}:sdist", tuple(project.build_requirements), oldest, pythons[:1], free_threaded=threads
                )
                builder = dataclasses.replace(builder, requirements=declared)
                steps.append(declared.step(context.fetcher))
                pin_requests.append(declared.request)
            tester = test(pythons[0], made.name)
            sdist = Sdist(
                builder=builder, tester=tester, is_required=bool(self.sdist), with_core=self.sdist == "with-core"
            )
            steps += sdist.steps(made)
            products.append(Product("sdist", made))
        for python in pythons:
            own = interpreters[python].pin_requests
            pin_requests += (
                own if python in running else [dataclasses.replace(each, is_unneeded=lambda _: True) for each in own]
            )
        pin_requests += [request for each in foreign for request in each.assembly.pin_requests]
        is_editable = spec.is_native and project.exists and not context.pieces
        return Packaging(
            steps=steps,
            products=products,
            test_environments=test_environments,
            pin_requests=pin_requests,
            development=[develop_step(name, build(pythons[0]), for_tests)] if is_editable else [],
        )

    def _providers(self, name: str, context: PackageContext, oldest: str, pythons: tuple[str, ...]) -> Providers:
        """Sort `libraries-from` into the wheels that this target makes, and those on the index."""
        wheels = {key: each for key, each in context.packages.items() if isinstance(each, Wheel) and key != name}
        siblings, outside = [], []
        for wanted in self.libraries_from:
            key = next((key for key, each in wheels.items() if wanted in (key, each.name)), None)
            if key is None:
                outside.append(wanted)
            elif key not in context.made or (len(wheels[key].pythons) > 1 and not wheels[key].libraries):
                raise UsageError(
                    f"{context.key}.libraries-from names {key}, of which {context.spec.target} makes no single wheel. "
                    "Add it to the target's `packages`, and give it `libraries`."
                )
            else:
                siblings.append(StepId("package", key).name)
        platform = None if context.spec.is_native else context.spec.platform
        return Providers(Requirements(f"{name}:libraries", tuple(outside), oldest, pythons, platform), tuple(siblings))

    def _foreign_pythons(
        self, context: PackageContext, project: PythonProject, building: Sequence[str], testing: Sequence[str]
    ) -> tuple[dict[str, ForeignPython], dict[str, ForeignPython]]:
        """Return the cross build's Pythons by version: those to build against, and those to test on when emulated."""
        spec = context.spec
        if spec.is_native:
            return {}, {}
        if spec.platform.name == "linux-armhf" or not spec.platform.conda:
            raise UsageError(
                f"{context.key} cannot be cross-built for {spec.platform}, for which conda-forge has no Python. "
                f"Leave it out of {spec.target}."
            )
        if not (project.uses_scikit_build or self.output):
            raise Unbuildable(
                f"{context.key} can be cross-built only with scikit-build-core. Run {spec.target} on {spec.platform}."
            )
        runs = not context.runner.cannot_run
        headers = {python: ForeignPython(python, spec, runs) for python in building if not self.output}
        return headers, {python: ForeignPython(python, spec, runs) for python in testing if runs}

    def _shared_from(self, project: PythonProject) -> int | None:
        """The minor version from which one wheel serves every later Python."""
        if not self.output:
            return project.shares_a_wheel_from()
        is_per_python = "{python" in " ".join([self.output, self.build_target or "", *self.command])
        return None if is_per_python or self.command[:1] == ("python",) else 0

    def _test_requirements(self, project: PythonProject, context: PackageContext) -> tuple[str, ...]:
        files = [context.spec.root / name for name in self.test_requirements_files]
        wanted = [*project.test_requirements(self.test_groups), *self.test_requirements]
        wanted += [requirement for path in files for requirement in read_requirements(path)]
        if not self.no_deps:
            wanted += [*(project.dependencies or []), *self.requires]
        uses_pytest = not self.test_command or "pytest" in self.test_command[:3]
        if uses_pytest and not any(re.match(r"pytest(?![\w.-])", each) for each in wanted):
            wanted.append("pytest")
        return tuple(wanted)


def _builders(pythons: tuple[str, ...], shared_from: int | None) -> dict[str, str]:
    """Map each Python version to the one that builds its wheel."""
    sharing = [python for python in pythons if shared_from is not None and minor(python) >= shared_from]
    # The stable ABI does not reach free-threaded builds.
    sharing = [python for python in sharing if shared_from == 0 or not is_free_threaded(python)]
    return {python: sharing[0] if python in sharing else python for python in pythons}
