"""What is kept of one run of a step."""

import json

import msgspec
import zstandard

from shipway.formats.report import Provenance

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
