"""The cases. In each round every contender takes its turn, so that a slow minute slows them all."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import projects
from benchmarks.s3 import running_s3
from benchmarks.timing import Samples
from benchmarks.tools import PYTHONS

COLD, SAME = "cold build", "nothing changed"
SAME_ON_CI, SAME_SEVERAL = "nothing changed, in the next CI run", "nothing changed, three targets"
CORE, UNDONE, SWITCHED = "one core file edited", "that edit undone", "a branch switched back"
TEST, BINDING = "one Python test edited", "fresh clone, the binding edited"
CLONE, CLONE_S3 = "fresh clone, warm caches", "fresh clone, results on S3"
EMBEDLET, EMBEDLET_COLD = "nothing changed, embedlet", "cold build, embedlet (one run)"
LISTING, FIRST_LISTING = "`nox -l`, 100 presets", "`nox -l`, 100 presets, first run"
FILES, FILES_FIRST = "100,000 files, nothing changed", "100,000 files, first run"
FILES_EDITED, FILES_REBUILT = "100,000 files, one edited that no step read", "100,000 files, CMakeLists.txt edited"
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
        with running_s3(Path(self.samples.environment["TOOLS"], "bin/weed"), self.folder / "s3") as s3:
            for who in self.contenders:
                if who != BASELINE:  # Fills the caches of the fresh clones, and Shipway's downloads.
                    root = projects.clone(origin, self.folder / f"warm {who}".replace(" ", "-"))
                    self.samples.run(CONTENDERS[who], root, **self._warm(who, root))
            if SHIPWAY in self.contenders:
                root = projects.clone(origin, self.folder / "warm-s3")
                self.samples.run(CONTENDERS[SHIPWAY], root, **s3.variables("warm"))
            for number in range(self.rounds if SHIPWAY in self.contenders else 0):
                root = projects.clone(origin, self.folder / f"s3-{number}")
                variables = s3.variables("warm", "reader") | {"SHIPWAY_RESULTS_READ_ONLY": "1"}
                self.samples.take(CLONE_S3, SHIPWAY, CONTENDERS[SHIPWAY], root, **variables, **self._empty(root))
                _expect(SHIPWAY, root, lambda step: False)
        for number in range(self.rounds):
            for index, who in enumerate(self.contenders):
                self._turn(who, origin, f"round-{number}-{index}")

    def _turn(self, who: str, origin: Path, name: str) -> None:
        command, root = CONTENDERS[who], projects.clone(origin, self.folder / name)
        variables = self._empty(root) if who == SHIPWAY else self._offline

        def take(case: str, runs: Callable[[str], bool | None]) -> None:
            self.samples.take(case, who, command, root, **variables)
            _expect(who, root, runs)

        take(COLD, lambda step: True)
        if len(wheels := [*root.glob("out/*/*.whl"), *root.glob(".shipway/*/artifacts/*/*.whl")]) != len(PYTHONS):
            sys.exit(f"{who} made {len(wheels)} wheels in {root}, not {len(PYTHONS)}.")
        if who == BASELINE:  # It does the same work after any edit, and in a fresh clone.
            return
        if who == SHIPWAY:
            self._beside_empty_nox(SAME, command, root, **variables)
            _expect(who, root, lambda step: False)
        else:
            take(SAME, lambda step: False)
        _append(root / "src/part_2.cpp", "int edited() { return 2; }\n")
        take(CORE, lambda step: None if step == "configure" else True)
        projects.git(root, "checkout", "--quiet", "src/part_2.cpp")
        take(UNDONE, lambda step: False)
        _append(root / "python/tests/test_work.py", "\n\ndef test_none():\n    assert work.digits(0) == 0\n")
        take(TEST, lambda step: step.startswith("test:python"))
        projects.git(root, "checkout", "--quiet", "-b", "other")
        _append(root / "src/part_3.cpp", "int on_a_branch() { return 3; }\n")
        projects.commit(root)
        self.samples.run(command, root, **variables)
        projects.git(root, "checkout", "--quiet", "-")
        take(SWITCHED, lambda step: False)
        root = projects.clone(origin, self.folder / f"{name}-clone")
        variables = self._warm(who, root)
        take(CLONE, lambda step: False)
        if who == SHIPWAY:
            self._same_on_ci(root, variables)
        root = projects.clone(origin, self.folder / f"{name}-binding")
        variables = self._warm(who, root)
        _append(root / "python/src/module.cpp", f"int edited_in_{name.replace('-', '_')}() {{ return 1; }}\n")
        take(BINDING, lambda step: ":python:" in step)

    def _same_on_ci(self, root: Path, variables: dict[str, str]) -> None:
        """Each run has the variables of another commit's CI run."""
        for number in range(_SHORT_RUNS + 1):
            run = {"GITHUB_RUN_ID": str(number), "GITHUB_SHA": f"{number:040}", "GITHUB_REF": f"refs/heads/{number}"}
            ci = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(self.folder / f"{number}.md")}
            if number:
                self._beside_empty_nox(SAME_ON_CI, CONTENDERS[SHIPWAY], root, 1, **variables, **ci, **run)
                _expect(SHIPWAY, root, lambda step: False)
            else:
                self.samples.run(CONTENDERS[SHIPWAY], root, **variables, **ci, **run)

    def listing(self) -> None:
        root = projects.with_presets(self.folder / "presets", 100)
        self.samples.run(("nox", "-l"), root)
        if self.samples.log.read_text().count("preset_") != 100:
            sys.exit(f"nox does not list 100 sessions in {root}.")
        for _ in range(self.rounds):
            shutil.rmtree(root / ".nox")
            self.samples.take(FIRST_LISTING, SHIPWAY, ("nox", "-l"), root)
            self._beside_empty_nox(LISTING, ("nox", "-l"), root)
        several = ("nox", "-s", "preset_0", "preset_1", "preset_2")
        for _ in range(2):  # The later targets' first runs add folders that the first one's stamps hold.
            self.samples.run(several, root)
        self._beside_empty_nox(SAME_SEVERAL, several, root, _SHORT_RUNS * self.rounds)

    def files(self) -> None:
        root, command = projects.commit(projects.with_files(self.folder / "files", 100_000)), CONTENDERS[SHIPWAY]
        self.samples.run(("git", "status"), root)  # The first one settles git's index.
        for _ in range(self.rounds):
            for made in (root / ".shipway", root / "build", self.folder / "results"):
                shutil.rmtree(made, ignore_errors=True)
            self.samples.take(FILES_FIRST, SHIPWAY, command, root)
            for _ in range(_SHORT_RUNS):
                self.samples.take(FILES, SHIPWAY, command, root)
                self.samples.take(FILES, GIT, ("git", "status"), root)
                _expect(SHIPWAY, root, lambda step: False)
            _append(root / "src/0/file_0.h", "int edited();\n")
            self.samples.take(FILES_EDITED, SHIPWAY, command, root)
            _expect(SHIPWAY, root, lambda step: False)
            _append(root / "CMakeLists.txt", f"# Edited at {time.time()}\n")
            self.samples.take(FILES_REBUILT, SHIPWAY, command, root)
            _expect(SHIPWAY, root, lambda step: step == "configure" or None)
        (root / "shipway.toml").write_text(projects.OPENS_ALL_FILES)
        for _ in range(self.rounds):
            for made in (root / ".shipway", self.folder / "results"):
                shutil.rmtree(made, ignore_errors=True)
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

    def _beside_empty_nox(
        self, case: str, command: Sequence[str], root: Path, times: int = _SHORT_RUNS, /, **variables: str
    ) -> None:
        empty = projects.empty(self.folder / "empty")
        for _ in range(times):
            self.samples.take(case, SHIPWAY, command, root, **variables)
            self.samples.take(case, EMPTY, ("nox", "-l") if "-l" in command else ("nox", "-s", "main"), empty)

    @property
    def _offline(self) -> dict[str, str]:
        return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{self.samples.environment['TOOLS']}/wheels"}

    def _empty(self, root: Path) -> dict[str, str]:
        return {"SHIPWAY_RESULTS_CACHE": f"{root}-results"}

    def _warm(self, who: str, root: Path) -> dict[str, str]:
        """Shipway has its results, and the others get a compiler cache."""
        if who == SHIPWAY:
            return {}
        ccache = {"CCACHE_DIR": str(self.folder / "ccache"), "CCACHE_BASEDIR": str(root)}
        return {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", **ccache, **self._offline}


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
