"""Find an installed Visual Studio with vswhere."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shipway.engine.job import Job
from shipway.errors import ShipwayError
from shipway.system.process import find_program

_QUERY = ("-products", "*", "-prerelease", "-format", "json", "-utf8")


class _Instance(msgspec.Struct, rename="camel"):
    installation_path: str
    installation_version: str
    is_prerelease: bool = False


@dataclass(frozen=True)
class VisualStudio:
    folder: Path
    version: str

    @property
    def vcvarsall(self) -> Path:
        return self.folder / "VC/Auxiliary/Build/vcvarsall.bat"

    def toolsets(self, host: str, target: str) -> list[str]:
        """The versions of MSVC that run on `host` and compile for `target`, the newest first."""
        compilers = (self.folder / "VC/Tools/MSVC").glob(f"*/bin/Host{host}/{target}/cl.exe")
        return sorted((path.parents[3].name for path in compilers), key=_numbers, reverse=True)


def installations(job: Job) -> list[VisualStudio]:
    """The installations with C++ tools, Build Tools included: the newest first, and previews last.

    vswhere is not asked for a component, because each older toolset is a component of another name.
    """
    programs = job.environment.get("PROGRAMFILES(X86)") or job.environment.get("PROGRAMFILES", "")
    fixed = Path(programs, "Microsoft Visual Studio/Installer/vswhere.exe")
    vswhere = str(fixed) if fixed.is_file() else find_program("vswhere", job.environment, job.folder)
    if not vswhere:
        return []
    answer = job.ask(vswhere, *_QUERY, cwd=job.folder)
    try:
        instances = msgspec.json.decode(answer.output.lstrip("\ufeff"), type=list[_Instance])
    except (msgspec.DecodeError, UnicodeError):
        instances = None
    if answer.code or instances is None:
        raise ShipwayError(
            f"{vswhere} gave no list of installations (code {answer.code}). Update the Visual Studio Installer."
        )
    instances.sort(key=lambda each: (not each.is_prerelease, _numbers(each.installation_version)), reverse=True)
    found = [VisualStudio(Path(each.installation_path), each.installation_version) for each in instances]
    return [each for each in found if each.vcvarsall.is_file()]


def windows_sdks(folder: str | None) -> list[str]:
    """The versions in a Windows Kits folder, of which vcvarsall takes the newest."""
    try:
        return sorted(os.listdir(Path(folder, "Include"))) if folder else []  # noqa: PTH208
    except OSError:
        return []


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
