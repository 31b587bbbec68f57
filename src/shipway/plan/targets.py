"""A project's targets as one host sees them: declared in the settings, or one for each preset."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from shipway.builders.cmake.presets import ConfigurePreset, Presets, read_presets
from shipway.errors import UsageError, suggest
from shipway.project.platforms import Platform
from shipway.project.target_spec import state_folder
from shipway.settings import Project, Target

_ACCELERATORS = {"cuda": "cuda", "trt": "tensorrt", "tensorrt": "tensorrt", "rocm": "rocm", "metal": "metal"}


class Unbuildable(Exception):
    """This host has no preset for the target. The text says why."""


class Targets:
    def __init__(
        self,
        project: Project,
        host: Platform,
        bundled: Mapping[str, str | None] | None = None,
        within: Path | None = None,
    ) -> None:
        """`bundled` maps each target whose build comes from a bundle to that build's configuration.

        A preset's build folder is used only if it lies `within` that folder, where one is given.
        """
        self.within = within
        self.bundled = bundled or {}
        self.project = project
        self.host = host
        self._presets: dict[Path, Presets] = {}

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
        return next(native, None)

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
        return self.all[name].platform or self.host

    def tags(self, name: str) -> list[str]:
        """The OS, then the accelerators: as declared, else as the names of the target and its presets tell."""
        target = self.all[name]
        words = re.findall("[a-z]+", " ".join([*self.lineage(name), *(target.presets or ())]).lower())
        named = [_ACCELERATORS[word] for word in words if word in _ACCELERATORS]
        return [
            self.platform(name).os,
            *([target.accelerator] if target.accelerator else dict.fromkeys(named) or ["cpu"]),
        ]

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
            self._presets[folder] = read_presets(folder, self.host.system, os.environ)
        return self._presets[folder]

    def lineage(self, name: str) -> list[str]:
        """The target, then the one that it extends, and so on."""
        line = [name]
        while parent := self.all[line[-1]].extends:
            line.append(parent)
        return line

    def configure_preset(self, name: str) -> ConfigurePreset | None:
        """The first of the target's presets that this host can use."""
        target = self.all[name]
        if target.builder not in (None, "cmake"):
            return None
        known = self.presets(target).configure
        namesakes = [each for each in self.lineage(name) if each in known]
        names = namesakes[:1] if target.presets is None else target.presets
        for each in names:
            if each not in known:
                key = self.project.key("targets", name, "presets")
                raise UsageError(
                    f"{key} names {each}, which is no configure preset, or a hidden one. {suggest(each, known)}"
                )
        usable = next((known[each] for each in names if not known[each].unavailable), None)
        if names and not usable:
            reasons = "; ".join(f"{each}: {known[each].unavailable}" for each in names)
            raise Unbuildable(
                f"{name} has no preset for a {self.host} host ({reasons}). "
                "Run it on a host that one of them allows, or add a cross preset."
            )
        return usable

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
        if target.source or self.configure_preset(name):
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
        owners: dict[Path, int] = {}
        for folder in self._preset_folders.values():
            owners[folder] = owners.get(folder, 0) + 1
        return owners

    @functools.cached_property
    def preset_folders(self) -> frozenset[Path]:
        return frozenset(self._preset_folders.values())

    @functools.cached_property
    def sorted_preset_folders(self) -> Sequence[Path]:
        """The presets' build folders, sorted only once since every target's plan has them all."""
        return tuple(sorted(self.preset_folders))
