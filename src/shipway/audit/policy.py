"""The audit: one policy for the binaries inside every kind of artifact."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from shipway.audit import binary_rules, build_files, build_rules, layout_rules, process_rules, wheel_rules
from shipway.audit.build_rules import BuildFacts
from shipway.audit.claims import Claims
from shipway.audit.contents import Contents, read_contents
from shipway.audit.findings import RULES, Finding
from shipway.audit.inventory import inventory_of
from shipway.audit.loader import unresolved_libraries
from shipway.binaries.binary import library_stem
from shipway.binaries.fatbin import code_named
from shipway.errors import suggest
from shipway.formats.inventory import Inventory
from shipway.project.checks import bytes_in
from shipway.project.patterns import matcher
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting, Table
from shipway.system.text import size_text

__all__ = ["AuditResult", "AuditSettings", "Finding", "audit", "bytes_in"]

Hardening = Literal["nx", "relro", "stack-protector", "fortify", "aslr", "dep"]

_REPAIR_FOLDER = re.compile(r"(?:^|/)(?:[^/]*\.libs|\.dylibs)/")


class AuditSettings(Table, frozen=True, kw_only=True):
    glibc: str | None = None
    """This is the oldest glibc to run on, such as `2.28`, by default the target's. It also sets a wheel's manylinux
    tag."""
    macos: str | None = None
    """This is the oldest macOS to run on, such as `14.0`, by default the target's. A wheel's tag declares one too."""
    hardening: bool | tuple[Hardening, ...] = False
    """The binaries must have these protections, and true means all. `stack-protector` and `fortify` are judged by what
    an ELF file imports. So a binary with no function that needs a stack check fails the first, and one whose only
    checkable calls come from a prebuilt static library fails the second."""
    exports: tuple[str, ...] = ()
    """Each exported symbol must match one of these globs."""
    own: tuple[str, ...] = ()
    """`hardening`, `exports` and `cuda` apply to the binaries that match these globs. The default is all that the
    project built."""
    max_size: str | int | None = None
    """The artifact may be at most this large, in bytes or as a size such as `50 MB`."""
    allow: tuple[str, ...] = ()
    """The user's machine is to provide these libraries, as it is those in the package's `exclude`."""
    cuda: tuple[str | int, ...] | None = None
    """An own binary must hold code for these GPU architectures: `90`, `90-real` or `sm_90` asks for machine code (that
    of `90a` or `90f` will do), `90a` for exactly that variant, and `90-virtual` or `compute_90` for PTX. The default is
    the target's `CMAKE_CUDA_ARCHITECTURES` or `CUDAARCHS`, where `all`, `all-major` and `native` ask for nothing and a
    package without GPU code passes. An empty list turns the rule off."""
    skip: tuple[str, ...] = ()
    """These rules of the audit, or of an archive's test, are waived. The manifest records them, and `release` and
    `verify` show them."""

    def __post_init__(self) -> None:
        for rule in self.skip:
            if rule not in RULES:
                raise InvalidSetting("skip", f"names {rule}, which is not a rule. {suggest(rule, RULES)}")
        for key, floor, example in (("glibc", self.glibc, "2.28"), ("macos", self.macos, "14.0")):
            if floor is not None and not re.fullmatch(r"\d+(\.\d+){0,2}", floor):
                raise InvalidSetting(key, f'cannot be "{floor}". Give a version such as "{example}".')
        if self.max_size is not None:
            bytes_in(self.max_size)
        for each in self.cuda or ():
            if not code_named(str(each)):
                raise InvalidSetting("cuda", f'cannot hold "{each}". List architectures such as "75" or "90-virtual".')


@dataclass(frozen=True)
class AuditResult:
    binaries: int
    findings: list[Finding]
    inventory: Inventory | None = None


def audit(
    artifact: Path,
    settings: AuditSettings,
    *,
    platform: Platform | None,
    private: Sequence[Path] = (),
    bundled: Collection[str] = (),
    needs_binaries: bool = False,
    built_for: Sequence[str] = (),
    facts: BuildFacts | None = None,
) -> AuditResult:
    """Check a wheel, archive, JAR, NuGet package or single program, without running any of it.

    Without a `platform`, the artifact's own name, folders or binaries tell it. `private` are folders that no CMake or
    pkg-config file may name, and `bundled` the names of the files that came from elsewhere. `built_for` are the
    build's CMAKE_CUDA_ARCHITECTURES.
    """
    contents = read_contents(artifact, private)
    claims = Claims(contents, platform)
    foreign = {path for path in contents.binaries if path.rpartition("/")[2] in bundled or _REPAIR_FOLDER.search(path)}
    facts = facts or BuildFacts()
    own = [path for path in contents.binaries if path not in foreign or library_stem(path) in facts.own_libraries]
    findings = [
        *binary_rules.integrity(contents),
        *binary_rules.architectures(contents, claims),
        *unresolved_libraries(contents, claims, foreign, settings.allow, facts.provided),
        *binary_rules.gpu_drivers(contents, claims),
        *binary_rules.android_pages(contents, claims),
        *binary_rules.search_paths(contents),
        *binary_rules.glibc_floor(contents, claims, settings.glibc),
        *binary_rules.macos_floor(contents, claims, settings.macos),
        *_own_binaries(contents, settings, own, built_for),
        *process_rules.executable_stacks(contents),
        *process_rules.float_modes(contents),
        *process_rules.instrumentation(contents, own),
        *process_rules.openmp_runtimes(contents),
        *build_rules.processor_floor(contents, facts),
        *build_rules.optimisation(contents, facts),
        *build_rules.baked_files(contents),
        *build_rules.missing_headers(contents, facts),
        *build_rules.library_versions(own, facts),
        *build_rules.licences(facts),
        *wheel_rules.stray_folders(contents),
        *(() if "abi3" in settings.skip else wheel_rules.stable_abi(artifact, contents)),
        *layout_rules.lfs_pointers(contents),
        *build_files.check(contents, private),
        *layout_rules.links(contents, foreign),
        *layout_rules.nested_jars(contents),
        *_size(artifact, contents, settings),
    ]
    if needs_binaries and not contents.binaries:
        fix = "Install the library with the core, and pack it."
        findings.append(Finding(contents.name, "native-code", "it holds no native binary", fix))
    kept = [each for each in dict.fromkeys(findings) if each.rule not in settings.skip]
    declared = {"glibc": settings.glibc, "macos": settings.macos, "cpu": facts.cpu}
    return AuditResult(len(contents.binaries), kept, inventory_of(contents, claims, own, declared))


def _own_binaries(
    contents: Contents, settings: AuditSettings, own: Collection[str], built_for: Sequence[str]
) -> Iterator[Finding]:
    if settings.own:
        own = list(filter(matcher(tuple(map(_at_any_depth, settings.own))), contents.binaries))
        if not own:
            problem = f"no binary matches {', '.join(settings.own)}"
            yield Finding(contents.name, "own", problem, "Correct `audit.own`.")
    wanted = get_args(Hardening) if settings.hardening is True else settings.hardening or ()
    for path in own:
        yield from binary_rules.hardening(path, contents.binaries[path], wanted)
        yield from binary_rules.exports(path, contents.binaries[path], settings.exports)
    gpus = built_for if settings.cuda is None else list(map(str, settings.cuda))
    yield from binary_rules.gpu_code(contents, own, gpus, stated=settings.cuda is not None)


def _at_any_depth(pattern: str) -> str:
    return f"!**/{pattern[1:]}" if pattern.startswith("!") else f"**/{pattern}"


def _size(artifact: Path, contents: Contents, settings: AuditSettings) -> Iterator[Finding]:
    size = artifact.stat().st_size
    if settings.max_size is not None and size > (budget := bytes_in(settings.max_size)):
        largest = sorted(contents.sizes.items(), key=lambda entry: -entry[1])[:3]
        named = ", ".join(f"{path} ({size_text(each)})" for path, each in largest)
        problem = f"it is {size_text(size)}, {size_text(size - budget)} over its budget; the largest files are {named}"
        yield Finding(contents.name, "size", problem, "Leave something out, or raise `audit.max-size`.")
