"""`[tool.shipway.ci]`: when and where a CI service runs the targets."""

import re
from typing import Literal

from shipway.errors import suggest
from shipway.project.checks import check_variables
from shipway.project.schema import InvalidSetting, Table
from shipway.registry import is_kind, kind_names

_JOBS = ("plan", "build", "build_own", "test", "test_own")


def _check_positive(key: str, number: int | None) -> None:
    if number is not None and number < 1:
        raise InvalidSetting(key, "must be 1 or more. Leave it out for the default.")


def _check_run(run: tuple[str, ...]) -> None:
    if not run or not run[0] or (len(run) == 1 and " " in run[0]):
        raise InvalidSetting("run", 'is not a program and its arguments. Write a list, like ["nox", "-s", "lint"].')


def _check_labels(key: str, labels: tuple[str, ...]) -> None:
    if not all(label.strip() for label in labels):
        raise InvalidSetting(key, "has an empty name. Name a runner or a pool, or leave the key out.")


def _is_cron_line(text: str) -> bool:
    if not re.fullmatch(r"[\w*/,-]+( [\w*/,-]+){4}", text):
        return False
    fields = zip(text.split(), (59, 23, 31, 12, 7), strict=True)
    return all(int(number) <= most for field, most in fields for number in re.findall(r"(?<![/\d])\d+", field))


def _check_file(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w.-]*\.ya?ml", name, re.ASCII):
        raise InvalidSetting("file", 'is not the name of a YAML file. Give one without a folder, like "shipway.yml".')


class SetupAction(Table, frozen=True, kw_only=True):
    uses: str
    """This is an action as `OWNER/NAME@COMMIT` or `./FOLDER`, or an Azure task as `NAME@MAJOR`."""
    inputs: dict[str, str | int | bool] = {}
    """The action or the task gets these inputs."""
    secrets: dict[str, str] = {}
    """Each key is one more input, and its value names the service's secret that it gets."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\./\S+|\S+@\S+", self.uses):
            raise InvalidSetting("uses", "names no version. Write OWNER/NAME@COMMIT, ./FOLDER, or Azure's TASK@MAJOR.")
        check_variables("secrets", self.secrets.values())


class SetupCommand(Table, frozen=True, kw_only=True):
    run: tuple[str, ...]
    """The step runs this program with its arguments."""

    def __post_init__(self) -> None:
        _check_run(self.run)


class CiTarget(Table, frozen=True, kw_only=True):
    runner: tuple[str, ...] = ()
    """These are the labels of the machine that builds, by default the service's own for the platform, or else Linux. A
    preset with Visual Studio 2022's generator gets `windows-2022`. On Azure it is an image, or else a pool, which the
    first label other than `self-hosted` names."""
    test_runner: tuple[str, ...] = ()
    """The tests run on the machine with these labels, such as one with a GPU, in a job that builds nothing."""
    timeout_minutes: int | None = None
    """This is the limit for the target's jobs. On Azure, all targets get the longest limit."""
    strict: bool = True
    """If true, a test that cannot run fails the job. Set it to false where no runner can run them all; a release then
    needs `allow-untested`."""
    jobs: int | None = None
    """This is the value of `--jobs`, for a runner with little memory."""
    secrets: tuple[str, ...] = ()
    """Only this target's jobs get these secrets too."""
    setup: tuple[SetupAction | SetupCommand, ...] = ()
    """These steps run before the build."""
    skip: bool = False
    """If true, the target runs only in a release."""

    def __post_init__(self) -> None:
        _check_labels("runner", self.runner)
        _check_labels("test-runner", self.test_runner)
        _check_positive("timeout-minutes", self.timeout_minutes)
        _check_positive("jobs", self.jobs)
        check_variables("secrets", self.secrets)


class CiCheck(Table, frozen=True, kw_only=True):
    run: tuple[str, ...]
    """The job runs this program with its arguments."""
    platforms: tuple[Literal["linux", "macos", "windows"], ...] = ("linux",)
    """The job runs on each of these systems."""

    def __post_init__(self) -> None:
        _check_run(self.run)
        if not self.platforms:
            raise InvalidSetting("platforms", "is empty. Leave it out for Linux.")


class CiRelease(Table, frozen=True, kw_only=True):
    file: str | None = None
    """The release workflow's file gets this name, in place of `release.yml` or `azure-release.yml`."""
    tags: tuple[str, ...] = ("v*",)
    """Pushing a tag that matches one of these starts a release. An empty list leaves only the start by hand."""
    when_published: bool = False
    """If true, publishing a release on GitHub starts the workflow, in place of a tag."""
    runner: tuple[str, ...] = ()
    """These are the labels of the machine for `publish`, and for `gather` unless that joins packages. The default is
    the service's Linux."""
    environment: str | None = None
    """This GitHub environment, or Azure variable group, holds the publishing secrets."""
    overwrite: bool = False
    """If true, other files of the same name are replaced, as with `--overwrite`."""
    allow_partial: bool = False
    """If true, the release is published although a target is missing. On Azure, a failed `test` job then cannot be run
    again alone, since its artifact cannot be replaced."""
    allow_break: bool = False
    """If true, the release is published although it breaks what the previous one promised."""
    allow_untested: tuple[str, ...] = ()
    """These targets are published although their tests did not run."""

    def __post_init__(self) -> None:
        _check_labels("runner", self.runner)
        _check_file(self.file)


class Ci(Table, frozen=True, kw_only=True):
    provider: str = "github"
    """The files are written for this service: `github`, `azure`, or one that a plugin adds."""
    file: str | None = None
    """The CI workflow's file gets this name, in place of `ci.yml` or `azure-pipelines.yml`."""
    branches: tuple[str, ...] = ("main",)
    """A push to one of these branches starts a run. Globs work."""
    pull_requests: Literal["all", "affected", "none"] = "all"
    """A pull request runs all targets, those that its changes affect, or none."""
    cancel_superseded: bool = True
    """If true, a push to a pull request cancels its earlier run."""
    nightly: str | None = None
    """A run also starts at the times of this cron line, in UTC."""
    inputs: tuple[str, ...] = ()
    """A run that is started by hand asks for these: `target`, `version` or `vars.NAME`. A release always asks for the
    version."""
    python: str = "3.12"
    """This Python runs Shipway in the jobs. Run `shipway lock` with the same version."""
    own_python: tuple[str, ...] = ()
    """Your own runners have this Python, such as `"python3.12"` or `["py", "-3.12"]`. None is then set up there."""
    timeout_minutes: int = 60
    """This is the limit for each job."""
    clean: bool = True
    """If false, your own runners keep their build folders between runs, except in a release."""
    secrets: tuple[str, ...] = ()
    """The build and test jobs get these secrets of the service, as variables of the same names. A step sees one only if
    it is also granted to that step. Azure passes a secret that is not defined as the text `$(NAME)`."""
    targets: dict[str, CiTarget] = {}
    """These tables hold each target's runners and options."""
    checks: dict[str, CiCheck] = {}
    """Each of these tables adds a job with one command."""
    release: CiRelease = CiRelease()
    """This table describes the release workflow."""

    def __post_init__(self) -> None:
        if not is_kind("shipway.ci", self.provider):
            remedy = suggest(self.provider, kind_names("shipway.ci"))
            raise InvalidSetting("provider", f'cannot be "{self.provider}". {remedy}')
        _check_positive("timeout-minutes", self.timeout_minutes)
        _check_file(self.file)
        if re.search(r"^[\d.]+$|^$| -|python3\.(\d|10)$", self.own_python[0] if self.own_python else "python"):
            problem = 'is not a program of Python 3.11 or later. Write it like "python3.12", or ["py", "-3.12"].'
            raise InvalidSetting("own-python", problem)
        if self.nightly is not None and not _is_cron_line(self.nightly):
            raise InvalidSetting("nightly", 'is not a cron line. Write its five fields, in UTC, like "17 3 * * *".')
        if not (match := re.fullmatch(r"3\.(\d+)(\.\d+)?", self.python)) or int(match[1]) < 11:
            raise InvalidSetting("python", 'is not one that Shipway runs on. Give "3.11" or later.')
        check_variables("secrets", self.secrets)
        for name in self.checks:
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in _JOBS:
                problem = f"is no usable name for a job. Use letters, digits and _, and none of {', '.join(_JOBS)}."
                raise InvalidSetting(f"checks.{name}", problem)

    @property
    def all_secrets(self) -> list[str]:
        """The secrets that any build or test job gets from the CI service."""
        return [*self.secrets, *(name for target in self.targets.values() for name in target.secrets)]
