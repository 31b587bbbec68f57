"""Turn a run's outcomes into its report, and tie each artifact to its evidence."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from shipway.engine.graph import with_needs
from shipway.engine.worker import Outcome
from shipway.errors import ShipwayError
from shipway.formats.report import SUCCESSFUL, Artifact, CacheUse, Evidence, Report, is_tested
from shipway.output.ci_services import is_pull_request
from shipway.plan.planner import Plan
from shipway.runners.junit import Case, count, read_cases, shows_a_failure, write_cases
from shipway.system.files import remove
from shipway.system.hashes import MISSING, Hashes


def make_report(
    plan: Plan, outcomes: Mapping[str, Outcome], commit: str | None, dirty: bool, strict: bool, hashes: Hashes
) -> Report:
    acceptable = SUCCESSFUL if strict else (*SUCCESSFUL, "not-run")
    return Report(
        target=plan.spec.target,
        preset=plan.preset,
        platform=plan.spec.platform.name,
        status="passed" if all(each.report.status in acceptable for each in outcomes.values()) else "failed",
        version=plan.values["version"],
        commit=commit,
        dirty=dirty,
        overrides=tuple(plan.overrides),
        packages=tuple(each.step for each in plan.products if not _is_declined(outcomes.get(each.step))),
        left_out=plan.left_out,
        floating=tuple(pin for each in outcomes.values() for pin in each.result.floating),
        fetched=tuple(sorted({pin for each in outcomes.values() for pin in each.result.fetched}, key=repr)),
        cpu=plan.cpu,
        tools=tuple(sorted({tool for each in outcomes.values() for tool in each.result.tools})),
        compiler_cache=_cache_use(plan, outcomes),
        steps=tuple(each.report for each in outcomes.values()),
        artifacts=tuple(_artifacts(plan, outcomes, hashes)),
    )


def _cache_use(plan: Plan, outcomes: Mapping[str, Outcome]) -> CacheUse | None:
    if plan.compiler_cache is None or plan.bundle:
        return None
    # A skipped step's result is of the run in which it compiled.
    ran = [each.result.compiler_cache for each in outcomes.values() if each.report.status != "cached"]
    uses = [plan.compiler_cache, *filter(None, ran)]
    hits, misses = sum(use.hits for use in uses), sum(use.misses for use in uses)
    return CacheUse(
        tool=plan.compiler_cache.tool,
        hits=hits,
        misses=misses,
        uncacheable=sum(use.uncacheable for use in uses),
        hit_rate=round(hits / (hits + misses), 4) if hits + misses else None,
        read_only=is_pull_request(os.environ) and not plan.compiler_cache.warnings,
        warnings=tuple(dict.fromkeys(warning for use in uses for warning in use.warnings)),
    )


def _artifacts(plan: Plan, outcomes: Mapping[str, Outcome], hashes: Hashes) -> Iterator[Artifact]:
    makers = {product.step for product in plan.products}
    results = {name: outcome.result for name, outcome in outcomes.items()}
    tests = [step.name for step in plan.steps if step.role == "test" and (not step.applies or step.applies(results))]
    # A test that uses no artifact is a test of the core, and so speaks for all of them.
    subjects = {test: makers & {step.name for step in with_needs(plan.steps, [test])} for test in tests}
    # The test of a package is no test of another that went into it, as an archive goes into an image.
    inside = {step.name: makers & set(step.needs) for step in plan.steps if step.name in makers}
    subjects = {test: made.difference(*(inside.get(each, ()) for each in made)) for test, made in subjects.items()}
    for product in plan.products:
        made = outcomes.get(product.step)
        if made is None or made.report.status not in SUCCESSFUL:
            continue
        required = [test for test in tests if product.step in subjects[test] or not subjects[test]]
        required = [test for test in required if not _has_no_tests(outcomes.get(test))]
        is_used = any(subjects[test] for test in required)
        evidence = tuple(_evidence(plan, outcomes[test]) for test in required if test in outcomes)
        if not is_used:  # The core's tests alone do not show that an artifact works.
            required.append(product.made_by.in_phase("test").name)
        audit_id = product.made_by.in_phase("audit")
        audit = outcomes.get(audit_id.name)
        audited = audit.report.status.replace("cached", "passed") if audit else "not-run"
        has_audit = any(step.id == audit_id for step in plan.steps)
        for path in made.result.artifacts:
            if (sha256 := hashes.file(str(plan.spec.root / path)).removesuffix("+x")) != MISSING:
                # The evidence is for the bytes that were made, should anything have changed them since.
                own = evidence if made.result.artifacts[path] == sha256 else ()
                is_main = path not in made.result.kinds
                yield Artifact(
                    path=path,
                    kind=made.result.kinds.get(path, product.kind),
                    sha256=sha256,
                    tested=is_tested(set(required), own),
                    evidence=own,
                    step=product.step,
                    package=product.made_by.subject,
                    required=tuple(required),
                    audit=audited if has_audit else "none",
                    bundled=tuple(made.result.bundled) if is_main else (),
                    parts=tuple(made.result.parts) if is_main else (),
                    inventory=audit.result.inventory if audit and is_main else None,
                    skipped_rules=tuple(audit.result.skipped_rules) if audit and is_main else (),
                )


def _is_declined(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.result.declined


def _has_no_tests(outcome: Outcome | None) -> bool:
    """Whether a test step succeeded without any passing test, as it may where the settings say there are none."""
    if outcome is None or outcome.report.status not in SUCCESSFUL:
        return False
    return not (outcome.report.tests and outcome.report.tests.passed)


def _evidence(plan: Plan, outcome: Outcome) -> Evidence:
    status = "passed" if outcome.report.status == "cached" else outcome.report.status
    return Evidence(
        step=outcome.report.name,
        status=status,
        runner=outcome.result.runner if status in ("passed", "failed") else "none",
        host=plan.spec.host.name,
        filtered=outcome.result.filtered,
        restored=outcome.result.restored,
    )


def complete_results(plan: Plan, outcomes: Mapping[str, Outcome]) -> None:
    """Leave JUnit XML that agrees with the verdict for every test step, since CI may read nothing else."""
    for step in plan.steps:
        outcome = outcomes.get(step.name)
        if step.role != "test" or outcome is None or outcome.report.status in SUCCESSFUL:
            continue
        report, path = outcome.report, plan.spec.folder / f"{step.file_name}.xml"
        cases = []
        with contextlib.suppress(OSError, ShipwayError):
            if report.tests and report.tests.failed and shows_a_failure(path):
                continue
            cases = list(read_cases(path)) if report.tests else []
        if not count(cases).failed:
            cases.append(Case(step.name, "skipped" if report.status == "not-run" else "failed", report.reason or ""))
        write_cases(path, step.name, cases)


def remove_leftovers(plan: Plan) -> None:
    """Remove the results, logs and artifacts of steps that the target no longer has."""
    if plan.problem:
        return
    stems = {step.file_name for step in (*plan.steps, *plan.development)}
    packages = {product.made_by.artifact_folder for product in plan.products}
    folder = plan.spec.folder
    for path in [*folder.glob("*.xml"), *folder.glob("*.log")]:
        if path.stem not in stems:
            remove(path)
    for path in folder.glob("artifacts/*"):
        if path.name not in packages:
            remove(path)
