"""Have the build tool redo the commands that read something which has changed, whether or not it would notice."""

import os
from collections.abc import Collection

from shipway.builders.cmake.ninja import drop_from_log
from shipway.builders.cmake.staleness.command_log import CommandLog, LoggedCommand
from shipway.builders.cmake.staleness.ledger import Ledger
from shipway.engine.job import Job

# CMake's own commands in a build. What they read is the configure's business, or the build tool's.
_OF_THE_TOOLS = (" -f CMakeFiles/", "-E cmake_depends", "-E cmake_progress_", "-E cmake_echo_color")
_OF_CMAKE = ("--check-build-system", "--regenerate-during-build", "CMakeFiles/VerifyGlobs.cmake")


def build_log(ledger: Ledger, job: Job) -> CommandLog:
    return CommandLog(job, ledger.core.build, "build", depth=2, marks=(*_OF_THE_TOOLS, *_OF_CMAKE))


def discard_before_build(ledger: Ledger, log: CommandLog) -> None:
    changed = log.refresh()
    if "Ninja" in ledger.core.generator:
        _discard(ledger, log.forget(lambda command: command.is_stale))
        return
    # Make has to redo far more than the one command, so it first gets the chance to notice by itself.
    known = ledger.causes.reads
    hidden = log.readers_of({name for name in changed if name[1:] not in known and ledger.is_input(name[1:])})
    chosen = {id(command) for command in hidden if command.writes}
    _discard(ledger, log.forget(lambda each: id(each) in chosen or (each.is_stale and _compiles(ledger, each))))


def discard_after_build(ledger: Ledger, log: CommandLog, *, is_observed: bool) -> bool:
    """Discard what is stale even now, or was made unobserved. Return whether the build tool has to run again."""
    has_stale = any(command.is_stale for command in log.commands.values())
    writes = log.forget(lambda command: command.is_stale)
    unobserved = ledger.made.built.keys() - log.covered if is_observed else set()
    is_blunt = has_stale and "Ninja" not in ledger.core.generator
    if is_blunt and not writes:
        ledger.discard_all_but_objects()
    log.covered |= unobserved
    return _discard(ledger, writes | unobserved) or is_blunt


def _compiles(ledger: Ledger, command: LoggedCommand) -> bool:
    inside = list(filter(ledger.ownership.is_inside, command.writes))
    return bool(inside) and all(map(ledger.is_among_objects, inside))


def _discard(ledger: Ledger, writes: Collection[str]) -> bool:
    """Remove what some commands wrote, so that they run again. Return whether there was any such thing."""
    made = [path for path in writes if path in ledger.made.built]
    if "Ninja" in ledger.core.generator:
        ledger.discard(made)
        # An output that is the user's file stays. Ninja also reruns a command that its log does not have.
        return drop_from_log(ledger.core.build, set(filter(os.path.lexists, writes))) or bool(made)
    if not all(map(ledger.is_among_objects, made)):
        ledger.discard_all_but_objects()  # Make reruns a rule only for its first output, which is not known.
    ledger.discard(made)
    return bool(made)
