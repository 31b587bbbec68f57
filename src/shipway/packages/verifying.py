"""The steps that follow an artifact of any kind: its audit, and its test as a user would install it."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from shipway.audit.build_rules import BuildFacts
from shipway.audit.findings import ONLY_FOR_RELEASES
from shipway.audit.policy import audit
from shipway.audit.processors import usual_floor
from shipway.binaries.binary import library_stem
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.packages.base import Package, PackageContext, Packaging, Product, TestEnvironment
from shipway.packages.stranger.oldest_processor import repeat_on_oldest
from shipway.packages.stranger.reach import keeping_out, private_folders
from shipway.project.folders import is_own_path
from shipway.project.version_text import is_newer, numeric, parse
from shipway.system.environment import EnvironmentSpec
from shipway.system.files import empty_folder, walk
from shipway.system.reads import collecting
from shipway.toolchains.cuda.check import requested_architectures


def artifact_of(job: Job, made: str, context: PackageContext) -> Path:
    """Return the main artifact of the step named `made`, which the job's step must need."""
    return context.spec.root / next(iter(job.before[made].artifacts))


def audit_step(made_by: StepId, package: Package, context: PackageContext, *, needs_binaries: bool) -> Step:
    """Return the step that audits the artifact of the step `made_by`."""
    spec, made = context.spec, made_by.name
    settings = package.audit_for(spec)
    if context.pieces:  # Each part has met its own target's floors.
        settings = replace(settings, glibc=None, macos=None, cuda=())
    gpus = requested_architectures(context.cmake) if context.cmake else []

    cpu = context.cpu or usual_floor(spec.platform) if context.is_released else None

    def action(job: Job) -> None:
        artifact = artifact_of(job, made, context)
        result = audit(
            artifact,
            settings,
            # Each platform's folder says what it is for.
            platform=None if package.gathers(spec.target) or context.pieces else spec.platform,
            private=private_folders(context),
            bundled=job.before[made].bundled,
            needs_binaries=needs_binaries,
            built_for=gpus,
            facts=_facts(job, made, context, cpu),
        )
        job.result.inventory, job.result.skipped_rules = result.inventory, list(settings.skip)
        # What is not fit for users is still fit to work with.
        later = [each for each in result.findings if each.rule in ONLY_FOR_RELEASES]
        is_release = context.is_for_release and context.is_released
        if findings := [each for each in result.findings if is_release or each not in later]:
            raise ShipwayError("\n".join([f"{artifact.name} fails its audit:", *map(str, findings)]))
        if later and context.is_released:
            job.result.remark = "\n".join([f"A release would refuse {artifact.name}:", *map(str, later)])
        job.note(f"{artifact.name}: no findings in {result.binaries} binaries.")

    return Step(
        id=made_by.in_phase("audit"),
        action=action,
        needs=(made,),
        summary="check the binaries inside",
        config={
            "audit settings": settings,
            "CUDA architectures": gpus,
            "processor": cpu,
            "part in releases": context.is_released,
        },
        sharing="kept",
        uses_build=False,
    )


def _facts(job: Job, made: str, context: PackageContext, cpu: str | None) -> BuildFacts:
    spec, builder, result = context.spec, context.builder, job.before[made]
    with collecting(None):  # The step that made the artifact stands for all of this.
        installed = {library_stem(path) for path in walk(spec.install)} if context.installed else set()
        names = job.sources.names_in(builder.project_source)
        names += builder.handed_over().files if context.cmake else []
        stated = builder.variables().get("CMAKE_PROJECT_VERSION", "")
    version = context.revision.version
    earlier = [] if ".dev" in version else [each for each in (*context.revision.tagged_versions, parse(stated)) if each]
    return BuildFacts(
        compiled=result.compiled,
        cpu=cpu,
        own_libraries=installed,
        own_headers=[name for name in names if is_own_path(name) and re.search(r"\.(h\w*|cuh|in[cl]|ipp|def)$", name)],
        project=context.project_name,
        older_versions=[numeric(each) for each in earlier if is_newer(numeric(version), numeric(each))],
        unlicensed=result.unlicensed,
        provided=result.provided,
    )


def stranger_step(
    step_id: StepId,
    package: Package,
    context: PackageContext,
    test: Callable[[Job], None],
    *,
    needs: Sequence[str],
    summary: str,
    commands: Sequence[Command] = (),
    tests: Sequence[str] | None = (),
    config: Mapping[str, object] | None = None,
    values: Mapping[str, str] | None = None,
    emulated: bool = False,
    runs_on_host: bool = False,
    takes_filter: bool = False,
) -> Step:
    """Return a step that tests an artifact as a user gets it, with no build tree, SDK or loader path in reach.

    `tests` are the project's paths that hold it; None means that it reads no file of the project.
    `emulated` says that it starts the target's programs through the context's runner, and `runs_on_host` that
    it needs no machine of the target's platform.
    """
    spec, runner = context.spec, context.runner

    def action(job: Job) -> None:
        if emulated:
            runner.enter(job)
        # An image's layers are not read, and its container sees no folder of this machine.
        with (
            contextlib.nullcontext()
            if package.is_container_image or "build-path" in package.audit.skip
            else keeping_out(job, context, tests or ())
        ):
            test(job)
        if emulated and context.cpu and "cpu" not in package.audit.skip:
            repeat_on_oldest(job, spec, context.cpu, test)

    return Step(
        id=step_id,
        role="test",
        action=action,
        needs=tuple(dict.fromkeys((*context.tools, *context.models, *(runner.needs if emulated else ()), *needs))),
        summary=summary,
        commands=tuple(commands),
        env_spec=EnvironmentSpec(variables={**context.env, **package.env}, runs_tests=True, isolated=True),
        values={"junit": str(spec.folder / f"{step_id.file_name}.xml"), **(values or {})},
        timeout=context.timeout,
        takes_filter=takes_filter,
        cannot_run=runner.cannot_run if emulated else None if runs_on_host else _only_natively(context),
        config={
            **(config or {}),
            "has-tests": not package.may_have_no_tests(context),
            "processor": context.cpu,
            "waived rules": package.audit.skip,
        },
        inputs=() if tests is None else package.test_inputs,
        also_reads=() if package.inputs is None else tuple(tests or ()),
        sharing="kept",
        uses_build=False,
    )


def fresh_scratch(job: Job, context: PackageContext) -> Path:
    """Empty the scratch folder of the job's step, and return it."""
    return empty_folder(context.spec.scratch(job.step.file_name))


def single_artifact(
    made: Step,
    test: Step,
    package: Package,
    context: PackageContext,
    *,
    needs_binaries: bool,
    place: Callable[[Job], Path],
) -> Packaging:
    """Return the plan of a kind that makes one file. `place` sets it up as `{file}` for the project's own steps."""

    def enter(job: Job) -> None:
        job.values = {**job.values, "file": str(place(job))}

    return Packaging(
        steps=[made, audit_step(made.id, package, context, needs_binaries=needs_binaries), test],
        products=[Product(package.kind, made.id)],
        test_environments=[TestEnvironment(needs=test.needs, enter=enter)],
    )


def _only_natively(context: PackageContext) -> str | None:
    spec = context.spec
    if spec.is_native or context.runner.cannot_run:
        return spec.cannot_run
    return f"This test runs only natively, and the host is {spec.host}. Run this target on a {spec.platform} machine."
