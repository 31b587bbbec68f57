"""The `archive` kind: the install tree, self-contained, in one top folder."""

import functools
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal

from shipway.archives.pack import write_tar, write_zip
from shipway.archives.unpack import is_archive, unpack
from shipway.builders.cmake.pkg_config import relocate_pkg_config
from shipway.deps.base import leaves_folder
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError, UsageError
from shipway.packages.archive.versions import archive_versions
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.joining import Piece, without_platform
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.packing import Packer, package_step
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.stranger import consumers
from shipway.packages.verifying import single_artifact, stranger_step
from shipway.project.checks import check_file_name
from shipway.project.patterns import matcher
from shipway.project.schema import InvalidSetting, join_key
from shipway.system.files import remove, walk


class Archive(Package, frozen=True, kw_only=True, tag="archive"):
    suffixes: ClassVar[tuple[str, ...]] = (".tar.gz", ".tgz", ".zip")
    test_settings: ClassVar[tuple[str, ...]] = ("consumer", "programs")

    name: str | None = None
    """This names the file and its top folder. The default is the project's name, followed by
    `-{version}-{platform}`."""
    format: Literal["tar.gz", "zip"] | None = None
    """The default is `zip` for Windows, and `tar.gz` for other platforms."""
    consumer: str | None = None
    """The test builds the CMake project in this folder against the unpacked archive. It runs that project's CTest
    tests, or else its programs."""
    programs: tuple[tuple[str, ...], ...] = ()
    """Each of these commands starts a program of the archive and has to succeed, such as `[["bin/tool", "--version"]]`.
    An archive without them and without a library has its programs started with `--help`, or else its main header
    compiled."""
    files: dict[str, str] = {}
    """Each key is one more file to pack, and its value is the file's place in the archive."""
    leave_out: tuple[str, ...] = ()
    """The files of the install tree that match these globs are not packed."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""
    strip: bool = True
    """If true, the binaries are stripped and their symbols go into a second archive, `NAME-symbols`. A program with
    data appended to its file is never stripped."""
    targets: tuple[str, ...] = ()
    """A release joins these targets' archives into one, with a folder for each platform."""

    def check(self) -> None:
        check_file_name(self.name)
        if not all(self.programs):
            raise InvalidSetting("programs", "has an empty entry. Name a program, and then its arguments.")
        for source, destination in self.files.items():
            if leaves_folder(destination):
                raise InvalidSetting(join_key("files", source), "leads out of the archive. Use a path within it.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        return archive_versions(file, version)

    @property
    def joins(self) -> tuple[str, ...]:
        return self.targets

    def join(self, packer: Packer, parts: Sequence[Piece]) -> Path:
        job, stage = packer.job, packer.scratch / "stage"
        suffix = self.format or ("zip" if any(part.file.suffix == ".zip" for part in parts) else "tar.gz")
        stem = without_platform(re.sub(r"\.(zip|tgz|tar\.gz)$", "", parts[0].file.name), parts[0].platform)
        for part in parts:
            unpack(part.file, stage / stem / part.platform, name=part.file.name)
        for name in ("VERSION_NUMBER", "GIT_COMMIT_ID"):
            shutil.copy(stage / stem / parts[0].platform / name, stage / stem)
        write = functools.partial(write_zip, folders=True) if suffix == "zip" else write_tar
        write(stage, packer.folder / f"{stem}.{suffix}", job.epoch)
        return packer.folder / f"{stem}.{suffix}"

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        if not context.installed and not self.output:
            raise UsageError(f"{context.key} has no install tree to pack in {spec.target}. Give that target a preset.")
        consumer = spec.root / self.consumer if self.consumer else None
        if consumer and not (consumer / "CMakeLists.txt").is_file():
            raise UsageError(f"{context.key}.consumer is {self.consumer}, which has no CMakeLists.txt. Correct it.")
        stem = self.name or f"{context.project_name}-{{version}}-{{platform}}"
        suffix = self.format or ("zip" if spec.platform.os == "windows" else "tar.gz")
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, stem, suffix),
            summary=f"strip, bundle and pack the install tree as {stem}.{suffix}",
            config={"version": "{version}", "commit": "{commit}"},
            files=licence_files(spec.root),
        )
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            functools.partial(consumers.test, made.name, context, self, consumer, self.programs),
            needs=(*context.installed, *context.toolchain, made.name),
            summary="unpack it elsewhere, and "
            + (f"build and run {self.consumer} against it" if consumer else "try what it holds"),
            commands=consumers.commands(context, f"test.{name}", {}) if consumer else (),
            tests=[self.consumer] if self.consumer else [],
            config={
                "consumer": self.consumer,
                "programs": self.programs,
                "libraries left out": (self.exclude, self.audit.allow),
            },
            emulated=True,
        )
        place = functools.partial(consumers.unpacked, made.name, context)
        return single_artifact(made, test, self, context, needs_binaries=False, place=place)

    def _make(self, stem: str, suffix: str, packer: Packer) -> Path:
        job, spec = packer.job, packer.context.spec
        stage, symbols = packer.scratch / "stage", packer.scratch / "symbols"
        if own := packer.own_file():
            stem, suffix, top = _unpack_own(own, stage, self.name and job.fill(self.name), self.format)
        else:
            stem = job.fill(stem)
            top = shutil.copytree(spec.install, stage / stem, symlinks=True)
            if not any(top.iterdir()):
                raise ShipwayError("The install tree is empty, so there is nothing to pack. Add install() rules.")
        for path in list(walk(top)) if self.leave_out else ():
            if matcher(self.leave_out)(Path(path).relative_to(top).as_posix()):
                remove(Path(path))
        self._add_files(packer, top)
        relocate_pkg_config(top, packer.context.builder.variables().get("CMAKE_INSTALL_PREFIX", ""))
        if self.strip:
            packer.strip(top, symbols / stem)
        if spec.platform.os == "windows":
            libraries = "bin"
        else:
            libraries = next((each for each in ("lib", "lib64") if (top / each).is_dir()), "lib")
        packer.bundle(top, top / libraries, self.bundle)
        add_licences(packer, top, top / "licenses")
        for file, value in (("VERSION_NUMBER", job.values["version"]), ("GIT_COMMIT_ID", job.values["commit"])):
            if not (top / file).exists():
                (top / file).write_bytes(f"{value}\n".encode())
        write = functools.partial(write_zip, folders=True) if suffix == "zip" else write_tar
        if any(walk(symbols)):
            write(symbols, packer.folder / f"{stem}-symbols.{suffix}", job.epoch)
        write(stage, packer.folder / f"{stem}.{suffix}", job.epoch)
        return packer.folder / f"{stem}.{suffix}"

    def _add_files(self, packer: Packer, top: Path) -> None:
        for name, place in self.files.items():
            source, destination = packer.context.spec.root / packer.job.fill(name), top / packer.job.fill(place)
            if not source.exists():
                raise ShipwayError(f"{source} does not exist. Correct the package's `files`.")
            if source.is_file() and (place.endswith("/") or destination.is_dir()):
                destination /= source.name
            for path in map(Path, walk(source)) if source.is_dir() else [source]:
                packer.job.reads.add(str(path))
                copy = destination / path.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                remove(copy)
                shutil.copy(path, copy)


def _unpack_own(file: Path, stage: Path, name: str | None, form: str | None) -> tuple[str, str, Path]:
    """Unpack the project's own archive, and return the name, format and top folder to pack it again with."""
    if not is_archive(file.name):
        raise ShipwayError(f"{file.name} is not a .tar.* or .zip file. Correct the package's `output`.")
    stem = name or file.name.rpartition(".")[0].removesuffix(".tar")
    unpack(file, stage / stem, name=file.name)
    own_suffix = file.name.rpartition(".")[2]
    return stem, form or (own_suffix if own_suffix in ("zip", "tgz") else "tar.gz"), stage / stem
