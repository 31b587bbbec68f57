"""report.json: what a run did, and what that proves about each artifact."""

import codecs
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from shipway.errors import UsageError
from shipway.formats.inventory import Inventory, Part, Tool
from shipway.project.lock import Pin
from shipway.system.files import write_atomically

FORMAT = 1

T = TypeVar("T")

Status = Literal["passed", "cached", "failed", "blocked", "not-run"]
SUCCESSFUL: tuple[Status, ...] = ("passed", "cached")


class Counts(msgspec.Struct, frozen=True):
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        parts = [f"{self.passed} passed"]
        parts += [f"{count} {word}" for count, word in ((self.failed, "failed"), (self.skipped, "skipped")) if count]
        return ", ".join(parts)


class CacheUse(msgspec.Struct, frozen=True, kw_only=True):
    """What the compiler cache did in one run."""

    tool: str
    hits: int = 0
    misses: int = 0
    uncacheable: int = 0
    hit_rate: float | None = None
    read_only: bool = False
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        rate = f"{self.hits} of {self.hits + self.misses} hit ({self.hit_rate or 0:.0%})"
        parts = [self.tool, rate if self.hit_rate is not None else "nothing was looked up"]
        if self.uncacheable:
            parts.append(f"{self.uncacheable} uncacheable")
        if self.read_only:
            parts.append("remote stores read-only")
        return ", ".join(parts)


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    """Where and when a step ran whose result was restored."""

    machine: str
    time: str
    """In UTC, as in 2026-05-01T09:30:00Z."""

    def __str__(self) -> str:
        return f"{self.machine} at {self.time}"


class StepReport(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    status: Status
    started: float = 0.0
    """Seconds after the run began."""
    seconds: float = 0.0
    reason: str | None = None
    log: str | None = None
    tests: Counts | None = None
    spared: Literal["restored", "not needed"] | None = None
    """Why a `cached` step did not run although it was out of date in this checkout."""
    saved: float = 0.0
    """The seconds that a restored step took where it ran, with the build that it spares."""
    restored: Provenance | None = None

    @property
    def outcome(self) -> str:
        """What to call its status."""
        return self.spared or self.status


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    step: str
    status: Status
    """The outcome, which is never `cached`: a skipped step stands for the run in which it passed on the same bytes."""
    runner: str
    host: str
    filtered: bool = False
    """Whether a variable such as GTEST_FILTER narrowed the tests."""
    restored: Provenance | None = None
    """Where the test really ran, if its verdict was restored."""


class Artifact(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    kind: str
    sha256: str
    tested: bool
    evidence: tuple[Evidence, ...]
    step: str = ""
    """The step that made it."""
    package: str = ""
    required: tuple[str, ...] = ()
    """The test steps that have to pass for it to be tested."""
    audit: str = "not-run"
    bundled: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    inventory: Inventory | None = None
    skipped_rules: tuple[str, ...] = ()
    """The rules that `audit.skip` waives for it."""

    def __post_init__(self) -> None:
        # The first reports of format 1 have the package only in the step's name, package:NAME or package:NAME:VARIANT.
        if not self.package and ":" in self.step:
            msgspec.structs.force_setattr(self, "package", self.step.split(":")[1])


class Report(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    target: str
    preset: str | None
    platform: str
    status: Literal["passed", "failed"]
    version: str
    commit: str | None
    dirty: bool
    options: str = ""
    """A hash of the --set, --define and compiler variables with which it was built."""
    overrides: tuple[str, ...]
    """The deps and models that a local folder stood in for."""
    clean_copy: bool = False
    """Whether it ran in a private copy of the sources, with empty build folders."""
    sources: str | None = None
    """The hash of the sources in that private copy."""
    unlocked: tuple[str, ...] = ()
    """The dependencies that the run had to pin itself, because the lock did not."""
    packages: tuple[str, ...] = ()
    """Every step of the target that makes an artifact, whether or not it ran."""
    left_out: str | None = None
    """What this build lacks that the target's real artifacts have."""
    floating: tuple[Pin, ...] = ()
    """What the floating deps resolved to, written as the lock's pins."""
    fetched: tuple[Pin, ...] = ()
    """What FetchContent and CPM brought into its builds."""
    cpu: str | None = None
    """The oldest processor that its artifacts are for."""
    tools: tuple[Tool, ...] = ()
    unobserved: dict[str, str] = {}
    """The steps that run every time since nothing proves what they read, each with the reason."""
    compiler_cache: CacheUse | None = None
    steps: tuple[StepReport, ...]
    artifacts: tuple[Artifact, ...]


def is_tested(required: set[str], evidence: tuple[Evidence, ...]) -> bool:
    """Whether every required test step has passed unfiltered, and none has failed anywhere."""
    passed = {each.step for each in evidence if each.status == "passed" and not each.filtered}
    return bool(required) and required <= passed and all(each.status != "failed" for each in evidence)


def has_failed(audit: str, evidence: tuple[Evidence, ...]) -> bool:
    return audit == "failed" or any(each.status in ("failed", "blocked") for each in evidence)


def verdict(tested: bool, audit: str, evidence: tuple[Evidence, ...]) -> str:
    """What to call an artifact."""
    return "failed" if has_failed(audit, evidence) else "tested" if tested else "not tested"


def read_versioned(path: Path, kind: type[T], newest: int) -> T:
    return decode_versioned(path.read_bytes(), str(path), kind, newest)


def decode_versioned(content: bytes, path: str, kind: type[T], newest: int) -> T:
    try:
        document = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8))
        found = document.get("format") if isinstance(document, dict) else None
        if isinstance(found, int) and found > newest:
            raise UsageError(f"{path} has format {found}, and this Shipway reads up to {newest}. Upgrade Shipway.")
        if found != newest:
            raise ValueError("it has no valid format number")
        return msgspec.convert(document, kind)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {error}. Copy it again from where it was made.") from None


def indented_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def write_report(report: Report, path: Path) -> None:
    write_atomically(path, indented_json(report))
