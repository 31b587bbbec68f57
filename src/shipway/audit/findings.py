"""What the audit has to say about one file."""

from dataclasses import dataclass

from shipway.system.text import printable


@dataclass(frozen=True)
class Finding:
    file: str
    """The file's path in the artifact, or the artifact's name for a finding about all of it."""
    rule: str
    problem: str
    fix: str

    def __str__(self) -> str:
        return printable(f"{self.file} [{self.rule}]: {self.problem}. {self.fix}")
