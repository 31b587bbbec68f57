"""The `build` step: remove what the build tool would wrongly trust, build, and record what it read and made."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from shipway.builders.cmake.core import CMakeBuild, with_options
from shipway.builders.cmake.ninja import Ninja, read_log
from shipway.builders.cmake.parallel import LEVEL, VARIABLES, sharing_jobs, tool_in
from shipway.builders.cmake.staleness.command_log import CommandLog
from shipway.builders.cmake.staleness.ledger import Ledger, edited_downloads, outdated, recorded_outputs
from shipway.builders.cmake.staleness.outputs import logged_outputs
from shipway.builders.cmake.staleness.redoing import build_log, discard_after_build, discard_before_build
from shipway.engine.job import CommandFailed, Job, exit_text
from shipway.engine.step import Step
from shipway.engine.step_spec import ALL_FILES, Command, StepId
from shipway.errors import ShipwayError
from shipway.system.environment import EnvironmentSpec
from shipway.system.hashes import FOLDER, digest_of, touched_since
from shipway.system.reads import collecting

_UNKNOWN = "edited during the build"
_MOST_ROUNDS = 4
"""A command may read the output of one that is redone, without saying so, and then has to be redone in its turn."""
_MAKE_FAILED = 2
# In any language, a command that merely failed is reported with its exit code, and a killed one with a signal's name.
_MAKE_SAW_A_SIGNAL = re.compile(rb"\*\*\* \[.*\] \D+$")


def build_command(core: CMakeBuild) -> Command:
    arguments: list[str | Path] = ["cmake", "--build", core.build]
    arguments += ["--preset", core.build_preset.name] if core.build_preset else []
    arguments += ["--config", core.configuration] if core.configuration else []
    arguments += ["--target", *core.build_targets] if core.build_targets else []
    arguments += ["--", *core.tool_options] if core.tool_options else []
    return Command.of(*arguments, cwd=core.presets_folder)


def build_step(core: CMakeBuild, needs: tuple[str, ...]) -> Step:
    return Step(
        id=StepId("build"),
        action=lambda job: _build(core, job),
        needs=needs,
        commands=(build_command(core),),
        env_spec=EnvironmentSpec(variables=core.env),
        timeout=core.timeout,
        config={"preset": core.digest(core.build_preset and core.build_preset.definition)},
        inputs=core.inputs,
        files=core.preset_files,
        tracked_outputs=lambda job: recorded_outputs(core, built=True),
        scanned_input=lambda job: edited_downloads(core, job.hashes),
        sharing="on-demand",
    )


@collecting(None)
def _build(core: CMakeBuild, job: Job) -> None:
    ledger = Ledger(core, job.hashes)
    record_interrupted_build(ledger, job)
    causes, command = ledger.causes, job.step.commands[0]
    outputs = Ninja(core, job).outputs() if _uses_ninja(core) else logged_outputs(core)
    ledger.note_foreign_files(outputs)
    if causes.build_command != (now := digest_of(job.arguments(command), job.step.config)):
        # A program that this command no longer builds must not stay around to be tested.
        ledger.discard_all_but_objects()
    sources = job.sources.contents(ALL_FILES if core.inputs is None else core.inputs)
    added, edited = sources.keys() - causes.built_from.keys(), outdated(causes.built_from, sources)
    changed = _changed_inputs(ledger, added)
    _discard_outdated_copies(ledger, sources, added, edited)
    if _uses_ninja(core):
        _prepare_ninja(ledger, job, changed)
    else:
        _prepare_other_tool(ledger, changed | edited.keys())
    causes.build_command, causes.built_from = now, sources
    log = build_log(ledger, job)
    discard_before_build(ledger, log)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        is_observed = _run_build_tool(ledger, job, log, outputs)
        if not rounds_left or not discard_after_build(ledger, log, is_observed=is_observed):
            break
        job.note("Building again, since the build tool did not notice all that has changed.")
    log.save()
    log.report(ledger.is_input)
    job.reads.update(causes.reads.keys() - ledger.made.configured.keys())


def _run_build_tool(ledger: Ledger, job: Job, log: CommandLog, outputs: Collection[str]) -> bool:
    """Build, record what was read and made, and return whether all of it was observed."""
    core, causes, command = ledger.core, ledger.causes, job.step.commands[0]
    causes.log_before = read_log(core.build)
    causes.reads = {path: job.hashes.file(path) for path in causes.reads}
    causes.build_ended = 0
    causes.build_started = ledger.start_command()
    ledger.save()
    log.save()

    # Without a build preset, CMake does not bring the configure preset's environment.
    preset_variables = core.environment(job.environment)
    variables = {} if core.build_preset else dict(preset_variables)
    if level := job.environment.get(LEVEL):
        variables.setdefault(LEVEL, level)
    own_limit = core.build_preset.jobs if core.build_preset else None
    stated = {**preset_variables, **(core.build_preset.environment if core.build_preset else {})}
    # A preset's own variables win over those that lead Ninja to the budget.
    tool = tool_in(core.build) if stated.keys().isdisjoint(VARIABLES) else None
    with (
        ledger.ownership.guarding(outputs, job.display.warn),
        job.compiling(core.spec.root, preset_variables),
        sharing_jobs(job, tool, is_long=True, most=own_limit) as jobs,
    ):
        # Without a number, it keeps CMake from passing on the level, which is still there for nested builds.
        options = ["--parallel", *([str(jobs)] if jobs else [])]
        code = job.attempt(
            Command.of(*with_options(command.arguments, *options), cwd=command.cwd), variables, log.observer
        )
    is_observed = log.observer.ending().gap is None
    if not _was_cut_short(core, job, code):
        causes.needs_cleaning, ledger.made.is_whole = False, not code
        _record_build(ledger, job, log, whole=True)
    if code:
        raise CommandFailed(exit_text("cmake", code))
    job.last_command = None
    return is_observed


def _uses_ninja(core: CMakeBuild) -> bool:
    return "Ninja" in core.generator


def _was_cut_short(core: CMakeBuild, job: Job, code: int) -> bool:
    """Whether the build tool was killed, as for want of memory, and so could not remove half-written files."""
    if code <= 0 or core.generator != "Unix Makefiles":
        return code < 0
    with job.log_path.open("rb") as log:
        return code != _MAKE_FAILED or any(b"***" in line and _MAKE_SAW_A_SIGNAL.search(line) for line in log)


def _discard_outdated_copies(ledger: Ledger, sources: dict[str, str], added: set[str], edited: dict[str, str]) -> None:
    """Discard stale copies of source files, since a POST_BUILD command that copies data runs only after a link."""
    built, folder_of = ledger.made.built, os.path.dirname
    # A new file may belong in a folder that is copied whole.
    grown = set(map(folder_of, added))
    beside = (digest for path, digest in sources.items() if folder_of(path) in grown and path not in added)
    suspects = [*edited.values(), *beside]
    declared = read_log(ledger.core.build)
    if any(path not in declared for path in ledger.copies(built, suspects)):
        ledger.discard_all_but_objects()
    ledger.discard(ledger.copies(built, edited.values()))


def _changed_inputs(ledger: Ledger, added: set[str]) -> set[str]:
    """Return the inputs whose content changed, and the headers that a new file of the same name may now hide."""
    reads, name_of = ledger.causes.reads, os.path.basename
    arrivals = set(map(name_of, reads)).intersection(map(name_of, added))
    return {*ledger.changed_inputs(reads), *(path for path in reads if name_of(path) in arrivals)}


def _prepare_ninja(ledger: Ledger, job: Job, changed: set[str]) -> None:
    built, logged = ledger.made.built, read_log(ledger.core.build).keys() - ledger.made.configured.keys()
    damaged = ledger.changed(built)
    if not logged.issuperset(damaged):
        # Nobody knows which command makes a file that the build does not declare.
        ledger.discard_all_but_objects()
    unrecorded = [path for path in logged - built.keys() if os.path.lexists(path)]
    ledger.discard([*damaged, *unrecorded])
    ledger.causes.needs_cleaning = False
    if changed:
        ledger.discard(Ninja(ledger.core, job).dependents(changed) & logged)


def _prepare_other_tool(ledger: Ledger, changed: set[str]) -> None:
    """Clean the whole build after a change that file times do not show: only Ninja can say what depends on a file."""
    causes = ledger.causes
    for path in changed:
        with contextlib.suppress(OSError):
            causes.needs_cleaning |= Path(path).stat().st_mtime_ns <= causes.build_ended
    if causes.needs_cleaning or ledger.changed(ledger.made.built):
        # Not by the tool's own `clean`, which also removes generated files that came with the sources.
        objects = (path for path in ledger.files() if ledger.is_among_objects(path))
        compiled = [path for path in objects if path not in ledger.made.configured and not path.endswith(".make")]
        logged = filter(ledger.ownership.is_inside, logged_outputs(ledger.core))
        ledger.discard([*ledger.made.built, *compiled, *logged])


def record_interrupted_build(ledger: Ledger, job: Job) -> None:
    """Keep the work of an interrupted build, as far as Ninja saw it finished."""
    if ledger.causes.build_started and not ledger.causes.build_ended:
        ledger.causes.needs_cleaning = True
        _record_build(ledger, job, build_log(ledger, job), whole=False)


def _record_build(ledger: Ledger, job: Job, commands: CommandLog, *, whole: bool) -> None:
    core, causes, made = ledger.core, ledger.causes, ledger.made
    written = set(ledger.written_since(causes.build_started))
    reads, logged = set(causes.reads), logged_outputs(core)
    if _uses_ninja(core):
        log = read_log(core.build)
        finished = {path for path, entry in log.items() if causes.log_before.get(path) != entry}
        if finished and not whole:
            ended = (core.build / ".ninja_log").stat().st_mtime_ns
            finished = {path for path in finished if not touched_since(path, ended + 1, follow=False)}
        # What a failed command left of its output is not vouched for, and so is removed before the next build.
        written = finished | (written - log.keys() if whole else set()) | (written & made.configured.keys())
        if finished or not reads or causes.graph_is_new:
            try:
                reads = Ninja(core, job).reads()
            except ShipwayError:
                if whole:
                    raise
                written = set()
    else:
        reads |= set(_make_reads(ledger))
        if not whole:  # Anyone may have written there since the build was cut short.
            known = logged | made.built.keys() | made.configured.keys()
            written = {path for path in written if path in known or ledger.is_among_objects(path)}
        outside = (path for path in logged if not ledger.ownership.is_inside(path))
        written.update(path for path in outside if touched_since(path, causes.build_started, follow=False))
    ledger.ownership.note_step(written, logged, has_built=whole)
    commands.covered -= written
    if commands.observer.ending().gap is None:  # A daemon's files count too, since the command that used it is marked.
        commands.covered |= written
    commands.absorb(are_tools_inputs=False)
    commands.covered &= written | made.built.keys()
    commands.save()
    digests = {path: digest for path, digest in ledger.digests(written).items() if digest != FOLDER}
    for path, digest in digests.items():
        (made.configured if path in made.configured else made.built)[path] = digest
    made.built = {path: made.built[path] for path in sorted(made.built) if os.path.lexists(path) or not whole}
    causes.reads = {
        path: _UNKNOWN if touched_since(path, causes.build_started) else job.hashes.file(path)
        for path in sorted(reads - made.built.keys())
        if not os.path.isdir(path)  # noqa: PTH112
    }
    causes.log_before, causes.graph_is_new = {}, causes.graph_is_new and not whole
    causes.build_ended = ledger.save()
    ledger.save()


def _make_reads(ledger: Ledger) -> Iterator[str]:
    """The files that compilers' dependency files, Make's rules and its link commands name."""
    for path in ledger.files():
        if path.endswith((".o.d", ".obj.d", "link.d", "link.txt", "build.make")):
            text = os.fsdecode(Path(path).read_bytes())
            if path.endswith("build.make"):
                text = "\n".join(re.findall(r"(?m)^[^\t#\n][^\n]*?: (.*)$", text))
            for word in re.findall(r'"[^"]*"|(?:\\ |[^\s"])+', text):
                name = word.strip('"').replace("\\ ", " ")
                if Path(name).is_absolute() and os.path.isfile(name):  # noqa: PTH113
                    yield os.path.normpath(name)
