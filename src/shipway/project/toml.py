"""Read the user's text and TOML files: UTF-8, or UTF-16 with a byte order mark as Windows PowerShell writes it."""

import tomllib
from pathlib import Path
from typing import Any

import webencodings  # type: ignore[import-untyped]

from shipway.errors import UsageError

MAX_TEXT_BYTES = 32 << 20


def read_text(path: Path) -> str:
    return read_with_encoding(path)[0]


def read_with_encoding(path: Path) -> tuple[str, str]:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise UsageError(f"{path.name} is larger than {MAX_TEXT_BYTES >> 20} MiB. Check that it is the right file.")
    try:
        text, encoding = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path.name}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{path.name}: line {line} has a NUL character, which text does not. Save the file as UTF-8.")
    return text, encoding.name


def read_toml(path: Path, remedy: str = "Correct that line.") -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path) + "\n")
    except ValueError as error:  # A number of thousands of digits is not a TOMLDecodeError.
        raise UsageError(f"{path.name} is not valid TOML: {error}. {remedy}") from None
    except RecursionError:
        raise UsageError(f"{path.name} nests its values too deeply to read. Flatten them.") from None
