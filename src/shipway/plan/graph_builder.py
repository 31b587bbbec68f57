"""A graph of steps under construction, which brings in each dep and model that a step names."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from shipway.builders.base import Builder
from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.dep_build import dep_build_step
from shipway.deps.assembly import Assembly
from shipway.deps.base import Dep, DepBuild
from shipway.deps.fetching import Fetcher, PinRequest
from shipway.deps.installed import System
from shipway.deps.steps import fetch_step, override_of
from shipway.engine.roots import as_json
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import UsageError, suggest
from shipway.project import placeholders
from shipway.project.target_spec import TargetSpec
from shipway.settings import Project


def named_in(texts: Iterable[str], group: str) -> list[str]:
    """The deps or the models that the texts have placeholders for."""
    found = (name.partition(".") for text in texts for name in placeholders.names(text))
    return list(dict.fromkeys(name for kind, dot, name in found if dot and kind == group))


def texts_of(step: Step) -> Iterator[str]:
    yield from map(as_json, step.config.values())
    yield from step.env_spec.variables.values()
    for command in step.commands:
        yield from (*command.arguments, str(command.cwd))


def without_models(variables: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables that name a model, for a step that is no test and so does not wait for models."""
    return {name: value for name, value in variables.items() if not named_in([value], "models")}


class GraphBuilder:
    builder: Builder

    def __init__(self, project: Project, spec: TargetSpec, fetcher: Fetcher) -> None:
        self.project = project
        self.spec = spec
        self.fetcher = fetcher
        self.steps: dict[str, Step] = {}
        self.pin_requests: list[PinRequest] = []
        self.overrides: list[str] = []
        self.installed: dict[str, System] = {}
        """The deps that must be installed on the machine already."""
        self.generated: list[Path] = []
        self.model_steps: list[str] = []
        self.tools: tuple[str, ...] = ()
        self.toolchain: tuple[str, ...] = ()
        """The steps that turn a build into a cross build."""
        self._providers: dict[str, str | None] = {}

    @property
    def cmake(self) -> CMakeBuild | None:
        """The builder, if it is CMake."""
        return self.builder if isinstance(self.builder, CMakeBuild) else None

    def add(self, step: Step, *, providing: str = "") -> str:
        """Add a step, after the deps and models that it names, except `providing`, which it provides itself."""
        if step.role == "make" and not providing:
            variables = without_models(step.env_spec.variables)
            step = dataclasses.replace(step, env_spec=dataclasses.replace(step.env_spec, variables=variables))
        self.steps[step.name] = step
        for group in ("deps", "models"):
            for name in named_in(texts_of(step), group):
                if name == providing:
                    continue
                if (provider := self.provider(group, name)) is None:
                    raise UsageError(
                        f"{step.name} uses {{{group}.{name}}}, which is not for {self.spec.platform}. "
                        f"Add that to its `platforms`, or keep the setting to other targets."
                    )
                self.order(provider, step.name)
        return step.name

    def order(self, first: str, then: str) -> None:
        step = self.steps[then]
        if first not in step.needs:
            self.steps[then] = dataclasses.replace(step, needs=(*step.needs, first))

    def providers(self, group: str, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(None, (self.provider(group, name) for name in dict.fromkeys(names))))

    def provider(self, group: str, name: str) -> str | None:
        """The step after which the dep or model can be used; None if it is not for this platform."""
        table = getattr(self.project.settings, group)
        if name not in table:
            return name  # One of the project's own steps makes it.
        if name not in self._providers:
            dep = table[name]
            assembly = Assembly(name, dep, self.spec.host if dep.host else self.spec.platform, self.spec.host)
            self._providers[name] = None
            if dep.serves(assembly.platform):
                self._provide(assembly, group)
        return self._providers[name]

    def built_in(self, name: str, dep: Dep) -> str:
        """The step for a dep that Shipway brings itself. The dot in its name keeps it apart from the project's."""
        if name not in self._providers:
            self._provide(
                Assembly(name, dep, self.spec.host if dep.host else self.spec.platform, self.spec.host), "deps"
            )
        return StepId("fetch", name).name

    def _provide(self, assembly: Assembly, group: str) -> None:
        name, dep = assembly.name, assembly.dep
        if override_of(name):
            self.overrides.append(name)
        elif isinstance(dep, System):
            self.installed[name] = dep
        elif assembly.parts:
            self.pin_requests += assembly.pin_requests
        else:
            key = self.project.key(group, name, "parts")
            raise UsageError(f"{key} has no part for {assembly.platform}. Add one, or limit the dep's `platforms`.")
        self._providers[name] = StepId("build" if dep.cmake else "fetch", name).name
        fetched = self.add(fetch_step(assembly, group, self.fetcher), providing=name)
        if group == "models":
            self.model_steps.append(fetched)
        if dep.cmake:
            settings = dep.cmake if isinstance(dep.cmake, DepBuild) else DepBuild()
            core = None if dep.host else self.cmake
            tools = () if dep.host else (*self.tools, *self.toolchain)
            needs = (*tools, *self.providers("deps", settings.deps), fetched)
            self.add(dep_build_step(assembly, settings, core, needs, self.fetcher), providing=name)

    def check_needs(self) -> None:
        """Raise if a step needs a package or a model that is made only for other targets."""
        for step in self.steps.values():
            if missing := set(step.needs) - self.steps.keys():
                need = next(iter(missing))
                if need.startswith("package:"):
                    made = [name for name in self.steps if self.steps[name].id.phase == "package" and name != step.name]
                    raise UsageError(
                        f"{step.name} copies from {need}, which {self.spec.target} does not make. "
                        f"Add it to the target's `packages`, or correct the name. {suggest(need, made)}"
                    )
                key = self.project.key("steps", need, "targets")
                raise UsageError(f"{key} leaves out {self.spec.target}, whose {step.name} needs that model. Add it.")

    def ancestors(self, name: str) -> set[str]:
        found: set[str] = set()
        pending = [name]
        while pending:
            new = set(self.steps[pending.pop()].needs) - found
            found |= new
            pending += new
        return found
