"""Azure Pipelines: azure-pipelines.yml and azure-release.yml."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shipway.ci.matrix import Row, is_hosted
from shipway.ci.provider import CiProvider
from shipway.ci.service import CiService
from shipway.ci.user_text import shell_command
from shipway.ci.workflow import BUNDLES, RESULTS, Job, Workflow
from shipway.ci.yaml_text import document, entries, flow, indented, item, nested
from shipway.errors import UsageError
from shipway.formats.manifest import DIST
from shipway.project import lock
from shipway.settings.ci import CiCheck, SetupAction

_Step = Mapping[str, object]
_HOSTED_POOL = "Azure Pipelines"
_SERVICE = CiService(
    name="azure",
    hosted_runners={"linux-x64": "ubuntu-24.04", "macos-x64": "macOS-15", "windows-x64": "windows-2025"},
    expression=re.compile(r"\$(\{\{|\(|\[)"),  # Template expressions, macros and runtime expressions.
    action=re.compile(r"[^/]*"),
)
_LINUX = (_SERVICE.runner_for("linux"),)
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
        install: list[_Step] = [
            {"task": "UsePythonVersion@0", "inputs": {"versionSpec": ci.ci.python}},
            {"bash": ci.install_command},
        ]
        return {"azure-pipelines.yml": _pipeline(ci, install), "azure-release.yml": _pipeline(release, install)}

    def matrix_line(self, job: Job, rows: Sequence[Row]) -> str:
        return f"##vso[task.setvariable variable={job.name};isOutput=true]{json.dumps(_matrix(job, rows))}"


def _pipeline(workflow: Workflow, install: Sequence[_Step]) -> str:
    # A parameter cannot be left empty in the form that starts a run.
    parameters = [
        {"name": each.name, "displayName": each.description, "type": "string", "default": " "}
        for each in workflow.inputs
    ]
    head = {
        **_triggers(workflow),
        "parameters": parameters or None,
        "variables": None if workflow.is_release else {"SHIPWAY_CACHE": "$(Pipeline.Workspace)/shipway"},
    }
    jobs = _plan(workflow, install) if workflow.has_plan else []
    jobs += [line for job in workflow.jobs for line in _targets(workflow, job, install)]
    if workflow.is_release:
        jobs += _release(workflow, install)
    else:
        jobs += [line for name, check in workflow.ci.checks.items() for line in _check(workflow, name, check, install)]
    return document([*entries(_as_text(head)), *nested("jobs", jobs)])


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


def _job(head: Mapping[str, object], steps: Iterable[_Step], strategy: Sequence[str] = ()) -> list[str]:
    lines = nested("steps", (f"- {flow(_as_text(step))}" for step in steps))
    return [*item(_as_text(head)), *indented([*strategy, *lines])]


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


def _checkout(workflow: Workflow, *, history: bool, sources: bool = True) -> _Step:
    return {
        "checkout": "self",
        "fetchDepth": 0 if history else 1,
        "fetchTags": history,
        "submodules": "recursive" if sources and workflow.has_submodules else None,
        "lfs": True if sources and workflow.has_lfs else None,
    }


def _run(workflow: Workflow, command: str, secrets: Mapping[str, str]) -> dict[str, object]:
    inputs = {each.variable: f"${{{{ trim(parameters.{each.name}) }}}}" for each in workflow.inputs}
    return {"bash": command, "env": {**inputs, **secrets} or None}


def _download(inputs: Mapping[str, str]) -> _Step:
    return {"task": "DownloadPipelineArtifact@2", "inputs": {**inputs, "targetPath": f"{_SOURCES}/{BUNDLES}"}}


def _plan(workflow: Workflow, install: Sequence[_Step]) -> list[str]:
    step = _run(workflow, workflow.plan_command(_SINCE), {}) | {"name": "plan"}
    return _job({"job": "plan", "pool": _pool(_LINUX)}, [_checkout(workflow, history=True), *install, step])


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


def _targets(workflow: Workflow, job: Job, install: Sequence[_Step]) -> list[str]:
    planned = f"dependencies.plan.outputs['plan.{job.name}']"
    pools = [_pool(job.runner(row)) for row in job.rows]
    condition = "succeeded()" if job.is_build else "not(canceled())"
    if workflow.has_plan:
        condition = f"and({condition}, contains({planned}, 'CI_TARGET'))"
    head = {
        "job": job.name,
        "dependsOn": workflow.needs(job) or None,
        "condition": None if condition == "succeeded()" else condition,
        "pool": pools[0] if pools.count(pools[0]) == len(pools) else {"name": "$(CI_POOL)", "vmImage": "$(CI_IMAGE)"},
        "timeoutInMinutes": max(row.timeout for row in job.rows),
        "workspace": {"clean": "all"} if workflow.starts_clean(job) else None,
    }
    matrix = _matrix(job, job.rows)
    if job.is_build and not workflow.has_plan:
        strategy = nested("strategy", nested("matrix", entries(matrix)))
    else:
        strategy = entries({"strategy": {"matrix": f"$[ {planned} ]" if workflow.has_plan else matrix}})
    return _job(head, _steps(workflow, job, install), strategy)


def _is_among(targets: Sequence[str]) -> str:
    names = ", ".join("'{}'".format(name.replace("'", "''")) for name in targets)
    return f"and(succeeded(), in(variables.CI_TARGET, {names}))"


def _steps(workflow: Workflow, job: Job, install: Sequence[_Step]) -> list[_Step]:
    folder = f"$(CI_{job.folder_key.upper()})"
    steps = [_checkout(workflow, history=workflow.needs_history), *install]
    if not workflow.is_release:
        steps.append(_cache(workflow, f'shipway | "$(Agent.OS)" | {job.name} | "{folder}"'))
    if not job.is_build:
        steps.append(_download({"artifactName": f"bundle-build-{folder}"}))
    for step, targets in job.setup:
        if isinstance(step, SetupAction):
            inputs = step.inputs | {key: f"$({name})" for key, name in step.secrets.items()}
            what: _Step = {"task": step.uses, "inputs": inputs or None}
        else:
            what = {"bash": shell_command(step.run)}
        steps.append({**what, "condition": _is_among(targets) if targets else None})
    # A step's variables cannot depend on the row, so targets with other secrets get a step of their own.
    groups: dict[tuple[str, ...], list[str]] = {}
    for row in job.rows:
        groups.setdefault((*workflow.ci.secrets, *row.settings.secrets), []).append(row.target)
    for names, targets in groups.items():
        run = _run(workflow, job.command, {name: f"$({name})" for name in names})
        steps.append(run | {"condition": _is_among(targets) if len(groups) > 1 else None})
    results = {"testResultsFiles": RESULTS[-1], "testRunTitle": folder}
    steps.append({"task": "PublishTestResults@2", "condition": "always()", "inputs": results})
    logs = f"logs-{job.name}-{folder}-$(System.JobAttempt)"
    copying = {"Contents": "\n".join(RESULTS), "TargetFolder": _STAGE}
    steps.append({"task": "CopyFiles@2", "condition": "always()", "inputs": copying})
    steps.append({"publish": _STAGE, "artifact": logs, "condition": "always()"})
    if job.saves_bundle:
        # An artifact cannot be replaced, so a failed build's bundle would stand in the way of a second attempt's.
        saved = f"{BUNDLES}/{folder}" if job.is_build else BUNDLES
        condition = None if job.is_build or not workflow.ci.release.allow_partial else "always()"
        steps.append({"publish": saved, "artifact": f"bundle-{job.name}-{folder}", "condition": condition})
    return steps


def _cache(workflow: Workflow, name: str) -> _Step:
    project = workflow.project
    # The task fails on a file that is not there.
    key = f"{name} | {lock.FILE_NAME if (project.root / lock.FILE_NAME).is_file() else project.file}"
    keys = {"key": key}
    if project.settings.compiler_cache != "none":
        keys = {"key": f'{key} | "$(Build.SourceVersion)"', "restoreKeys": key}
    return {"task": "Cache@2", "inputs": {**keys, "path": "$(SHIPWAY_CACHE)"}}


def _release(workflow: Workflow, install: Sequence[_Step]) -> list[str]:
    release, publishes = workflow.ci.release, bool(workflow.project.settings.publish)
    may_skip = "and(not(canceled()), not(failed()))" if workflow.has_plan else None
    head = {
        "job": "publish" if publishes else "gather",
        "dependsOn": [job.name for job in workflow.jobs],
        "condition": "not(canceled())" if release.allow_partial else may_skip,
        "pool": _pool(release.runner or _LINUX),
        "timeoutInMinutes": workflow.ci.timeout_minutes,
        "workspace": {"clean": "all"} if release.runner else None,
        "variables": [{"group": release.environment}] if release.environment else None,
    }
    steps = [
        _checkout(workflow, history=True, sources=False),
        *install,
        _download({"itemPattern": "bundle-*/**"}),
        _run(workflow, workflow.release_command, {name: f"$({name})" for name in workflow.credentials.secrets}),
    ]
    return _job(head, steps if publishes else [*steps, {"publish": DIST, "artifact": DIST}])


def _check(workflow: Workflow, name: str, check: CiCheck, install: Sequence[_Step]) -> list[str]:
    head = {
        "job": name,
        "pool": {"vmImage": "$(CI_IMAGE)"},
        "timeoutInMinutes": workflow.ci.timeout_minutes,
        "strategy": {"matrix": {system: {"CI_IMAGE": _SERVICE.runner_for(system)} for system in check.platforms}},
    }
    return _job(
        head, [_checkout(workflow, history=workflow.needs_history), *install, {"bash": shell_command(check.run)}]
    )
