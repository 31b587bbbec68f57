"""What Shipway asks of a compiler cache."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shipway.errors import ShipwayError
from shipway.formats.report import CacheUse


class Unusable(ShipwayError):
    """The tool cannot be used, so the build goes on without the cache."""


@dataclass(kw_only=True)
class Tool(ABC):
    """One session of a compiler cache, from `start` to `finish`."""

    program: str
    environment: Mapping[str, str]
    """The tool's environment, which includes the stores' credentials."""
    project: Path
    folder: Path
    """The session's temporary folder. Only its user can read it, and it is removed afterwards."""
    local_store: Path
    read_only: bool
    remote_failed: bool = False
    warnings: list[str] = field(default_factory=list)

    @abstractmethod
    def start(self) -> dict[str, str]:
        """Set the tool up, and return the variables with which to call the program."""

    @abstractmethod
    def finish(self) -> CacheUse:
        """Stop what `start` started, and return the session's hits and misses."""
