"""The steps of a job on GitHub Actions, each on one line."""

from collections.abc import Mapping, Sequence

from shipway.ci.user_text import shell_command
from shipway.ci.workflow import BUNDLES, RESULTS, Job, Workflow
from shipway.ci.yaml_text import flow
from shipway.project import lock
from shipway.settings.ci import SetupAction

_PINS = {
    "cache": ("cdf6c1fa76f9f475f3d7449005a359c84ca0f306", "v5.0.3"),
    "checkout": ("de0fac2e4500dabe0009e67214ff5f5447ce83dd", "v6.0.2"),
    "download-artifact": ("37930b1c2abaa49bbe596cd826c3c89aef350131", "v7.0.0"),
    "setup-python": ("a309ff8b426b58ec0e2a45f0f869d46889d02405", "v6.2.0"),
    "upload-artifact": ("b7c566a772e6b6bfb58ed0dc250532a479d7789f", "v6"),
}
_CACHES = ("~/.cache/shipway", "~/Library/Caches/shipway", "~/AppData/Local/shipway/Cache")


def expression(text: str) -> str:
    return f"${{{{ {text} }}}}"


def run(command: str, **more: object) -> str:
    return f"- {flow({'run': command, **more})}"


def _action(name: str, inputs: Mapping[str, object], condition: str | None = None) -> str:
    commit, release = _PINS[name]
    return f"- {flow({'uses': f'actions/{name}@{commit}', 'if': condition, 'with': inputs})} # {release}"


def opening(workflow: Workflow, *, history: bool, sources: bool = True, clean: bool = True) -> list[str]:
    """Return the steps that start every job: check out the sources, set up Python and install Shipway."""
    checkout = {
        "persist-credentials": False,
        "fetch-depth": 0 if history else None,
        "submodules": "recursive" if sources and workflow.has_submodules else None,
        "lfs": True if sources and workflow.has_lfs else None,
        "clean": None if clean else False,
    }
    return [
        _action("checkout", checkout),
        _action("setup-python", {"python-version": workflow.ci.python}),
        run(workflow.install_command),
    ]


def download(pattern: str) -> str:
    return _action("download-artifact", {"pattern": pattern, "path": BUNDLES})


def upload(name: str, *paths: str) -> str:
    inputs = {"name": name, "path": "\n".join(paths), "include-hidden-files": True, "overwrite": True}
    return _action("upload-artifact", inputs, "always()")


def of_targets(workflow: Workflow, job: Job) -> list[str]:
    is_build, folder = job.name == "build", expression(f"matrix.{job.folder_key}")
    clean = workflow.ci.clean or workflow.is_release or not is_build
    steps = opening(workflow, history=workflow.needs_history, clean=clean)
    # A release is never built from a cache, which other runs can write.
    if not workflow.is_release:
        steps.append(_cache(workflow, f"shipway-{job.name}-{folder}"))
    if not is_build:
        steps.append(download(f"bundle-build-{folder}"))
    for step, targets in job.setup:
        what = (
            {"uses": step.uses, "with": _inputs(step) or None}
            if isinstance(step, SetupAction)
            else {"run": shell_command(step.run)}
        )
        steps.append("- " + flow({**what, "if": _is_among(targets) or None}))
    variables = {variable: expression(f"matrix.{key}") for variable, key in job.variables.items()}
    for name, targets in job.secrets(workflow.ci).items():
        secret = f"secrets.{name}"
        variables[name] = expression(f"({_is_among(targets)}) && {secret} || ''" if targets else secret)
    steps += [run(job.command, env=variables), upload(f"logs-{job.name}-{folder}", *RESULTS)]
    if job.saves_bundle:
        steps.append(upload(f"bundle-{job.name}-{folder}", f"{BUNDLES}/{folder}" if is_build else BUNDLES))
    return steps


def _inputs(step: SetupAction) -> dict[str, str | int | bool]:
    return step.inputs | {key: expression(f"secrets.{name}") for key, name in step.secrets.items()}


def _cache(workflow: Workflow, name: str) -> str:
    key = f"{name}-" + expression(f"hashFiles('{lock.FILE_NAME}')")
    keys = {"key": key}
    if workflow.project.settings.compiler_cache != "none":
        # An entry is never rewritten, so a compiler cache grows only if each commit has its own.
        keys = {"key": f"{key}-{expression('github.sha')}", "restore-keys": key}
    # A machine of your own keeps its cache by itself.
    return _action("cache", {**keys, "path": "\n".join(_CACHES)}, "runner.environment == 'github-hosted'")


def _is_among(targets: Sequence[str]) -> str:
    names = (name.replace("'", "''") for name in targets)
    return " || ".join(f"matrix.target == '{name}'" for name in names)
