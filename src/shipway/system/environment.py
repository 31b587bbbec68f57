"""Compose the environment of every step."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import msgspec

from shipway.system.secrets import is_withheld, without_logins


class _Names:
    """Names of variables, in any case, each with at most one *. Compiling a pattern would slow every start."""

    def __init__(self, *patterns: str) -> None:
        words = " ".join(patterns).upper().split()
        self._whole = {word for word in words if "*" not in word}
        self._parts = [word.partition("*")[::2] for word in words if "*" in word]

    def match(self, name: str) -> bool:
        name = name.upper()
        return name in self._whole or any(
            name.startswith(start) and name[len(start) :].endswith(end) for start, end in self._parts
        )


STORE_CREDENTIALS = (
    *("CCACHE_REMOTE_STORAGE", "CCACHE_SECONDARY_STORAGE", "SCCACHE_AZURE_CONNECTION_STRING", "SCCACHE_WEBDAV_TOKEN"),
    *("SCCACHE_REDIS", "SCCACHE_REDIS_CLUSTER_ENDPOINTS", "SCCACHE_MEMCACHED", "SCCACHE_ENDPOINT"),
    *("SCCACHE_GCS_KEY_PATH", "SCCACHE_GCS_CREDENTIALS_URL", "SCCACHE_GCS_OAUTH_URL"),
    *(
        f"SCCACHE_{store}_{part}"
        for store in ("REDIS", "MEMCACHED", "WEBDAV")
        for part in ("ENDPOINT", "USERNAME", "PASSWORD")
    ),
)
"""The variables for a compiler cache's remote store, whose address may hold a password. No test gets them."""
_INDEX_ADDRESSES = _Names("PIP_*INDEX_URL PIP_FIND_LINKS UV_*INDEX UV_*INDEX_URL UV_FIND_LINKS CONDA_CHANNEL_ALIAS")
# A GTEST_FILTER that reaches the build narrows the tests that gtest_discover_tests registers, for good.
_FOR_TESTS = _Names("GTEST_* CTEST_* PYTEST_*")
_LOADER_PATHS = _Names("LD_LIBRARY_PATH DYLD_*_PATH PYTHONPATH PYTHONHOME CLASSPATH")
OF_THE_COMMIT = (
    *(
        "GITHUB_SHA",
        "GITHUB_REF*",
        "GITHUB_*_REF",
        "GITHUB_EVENT_*",
        "GITHUB_ACTOR*",
        "GITHUB_WORKFLOW*",
        "GITHUB_JOB",
        "GITHUB_TRIGGERING_ACTOR",
    ),
    *("BUILD_SOURCEVERSION*", "BUILD_SOURCEBRANCH*", "BUILD_REASON", "BUILD_REQUESTEDFOR*", "BUILD_QUEUEDBY*"),
    *("SYSTEM_PULLREQUEST_*", "SYSTEM_ISSCHEDULED", "CI_COMMIT_*", "CI_MERGE_REQUEST_*", "CI_PIPELINE_SOURCE"),
)
"""What CI says of the commit and the event. They are volatile too, or no result would serve the next commit."""
_OF_THE_COMMIT = _Names(*OF_THE_COMMIT)
# These differ between two terminals or two CI runs. In a step's key they would rerun it, so it does not get them.
_VOLATILE = _Names(
    "_ PWD OLDPWD SHLVL PS1 PS2 PROMPT PROMPT_COMMAND LS_COLORS COLUMNS LINES WINDOWID GPG_TTY STY WT_SESSION",
    "TERM TERM_* COLORTERM NO_COLOR FORCE_COLOR TMUX TMUX_PANE ITERM_* KITTY_* VSCODE_* XDG_SESSION_*",
    "EDITOR VISUAL PAGER MAIL LESS LESSOPEN LESSCLOSE HISTSIZE HISTFILE HISTCONTROL MANPATH INFOPATH XDG_SEAT XDG_VTNR",
    "SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_AGENT_PID INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID",
    "NOX_* NOXSESSION VIRTUAL_ENV_PROMPT PYTEST_CURRENT_TEST SHIPWAY_MIRROR SHIPWAY_HTTP_TIMEOUT",
    "SHIPWAY_RESULTS SHIPWAY_RESULTS_*",
    "GITHUB_RUN_* GITHUB_ACTION GITHUB_ACTION_* GITHUB_ENV GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE GITHUB_STEP_SUMMARY",
    "RUNNER_TRACKING_ID RUNNER_NAME ACTIONS_ORCHESTRATION_ID",
    "BUILD_BUILDID BUILD_BUILDNUMBER BUILD_BUILDURI BUILD_CONTAINERID VSTS_PROCESS_LOOKUP_ID SYSTEM_*ATTEMPT",
    "SYSTEM_JOBID SYSTEM_PLANID SYSTEM_TIMELINEID SYSTEM_TASKINSTANCE* SYSTEM_PIPELINESTARTTIME",
    "CI_JOB_ID CI_JOB_URL CI_JOB_STARTED_AT CI_PIPELINE_*ID CI_PIPELINE_URL CI_PIPELINE_CREATED_AT CI_CONCURRENT_*",
    "BUILD_NUMBER BUILD_ID BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME EXECUTOR_NUMBER RUN_*DISPLAY_URL",
    "BUILDKITE_BUILD_* BUILDKITE_JOB_ID CIRCLE_BUILD_* CIRCLE_WORKFLOW_*ID",
    "HOSTNAME AGENT_ID AGENT_NAME AGENT_MACHINENAME AGENT_CLOUDID",
    "BUILD_DEFINITIONVERSION SYSTEM_PHASEID SYSTEM_STAGEID",
    *OF_THE_COMMIT,
)


class Exports(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a dep or a model adds to the environment of the steps that use it."""

    variables: dict[str, str] = {}
    paths: dict[str, list[str]] = {}
    """Folders to put in front of lists such as PATH."""
    endings: dict[str, str] = {}
    """Text to put at the end of a list of folders or flags. Its first character is the list's separator."""
    removed: list[str] = []
    """Variables to unset before the other fields apply."""
    ambient: bool = False
    """Whether these count as the user's own environment, from which each step gets only what it may see."""

    @property
    def names(self) -> list[str]:
        return sorted({*self.variables, *self.paths, *self.endings, *self.removed})


@dataclass(frozen=True, kw_only=True)
class EnvironmentSpec:
    """How one step's environment differs from the user's."""

    variables: Mapping[str, str] = field(default_factory=dict)
    credentials: Collection[str] = ()
    """The credentials that the step may see."""
    passed: Collection[str] = ()
    """The volatile variables that it asks for, such as a CI run's number."""
    runs_tests: bool = False
    isolated: bool = False
    """Whether to drop search paths through which an artifact could find what it does not ship."""


def compose(
    base: Mapping[str, str], env_spec: EnvironmentSpec, exports: Iterable[Exports], secrets: Collection[str] = ()
) -> dict[str, str]:
    """Build a step's environment. Later exports win. `secrets` are the variables that the settings name as tokens."""
    environment = _admitted(with_host_case(base), env_spec, secrets)
    for each in exports:
        extend(environment, admitted(each, env_spec, secrets) if each.ambient else each)
    return environment | with_host_case(env_spec.variables)


def admitted(exports: Exports, env_spec: EnvironmentSpec, secrets: Collection[str] = ()) -> Exports:
    """The part of `exports` that a step would get if it came from the user's own environment."""
    lists = _admitted(dict.fromkeys(exports.paths, ""), env_spec, secrets)
    return msgspec.structs.replace(
        exports,
        variables=_admitted(exports.variables, env_spec, secrets),
        paths={name: exports.paths[name] for name in lists},
        endings=_admitted(exports.endings, env_spec, secrets),
    )


def _admitted(variables: Mapping[str, str], env_spec: EnvironmentSpec, secrets: Collection[str]) -> dict[str, str]:
    granted, secret = set(map(_host_case, env_spec.credentials)), set(map(_host_case, secrets))
    kept = {}
    for name, value in variables.items():
        if _host_case(name) not in granted:
            if is_withheld(name) or _host_case(name) in secret:
                continue
            if env_spec.runs_tests and _host_case(name) in STORE_CREDENTIALS:
                continue
            if _FOR_TESTS.match(name) and not env_spec.runs_tests:
                continue
            if _LOADER_PATHS.match(name) and env_spec.isolated:
                continue
            if _INDEX_ADDRESSES.match(name):
                value = without_logins(value)
        kept[name] = value
    return kept


def extend(environment: dict[str, str], exports: Exports) -> None:
    for name in exports.removed:
        environment.pop(_host_case(name), None)
    for name, value in with_host_case(exports.variables).items():
        # A toolchain's flags come first, so that the user's own win.
        own = environment.get(name) if name.endswith("FLAGS") else None
        if own:
            value = own if f"{own} ".startswith(f"{value} ") or not value else f"{value} {own}"
        environment[name] = value
    for name, folders in exports.paths.items():
        listed = [*folders, *environment.get(_host_case(name), "").split(os.pathsep)]
        environment[_host_case(name)] = os.pathsep.join(dict.fromkeys(filter(None, listed)))
    for name, ending in with_host_case(exports.endings).items():
        environment[name] = environment[name] + ending if environment.get(name) else ending[1:]


def merged(several: Iterable[Exports]) -> Exports:
    """Combine several exports into one. Later ones win, as in `compose`."""
    total = Exports(variables={}, paths={}, endings={}, removed=[])
    for each in several:
        for name in map(_host_case, each.removed):
            total.removed.append(name)
            for table in (total.variables, total.paths, total.endings):
                table.pop(name, None)
        total.variables.update(with_host_case(each.variables))
        for name, folders in each.paths.items():
            total.paths[_host_case(name)] = [*folders, *total.paths.get(_host_case(name), [])]
        for name, ending in with_host_case(each.endings).items():
            total.endings[name] = total.endings.get(name, "") + ending
    return total


def with_host_case(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables with upper-case names on Windows, where `Path` and `PATH` are one and the later of them wins."""
    return {_host_case(name): value for name, value in variables.items()}


def without_volatile(variables: Mapping[str, str], passed: Collection[str] = ()) -> dict[str, str]:
    """Leave out what differs between terminals or CI runs, except for the names and globs in `passed`."""
    is_passed = _Names(*passed).match
    return {name: value for name, value in variables.items() if is_passed(name) or not _VOLATILE.match(name)}


def commit_variables() -> list[str]:
    """The names in `OF_THE_COMMIT` that are set."""
    return sorted(filter(_OF_THE_COMMIT.match, os.environ))


def variable_name(name: str) -> str:
    """A dep's name as it stands in `<NAME>_ROOT` and `SHIPWAY_DEP_<NAME>`."""
    return re.sub(r"\W", "_", name).upper()


def _host_case(name: str) -> str:
    return name.upper() if os.name == "nt" else name
