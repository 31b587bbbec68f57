"""Quote arguments for a Windows batch file, since cmd.exe parses them differently from other programs."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from shipway.errors import ShipwayError

_NEEDS_NO_QUOTES = re.compile(r"[\w#$*+./:?@\\-]+")
# cmd has these without their being in the environment.
_BUILT_IN = ("CD", "DATE", "TIME", "RANDOM", "ERRORLEVEL", "CMDEXTVERSION", "CMDCMDLINE", "PROMPT")


def is_batch(name: str) -> bool:
    return name.lower().endswith((".bat", ".cmd"))


def interpreter() -> str:
    return str(Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe"))


def words(arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    """The arguments as they follow a batch file's name. Those that cmd would alter are refused."""
    known = {*map(str.upper, environment), *_BUILT_IN}
    for argument in arguments:
        if "\n" in argument or "\r" in argument:
            raise ShipwayError("An argument for a batch file has a line break, where cmd would cut it. Take that out.")
    text = " ".join(map(_quoted, arguments))
    for name in re.findall(r"%(?=([^%:]+)(?::[^%]*)?%)", text):
        if name.upper() in known:
            raise ShipwayError(
                f"A batch file's path or argument holds %{name}%, which cmd would replace. "
                "Write the value itself, or rename the folder."
            )
    return text


def command_line(arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    """Build the cmd.exe command line for a batch file. With the default quoting, the argument `a&b` would run `b`."""
    line = words([str(PureWindowsPath(arguments[0])), *arguments[1:]], environment)
    return f'"{interpreter()}" /d /v:off /s /c "{line}"'


def _quoted(argument: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(argument):
        return argument
    # To the program that gets the batch file's %*, a backslash before a quote is an escape.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'
