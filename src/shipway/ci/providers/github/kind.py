"""GitHub Actions: ci.yml and release.yml."""

import json
import re
from collections.abc import Sequence

from shipway.ci.matrix import Row, is_hosted
from shipway.ci.provider import CiProvider
from shipway.ci.providers.github import steps
from shipway.ci.providers.github.steps import download, expression, opening, run, upload
from shipway.ci.service import CiService
from shipway.ci.user_text import shell_command
from shipway.ci.workflow import Job, Workflow, if_set
from shipway.ci.yaml_text import document, entries, flow, nested
from shipway.formats.manifest import DIST
from shipway.settings.ci import CiCheck

_SERVICE = CiService(
    name="github",
    hosted_runners={
        "linux-x64": "ubuntu-24.04",
        "macos-arm64": "macos-15",
        "windows-x64": "windows-2025",
        "linux-aarch64": "ubuntu-24.04-arm",
        "macos-x64": "macos-15-intel",
    },
    expression=re.compile(r"\$\{\{"),
    action=re.compile(r".*/.*", re.DOTALL),
    has_identity_tokens=True,
)
_LINUX = _SERVICE.runner_for("linux")


class GitHubActions(CiProvider):
    service = _SERVICE

    def files(self, ci: Workflow, release: Workflow) -> dict[str, str]:
        return {".github/workflows/ci.yml": _workflow(ci), ".github/workflows/release.yml": _workflow(release)}

    def matrix_line(self, job: Job, rows: Sequence[Row]) -> str:
        return f"{job.name}={json.dumps([_row(job, row) for row in rows])}"


def _workflow(workflow: Workflow) -> str:
    if workflow.is_release:
        concurrency: dict[str, object] = {"group": "release-${{ github.ref }}"}
    else:
        concurrency = {"group": "ci-${{ github.event.pull_request.number || github.run_id }}"}
        concurrency["cancel-in-progress"] = workflow.ci.cancel_superseded
    head = {
        "permissions": {"contents": "read"},
        "concurrency": concurrency,
        "defaults": {"run": {"shell": "bash"}},
        "env": {each.variable: expression(f"inputs.{each.name}") for each in workflow.inputs} or None,
    }
    jobs = _plan(workflow) if workflow.has_plan else []
    jobs += [line for job in workflow.jobs for line in _targets(workflow, job)]
    if workflow.is_release:
        jobs += _release(workflow)
    else:
        jobs += [line for name, check in workflow.ci.checks.items() for line in _check(workflow, name, check)]
    name = f"name: {'Release' if workflow.is_release else 'CI'}"
    return document([name, *nested("on", _triggers(workflow)), *entries(head), *nested("jobs", jobs)])


def _triggers(workflow: Workflow) -> list[str]:
    ci = workflow.ci
    if workflow.is_release and ci.release.when_published:
        lines = entries({"release": {"types": ["published"]}})
    elif workflow.is_release:
        lines = entries({"push": {"tags": ci.release.tags} if ci.release.tags else None})
    else:
        lines = entries({"push": {"branches": ci.branches} if ci.branches else None})
        if ci.pull_requests != "none":
            lines.append("pull_request:")
        lines += entries({"schedule": [{"cron": ci.nightly}] if ci.nightly else None})
    inputs = {each.name: {"description": each.description, "type": "string"} for each in workflow.inputs}
    return lines + (entries({"workflow_dispatch": {"inputs": inputs}}) if inputs else ["workflow_dispatch:"])


def _plan(workflow: Workflow) -> list[str]:
    outputs = {job.name: expression(f"steps.plan.outputs.{job.name}") for job in workflow.jobs}
    command = workflow.plan_command(if_set("CI_SINCE", "--since")) + ' >> "$GITHUB_OUTPUT"'
    since = {"CI_SINCE": expression("github.event.pull_request.base.sha")} if workflow.limits_to_affected else None
    steps = [*opening(workflow, history=True), run(command, id="plan", env=since)]
    head = {"runs-on": _LINUX, "timeout-minutes": 15, "outputs": outputs}
    return nested("plan", [*entries(head), *nested("steps", steps)])


def _row(job: Job, row: Row) -> dict[str, object]:
    values, labels = job.values(row), job.runner(row)
    shown: dict[str, object] = {key: values[key] for key in (*job.variables.values(), job.folder_key) if values[key]}
    shown["runner"] = labels[0] if is_hosted(labels) else list(labels)
    return shown | ({"timeout": row.timeout} if len({each.timeout for each in job.rows}) > 1 else {})


def _targets(workflow: Workflow, job: Job) -> list[str]:
    is_build, rows = job.name == "build", [_row(job, row) for row in job.rows]
    planned = f"needs.plan.outputs.{job.name}"
    needs, conditions = [], []
    if not is_build:
        needs.append("build")
        # One target's failed build must not keep the others from their tests.
        conditions.append("!cancelled()")
    if workflow.has_plan:
        needs.insert(0, "plan")
        conditions.append(f"startsWith({planned}, '[{{')")
    head = {
        "needs": needs or None,
        "if": expression(" && ".join(conditions)) if conditions else None,
        "runs-on": expression("matrix.runner"),
        "timeout-minutes": expression("matrix.timeout") if "timeout" in rows[0] else job.rows[0].timeout,
    }
    if is_build and not workflow.has_plan:
        matrix = nested("matrix", nested("include", (f"- {flow(row)}" for row in rows)))
        strategy = nested("strategy", ["fail-fast: false", *matrix])
    else:
        include = expression(f"fromJSON({planned})") if workflow.has_plan else rows
        strategy = entries({"strategy": {"fail-fast": False, "matrix": {"include": include}}})
    return nested(job.name, [*entries(head), *strategy, *nested("steps", steps.of_targets(workflow, job))])


def _release(workflow: Workflow) -> list[str]:
    release, credentials = workflow.ci.release, workflow.credentials
    # A job is skipped when one that it needs was, as `test` is where no chosen target has a test runner.
    may_skip = "!cancelled() && !failure()" if workflow.has_plan else None
    condition = "!cancelled()" if release.allow_partial else may_skip
    head = {
        "needs": [job.name for job in workflow.jobs],
        "if": condition and expression(condition),
        "runs-on": release.runner or _LINUX,
        "timeout-minutes": workflow.ci.timeout_minutes,
        "environment": release.environment,
        "permissions": credentials.permissions if "write" in credentials.permissions.values() else None,
    }
    secrets = {name: expression(f"secrets.{name}") for name in credentials.secrets}
    steps = [
        *opening(workflow, history=True, sources=False),
        download("bundle-*"),
        run(workflow.release_command, env=secrets or None),
    ]
    if workflow.project.settings.publish:
        return nested("publish", [*entries(head), *nested("steps", steps)])
    return nested("gather", [*entries(head), *nested("steps", [*steps, upload(DIST, DIST)])])


def _check(workflow: Workflow, name: str, check: CiCheck) -> list[str]:
    runners = [_SERVICE.runner_for(system) for system in dict.fromkeys(check.platforms)]
    head = {
        "runs-on": expression("matrix.runner") if len(runners) > 1 else runners[0],
        "timeout-minutes": workflow.ci.timeout_minutes,
        "strategy": {"fail-fast": False, "matrix": {"runner": runners}} if len(runners) > 1 else None,
    }
    steps = [*opening(workflow, history=workflow.needs_history), run(shell_command(check.run))]
    return nested(name, [*entries(head), *nested("steps", steps)])
