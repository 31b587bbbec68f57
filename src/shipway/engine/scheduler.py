"""Start each step once those before it are done, and stop everything when asked to.

A step that works in the build folder may be put off. If a later one has to run after all, it demands that step, and
starts again when it is done.
"""

import contextlib
import queue
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from shipway.engine.graph import remaining_seconds
from shipway.engine.jobserver import POLL_SECONDS
from shipway.engine.result import Result
from shipway.engine.step import Step
from shipway.engine.worker import Outcome, Worker
from shipway.formats.report import SUCCESSFUL, StepReport
from shipway.system import process

_WIND_DOWN_SECONDS = 0.5
_QUICK_SECONDS = 10
# A fetch waits for the network, so it takes no job.
_FETCHES_AT_ONCE = 4


class Scheduler:
    def __init__(self, steps: Sequence[Step], worker: Worker, last_seconds: Mapping[str, float] | None = None) -> None:
        """`last_seconds` is how long each step took before. The longest way through the graph is started first."""
        self._steps = {step.name: step for step in steps}
        self._worker = worker
        self._urgency = remaining_seconds(steps, last_seconds or {})
        tests = (step.name for step in steps if step.role == "test" or step.id.phase == "audit")
        self._quick = {name for name in tests if (last_seconds or {}).get(name, 0) <= _QUICK_SECONDS}
        self._waiting: dict[str, Sequence[str]] = dict.fromkeys(self._steps, ())
        """The steps that are yet to start, each with those that it has demanded."""
        self._holders: set[str] = set()
        self._done: queue.SimpleQueue[Outcome | None] = queue.SimpleQueue()
        self._running: set[str] = set()
        self._outcomes: dict[str, Outcome] = {}
        self._is_full = False
        self._left_out: set[str] = set()
        self.stopped_by: int | None = None
        """The signal that ended the run early."""

    def run(self) -> dict[str, Outcome]:
        """Run the steps, and return an outcome for every one that applies, whatever happens."""
        process.allow_starting()
        with self._catching_signals(), self._worker.jobserver.serving():
            self._run_all()
            if self.stopped_by:
                self._wind_down()
        return {name: self._outcomes[name] for name in self._steps if name not in self._left_out}

    def _run_all(self) -> None:
        while not self.stopped_by and (self._waiting or self._running or self._demand(self._unproven())):
            ready = sorted(filter(self._is_ready, self._waiting), key=self._rank)
            self._is_full = False
            ready = [name for name in ready if not self._start(self._steps[name])]
            # Windows runs signal handlers only between waits.
            with contextlib.suppress(queue.Empty):
                if outcome := self._done.get(timeout=POLL_SECONDS if ready else 0.2):
                    self._finish(outcome)
        for outcome in self._outcomes.values():
            if outcome.result.is_deferred and not self.stopped_by:
                self._worker.display.finished(outcome.report)

    def _rank(self, name: str) -> tuple[bool, bool, float]:
        """A step after one that was put off goes first, since all that it can do is look for a kept result.

        Quick tests come next, so that a failure shows before the packaging has taken its time.
        """
        only_looks = any(self._outcomes[need].result.is_deferred for need in self._steps[name].needs)
        return not only_looks, name not in self._quick, -self._urgency[name]

    def _is_ready(self, name: str) -> bool:
        """While a demanded step runs, its earlier outcome still serves the steps that have not demanded it."""
        is_waiting = any(each in self._waiting or each in self._running for each in self._waiting[name])
        return not is_waiting and all(need in self._outcomes for need in self._steps[name].needs)

    def _unproven(self) -> list[str]:
        """The steps that were put off, and for which no later step's result shows that they would succeed."""
        done = {name for name, each in self._outcomes.items() if each.report.status in SUCCESSFUL} - self._left_out
        proven = {need for name in done for need in self._steps[name].needs}
        return [name for name, each in self._outcomes.items() if each.result.is_deferred and name not in proven]

    def _demand(self, names: Sequence[str]) -> bool:
        """Have these steps run after all. Return whether there are any."""
        for name in set(names) - self._worker.demanded:
            self._worker.demanded.add(name)
            self._waiting[name] = ()
        return bool(names)

    def _start(self, step: Step) -> bool:
        """Start the step, or settle it without running it. Return False if it has to wait for a free slot."""
        before = {name: self._outcomes[name] for name in (*step.needs, *self._waiting[step.name])}
        results = {name: before[name].result for name in step.needs}
        if step.applies and not step.applies(results):
            self._left_out.add(step.name)
            self._done.put(Outcome(StepReport(name=step.name, status="cached")))
        elif report := _held_back(step, before):
            self._done.put(Outcome(report))
        elif self._make_room(step):
            threading.Thread(target=self._perform, args=(step, results), daemon=True).start()
        else:
            return False
        self._running.add(step.name)
        del self._waiting[step.name]
        return True

    def _make_room(self, step: Step) -> bool:
        if step.provides:
            return len(self._running - self._holders) < max(_FETCHES_AT_ONCE, self._worker.jobserver.size)
        # Once one has found no job, a less urgent one must not get the next.
        self._is_full = self._is_full or not self._worker.jobserver.take()
        if not self._is_full:
            self._holders.add(step.name)
        return not self._is_full

    def _perform(self, step: Step, before: dict[str, Result]) -> None:
        try:
            outcome = self._worker.perform(step, before)
        except BaseException as error:  # Without an outcome, the run would wait for ever.
            reason = f"Shipway itself failed ({error!r}). Please report it."
            outcome = Outcome(StepReport(name=step.name, status="failed", reason=reason))
        self._done.put(outcome)

    def _finish(self, outcome: Outcome) -> None:
        name = outcome.report.name
        self._running.remove(name)
        if name in self._holders:
            self._holders.remove(name)
            self._worker.jobserver.give_back()
        if outcome.demands:
            self._waiting[name] = outcome.demands
            self._demand(outcome.demands)
            return
        self._outcomes[name] = outcome
        if name not in self._left_out and not outcome.result.is_deferred:
            self._worker.display.finished(outcome.report, outcome.command, outcome.excerpt)

    def _wind_down(self) -> None:
        process.stop_all()
        interrupted = set(self._running)
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        with contextlib.suppress(queue.Empty):
            while self._running:
                outcome = self._done.get(timeout=max(deadline - time.monotonic(), 0))
                if outcome and outcome.report.status in SUCCESSFUL:
                    interrupted.remove(outcome.report.name)
                    self._finish(outcome)
                elif outcome:
                    self._running.remove(outcome.report.name)
        if not self._running:
            process.allow_starting()
        self._outcomes = {
            name: each
            for name, each in self._outcomes.items()
            if not each.result.is_deferred and name not in interrupted
        }
        for name, step in self._steps.items():
            if name not in self._outcomes and step.applies and not step.applies({}) and name not in interrupted:
                self._left_out.add(name)
            elif name not in self._outcomes:
                was_running = name in interrupted
                report = StepReport(
                    name=name,
                    status="failed" if was_running else "blocked",
                    reason="The run was interrupted.",
                    log=self._worker.log_of(step) if was_running else None,
                )
                self._outcomes[name] = Outcome(report)

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def stop(number: int, _frame: object) -> None:
            self.stopped_by = number
            self._done.put(None)

        names = (
            ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
        )
        numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
        # Under nohup, a hang-up is meant to be ignored.
        wanted = [number for number in numbers if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
        previous = {number: signal.signal(number, stop) for number in wanted}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _held_back(step: Step, before: dict[str, Outcome]) -> StepReport | None:
    for name, outcome in before.items():
        if outcome.report.status == "failed":
            return StepReport(name=step.name, status="blocked", reason=f"It needs {name}, which failed.")
        if outcome.report.status == "blocked":
            return StepReport(name=step.name, status="blocked", reason=outcome.report.reason)
    reasons = [step.cannot_run, *(each.report.reason for each in before.values() if each.report.status == "not-run")]
    reason = next(filter(None, reasons), None)
    return StepReport(name=step.name, status="not-run", reason=reason) if reason else None
