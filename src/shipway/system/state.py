"""Small records that only save work: a damaged or outdated one reads as absent."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from shipway.system.files import write_atomically

T = TypeVar("T")


def load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def save(path: Path, record: object) -> None:
    # The standard library's encoder is used because it can escape file names that are not valid Unicode.
    write_atomically(path, json.dumps(msgspec.to_builtins(record)).encode())
