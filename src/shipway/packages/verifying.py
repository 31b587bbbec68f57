"""The steps that follow an artifact of any kind: its audit, and its test as a user would install it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shipway.audit.policy import audit
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError
from shipway.packages.base import Package, PackageContext, Packaging, Product, TestEnvironment
from shipway.system.environment import EnvironmentSpec
from shipway.system.files import empty_folder
from shipway.toolchains.cuda.check import requested_architectures


def artifact_of(job: Job, made: str, context: PackageContext) -> Path:
    """Return the main artifact of the step named `made`, which the job's step must need."""
    return context.spec.root / next(iter(job.before[made].artifacts))


def audit_step(made_by: StepId, package: Package, context: PackageContext, *, needs_binaries: bool) -> Step:
    """Return the step that audits the artifact of the step `made_by`."""
    spec, made = context.spec, made_by.name
    settings = package.audit_for(spec)
    gpus = requested_architectures(context.cmake) if context.cmake else []

    def action(job: Job) -> None:
        artifact = artifact_of(job, made, context)
        private = [spec.root, context.fetcher.store.root, context.builder.build]
        bundled = job.before[made].bundled
        # Each ABI's folder says what it is for.
        platform = None if package.gathers(spec.target) else spec.platform
        result = audit(
            artifact,
            settings,
            platform=platform,
            private=private,
            bundled=bundled,
            needs_binaries=needs_binaries,
            built_for=gpus,
        )
        if result.findings:
            raise ShipwayError("\n".join([f"{artifact.name} fails its audit:", *map(str, result.findings)]))
        job.note(f"{artifact.name}: no findings in {result.binaries} binaries.")

    return Step(
        id=made_by.in_phase("audit"),
        action=action,
        needs=(made,),
        summary="check the binaries inside",
        config={"audit settings": settings, "CUDA architectures": gpus},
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
) -> Step:
    """Return a step that tests an artifact as a user gets it, with no build tree, SDK or loader path in reach.

    `tests` are the project's paths that hold it; None means that it reads no file of the project.
    `emulated` says that it starts the target's programs through the context's runner.
    """
    spec, runner = context.spec, context.runner

    def action(job: Job) -> None:
        if emulated:
            runner.enter(job)
        test(job)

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
        cannot_run=runner.cannot_run if emulated else spec.cannot_run,
        config={**(config or {}), "has-tests": not package.may_have_no_tests(context)},
        inputs=() if tests is None else package.test_inputs,
        also_reads=() if package.inputs is None else tuple(tests or ()),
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
