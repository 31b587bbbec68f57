"""The `nuget` kind: a .NET project, packed with the native libraries of one platform."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError, UsageError
from shipway.formats.nuget_names import ID_RULE, is_id, nuget_version, with_rid
from shipway.formats.nupkg import Identity, open_package, read_identity, write_package
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.joining import Piece, merge, without_platform
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.natives import stage_natives
from shipway.packages.nuget import dotnet
from shipway.packages.nuget.verify import NuGetTest
from shipway.packages.packing import Packer, package_step
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import single_artifact
from shipway.project.platforms import PLATFORMS
from shipway.project.schema import InvalidSetting

_SYMBOLS = (".snupkg", ".symbols.nupkg")


class NuGet(Package, frozen=True, kw_only=True, tag="nuget"):
    suffixes: ClassVar[tuple[str, ...]] = (".nupkg",)
    needed_programs: ClassVar[tuple[str, ...]] = ("dotnet",)
    test_settings: ClassVar[tuple[str, ...]] = ("tests",)
    takes_build_numbers: ClassVar[bool] = False
    joins_symbols: ClassVar[bool] = True

    path: str = "."
    """This is the project file to pack, or a folder with exactly one. A project that sets `IncludeSymbols` also gets
    its symbol package."""
    id: str | None = None
    """This is the whole package id, by default the project's `PackageId`, a dot and the RID. The targets' ids have to
    differ, so put `{platform}` or `{target}` into your own. `build/ID.props` and `build/ID.targets` are renamed with
    it."""
    tests: str | None = None
    """This is the test project or its folder, by default `tests` beside the packed project. It runs through `dotnet
    test` if it refers to `Microsoft.NET.Test.Sdk`, and Microsoft.Testing.Platform needs
    `Microsoft.Testing.Extensions.TrxReport`. A console program is judged by its exit code and the TAP lines that it
    prints, such as `ok - NAME`, `not ok - NAME` and `ok - NAME # SKIP`."""
    libraries: tuple[str, ...] = ()
    """These globs choose the core's installed shared libraries to pack, by default all. The libraries that they need
    come along."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""

    targets: tuple[str, ...] = ()
    """A release joins these targets' packages into one, whose id has no RID."""

    def check(self) -> None:
        if self.id is not None and not is_id(re.sub(r"\{[\w.-]+\}", "x", self.id)):
            raise InvalidSetting("id", f'cannot be "{self.id}". {ID_RULE}')
        if self.libraries and self.output:
            raise InvalidSetting("libraries", "has no effect on a file that the project packs itself. Remove it.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        identity, spelled = read_identity(file), nuget_version(version)
        in_name = file.stem.removesuffix("-incomplete").lower().removeprefix(f"{identity.id.lower()}.")
        yield StatedVersion("its name", in_name, spelled.partition("+")[0])
        yield StatedVersion("its .nuspec", identity.version, spelled)

    @property
    def joins(self) -> tuple[str, ...]:
        return self.targets

    def join(self, packer: Packer, parts: Sequence[Piece]) -> Path:
        stage, first = packer.scratch / "stage", read_identity(parts[0].file)
        rid = PLATFORMS[parts[0].platform].rid if parts[0].platform in PLATFORMS else parts[0].platform
        now = Identity(without_platform(without_platform(first.id, rid), parts[0].platform), first.version)
        for part in parts:
            open_package(part.file, top := packer.scratch / "parts" / part.platform)
            write_package(top, read_identity(part.file), now, file := top.with_name(f"{top.name}.nupkg"), 0)
            open_package(file, renamed := top.with_name(f"{top.name}.renamed"))
            merge(renamed, stage, part, is_native=lambda path: "/native/" in path)
        write_package(stage, now, now, file := packer.folder / f"{now.id}.{now.public_version}.nupkg", packer.job.epoch)
        for suffix in _SYMBOLS:
            for symbols in (path for path in parts[0].companions if path.name.endswith(suffix)):
                open_package(symbols, packer.scratch / suffix)
                write_package(packer.scratch / suffix, first, now, file.with_name(file.stem + suffix), packer.job.epoch)
        return file

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec, root = context.spec, context.spec.root
        if not context.installed and not self.output:
            raise UsageError(f"{context.key} has no install tree to pack in {spec.target}. Give that target a preset.")
        library = None
        if not self.output or len(dotnet.projects_at(root / self.path)) == 1:
            library = dotnet.find_project(root, self.path, f"{context.key}.path")
        folder = library.parent if library else root / self.path
        tests = self.tests or Path(os.path.relpath(folder / "tests", root)).as_posix()
        tester = None
        if self.tests or dotnet.projects_at(root / tests):
            tester = dotnet.find_project(root, tests, f"{context.key}.tests")
        if tester and tester == library:
            raise UsageError(f"{context.key}.tests is the project that is packed. Name a project of its own.")
        is_nested = tester and folder in tester.parent.parents
        nested = tester.parent.relative_to(folder).as_posix() if tester and is_nested else ""
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, library, nested),
            summary=f"strip and bundle the libraries for runtimes/{spec.platform.rid}/native",
            commands=[dotnet.command("pack", library, spec.scratch(f"package.{name}"))] if library else (),
            config={"version": "{version}", "test project": nested},
            files=[*licence_files(root), *([library, *dotnet.inherited_files(library, root)] if library else [])],
        )
        test = NuGetTest(package=self, context=context, made=made.name, library=library, project=tester, tests=tests)
        return single_artifact(
            made, test.step(StepId("test", name)), self, context, needs_binaries=True, place=test.in_feed
        )

    def _make(self, library: Path | None, nested: str, packer: Packer) -> Path:
        job, rid = packer.job, packer.context.spec.platform.rid
        version = nuget_version(job.values["version"])
        dotnet.enter(job)
        symbols: list[Path] = []
        if own := packer.own_file():
            packed = own
        else:
            assert library
            packed, symbols = self._pack(packer, library, nested, version)
        was = read_identity(packed)
        now = Identity(job.fill(self.id) if self.id else with_rid(was.id, rid), version)
        if not is_id(now.id):
            raise ShipwayError(f'The package\'s `id` comes to "{now.id}", which NuGet refuses. {ID_RULE}')
        top = packer.scratch / "stage"
        open_package(packed, top)
        if own:
            packer.strip(top)
            packer.bundle(top, top / "runtimes" / rid / "native", self.bundle)
        for assembly in sorted(top.glob("lib/**/*.dll")) if self.sign_binaries else ():
            packer.sign(self.sign_binaries, assembly)
        add_licences(packer, top, top / "licenses")
        stem = f"{now.id}.{now.public_version}"
        write_package(top, was, now, packer.folder / f"{stem}.nupkg", job.epoch)
        for file in symbols:
            suffix = next(filter(file.name.endswith, _SYMBOLS))
            open_package(file, packer.scratch / suffix)
            write_package(packer.scratch / suffix, was, now, packer.folder / f"{stem}{suffix}", job.epoch)
        return packer.folder / f"{stem}.nupkg"

    def _pack(self, packer: Packer, library: Path, nested: str, version: str) -> tuple[Path, list[Path]]:
        """Run `dotnet pack`, and return the package and any symbol packages. `nested` is a test folder within it."""
        job, context, scratch = packer.job, packer.context, packer.scratch
        dotnet.require_sdk(job, context)
        stage_natives(packer, scratch / "native", glue=None, defines={}, libraries=self.libraries, extra=self.bundle)
        mapped = re.sub("[,=]", r"\g<0>\g<0>", str(context.spec.root))
        properties: dict[str, str | Path] = {
            "ShipwayLibrary": library,
            "ShipwayNestedTests": nested,
            "ShipwayNatives": scratch / "native",
            "ShipwayRid": context.spec.platform.rid,
            "ShipwayVersion": version,
            "ShipwayPacked": scratch / "packed",
            "ShipwayPathMap": f"{mapped}=/_/" if context.reproducible else "",
        }
        dotnet.write_rules(scratch, "pack.targets", properties)
        job.run(dotnet.command("pack", library, scratch, *dotnet.restore_options(context, scratch)))
        files = sorted(scratch.glob("packed/*nupkg"))
        packages = [path for path in files if not path.name.endswith(_SYMBOLS)]
        if not packages:
            raise ShipwayError(f"`dotnet pack` made no package of {library.name}. Set IsPackable to true in it.")
        return packages[0], [path for path in files if path not in packages]
