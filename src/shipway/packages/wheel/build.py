"""Build a wheel against the installed core, or an sdist."""

import os
import shlex
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from shipway.builders.cmake.parallel import sharing_jobs
from shipway.builders.cmake.pkg_config import private_requirements
from shipway.builders.cmake.scripts import FETCH_CONTENT, including
from shipway.deps.python_index import uv, uv_variables
from shipway.deps.wheel_choice import minor
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.packages.base import Package, PackageContext
from shipway.packages.packing import Packer, package_step
from shipway.packages.python_project import PythonProject
from shipway.packages.source_copy import SourceCopy
from shipway.packages.wheel.cmake_options import passing_options, preset_options
from shipway.packages.wheel.cross import ForeignPython
from shipway.packages.wheel.development_files import without_development_files
from shipway.packages.wheel.file import opened
from shipway.packages.wheel.metadata import complete_metadata
from shipway.packages.wheel.providers import Providers
from shipway.packages.wheel.repair import repair, repair_command, repair_tools
from shipway.packages.wheel.stamp import Identity, Naming, announce_version, stamp_wheel
from shipway.packages.wheel.toolchain import suits_any_generator, visual_studio_variables
from shipway.system.environment import Exports, extend
from shipway.toolchains.python.environments import Environment, shared_environment
from shipway.toolchains.python.interpreters import Interpreter
from shipway.toolchains.python.requirements import Requirements

_LEFTOVERS = ("build/lib", "build/lib.*", "build/temp.*", "build/bdist.*", "**/*.egg-info", "_skbuild", "dist")

_FIXED_DATE = ("-Wno-builtin-macro-redefined", '-D__DATE__="Jan  1 1980"', '-D__TIME__="00:00:00"')


@dataclass(frozen=True, kw_only=True)
class WheelBuild:
    package: Package
    context: PackageContext
    project: PythonProject
    interpreter: Interpreter
    requirements: Requirements
    defines: Mapping[str, str]
    foreign: ForeignPython | None = None
    bundle: tuple[str, ...] = ()
    naming: Naming
    providers: Providers

    @property
    def needs(self) -> tuple[str, ...]:
        return (
            self.interpreter.step_name,
            self.requirements.step_name,
            *([self.foreign.step_name] if self.foreign else []),
        )

    @property
    def _names(self) -> dict[str, str]:
        version = self.interpreter.version
        return {"python": version, "python_tag": f"cp3{minor(version)}"}

    def wheel_step(self, step_id: StepId) -> Step:
        spec = self.context.spec
        build = self.command(self.project.folder, "wheel", spec.scratch(step_id.file_name), self.defines)
        return package_step(
            step_id,
            self.package,
            self.context,
            self._make_wheel,
            commands=(
                build,
                repair_command(self.package, spec, "{python}", "{file}", self.context.artifacts(step_id)),
            ),
            needs=(*self.needs, repair_tools(spec).step_name, *self.providers.needs),
            values=self._names | {"python": "{python}"},
            files=[self.project.path],
            config={
                "version": ("{version}", self.context.revision.is_guess),
                "preset's options": preset_options(self.context),
                "defines": self.defines,
                "oldest system": (self.package.audit_for(spec).glibc, spec.floor),
            },
        )

    def sources_in(self, scratch: Path) -> SourceCopy:
        return SourceCopy(self.context, scratch, self.project.folder, _LEFTOVERS)

    def _make_wheel(self, packer: Packer) -> Path:
        announce_version(packer.job)
        packer.job.environment |= visual_studio_variables(self.context.builder.variables(), packer.job.environment)
        copy = self.sources_in(packer.scratch)
        if self.package.command or not self.package.output:
            copy.make(packer.job)
        packer.site_packages = self._environment(packer.job).site_packages
        if self.package.output:
            self._environment(packer.job).enter(packer.job)
        wheel = packer.own_file(self._names, copy.root)
        wheel = wheel or self.build(packer.job, copy.folder, "wheel", packer.scratch, packer.loader_variables)
        prefix = self.interpreter.path(packer.job).resolve().parent.parent
        provided = self.providers.provide(packer, self.interpreter.version)
        packer.package = replace(self.package, exclude=(*self.package.exclude, *provided.names))
        wheel = without_development_files(packer, stamp_wheel(packer, wheel, self.naming))
        wheel = repair(packer, wheel, self.bundle, prefix)
        with opened(packer, wheel) as top:  # Packing it again also gives its files their fixed time.
            provided.link(packer, top)
            packer.sign_binaries(top)
            complete_metadata(packer, top, Identity.of_file(wheel), (*self.naming.requires, *provided.requirements))
        return wheel

    def build(self, job: Job, folder: Path, form: str, scratch: Path, loader: Mapping[str, str] | None = None) -> Path:
        """Build a wheel or an sdist, as `form` says. `loader` lets the build load the core, as stub generators do."""
        self._environment(job).enter(job)
        defines, variables = self.options(job, folder, form, scratch, loader)
        with self.sharing_jobs(job):
            job.run(self.command(folder, form, scratch, defines), variables)
        built = list((scratch / form).glob("*.whl" if form == "wheel" else "*.tar.gz"))
        if len(built) != 1:
            raise ShipwayError(f"Building {folder} gave {len(built)} files, not one {form}. Check its build backend.")
        return built[0]

    def sharing_jobs(self, job: Job) -> AbstractContextManager[object]:
        uses_ninja = self.project.builds_with_ninja and "Ninja" in job.environment.get("CMAKE_GENERATOR", "Ninja")
        return sharing_jobs(job, "ninja" if uses_ninja else None, is_long=not self.context.built)

    def options(
        self, job: Job, folder: Path, form: str, scratch: Path, loader: Mapping[str, str] | None
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Return the CMake variables and the environment's for a build."""
        has_core = bool(self.context.built)
        on_core = has_core and self.project.builds_on(self.context.builder.source)
        defines = self.context.binding_defines(folder, on_core=on_core) | dict(self.defines) if form == "wheel" else {}
        defines = {
            name: value for name, value in defines.items() if name in self._own or suits_any_generator(name, value)
        }
        if "SHIPWAY_PATH_MAP" in defines:
            defines["SHIPWAY_PATH_MAP"] += f";{self.sources_in(scratch).root.as_posix()}=."
        variables = uv_variables(self.context.fetcher.store)
        if self.foreign:
            defines |= self.foreign.defines(job, defines)
        defines |= including(defines, FETCH_CONTENT)
        variables |= self._cmake_variables(job, scratch, defines, on_core=on_core)
        if loader and on_core:
            variables |= loader
        if self.context.installed and on_core and not self.project.reads_cmake_args:
            variables |= self._search_variables(job) | self._stand_ins(job, scratch)
        if self.context.reproducible and form == "wheel" and self.context.spec.host.os != "windows":
            variables |= self._path_map(job, scratch)
        return defines, variables

    @property
    def _own(self) -> dict[str, str]:
        """The package's own defines, which are meant for this very build. The target's stand for the preset's."""
        return {name: value for name, value in self.defines.items() if self.context.defines.get(name) != value}

    def _cmake_variables(self, job: Job, scratch: Path, defines: Mapping[str, str], *, on_core: bool) -> dict[str, str]:
        # Only a scikit-build-core binding's files show that it will not compile the core again.
        is_scikit_build = self.project.uses_scikit_build
        usual = {} if on_core and is_scikit_build else preset_options(self.context)
        usual, forced = (usual, {}) if is_scikit_build else (usual | dict(defines), self._own | including(defines))
        return passing_options(job, scratch, usual, forced, reads_cmake_args=self.project.reads_cmake_args)

    def _path_map(self, job: Job, scratch: Path) -> dict[str, str]:
        """Keep folders and times out of a plain extension. setuptools adds CPPFLAGS to its own; CMake ignores it."""
        context = self.context
        places = {context.fetcher.store.root: "cache", context.spec.root: ".", self.sources_in(scratch).root: "."}
        flags = [
            shlex.quote(f"-fdebug-prefix-map={old}={places[old]}")
            for old in sorted(places, key=lambda path: len(path.parts))
        ]
        if "SOURCE_DATE_EPOCH" not in job.environment:
            flags += map(shlex.quote, _FIXED_DATE)
        return {"CPPFLAGS": " ".join([*flags, job.environment.get("CPPFLAGS", "")]).strip()}

    def _search_variables(self, job: Job) -> dict[str, str]:
        """Let a plain extension find the core as if it were installed on the machine."""
        install, is_windows = self.context.spec.install, self.context.spec.host.os == "windows"
        headers, libraries = ("INCLUDE", "LIB") if is_windows else ("CPATH", "LIBRARY_PATH")
        variables = {name: job.environment.get(name, "") for name in (headers, libraries)}
        folders = {headers: [str(install / "include")], libraries: [str(install / "lib"), str(install / "lib64")]}
        extend(variables, Exports(paths=folders))
        return variables

    def _stand_ins(self, job: Job, scratch: Path) -> dict[str, str]:
        """Stand in for what the core's .pc files need only for static linking, and this machine lacks.

        pkg-config would refuse to give any flags, though the binding links the shared core.
        """
        if not job.executor.find_program("pkg-config", job.environment, scratch):
            return {}
        wanted = private_requirements(self.context.spec.install)
        if not (missing := [name for name in wanted if job.ask("pkg-config", "--exists", name, cwd=scratch).code]):
            return {}
        (folder := scratch / "pkgconfig").mkdir(exist_ok=True)
        for name in missing:
            job.note(f"The core's pkg-config file requires {name} for static linking, and there is none.")
            (folder / f"{name}.pc").write_text(f"Name: {name}\nDescription: missing\nVersion: 9999\n", encoding="utf-8")
        return {"PKG_CONFIG_PATH": f"{job.environment.get('PKG_CONFIG_PATH', '')}{os.pathsep}{folder}"}

    def _environment(self, job: Job) -> Environment:
        base = self.interpreter.path(job)
        return shared_environment(job, self.context.fetcher, base, self.requirements, self.interpreter.version)

    def command(self, folder: Path, form: str, scratch: Path, defines: Mapping[str, str]) -> Command:
        arguments = uv("build", folder, f"--{form}", "--no-build-isolation", "--no-config", "--python", "{python}")
        arguments += ["--out-dir", str(scratch / form)]
        arguments += self.config_settings(scratch, defines) if form == "wheel" else []
        return Command.of(*arguments, cwd=self.context.spec.root)

    def config_settings(self, scratch: Path, defines: Mapping[str, str]) -> list[str]:
        if not self.project.uses_scikit_build:
            return []
        folder = str(scratch / "build").replace("{", "{{").replace("}", "}}")
        return [f"-Cbuild-dir={folder}", *(f"-Ccmake.define.{name}={value}" for name, value in defines.items())]
