"""The rules that need to know how an artifact was built, or what its project is."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.audit import processors
from shipway.audit.contents import Contents
from shipway.audit.findings import Finding
from shipway.binaries.binary import library_stem, unrepaired_name
from shipway.formats.compiled import ANY_BINARY, Compiled
from shipway.system.text import listed

_OPTIMISING = re.compile(r"[-/]O([1-9xsz]\w*|fast)?")
_OPTIMISATION_LEVEL = re.compile(r"[-/]O(\d|[dgxsz]\w*|fast)?")
_NAMED_FOR_A_LEVEL = re.compile(r"(?i)avx|sse\d|haswell|skylake|icelake|zen\d|x86.64.v\d|(?<![a-z])(sve|dotprod|armv8)")
_NOT_DATA = re.compile(
    r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inl|inc|ipp|tcc|[sS]|m|mm|f|f90|rs|pyx?|y|l|o|obj|a|lib|pdb|so[.\d]*|dylib|dll)$"
)


@dataclass(frozen=True, kw_only=True)
class BuildFacts:
    """What the project's run knows of an artifact. A file that is audited by itself has none of it."""

    compiled: Sequence[Compiled] = ()
    cpu: str | None = None
    """The oldest processor to run on; None leaves the rule out."""
    own_libraries: Collection[str] = ()
    """The stems of the core's libraries, which wheel repair treats like anybody's."""
    own_headers: Collection[str] = ()
    project: str = ""
    older_versions: Collection[str] = ()
    unlicensed: Sequence[str] = ()
    provided: Collection[str] | None = None
    """The paths of the libraries in the wheels that it requires, if those are known."""


def shipped(contents: Contents, compiled: Sequence[Compiled]) -> Iterator[tuple[str, Compiled]]:
    """Yield what the build told of each file that is in the artifact, with that file."""
    native = (path for path in contents.sizes if path in contents.binaries or path.endswith((".a", ".lib")))
    paths = {library_stem(path): path for path in native}
    for each in compiled:
        is_whole = each.file == ANY_BINARY or contents.kind == "program"
        if path := contents.name if is_whole else paths.get(library_stem(each.file)):
            yield path, each


def processor_floor(contents: Contents, facts: BuildFacts) -> Iterator[Finding]:
    if facts.cpu in (None, processors.NATIVE):
        return
    for path, each in shipped(contents, facts.compiled):
        if option := next(filter(None, map(processors.native_option, each.flags)), None):
            problem = f"it is compiled with {option}, so it may not run on any other machine than this"
            fix = "Turn off the project's option for that, in `defines` or `env`; its name often ends in _NATIVE."
            yield Finding(path, "cpu", problem, f'{fix} If this machine is the only one, set `cpu = "native"`.')
            continue
        # Code that chooses at run time has sources, or sibling libraries, for the oldest processor too.
        levels = [processors.needed_level(options) for options in each.flags]
        if each.is_module or _NAMED_FOR_A_LEVEL.search(each.file) or not levels or None in levels:
            continue
        level, option = min(filter(None, levels), key=lambda found: processors.rank(found[0]))
        if processors.rank(level) > processors.rank(str(facts.cpu)):
            problem = f"all of it is compiled with {option}, which a processor of the level {facts.cpu} lacks"
            yield Finding(path, "cpu", problem, f'Leave that option out, or set `cpu = "{level}"` on the target.')


def optimisation(contents: Contents, facts: BuildFacts) -> Iterator[Finding]:
    fix = 'Set `build-type = "Release"` on the target, or `release = false`.'
    for path, each in shipped(contents, facts.compiled):
        if each.configuration.lower() == "debug":
            yield Finding(path, "unoptimised", "it is a Debug build", fix)
        elif each.flags and not any(map(_is_optimised, each.flags)):
            advice = (
                "Take -O0 out of its build, and have -O2 in any CFLAGS that you set."
                if each.file == ANY_BINARY
                else fix
            )
            yield Finding(path, "unoptimised", "it is compiled without optimisation", advice)


def _is_optimised(options: Sequence[str]) -> bool:
    return any(map(_OPTIMISING.fullmatch, [each for each in options if _OPTIMISATION_LEVEL.fullmatch(each)][-1:]))


def baked_files(contents: Contents) -> Iterator[Finding]:
    for path, named in contents.private_paths.items():
        data = [each for each in sorted(data_paths(named)) if Path(each).is_file() and not _is_program(Path(each))]
        if data and not path.endswith((".cmake", ".pc")):
            problem = f"it names {listed(data, 3)}, which only the machine that built it has"
            yield Finding(
                path, "build-path", problem, "Ship that file, and find it relative to the library or the module."
            )


def data_paths(paths: Collection[str]) -> set[str]:
    """Those that a program might open. The names of sources and objects are only for messages and debuggers."""
    return {posixpath.normpath(path) for path in paths if not _NOT_DATA.search(path)}


def _is_program(path: Path) -> bool:
    return path.parent.name == "bin"  # A library may tell which compiler built it.


def missing_headers(contents: Contents, facts: BuildFacts) -> Iterator[Finding]:
    endings: dict[str, list[str]] = {}
    for path in (*contents.sizes, *contents.links):
        endings.setdefault(posixpath.basename(path), []).append(f"/{path}")
    folders = {posixpath.basename(folder) for folder in contents.folders}
    own = {f"/{path}" for path in facts.own_headers}
    for path, includes in contents.includes.items():
        for name, is_quoted in includes:
            ending = "/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
            if any(each.endswith(ending) for each in endings.get(posixpath.basename(name), ())):
                continue
            # A project may have its own stand-in for a header that most systems have.
            is_ours = is_quoted or name.partition("/")[0] in folders or name.lower().startswith(facts.project.lower())
            if is_ours and any(each.endswith(ending) for each in own):
                problem = f"it includes the project's {name}, which is not in the artifact"
                yield Finding(path, "missing-header", problem, "Install that too, or put this one under `leave-out`.")


def library_versions(own: Collection[str], facts: BuildFacts) -> Iterator[Finding]:
    first_word = re.split(r"[-_.]", facts.project.lower().removeprefix("lib"))[0]
    for path in own:
        name = unrepaired_name(posixpath.basename(path))
        stated = re.search(r"[-._](\d+(?:\.\d+){2,})(?:\.(?:so|dylib|dll)|$)", name)
        if stated and stated[1] in facts.older_versions and first_word in name.lower():
            problem = f"its name states {stated[1]}, which is an older version of the project"
            yield Finding(
                path, "library-version", problem, "Raise its VERSION in CMake, or pass {version_numeric} to it."
            )


def licences(facts: BuildFacts) -> Iterator[Finding]:
    for name in facts.unlicensed:
        fix = f'Name its text in the package\'s `licenses`, as {{ "{name}" = "path/to/LICENSE" }}.'
        yield Finding(name, "license", "it is someone else's code, and its licence was not found", fix)
