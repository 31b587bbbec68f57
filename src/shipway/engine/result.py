"""What a step leaves for the steps after it, and for the report."""

import msgspec

from shipway.formats.compiled import Compiled
from shipway.formats.inventory import Inventory, Part, Tool
from shipway.formats.report import CacheUse, Counts, Provenance
from shipway.project.lock import Pin
from shipway.system.environment import Exports


class Result(msgspec.Struct):
    digest: str = ""
    """A hash of all that the step hands on. The engine derives it, and the key of each later step holds it."""
    content: str = ""
    """Identifies what the step provides outside its outputs, such as the pin of a dep or the hash of a compiler."""
    values: dict[str, str] = {}
    exports: Exports = Exports()
    tests: Counts | None = None
    runner: str = "native"
    filtered: bool = False
    """Whether a filter kept some tests from running."""
    artifacts: dict[str, str] = {}
    """The SHA-256 of each artifact, by its path in the project."""
    remark: str | None = None
    """A message for the user, shown even though the step succeeded."""
    kinds: dict[str, str] = {}
    """The kind of each artifact that is not of its package's kind, such as a signature, by path."""
    declined: bool = False
    """A packaging step found that its artifact should not be made, and says why in its remark."""
    bundled: list[str] = []
    """The libraries in the artifact that are not the project's own."""
    provided: list[str] | None = None
    """The libraries of the wheels that a wheel requires, by path below site-packages."""
    parts: list[Part] = []
    unlicensed: list[str] = []
    """The libraries in the artifact for which no licence text was found."""
    compiled: list[Compiled] = []
    tools: list[Tool] = []
    inventory: Inventory | None = None
    skipped_rules: list[str] = []
    includes: list[str] = []
    """The earlier steps whose share of the install tree this step's share holds."""
    sources: list[str] = []
    """What a dep was asked for, as the lock names it."""
    floating: list[Pin] = []
    fetched: list[Pin] = []
    """What its CMake code had FetchContent bring."""
    compiler_cache: CacheUse | None = None
    unobserved: str | None = None
    """Why nothing proves what the step read, so that it has to run every time."""
    restored: Provenance | None = None
    """Where the step ran, if not in this checkout."""
    is_deferred: bool = False
    """The step is out of date, and waits until a later one needs its files."""
    idle: bool = False
    """A fetch or a setup found everything in the cache."""
