"""The `npm` kind: a JavaScript package, and a package with its Node-API addon for each platform."""

import functools
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from shipway.archives.pack import write_tar
from shipway.archives.unpack import unpack
from shipway.audit.policy import AuditSettings
from shipway.binaries.system_libraries import NODE_RUNTIME
from shipway.builders.cmake.core import define_texts
from shipway.deps.base import Defines
from shipway.engine.job import Job
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError, UsageError
from shipway.formats.npm import npm_version, parse_manifest, platform_id, read_manifest, restrictions, tarball_name
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.joining import Piece, merge
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.npm import verify
from shipway.packages.npm.addon import FILE_NAME, require_node, stage_addon
from shipway.packages.packing import Packer, package_step
from shipway.packages.source_copy import SourceCopy
from shipway.packages.stated_versions import StatedVersion
from shipway.packages.verifying import single_artifact, stranger_step
from shipway.project.schema import InvalidSetting
from shipway.project.target_spec import TargetSpec

_NAME = re.compile(r"(@[a-z\d][\w.-]*/)?[a-z\d][a-z\d._-]*", re.ASCII)
_OF_A_PLATFORM = re.compile(r"-(linux|darwin|win32|android)-[a-z\d]+(-musl)?-\d")
_SHARED_KEYS = ("description", "license", "repository", "homepage", "engines", "publishConfig")
# These would compile on the user's machine what the package brings ready-made.
_BUILDING = ("install", "preinstall", "postinstall")


class Npm(Package, frozen=True, kw_only=True, tag="npm"):
    suffixes: ClassVar[tuple[str, ...]] = (".tgz",)
    needed_programs: ClassVar[tuple[str, ...]] = ("node",)
    test_settings: ClassVar[tuple[str, ...]] = ("tests",)
    takes_build_numbers: ClassVar[bool] = False
    copies_sources: ClassVar[bool] = True

    path: str = "."
    """This folder holds `package.json`. The main package has the files that `npm pack` chooses, without the install
    scripts and `binding.gyp`, since nothing is compiled on the user's machine."""
    name: str | None = None
    """The package gets this name in place of the one in `package.json`."""
    glue: str | None = None
    """This is the folder of the CMake project with the addon, by default `path`. It has one library whose suffix is
    `.node`. That links `NodeApi::NodeApi` from `find_package(NodeApi)`, or uses cmake-js's `CMAKE_JS_INC` and
    `CMAKE_JS_LIB`."""
    defines: Defines = {}
    """These CMake variables go to the addon's build."""
    bundle: tuple[str, ...] = ()
    """These are the names or globs of more libraries to bundle, which are loaded at run time."""
    tests: str | None = None
    """`node --test` runs the files of this folder, by default `test` under `path`. In them, `require("..")` gives the
    installed package."""
    test_command: tuple[str, ...] = ()
    """This command runs in place of `node --test`."""
    targets: tuple[str, ...] = ()
    """A release joins these targets' addons into the main package, which is then the only one."""

    def check(self) -> None:
        if self.output:
            raise InvalidSetting("output", 'is not for npm packages. Ship a finished tarball as `kind = "file"`.')

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterable[StatedVersion]:
        yield StatedVersion("package.json", str(read_manifest(file).get("version")), npm_version(version))

    @classmethod
    def serves_all_platforms(cls, file_name: str) -> bool:
        return not _OF_A_PLATFORM.search(file_name)

    def audit_for(self, spec: TargetSpec) -> AuditSettings:
        settings = super().audit_for(spec)
        return replace(settings, allow=(*settings.allow, *NODE_RUNTIME))

    @property
    def joins(self) -> tuple[str, ...]:
        return self.targets

    def join(self, packer: Packer, parts: Sequence[Piece]) -> Path:
        for part in parts:
            unpack(part.file, top := packer.scratch / "parts" / part.platform, name=part.file.name)
            merge(top, packer.scratch / "joined/package", part, is_native=lambda path: True)
        return _pack(packer, packer.scratch / "joined/package", read_manifest(parts[0].file))

    def plan(self, name: str, context: PackageContext) -> Packaging:
        spec = context.spec
        folder, glue = spec.root / self.path, spec.root / (self.glue or self.path)
        for key, file in (
            ("path", folder / "package.json"),
            ("glue" if self.glue else "path", glue / "CMakeLists.txt"),
        ):
            if not file.is_file():
                raise UsageError(f"{context.key}.{key} names a folder that has no {file.name}. Correct it.")
        if spec.platform.os == "wasm":
            raise UsageError(f"{context.key} is a native addon, and {spec.target} is for wasm32. Leave it out there.")
        defines = {**context.defines, **define_texts(self.defines)}
        made = package_step(
            StepId("package", name),
            self,
            context,
            functools.partial(self._make, glue, defines),
            summary=f"build the addon, and pack it for {platform_id(spec.platform)}",
            commands=[Command.of("npm", "pack", cwd=folder)],
            config={"version": "{version}", "defines": defines, "platforms": list(map(str, context.platforms))},
            files=[folder / "package.json", *licence_files(spec.root)],
        )
        tests = self.tests or Path(self.path, "test").as_posix()
        place = functools.partial(_installed, made.name, context)

        def run(job: Job) -> None:
            optional = self.may_have_no_tests(context)
            verify.run_tests(job, place(job), spec.root / tests, self.test_command, may_be_empty=optional)

        test = stranger_step(
            StepId("test", name),
            self,
            context,
            run,
            needs=[made.name],
            summary="install it with npm in an empty project",
            commands=[Command.of(*(self.test_command or ("node", "--test")), cwd=spec.root)],
            tests=[tests],
        )
        return single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _make(self, glue: Path, defines: dict[str, str], packer: Packer) -> Path:
        job, context = packer.job, packer.context
        require_node(job, packer.scratch)
        main, manifest = self._packed_sources(packer)
        own_id, version = platform_id(context.spec.platform), manifest["version"]
        top = main if self.targets else packer.scratch / "platform/package"
        stage_addon(packer, glue, top / "native" / own_id if self.targets else top, defines, self.bundle)
        add_licences(packer, top, top / "licenses")
        if self.targets:
            return _pack(packer, main, manifest, f"{manifest['name']}-{own_id}")
        platforms = dict.fromkeys(map(platform_id, (*context.platforms, context.spec.platform)))
        optional = {f"{manifest['name']}-{each}": version for each in sorted(platforms)}
        for path in (path for path in licence_files(top) if not (main / path.name).exists()):
            shutil.copy(path, main)
        file = _pack(
            packer, main, manifest | {"optionalDependencies": manifest.get("optionalDependencies", {}) | optional}
        )
        job.result.kinds[file.relative_to(context.spec.root).as_posix()] = "npm-main"
        own = {"name": f"{manifest['name']}-{own_id}", "version": version, "main": FILE_NAME}
        shared = {key: manifest[key] for key in _SHARED_KEYS if key in manifest}
        return _pack(packer, top, own | shared | restrictions(context.spec.platform))

    def _packed_sources(self, packer: Packer) -> tuple[Path, dict[str, Any]]:
        """Have npm choose the package's files. Returns their folder, with the loader, and the manifest."""
        job, context = packer.job, packer.context
        (copy := SourceCopy(context, packer.scratch, context.spec.root / self.path, ("node_modules",))).make(job)
        manifest = parse_manifest((copy.folder / "package.json").read_bytes(), f"{self.path}/package.json")
        manifest |= {"name": job.fill(self.name or manifest["name"]), "version": npm_version(job.values["version"])}
        if not _NAME.fullmatch(manifest["name"]):
            raise ShipwayError(
                f'npm refuses the name "{manifest["name"]}". Use small letters, digits, "-", "." and "_".'
            )
        (copy.folder / "package.json").write_text(json.dumps(manifest), encoding="utf-8")
        (packed := packer.scratch / "packed").mkdir()
        job.run(
            Command.of(
                "npm", "pack", "--offline", "--no-update-notifier", "--pack-destination", packed, cwd=copy.folder
            )
        )
        [file] = packed.iterdir()
        unpack(file, top := packer.scratch / "main/package", name=file.name)
        shutil.copyfile(Path(__file__).with_name("addon.cjs"), top / "addon.cjs")
        (top / "binding.gyp").unlink(missing_ok=True)
        scripts = {name: each for name, each in manifest.pop("scripts", {}).items() if name not in _BUILDING}
        return top, manifest | ({"scripts": scripts} if scripts else {})


def _installed(made: str, context: PackageContext, job: Job) -> Path:
    return verify.install(job, made, context)


def _pack(packer: Packer, top: Path, manifest: dict[str, Any], name: str | None = None) -> Path:
    (top / "package.json").write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    file = packer.folder / tarball_name(name or manifest["name"], manifest["version"])
    write_tar(top.parent, file, packer.job.epoch)
    return file
