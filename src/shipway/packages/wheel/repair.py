"""Bundle into a wheel the shared libraries that it needs, with its platform's own tool."""

import os
import platform
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from shipway.archives.unpack import unpack
from shipway.binaries.binary import library_stem, unrepaired_name
from shipway.binaries.locating import Finder, own_folders, system_folders
from shipway.binaries.reading import read_binary
from shipway.binaries.system_libraries import GPU_DRIVERS
from shipway.deps.wheel_choice import OLDEST_PYTHON, RUNNING_PYTHON
from shipway.engine.job import CommandFailed
from shipway.engine.step_spec import Command
from shipway.errors import ShipwayError
from shipway.packages.backends import backends
from shipway.packages.base import Package
from shipway.packages.packing import Packer, binaries_in
from shipway.packages.wheel.cross import platform_tag
from shipway.packages.wheel.file import opened, retagged
from shipway.packages.wheel.needed import Needed, Search, not_found
from shipway.packages.wheel.search_paths import without_machine_folders
from shipway.project.target_spec import TargetSpec
from shipway.system.files import empty_folder, matching, walk
from shipway.toolchains.python.environments import shared_environment
from shipway.toolchains.python.interpreters import running_base
from shipway.toolchains.python.requirements import Requirements

_NATIVE_TOOLS = (
    "auditwheel>=6.4; sys_platform == 'linux'",
    "patchelf; sys_platform == 'linux'",
    "delocate; sys_platform == 'darwin'",
    "delvewheel; sys_platform == 'win32'",
)
_SEARCHED_BY_SHIPWAY = ("windows", "macos")
_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|exe)$")


def repair_tools(spec: TargetSpec) -> Requirements:
    name, tools = ("wheel.repair", _NATIVE_TOOLS) if spec.is_native else ("wheel.cross-repair", ("repairwheel",))
    return Requirements(name, tools, OLDEST_PYTHON, (RUNNING_PYTHON,))


def repair_command(
    package: Package, spec: TargetSpec, python: str, wheel: str, folder: Path, options: Sequence[str | Path] = ()
) -> Command:
    system = spec.platform.os
    tool: list[str | Path]
    if system == "windows":  # On any host: repairwheel brings delvewheel, but cannot pass it these options.
        tool = ["delvewheel", "repair", "--ignore-existing", "--analyze-existing", "--no-diagnostic", "-w", folder]
    elif not spec.is_native:
        tool = ["repairwheel", "--output-dir", folder]
    elif system == "macos":
        tool = ["delocate.cmd.delocate_wheel", "--require-archs", spec.platform.machine, "-w", folder]
    else:
        tool = ["auditwheel", "repair", "-w", folder]
        if glibc := package.audit_for(spec).glibc:
            tool += ["--plat", f"manylinux_{glibc.replace('.', '_')}_{spec.platform.wheel}", "--only-plat"]
    if system not in _SEARCHED_BY_SHIPWAY:
        excluded = [*GPU_DRIVERS.get(system, ()), *package.exclude]
        patterns = (name if "*" in name else f"{name}*" if ".so" in name else f"{name}.so*" for name in excluded)
        tool += _each("--exclude", patterns)
    return Command.of(python, "-m", *tool, *options, wheel, cwd=spec.root)


def _each(option: str, values: Iterable[str | Path]) -> list[str | Path]:
    return [word for value in values for word in (option, value)]


def _needed_by(packer: Packer, wheel: Path, folders: Sequence[Path]) -> Needed:
    top = packer.scratch / "unrepaired"
    unpack(wheel, empty_folder(top), name=wheel.name, strip_top=False)
    compiler = packer.context.builder.runtime_folders() if packer.context.built else []
    return Search(top, packer.context.spec, folders, [*compiler, *packer.tool_folders], packer.package.exclude).run()


def _offering(packer: Packer, needed: Needed) -> tuple[list[str | Path], dict[str, str]]:
    """Return the options and the variables with which the tool takes just what is needed."""
    spec, folder = packer.context.spec, needed.offer(packer.scratch / "needed")
    options = _each("--exclude", sorted(needed.left_out))
    if spec.platform.os == "windows":
        return [*options, *_each("--include", sorted(needed.forced)), "--add-path", folder], {}
    packer.job.environment.pop("DYLD_LIBRARY_PATH", None)
    if spec.is_native:
        return options, {"DYLD_FALLBACK_LIBRARY_PATH": str(folder)}
    return [*options, "--lib-dir", folder], {}


def repair(packer: Packer, wheel: Path, extra: Sequence[str], python_prefix: Path) -> Path:
    """Repair a wheel, and return the one to ship. `extra` are libraries that are loaded at run time."""
    job, spec = packer.job, packer.context.spec
    if not _holds_binaries(wheel):
        return Path(shutil.copy(wheel, packer.folder))
    folders = packer.library_folders
    if not spec.is_native:
        wheel = retagged(packer, wheel, platform_tag(spec))
        folders = _with_stripped_core(packer, folders)
    tools = shared_environment(job, packer.context.fetcher, running_base(), repair_tools(spec), RUNNING_PYTHON)
    remedy = (
        "If a library was not found, install it with the core, add it as a dep, or list it under `exclude`. "
        "If symbols are too recent, build with an older toolchain."
    )
    environment, values = dict(job.environment), job.values
    tools.enter(job)
    variables: dict[str, str] = {}
    needed, options = Needed(), _each("--lib-dir", folders)
    if spec.platform.os in _SEARCHED_BY_SHIPWAY:
        needed = _needed_by(packer, wheel, folders)
        options, variables = _offering(packer, needed)
    elif spec.is_native:
        variables = packer.loader_variables | without_machine_folders(packer, wheel, python_prefix)
        # auditwheel does not get a toolchain's folders, so what `bundle` names there is left for later.
        options = _each(
            "--exclude", (glob for glob in extra if any(matching(each, glob) for each in packer.tool_folders))
        )
    command = repair_command(packer.package, spec, str(tools.python), str(wheel), packer.folder, options)
    if job.epoch:
        variables["SOURCE_DATE_EPOCH"] = str(job.epoch)
    try:
        job.run(command, variables, remedy=remedy)
    except CommandFailed:
        said = job.log_path.read_bytes()[-2000:].decode(errors="replace")
        if lost := re.search(r'required library "(.+?)" could not be located|Unable to find library: (\S+)', said):
            job.last_command = None  # Its output is a traceback.
            raise not_found(wheel.name, lost[1] or lost[2]) from None
        # An extension that calls nothing in the C library does not tell auditwheel which one it is for.
        if "couldn't detect libc" not in said:
            raise
        tag = f"manylinux_2_{_glibc_policy()}_{spec.platform.wheel}"
        job.run(Command.of(*command.arguments, "--plat", tag, cwd=command.cwd), variables, remedy=remedy)
    job.environment, job.values = environment, values
    repaired = list(packer.folder.glob("*.whl"))
    if len(repaired) != 1:
        raise ShipwayError(f"Repairing {wheel.name} gave {len(repaired)} wheels, not one. See the log.")
    with opened(packer, repaired[0]) as top:
        searched = [*map(Path, variables.get("AUDITWHEEL_LD_LIBRARY_PATH", "").split(os.pathsep)), *folders]
        _note_grafted(packer, top, searched, needed.found)
        extra = [*extra, *backends(packer, top)]
        # repairwheel leaves a Mach-O file the search paths of its build.
        if extra or (spec.platform.os == "macos" and not spec.is_native):
            # Extra libraries keep their names, which the repair tools would change.
            homes = [*top.glob("*.libs"), *top.glob("*/.dylibs"), *(path.parent for path in binaries_in(top))]
            packer.bundle(top, homes[0], extra, signs=False)
    return repaired[0]


def _note_grafted(packer: Packer, top: Path, searched: Sequence[Path], offered: Mapping[str, Path]) -> None:
    """Find the original of each library that the repair copied in, apart from the core's own."""
    spec = packer.context.spec
    core = {library_stem(path) for path in walk(spec.install)} if packer.context.installed else set()
    core |= {library_stem(each.file) for each in packer.core}
    # What the binding's own build made is the project's too.
    made = (Path(path).relative_to(packer.scratch) for path in walk(packer.scratch, skip=[str(top), ".git"]))
    built = {library_stem(path.name) for path in made if {"build", "_skbuild"} & set(path.parts)}
    tools, finder = packer.tool_folders, Finder(spec.platform)
    runtime = packer.context.builder.runtime_folders() if packer.context.built else []
    near = [folder for folder in searched if folder.is_absolute() and folder not in tools]
    near += [
        folder
        for path in binaries_in(spec.install)
        if (binary := read_binary(path))
        for folder in own_folders(path, binary, "")
    ]
    for path in binaries_in(top):
        stem, name = library_stem(path.name), unrepaired_name(path.name)
        original = offered.get(finder.key(name))
        # What the wheel held already is the binding's, also where it was copied to be within reach.
        is_held = bool(original and original.is_relative_to(packer.scratch / "unrepaired"))
        # Beside a module that is in no package, delvewheel puts the DLLs at the top of site-packages.
        is_grafted = path.parent.name.endswith((".libs", ".dylibs")) or bool(original and path.parent.name == "platlib")
        if is_grafted and not is_held and stem not in core | built:
            originals = finder.named(name, [*near, *runtime, *system_folders(spec.platform), *tools])
            packer.bundled[path] = original or next(originals, packer.scratch / "unknown" / name)
        elif is_grafted or stem not in built:
            packer.packed.add(stem)


def _with_stripped_core(packer: Packer, folders: list[Path]) -> list[Path]:
    """Point `folders` at a stripped copy of the core. zig leaves debug data with build paths even in a release."""
    install, copy = packer.context.spec.install, packer.scratch / "core"
    if not packer.context.installed:
        return folders
    packer.strip(shutil.copytree(install, copy, symlinks=True))
    return [copy / folder.relative_to(install) if folder.is_relative_to(install) else folder for folder in folders]


def _glibc_policy() -> int:
    """The oldest of auditwheel's usual policies that allows all of this machine's glibc."""
    minor = int(f"{platform.libc_ver()[1]}.0.0".split(".")[1])
    return next((each for each in (17, 28, 31, 34, 35, 36, 39) if each >= minor), 41)


def _holds_binaries(wheel: Path) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if _BINARY.search(name) or member.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe"):
                    return True
    return False
