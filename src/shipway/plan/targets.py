"""A project's targets as one host sees them: declared in the settings, or one for each preset."""

import contextlib
import functools
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from shipway.builders.cmake.core import define_texts
from shipway.builders.cmake.presets import ConfigurePreset, Presets, read_presets
from shipway.builders.cmake.presets.destination import Destination, destination_of
from shipway.builders.cmake.presets.files import MissingInclude
from shipway.builders.cmake.presets.purpose import Purpose, purpose_of
from shipway.errors import Unbuildable, UsageError, suggest
from shipway.project.cmake_lists import is_true
from shipway.project.placeholders import fill_early
from shipway.project.platforms import Platform
from shipway.project.target_spec import state_folder
from shipway.settings import Project, Target

_ACCELERATORS = {
    "cuda": "cuda",
    "cublas": "cuda",
    "trt": "tensorrt",
    "tensorrt": "tensorrt",
    "rocm": "rocm",
    "metal": "metal",
}
_NEGATED = re.compile(
    r"(?<![a-z])((no|non|not|without|wo|disabled?)[^a-z ]+[a-z]+|[a-z]+[^a-z ]+(off|disabled|free))(?![a-z])"
)


class Targets:
    def __init__(
        self,
        project: Project,
        host: Platform,
        bundled: Mapping[str, str | None] | None = None,
        within: Path | None = None,
        *,
        awaits_presets: bool = True,
    ) -> None:
        """`bundled` maps each target whose build comes from a bundle to that build's configuration.

        A preset's build folder is used only if it lies `within` that folder, where one is given.
        `awaits_presets` is false once the steps that write presets have run, after which a missing file is an error.
        """
        self.within = within
        self._awaits_presets = awaits_presets
        self._missing: dict[Path, Path] = {}
        self.bundled = bundled or {}
        self.project = project
        self.host = host
        self._presets: dict[Path, Presets] = {}
        self._platforms: dict[str, tuple[Platform, ...]] = {}

    @functools.cached_property
    def all(self) -> dict[str, Target]:
        settings = self.project.settings
        if settings.targets:
            return settings.targets
        everything = {
            "deps": tuple(settings.deps),
            "models": tuple(settings.models),
            "packages": tuple(settings.packages),
        }
        return {
            name: Target(presets=(name,), description=preset.description or None, **everything)  # type: ignore[arg-type]
            for name, preset in self.presets(Target()).configure.items()
            if not preset.unavailable
        }

    @property
    def default(self) -> str | None:
        settings = self.project.settings
        if settings.default and settings.default not in self.all:
            raise UsageError(
                f"{self.project.key('default')} names {settings.default}, which is not a target on this host. "
                + suggest(settings.default, self.all)
            )
        if settings.default or "default" in self.all:
            return settings.default or "default"
        if not settings.targets or len(self.all) == 1:
            return next(iter(self.all)) if len(self.all) == 1 else None
        native = (name for name in self.all if self.platform(name) == self.host and self.is_buildable(name))
        return min(native, key=lambda name: not self.is_released(name), default=None)

    def choose(self, names: Sequence[str], *, else_all: bool = False) -> list[str]:
        if not self.all:
            raise UsageError(
                f"{self.project.source} has no configure preset for this host, and the settings declare no target. "
                "Run `shipway init`, or set `source` to the folder with CMakePresets.json."
            )
        for name in names:
            preset = None if self.project.settings.targets else self.presets(Target()).configure.get(name)
            if preset and preset.unavailable:
                raise UsageError(
                    f"The preset {name} is not for this host: {preset.unavailable}. Choose another target."
                )
            if name not in self.all:
                raise UsageError(f"{name} is not a target. {suggest(name, self.all)}")
        if chosen := list(dict.fromkeys(names)) or ([self.default] if self.default else []):
            return chosen
        if else_all:
            return list(self.all)
        raise UsageError(
            f"There is no default target for this host. Name one of these with --target, or set `default`: "
            f"{', '.join(self.all)}."
        )

    def with_gathered(self, names: Sequence[str]) -> list[str]:
        """Add the targets whose artifacts these gather, each before the one that gathers it."""
        packages = self.project.settings.packages
        ordered = [
            each
            for name in names
            for each in (*(other for one in self.all[name].packages for other in packages[one].gathers(name)), name)
        ]
        return self.choose(ordered)

    def platform(self, name: str) -> Platform:
        destination = self.destination(name)
        return self.all[name].platform or (destination and destination.platform) or self.host

    def platform_name(self, name: str) -> str | None:
        """What the target builds for, even if Shipway does not know that platform; None if nothing tells it."""
        if not self.all[name].platform and (destination := self.destination(name)):
            return destination.name
        return self.platform(name).name if self.all[name].platform or self.is_buildable(name) else None

    def destination(self, name: str) -> Destination | None:
        """The other platform that the target's preset builds for."""
        target, preset = self.all[name], self._telling_preset(name)
        return destination_of(preset, self.presets_folder(target), self.host) if preset else None

    def purpose(self, name: str) -> Purpose | None:
        target = self.all[name]
        return purpose_of(
            self._variables(name) | ({"CMAKE_BUILD_TYPE": target.build_type} if target.build_type else {})
        )

    def is_released(self, name: str) -> bool:
        if (stated := self.all[name].release) is not None:
            return stated
        if self.purpose(name) == "debug":  # Whoever declares such a target, or has no other, means it.
            return bool(self.project.settings.targets) or all(map(self.purpose, self.all))
        return self.purpose(name) is None

    def packages(self, name: str) -> tuple[str, ...]:
        """The target's packages. A sanitizer build has none, since only a program of that build could load them."""
        target = self.all[name]
        return () if self.purpose(name) == "sanitizer" and not target.release else target.packages

    def platforms_of(self, package: str) -> tuple[Platform, ...]:
        if package not in self._platforms:
            making = (
                name for name, target in self.all.items() if package in target.packages and self.is_released(name)
            )
            self._platforms[package] = tuple(dict.fromkeys(map(self.platform, making)))
        return self._platforms[package]

    def tags(self, name: str) -> list[str]:
        """The OS, then the accelerators: as declared, else as the names of the target and its presets tell."""
        target, variables = self.all[name], self._variables(name)
        names = " ".join([*self.lineage(name), *(target.presets or ()), *map(str, target.vars.values())]).lower()
        denied = {word for match in _NEGATED.finditer(names) for word in re.findall("[a-z]+", match[0])}

        def is_switched_off(word: str) -> bool:
            switches = [value for key, value in variables.items() if key.lower().rpartition("_")[2] == word]
            return bool(switches) and not any(map(is_true, switches))

        words = [word for word in re.findall("[a-z]+", names) if word in _ACCELERATORS and word not in denied]
        named = [_ACCELERATORS[word] for word in words if not is_switched_off(word)]
        return [
            self.platform(name).os,
            *([target.accelerator] if target.accelerator else dict.fromkeys(named) or ["cpu"]),
        ]

    def _variables(self, name: str) -> dict[str, str]:
        target, preset = self.all[name], self._telling_preset(name)
        environment = {**target.env, **(preset.environment if preset else {})}
        flags = {key: value for key, value in environment.items() if value and key.endswith("FLAGS")}
        return flags | (preset.cache_variables if preset else {}) | define_texts(target.defines)

    def _telling_preset(self, name: str) -> ConfigurePreset | None:
        """The preset that says what the target is: the one that this host would use, else the first."""
        with contextlib.suppress(UsageError):  # Told when the target is planned.
            try:
                return self.configure_preset(name)
            except Unbuildable:
                return self._candidates(name)[0]
        return None

    def upstream(self, target: Target) -> tuple[str, str] | None:
        """The dep whose code the target builds, and the folder within it."""
        match = re.fullmatch(r"\{deps\.([\w-]+)\}(?:/(.*))?", target.source or "")
        return (match[1], match[2] or ".") if match else None

    def presets_folder(self, target: Target) -> Path:
        own = target.source and not self.upstream(target)
        return (self.project.root / str(target.source)).resolve() if own else self.project.source

    def presets(self, target: Target) -> Presets:
        folder = self.presets_folder(target)
        if folder not in self._presets:
            try:
                self._presets[folder] = read_presets(folder, self.host.system, os.environ)
            except MissingInclude as error:
                if not (self._awaits_presets and self.project.settings.targets and self._writers([error.path])):
                    raise
                self._presets[folder], self._missing[folder] = Presets(), error.path
        return self._presets[folder]

    def preset_steps(self, name: str) -> list[str]:
        """The project's own steps that write files of the target's presets, and so run before it is planned."""
        target = self.all[name]
        if not self._awaits_presets or target.builder not in (None, "cmake") or target.presets == ():
            return []
        folder, files = self.presets_folder(target), self.presets(target).files
        tops = [folder / "CMakePresets.json", folder / "CMakeUserPresets.json"]
        writers = self._writers([*tops, *files, *filter(None, [self._missing.get(folder)])])
        steps = self.project.settings.steps
        return [each for each in writers if not steps[each].targets or {*steps[each].targets} & {*self.lineage(name)}]

    def _writers(self, files: Sequence[Path]) -> list[str]:
        root = self.project.root
        return [
            name
            for name, step in self.project.settings.steps.items()
            if "configure" in step.before
            and any(
                file.is_relative_to(os.path.normpath(root / fill_early(output, {"project": root.as_posix()})))
                for output in step.outputs
                for file in files
            )
        ]

    def with_presets_written(self) -> "Targets":
        return Targets(self.project, self.host, self.bundled, self.within, awaits_presets=False)

    def lineage(self, name: str) -> list[str]:
        """The target, then the one that it extends, and so on."""
        line = [name]
        while parent := self.all[line[-1]].extends:
            line.append(parent)
        return line

    def configure_preset(self, name: str) -> ConfigurePreset | None:
        """The first of the target's presets that this host can use."""
        reasons = []
        for preset in self._candidates(name):
            if not (reason := preset.unavailable or self._lacking_toolchain(self.all[name], preset)):
                return preset
            reasons.append(f"{preset.name}: {reason}")
        if reasons:
            raise Unbuildable(
                f"{name} has no preset for a {self.host} host ({'; '.join(reasons)}). "
                "Run it on a host that one of them allows, or add a cross preset."
            )
        return None

    def _candidates(self, name: str) -> list[ConfigurePreset]:
        target = self.all[name]
        if target.builder not in (None, "cmake") or target.presets == ():
            return []
        known = self.presets(target).configure
        namesakes = [each for each in self.lineage(name) if each in known]
        names = namesakes[:1] if target.presets is None else target.presets
        for each in names:
            if each not in known:
                if self.preset_steps(name):
                    return []
                key = self.project.key("targets", name, "presets")
                raise UsageError(
                    f"{key} names {each}, which is no configure preset, or a hidden one. {suggest(each, known)}"
                )
        return [known[each] for each in names]

    def _lacking_toolchain(self, target: Target, preset: ConfigurePreset) -> str | None:
        destination = destination_of(preset, self.presets_folder(target), self.host)
        may_bring_one = (
            target.container
            or target.env_scripts
            or any(re.search("^(CC|CXX)$|COMPILER|TOOLCHAIN", key) for key in (*target.env, *target.defines))
            or any(self.project.settings.deps[dep].host for dep in target.deps)
        )
        if not destination or destination.has_toolchain or may_bring_one:
            return None
        return f"it is for {destination.name}, and names no cross compiler that runs here"

    def is_buildable(self, name: str) -> bool:
        try:
            self.configure_preset(name)
        except Unbuildable:
            return False
        return True

    def builder(self, name: str) -> str:
        """The name of the target's builder. One that builds only as a wheel, or by its own steps, has `commands`."""
        target = self.all[name]
        if target.builder:
            return target.builder
        if target.source or self.configure_preset(name) or self.preset_steps(name):
            return "cmake"
        if target.presets == () or target.packages:
            return "commands"
        if known := self.presets(target).configure:
            key = self.project.key("targets", name, "presets")
            raise UsageError(f"{key} is missing, and no preset has the target's name. {suggest(name, known)}")
        return "cmake"

    def build_folder(self, name: str) -> Path:
        """Return the target's build folder: the preset's, unless another target has the same one."""
        if name in self.bundled:
            return state_folder(self.project.root, name) / "bundled"
        folder = self._preset_folders.get(name)
        if folder is None or self._owners[folder] > 1:
            return state_folder(self.project.root, name) / "build"
        return folder

    @functools.cached_property
    def _preset_folders(self) -> dict[str, Path]:
        folders = {}
        for name, target in self.all.items():
            try:
                preset = self.configure_preset(name)
            except (Unbuildable, UsageError):  # Told when that target is planned.
                continue
            if preset and preset.binary_dir and not self.upstream(target):
                own = (self.project.root, self.presets_folder(target))
                real = preset.binary_dir.resolve()
                is_allowed = self.within is None or real.is_relative_to(self.within)
                if is_allowed and not any(path.is_relative_to(real) for path in own):
                    folders[name] = preset.binary_dir
        return folders

    @functools.cached_property
    def _owners(self) -> dict[Path, int]:
        return Counter(self._preset_folders.values())

    @functools.cached_property
    def preset_folders(self) -> frozenset[Path]:
        return frozenset(self._preset_folders.values())

    @functools.cached_property
    def sorted_preset_folders(self) -> Sequence[Path]:
        """The presets' build folders, sorted only once since every target's plan has them all."""
        return tuple(sorted(self.preset_folders))
