"""What is kept of one run of a step."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import zstandard

from shipway.formats.report import Provenance
from shipway.system.files import is_link

_MOST_BYTES = 1 << 30
HINT_LENGTH = 4
"""How much of each part's hash is kept: enough to tell which part differs, too little to guess a variable's value."""


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    hints: dict[str, str]
    """The start of the hash of each part of the key."""
    places: dict[str, str]
    """Where the roots were."""
    tied: list[str]
    """The roots whose paths are in the outputs, so that these are right only in the same place."""
    inputs: dict[str, str]
    """The state of each input of the step, and of the steps in `earlier`."""
    earlier: dict[str, str]
    """The key of each earlier step that counts by its key and its inputs."""
    seconds: dict[str, float]
    """How long the step and those took."""
    provenance: Provenance
    result: str
    """The step's `Result`, as JSON."""
    outputs: list[list[str]]
    """For each output folder, the hashes of the pieces of its archive."""
    modes: dict[str, int]
    """The permissions that are not the usual ones, by the output's index and the path within it."""
    notes: list[str]
    """The same for its log, its JUnit file and its records."""

    def encoded(self) -> bytes:
        return zstandard.compress(json.dumps(msgspec.to_builtins(self)).encode())

    @classmethod
    def decoded(cls, content: bytes) -> "Entry":
        """Raises ValueError if the content is no entry."""
        try:
            if not 0 < zstandard.frame_content_size(content) <= _MOST_BYTES:
                raise ValueError("it has an impossible size")
            return msgspec.convert(json.loads(zstandard.decompress(content)), cls)
        except (zstandard.ZstdError, RecursionError) as error:
            raise ValueError(error) from None


def modes_in(outputs: Sequence[Path]) -> Iterator[tuple[str, Path, int]]:
    """Yield each file and folder's name in `Entry.modes`, its path, and its usual permissions."""
    for index, output in enumerate(outputs):
        for folder, folders, files in os.walk(output):
            for path in (Path(folder, name) for name in (*folders, *files)):
                if not is_link(path):
                    yield f"{index}/{path.relative_to(output).as_posix()}", path, 0o755 if path.is_dir() else 0o644
