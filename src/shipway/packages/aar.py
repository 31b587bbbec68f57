"""The `aar` kind: an Android library with a manifest, classes, and the native libraries of one ABI or several."""

import functools
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar
from xml.etree import ElementTree

from shipway.archives.pack import write_zip
from shipway.archives.unpack import unpack
from shipway.binaries.reading import read_binary
from shipway.builders.cmake.core import define_texts
from shipway.deps.base import Defines
from shipway.engine.job import Job
from shipway.engine.step_spec import Command, StepId, file_name
from shipway.errors import ShipwayError, UsageError
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.jni import check_loader, jni_defines, write_loader
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.natives import stage_natives
from shipway.packages.packing import Packer, binaries_in, package_step
from shipway.packages.stated_versions import StatedVersion, members_of, normalised, stated_in_name
from shipway.packages.stranger import consumers
from shipway.packages.verifying import artifact_of, fresh_scratch, single_artifact, stranger_step
from shipway.project.schema import InvalidSetting
from shipway.project.target_spec import state_folder

_MANIFEST = """\
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{namespace}">
    <uses-sdk android:minSdkVersion="{min_sdk}" />
</manifest>
"""
_ANDROID = "{http://schemas.android.com/apk/res/android}"
_USUAL_API, _FIRST_64_BIT_API = 24, 21
# An app's shrinker would rename the methods that the native code is bound to.
_KEEP_RULE = "-keepclasseswithmembernames,includedescriptorclasses class * { native <methods>; }\n"


class Aar(Package, frozen=True, kw_only=True, tag="aar"):
    suffixes: ClassVar[tuple[str, ...]] = (".aar",)
    needed_programs: ClassVar[tuple[str, ...]] = ("javac",)

    namespace: str | None = None
    """This is the package in the manifest that Shipway writes."""
    min_sdk: int | None = None
    """This is the `minSdkVersion` in the manifest that Shipway writes. The default is 24, or the API level of the
    libraries if that is higher. A level below a library's is refused."""
    manifest: str | None = None
    """This file is the manifest, in place of the one that Shipway writes. A `minSdkVersion` in it is checked like
    `min-sdk`."""
    sources: tuple[str, ...] = ()
    """The Java sources in these folders are compiled with the `javac` of the package's `deps`, without Android's
    classes."""
    loader: str | None = None
    """Shipway adds a class of this full name, such as `org.example.Natives`. Your code calls its `load("NAME")` in
    place of `System.loadLibrary`."""
    glue: str | None = None
    """This is the folder of a CMake project with the JNI library. It is built on the installed core, and the libraries
    that it installs are packed."""
    defines: Defines = {}
    """These CMake variables go to the build of the `glue`."""
    libraries: tuple[str, ...] = ()
    """These globs choose the core's installed libraries to pack. The default is all of them, or with `glue` those that
    it needs."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""
    targets: tuple[str, ...] = ()
    """The first of these targets runs the others first, and gathers their ABIs into one AAR."""

    def check(self) -> None:
        check_loader(self.loader)
        if not (self.namespace or self.manifest or self.output):
            raise InvalidSetting(
                "namespace", 'is missing. Name the library like "org.example.lib", or give a manifest.'
            )
        if self.namespace and not re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*)+", self.namespace, re.ASCII):
            raise InvalidSetting("namespace", 'is no Java package name. Write it like "org.example.lib".')

    def gathers(self, target: str) -> tuple[str, ...]:
        return self.targets[1:] if self.targets[:1] == (target,) else ()

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        yield stated_in_name(file, version)
        [manifest] = members_of(file, r"AndroidManifest\.xml").values()
        if stated := ElementTree.fromstring(manifest).get(f"{_ANDROID}versionName"):
            yield StatedVersion("AndroidManifest.xml", normalised(stated), version)

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        if spec.platform.os != "android":
            raise UsageError(f"{context.key} is for Android, and {spec.target} is for {spec.platform}. Leave it out.")
        for key, path in (("glue", self.glue), ("manifest", self.manifest), *(("sources", s) for s in self.sources)):
            if path and not (spec.root / path).exists():
                raise UsageError(f"{context.key}.{key} names {path}, which does not exist. Correct it.")
        others = [state_folder(spec.root, each) / "artifacts" / file_name(name) for each in self.gathers(spec.target)]
        stem = f"{context.project_name}-{{version}}" + ("" if others else "-{platform}")
        defines = {**context.defines, **define_texts(self.defines)} if self.glue else {}
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, stem, defines, others),
            summary=f"pack the classes and jni/{spec.platform.android_abi} as {stem}.aar"
            + (f", with the ABIs of {', '.join(self.targets[1:])}" if others else ""),
            config={"version": "{version}", "defines": defines},
            files=[*licence_files(spec.root), *([spec.root / self.manifest] if self.manifest else [])],
        )
        place = functools.partial(_unpacked, made.name, context)
        test = stranger_step(
            StepId("test", name),
            self,
            context,
            lambda job: _test(job, context, place(job)),
            needs=(*context.installed, *context.toolchain, made.name),
            summary="load each of its libraries on a device",
            tests=None,
            emulated=True,
        )
        return single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _make(self, stem: str, defines: dict[str, str], others: list[Path], packer: Packer) -> Path:
        job, spec, stage = packer.job, packer.context.spec, packer.scratch / "stage"
        if own := packer.own_file():
            unpack(own, stage, name=f"{own.name}.zip", strip_top=False)
            packer.sign_binaries(stage)
        else:
            headers = self._add_classes(packer, stage)
            glue = spec.root / self.glue if self.glue else None
            defines = defines | (jni_defines(packer, headers, defines) if glue else {})
            natives = stage / "jni" / str(spec.platform.android_abi)
            stage_natives(packer, natives, glue=glue, defines=defines, libraries=self.libraries, extra=self.bundle)
            (stage / "R.txt").touch()
            (stage / "proguard.txt").write_bytes(_KEEP_RULE.encode())
        for folder in others:
            _add_abis(packer, folder, stage)
        if not own:
            (stage / "AndroidManifest.xml").write_bytes(self._manifest(spec.root, stage))
        _check(stage)
        add_licences(packer, stage / "META-INF", stage / "META-INF" / "licenses")
        write_zip(stage, artifact := packer.folder / f"{job.fill(stem)}.aar", job.epoch)
        return artifact

    def _manifest(self, root: Path, stage: Path) -> bytes:
        if self.manifest:
            return (root / self.manifest).read_bytes()
        min_sdk = self.min_sdk or max([_USUAL_API, *_api_levels(stage).values()])
        return _MANIFEST.format(namespace=self.namespace, min_sdk=min_sdk).encode()

    def _add_classes(self, packer: Packer, stage: Path) -> Path:
        """Compile the Java sources into classes.jar, and return the folder of the JNI headers that javac wrote."""
        job, root = packer.job, packer.context.spec.root
        classes, headers = packer.scratch / "classes", packer.scratch / "headers"
        for folder in (stage, classes, headers):
            folder.mkdir()
        if sources := sorted(path for each in self.sources for path in (root / each).rglob("*.java")):
            job.reads.update(map(str, sources))
            sources += [write_loader(self.loader, packer.scratch / "loader", "")] if self.loader else []
            (listing := packer.scratch / "sources.txt").write_text(
                "".join(f'"{path.as_posix()}"\n' for path in sources), encoding="utf-8"
            )
            options = ["--release", "11", "-encoding", "UTF-8", "-d", str(classes), "-h", str(headers)]
            job.run(Command.of("javac", *options, f"@{listing}", cwd=root))
        write_zip(classes, stage / "classes.jar", job.epoch)
        return headers


def _add_abis(packer: Packer, folder: Path, stage: Path) -> None:
    found = list(folder.glob("*.aar"))
    if len(found) != 1:
        raise ShipwayError(f"The target {folder.parent.parent.name} made no AAR to gather. List the package there too.")
    packer.job.reads.add(str(found[0]))
    unpack(found[0], part := packer.scratch / folder.parent.parent.name, name=f"{found[0].name}.zip", strip_top=False)
    for abi in (part / "jni").iterdir():
        if (stage / "jni" / abi.name).exists():
            raise ShipwayError(f"Two of the package's `targets` are for {abi.name}. Keep one of them.")
        shutil.copytree(abi, stage / "jni" / abi.name)


def _api_levels(stage: Path) -> dict[str, int]:
    """The API level of each library, where that is more than any device with its ABI has."""
    binaries = {path.relative_to(stage).as_posix(): read_binary(path) for path in binaries_in(stage / "jni")}
    return {
        name: binary.android_api
        for name, binary in binaries.items()
        if binary and binary.android_api > (_FIRST_64_BIT_API if "64" in binary.architectures[0] else 0)
    }


def _check(stage: Path) -> None:
    try:
        manifest = ElementTree.parse(stage / "AndroidManifest.xml").getroot()
    except (OSError, ElementTree.ParseError):
        manifest = None
    if manifest is None or manifest.tag != "manifest":
        raise ShipwayError("The AAR has no readable AndroidManifest.xml with a <manifest> element. Correct it.")
    claimed = next((each.get(f"{_ANDROID}minSdkVersion", "") for each in manifest.iter("uses-sdk")), "")
    for name, level in _api_levels(stage).items():
        if claimed.isdecimal() and level > int(claimed):
            raise ShipwayError(
                f"The AAR's minSdkVersion is {claimed}, but {name} is built for API level {level}. Raise it to {level} "
                f"in `min-sdk` or your manifest, or build with ANDROID_PLATFORM=android-{claimed}."
            )
    for path in stage.glob("jni/*/*"):
        if not re.fullmatch(r"lib.+\.so", path.name):
            raise ShipwayError(f"Android installs only files named lib*.so, and not {path.name}. Drop its version.")


def _unpacked(made: str, context: PackageContext, job: Job) -> Path:
    aar, top = artifact_of(job, made, context), fresh_scratch(job, context) / "unpacked"
    unpack(aar, top, name=f"{aar.name}.zip", strip_top=False)
    return top


def _test(job: Job, context: PackageContext, top: Path) -> None:
    folder = top / "jni" / str(context.spec.platform.android_abi)
    context.runner.find_libraries(job, [folder])
    consumers.load_each(job, context, top, sorted(folder.glob("*.so")), "Install a shared library with the core.")
