"""The `image` kind: a container image from a Dockerfile, as one file."""

import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

import msgspec

from shipway.archives.unpack import unpack
from shipway.audit.policy import AuditResult, AuditSettings
from shipway.containers import check_build_args
from shipway.containers.building import Build
from shipway.containers.commands import Mount
from shipway.containers.engines import LOGINS, Engine
from shipway.containers.image_files import any_engine, build_into, loaded, refused
from shipway.containers.layout import COMMIT_LABEL, SUFFIX, VERSION_LABEL, Defaults, processor_of, read_image
from shipway.engine.executor import HOST, Placement
from shipway.engine.job import CannotRun, Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError, UsageError
from shipway.packages.base import Package, PackageContext, Packaging, Product, TestEnvironment
from shipway.packages.image.audit import audit_image
from shipway.packages.image.file import repack
from shipway.packages.image.versions import image_versions
from shipway.packages.packing import Packer, package_step
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import artifact_of, stranger_step
from shipway.project.checks import check_file_name
from shipway.project.schema import InvalidSetting, join_key
from shipway.runners.junit import write_cases
from shipway.runners.verdict import judge_command, judge_results
from shipway.system.files import STATE_FOLDER, is_link, walk
from shipway.system.hashes import digest_of

_PACKAGE = "package:"
_ARCHIVES = (".tar.gz", ".tgz", ".zip")
# The engine is the host's, even where the target's other steps run in a container.
_HERE = Placement("this host's container engine", lambda before: HOST)
_REMEDY = "Give the package a `test-command` or the image a CMD of its own, or set `has-tests = false`."
# A base image's usual CMD. With no input, it exits with 0 having done nothing.
_PROMPT = re.compile(r"(.*/)?((ba|a|da|z)?sh|python[\d.]*|node|jshell|irb|pwsh)")


class Image(Package, frozen=True, kw_only=True, tag="image"):
    suffixes: ClassVar[tuple[str, ...]] = (SUFFIX,)
    is_container_image: ClassVar[bool] = True

    name: str | None = None
    """This names the file, without `.oci.tar`. The default is the project's name, followed by
    `-{version}-{platform}`."""
    dockerfile: str = "Dockerfile"
    """This file builds the image. Podman and buildah build in Docker's format, so `SHELL` and `HEALTHCHECK` apply."""
    context: str | None = None
    """This folder is the build context, by default the Dockerfile's own. A change to any file in a context rebuilds the
    image, even if git ignores that file."""
    contexts: dict[str, str] = {}
    """Each entry is what `COPY --from=NAME` reads: a folder such as `{install}` or `{deps.NAME}`, or `package:NAME` of
    the same target. An archive is unpacked without its top folder, and any other artifact lies there as a file."""
    build_args: dict[str, str] = {}
    """These are the values for the Dockerfile's `ARG` lines. They show in the log, so keep secrets out of them."""
    test_command: tuple[str, ...] = ()
    """This command runs in the image in place of its `ENTRYPOINT` and `CMD`, and has to exit with 0. A `{models.NAME}`
    in it is mounted read-only at `/shipway/models.NAME`. Without it the image's own command runs, but a base image's
    bare shell or interpreter is no test."""

    def check(self) -> None:
        check_file_name(self.name)
        check_build_args(self.build_args)
        for name in self.contexts:
            if not re.fullmatch(r"[a-z][a-z0-9]*([._-][a-z0-9]+)*", name):
                raise InvalidSetting(join_key("contexts", name), "is no name for COPY --from. Use lower-case letters.")
        others = msgspec.structs.replace(self.audit, max_size=None) != AuditSettings()
        for key, value in (("audit", others), ("exclude", self.exclude), ("sign-binaries", self.sign_binaries)):
            if value:
                raise InvalidSetting(key, "is about binaries. Set it on the package that the image copies in.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        return image_versions(file, version)

    @classmethod
    def audit_file(cls, file: Path, settings: AuditSettings) -> AuditResult:
        return audit_image(file, settings, platform=None)

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        if spec.platform.os != "linux":
            raise UsageError(f"{context.key} is an image, and {spec.target} is not for Linux. Take it off that target.")
        if not self.output and not (spec.root / self.dockerfile).is_file():
            raise UsageError(f"{context.key}.dockerfile is {self.dockerfile}, which is not a file. Correct it.")
        file = (self.name or f"{context.project_name}-{{version}}-{{platform}}") + SUFFIX
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, file),
            summary=f"build {self.dockerfile} with Docker, Podman or buildah, as {file}",
            needs=[source for source in self.contexts.values() if source.startswith(_PACKAGE)],
            config={"version": "{version}", "commit": "{commit}"},
        )
        if not self.output:
            made = dataclasses.replace(
                made,
                placement=_HERE,
                env_spec=dataclasses.replace(made.env_spec, credentials=(*made.env_spec.credentials, *LOGINS)),
                inputs=self.inputs or (),
                scanned_input=functools.partial(self._content, context),
            )
        audit = Step(
            id=StepId("audit", name),
            action=functools.partial(self._audit, made.name, context),
            needs=(made.name,),
            summary="check its layers, its platform and its program",
            config={"audit settings": self.audit},
        )
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            functools.partial(self._test, made.name, context),
            needs=[made.name],
            summary=f"load the file, and run {' '.join(self.test_command) or 'its own command'} in the image",
            tests=None,
            config={"test command": self.test_command},
        )
        # An engine may run what this host does not: through a virtual machine, or an emulator.
        test = dataclasses.replace(test, cannot_run=None, placement=_HERE)

        def enter(job: Job) -> None:
            job.values = {**job.values, "file": str(artifact_of(job, made.name, context))}

        test_environments = [TestEnvironment(needs=test.needs, enter=enter)]
        return Packaging(
            steps=[made, audit, test], products=[Product(self.kind, made.id)], test_environments=test_environments
        )

    def _make(self, file: str, packer: Packer) -> Path:
        job, context = packer.job, packer.context
        if not (saved := packer.own_file()):
            engine, saved = any_engine(job, to_build=True), packer.scratch / "saved.tar"
            contexts = {name: _provide(name, source, packer) for name, source in self.contexts.items()}
            platform = f"linux/{processor_of(context.spec.platform)}"
            try:
                build_into(saved, job, engine, self._build(context, job), platform, contexts, context.fetcher.offline)
            except ShipwayError:
                _excuse_another_processor(job, context, engine)
                raise
        labels = {VERSION_LABEL: job.values["version"], COMMIT_LABEL: job.values["commit"]}
        repack(saved, packer.folder / job.fill(file), labels, job.epoch, packer.scratch)
        return packer.folder / job.fill(file)

    def _build(self, context: PackageContext, job: Job) -> Build:
        root = context.spec.root
        dockerfile = Path(os.path.normpath(root / self.dockerfile))
        folder = Path(os.path.normpath(root / self.context)) if self.context else dockerfile.parent
        generated = [root / STATE_FOLDER, root / ".nox", folder / ".git", context.fetcher.store.root]
        generated += [context.fetcher.lock.path, context.builder.build, *context.builder.foreign]
        arguments = {name: job.fill(value) for name, value in self.build_args.items()}
        return Build(dockerfile=dockerfile, context=folder, arguments=arguments, generated=generated)

    def _content(self, context: PackageContext, job: Job) -> str:
        """Hash what the image is built from, including files that git ignores, which an engine copies too.

        Deps, packages and the install tree are left out, since they count through their steps.
        """
        own = [source for source in self.contexts.values() if not source.startswith((_PACKAGE, "{deps.", "{install}"))]
        trees = [job.hashes.tree(context.spec.root / job.fill(source)) for source in own]
        return digest_of(self._build(context, job).tag(Engine("buildah", ""), job.hashes), trees)

    def _audit(self, made: str, context: PackageContext, job: Job) -> None:
        artifact = artifact_of(job, made, context)
        if findings := audit_image(artifact, self.audit, context.spec.platform).findings:
            raise ShipwayError("\n".join([f"{artifact.name} fails its audit:", *map(str, findings)]))
        job.note(f"{artifact.name}: no findings.")

    def _test(self, made: str, context: PackageContext, job: Job) -> None:
        image = read_image(artifact_of(job, made, context))
        words = self.test_command or (() if self.has_tests is False else _own_test(image.defaults))
        if not words:
            write_cases(job.junit_path, job.step.name, [])
            judge_results(job, "", 0, [job.junit_path], remedy=_REMEDY, may_be_empty=self.may_have_no_tests(context))
            return
        engine = any_engine(job)
        # Not at the host's path, which on Windows is none that a container can have.
        mounts = []
        for name, path in job.values.items():
            if name.startswith("models.") and f"{{{name}}}" in "".join(words):
                mounts.append(Mount(Path(path), inside=(inside := f"/shipway/{name}")))
                words = [word.replace(f"{{{name}}}", inside) for word in words]
        job.result.runner = "emulated" if _is_foreign(context) else "native"
        with loaded(job, engine, image, mounts) as container:
            try:
                judge_command(job, container.command(words, job.folder), remedy=_REMEDY)
            except ShipwayError:
                _excuse_another_processor(job, context, engine)
                if refusal := container.refusal(job):
                    _forget_failure(job)
                    raise refused(engine, refusal) from None
                raise


def _provide(name: str, source: str, packer: Packer) -> Path:
    """Return the folder that `COPY --from=NAME` reads. A package's artifact is unpacked or copied there first."""
    job, context = packer.job, packer.context
    if not source.startswith(_PACKAGE):
        if not (folder := context.spec.root / job.fill(source)).is_dir():
            raise ShipwayError(f"{folder} is not a folder. Correct {context.key}.contexts.{name}.")
        return folder
    artifact, folder = artifact_of(job, source, context), packer.scratch / "contexts" / name
    folder.mkdir(parents=True)
    if artifact.name.endswith(_ARCHIVES):
        unpack(artifact, folder, name=artifact.name)
    else:
        shutil.copy(artifact, folder)
    # BuildKit keeps its old copy of a file whose size and time are unchanged, and an archive's times are fixed.
    for path in map(Path, walk(folder)):
        if not is_link(path):
            path.touch()
    return folder


def _own_test(defaults: Defaults) -> Sequence[str]:
    """Return the image's command, unless that only opens a prompt."""
    last = defaults.cmd or defaults.entrypoint or ()
    return () if len(last) == 1 and _PROMPT.fullmatch(last[0]) else defaults.command


def _is_foreign(context: PackageContext) -> bool:
    return processor_of(context.spec.platform) != processor_of(context.spec.host)


def _excuse_another_processor(job: Job, context: PackageContext, engine: Engine) -> None:
    if _is_foreign(context) and b"exec format error" in job.log_path.read_bytes().lower():
        _forget_failure(job)
        platform = context.spec.platform
        raise CannotRun(
            f"{engine.kind} runs no programs for {platform} here. "
            f"Register QEMU with binfmt_misc, or run this target on a {platform} machine."
        ) from None


def _forget_failure(job: Job) -> None:
    job.result.tests = None
    job.junit_path.unlink(missing_ok=True)
