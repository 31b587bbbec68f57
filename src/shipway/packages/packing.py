"""What every kind does while it makes an artifact: take the project's own file, bundle, sign and record."""

import functools
import glob
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shipway.binaries.binary import library_stem
from shipway.binaries.bundling import bundle
from shipway.binaries.locating import library_folders_in
from shipway.binaries.reading import read_binary
from shipway.binaries.stripping import gather_pdb, strip
from shipway.builders.cmake.build_target import target_built, target_command
from shipway.builders.cmake.fetch_content.serving import with_declared_content
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError, UsageError
from shipway.formats.compiled import Compiled
from shipway.formats.inventory import Tool
from shipway.packages.base import Package, PackageContext
from shipway.packages.binding_builds import binding_build
from shipway.project.placeholders import fill, fill_early
from shipway.registry import BrokenPlugin
from shipway.system.environment import EnvironmentSpec, Exports, extend
from shipway.system.files import empty_folder, is_link, remove, walk
from shipway.system.hashes import digest_of, sha256_of, signature
from shipway.system.reads import collecting
from shipway.system.text import listed

# DYLD_LIBRARY_PATH would put a dep's libc++ or libiconv in place of the system's, in the compiler and Python too.
LOADER_VARIABLES = {"linux": "LD_LIBRARY_PATH", "macos": "DYLD_FALLBACK_LIBRARY_PATH", "windows": "PATH"}


@dataclass
class Packer:
    """The folders and operations that a kind uses while its package step makes an artifact."""

    package: Package
    context: PackageContext
    job: Job
    scratch: Path
    """A work folder that starts empty. Its path is the same every time, which lets a compiler cache hit."""
    folder: Path
    """The output folder, which starts empty. Every file that is left in it is an artifact."""
    bundled: dict[Path, Path] = field(default_factory=dict)
    """The original of each library that was copied in from outside the install tree."""
    packed: set[str] = field(default_factory=set)
    """The stems of the files that the artifact is known to hold."""
    site_packages: Path | None = None
    """Where the Python packages are that a binding was built with."""

    def shipped(self) -> list[Compiled]:
        """What the builds have told of the code in the artifact."""
        return [*(each for each in self.core if library_stem(each.file) in self.packed), *self._binding[0]]

    @property
    def core(self) -> list[Compiled]:
        """What the core's build has told of its binaries."""
        return [each for step in self.context.installed for each in self.job.before[step].compiled]

    @functools.cached_property
    def _binding(self) -> tuple[list[Compiled], list[Tool]]:
        with collecting(None):
            return binding_build(self.job, self.context.spec, self.scratch, self.core)

    @property
    def tools(self) -> list[Tool]:
        from importlib.metadata import version

        core = (each for step in self.context.installed for each in self.job.before[step].tools)
        return sorted({Tool("shipway", version("shipway")), *core, *self._binding[1]})

    @property
    def tool_folders(self) -> list[Path]:
        """Those of `library_folders` that belong to a compiler, a JDK or another tool."""
        tools = [root for step in self.context.tools for root in self.job.before[step].values.values()]
        return [folder for folder in self.library_folders if any(map(folder.is_relative_to, tools))]

    @property
    def library_folders(self) -> list[Path]:
        """The folders to search for shared libraries: the install tree's first, then the build's, then the deps'."""
        spec = self.context.spec
        folders = library_folders_in(self.job.environment.get("CMAKE_PREFIX_PATH", "").split(os.pathsep), spec.platform)
        folders += self.context.builder.linked_folders() if self.context.built else []
        own = sorted({Path(path).parent for path in walk(spec.install) if _is_shared_library(path)})
        own = [*own, *self.build_folders] if self.context.installed else []
        return list(dict.fromkeys(path for path in (*own, *folders) if path.is_dir()))

    @property
    def build_folders(self) -> list[Path]:
        """Those with the shared libraries that the core's build made and does not install."""
        return sorted({Path(each.build_folder) for each in self.core if each.build_folder})

    @property
    def loader_variables(self) -> dict[str, str]:
        """The variables that let a command load the libraries before they are bundled."""
        if not self.context.spec.is_native:
            return {}
        name = LOADER_VARIABLES[self.context.spec.host.os]
        variables = {name: self.job.environment.get(name, "")}
        # A toolchain's own copies of system libraries would break the machine's programs.
        tools = self.tool_folders
        folders = [str(folder) for folder in self.library_folders if folder not in tools]
        extend(variables, Exports(paths={name: folders}))
        return variables

    def strip(self, top: Path, symbols: Path | None = None) -> None:
        """Strip every binary below `top`. Its symbols go to the same relative path below `symbols`."""
        tools = self.context.builder.variables()
        for path in binaries_in(top):
            file = symbols and symbols / f"{path.relative_to(top)}.debug"
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                gather_pdb(path, file.parent, self._made_files)
            strip(path, file, tools=tools, environment=self.job.environment)

    def _made_files(self) -> set[str]:
        self.job.require_build()
        return self.context.builder.made_files()

    def bundle(self, top: Path, libraries: Path, extra: Sequence[str] = (), *, signs: bool = True) -> None:
        """Make the binaries below `top` self-contained, and then sign them, unless they are to be edited further."""
        spec = self.context.spec
        copies = bundle(
            top,
            libraries,
            platform=spec.platform,
            search=self.library_folders,
            extra=extra,
            exclude=self.package.exclude,
            compiler=self.context.builder.runtime_folders() if self.context.built else (),
            tools=self.tool_folders,
        )
        self.packed.update(map(library_stem, walk(top)))
        for copy, original in copies.items():
            self.job.note(f"Bundled {original}")
            self.job.reads.add(str(original))
            is_built = original.parent in self.build_folders and any(
                library_stem(each.file) == library_stem(original.name) for each in self.core
            )
            if not is_built and not original.resolve().is_relative_to(spec.install):
                self.bundled[copy] = original
        if signs:
            self.sign_binaries(top)

    def sign_binaries(self, top: Path) -> None:
        for path in binaries_in(top) if self.package.sign_binaries else ():
            self.sign(self.package.sign_binaries, path)

    def sign(self, words: Sequence[str], file: Path) -> None:
        """Run a signing command on `file`. No other command of the step sees the package's credentials."""
        credentials = {name: os.environ[name] for name in self.package.credentials if name in os.environ}
        command = _signing_command(words, self.context, str(file))
        self.job.run(command, credentials, remedy="Check the signing command, and the variables in `credentials`.")

    def own_file(self, names: Mapping[str, str] | None = None, root: Path | None = None) -> Path | None:
        """Return a copy of the file that the project packs itself, or None if the package has no `output`.

        `names` gives placeholders the values that they have in file names.
        `root` is a copy of the project for the package's `command` to run in.
        """
        package, job, core = self.package, self.job, self.context.cmake
        if not package.output:
            return None
        root = root if root and package.command else self.context.spec.root
        values = {**job.values, **(names or {}), "project": root.as_posix()}
        pattern = fill(package.output, {name: glob.escape(value) for name, value in values.items()})

        def matches() -> list[Path]:
            found = glob.glob(os.path.join(glob.escape(str(root)), pattern), recursive=True)  # noqa: PTH118, PTH207
            return sorted(
                path for path in map(Path, found) if path.is_file() or (package.takes_folders and path.is_dir())
            )

        def state(path: Path) -> list[object]:
            return [signature(each) for each in (str(path), *(sorted(walk(path)) if path.is_dir() else ()))]

        before = {path: state(path) for path in matches()}

        def take(is_current: Callable[[Path], bool]) -> Path:
            # What an earlier run left there is not this run's.
            found = [path for path in matches() if is_current(path) or state(path) != before.get(path)]
            if len(found) != 1:
                what = listed([path.name for path in found]) if found else "no file that this run made"
                raise ShipwayError(f"{fill(str(package.output), values)} matches {what}. Make `output` match one file.")
            copy = empty_folder(self.scratch / "own") / found[0].name
            return Path(
                shutil.copytree(found[0], copy, symlinks=True) if found[0].is_dir() else shutil.copy(found[0], copy)
            )

        if package.command:
            words = [fill_early(word, {"project": root.as_posix()}) for word in package.command]
            # CPack finds its configuration in the working folder, and writes there.
            is_cpack = words[0] == "cpack" and core and "--config" not in words and "--preset" not in " ".join(words)
            job.run(Command.of(*with_python(words), cwd=self.context.builder.build if is_cpack else root))
            return take(lambda path: False)
        if package.build_target and core:
            with target_built(core, job, fill(package.build_target, values)) as recorded:
                return take(lambda path: os.path.normpath(path) in recorded)
        job.reads.update(map(str, before))
        return take(lambda path: True)


def enter_core(job: Job, context: PackageContext) -> None:
    """Let the job's commands build on the installed core, with its preset's environment."""
    job.environment |= context.builder.environment(job.environment)
    if context.installed:
        extend(job.environment, Exports(paths={"CMAKE_PREFIX_PATH": [context.spec.install.as_posix()]}))
    prefixes = filter(None, job.environment.get("CMAKE_PREFIX_PATH", "").split(os.pathsep))
    folders = [Path(prefix, name, "pkgconfig") for prefix in prefixes for name in ("lib", "lib64", "share")]
    if found := [folder.as_posix() for folder in folders if folder.is_dir()]:
        extend(job.environment, Exports(paths={"PKG_CONFIG_PATH": found}))


def binaries_in(top: Path) -> Iterator[Path]:
    return (path for path in sorted(map(Path, walk(top))) if not is_link(path) and read_binary(path))


def _is_shared_library(path: str) -> bool:
    return path.endswith((".so", ".dylib", ".dll")) or ".so." in Path(path).name


def with_python(words: Sequence[str]) -> list[str]:
    return ["{python}" if words[0] == "python" else words[0], *words[1:]]


def _signing_command(words: Sequence[str], context: PackageContext, file: str) -> Command:
    named = (
        [fill(word, {"file": file}) for word in words] if any("{file}" in word for word in words) else [*words, file]
    )
    return Command.of(*with_python(named), cwd=context.spec.root)


def package_step(
    step_id: StepId,
    package: Package,
    context: PackageContext,
    make: Callable[[Packer], Path | None],
    *,
    summary: str = "",
    commands: Sequence[Command] = (),
    needs: Sequence[str] = (),
    values: Mapping[str, str] | None = None,
    files: Sequence[Path] = (),
    config: Mapping[str, object] | None = None,
    may_decline: bool = False,
) -> Step:
    """Return the step that packs, signs and records an artifact.

    `make` returns the artifact, which it has put into `Packer.folder`. With `may_decline`, None says that
    there should be none, and the steps that need it must then have `applies`.
    """
    spec, core = context.spec, context.cmake
    folder, scratch = context.artifacts(step_id), spec.scratch(step_id.file_name)
    if package.build_target and not core:
        raise UsageError(f"{context.key}.build-target needs a CMake build, and {spec.target} has none. Use `command`.")

    def action(job: Job) -> None:
        packer = Packer(package, context, job, empty_folder(scratch), empty_folder(folder))
        (scratch / "output").mkdir()
        if packer.build_folders or any(
            each.is_relative_to(context.builder.build) for each in context.builder.linked_folders()
        ):
            job.require_build()
        enter_core(job, context)
        job.environment.setdefault("CMAKE_EXPORT_COMPILE_COMMANDS", "ON")
        try:
            with job.compiling(spec.root):
                artifact = package.join(packer, context.pieces) if context.pieces else make(packer)
            if artifact is None and may_decline:
                job.result.declined = True
                remove(scratch)
                return
            if not (isinstance(artifact, Path) and artifact.is_relative_to(folder) and artifact.is_file()):
                raise BrokenPlugin(
                    f"The kind {package.kind} packed {artifact!r}, which is not the Path of a file in `packer.folder`. "
                    "Upgrade or mend that plugin."
                )
            if context.is_incomplete:
                artifact = artifact.rename(artifact.with_name(package.marked_incomplete(artifact.name)))
            companions = set(folder.iterdir()) - {artifact}
            if package.sign and (context.pieces or not package.joins):
                packer.sign(package.sign, artifact)
        except BaseException:
            remove(folder)  # Nothing half made, or unsigned, may lie where artifacts are collected from.
            raise
        for path in (artifact, *sorted(set(folder.iterdir()) - {artifact})):
            relative = path.relative_to(spec.root).as_posix()
            job.result.artifacts[relative] = sha256_of(path)
            if path != artifact:
                job.result.kinds.setdefault(relative, "symbols" if path in companions else "signature")
        job.result.bundled = sorted({copy.name for copy in packer.bundled})
        job.result.bundled += [name for piece in context.pieces for name in piece.bundled]
        job.result.compiled, job.result.tools = packer.shipped(), packer.tools
        remove(scratch)

    own = [Command.of(*with_python(package.command), cwd=spec.root)] if package.command else []
    own += [target_command(core, package.build_target)] if core and package.build_target else []
    signing = [_signing_command(words, context, "{file}") for words in (package.sign_binaries, package.sign) if words]
    ignored = ("extends", "always", "pass_env", "has_tests", "env", "audit", *package.test_settings)
    fields = [key for key in package.__struct_fields__ if key not in ignored and not key.startswith("test_")]
    deciding = {
        **(config or {}),
        "package settings": {key: getattr(package, key) for key in fields},
        "project": (context.project_name, context.reproducible, context.is_incomplete),
        "preset": core and core.digest(core.configure_preset and core.configure_preset.environment),
        "signing key": digest_of([os.environ.get(variable) for variable in package.credentials]),
    }
    step = Step(
        id=step_id,
        action=action,
        needs=(*context.deps, *context.installed, *(context.built if package.output else ()), *needs),
        summary=f"take {package.output}" if package.output else summary,
        commands=(*(own if package.output else commands), *signing),
        env_spec=EnvironmentSpec(variables={**context.env, **package.env}),
        values={"output": str(scratch / "output"), **(values or {})},
        timeout=context.timeout,
        config=deciding,
        inputs=package.inputs,
        is_dated="commit" in deciding,
        files=tuple(files),
        outputs=(folder,),
        sharing="never" if signing else "kept",
        uses_build=bool(signing or package.output),
    )
    return with_declared_content(step, context.fetcher) if package.copies_sources else step
