"""The `file` kind: whatever a command or a build target makes, shipped as it is."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from shipway.archives.pack import write_zip
from shipway.archives.unpack import unpack
from shipway.binaries.reading import read_binary
from shipway.engine.job import Job
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.packages.base import Package, PackageContext, Packaging, Product, TestEnvironment
from shipway.packages.packing import Packer, binaries_in, package_step, with_python
from shipway.packages.stated_versions import StatedVersion, mail_header
from shipway.packages.stranger import loading
from shipway.packages.stranger.probing import Probe, judge_trials
from shipway.packages.verifying import artifact_of, fresh_scratch, stranger_step
from shipway.project.checks import check_file_name
from shipway.project.schema import InvalidSetting
from shipway.project.version_text import is_build_number, numeric, ordered
from shipway.runners.verdict import judge_command
from shipway.system.environment import Exports, extend

_REMEDY = "Give the package a `test-command`."
# What CMake's own copy of libarchive unpacks.
_CONTAINERS = (".deb", ".rpm", ".7z", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".iso")
_DEBIAN_MACHINES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armhf"}


def _debian_field(file: Path, name: str) -> str | None:
    if file.suffix != ".deb":
        return None
    with tempfile.TemporaryDirectory(prefix="shipway-") as folder, file.open("rb") as stream:
        stream.seek(8)  # The members of an ar file follow its mark, each with a header of 60 bytes.
        while len(header := stream.read(60)) == 60 and not header.startswith(b"data"):
            member, size = header[:16].decode("ascii").rstrip("/ "), int(header[48:58])
            Path(folder, "member").write_bytes(stream.read(size + size % 2)[:size])
            if member.startswith("control.tar"):
                unpack(Path(folder, "member"), Path(folder, "control"), name=member, strip_top=False)
                return mail_header(Path(folder, "control/control").read_bytes(), name)
    raise ShipwayError(f"{file.name} is no Debian package. Check what makes it.")


class File(Package, frozen=True, kw_only=True, tag="file"):
    takes_folders: ClassVar[bool] = True

    name: str | None = None
    """The file is shipped under this name. A folder, such as an xcframework, is zipped. A version in the name, and a
    .deb's version and architecture, have to be the release's."""
    test_command: tuple[str, ...] = ()
    """This command tests the file, which it gets as `{file}`. Without it, a .deb, .rpm, .7z, .zip or tar file is
    unpacked, and its libraries are loaded or its programs started. Any other file needs the command to count as
    tested."""

    def check(self) -> None:
        if not self.output:
            raise InvalidSetting("output", 'is missing. Say where the file appears, such as "{build}/*.deb".')
        check_file_name(self.name)
        if self.sign_binaries:
            raise InvalidSetting("sign-binaries", "cannot reach into such a file. Use `sign`, or sign in `command`.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        """A file need not state a version. Only its numbers count, since each format spells the rest in its own way."""
        named = re.match(r"\w+?[-_]v?(\d+\.\d+\.\d+)", file.name)
        places = {"its name": named[1] if named else None, "its control file": _debian_field(file, "Version")}
        for place, stated in places.items():
            found = re.match(r"(?:\d+:)?(\d+(?:\.\d+)*)", stated or "")
            if found and ordered(found[1]) != ordered(numeric(version)) and not is_build_number(version):
                yield StatedVersion(place, stated, version)

    def plan(self, name: str, context: PackageContext) -> Packaging:
        made = package_step(StepId("package", name), self, context, self._make, config={"version": "{version}"})
        scratch = context.spec.scratch(f"test.{name}")
        commands = [Command.of(*with_python(self.test_command), cwd=scratch)] if self.test_command else []

        def enter(job: Job) -> None:
            copy = shutil.copy(artifact_of(job, made.name, context), fresh_scratch(job, context))
            job.values = {**job.values, "file": str(copy)}

        def run(job: Job) -> None:
            enter(job)
            if commands:
                judge_command(job, commands[0], remedy="Check the package's `test-command`.")
            else:
                self._try_contents(job, context, Path(job.values["file"]))

        test = stranger_step(
            StepId("test", name),
            self,
            context,
            run,
            needs=(*context.installed, *context.toolchain, made.name),
            summary="run its test command" if commands else "unpack it, and load its libraries",
            commands=commands,
            values={"file": "{file}"},
            emulated=not commands,
            runs_on_host=bool(commands),
        )
        return Packaging(
            steps=[made, test],
            products=[Product(self.kind, made.id)],
            test_environments=[TestEnvironment(needs=test.needs, enter=enter)],
        )

    def _make(self, packer: Packer) -> Path:
        own = packer.own_file()
        assert own
        name = packer.job.fill(self.name or own.name + (".zip" if own.is_dir() else ""))
        if (ending := next(filter(own.name.endswith, _CONTAINERS), None)) and not name.endswith(_CONTAINERS):
            name += ending
        if own.is_dir():
            write_zip(own.parent, packer.folder / name, packer.job.epoch, folders=True)
        elif not own.stat().st_size:
            raise ShipwayError(f"{own.name} is empty. Check what makes it.")
        else:
            shutil.move(own, packer.folder / name)
        return packer.folder / name

    def _try_contents(self, job: Job, context: PackageContext, file: Path) -> None:
        (top := file.with_name("unpacked")).mkdir()
        if file.name.endswith(_CONTAINERS):
            job.run(Command.of("cmake", "-E", "tar", "xf", file, cwd=top), remedy=f"{file.name} may be damaged.")
        for inner in top.glob("data.tar*") if file.suffix == ".deb" else ():
            job.run(Command.of("cmake", "-E", "tar", "xf", inner, cwd=top), remedy=f"{file.name} may be damaged.")
        stated, machine = _debian_field(file, "Architecture"), context.spec.platform.machine
        if stated and stated not in ("all", right := _DEBIAN_MACHINES.get(machine, stated)):
            raise ShipwayError(f"{file.name} says that it is for {stated}. Set its architecture to {right}.")
        found = {path: read_binary(path) for path in binaries_in(top)}
        binaries = {path: binary for path, binary in found.items() if binary and binary.runs_on(context.spec.platform)}
        libraries = [path for path, binary in binaries.items() if binary.is_library]
        # Installed, they would lie where the system looks.
        folders = list(dict.fromkeys(path.parent for path in libraries))
        context.runner.find_libraries(job, folders)
        variable = {"windows": "PATH", "macos": "DYLD_LIBRARY_PATH"}.get(context.spec.host.os, "LD_LIBRARY_PATH")
        extend(job.environment, Exports(paths={variable: list(map(os.fspath, folders))}))
        probe = Probe(job, context, top)
        trials = [loading.load(probe, binaries, path, self.exclude) for path in libraries]
        trials = trials or [loading.start(probe, path) for path in binaries]
        if not trials:
            job.result.remark = f"Nothing in {file.name} could be tried, so it does not count as tested. {_REMEDY}"
        judge_trials(job, trials, [], remedy=_REMEDY, may_be_empty=True)
