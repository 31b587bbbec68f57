"""What is learnt about one run of a step: what it used, or why that is not known."""

from dataclasses import dataclass, field

from shipway.engine.observing.traces import Ending, Observer
from shipway.system import access


@dataclass
class Observation:
    obstacle: str | None
    """Why its commands are not to be observed."""
    gap: str | None = None
    """Why some of what it read is unknown."""
    accesses: dict[str, int] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """Inputs that the step has judged itself, with their states."""
    writes: set[str] = field(default_factory=set)
    """The files that the step is known to have written, besides those in `accesses`."""
    was_observed: bool = False
    was_interrupted: bool = False
    lost_rights: bool = False

    def add_ending(self, ending: Ending) -> None:
        self.was_observed = True
        self.gap = self.gap or ending.gap
        self.was_interrupted |= ending.was_interrupted
        self.lost_rights |= ending.lost_rights

    def add_traces(self, observer: Observer) -> None:
        for trace in observer.traces():
            self.gap = self.gap or trace.blind or None
            for path, use in trace.accesses.items():
                access.add(self.accesses, path, use)
        observer.report.unlink(missing_ok=True)
