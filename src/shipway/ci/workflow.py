"""What the jobs of a workflow do, whichever service runs them. Each is one command for bash."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shipway.ci.installing import install_command
from shipway.ci.matrix import Row, is_hosted
from shipway.ci.service import CiService
from shipway.ci.user_text import require_plain_names, shell_command
from shipway.errors import UsageError
from shipway.formats.manifest import DIST
from shipway.project.version import VersionTag
from shipway.release import page
from shipway.settings import Project
from shipway.settings.ci import Ci, SetupAction, SetupCommand
from shipway.system import git
from shipway.system.environment import variable_name
from shipway.system.files import STATE_FOLDER

BUNDLES = "bundles"
PUBLISH = "publish"
"""The input without which a release that is started by hand only rehearses."""
RELEASE_PAGE = f"{STATE_FOLDER}/{page.FILE_NAME}"
RESULTS_SIZE = "500 MB"
"""For each target, in a service's cache. Each commit saves its own copy."""
RESULTS = (".shipway/*/report.*", ".shipway/*/*.log", ".shipway/*/*.xml")


@dataclass(frozen=True)
class Credentials:
    """What the publishers and the signing of the checksums need, which no build gets."""

    secrets: list[str]
    permissions: dict[str, str]
    """The permissions that GitHub's own token needs."""


@dataclass(frozen=True)
class Input:
    """A value that a person may choose when starting a run by hand. It reaches the command only as `variable`."""

    key: str
    description: str

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", self.key.removeprefix("vars."), flags=re.ASCII)

    @property
    def variable(self) -> str:
        return f"CI_INPUT_{variable_name(self.name)}"

    @property
    def argument(self) -> str:
        option = f"--set={self.key}" if self.key.startswith("vars.") else f"--{self.key}"
        return if_set(self.variable, option)


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job that builds or tests, and runs once for each of its rows."""

    name: str
    stage: str
    """`build` or `test`."""
    is_own: bool
    """Whether its targets use a machine of the project's own, which a pull request from a fork must not reach."""
    rows: Sequence[Row]
    command: str
    variables: dict[str, str]
    """The variables that the command reads, each with its key in the rows' values."""
    saves_bundle: bool

    @property
    def is_build(self) -> bool:
        return self.stage == "build"

    @property
    def title(self) -> str:
        return "Build and test" if self.is_build else "Test the bundle"

    def values(self, row: Row) -> dict[str, str]:
        own = row.settings
        return {
            "target": row.target,
            "folder": row.folder,
            "task": "package" if own.test_runner and self.is_build else "test",
            "strict": "yes" if own.strict else "",
            "jobs": str(own.jobs or ""),
        }

    def matrix_values(self, row: Row) -> dict[str, str]:
        """Return the row's values that the job uses, without the empty ones."""
        values = self.values(row)
        return {key: values[key] for key in (*self.variables.values(), self.folder_key) if values[key]}

    def runner(self, row: Row) -> tuple[str, ...]:
        return row.runner if self.is_build else row.settings.test_runner

    @property
    def folder_key(self) -> str:
        return "target" if all(row.folder == row.target for row in self.rows) else "folder"

    @property
    def setup(self) -> list[tuple[SetupAction | SetupCommand, list[str]]]:
        """Each setup step, with the targets that have it. The list of targets is empty if all do."""
        rows = self.rows if self.is_build else ()
        steps: list[tuple[SetupAction | SetupCommand, list[str]]] = []
        for row in rows:
            having = [other.target for other in rows if other.settings.setup == row.settings.setup]
            if row.target == having[0]:
                steps += [(step, [] if len(having) == len(rows) else having) for step in row.settings.setup]
        return steps

    def secrets(self, ci: Ci) -> dict[str, list[str]]:
        """Return the targets that get each secret. The list is empty if all do."""
        found: dict[str, list[str]] = {}
        for row in self.rows:
            for name in dict.fromkeys((*ci.secrets, *row.settings.secrets)):
                found.setdefault(name, []).append(row.target)
        return {name: [] if len(having) == len(self.rows) else having for name, having in found.items()}


def if_set(variable: str, option: str) -> str:
    """Return shell text that gives `option=value` as one argument, or nothing if the variable is empty."""
    return f'${{{variable}:+"{option}=${variable}"}}'


class Workflow:
    """The jobs and commands of the CI or the release workflow, for a provider to write in its own language."""

    def __init__(self, project: Project, service: CiService, rows: Sequence[Row], *, is_release: bool) -> None:
        self.project, self.service, self.is_release = project, service, is_release
        self.ci = project.settings.ci
        self.rows = [
            row for row in rows if (row.targets.is_released(row.target) if is_release else not row.settings.skip)
        ]
        if is_release and not self.rows:
            raise UsageError("No target is part of a release. Set `release = true` on one.")
        if not self.rows:
            raise UsageError(f"{project.key('ci', 'targets')} skips every target. Keep at least one.")
        self.inputs = self._inputs()
        self.limits_to_affected = self.ci.pull_requests == "affected" and not is_release
        self.has_plan = self.limits_to_affected or "target" in self.ci.inputs
        """Whether a first job works out the rows of the others."""
        self.has_submodules = (project.root / ".gitmodules").is_file()
        self.has_lfs = bool(git.lfs_files(project.root))
        # A release's notes list the commits since the last tag.
        self.needs_history = is_release or isinstance(project.settings.version, VersionTag | None)
        self.credentials = self._credentials()
        self._program = "invoke" if self._mentions("tasks.py", "shipway.tasks") else "shipway"
        self._check()

    @property
    def jobs(self) -> list[Job]:
        tested_elsewhere = [row for row in self.rows if row.settings.test_runner]
        bundle = ["--bundle", BUNDLES] if self.is_release or tested_elsewhere else []
        if tested_elsewhere:
            start = f'{self._program} "$CI_TASK" --target="$CI_TARGET"'
        elif self._mentions("noxfile.py", "shipway.sessions"):
            start = 'nox -s "$CI_TARGET" --'
        else:
            start = f'{self._program} test --target="$CI_TARGET"'
        testing = [f'{self._program} test --target="$CI_TARGET" --from {BUNDLES}']
        return [
            *self._stage("build", self.rows, [start, *bundle], saves_bundle=bool(bundle)),
            *self._stage("test", tested_elsewhere, testing, saves_bundle=self.is_release),
        ]

    def needs(self, job: Job) -> list[str]:
        """Return the names of the jobs that `job` waits for."""
        plan = ["plan"] if self.has_plan else []
        return plan if job.is_build else [*plan, *(each.name for each in self.jobs if each.is_build)]

    def keeps_results(self, job: Job) -> bool:
        """Whether the service's cache carries the job's results to the next run."""
        return not self.is_release and job.is_build and self.project.settings.results is None

    def shares_results(self, job: Job) -> bool:
        """Whether the job uses a server for results, for which pull requests must not have the key that writes."""
        return not self.is_release and job.is_build and "://" in (self.project.settings.results or "")

    def starts_clean(self, job: Job) -> bool:
        """Whether the job must not see what an earlier run left on the runner."""
        return self.ci.clean or self.is_release or not job.is_build

    def install_command(self, pins: str | None = None) -> str:
        return install_command(self.project.root, pins)

    def own_python(self, runners: Iterable[Sequence[str]]) -> str | None:
        """The command that makes a new environment in $CI_VENV, for runners that bring their Python."""
        if not self.ci.own_python or any(map(is_hosted, runners)):
            return None
        return shell_command([*self.ci.own_python, "-P", "-m", "venv", "--clear"]) + ' "$CI_VENV"'

    @property
    def joins(self) -> bool:
        """Whether gathering runs the project's tests, as it does on a package from several targets."""
        return any(package.joins for package in self.project.settings.packages.values())

    @property
    def gather_runner(self) -> tuple[str, ...]:
        """The project's tests never run on the machine that publishes."""
        own = () if self.joins else self.ci.release.runner
        return own or (self.service.runner_for("linux"),)

    def plan_command(self, since: str) -> str:
        words = [self._program, "ci", "--matrix=release" if self.is_release else "--matrix=ci"]
        if self.service.name != self.ci.provider:
            words.append(f"--provider={self.service.name}")
        if self.limits_to_affected:
            words.append(since)
        return " ".join([*words, *(each.argument for each in self.inputs if each.key != "version")])

    @property
    def gather_command(self) -> str:
        """Turns the bundles into dist/, and fails unless that passes the gate."""
        return self._release_command("--strict", "--from", BUNDLES)

    @property
    def publish_command(self) -> str:
        return self._release_command("--publish", "--from", DIST, *["--overwrite"] * self.ci.release.overwrite)

    def _release_command(self, *options: str) -> str:
        # Never invoke, which would load the project's tasks.py beside the credentials.
        release, words = self.ci.release, ["shipway", "release", *options]
        if release.allow_partial:
            words.append("--allow-partial")
        if release.allow_break:
            words.append("--allow-break")
        words += [f"--allow-untested={name}" for name in release.allow_untested]
        return " ".join([shell_command(words), *(each.argument for each in self.inputs)])

    def _stage(self, stage: str, rows: Sequence[Row], words: list[str], *, saves_bundle: bool) -> list[Job]:
        """A job for the service's runners, and one for the project's own, since no row can have a condition."""
        groups: dict[bool, list[Row]] = {}
        for row in rows:
            runners = [row.runner, *([row.settings.test_runner] if stage == "test" else [])]
            groups.setdefault(not all(map(is_hosted, runners)), []).append(row)
        return [
            self._job(stage + "_own" * (is_own and len(groups) > 1), stage, is_own, some, [*words], saves_bundle)
            for is_own, some in sorted(groups.items())
        ]

    def _job(self, name: str, stage: str, is_own: bool, rows: Sequence[Row], words: list[str], saves: bool) -> Job:
        strict = {row.settings.strict for row in rows}
        if len(strict) > 1:
            words.append("${CI_STRICT:+--strict}")
        elif True in strict:
            words.append("--strict")
        if any(row.settings.jobs for row in rows):
            words.append(if_set("CI_JOBS", "--jobs"))
        command = " ".join([*words, *(each.argument for each in self.inputs if each.key != "target")])
        keys = {f"CI_{key.upper()}": key for key in ("target", "task", "strict", "jobs")}
        variables = {variable: key for variable, key in keys.items() if re.search(rf"\${{?{variable}\b", command)}
        return Job(
            name=name, stage=stage, is_own=is_own, rows=rows, command=command, variables=variables, saves_bundle=saves
        )

    def _inputs(self) -> list[Input]:
        usual = {"target": "all", "version": "the project's own", **self.project.settings.variables}
        keys = dict.fromkeys(["version", *self.ci.inputs] if self.is_release else self.ci.inputs)
        shown = {key: "as in the settings" if self.service.evaluates(usual[key]) else usual[key] for key in keys}
        return [Input(key, f"{key.removeprefix('vars.')} (if empty: {shown[key] or 'none'})") for key in keys]

    def _credentials(self) -> Credentials:
        publishers = self.project.settings.publish.values()
        needs = [each.ci_access(has_identity_tokens=self.service.has_identity_tokens) for each in publishers]
        named = (name for access in needs for name in access.secrets)
        secrets = dict.fromkeys((*named, *self.project.settings.credentials))
        written = {scope: "write" for access in needs for scope in access.permissions}
        return Credentials(list(secrets), {"contents": "read"} | written)

    def _mentions(self, file: str, module: str) -> bool:
        path = self.project.root / file
        return path.is_file() and module.encode() in path.read_bytes()

    def _check(self) -> None:
        key = self.project.key
        require_plain_names(self.project, self.service, [row.target for row in self.rows])
        for each in self.inputs:
            is_valid = re.fullmatch(r"(vars\.)?[A-Za-z][\w-]*", each.key, re.ASCII)
            if (
                not is_valid
                or (self.is_release and each.name == PUBLISH)
                or sum(other.variable == each.variable for other in self.inputs) > 1
            ):
                raise UsageError(f"{key('ci', 'inputs')} has {each.key}, which cannot name an input. Rename the var.")
        for row in self.rows:
            actions = [step for step in row.settings.setup if isinstance(step, SetupAction)]
            given = {
                key("ci", "secrets"): self.ci.secrets,
                key("ci", "targets", row.target, "secrets"): row.settings.secrets,
                key("ci", "targets", row.target, "setup"): [name for step in actions for name in step.secrets.values()],
            }
            for place, names in given.items():
                if name := next((name for name in names if name in self.credentials.secrets), None):
                    raise UsageError(f"{place} would give a build {name}, which can publish. Use another secret there.")
            for step in actions:
                if not self.service.action.fullmatch(step.uses):
                    raise UsageError(
                        f"{key('ci', 'targets', row.target, 'setup')} uses {step.uses}, which {self.service.name} "
                        "does not have. Name that service's own, or a command with `run`."
                    )
