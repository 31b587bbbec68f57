"""Build and test a Gradle project through an init script."""

import contextlib
import shutil
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError
from shipway.formats.pom import Pom
from shipway.packages.jar.tool import QUICK_START, Tool
from shipway.system.files import empty_folder
from shipway.toolchains.jdk import user_home

_OPTIONS = (
    "--no-daemon",
    "--no-watch-fs",
    "--no-build-cache",
    "--no-configuration-cache",
    "--console=plain",
    "-Pkotlin.compiler.execution.strategy=in-process",
    "-Pversion={version}",
)
_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_EXIT_SECONDS = 5
# Gradle builds in its launcher's JVM if that has the options which the build asks for. That halves a short run.
_JVM = f"-Xms64m -Xmx512m {QUICK_START}"


class Gradle(Tool):
    program = "gradle"
    conda = "gradle"
    build_files = ("build.gradle", "build.gradle.kts")
    wrappers = ("gradlew", "gradlew.bat")
    output = "build"

    @property
    def _answers(self) -> Path:
        return self.scratch / "answers"

    def package_command(self) -> Command:
        return self._command("shipwayJar", "shipwayPom")

    def test_command(self) -> Command:
        return self._command("test")

    def package(self, job: Job) -> tuple[Path, Pom]:
        self.check(self._run(job, self.package_command()))
        jar = Path((self._answers / "jar").read_text(encoding="utf-8"))
        if not jar.is_file():
            raise ShipwayError("Gradle's jar task made no file. Enable it, or pack the JAR with `command`.")
        return jar, Pom(self._answers / "pom.xml")

    def pom(self, job: Job) -> Pom:
        self.check(self._run(job, self._command("shipwayPom")))
        return Pom(self._answers / "pom.xml")

    def test(self, job: Job, jar: Path) -> tuple[int, list[Path]]:
        return self._run(job, self.test_command(), str(jar)), sorted(self._answers.glob("results/*.xml"))

    def _command(self, *tasks: str) -> Command:
        script = self.scratch / "shipway.gradle"
        return Command.of(self.program, *_OPTIONS, "--init-script", script, *tasks, cwd=self.folder)

    def _run(self, job: Job, command: Command, jar: str = "") -> int:
        shutil.copyfile(Path(__file__).with_name("shipway.gradle"), self.scratch / "shipway.gradle")
        # Without one, Gradle would look above the copy, and find the project's own.
        if not any((folder / name).is_file() for folder in self.enclosing_folders for name in _SETTINGS):
            name = self.context.project_name if self.path == "." else self.folder.name
            quoted = name.replace("\\", "\\\\").replace("'", "\\'")
            (self.folder / _SETTINGS[0]).write_text(f"rootProject.name = '{quoted}'\n", encoding="utf-8")
        home = Path(job.environment.get("GRADLE_USER_HOME") or user_home(job) / ".gradle")
        job.reads.update(map(str, (home / "gradle.properties", home / "init.gradle", *home.glob("init.d/*"))))
        variables = {"SHIPWAY_ANSWERS": str(empty_folder(self._answers)), "SHIPWAY_JAR": jar}
        variables["SHIPWAY_FILTER"] = job.test_filter
        properties = filter(Path.is_file, (folder / "gradle.properties" for folder in (home, *self.enclosing_folders)))
        if "GRADLE_OPTS" not in job.environment and not any(b"jvmargs" in path.read_bytes() for path in properties):
            variables["GRADLE_OPTS"] = f'{_JVM} "-Dorg.gradle.jvmargs={_JVM}"'
        try:
            code = self.attempt(job, command, variables)
        finally:
            self._await_daemon()
        if (problem := self._answers / "problem").is_file():
            job.last_command = None
            raise ShipwayError(problem.read_text(encoding="utf-8"))
        return code

    def _await_daemon(self) -> None:
        """Wait for Gradle's daemon to exit. It may use one even with --no-daemon, and that outlives the command."""
        import psutil

        with contextlib.suppress(OSError, ValueError, psutil.NoSuchProcess, psutil.AccessDenied):
            daemon = psutil.Process(int((self._answers / "pid").read_text()))
            # The number may be another process's by now.
            if daemon.environ().get("SHIPWAY_ANSWERS") == str(self._answers):
                try:
                    daemon.wait(_EXIT_SECONDS)
                except psutil.TimeoutExpired:
                    daemon.kill()
