"""The builder for CMake and its presets."""

from collections.abc import Callable
from pathlib import Path

from shipway.builders.base import BuildContext
from shipway.builders.cmake.build import build_step
from shipway.builders.cmake.configure import configure_step
from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.ctest import test_steps
from shipway.builders.cmake.fetch_content.serving import with_declared_content
from shipway.builders.cmake.install import install_step
from shipway.builders.cmake.remedies import naming_remedies
from shipway.builders.cmake.staleness.ledger import Ledger
from shipway.engine.step import Step
from shipway.system.hashes import Hashes


class CMake(CMakeBuild):
    def steps(self, context: BuildContext) -> list[Step]:
        configure = with_declared_content(configure_step(self, (*context.deps, *context.checks)), context.fetcher)
        build = build_step(self, (*context.deps, configure.name))
        configure, build = (naming_remedies(each, chose_ninja=not self.stated_generator) for each in (configure, build))
        built = (configure.name, build.name)
        needs = (*context.deps, *context.models, *built)
        steps = [configure, build, *test_steps(self, needs, context.test_env, context.runner, context.accelerators)]
        # Installing would fail on what a build preset with its own targets leaves unbuilt.
        targets = self.build_targets or (self.build_preset.targets if self.build_preset else ())
        builds_all = not targets or not {"all", "ALL_BUILD"}.isdisjoint(targets)
        if builds_all or context.must_install or self.components:
            steps.append(install_step(self, (*context.deps, *built)))
        return steps

    def runtime_folders(self) -> list[Path]:
        return list(map(Path, self.handed_over().runtime_folders))

    def linked_folders(self) -> list[Path]:
        return list(map(Path, self.handed_over().linked_folders))

    def ownership(self) -> Callable[[str], bool]:
        return Ledger(self, Hashes()).has_made

    def made_files(self) -> set[str]:
        made = Ledger(self, Hashes()).made
        return {*made.configured, *made.built}
