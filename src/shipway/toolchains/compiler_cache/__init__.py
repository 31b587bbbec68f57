"""The compiler cache: the step that sets it up, and its use by the steps that compile."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from shipway.builders.cmake.toolchain import OWN_LAUNCHER
from shipway.deps.store import Contents, Store
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError
from shipway.formats.report import CacheUse
from shipway.output.ci_services import is_pull_request
from shipway.system.environment import STORE_CREDENTIALS, Exports
from shipway.system.files import TEMPORARY_PREFIX
from shipway.system.hashes import digest_of
from shipway.toolchains.compiler_cache import launcher
from shipway.toolchains.compiler_cache.ccache import Ccache
from shipway.toolchains.compiler_cache.sccache import Sccache
from shipway.toolchains.compiler_cache.tool import Tool, Unusable
from shipway.toolchains.python.interpreters import running_base

DEPS = {"ccache": ("conda", "ccache 4.*"), "sccache": ("pypi", "sccache==0.16.*")}
"""The kind and package of each tool's default dep. One of its name in the target's `deps` takes its place."""
LAUNCHERS = tuple(f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA", "OBJC", "OBJCXX"))

_TOOLS: dict[str, type[Tool]] = {"ccache": Ccache, "sccache": Sccache}
# Other programs read these too, so they count as a store's only where sccache is in use.
_CLOUD_CREDENTIALS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"),
    *("TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY", "ACTIONS_RUNTIME_TOKEN"),
)


def credentials_of(name: str) -> tuple[str, ...]:
    return (*STORE_CREDENTIALS, *(_CLOUD_CREDENTIALS if name == "sccache" else ()))


class CompilerCache:
    """A run's compiler cache. Concurrent steps share one session, since sccache's local store takes one server."""

    def __init__(self, name: str, project: Path, store: Store) -> None:
        self._name, self._project, self._store = name, project, store
        self._mutex = threading.Lock()
        self._users = 0
        self._program = ""
        self._tool: Tool | None = None

    def step(self, provider: str) -> Step:
        """The step that writes the launcher. It omits the tool's folder, whose libraries a project must not find."""

        def make(folder: Path) -> Contents:
            shutil.copy(launcher.__file__, folder / OWN_LAUNCHER)
            return Contents()

        def action(job: Job) -> None:
            self._program = _program(self._name, Path(next(iter(job.before[provider].values.values()))))
            key = digest_of(job.hashes.file(launcher.__file__))
            entry = self._store.provide(f"toolchains/launcher-{key[:16]}", make)
            words = f"{Path(running_base()).as_posix()};-I;-S;{(entry.folder / OWN_LAUNCHER).as_posix()}"
            job.result.exports = Exports(dict.fromkeys(LAUNCHERS, words))
            job.result.idle = not entry.is_new

        summary = f"write a launcher that compiles through {self._name}"
        return Step(
            id=StepId("fetch", "cache.launcher"), role="setup", action=action, needs=(provider,), summary=summary
        )

    @contextlib.contextmanager
    def compiling(self, job: Job, root: Path, variables: Mapping[str, str]) -> Iterator[None]:
        with self._mutex:
            tool = self._tool if self._users else self._start(job, variables)
            if tool:
                self._users += 1
        if tool is None:
            yield
            return
        job.environment |= {launcher.SESSION: str(tool.folder), launcher.ROOT: root.as_posix()}
        try:
            yield
        finally:
            with self._mutex:
                self._users -= 1
                if not self._users:
                    self._finish(job, tool)

    def _start(self, job: Job, variables: Mapping[str, str]) -> Tool | None:
        credentials = {name: os.environ[name] for name in credentials_of(self._name) if name in os.environ}
        self._tool = tool = _TOOLS[self._name](
            program=self._program,
            environment={**credentials, **job.environment, **variables},
            project=self._project,
            local_store=self._store.unchecked(f"compilers/{self._name}"),
            folder=Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX)),
            read_only=is_pull_request(os.environ),
            remote_failed=bool(self._tool and self._tool.remote_failed),
        )
        try:
            assignments = [f"{name}={value}" for name, value in tool.start().items()]
        except ShipwayError as error:
            shutil.rmtree(tool.folder, ignore_errors=True)
            if not isinstance(error, Unusable):
                raise
            job.result.compiler_cache = CacheUse(tool=self._name, warnings=(str(error),))
            return None
        (tool.folder / launcher.SETTINGS).write_bytes(os.fsencode("\0".join([self._name, tool.program, *assignments])))
        return tool

    def _finish(self, job: Job, tool: Tool) -> None:
        try:
            use = tool.finish()
            if (tool.folder / launcher.BYPASSED).exists():
                tool.warnings.append(f"{self._name} failed, so the compiler ran without it. Check its settings.")
            job.result.compiler_cache = msgspec.structs.replace(use, warnings=tuple(tool.warnings))
        finally:
            shutil.rmtree(tool.folder, ignore_errors=True)


def _program(name: str, root: Path) -> str:
    folders = os.pathsep.join(str(root / folder) for folder in ("bin", "Library/bin", "Scripts", "."))
    if not (found := shutil.which(name, path=folders)):
        raise ShipwayError(f"{root} has no {name}. Correct the dep, or remove it from the target to use Shipway's.")
    return found
