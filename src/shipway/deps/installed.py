"""Find a dep that is installed on the machine, such as an SDK whose licence forbids a download."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from shipway.deps.base import Dep, leaves_folder
from shipway.errors import ShipwayError
from shipway.project.schema import InvalidSetting
from shipway.system import process
from shipway.system.environment import variable_name
from shipway.system.files import matching
from shipway.system.secrets import without_secrets


class System(Dep, frozen=True, kw_only=True):
    system: str
    """The dep's folder is the one that has this file or glob, such as `include/NvInfer.h`. It is used in place and
    never pinned, so `pick`, `links`, `patches`, `floating` and `from-platform` do not apply."""
    variables: tuple[str, ...] = ()
    """These variables, and after them `<NAME>_ROOT`, may name the folder. If one is set, no place is tried."""
    places: tuple[str, ...] = ()
    """These folders are tried in order. They may hold `~`, `$VARIABLE` and globs, of whose matches the highest number
    comes first."""
    version: str | None = None
    """The version has to be in this series, such as "10", or in this range, such as ">=10.8,<11". By default any will
    do."""
    version_file: str | None = None
    """This file in the folder tells the version. The default is the `system` file."""
    version_command: tuple[str, ...] = ()
    """This command, run in the folder, prints the version in place of a file."""
    version_pattern: str = r"(\d+(?:\.\d+)+)"
    """This regular expression finds the version, and its groups are joined with dots."""
    hint: str | None = None
    """This text says how to install the dep, and is shown when it is not found."""

    def check(self) -> None:
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        for key in ("pick", "links", "patches", "floating", "from_platform"):
            if getattr(self, key):
                raise InvalidSetting(key.replace("_", "-"), "cannot apply to what is used in place. Remove it.")
        if not self.system.strip("./") or leaves_folder(self.system):
            raise InvalidSetting("system", "must be a file within the folder to find. Put the folder in `places`.")
        if any("**" in piece and piece != "**" for piece in self.system.split("/")):
            raise InvalidSetting("system", "has ** within a name. Use a single * there.")
        try:
            SpecifierSet(self._range)
        except InvalidSpecifier:
            raise InvalidSetting("version", 'must be a version or a range, such as "10" or ">=10.8,<11".') from None
        try:
            re.compile(self.version_pattern)
        except re.error as error:
            raise InvalidSetting("version-pattern", f"is not a regular expression: {error}. Correct it.") from None

    @property
    def identity(self) -> str:
        return f"system {self.system} {self.version or ''}".strip()

    @property
    def _range(self) -> str:
        wanted = self.version or ""
        return f"=={wanted.removesuffix('.*')}.*" if wanted[:1].isdigit() else wanted

    def find(self, name: str, roots: Sequence[Path]) -> tuple[Path, str]:
        """Find the dep's folder and version. If one of its variables is set, no other place is tried."""
        variables = [*self.variables, f"{variable_name(name)}_ROOT"]
        chosen = next((variable for variable in variables if os.environ.get(variable)), None)
        problems = []
        for folder in [Path(os.environ[chosen]).absolute()] if chosen else self._usual_places(roots):
            found = next(iter(matching(folder, self.system)), None)
            version = self._read_version(folder, found) if found and self.version else ""
            if found and self._accepts(version):
                return folder, version
            what = f"has version {version or 'unknown'}, not {self.version}" if found else f"has no {self.system}"
            problems.append(f"{f'{chosen} names {folder}, which' if chosen else folder} {what}")
        looked = "; ".join(dict.fromkeys(problems)) or f"it is not in {', '.join(self.places) or 'any known place'}"
        shown = name.removeprefix("cross.")
        hint = f" {self.hint}" if self.hint else ""
        raise ShipwayError(f"{shown} was not found: {looked}. Install it and set {variables[0]} to its folder.{hint}")

    def _usual_places(self, roots: Sequence[Path]) -> Iterator[Path]:
        def natural(path: str) -> list[str]:
            return [piece.zfill(12) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]

        for place, project in itertools.product(self.places, roots):
            matches = glob.glob(os.path.expandvars(os.path.expanduser(place)), root_dir=project)  # noqa: PTH111, PTH207
            yield from (project / path for path in sorted(matches, key=natural, reverse=True))

    def _read_version(self, folder: Path, found: Path) -> str:
        try:
            if self.version_command:
                answer = process.capture(self.version_command, cwd=folder, environment=without_secrets(os.environ))
                text = answer.output + answer.errors
            else:
                path = folder / self.version_file if self.version_file else found
                text = path.read_text(encoding="utf-8", errors="replace")
        except (OSError, process.ProgramMissing):
            return ""
        match = re.search(self.version_pattern, text, re.MULTILINE | re.DOTALL)
        return ".".join(filter(None, match.groups() or [match[0]])) if match else ""

    def _accepts(self, version: str) -> bool:
        from packaging.specifiers import SpecifierSet

        return not self.version or SpecifierSet(self._range).contains(version, prereleases=True)
