"""Build and test a Maven project through an edited copy of its POM."""

import re
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError
from shipway.formats.pom import Pom
from shipway.packages.jar.tool import QUICK_START, Tool, version_of
from shipway.system.files import walk
from shipway.system.text import listed
from shipway.toolchains.jdk import user_home

_OPTIONS = ("--batch-mode", "--no-transfer-progress", "--non-recursive")
_SIDE_JAR = re.compile(r"original-.*|.*-(sources|javadoc|tests)\.jar")


class Maven(Tool):
    program = "mvn"
    conda = "maven"
    build_files = ("pom.xml",)
    wrappers = ("mvnw", "mvnw.cmd")
    output = "target"

    def package_command(self) -> Command:
        return Command.of(self.program, *_OPTIONS, "-Dmaven.test.skip=true", "package", cwd=self.folder)

    def test_command(self) -> Command:
        without_classes = ("-Dmaven.main.skip=true", "-Dmaven.resources.skip=true")
        return Command.of(self.program, *_OPTIONS, *without_classes, "test", cwd=self.folder)

    def package(self, job: Job) -> tuple[Path, Pom]:
        pom = self.pom(job)
        self.check(self._run(job, self.package_command(), pom))
        target = self.folder / self.output
        jars = [path for path in sorted(target.glob("*.jar")) if not _SIDE_JAR.fullmatch(path.name)]
        jars = [path for path in jars if path.name == f"{pom.artifact}-{version_of(job)}.jar"] or jars
        if len(jars) != 1:
            what = listed([path.name for path in jars]) or "no JAR"
            raise ShipwayError(
                f"Maven left {what} in target/. Have it make one, or name one with `command` and `output`."
            )
        return jars[0], pom

    def pom(self, job: Job) -> Pom:
        pom = Pom(self.folder / "pom.xml")
        if (packaging := pom.get("packaging")) not in ("", "jar", "bundle"):
            raise ShipwayError(f"pom.xml has the packaging {packaging}. Make `path` name the module that is a JAR.")
        pom.set_version(version_of(job))
        return pom

    def test(self, job: Job, jar: Path) -> tuple[int, list[Path]]:
        pom, target = self.pom(job), self.folder / self.output
        names = {"groupId": "shipway", "artifactId": "shipped", "version": "1"}
        pom.add_first_dependency(names | {"scope": "system", "systemPath": str(jar)})
        command = self.test_command()
        code = self._run(job, Command((*command.arguments, *_narrowing(job.test_filter)), command.cwd), pom)
        if not code and (made := next(walk(target / "classes"), None)):
            raise ShipwayError(
                f"A plugin put {Path(made).name} into target/classes, so the tests did not use the JAR alone. "
                "Have it skip when maven.main.skip is set."
            )
        return code, sorted(target.glob("surefire-reports/TEST-*.xml"))

    def _run(self, job: Job, command: Command, pom: Pom) -> int:
        pom.write(self.folder / "pom.xml")
        job.reads.add(str(user_home(job) / ".m2" / "settings.xml"))
        return self.attempt(job, command, {"MAVEN_OPTS": f"{QUICK_START} {job.environment.get('MAVEN_OPTS', '')}"})


def _narrowing(text: str) -> list[str]:
    """Surefire's options for the tests whose class or method holds the text, or whose two names do, with a dot."""
    if not text:
        return []
    text = re.sub(r"[^\w.]", "?", text)
    of_class, _, of_method = text.rpartition(".")
    patterns = [f"*{text}*", f"*{of_class}#{of_method}*" if of_class else f"*#*{text}*"]
    return [f"-Dtest={','.join(patterns)}", "-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
