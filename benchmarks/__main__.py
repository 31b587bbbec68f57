"""`python -m benchmarks`: measure, and print the times and each goal's verdict."""

import argparse
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import results
from benchmarks.cases import CONTENDERS, Bench
from benchmarks.timing import Samples
from benchmarks.tools import environment_with_tools

_GROUPS = ("pipeline", "listing", "files", "embedlet")
_HOME = Path(__file__).parents[1] / "build" / "benchmarks"


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description="Time Shipway beside what it replaces.")
    parser.add_argument("--rounds", type=int, default=3, help="how often to measure each case (default 3)")
    parser.add_argument("--only", action="append", choices=_GROUPS, help="these cases only; may be repeated")
    parser.add_argument("--contender", action="append", choices=CONTENDERS, help="these only; may be repeated")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds is a whole number from 1 up")
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        parser.error("the hand-written pipelines are for Linux x86-64. Run the benchmarks there")
    # The hand-written pipelines have two lanes, so Shipway must not get more.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    samples = Samples(environment_with_tools(_HOME / "tools"), _HOME / "last.log")
    with tempfile.TemporaryDirectory(prefix="shipway-bench-") as folder:
        samples.environment["SHIPWAY_RESULTS_CACHE"] = f"{folder}/results"
        bench = Bench(samples, Path(folder), options.rounds, dict.fromkeys(options.contender or CONTENDERS))
        for group in dict.fromkeys(options.only or _GROUPS):
            getattr(bench, group)()
    listed = [{"case": case, "contender": who, "seconds": each} for (case, who), each in samples.seconds.items()]
    (_HOME / "samples.json").write_text(json.dumps(listed, indent=1))
    table, are_met = results.verdicts(samples)
    print(f"\n{results.times(samples)}\n\n{table}\n\nEvery sample: {_HOME / 'samples.json'}")
    return 0 if are_met else 1


sys.exit(main())
