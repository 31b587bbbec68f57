"""Put the core's sources into an sdist, with a build backend that compiles them before the binding."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from shipway.archives.pack import write_tar
from shipway.archives.unpack import unpack
from shipway.packages.packing import Packer
from shipway.packages.python_project import PythonProject
from shipway.project.patterns import matcher
from shipway.project.placeholders import names_a_path
from shipway.system.files import copy_files, walk

_BACKEND = Path(__file__).with_name("sdist_backend.py")


def add_core(packer: Packer, sdist: Path, binding: PythonProject, defines: Mapping[str, str]) -> Path:
    """The sources keep their places below source/, so that a binding still reaches the core by `..`."""
    job, core = packer.job, packer.context.cmake
    assert core
    common = Path(os.path.commonpath([core.presets_folder, binding.folder]))
    top = packer.scratch / "with-core" / sdist.name.removesuffix(".tar.gz")
    folder, source = (top / "source" / path.relative_to(common) for path in (binding.folder, core.presets_folder))
    unpack(sdist, folder, name=sdist.name)
    names = _core_files(packer)
    if not core.source.is_relative_to(binding.folder):  # The binding's own sdist has chosen among its files.
        names = [name for name in names if not (core.source / name).is_relative_to(binding.folder)]
    copy_files(core.source, names, source)
    shutil.copy(folder / "PKG-INFO", top)
    (top / "backend").mkdir()
    shutil.copy(_BACKEND, top / "backend" / "build_with_core.py")
    stated = {name: job.fill(value) for name, value in core.stated_defines.items() if not names_a_path(value)}
    settings = {
        # A binding that has the core's sources in reach compiles them itself.
        "core": source.relative_to(top).as_posix() if binding.builds_on(core.source) else None,
        "defines": {name: value for name, value in stated.items() if name in defines},
        "binding": folder.relative_to(top).as_posix(),
        "backend": binding.backend,
        "backend-path": binding.backend_path,
    }
    (top / "backend" / "settings.json").write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    lines = [
        "[build-system]",
        f"requires = {json.dumps(binding.build_requirements)}",
        'build-backend = "build_with_core"',
        'backend-path = ["backend"]',
    ]
    (top / "pyproject.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    write_tar(top.parent, sdist, job.epoch)
    return sdist


def _core_files(packer: Packer) -> list[str]:
    """List the core's files relative to its source folder: those that the target's `inputs` name, or all of a dep's."""
    core = packer.context.cmake
    assert core
    if core.source != core.presets_folder:
        return [os.path.relpath(path, core.source) for path in walk(core.source)]
    names = packer.job.sources.names_in(core.source)
    if core.inputs is None:
        return names
    is_wanted = matcher(core.inputs)
    return [name for name in names if is_wanted(Path(os.path.relpath(core.source / name, core.spec.root)).as_posix())]
