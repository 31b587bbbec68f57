"""Give each step of a run a key that is the same in every checkout, and that needs no build to work out.

The result of a build or a test has no hash that holds elsewhere. So such a step counts by its own key, and its inputs
count as those of the steps after it.
"""

import functools
import re
from collections.abc import Mapping, Sequence

from shipway.engine.graph import with_needs
from shipway.engine.machine import machine_facts
from shipway.engine.roots import Roots
from shipway.engine.step import Step
from shipway.system.hashes import digest_of

# Each login has another path for these, and a step can only connect to it.
_SOCKETS = ("the variable SSH_AUTH_SOCK", "the variable DBUS_SESSION_BUS_ADDRESS")


class Lineage:
    def __init__(self, steps: Sequence[Step], roots: Roots, *, any_processor: bool) -> None:
        """`any_processor` says that the target's code does not depend on the processor that builds it."""
        self.steps = {step.name: step for step in steps}
        self._roots, self._any_processor = roots, any_processor
        self._own: dict[str, dict[str, str]] = {}
        self._parts: dict[str, dict[str, str]] = {}

    def note(self, step: Step, key: Mapping[str, str]) -> None:
        """Take a step's key in this checkout. The steps that it needs have been noted."""
        parts = {self._roots.shorten(name): digest for name, digest in key.items() if name not in _SOCKETS}
        results = {f"the result of {need}": self.key_of(need) for need in self.by_lineage(step)}
        parts = {name: digest for name, digest in parts.items() if name not in results}
        # Those keys stand for these parts, which are here only so that a miss can be explained.
        for need in self.by_lineage(step):
            theirs = ((name, digest) for name, digest in self._own.get(need, {}).items() if parts.get(name) != digest)
            results = {f"{name} (in {need})": digest for name, digest in theirs} | results
        self._own[step.name] = parts
        self._parts[step.name] = parts | results | {"its setting `always`": str(step.always)}

    def key_of(self, name: str) -> str:
        return digest_of(name, sorted(self._parts.get(name, {}).items()))

    def parts(self, name: str) -> dict[str, str]:
        """The parts of the key under which the step's results are kept."""
        return self.machine | self._parts[name]

    def first_changed(self, keys: Mapping[str, str]) -> str | None:
        return next((name for name, key in keys.items() if self.key_of(name) != key), None)

    def by_lineage(self, step: Step) -> list[str]:
        """The steps that it needs and that count by their keys and inputs."""
        return [need for need in step.needs if not self.steps[need].hands_on_content]

    def ancestors(self, step: Step) -> list[str]:
        return [each.name for each in with_needs(list(self.steps.values()), step.needs)]

    @functools.cached_property
    def machine(self) -> dict[str, str]:
        """The parts of every key that stand for this machine."""
        facts = machine_facts(any_processor=self._any_processor)
        # Many scripts work only where a path has no space, quote or accent.
        odd = {each for path in self._roots.places.values() for each in re.findall(r"(?a)[^\w/\\:.-]", str(path))}
        facts = facts | {"the use of spaces and other special characters in paths": "".join(sorted(odd))}
        return {name: digest_of(fact) for name, fact in facts.items()}
