"""The `jar` kind: the JAR of a Gradle, Maven or CMake project with the native libraries inside, and its POM."""

import dataclasses
import functools
import posixpath
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from shipway.archives.unpack import unpack
from shipway.builders.cmake.core import define_texts
from shipway.deps.base import Defines, leaves_folder
from shipway.engine.job import Job
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError, UsageError
from shipway.formats.pom import Pom
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.jar import from_cmake
from shipway.packages.jar.contents import write_index, write_jar
from shipway.packages.jar.docs import write_docs
from shipway.packages.jar.gradle import Gradle
from shipway.packages.jar.maven import Maven
from shipway.packages.jar.tool import Tool, version_of
from shipway.packages.jar.versions import jar_versions, pom_versions
from shipway.packages.jni import check_loader, jni_defines, write_loader
from shipway.packages.joining import Piece, merge_zips, without_platform
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.natives import stage_natives
from shipway.packages.packing import Packer, binaries_in, package_step
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import artifact_of, fresh_scratch, single_artifact, stranger_step
from shipway.project.schema import InvalidSetting
from shipway.runners.junit import write_cases
from shipway.runners.verdict import judge_results

_NATIVES = "native/{platform}"
_REMEDY = "Put JUnit tests under src/test/java, or set `has-tests = false`."
_MAVEN_FILTER = re.compile(r"-D\s*(test|groups|excludedGroups|surefire\.(in|ex)cludes\w*)=")


class Jar(Package, frozen=True, kw_only=True, tag="jar"):
    suffixes: ClassVar[tuple[str, ...]] = (".jar",)
    needed_programs: ClassVar[tuple[str, ...]] = ("javac",)
    copies_sources: ClassVar[bool] = True

    path: str = "."
    """This folder holds `build.gradle`, `build.gradle.kts` or `pom.xml`, and Gradle wins if both tools have a file. The
    tool is a dep's, else the project's wrapper, else the one on `PATH`. The JDK is that of `JAVA_HOME`, which a conda
    dep sets, else that of `javac`."""
    cmake_jar: str | None = None
    """This names a JAR that the core's build makes with `add_jar`, in place of a project at `path`. It gets the build's
    JNI libraries and a plain POM. Its test loads each library, and runs the CTest tests that start `java` on the
    shipped JAR."""
    group: str | None = None
    """This is the Maven group of a `cmake-jar`. The default is the project's name."""
    glue: str | None = None
    """This is the folder of a CMake project with the JNI library. It is built on the installed core, and the libraries
    that it installs are packed. Its `find_package(JNI)` gives `JNI::JNI`, which has the JDK's and javac's headers and
    links nothing, so it serves a cross build too."""
    defines: Defines = {}
    """These CMake variables go to the build of the `glue`."""
    libraries: tuple[str, ...] = ()
    """These globs choose the core's installed libraries to pack. The default is all of them, or with `glue` those that
    it needs."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""
    native_folder: str = _NATIVES
    """The libraries lie in this folder of the JAR, with their loading order in `libraries.txt` and those that may fail
    to load in `optional.txt`. With `loader` and `targets`, it has to hold `{platform}`."""
    classifier: str = "{platform}"
    """The JAR is named `ARTIFACT-VERSION-CLASSIFIER.jar`. An empty text gives it no classifier."""
    loader: str | None = None
    """Shipway adds a class of this full name, such as `org.example.Natives`. Your code calls its `load("NAME")` in
    place of `System.loadLibrary`. The class unpacks the libraries into a folder that is removed when the JVM ends, or
    on Windows by the next JVM that uses it."""
    docs: bool = False
    """If true, JARs of the sources and of the javadoc are made too."""
    targets: tuple[str, ...] = ()
    """A release joins these targets' JARs into one without a classifier."""

    def check(self) -> None:
        if leaves_folder(self.path):
            raise InvalidSetting("path", "leads out of the project. Use a path within it.")
        if leaves_folder(self.native_folder):
            raise InvalidSetting("native-folder", "leads out of the JAR. Use a path within it.")
        if not re.fullmatch(r"[\w.{}-]*", self.classifier):
            raise InvalidSetting("classifier", 'cannot be part of a file\'s name. Write it like "{platform}-gpu".')
        if self.defines and not self.glue:
            raise InvalidSetting("defines", "has no effect without `glue`. Set them on the target, for the core.")
        if self.cmake_jar and (self.path != "." or self.glue or self.output):
            raise InvalidSetting(
                "cmake-jar", "is all that says where the JAR comes from. Remove path, glue and output."
            )
        if self.group and not self.cmake_jar:
            raise InvalidSetting("group", "is only for a `cmake-jar`. Gradle and Maven have their own.")
        for setting, name in (("cmake-jar", self.cmake_jar), ("group", self.group)):
            if name is not None and not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise InvalidSetting(setting, 'is no name in Maven. Use only letters, digits, ".", "-" and "_".')
        check_loader(self.loader)
        if self.loader and self.targets and "{platform}" not in self.native_folder:
            raise InvalidSetting(
                "native-folder",
                "is one for all `targets`, so the loader would find only one's. Put {platform} into it.",
            )
        if self.cmake_jar and (self.loader or self.docs):
            raise InvalidSetting("cmake-jar", "cannot go with loader or docs, which need a Gradle or Maven project.")
        chosen = {"glue": self.glue, "libraries": self.libraries, "native-folder": self.native_folder != _NATIVES}
        if self.output and (key := next((key for key, is_set in chosen.items() if is_set), None)):
            raise InvalidSetting(key, "has no effect on a JAR that the project packs itself. Remove it, or `output`.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        return pom_versions(file, version) if file.suffix == ".pom" else jar_versions(file, version)

    @classmethod
    def serves_all_platforms(cls, file_name: str) -> bool:
        return file_name.endswith((".pom", "-sources.jar", "-javadoc.jar"))

    @property
    def joins(self) -> tuple[str, ...]:
        return self.targets

    def join(self, packer: Packer, parts: Sequence[Piece]) -> Path:
        stage = packer.scratch / "stage"
        merge_zips(packer, parts, stage, is_native=lambda path: True)
        name = without_platform(parts[0].file.name, parts[0].platform)
        write_jar(stage, packer.folder / name, packer.job.epoch)
        return packer.folder / name

    def plan(self, name: str, context: PackageContext) -> Packaging:
        if self.cmake_jar:
            return self._plan_from_cmake(name, self.cmake_jar, context)
        spec, path = context.spec, posixpath.normpath(self.path.replace("\\", "/"))
        kinds = [kind for kind in (Gradle, Maven) if any((spec.root / path / n).is_file() for n in kind.build_files)]
        if not kinds:
            raise UsageError(
                f"{context.key}.path is {self.path}, which has no build.gradle, build.gradle.kts or pom.xml. "
                "Name the folder with one, or a JAR of the build in `cmake-jar`."
            )
        if self.glue and not (spec.root / self.glue / "CMakeLists.txt").is_file():
            raise UsageError(f"{context.key}.glue is {self.glue}, which has no CMakeLists.txt. Correct it.")
        if not (context.installed or self.glue or self.output):
            raise UsageError(f"{context.key} has no library to pack in {spec.target}. Give that target a preset.")
        builder, tester = (kinds[0](context, path, spec.scratch(f"{step}.{name}")) for step in ("package", "test"))
        defines = {**context.defines, **define_texts(self.defines)} if self.glue else {}
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, builder, defines),
            summary=f"build {f'the glue in {self.glue}, and ' if self.glue else ''}add the native libraries to the JAR",
            commands=[builder.package_command()],
            config={"version": "{version}", "defines": defines},
            files=licence_files(spec.root),
        )
        if self.inputs is not None:
            made = dataclasses.replace(made, also_reads=(path, *filter(None, [self.glue])))
        place = functools.partial(_placed, made.name, context)
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            lambda job: self._test(tester, place(job), job),
            needs=[made.name],
            summary="run the project's tests with the JAR in place of its classes",
            commands=[tester.test_command()],
            tests=[path],
            takes_filter=True,
        )
        return single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _plan_from_cmake(self, name: str, jar: str, context: PackageContext) -> Packaging:
        if not (core := context.cmake):
            raise UsageError(f"{context.key}.cmake-jar needs a CMake build. Give {context.spec.target} a preset.")
        group = self.group or re.sub(r"[^\w.-]+", "-", context.project_name, flags=re.ASCII)

        def make(packer: Packer) -> Path:
            stage = packer.scratch / "stage"
            unpack(from_cmake.built_jar(core, jar).resolve(), stage, name=f"{jar}.zip", strip_top=False)
            tree, libraries = from_cmake.jni_libraries(core, stage)
            natives = packer.scratch / "natives"
            stage_natives(
                packer,
                natives,
                glue=None,
                defines={},
                libraries=[*libraries, *self.libraries],
                extra=self.bundle,
                tree=tree,
            )
            self._add_natives(packer, natives, stage)
            return self._pack(packer, stage, from_cmake.plain_pom(packer.scratch, group, jar, version_of(packer.job)))

        def run(job: Job) -> None:
            cases = from_cmake.run_tests(job, core, jar, place(job), job.fill(self.native_folder))
            write_cases(job.junit_path, job.step.name, cases)
            judge_results(job, "java", 0, [job.junit_path], remedy=_REMEDY)

        made = package_step(
            StepId("package", name),
            self,
            context,
            make,
            summary=f"add the native libraries to the build's {jar}.jar",
            needs=context.built,
            config={"version": "{version}"},
            files=licence_files(context.spec.root),
        )
        place = functools.partial(_placed, made.name, context)
        summary = "load its libraries, and run the CTest tests that use the JAR with the shipped one"
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            run,
            needs=[made.name, *context.built],
            summary=summary,
            config={"choice of tests": core.test_choice},
        )
        return single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _make(self, tool: Tool, defines: dict[str, str], packer: Packer) -> Path:
        job, root, stage = packer.job, packer.context.spec.root, packer.scratch / "stage"
        tool.copy_sources(job)
        if self.loader:
            write_loader(self.loader, tool.folder / "src/main/java", self.native_folder)
        own = packer.own_file(root=tool.sources.root)
        if own and own.suffix != ".jar":
            raise ShipwayError(f"{own.name} is not a .jar file. Correct the package's `output`.")
        jar, pom = (own, tool.pom(job)) if own else tool.package(job)
        job.last_command = None  # What fails from here on is not that command's fault.
        unpack(jar, stage, name=f"{jar.name}.zip", strip_top=False)
        if own:
            self._repair(packer, stage)
        else:
            natives = packer.scratch / "natives"
            if self.glue:
                defines = defines | jni_defines(packer, tool.folder / tool.output, defines)
            glue = root / self.glue if self.glue else None
            stage_natives(packer, natives, glue=glue, defines=defines, libraries=self.libraries, extra=self.bundle)
            self._add_natives(packer, natives, stage)
        if self.docs:
            write_docs(packer, tool.folder, f"{pom.artifact}-{version_of(job)}")
        return self._pack(packer, stage, pom)

    def _add_natives(self, packer: Packer, natives: Path, stage: Path) -> None:
        write_index(natives)
        shutil.copytree(natives, stage / packer.job.fill(self.native_folder), dirs_exist_ok=True)

    def _pack(self, packer: Packer, stage: Path, pom: Pom) -> Path:
        job, root = packer.job, packer.context.spec.root
        add_licences(packer, stage / "META-INF", stage / "META-INF" / "licenses")
        stem = f"{pom.artifact}-{version_of(job)}"
        pom.write(companion := packer.folder / f"{stem}.pom")
        job.result.kinds[companion.relative_to(root).as_posix()] = "pom"
        artifact = packer.folder / f"{'-'.join(filter(None, [stem, job.fill(self.classifier)]))}.jar"
        write_jar(stage, artifact, job.epoch)
        return artifact

    def _repair(self, packer: Packer, stage: Path) -> None:
        folders = {path.parent for path in binaries_in(stage)}
        for folder in sorted(folder for folder in folders if folders.isdisjoint(folder.parents)):
            packer.strip(folder)
            packer.bundle(folder, folder, self.bundle)
            write_index(folder)

    def _test(self, tool: Tool, jar: Path, job: Job) -> None:
        tool.copy_sources(job)
        code, results = tool.test(job, jar)
        if not results:
            tool.check(code)
            write_cases(job.junit_path, job.step.name, [])
        optional = self.may_have_no_tests(tool.context)
        judge_results(job, tool.program, code, results or [job.junit_path], remedy=_REMEDY, may_be_empty=optional)
        options = " ".join(job.environment.get(name, "") for name in ("MAVEN_ARGS", "MAVEN_OPTS", "JAVA_TOOL_OPTIONS"))
        job.result.filtered |= isinstance(tool, Maven) and _MAVEN_FILTER.search(options) is not None


def _placed(made: str, context: PackageContext, job: Job) -> Path:
    return Path(shutil.copy(artifact_of(job, made, context), fresh_scratch(job, context)))
