"""Azure Pipelines: azure-pipelines.yml and azure-release.yml."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shipway.ci.installing import pins_text
from shipway.ci.matrix import Row, is_hosted
from shipway.ci.provider import CiProvider
from shipway.ci.service import CiService
from shipway.ci.user_text import shell_command
from shipway.ci.workflow import BUNDLES, PUBLISH, RELEASE_PAGE, RESULTS, RESULTS_SIZE, Job, Workflow
from shipway.ci.yaml_text import document
from shipway.errors import UsageError
from shipway.formats.manifest import DIST
from shipway.project import lock
from shipway.settings.ci import CiCheck, SetupAction

_Table = dict[str, object]
_HOSTED_POOL = "Azure Pipelines"
_SERVICE = CiService(
    name="azure",
    hosted_runners={"linux-x64": "ubuntu-24.04", "macos-x64": "macOS-15", "windows-x64": "windows-2025"},
    generator_runners={("windows-x64", "Visual Studio 17 2022"): "windows-2022"},
    expression=re.compile(r"\$(\{\{|\(|\[)"),  # Template expressions, macros and runtime expressions.
    action=re.compile(r"[^/]*"),
)
_LINUX = (_SERVICE.runner_for("linux"),)
_PINS = "azure-shipway-pins.txt"
_SOURCES = "$(Build.SourcesDirectory)"
_STAGE = "$(Build.ArtifactStagingDirectory)"
# A pull request is checked out as a merge, whose first parent is the branch that it is for.
_SINCE = "${SYSTEM_PULLREQUEST_PULLREQUESTID:+--since=HEAD~1}"


class AzurePipelines(CiProvider):
    service = _SERVICE

    def files(self, ci: Workflow, release: Workflow) -> dict[str, str]:
        if ci.ci.release.when_published:
            key = ci.project.key("ci", "release", "when-published")
            raise UsageError(f"{key} is an event that Azure Pipelines does not have. Start releases with `tags`.")
        first, second = ci.ci.file or "azure-pipelines.yml", ci.ci.release.file or "azure-release.yml"
        if first == second:
            raise UsageError(f"Both pipelines would be {first}. Change {ci.project.key('ci', 'file')}.")
        return {first: _pipeline(ci), second: _pipeline(release), _PINS: pins_text()}

    def matrix_line(self, job: Job, rows: Sequence[Row]) -> str:
        return f"##vso[task.setvariable variable={job.name};isOutput=true]{json.dumps(_matrix(job, rows))}"


def _pipeline(workflow: Workflow) -> str:
    # A parameter cannot be left empty in the form that starts a run.
    parameters: list[_Table] = [
        {"name": each.name, "displayName": each.description, "type": "string", "default": " "}
        for each in workflow.inputs
    ]
    jobs = [_plan(workflow)] if workflow.has_plan else []
    jobs += [_targets(workflow, job) for job in workflow.jobs]
    if not workflow.is_release:
        jobs += [_check(workflow, name, check) for name, check in workflow.ci.checks.items()]
    else:
        jobs.append(_gather(workflow))
        if workflow.project.settings.publish:
            jobs.append(_publish(workflow))
            shown = "publish (if not: rehearse)"
            parameters.append({"name": PUBLISH, "displayName": shown, "type": "boolean", "default": False})
    variables = None if workflow.is_release else {"SHIPWAY_CACHE": "$(Pipeline.Workspace)/shipway"}
    if variables and any(map(workflow.keeps_results, workflow.jobs)):
        variables["SHIPWAY_RESULTS_CACHE"] = "$(Pipeline.Workspace)/shipway-results"
        variables["SHIPWAY_RESULTS_SIZE"] = RESULTS_SIZE
    table = {**_triggers(workflow), "parameters": parameters or None, "variables": variables, "jobs": jobs}
    return document(_as_text(table))


def _triggers(workflow: Workflow) -> dict[str, object]:
    ci = workflow.ci
    if workflow.is_release:
        return {"trigger": {"tags": {"include": ci.release.tags}} if ci.release.tags else "none", "pr": "none"}
    nightly = {"cron": ci.nightly, "branches": {"include": ci.branches[:1] or ["main"]}, "always": True}
    pull_requests = {"autoCancel": ci.cancel_superseded, "branches": {"include": ["*"]}}
    return {
        "trigger": {"branches": {"include": ci.branches}} if ci.branches else "none",
        "pr": "none" if ci.pull_requests == "none" else pull_requests,
        "schedules": [nightly] if ci.nightly else None,
    }


def _as_text(value: Any) -> Any:
    """Turn numbers and booleans into strings, since Azure's schema has neither."""
    if isinstance(value, Mapping):
        return {key: _as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return json.dumps(value) if isinstance(value, int) else value


def _pool(labels: Sequence[str]) -> dict[str, str]:
    if is_hosted(labels):
        return {"vmImage": labels[0]}
    return {"name": next((label for label in labels if label != "self-hosted"), "Default")}


def _checkout(workflow: Workflow, *, history: bool, sources: bool = True) -> _Table:
    return {
        "checkout": "self",
        "displayName": "Check out",
        "fetchDepth": 0 if history else 1,
        "fetchTags": history,
        "submodules": "recursive" if sources and workflow.has_submodules else None,
        "lfs": True if sources and workflow.has_lfs else None,
    }


def _task(title: str, name: str, inputs: Mapping[str, object] | None, condition: str | None = None) -> _Table:
    return {"task": name, "displayName": title, "condition": condition, "inputs": inputs}


def _bash(title: str, command: str, variables: Mapping[str, str] | None = None) -> _Table:
    return {"bash": command, "displayName": title, "env": variables or None}


def _run(workflow: Workflow, title: str, command: str, secrets: Iterable[str] = ()) -> _Table:
    inputs = {each.variable: f"${{{{ trim(parameters.{each.name}) }}}}" for each in workflow.inputs}
    return _bash(title, command, inputs | {name: f"$({name})" for name in secrets})


def _install(workflow: Workflow, runners: Iterable[Sequence[str]], pins: str | None = None) -> list[_Table]:
    python = _task("Set up Python", "UsePythonVersion@0", {"versionSpec": workflow.ci.python})
    if making := workflow.own_python(runners):
        command = f'''{making} &&\nprintf '##vso[task.prependpath]%s\\n' "$CI_VENV/bin" "$CI_VENV/Scripts"'''
        python = _bash("Make an environment", command, {"CI_VENV": "$(Agent.TempDirectory)/shipway"})
    return [python, _bash("Install Shipway", workflow.install_command(pins))]


def _download(what: str, inputs: Mapping[str, str], folder: str = BUNDLES) -> _Table:
    return _task(f"Download {what}", "DownloadPipelineArtifact@2", {**inputs, "targetPath": f"{_SOURCES}/{folder}"})


def _upload(what: str, path: str, name: str, condition: str | None) -> _Table:
    return {"publish": path, "displayName": f"Upload {what}", "condition": condition, "artifact": name}


def _plan(workflow: Workflow) -> _Table:
    step = _run(workflow, "Choose the targets", workflow.plan_command(_SINCE)) | {"name": "plan"}
    steps = [_checkout(workflow, history=True), *_install(workflow, [_LINUX]), step]
    return {"job": "plan", "pool": _pool(_LINUX), "steps": steps}


def _matrix(job: Job, rows: Sequence[Row]) -> dict[str, dict[str, str]]:
    """Return the job's matrix, with one leg for each row. Azure turns a leg's keys into variables."""
    pools = [_pool(job.runner(row)) for row in job.rows]
    matrix: dict[str, dict[str, str]] = {}
    for row in rows:
        pool = _pool(job.runner(row))
        shown = {f"CI_{key.upper()}": value for key, value in job.matrix_values(row).items()}
        if any(each != pool for each in pools):
            shown |= {"CI_POOL": pool.get("name", _HOSTED_POOL), "CI_IMAGE": pool.get("vmImage", "")}
        leg = re.sub(r"^(?![A-Za-z])", "t", re.sub(r"\W", "_", row.target, flags=re.ASCII))
        matrix[f"{leg}_{len(matrix)}" if leg in matrix else leg] = shown
    return matrix


def _targets(workflow: Workflow, job: Job) -> _Table:
    planned = f"dependencies.plan.outputs['plan.{job.name}']"
    pools = [_pool(job.runner(row)) for row in job.rows]
    conditions = ["succeeded()" if job.is_build else "not(canceled())"]
    if workflow.has_plan:
        conditions.append(f"contains({planned}, 'CI_TARGET')")
    if job.is_own and not workflow.is_release:
        conditions.append("ne(variables['System.PullRequest.IsFork'], 'True')")
    condition = f"and({', '.join(conditions)})" if len(conditions) > 1 else conditions[0]
    return {
        "job": job.name,
        "dependsOn": workflow.needs(job) or None,
        "condition": None if condition == "succeeded()" else condition,
        "pool": pools[0] if pools.count(pools[0]) == len(pools) else {"name": "$(CI_POOL)", "vmImage": "$(CI_IMAGE)"},
        "timeoutInMinutes": max(row.timeout for row in job.rows),
        "workspace": {"clean": "all"} if workflow.starts_clean(job) else None,
        "strategy": {"matrix": f"$[ {planned} ]" if workflow.has_plan else _matrix(job, job.rows)},
        "steps": _steps(workflow, job),
    }


def _is_among(targets: Sequence[str]) -> str:
    names = ", ".join("'{}'".format(name.replace("'", "''")) for name in targets)
    return f"and(succeeded(), in(variables.CI_TARGET, {names}))"


def _steps(workflow: Workflow, job: Job) -> list[_Table]:
    folder = f"$(CI_{job.folder_key.upper()})"
    steps = [_checkout(workflow, history=workflow.needs_history), *_install(workflow, map(job.runner, job.rows))]
    if not workflow.is_release:
        steps.append(_cache(workflow, f'shipway | "$(Agent.OS)" | {job.stage} | "{folder}"'))
    if workflow.keeps_results(job):
        # What a pull request saves stays in a scope of its own, and Shipway adds nothing to it there.
        prefix = f'shipway-results | "{folder}"'
        keys = {"key": f'{prefix} | "$(Build.SourceVersion)"', "restoreKeys": prefix}
        steps.append(_bash("Make the folder that the cache task insists on", 'mkdir -p "$SHIPWAY_RESULTS_CACHE"'))
        steps.append(_task("Restore earlier results", "Cache@2", {**keys, "path": "$(SHIPWAY_RESULTS_CACHE)"}))
    if not job.is_build:
        steps.append(_download("the bundle", {"artifactName": f"bundle-build-{folder}"}))
    for step, targets in job.setup:
        if isinstance(step, SetupAction):
            inputs = step.inputs | {key: f"$({name})" for key, name in step.secrets.items()}
            what = _task("Prepare the runner", step.uses, inputs or None)
        else:
            what = _bash("Prepare the runner", shell_command(step.run))
        steps.append({**what, "condition": _is_among(targets) if targets else None})
    # A step's variables cannot depend on the row, so targets with other secrets get a step of their own.
    groups: dict[tuple[str, ...], list[str]] = {}
    for row in job.rows:
        groups.setdefault((*workflow.ci.secrets, *row.settings.secrets), []).append(row.target)
    for names, targets in groups.items():
        run = _run(workflow, job.title, job.command, names)
        steps.append(run | {"condition": _is_among(targets) if len(groups) > 1 else None})
    results = {"testResultsFiles": RESULTS[-1], "testRunTitle": folder}
    steps += [
        _task("Upload the test results", "PublishTestResults@2", results, "always()"),
        _task("Collect the logs", "CopyFiles@2", {"Contents": "\n".join(RESULTS), "TargetFolder": _STAGE}, "always()"),
        _upload("the logs", _STAGE, f"logs-{job.stage}-{folder}-$(System.JobAttempt)", "always()"),
    ]
    if job.saves_bundle:
        # An artifact cannot be replaced, so a failed build's bundle would stand in the way of a second attempt's.
        saved = f"{BUNDLES}/{folder}" if job.is_build else BUNDLES
        condition = None if job.is_build or not workflow.ci.release.allow_partial else "always()"
        steps.append(_upload("the bundle", saved, f"bundle-{job.stage}-{folder}", condition))
    return steps


def _cache(workflow: Workflow, name: str) -> _Table:
    project = workflow.project
    # The task fails on a file that is not there.
    key = f"{name} | {lock.FILE_NAME if (project.root / lock.FILE_NAME).is_file() else project.file}"
    keys = {"key": key}
    if project.settings.compiler_cache != "none":
        keys = {"key": f'{key} | "$(Build.SourceVersion)"', "restoreKeys": key}
    return _task("Restore Shipway's cache", "Cache@2", {**keys, "path": "$(SHIPWAY_CACHE)"})


def _release_job(workflow: Workflow, runner: Sequence[str], secrets: Sequence[str]) -> _Table:
    group = workflow.ci.release.environment
    return {
        "pool": _pool(runner),
        "timeoutInMinutes": workflow.ci.timeout_minutes,
        "workspace": None if is_hosted(runner) else {"clean": "all"},
        "variables": [{"group": group}] if group and secrets else None,
    }


def _gather(workflow: Workflow) -> _Table:
    may_skip = "and(not(canceled()), not(failed()))" if workflow.has_plan else None
    secrets = workflow.project.settings.credentials
    return {
        "job": "gather",
        "dependsOn": [job.name for job in workflow.jobs],
        "condition": "not(canceled())" if workflow.ci.release.allow_partial else may_skip,
        **_release_job(workflow, workflow.gather_runner, secrets),
        "steps": [
            _checkout(workflow, history=True, sources=workflow.joins),
            *_install(workflow, [workflow.gather_runner], _PINS),
            _download("the bundles", {"itemPattern": "bundle-*/**"}),
            _run(workflow, "Gather the release", workflow.gather_command, secrets),
            _upload("the release", DIST, DIST, None),
            _upload("its report", RELEASE_PAGE, "release-report-$(System.JobAttempt)", "succeededOrFailed()"),
            # Under another name, which leaves the usual one to a second attempt.
            _upload("the refused release", DIST, f"{DIST}-refused-$(System.JobAttempt)", "failed()"),
        ],
    }


def _publish(workflow: Workflow) -> _Table:
    runner, secrets = workflow.ci.release.runner or _LINUX, workflow.credentials.secrets
    is_wanted = f"or(ne(variables['Build.Reason'], 'Manual'), ${{{{ parameters.{PUBLISH} }}}})"
    return {
        "job": "publish",
        "dependsOn": ["gather"],
        "condition": f"and(not(canceled()), eq(dependencies.gather.result, 'Succeeded'), {is_wanted})",
        **_release_job(workflow, runner, secrets),
        "steps": [
            _checkout(workflow, history=True, sources=False),
            *_install(workflow, [runner], _PINS),
            _download("the release", {"artifactName": DIST}, DIST),
            _run(workflow, "Publish", workflow.publish_command, secrets),
        ],
    }


def _check(workflow: Workflow, name: str, check: CiCheck) -> _Table:
    return {
        "job": name,
        "pool": {"vmImage": "$(CI_IMAGE)"},
        "timeoutInMinutes": workflow.ci.timeout_minutes,
        "strategy": {"matrix": {system: {"CI_IMAGE": _SERVICE.runner_for(system)} for system in check.platforms}},
        "steps": [
            _checkout(workflow, history=workflow.needs_history),
            *_install(workflow, [_LINUX]),
            _bash("Check", shell_command(check.run)),
        ],
    }
