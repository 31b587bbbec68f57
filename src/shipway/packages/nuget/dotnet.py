"""Run the .NET SDK on a project, so that it writes only to a scratch folder and leaves nothing running."""

import os
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError, UsageError
from shipway.packages.base import PackageContext
from shipway.system import process
from shipway.system.text import listed

RULES = Path(__file__).with_name("msbuild")
"""The MSBuild files that are imported into the user's projects."""

_PROJECT_SUFFIXES = (".csproj", ".fsproj", ".vbproj")
_INHERITED = ("global.json", "nuget.config", "directory.build.", "directory.packages.props", ".editorconfig")
_VARIABLES = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "TESTINGPLATFORM_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_ADD_GLOBAL_TOOLS_TO_PATH": "false",
    "DOTNET_NOLOGO": "1",
    # Each of these would leave a server or a node behind.
    "DOTNET_CLI_USE_MSBUILD_SERVER": "0",
    "MSBUILDUSESERVER": "0",
    "MSBUILDDISABLENODEREUSE": "1",
    "UseSharedCompilation": "false",
    "UseRazorBuildServer": "false",
}
# MSBuild takes every variable for a property. vcvars sets the first, which would tie the assembly to one processor.
_MISTAKEN_FOR_PROPERTIES = ("PLATFORM", "VERSION", "OUTDIR", "TARGETNAME")


def find_project(root: Path, path: str, key: str) -> Path:
    """Find the one .NET project at `path`, a project file or its folder. `key` is the setting that gave it."""
    place = root / path
    found = projects_at(place)
    if not found:
        raise UsageError(f"{key} is {path}, which has no .csproj, .fsproj or .vbproj. Name the project or its folder.")
    if len(found) > 1:
        raise UsageError(f"{key} is {path}, which has {listed([each.name for each in found])}. Name one of them.")
    return Path(os.path.normpath(found[0]))


def projects_at(place: Path) -> list[Path]:
    paths = sorted(place.iterdir()) if place.is_dir() else [place]
    return [path for path in paths if path.suffix in _PROJECT_SUFFIXES and path.is_file()]


def inherited_files(project: Path, root: Path) -> list[Path]:
    """List the files that the SDK reads from the folders above a project, which narrow `inputs` would miss."""
    folders = [folder for folder in project.parents if folder.is_relative_to(root)]
    return sorted(path for folder in folders for path in folder.iterdir() if path.name.lower().startswith(_INHERITED))


def command(verb: str, project: Path, scratch: Path, *options: str | Path) -> Command:
    """Return a `dotnet` command that imports what `write_rules` wrote, and runs where the global.json applies."""
    rules = _literal(scratch / "shipway.targets")
    return Command.of(
        "dotnet",
        verb,
        project,
        "--configuration",
        "Release",
        f"-p:ArtifactsPath={_literal(scratch / 'build')}",
        f"-p:CustomAfterMicrosoftCommonTargets={rules}",
        f"-p:CustomAfterMicrosoftCommonCrossTargetingTargets={rules}",
        "-p:GeneratePackageOnBuild=false",
        *options,
        cwd=project.parent,
    )


def write_rules(scratch: Path, rules: str, properties: Mapping[str, str | Path]) -> None:
    """Write an MSBuild file into `scratch` that sets the properties and imports one of the `RULES`."""
    lines = "".join(f"    <{name}>{escape(_literal(value))}</{name}>\n" for name, value in properties.items())
    imported = escape(_literal(RULES / rules))
    text = f'<Project>\n  <PropertyGroup>\n{lines}  </PropertyGroup>\n  <Import Project="{imported}" />\n</Project>\n'
    (scratch / "shipway.targets").write_text(text, encoding="utf-8")


def restore_options(context: PackageContext, scratch: Path) -> list[str]:
    """Return the restore options. Offline, an empty folder replaces the feeds, so only cached packages are used."""
    if not context.fetcher.offline:
        return []
    (scratch / "no-feed").mkdir(exist_ok=True)
    return [f"-p:RestoreSources={_literal(scratch / 'no-feed')}", "-p:NuGetAudit=false"]


def enter(job: Job) -> None:
    """Prepare the job's environment for `dotnet`, also where a command of the project's starts it."""
    for name in [name for name in job.environment if name.upper() in _MISTAKEN_FOR_PROPERTIES]:
        del job.environment[name]
    job.environment |= _VARIABLES


def require_sdk(job: Job, context: PackageContext) -> None:
    if not process.find_program("dotnet", job.environment, context.spec.root):
        raise ShipwayError(
            "The .NET SDK was not found. Install version 8 or later, "
            f'or name a dep such as {{ conda = "dotnet-sdk 10.*", host = true }} in {context.key}.deps.'
        )


def _literal(value: str | Path) -> str:
    """Escape a value, so that MSBuild sees no list, glob or expression in it."""
    return re.sub(r"[%$@';,?*]", lambda found: f"%{ord(found[0]):02X}", str(value))
