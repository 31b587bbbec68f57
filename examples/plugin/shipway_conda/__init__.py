"""The `conda` kind of package: the install tree, as a .tar.bz2 file that conda, mamba and pixi install."""

import functools
import hashlib
import json
import re
import shutil
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from shipway import api

_CHECK = Path(__file__).with_name("check.py")


class Conda(api.Package, frozen=True, kw_only=True, tag="conda"):
    suffixes: ClassVar[tuple[str, ...]] = (".tar.bz2",)
    takes_build_numbers: ClassVar[bool] = False

    name: str | None = None
    """The package's name; by default the project's."""
    build_number: int = 0
    """Tells apart two builds of one version."""

    def check(self) -> None:
        if self.name is not None and not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*", self.name):
            raise api.InvalidSetting("name", "is no name for conda. Use lower-case letters, digits, -, _ and dots.")
        if self.output:
            raise api.InvalidSetting("output", "has no effect, since this kind packs the install tree. Remove it.")

    @classmethod
    def stated_versions(cls, file: Path, version: str) -> Iterator[api.StatedVersion]:
        index = json.loads(api.members_of(file, r"info/index\.json")["info/index.json"])
        yield api.StatedVersion("info/index.json", index["version"], version)

    def plan(self, name: str, context: api.PackageContext) -> api.Packaging:
        if not context.installed:
            raise api.UsageError(f"{context.key} has no install tree to pack. Give its target a preset.")
        if not context.spec.platform.conda:
            raise api.UsageError(f"{context.key} is for conda, which lacks {context.spec.platform}. Leave it out.")
        made = api.package_step(
            api.StepId("package", name),
            self,
            context,
            self._pack,
            summary="pack the install tree for conda",
            config={"version": "{version}"},
            files=api.licence_files(context.spec.root),
        )
        test = api.stranger_step(
            api.StepId("test", name),
            self,
            context,
            functools.partial(_test, made.name, context),
            needs=[made.name],
            summary="install it into an empty prefix, and load its libraries",
            tests=None,
        )
        place = functools.partial(api.artifact_of, made=made.name, context=context)
        return api.single_artifact(made, test, self, context, needs_binaries=True, place=place)

    def _pack(self, packer: api.Packer) -> Path:
        spec, stage = packer.context.spec, packer.scratch / "stage"
        prefix, libraries = (stage / "Library", "bin") if spec.platform.os == "windows" else (stage, "lib")
        shutil.copytree(spec.install, prefix, symlinks=True)
        packer.strip(prefix)
        packer.bundle(prefix, prefix / libraries)
        paths = [_describe(path, stage) for path in _files(stage)]
        index = {
            "name": self.name or packer.context.project_name.lower(),
            "version": packer.job.values["version"],
            "build": f"{spec.platform.conda}_{self.build_number}".replace("-", "_"),
            "build_number": self.build_number,
            "subdir": spec.platform.conda,
            "depends": [],
        }
        (stage / "info").mkdir()
        (stage / "info/index.json").write_text(json.dumps(index))
        (stage / "info/paths.json").write_text(json.dumps({"paths_version": 1, "paths": paths}))
        api.add_licences(packer, stage / "info/licenses", stage / "info/licenses")

        def reproducible(entry: tarfile.TarInfo) -> tarfile.TarInfo:
            entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", packer.job.epoch
            return entry

        artifact = packer.folder / "{name}-{version}-{build}.tar.bz2".format(**index)
        with tarfile.open(artifact, "w:bz2") as archive:
            for path in _files(stage):
                archive.add(path, path.relative_to(stage).as_posix(), filter=reproducible)
        return artifact


def _files(top: Path) -> list[Path]:
    return sorted(path for path in top.rglob("*") if path.is_symlink() or path.is_file())


def _describe(path: Path, top: Path) -> dict[str, object]:
    entry: dict[str, object] = {"_path": path.relative_to(top).as_posix(), "size_in_bytes": path.lstat().st_size}
    if path.is_symlink():  # mamba asks for the size of a link too.
        return entry | {"path_type": "softlink"}
    with path.open("rb") as file:
        return entry | {"path_type": "hardlink", "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _test(made: str, context: api.PackageContext, job: api.Job) -> None:
    file, scratch = api.artifact_of(job, made, context), api.fresh_scratch(job, context)
    command = api.Command.of(sys.executable, "-I", _CHECK, file, cwd=scratch)
    api.judge_command(job, command, remedy="Install a shared library that loads on its own.")
