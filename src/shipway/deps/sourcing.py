"""Source a script in this host's shell, and report how it changed the environment."""

import json
import os
import re
import secrets
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.variables import is_search_path
from shipway.errors import ShipwayError
from shipway.system import process
from shipway.system.environment import Exports
from shipway.system.processes import batch
from shipway.system.text import printable

_BOOKKEEPING = re.compile(r"PS1|PROMPT|(OLD)?PWD|SHLVL|_|=.*|__SHIPWAY_\w+")
_MSVC_LISTS = ("INCLUDE", "EXTERNAL_INCLUDE", "LIB")
_ESSENTIAL = re.compile(
    r"HOME|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|TE?MP|(COMMON)?PROGRAM(FILES(\(X86\))?|W6432|DATA)"
    r"|PROCESSOR_ARCHITECTURE|USERPROFILE|(LOCAL)?APPDATA"
)
_SHOWN_LINES = 15

# `set` and `env` lose line breaks or characters outside the code page, and on macOS `env` never sees DYLD_*.
# Python sets LC_CTYPE for itself in the C locale, so a POSIX shell passes the real one.
_LISTER = (
    "import json, os, sys; found = dict(os.environ); "
    "found.update(zip(['LC_CTYPE'], sys.argv[2:])); print(); print(sys.argv[1], json.dumps(found))"
)
# A variable carries the path, since cmd reads a file in the console's code page.
_CMD = """@if not "%errorlevel%"=="0" exit %errorlevel%
@"%__SHIPWAY_PYTHON%" -I -S -c "{lister}" {mark}
"""
# The redirection is undone afterwards, so that a script's `exec >file` does not send the listing there.
_SH = """{list}
. {script} >&2
__SHIPWAY_CODE=$?
[ "$__SHIPWAY_CODE" = 0 ] || exit "$__SHIPWAY_CODE"
{list}
"""


@dataclass(frozen=True)
class Sourced:
    before: dict[str, str]
    after: dict[str, str]
    output: str
    """The last lines that the script printed, without the values of any assignments that a trace showed."""


def bare_environment() -> dict[str, str]:
    """Return a minimal environment, for a script whose result is cached and must hold nothing of this run."""
    kept = {name: value for name, value in os.environ.items() if _ESSENTIAL.fullmatch(name)}
    if os.name != "nt":
        return kept | {"PATH": "/usr/bin:/bin"}
    folders = ("System32", ".", "System32/Wbem", "System32/WindowsPowerShell/v1.0")
    return kept | {"PATH": os.pathsep.join(str(Path(kept["SYSTEMROOT"], folder)) for folder in folders)}


def source(
    script: Path, arguments: Sequence[str], *, cwd: Path, environment: Mapping[str, str], name: str, remedy: str
) -> Sourced:
    """Source a script, and return the environment before and after it. No value is written to any file.

    `name` and `remedy` go into the error if the script fails.
    """
    mark, printed = f"environment-{secrets.token_hex(8)}", bytearray()
    if os.name == "nt":
        with tempfile.TemporaryDirectory() as folder:
            lister = Path(folder, "list.bat")
            lister.write_text(_CMD.format(lister=_LISTER, mark=mark), encoding="ascii")
            # One command line, because `call` in a file would double carets and drop percent signs.
            carriers = {
                "__SHIPWAY_PYTHON": sys.executable,
                "__SHIPWAY_LIST": batch.words([str(lister)], environment),
                "__SHIPWAY_SCRIPT": batch.words([str(script), *arguments], environment),
            }
            line = "%__SHIPWAY_LIST%&%__SHIPWAY_SCRIPT%&%__SHIPWAY_LIST%"
            command = [batch.interpreter(), "/d", "/q", "/v:off", "/c", line]
            code = process.run(command, cwd=cwd, environment={**environment, **carriers}, output=printed.extend)
    else:
        listing = shlex.join([sys.executable, "-I", "-S", "-c", _LISTER, mark]) + ' "${LC_CTYPE-}"'
        # Most SDKs' scripts find their own folder through BASH_SOURCE.
        shell = process.find_program("bash", environment, cwd) or "/bin/sh"
        command = [shell, "-c", _SH.format(list=listing, script=shlex.quote(str(script))), shell, *arguments]
        code = process.run(command, cwd=cwd, environment=environment, output=printed.extend)
    lines = printed.decode(errors="replace").split("\n")
    listings = [json.JSONDecoder().raw_decode(line[len(mark) + 1 :])[0] for line in lines if line.startswith(mark)]
    said = [re.sub(r"(\b\w+=).*", r"\1***", line.rstrip()) for line in lines if line.strip() and mark not in line]
    output = printable("\n".join(said[-_SHOWN_LINES:]))
    if code:
        raise ShipwayError(f"{name} failed with code {code}. {remedy}\n{output}".strip())
    if len(listings) != 2:
        leave = "exit /b" if os.name == "nt" else "return"
        raise ShipwayError(
            f"{name} ended its shell, and with it all that it had set. Have it leave with `{leave}`.\n{output}".strip()
        )
    return Sourced(listings[0], listings[1], output)


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> Exports:
    """Return the difference as exports. An addition to a list stays one, so that it combines with those of deps."""
    exports = Exports(variables={}, paths={}, endings={}, removed=[])
    for name in sorted({*before, *after}):
        old, new = before.get(name), after.get(name)
        if old == new or _BOOKKEEPING.fullmatch(name):
            continue
        if new is None:
            exports.removed.append(name)
        elif is_search_path(name) or (os.name == "nt" and name in _MSVC_LISTS):
            had, has = (os.pathsep.join(filter(None, value.split(os.pathsep))) for value in (old or "", new))
            front, ending = _around(had, has, os.pathsep) or (has, "")
            if front:
                exports.paths[name] = front.split(os.pathsep)
            if ending:
                exports.endings[name] = ending
        elif name.endswith("FLAGS") and old and (added := _around(old, new, " ")):
            front, ending = added
            if front:
                exports.variables[name] = front
            if ending:
                exports.endings[name] = ending
        else:
            # Flags are otherwise put in front of those that are there.
            if old and name.endswith("FLAGS"):
                exports.removed.append(name)
            exports.variables[name] = new
    return exports


def _around(old: str, new: str, separator: str) -> tuple[str, str] | None:
    """Return the parts of `new` before and after `old`, if it holds `old`. The second keeps its separator."""
    at = f"{separator}{new}{separator}".rfind(f"{separator}{old}{separator}")
    return (new[: max(at - 1, 0)], new[at + len(old) :]) if old and at >= 0 else None
