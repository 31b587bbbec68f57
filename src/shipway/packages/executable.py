"""The `executable` kind: one stripped program, named for its platform."""

import functools
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from shipway.archives.pack import write_zip
from shipway.engine.job import Job
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError, UsageError, suggest
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.licensing.licences import add_licences
from shipway.packages.packing import Packer, binaries_in, package_step
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import artifact_of, fresh_scratch, single_artifact, stranger_step
from shipway.project.checks import check_file_name
from shipway.runners.verdict import judge_command
from shipway.system.files import walk


class Executable(Package, frozen=True, kw_only=True, tag="executable"):
    suffixes: ClassVar[tuple[str, ...]] = (".exe",)
    test_settings: ClassVar[tuple[str, ...]] = ("arguments",)
    is_program: ClassVar[bool] = True

    program: str | None = None
    """This installed program is shipped, and may need only system libraries. The default is the package's name."""
    name: str | None = None
    """This names the file. The default is the program's name, followed by `-{platform}`. The licences are shipped
    beside it, in `NAME-licenses.zip`."""
    arguments: tuple[str, ...] = ()
    """The test runs the program once with these arguments."""

    def check(self) -> None:
        check_file_name(self.name)

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        return ()  # A program has no standard place for one.

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        if not context.installed and not self.output:
            raise UsageError(f"{context.key} has no install tree to pack in {spec.target}. Give that target a preset.")
        program = self.program or name
        file = (self.name or f"{Path(program).name}-{{platform}}") + spec.platform.executable_suffix
        make = functools.partial(self._make, program, file)
        made = package_step(
            StepId("package", name), self, context, make, summary=f"strip the installed {program} as {file}"
        )

        def place(job: Job) -> Path:
            return Path(shutil.copy(artifact_of(job, made.name, context), fresh_scratch(job, context)))

        def run(job: Job) -> None:
            place(job)
            judge_command(job, job.step.commands[0], remedy="Check the package's `arguments`.")

        scratch = spec.scratch(f"test.{name}")
        command = context.runner.launched(Command.of(scratch / file, *self.arguments, cwd=scratch))
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            run,
            needs=[made.name],
            summary="run it alone in an empty folder",
            commands=[command],
            emulated=True,
        )
        return single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _make(self, program: str, file: str, packer: Packer) -> Path:
        spec = packer.context.spec
        artifact = packer.folder / packer.job.fill(file)
        shutil.copyfile(
            packer.own_file() or _installed(spec.install, program + spec.platform.executable_suffix), artifact
        )
        artifact.chmod(0o755)
        packer.packed.add(Path(program).name + spec.platform.executable_suffix)
        packer.strip(packer.folder)
        packer.bundle(packer.folder, packer.folder)
        if others := sorted(path.name for path in packer.folder.iterdir() if path != artifact):
            raise ShipwayError(
                f"{program} needs {', '.join(others)}, so it does not run as a single file. "
                "Link that statically, ship an `archive`, or list it under `exclude` if users have it."
            )
        add_licences(packer, None, texts := packer.scratch / "licenses")
        if texts.is_dir():  # One file has no room for the licences of what is linked into it.
            write_zip(texts, beside := artifact.with_name(f"{artifact.name}-licenses.zip"), packer.job.epoch)
            packer.job.result.kinds[beside.relative_to(spec.root).as_posix()] = "licenses"
        return artifact


def _installed(install: Path, program: str) -> Path:
    paths = sorted(map(Path, walk(install)), key=lambda path: (path.parent.name != "bin", path))
    found = next((path for path in paths if path.as_posix().endswith(f"/{program}")), None)
    if found is None:
        known = [path.name for path in binaries_in(install)]
        raise ShipwayError(
            f"The install tree has no {program}; add an install() rule, or correct `program`. {suggest(program, known)}"
        )
    return found
