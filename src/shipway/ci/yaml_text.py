"""Write YAML with one setting or one step on each line, which no library's emitter does."""

import json
import re
from collections.abc import Iterable, Mapping

MARK = "# Written by `shipway ci`"
HEADER = f"{MARK} from the project's settings. Change those, and run it again."

_NOT_TEXT = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}


def flow(value: object) -> str:
    """Write a value on one line, in YAML's flow style. A table leaves out its keys whose value is None."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items() if item is not None) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(\./|[A-Za-z])[\w./@-]*", value, re.ASCII) and value.lower() not in _NOT_TEXT:
        return value
    return f"'{value}'" if '"' in value and "'" not in value and value.isprintable() else json.dumps(value)


def entries(table: Mapping[str, object]) -> list[str]:
    """Write a line for each key whose value is not None."""
    return [f"{flow(key)}: {_block(value)}" for key, value in table.items() if value is not None]


def item(table: Mapping[str, object]) -> list[str]:
    """Write a table as a member of a list, with a line for each key."""
    first, *rest = entries(table)
    return [f"- {first}", *indented(rest)]


def nested(key: str, lines: Iterable[str]) -> list[str]:
    return [f"{key}:", *indented(lines)]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def document(lines: Iterable[str]) -> str:
    return "\n".join([HEADER, *lines, ""])


def _block(value: object) -> str:
    """Write a value that stands outside brackets, where a command or an expression mostly needs no quotes."""
    if not isinstance(value, str) or " " not in value or not value.isprintable():
        return flow(value)
    return value if re.match(r"[A-Za-z$]", value) and not re.search(r": | #|[: ]$", value) else flow(value)
