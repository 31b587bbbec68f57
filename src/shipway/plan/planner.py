"""Plan one target for one host. Nothing is run, fetched or written."""

import dataclasses
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shipway.audit.processors import NATIVE, levels_of, usual_floor
from shipway.binaries.system_libraries import NVIDIA_LIBRARIES
from shipway.builders.base import BuildContext, Builder
from shipway.builders.cmake.core import CMakeBuild, define_texts
from shipway.builders.cmake.upstream import source_step
from shipway.deps.fetching import Fetcher, PinRequest
from shipway.deps.installed import System
from shipway.deps.scripts import scripts_step
from shipway.deps.steps import link_step, submodules_step
from shipway.engine.graph import in_order
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError, Unbuildable, UsageError, suggest
from shipway.formats.report import CacheUse
from shipway.packages.base import Package, PackageContext, Packaging, Product
from shipway.packages.source_copy import noting_writes
from shipway.plan import cross
from shipway.plan.compiler_cache import add_compiler_cache
from shipway.plan.container import contain
from shipway.plan.core import add_test_command, builder_for, cmake_tool, floor_compiler, python_environment
from shipway.plan.graph_builder import GraphBuilder, named_in
from shipway.plan.joining import Joining
from shipway.plan.own_steps import StepContext, add_own_steps, declared_outputs, installing_steps, steps_of_target
from shipway.plan.targets import Targets
from shipway.plan.variables import asked_for
from shipway.project.placeholders import fill, fill_early
from shipway.project.revision import Revision
from shipway.project.schema import InvalidSetting
from shipway.project.target_spec import TargetSpec
from shipway.project.version_text import is_build_number, numeric
from shipway.registry import returned
from shipway.runners.emulators import runner_for
from shipway.settings import Settings, Target
from shipway.toolchains.compiler_cache import credentials_of
from shipway.toolchains.cuda.check import cuda_check_step
from shipway.toolchains.msvc.environment import msvc_step


@dataclass(frozen=True, kw_only=True)
class Plan:
    spec: TargetSpec
    steps: Sequence[Step]
    values: Mapping[str, str]
    """The placeholders that are known before anything runs."""
    development: Sequence[Step] = ()
    """The steps that install its bindings for editing. They are not among `steps`."""
    revision: Revision = dataclasses.field(default_factory=Revision)
    builder: Builder | None = None
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)
    dep_steps: Sequence[str] = ()
    model_steps: Sequence[str] = ()
    products: Sequence[Product] = ()
    pin_requests: Sequence[PinRequest] = ()
    installed: Mapping[str, System] = dataclasses.field(default_factory=dict)
    overrides: Sequence[str] = ()
    secrets: Sequence[str] = ()
    granted: Sequence[str] = ()
    generated: Sequence[Path] = ()
    build_folders: Sequence[Path] = ()
    cpu: str | None = None
    builds_alike_anywhere: bool = False
    """Whether its code does not depend on the processor that builds it: it is cross-built, or states its `cpu`."""
    packages: Sequence[str] = ()
    preset_steps: Sequence[str] = ()
    """The steps that write its presets. Once they have run, the target has to be planned again."""
    gathers: Sequence[str] = ()
    left_out: str | None = None
    compiler_cache: CacheUse | None = None
    bundle: Path | None = None
    """The bundle whose content is tested, in place of a build."""
    problem: str | None = None
    """Why this host cannot build the target."""

    @property
    def expected_steps(self) -> list[Step]:
        """The steps, except those that only a run can show to apply."""
        return [step for step in self.steps if not step.applies or step.applies({})]

    @property
    def cmake(self) -> CMakeBuild | None:
        """The builder, if it is CMake."""
        return self.builder if isinstance(self.builder, CMakeBuild) else None

    @property
    def builds(self) -> bool:
        """Whether the builder has a `build` step, as all have but the project's own commands."""
        return any(step.id == StepId("build") for step in self.steps)

    @property
    def preset(self) -> str | None:
        return self.cmake.configure_preset.name if self.cmake and self.cmake.configure_preset else None


def plan_target(
    targets: Targets,
    name: str,
    fetcher: Fetcher,
    revision: Revision,
    defines: Sequence[str] = (),
    joining: Joining | None = None,
) -> Plan:
    """Plan a target. `defines` come from --define. With `joining`, its only package is that joined one."""
    project = targets.project.seen_by(name)
    spec = TargetSpec(project.root, name, targets.platform(name), targets.host)
    values = {
        "version": revision.version,
        "version_numeric": numeric(revision.version),
        "commit": revision.commit or "unknown",
        "target": name,
        "platform": spec.platform.name,
        "project": project.root.as_posix(),
        "build": targets.build_folder(name).as_posix(),
        "install": spec.install.as_posix(),
    }
    try:
        stated = _parse_defines(defines, project.settings)
        return _Planner(targets, spec, fetcher, revision, values, stated, joining).plan()
    except Unbuildable as error:
        return refusing(spec, values, str(error))


def refusing(spec: TargetSpec, values: Mapping[str, str], problem: str) -> Plan:
    def refuse(job: Job) -> None:
        raise ShipwayError(problem)

    return Plan(
        spec=spec, steps=[Step(id=StepId("configure"), action=refuse, summary=problem)], values=values, problem=problem
    )


def _parse_defines(assignments: Sequence[str], settings: Settings) -> dict[str, str]:
    defines = {}
    for assignment in assignments:
        if not (match := re.fullmatch(r"(?:-D)?([^=\s]+)=(.*)", assignment, re.DOTALL)):
            raise UsageError(f"--define {assignment} is not KEY=VALUE. Write it like --define WITH_TESTS=ON.")
        for group, known in (("deps", settings.deps), ("models", settings.all_models), ("vars", settings.vars)):
            if unknown := set(named_in([match[2]], group)) - set(known):
                name = next(iter(unknown))
                raise UsageError(
                    f"--define {assignment} names {name}, which is not among the {group}. {suggest(name, known)}"
                )
        defines[match[1]] = fill_early(match[2], settings.variables)
    return defines


def _with_options(step: Step, table: Target | Package, more_passed: Sequence[str] = ()) -> Step:
    """Apply the `always` and `pass-env` of a target or a package to one of its steps."""
    env_spec = dataclasses.replace(step.env_spec, passed=(*step.env_spec.passed, *table.pass_env, *more_passed))
    return dataclasses.replace(step, env_spec=env_spec, always=step.always or table.always)


class _Planner:
    def __init__(
        self,
        targets: Targets,
        spec: TargetSpec,
        fetcher: Fetcher,
        revision: Revision,
        values: dict[str, str],
        defines: dict[str, str],
        joining: Joining | None,
    ) -> None:
        self.targets, self.values, self.joining = targets, values, joining
        self.settings = targets.project.seen_by(spec.target).settings
        self.target: Target = msgspec.structs.replace(targets.all[spec.target], packages=targets.packages(spec.target))
        if joining:
            joined = self.settings.packages[joining.package]
            self.settings = msgspec.structs.replace(self.settings, packages={joining.name: joined})
            self.target = msgspec.structs.replace(self.target, packages=(joining.name,))
        self.accelerators = [tag for tag in targets.tags(spec.target)[1:] if tag != "cpu"]
        self.defines = define_texts(self.target.defines) | defines
        preset = targets.configure_preset(spec.target)
        if preset and not self.target.platform and (destination := targets.destination(spec.target)):
            self.defines = cross.system_defines(destination, preset, spec, bool(self.target.packages)) | self.defines
        self.left_out = self.target.left_out.get(preset.name) if preset else None
        self.stated = cross.stated_variables(self.target, preset, self.defines)
        floor = cross.floor_of(self.target, spec.platform, spec.host, self.stated)
        self.spec = spec = dataclasses.replace(spec, floor=floor)
        if self.target.cpu and self.target.cpu not in (known := (*levels_of(spec.platform), NATIVE)):
            key = targets.project.key("targets", spec.target, "cpu")
            raise UsageError(
                f"{key} is {self.target.cpu}, which is no level of {spec.platform}. {suggest(self.target.cpu, known)}"
            )
        self.graph = GraphBuilder(targets.project.seen_by(spec.target), spec, fetcher)
        self.runner = runner_for(spec, fetcher.store, self.target.static)
        if floor and spec.platform.os == "macos":
            environment = self.target.env | {"MACOSX_DEPLOYMENT_TARGET": floor}
            self.target = msgspec.structs.replace(self.target, env=environment)
        self.has_tests = self.settings.has_tests if self.target.has_tests is None else self.target.has_tests
        self.dep_names = [*self.target.deps, *named_in([*self.defines.values(), *self.target.env.values()], "deps")]
        self.reproducible = self.settings.reproducible and bool(self.target.packages)
        self.revision = revision if self.reproducible else dataclasses.replace(revision, time=0)
        self.own_steps = steps_of_target(self.graph, targets.lineage(spec.target), self.target.packages)
        self.builder_name = targets.builder(spec.target)
        self.installing = installing_steps(self.own_steps) if self.builder_name == "commands" else ()

    def plan(self) -> Plan:
        graph, target = self.graph, self.target
        links = self._links()
        graph.generated += links.values()
        for name, own in self.own_steps.items():
            graph.generated += declared_outputs(graph, name, own, self.values)
        graph.builder = builder_for(
            self.targets,
            target,
            graph,
            self.runner,
            defines=self.defines,
            stated=self.stated,
            deps=self.dep_names,
            has_tests=self.has_tests,
            installing=self.installing,
            reproducible=self.reproducible,
        )
        upstream = self.targets.upstream(target)
        names = [name for name in self.dep_names if not (upstream and name == upstream[0])]
        graph.tools = graph.providers("deps", [name for name in names if self.settings.deps[name].host])
        brought = (*floor_compiler(graph, target, self.stated), *cmake_tool(graph, target))
        graph.tools += brought
        setup = (*brought, *self._add_setup(), *python_environment(graph, target))
        graph.toolchain = cross.add_toolchain(graph, target, self.stated, self.runner)
        deps = (*graph.providers("deps", names), *setup, *graph.toolchain)
        models = graph.providers("models", [name for name in target.models if name in self.settings.models])
        self._add_build(deps, models)
        products, test_environments = [], {}
        for name in dict.fromkeys(target.packages):
            self._check_version(name)
            package, context = self._package(name), self._context(name, deps, models)
            packaging = returned(package.plan(name, context), Packaging, f"`plan` of the kind {package.kind}")
            for step in (*packaging.steps, *packaging.development):
                graph.add(_with_options(step, package))
            graph.pin_requests += packaging.pin_requests
            products += packaging.products
            test_environments[name] = packaging.test_environments
        step_context = StepContext(
            values=self.values,
            env=target.env,
            timeout=target.timeout,
            deps=deps,
            models=models,
            test_environments=test_environments,
            installing=self.installing,
            runner=self.runner,
        )
        add_own_steps(graph, self.own_steps, step_context)
        self._add_links(links)
        self._note_writes()
        if self.left_out:
            graph.add(cross.left_out_step(self.spec, self.left_out))
        self._finish()
        cache = add_compiler_cache(graph, target, self.stated)
        preset_files = graph.cmake.preset_files if graph.cmake else ()
        named = asked_for(self.spec.root, preset_files, is_release=self.revision.is_clean_copy)
        for name, step in graph.steps.items():
            graph.steps[name] = _with_options(step, target, named)
        if target.container:
            contain(graph, target.container)
        steps = in_order(list(graph.steps.values()))
        return Plan(
            spec=self.spec,
            steps=[step for step in steps if step.id.phase != "develop"],
            development=[step for step in steps if step.id.phase == "develop"],
            values=self.values | {"python": sys.executable},
            revision=self.revision,
            builder=graph.builder,
            env=target.env,
            dep_steps=deps,
            model_steps=graph.model_steps,
            products=products,
            pin_requests=graph.pin_requests,
            installed=graph.installed,
            overrides=graph.overrides,
            secrets=[
                *self.targets.project.secrets,
                *(credentials_of(cache.tool) if cache and not cache.warnings else ()),
            ],
            granted=target.credentials,
            compiler_cache=cache,
            generated=graph.generated,
            gathers=[
                other for name in target.packages for other in self.settings.packages[name].gathers(self.spec.target)
            ],
            cpu=target.cpu or usual_floor(self.spec.platform),
            builds_alike_anywhere=not self.spec.is_native or target.cpu not in (None, NATIVE),
            packages=target.packages,
            preset_steps=self.targets.preset_steps(self.spec.target),
            left_out=self.left_out,
            build_folders=self.targets.sorted_preset_folders,
        )

    def _package(self, name: str) -> Package:
        """A GPU target's package leaves out NVIDIA's libraries, but for those that it names in `bundle`."""
        package = self.settings.packages[name]
        if {"cuda", "tensorrt"}.isdisjoint(self.accelerators) and "cuda" not in self.target.deps:
            return package
        kept = " ".join(getattr(package, "bundle", ())).lower()
        start = "" if self.spec.platform.os == "windows" else "lib"
        theirs = (f"{start}{each}*" for each in NVIDIA_LIBRARIES if each.lower() not in kept)
        try:
            return msgspec.structs.replace(package, exclude=(*package.exclude, *theirs))
        except InvalidSetting:  # A kind that bundles nothing has nothing to leave out.
            return package

    def _check_version(self, name: str) -> None:
        package, version = self.settings.packages[name], self.values["version"]
        if is_build_number(version) and not package.takes_build_numbers:
            raise UsageError(
                f"{self.targets.project.key('packages', name)} is a {package.kind}, which cannot have the version "
                f"{version}. Use the number alone, as with version.tag = 'b(\\d+)'."
            )

    def _add_setup(self) -> tuple[str, ...]:
        """Add the steps that only set variables (MSVC, `env-scripts`), each on top of the tools before it."""
        graph, added = self.graph, []
        if graph.cmake and (msvc := msvc_step(graph.cmake, graph.tools)):
            added.append(graph.add(msvc))
        if scripts := scripts_step(self.spec, self.target.env_scripts, (*graph.tools, *added)):
            added.append(graph.add(scripts))
        graph.tools += tuple(added)
        return tuple(added)

    def _add_build(self, deps: tuple[str, ...], models: tuple[str, ...]) -> None:
        graph = self.graph
        if upstream := self.targets.upstream(self.target):
            copying = source_step(upstream[0], self.spec.folder / "source", graph.providers("deps", upstream[:1]))
            deps += (graph.add(copying),)
        uses_cuda = not {"cuda", "tensorrt"}.isdisjoint(self.accelerators)
        context = BuildContext(
            deps=deps,
            checks=(graph.add(cuda_check_step(graph.cmake, deps)),) if graph.cmake and uses_cuda else (),
            models=models,
            test_env=self.target.env,
            runner=self.runner,
            fetcher=graph.fetcher,
            accelerators=self.accelerators,
            must_install=bool(self.target.packages) or self._steps_mention("install"),
        )
        for step in returned(graph.builder.steps(context), list, f"`steps` of the builder {self.builder_name}"):
            graph.add(step)
        if self.target.test_command:
            add_test_command(graph, self.target, context)

    def _steps_mention(self, word: str) -> bool:
        return any(f"{{{word}}}" in repr(own) or word in (*own.after, *own.before) for own in self.own_steps.values())

    def _context(self, package: str, deps: tuple[str, ...], models: tuple[str, ...]) -> PackageContext:
        own = self.graph.providers("deps", self.settings.packages[package].deps)
        return PackageContext(
            project_name=self.targets.project.name,
            revision=self.revision,
            reproducible=self.reproducible,
            is_released=self.targets.is_released(self.spec.target),
            is_for_release=self.revision.is_clean_copy,
            cpu=self.target.cpu,
            pieces=self.joining.pieces if self.joining else (),
            is_incomplete=self.left_out is not None,
            spec=self.spec,
            fetcher=self.graph.fetcher,
            builder=self.graph.builder,
            runner=self.runner,
            toolchain=self.graph.toolchain,
            key=self.targets.project.key("packages", self.joining.package if self.joining else package),
            packages=self.settings.packages,
            made=self.target.packages,
            platforms=self.targets.platforms_of(package),
            defines=self.defines,
            env=self.target.env,
            has_tests=self.has_tests,
            timeout=self.target.timeout,
            built=("build",) if "build" in self.graph.steps else (),
            installed=("install",) if "install" in self.graph.steps else (),
            deps=tuple(dict.fromkeys((*deps, *own))),
            tools=tuple(dict.fromkeys((*self.graph.tools, *own))),
            compilers=self.graph.tools,
            models=models,
            generated=(*self.graph.generated, self.graph.fetcher.lock.path),
        )

    def _links(self) -> dict[tuple[str, str], Path]:
        """Where each dep or model is to be linked. A relative path starts in the build folder."""
        return {
            (group, name): Path(os.path.normpath(Path(self.values["build"], fill(dep.link, self.values))))
            for group, names in (("deps", self.dep_names), ("models", self.target.models))
            for name in names
            if (dep := getattr(self.settings, group).get(name)) and dep.link
        }

    def _add_links(self, links: dict[tuple[str, str], Path]) -> None:
        graph = self.graph
        tests = [step.name for step in graph.steps.values() if step.role == "test"]
        for (group, name), path in links.items():
            if needs := graph.providers(group, [name]):
                after = (*needs, "configure") if "configure" in graph.steps else needs
                is_in_build = "configure" in graph.steps and path.is_relative_to(graph.builder.build)
                link = graph.add(link_step(name, group, path, after, graph.fetcher.store, is_in_build=is_in_build))
                for test in tests:
                    graph.order(link, test)

    def _note_writes(self) -> None:
        """Have steps record what they generate among the sources, which a binding built in a copy of them needs."""
        graph, packages = self.graph, [self.settings.packages[name] for name in self.target.packages]
        if not any(package.copies_sources for package in packages):
            return
        folders = {self.spec.root, graph.builder.project_source}
        folders |= {(self.spec.root / folder).resolve() for package in packages for folder in package.source_folders}
        outermost = [folder for folder in folders if folders.isdisjoint(folder.parents)]
        for name in ("configure", "build", "install", *self.own_steps):
            if name in graph.steps and graph.steps[name].role == "make":
                graph.steps[name] = noting_writes(graph.steps[name], outermost)

    def _finish(self) -> None:
        graph = self.graph
        if all(step.provides for step in graph.steps.values()):
            key = self.targets.project.key("targets", self.spec.target)
            raise UsageError(f"{key} has nothing to build. Give it presets, packages or steps.")
        if submodules := submodules_step(graph.fetcher):
            readers = [step.name for step in graph.steps.values() if step.inputs != () or step.also_reads]
            graph.add(submodules)
            for name in readers:
                graph.order(submodules.name, name)
