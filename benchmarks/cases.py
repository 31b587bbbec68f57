"""The cases. In each round every contender takes its turn, so that a slow minute slows them all."""

import json
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import projects
from benchmarks.timing import Samples
from benchmarks.tools import PYTHONS

PLAIN, COLD, SAME = "cold build, no compiler cache", "cold build, empty compiler cache", "nothing changed"
CORE, TEST, CLONE = "one core file edited", "one Python test edited", "fresh clone, warm compiler cache"
EMBEDLET, EMBEDLET_COLD = "nothing changed, embedlet", "cold build, embedlet (one run)"
LISTING, FIRST_LISTING = "`nox -l`, 100 presets", "`nox -l`, 100 presets, first run"
FILES, FILES_FIRST, FILES_EDITED = (f"100,000 files, {what}" for what in ("nothing changed", "first run", "one edited"))
OPENS, OPENS_SAME = (f"a step opens 100,000 files, {what}" for what in ("first run", "nothing changed"))

SHIPWAY, BASELINE, TUNED, EMPTY, GIT = "Shipway", "baseline", "tuned script", "empty nox", "git status"
CONTENDERS = {
    SHIPWAY: ("nox", "-s", "main"),
    BASELINE: ("pipelines/baseline.sh",),
    TUNED: ("pipelines/tuned.sh",),
    "cmake --workflow": ("cmake", "--workflow", "--preset", "wheels"),
    "pixi": ("pixi", "run", "test"),
}

_SHORT_RUNS = 5
"""In each round, of what takes less than a second."""


@dataclass(frozen=True)
class Bench:
    samples: Samples
    folder: Path
    rounds: int
    contenders: Collection[str]

    def pipeline(self) -> None:
        origin = projects.workload(self.folder / "origin")
        self.samples.run(("shipway", "lock"), origin)
        projects.commit(origin)
        for who in self.contenders:
            if who != BASELINE:  # Fills the compiler cache of the fresh clones, and Shipway's downloads.
                root = projects.clone(origin, self.folder / f"warm {who}".replace(" ", "-"))
                self.samples.run(CONTENDERS[who], root, **self._caching(who, root, "warm"))
        for number in range(self.rounds):
            for index, who in enumerate(self.contenders):
                self._turn(who, origin, f"round-{number}-{index}")

    def _turn(self, who: str, origin: Path, name: str) -> None:
        take, command, root = self.samples.take, CONTENDERS[who], projects.clone(origin, self.folder / name)
        # Shipway goes on with its compiler cache, and the others without.
        variables = self._caching(who, root, name) if who == SHIPWAY else self._offline
        take(COLD if who == SHIPWAY else PLAIN, who, command, root, **variables)
        other = projects.clone(origin, self.folder / f"{name}-other")
        if who == SHIPWAY:
            take(PLAIN, who, (*command, "--", "--set", "compiler-cache=none"), other)
        elif who == TUNED:
            take(COLD, who, command, other, **self._caching(who, other, name))
        _expect(who, root, lambda step: True)
        if len(wheels := [*root.glob("out/*/*.whl"), *root.glob(".shipway/*/artifacts/*/*.whl")]) != len(PYTHONS):
            sys.exit(f"{who} made {len(wheels)} wheels in {root}, not {len(PYTHONS)}.")
        if who == SHIPWAY:
            self._beside_empty_nox(SAME, command, root, **variables)
        else:
            take(SAME, who, command, root, **variables)
        _expect(who, root, lambda step: False)
        if who == BASELINE:  # It does the same work after any edit.
            return
        _append(root / "src/part_2.cpp", "int edited() { return 2; }\n")
        take(CORE, who, command, root, **variables)
        _expect(who, root, lambda step: None if step == "configure" else True)
        _append(root / "python/tests/test_work.py", "\n\ndef test_none():\n    assert work.digits(0) == 0\n")
        take(TEST, who, command, root, **variables)
        _expect(who, root, lambda step: step.startswith("test:python"))
        root = projects.clone(origin, self.folder / f"{name}-clone")
        take(CLONE, who, command, root, **self._caching(who, root, "warm"))
        _expect(who, root, lambda step: True)

    def listing(self) -> None:
        root = projects.with_presets(self.folder / "presets", 100)
        self.samples.run(("nox", "-l"), root)
        if self.samples.log.read_text().count("preset_") != 100:
            sys.exit(f"nox does not list 100 sessions in {root}.")
        for _ in range(self.rounds):
            shutil.rmtree(root / ".nox")
            self.samples.take(FIRST_LISTING, SHIPWAY, ("nox", "-l"), root)
            self._beside_empty_nox(LISTING, ("nox", "-l"), root)

    def files(self) -> None:
        root, command = projects.commit(projects.with_files(self.folder / "files", 100_000)), CONTENDERS[SHIPWAY]
        self.samples.run(("git", "status"), root)  # The first one settles git's index.
        for _ in range(self.rounds):
            for made in (".shipway", "build"):
                shutil.rmtree(root / made, ignore_errors=True)
            self.samples.take(FILES_FIRST, SHIPWAY, command, root)
            for _ in range(_SHORT_RUNS):
                self.samples.take(FILES, SHIPWAY, command, root)
                self.samples.take(FILES, GIT, ("git", "status"), root)
                _expect(SHIPWAY, root, lambda step: False)
            _append(root / "src/0/file_0.h", "int edited();\n")
            self.samples.take(FILES_EDITED, SHIPWAY, command, root)
            _expect(SHIPWAY, root, lambda step: False)  # No step has read that file.
        (root / "shipway.toml").write_text(projects.OPENS_ALL_FILES)
        for _ in range(self.rounds):
            shutil.rmtree(root / ".shipway")
            self.samples.take(OPENS, SHIPWAY, command, root)
            _expect(SHIPWAY, root, lambda step: True)
            self.samples.take(OPENS_SAME, SHIPWAY, command, root)
            _expect(SHIPWAY, root, lambda step: False)

    def embedlet(self) -> None:
        root, command = projects.clone(Path(__file__).parents[1], self.folder / "embedlet"), ("nox", "-s", "linux_x64")
        self.samples.take(EMBEDLET_COLD, SHIPWAY, command, root)
        for _ in range(self.rounds):
            self._beside_empty_nox(EMBEDLET, command, root)
            _expect(SHIPWAY, root, lambda step: False, "linux_x64")

    def _beside_empty_nox(self, case: str, command: Sequence[str], root: Path, **variables: str) -> None:
        empty = projects.empty(self.folder / "empty")
        for _ in range(_SHORT_RUNS):
            self.samples.take(case, SHIPWAY, command, root, **variables)
            self.samples.take(case, EMPTY, ("nox", "-l") if "-l" in command else ("nox", "-s", "main"), empty)

    @property
    def _offline(self) -> dict[str, str]:
        return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{self.samples.environment['TOOLS']}/wheels"}

    def _caching(self, who: str, root: Path, store: str) -> dict[str, str]:
        variables = {"CCACHE_DIR": str(self.folder / f"ccache-{store}")}
        by_hand = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(root), **self._offline}
        return variables if who == SHIPWAY else variables | by_hand


def _expect(who: str, root: Path, runs: Callable[[str], bool | None], target: str = "main") -> None:
    """A time counts only if the right steps ran. `runs` gives None for a step that may go either way."""
    report = json.loads((root / ".shipway" / target / "report.json").read_bytes()) if who == SHIPWAY else {}
    for step in report.get("steps", ()):
        if not step["name"].startswith("fetch:") and runs(step["name"]) not in (None, step["status"] == "passed"):
            sys.exit(f"{step['name']} is {step['status']} in {root}, which this case does not allow.")
    if not all(artifact["tested"] for artifact in report.get("artifacts", ()) if artifact["kind"] != "symbols"):
        sys.exit(f"An artifact in {root} is not tested.")


def _append(path: Path, text: str) -> None:
    path.write_text(path.read_text() + text)
