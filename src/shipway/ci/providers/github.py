"""GitHub Actions: ci.yml and release.yml."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from shipway.ci.installing import pins_text
from shipway.ci.matrix import Row, is_hosted
from shipway.ci.provider import CiProvider
from shipway.ci.service import CiService
from shipway.ci.user_text import shell_command
from shipway.ci.workflow import BUNDLES, PUBLISH, RELEASE_PAGE, RESULTS, RESULTS_SIZE, Job, Workflow, if_set
from shipway.ci.yaml_text import NOTHING, Remarked, document
from shipway.errors import UsageError
from shipway.formats.manifest import DIST
from shipway.project import lock
from shipway.settings.ci import CiCheck, SetupAction

_Table = dict[str, object]
_SERVICE = CiService(
    name="github",
    hosted_runners={
        "linux-x64": "ubuntu-24.04",
        "macos-arm64": "macos-15",
        "windows-x64": "windows-2025",
        "linux-aarch64": "ubuntu-24.04-arm",
        "macos-x64": "macos-15-intel",
        "windows-arm64": "windows-11-arm",
    },
    generator_runners={
        ("windows-x64", "Visual Studio 17 2022"): "windows-2022",
        ("windows-arm64", "Visual Studio 18 2026"): "windows-11-vs2026-arm",
    },
    expression=re.compile(r"\$\{\{"),
    action=re.compile(r".*/.*", re.DOTALL),
    variables=("GITHUB_REPOSITORY",),
    has_identity_tokens=True,
)
_LINUX = _SERVICE.runner_for("linux")
_ACTIONS = {
    "attest": ("1e69f48acb82d1966a394da916b4c1698aa569d6", "v4.2.2"),
    "cache": ("cdf6c1fa76f9f475f3d7449005a359c84ca0f306", "v5.0.3"),
    "checkout": ("de0fac2e4500dabe0009e67214ff5f5447ce83dd", "v6.0.2"),
    "download-artifact": ("37930b1c2abaa49bbe596cd826c3c89aef350131", "v7.0.0"),
    "setup-python": ("a309ff8b426b58ec0e2a45f0f869d46889d02405", "v6.2.0"),
    "upload-artifact": ("b7c566a772e6b6bfb58ed0dc250532a479d7789f", "v6"),
}
_CACHES = ("~/.cache/shipway", "~/Library/Caches/shipway", "~/AppData/Local/shipway/Cache")
_RESULTS = "shipway-results"
_IS_HOSTED = "runner.environment == 'github-hosted'"
_PINS = ".github/shipway-pins.txt"
_NOT_FROM_A_FORK = "(!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository)"


class GitHubActions(CiProvider):
    service = _SERVICE

    def files(self, ci: Workflow, release: Workflow) -> dict[str, str]:
        first, second = ci.ci.file or "ci.yml", ci.ci.release.file or "release.yml"
        if first == second:
            raise UsageError(f"Both workflows would be {first}. Change {ci.project.key('ci', 'file')}.")
        return {
            f".github/workflows/{first}": _workflow(ci, ci.ci.file),
            f".github/workflows/{second}": _workflow(release, ci.ci.release.file),
            _PINS: pins_text(),
        }

    def matrix_line(self, job: Job, rows: Sequence[Row]) -> str:
        return f"{job.name}={json.dumps([_row(job, row) for row in rows])}"


def _workflow(workflow: Workflow, file: str | None) -> str:
    # The names of groups are shared with the repository's other workflows.
    if workflow.is_release:
        concurrency: _Table = {"group": "shipway-release-${{ github.ref }}"}
    else:
        concurrency = {"group": "shipway-ci-${{ github.event.pull_request.number || github.run_id }}"}
        concurrency["cancel-in-progress"] = workflow.ci.cancel_superseded
    jobs = {"plan": _plan(workflow)} if workflow.has_plan else {}
    jobs |= {job.name: _targets(workflow, job) for job in workflow.jobs}
    if not workflow.is_release:
        jobs |= {name: _check(workflow, check) for name, check in workflow.ci.checks.items()}
        jobs["all-passed"] = _summary(list(jobs))
    else:
        jobs["gather"] = _gather(workflow)
        if workflow.project.settings.publish:
            jobs["publish"] = _publish(workflow)
    title = "Release" if workflow.is_release else "CI"
    return document(
        {
            "name": f"{title} ({PurePosixPath(file).stem})" if file else title,
            "on": _triggers(workflow),
            "permissions": {"contents": "read"},
            "concurrency": concurrency,
            "defaults": {"run": {"shell": "bash"}},
            "env": {each.variable: _expression(f"inputs.{each.name}") for each in workflow.inputs} or None,
            "jobs": jobs,
        }
    )


def _triggers(workflow: Workflow) -> _Table:
    ci = workflow.ci
    inputs: _Table = {each.name: {"description": each.description, "type": "string"} for each in workflow.inputs}
    if workflow.is_release and workflow.project.settings.publish:
        inputs[PUBLISH] = {"description": "publish (if not: rehearse)", "type": "boolean", "default": False}
    by_hand = {"workflow_dispatch": {"inputs": inputs} if inputs else NOTHING}
    if workflow.is_release and ci.release.when_published:
        return {"release": {"types": ["published"]}, **by_hand}
    if workflow.is_release:
        return {"push": {"tags": ci.release.tags} if ci.release.tags else None, **by_hand}
    return {
        "push": {"branches": ci.branches} if ci.branches else None,
        "pull_request": None if ci.pull_requests == "none" else NOTHING,
        "schedule": [{"cron": ci.nightly}] if ci.nightly else None,
        **by_hand,
    }


def _plan(workflow: Workflow) -> _Table:
    command = workflow.plan_command(if_set("CI_SINCE", "--since")) + ' >> "$GITHUB_OUTPUT"'
    since = {"CI_SINCE": _expression("github.event.pull_request.base.sha")} if workflow.limits_to_affected else None
    choose = {"name": "Choose the targets", "id": "plan", "run": command, "env": since}
    return {
        "runs-on": _LINUX,
        "timeout-minutes": 15,
        "outputs": {job.name: _expression(f"steps.plan.outputs.{job.name}") for job in workflow.jobs},
        "steps": [_checkout(workflow, history=True), *_install(workflow, [[_LINUX]]), choose],
    }


def _row(job: Job, row: Row) -> _Table:
    labels = job.runner(row)
    shown: _Table = {**job.matrix_values(row), "runner": labels[0] if is_hosted(labels) else list(labels)}
    return shown | ({"timeout": row.timeout} if len({each.timeout for each in job.rows}) > 1 else {})


def _targets(workflow: Workflow, job: Job) -> _Table:
    rows, planned = [_row(job, row) for row in job.rows], f"needs.plan.outputs.{job.name}"
    # One target's failed build must not keep the others from their tests.
    conditions = [] if job.is_build else ["!cancelled()"]
    if workflow.has_plan:
        conditions.append(f"startsWith({planned}, '[{{')")
    if job.is_own and not workflow.is_release:
        conditions.append(_NOT_FROM_A_FORK)
    include = _expression(f"fromJSON({planned})") if workflow.has_plan else rows
    return {
        "name": f"{job.stage} {_expression('matrix.target')}",
        "needs": workflow.needs(job) or None,
        "if": _expression(" && ".join(conditions)) if conditions else None,
        "runs-on": _expression("matrix.runner"),
        "timeout-minutes": _expression("matrix.timeout") if "timeout" in rows[0] else job.rows[0].timeout,
        # An environment's secrets take the place of the repository's, and it can be limited to some branches.
        "environment": _expression("!github.event.pull_request && 'results' || ''")
        if workflow.shares_results(job)
        else None,
        "strategy": {"fail-fast": False, "matrix": {"include": include}},
        "steps": _steps(workflow, job),
    }


def _gather(workflow: Workflow) -> _Table:
    settings, release = workflow.project.settings, workflow.ci.release
    # A job is skipped when one that it needs was, as `test` is where no chosen target has a test runner.
    may_skip = "!cancelled() && !failure()" if workflow.has_plan else None
    condition = "!cancelled()" if release.allow_partial else may_skip
    runner, variables = workflow.gather_runner, _secrets(settings.credentials) or {}
    if "GITHUB_TOKEN" in workflow.credentials.secrets:  # Here it can only read, which finds the previous release.
        variables["GITHUB_TOKEN"] = _expression("github.token")
    return {
        "needs": [*["plan"] * workflow.has_plan, *(job.name for job in workflow.jobs)],
        "if": condition and _expression(condition),
        "runs-on": _labels(runner),
        "timeout-minutes": workflow.ci.timeout_minutes,
        "environment": release.environment if settings.credentials else None,
        "steps": [
            _checkout(workflow, history=True, sources=workflow.joins),
            *_install(workflow, [runner], _PINS),
            _action("Download the bundles", "download-artifact", {"pattern": "bundle-*", "path": BUNDLES}),
            {"name": "Gather the release", "run": workflow.gather_command, "env": variables or None},
            _upload("the release", DIST, DIST),
            _upload("its report", "release-report", RELEASE_PAGE),
        ],
    }


def _publish(workflow: Workflow) -> _Table:
    release, permissions = workflow.ci.release, workflow.credentials.permissions
    runner = release.runner or (_LINUX,)
    steps = [
        _checkout(workflow, history=True, sources=False),
        *_install(workflow, [runner], _PINS),
        _action("Download the release", "download-artifact", {"name": DIST, "path": DIST}),
        {"name": "Publish", "run": workflow.publish_command, "env": _secrets(workflow.credentials.secrets)},
    ]
    if permissions["contents"] == "write":  # It makes a release on GitHub.
        permissions = permissions | {"id-token": "write", "attestations": "write"}
        # Only the dearest plan has attestations for private repositories.
        is_public = _expression("!github.event.repository.private")
        steps.append(_action("Attest the files", "attest", {"subject-checksums": f"{DIST}/SHA256SUMS"}, is_public))
    is_wanted = f"(github.event_name != 'workflow_dispatch' || inputs.{PUBLISH})"
    return {
        "needs": ["gather"],
        "if": _expression(f"!cancelled() && needs.gather.result == 'success' && {is_wanted}"),
        "runs-on": _labels(runner),
        "timeout-minutes": workflow.ci.timeout_minutes,
        "environment": release.environment,
        "permissions": permissions if "write" in permissions.values() else None,
        "steps": steps,
    }


def _check(workflow: Workflow, check: CiCheck) -> _Table:
    runners = [_SERVICE.runner_for(system) for system in dict.fromkeys(check.platforms)]
    return {
        "runs-on": _expression("matrix.runner") if len(runners) > 1 else runners[0],
        "timeout-minutes": workflow.ci.timeout_minutes,
        "strategy": {"fail-fast": False, "matrix": {"runner": runners}} if len(runners) > 1 else None,
        "steps": [
            _checkout(workflow, history=workflow.needs_history),
            *_install(workflow, [[_LINUX]]),
            {"name": "Check", "run": shell_command(check.run)},
        ],
    }


def _summary(jobs: list[str]) -> _Table:
    """The one job for branch protection to require. It always runs, since a skipped job would count as passed."""
    has_failed = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"
    step = {"name": "Fail if a job did", "if": has_failed, "run": "exit 1"}
    return {"needs": jobs, "if": "always()", "runs-on": _LINUX, "timeout-minutes": 5, "steps": [step]}


def _expression(text: str) -> str:
    return f"${{{{ {text} }}}}"


def _labels(runner: Sequence[str]) -> str | Sequence[str]:
    return runner[0] if is_hosted(runner) else runner


def _secrets(names: Iterable[str]) -> dict[str, str] | None:
    return {name: _expression(f"secrets.{name}") for name in names} or None


def _action(title: str, name: str, inputs: Mapping[str, object], condition: str | None = None) -> _Table:
    commit, release = _ACTIONS[name.partition("/")[0]]
    return {"name": title, "if": condition, "uses": Remarked(f"actions/{name}@{commit}", release), "with": inputs}


def _checkout(workflow: Workflow, *, history: bool, sources: bool = True, clean: bool = True) -> _Table:
    inputs = {
        "persist-credentials": False,
        "fetch-depth": 0 if history else None,
        "submodules": "recursive" if sources and workflow.has_submodules else None,
        "lfs": True if sources and workflow.has_lfs else None,
        "clean": None if clean else False,
    }
    return _action("Check out", "checkout", inputs)


def _install(workflow: Workflow, runners: Iterable[Sequence[str]], pins: str | None = None) -> list[_Table]:
    python = _action("Set up Python", "setup-python", {"python-version": workflow.ci.python})
    if making := workflow.own_python(runners):
        command = f'''{making}\nprintf '%s\\n' "$CI_VENV/bin" "$CI_VENV/Scripts" >> "$GITHUB_PATH"'''
        folder = _expression("runner.temp") + "/shipway"
        python = {"name": "Make an environment", "run": command, "env": {"CI_VENV": folder}}
    return [python, {"name": "Install Shipway", "run": workflow.install_command(pins)}]


def _upload(what: str, name: str, *paths: str) -> _Table:
    inputs = {"name": name, "path": "\n".join(paths), "include-hidden-files": True, "overwrite": True}
    return _action(f"Upload {what}", "upload-artifact", inputs, "always()")


def _steps(workflow: Workflow, job: Job) -> list[_Table]:
    folder = _expression(f"matrix.{job.folder_key}")
    steps = [
        _checkout(workflow, history=workflow.needs_history, clean=workflow.starts_clean(job)),
        *_install(workflow, map(job.runner, job.rows)),
    ]
    # A release is never built from a cache, which other runs can write.
    if not workflow.is_release:
        steps.append(_cache(workflow, f"shipway-{job.stage}-{folder}"))
    prefix = f"{_RESULTS}-{folder}@"
    results = {"key": f"{prefix}{_expression('github.sha')}", "path": f"{_expression('runner.temp')}/{_RESULTS}"}
    if keeps_results := workflow.keeps_results(job):
        inputs = results | {"restore-keys": prefix}
        steps.append(_action("Restore earlier results", "cache/restore", inputs, _IS_HOSTED))
    if not job.is_build:
        inputs = {"name": f"bundle-build-{folder}", "path": BUNDLES}
        steps.append(_action("Download the bundle", "download-artifact", inputs))
    for step, targets in job.setup:
        if isinstance(step, SetupAction):
            given = step.inputs | {key: _expression(f"secrets.{name}") for key, name in step.secrets.items()}
            what: _Table = {"uses": step.uses, "with": given or None}
        else:
            what = {"run": shell_command(step.run)}
        steps.append({"name": "Prepare the runner", "if": _is_among(targets) or None, **what})
    variables = {variable: _expression(f"matrix.{key}") for variable, key in job.variables.items()}
    for name, targets in job.secrets(workflow.ci).items():
        secret = f"secrets.{name}"
        variables[name] = _expression(f"({_is_among(targets)}) && {secret} || ''" if targets else secret)
    if keeps_results:
        place = f"{_IS_HOSTED} && format('{{0}}/{_RESULTS}', runner.temp) || ''"
        variables |= {
            "SHIPWAY_RESULTS_CACHE": _expression(place),
            "SHIPWAY_RESULTS_SIZE": _expression(f"{_IS_HOSTED} && '{RESULTS_SIZE}' || ''"),
        }
    steps.append({"name": job.title, "run": job.command, "env": variables})
    if keeps_results:
        is_trusted = _expression(f"!cancelled() && !github.event.pull_request && {_IS_HOSTED}")
        steps.append(_action("Save the results", "cache/save", results, is_trusted))
    steps.append(_upload("the logs", f"logs-{job.stage}-{folder}", *RESULTS))
    if job.saves_bundle:
        saved = f"{BUNDLES}/{folder}" if job.is_build else BUNDLES
        steps.append(_upload("the bundle", f"bundle-{job.stage}-{folder}", saved))
    return steps


def _cache(workflow: Workflow, name: str) -> _Table:
    key = f"{name}-" + _expression(f"hashFiles('{lock.FILE_NAME}')")
    keys = {"key": key}
    if workflow.project.settings.compiler_cache != "none":
        # An entry is never rewritten, so a compiler cache grows only if each commit has its own.
        keys = {"key": f"{key}-{_expression('github.sha')}", "restore-keys": key}
    # A machine of your own keeps its cache by itself.
    inputs = {**keys, "path": "\n".join(_CACHES)}
    return _action("Restore Shipway's cache", "cache", inputs, _IS_HOSTED)


def _is_among(targets: Sequence[str]) -> str:
    names = (name.replace("'", "''") for name in targets)
    return " || ".join(f"matrix.target == '{name}'" for name in names)
