"""Test a NuGet package: restore it from a local feed into a test project, and run that."""

import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from shipway.audit.contents import LIBRARY_NAME
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.formats.nupkg import Identity, read_identity
from shipway.packages.base import Package, PackageContext
from shipway.packages.nuget import dotnet
from shipway.packages.verifying import artifact_of, fresh_scratch, stranger_step
from shipway.runners.junit import Case, write_cases
from shipway.runners.tap import read_tap
from shipway.runners.trx import read_trx
from shipway.runners.verdict import judge_results
from shipway.system.files import remove, walk
from shipway.system.hashes import crc32_of

_REMEDY = "Add tests (a console program prints `ok NAME` for each that passes), or set `has-tests = false`."
_ASSEMBLY = re.compile(r"(lib|runtimes/[^/]+/lib)/[^/]+/[^/]+\.dll")
_ONLY_THE_FEED = """\
<configuration>
  <packageSources><clear /><add key="shipway" value="../feed" /></packageSources>
</configuration>
"""
# These projects lie below the project's root, and must not inherit its MSBuild files.
_PROJECT = """\
<Project>
  <PropertyGroup>
    <ImportDirectoryBuildProps>false</ImportDirectoryBuildProps>
    <ImportDirectoryBuildTargets>false</ImportDirectoryBuildTargets>
    <ImportDirectoryPackagesProps>false</ImportDirectoryPackagesProps>
  </PropertyGroup>
  <Import Project="Sdk.props" Sdk="Microsoft.NET.Sdk" />
  <PropertyGroup>
    <TargetFramework>net$(NETCoreAppMaximumVersion)</TargetFramework>
    <OutputType>Exe</OutputType>
    <UseAppHost>false</UseAppHost>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup>{items}</ItemGroup>
  <Import Project="Sdk.targets" Sdk="Microsoft.NET.Sdk" />
</Project>
"""
_LOAD = """\
foreach (var path in args) {
    System.Runtime.InteropServices.NativeLibrary.Load(path);
    System.Console.WriteLine("ok - load " + System.IO.Path.GetFileName(path));
}
"""


@dataclass(frozen=True, kw_only=True)
class NuGetTest:
    package: Package
    context: PackageContext
    made: str
    """The step that makes the package."""
    library: Path | None
    """The project that was packed."""
    project: Path | None
    tests: str
    """Where `project` is, or was looked for."""

    def step(self, step_id: StepId) -> Step:
        spec = self.context.spec
        scratch = spec.scratch(step_id.file_name)
        folder = Path(os.path.relpath(self.project.parent, spec.root)).as_posix() if self.project else None
        step = stranger_step(
            step_id,
            self.package,
            self.context,
            self._test,
            needs=(*self.context.installed, self.made),
            summary="restore it from a local feed, and " + (f"run {self.tests}" if folder else "load its libraries"),
            commands=[dotnet.command("build", self.project, scratch)] if self.project else (),
            tests=[folder] if folder else [],
            config={"library": self.library},
        )
        return replace(step, files=tuple(dotnet.inherited_files(self.project, spec.root))) if self.project else step

    def in_feed(self, job: Job) -> Path:
        """Copy the package into an empty folder that serves as a feed, and return the copy."""
        feed = fresh_scratch(job, self.context) / "feed"
        feed.mkdir()
        dotnet.enter(job)
        return Path(shutil.copy(artifact_of(job, self.made, self.context), feed))

    def _test(self, job: Job) -> None:
        optional = self.package.may_have_no_tests(self.context)
        if not self.project and not optional:
            raise ShipwayError(
                f"{self.tests} has no .NET project, so no test passed. "
                "Name the test project in the package's `tests`, or set `has-tests = false` if it has none."
            )
        dotnet.require_sdk(job, self.context)
        file = self.in_feed(job)
        scratch = file.parents[1]
        (scratch / "work").mkdir()
        project = self.project or _generate(scratch / "load", {"Load.cs": _LOAD})
        cases: list[Case] = []
        code = 0
        for framework, facts in self._build(job, file, project, scratch).items():
            self._check_sources(file, Path(facts["assembly"]))
            status, found = self._run(job, project, scratch, framework, facts)
            code, cases = code or status, cases + found
        write_cases(job.junit_path, job.step.name, cases)
        filtered = job.result.filtered
        judge_results(job, "dotnet", code, [job.junit_path], remedy=_REMEDY, may_be_empty=optional)
        job.result.filtered = filtered

    def _build(self, job: Job, file: Path, project: Path, scratch: Path) -> dict[str, dict[str, str]]:
        """Build the tests against the package, and return what the build reports for each target framework."""
        spec, identity = self.context.spec, read_identity(file)
        # Kept between runs for the test frameworks in it. The user's own cache never sees the package.
        packages = spec.folder / "nuget" / job.step.file_name
        _install(job, identity, scratch, packages)
        properties: dict[str, str | Path] = {
            "ShipwayId": identity.id,
            "ShipwayPlainId": identity.id.removesuffix(f".{spec.platform.rid}"),
            "ShipwayVersion": identity.public_version,
            "ShipwayLibrary": self.library or "",
            "ShipwayTests": project,
            "ShipwayPackages": packages,
            "ShipwayScratch": scratch,
        }
        dotnet.write_rules(scratch, "consume.targets", properties)
        build = dotnet.command("build", project, scratch, *dotnet.restore_options(self.context, scratch))
        job.run(build, remedy=f"{project.name} does not build against the package; see the log.")
        return {
            path.stem: dict(line.partition("=")[::2] for line in path.read_text(encoding="utf-8-sig").splitlines())
            for path in sorted(scratch.glob("built/*.txt"))
        }

    def _check_sources(self, file: Path, assembly: Path) -> None:
        """Refuse tests that would pass whatever the package holds."""
        with zipfile.ZipFile(file) as archive:
            members = [entry for entry in archive.infolist() if LIBRARY_NAME.fullmatch(entry.filename)]
        shipped = {(PurePosixPath(entry.filename).name, entry.CRC) for entry in members}
        watched = {name for name, _ in shipped} | {Path(path).name for path in walk(self.context.spec.install)}
        for path in map(Path, sorted(walk(assembly.parent))):
            is_watched = path.name in watched and LIBRARY_NAME.fullmatch(path.name)
            if is_watched and (path.name, crc32_of(path)) not in shipped:
                raise ShipwayError(
                    f"The tests got a {path.name} that is not the package's, so they prove nothing. "
                    "Remove the reference or the item that copies it from their project."
                )
        offered = {PurePosixPath(entry.filename).stem for entry in members if _ASSEMBLY.fullmatch(entry.filename)}
        # The compiler names an assembly in another only where it is used.
        users = (path.read_bytes() for path in assembly.parent.glob("*.dll") if path.stem not in offered)
        if self.project and offered and not any(f"{name}\0".encode() in user for user in users for name in offered):
            raise ShipwayError(f"{self.project.name} uses nothing of the package, so it proves nothing. Call it there.")

    def _run(
        self, job: Job, project: Path, scratch: Path, framework: str, facts: Mapping[str, str]
    ) -> tuple[int, list[Case]]:
        assembly, results = Path(facts["assembly"]), scratch / "results" / framework
        program: list[str | Path] = ["dotnet", "exec", assembly]
        reports_trx = assembly.with_name("Microsoft.Testing.Extensions.TrxReport.dll").is_file()
        if facts["platform"].lower() == "true" and reports_trx:
            command = Command.of(*program, "--report-trx", "--results-directory", results, cwd=scratch / "work")
        elif facts["vstest"].lower() == "true":
            options = ["--no-build", "--framework", framework, "--logger", "trx", "--results-directory", str(results)]
            command = dotnet.command("test", project, scratch, *options)
            job.result.filtered |= bool(facts["filter"])
        elif facts["output"].lower() == "exe":
            if not self.project:
                program += self._own_libraries(job, assembly.parent)
            code = job.attempt(Command.of(*program, cwd=scratch / "work"))
            with job.log_path.open("rb") as log:
                log.seek(job.last_command_offset)
                return code, read_tap(line.decode(errors="replace") for line in log)
        else:
            raise ShipwayError(
                f"{project.name} is neither a test project nor a program, so `dotnet test` would run nothing. "
                "Refer to Microsoft.NET.Test.Sdk and a test framework in it, or set its OutputType to Exe."
            )
        code = job.attempt(command)
        return code, [case for path in sorted(results.glob("*.trx")) for case in read_trx(path)]

    def _own_libraries(self, job: Job, output: Path) -> list[Path]:
        paths = sorted(output.glob(f"runtimes/{self.context.spec.platform.rid}/native/*"))
        bundled = job.before[self.made].bundled
        return [path for path in paths if LIBRARY_NAME.fullmatch(path.name) and path.name not in bundled]


def _install(job: Job, identity: Identity, scratch: Path, packages: Path) -> None:
    """Restore the package from the local feed alone.

    NuGet trusts a cached package of the same id and version, and among several feeds takes the first that answers.
    Once it is in `packages`, the tests can keep their own feeds for all else.
    """
    remove(packages / identity.id.lower())
    download = f'<PackageDownload Include="{identity.id}" Version="[{identity.public_version}]" />'
    project = _generate(scratch / "install", {"nuget.config": _ONLY_THE_FEED}, download)
    options: list[str | Path] = ["--configfile", project.with_name("nuget.config"), "--packages", packages]
    job.run(
        Command.of("dotnet", "restore", project, *options, cwd=project.parent),
        {"NUGET_FALLBACK_PACKAGES": ""},
        remedy="NuGet cannot restore the package; see the log.",
    )


def _generate(folder: Path, files: Mapping[str, str], items: str = "") -> Path:
    project = folder / f"shipway-{folder.name}.csproj"
    folder.mkdir()
    for name, text in {**files, project.name: _PROJECT.format(items=items)}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return project
