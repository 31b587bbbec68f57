"""The one table of tasks and options, which the command, invoke and nox all read."""

from typing import Literal, NamedTuple


class Option(NamedTuple):
    kind: Literal["switch", "text", "number", "repeated"]
    metavar: str
    help: str


class Task(NamedTuple):
    help: str
    options: tuple[str, ...]
    function: str
    """The task's function as `module:name` in this package, so that listing the tasks imports none of them."""
    argument: str | None = None
    """What its one positional argument is called."""
    takes_command: bool = False
    """Whether a command follows its options, after `--`."""


OPTIONS = {
    "target": Option("repeated", "NAME", "the target to work on; may be repeated"),
    "only": Option("repeated", "STEP", "run only this step, and what it needs; may be repeated, or a glob"),
    "filter": Option("text", "TEXT", "run only the CTest, pytest and JUnit tests whose names hold this text"),
    "force": Option("switch", "", "run the steps in an empty build, and restore nothing; with --only, just those"),
    "strict": Option("switch", "", "fail when a step cannot run on this host, or the lock is stale"),
    "offline": Option("switch", "", "use only the cache and SHIPWAY_MIRROR"),
    "dry-run": Option("switch", "", "say what would be done, and do nothing"),
    "jobs": Option("number", "N", "at most this many steps and compiles at once"),
    "verbose": Option("switch", "", "show the commands and their output"),
    "define": Option("repeated", "KEY=VALUE", "set a CMake variable; may be repeated"),
    "set": Option("repeated", "KEY=VALUE", "change a setting for this run; may be repeated"),
    "host": Option("text", "PLATFORM", "plan for another host, such as macos-arm64"),
    "json": Option("switch", "", "print JSON"),
    "graph": Option("switch", "", "print the steps as a Mermaid graph"),
    "why": Option("switch", "", "say which steps would run, and why"),
    "update": Option("repeated", "NAME", "move this pin to the newest that the settings allow; '*' moves all"),
    "mirror": Option("text", "DIR", "also fill this folder, for SHIPWAY_MIRROR on a machine without network"),
    "url-list": Option("repeated", "FILE", "also mirror the archives of this name;url;hash list"),
    "cache": Option("switch", "", "show the cache's sizes and prune it, instead"),
    "days": Option("number", "N", "with --cache, remove what has not been used for this long (default 30)"),
    "version": Option("text", "V", "the version to build, in place of the project's own"),
    "publish": Option("switch", "", "after the gate, send the release to every publisher"),
    "bundle": Option("text", "DIR", "also save the artifacts, test programs and evidence there, for --from"),
    "from": Option("text", "DIR", "use what was built before or elsewhere, and build nothing"),
    "allow-partial": Option("switch", "", "publish although a target or a Python is missing"),
    "allow-untested": Option(
        "repeated", "TARGET", "publish this target although its tests did not run; may be repeated"
    ),
    "allow-break": Option("switch", "", "publish although it breaks what the previous release promised"),
    "previous": Option("text", "DIR", "the release to compare with (default: the publishers' newest before it)"),
    "overwrite": Option("switch", "", "replace other files of the same name, where the destination allows it"),
    "install-from": Option("text", "SOURCE", "where others get Shipway (default: where this copy came from)"),
    "provider": Option("text", "NAME", "github or azure, in place of the one in the settings"),
    "check": Option("switch", "", "write nothing, and fail if the files are stale"),
    "since": Option("text", "REF", "write nothing, and list the targets that the changes since this commit affect"),
    "matrix": Option("text", "WORKFLOW", "write nothing, and print the jobs of ci or release for the CI service"),
}

_COMMON = ("target", "only", "force", "strict", "offline", "dry-run", "jobs", "verbose", "define", "set", "version")
_RELEASING = ("publish", "from", "allow-partial", "allow-untested", "allow-break", "previous", "overwrite")

TASKS = {
    "init": Task("Adopt the CMake project in this folder.", ("dry-run", "install-from"), "init:init"),
    "lock": Task(
        "Pin every dep, model and requirement, for all platforms.",
        ("update", "strict", "offline", "dry-run", "jobs", "verbose", "set"),
        "lock:lock",
    ),
    "fetch": Task("Download the deps.", (*_COMMON, "mirror", "url-list"), "fetch:fetch"),
    "models": Task("Download or make the test models.", _COMMON, "fetch:fetch"),
    "build": Task("Configure and build.", _COMMON, "build:run_up_to"),
    "package": Task("Build, install and make the packages.", (*_COMMON, "bundle"), "build:run_up_to"),
    "test": Task(
        "Build, package and test: all that a nox session does.",
        (*_COMMON, "filter", "bundle", "from"),
        "build:run_up_to",
    ),
    "develop": Task("Make a Python environment with the binding in it, editable.", _COMMON, "develop:develop"),
    "run": Task(
        "Bring the build up to date, and run a command with it in reach.",
        tuple(option for option in _COMMON if option != "only"),
        "develop:run",
        takes_command=True,
    ),
    "version": Task("Print the project's version.", ("set",), "version:version"),
    "audit": Task("Check the binaries in any wheel, archive, JAR or program.", ("set",), "audit:audit", "FILE"),
    "release": Task(
        "Build and test every target into dist/, check it, and with --publish ship it.",
        (*_RELEASING, *(option for option in _COMMON if option != "only")),
        "release:release",
    ),
    "verify": Task("Check a release folder against its manifest.", (), "verify:verify", "DIR"),
    "plan": Task(
        "Print every step and its commands; run nothing.", (*_COMMON, "host", "json", "graph", "why"), "plan:plan"
    ),
    "env": Task("Print the environment for plain cmake and IDEs.", (*_COMMON, "json"), "env:env"),
    "doctor": Task(
        "Say what this machine can build and test, and how to get what it lacks.",
        ("target", "strict", "set"),
        "doctor:doctor",
    ),
    "ci": Task(
        "Write the files for GitHub Actions or Azure Pipelines.",
        ("provider", "check", "dry-run", "since", "matrix", "target", "set"),
        "ci:ci",
    ),
    "clean": Task(
        "Remove what the builds made.", ("target", "dry-run", "verbose", "set", "cache", "days"), "clean:clean"
    ),
    "completion": Task(
        "Print the completion script for bash, zsh, fish, tcsh or powershell.", (), "completion:completion", "SHELL"
    ),
}

VARIABLES = {
    "SHIPWAY_CACHE": "Moves the per-user cache of downloads, tools and results.",
    "SHIPWAY_CONTAINER_ENGINE": "Names the container engine, in place of the first one that answers.",
    "SHIPWAY_DEP_<NAME>": "Puts a local folder in place of a dep or a model. Such a build is not published.",
    "SHIPWAY_HTTP_TIMEOUT": "Sets the seconds after which a stalled download or upload fails; by default 60.",
    "SHIPWAY_MIRROR": "Names a mirror that `fetch --mirror` has filled.",
    "SHIPWAY_RESULTS": "Overrides the setting `results`.",
    "SHIPWAY_RESULTS_CACHE": "Moves your own results out of the cache.",
    "SHIPWAY_RESULTS_READ_ONLY": "If it is 1, nothing is added to the shared results.",
    "SHIPWAY_RESULTS_SIZE": "Limits your own results; by default to 5 GB.",
    "SHIPWAY_RESULTS_TOKEN": "Is sent as a bearer token to an HTTP server of results.",
    "CMAKE_BUILD_PARALLEL_LEVEL": "Sets the number of jobs, unless `--jobs` does.",
}
