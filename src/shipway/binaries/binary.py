"""What is known of a program or shared library, whatever its format."""

import mmap
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shipway.project.platforms import OperatingSystem, Platform

Format = Literal["ELF", "Mach-O", "PE", "WebAssembly"]
Version = tuple[int, ...]

FORMATS: dict[OperatingSystem, Format] = {"linux": "ELF", "android": "ELF", "macos": "Mach-O", "windows": "PE"}
FORMATS["wasm"] = "WebAssembly"

_ARCHITECTURES = {
    "x86_64": "x86_64 x86-64 x64 amd64",
    "arm64": "arm64 aarch64 aarch_64 arm64_v8a arm64-v8a",
    "arm": "arm armhf armv7 armv7l armv6l armeabi_v7a armeabi-v7a",
    "x86": "x86 i386 i686 386",
    "ppc64": "ppc64 ppc64le powerpc64 powerpc64le",
    "s390": "s390 s390x",
    "riscv": "riscv riscv32 riscv64",
    "loongarch": "loongarch loongarch64",
    "mips": "mips mipsel mips64 mips64el",
}
ARCHITECTURE_SPELLINGS = {each: name for name, spellings in _ARCHITECTURES.items() for each in spellings.split()}


@dataclass(frozen=True, kw_only=True)
class Binary:
    format: Format
    architectures: tuple[str, ...]
    """The processors that it has code for. Only a universal Mach-O file has more than one."""
    is_library: bool
    name: str | None = None
    """The SONAME or install name."""
    needed: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()
    """Those of `needed` without which it still loads: weak and delay-loaded libraries."""
    search_paths: tuple[str, ...] = ()
    passes_on_paths: bool = False
    """Whether its search paths also serve the libraries that it loads, as DT_RPATH and LC_RPATH do."""
    symbol_versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The symbol versions that it requires of each library, such as GLIBC_2.28."""
    minimum_macos: Mapping[str, Version] = field(default_factory=dict)
    """The oldest macOS that it runs on, for each architecture."""
    exports: tuple[str, ...] = ()
    weak_exports: frozenset[str] = frozenset()
    """Those of `exports` that the compiler may or may not emit, such as inline functions."""
    imports: frozenset[str] = frozenset()
    """The symbols without which an ELF or Mach-O file does not load."""
    android_api: int = 0
    """The API level that the NDK built it for."""
    has_executable_stack: bool = False
    changes_float_mode: bool = False
    """Whether loading it makes the whole process flush subnormal numbers to zero."""
    refuses_dlopen: bool = False
    has_payload: bool = False
    """Whether data was appended to the file, which the tools that edit binaries would drop."""
    page_size: int = 0
    """The largest memory page size with which an ELF file can be loaded."""
    calls_dlopen: bool = False
    unprotected: frozenset[str] = frozenset()
    """The kinds of hardening that apply to it and that it lacks."""
    has_symbols: bool = False
    """Whether stripping would remove something."""
    pdb: tuple[str, bytes] | None = None
    """The path that the linker recorded for a PE file's symbols, and the GUID which that file has to have."""
    gpu_code: frozenset[str] = frozenset()
    """The CUDA architectures that it holds, such as sm_90 and compute_90."""

    def runs_on(self, platform: Platform) -> bool:
        return self.format == FORMATS[platform.os] and {*architectures_of(platform)} <= {*self.architectures}

    def describe(self) -> str:
        return f"{self.format} for {' and '.join(self.architectures)}"


def architectures_of(platform: Platform) -> tuple[str, ...]:
    return tuple(map(architecture_named, platform.machines))


def architecture_named(spelling: str) -> str:
    return ARCHITECTURE_SPELLINGS.get(spelling.lower(), spelling.lower())


def version_of(text: str) -> Version:
    """Parse a version and drop its trailing zeros, so that 14, 14.0 and 14.0.0 compare equal."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers)


def version_text(version: Version) -> str:
    return ".".join(map(str, (*version, 0, 0)[: max(2, len(version))]))


def unrepaired_name(name: str) -> str:
    """A library's file name without the hash that wheel repair adds to what it copies."""
    return re.sub(r"(-[0-9a-f]{8}|-[0-9a-f]{32})+(?=\.)", "", name)


def is_shared_library(name: str) -> bool:
    """Whether a file is named like a library that others link to, which a Python module on Windows is not."""
    return re.search(r"\.(so(\.\d+)*|dylib|dll)$", name) is not None


def library_stem(name: str) -> str:
    """What stays of a library's file name through versions and wheel repair: libfoo for libfoo.so.1.2."""
    return re.sub(r"(\.\d+)*\.(so(\.\d+)*|dylib|dll)$", "", unrepaired_name(re.split(r"[/\\]", name)[-1]))


def text_at(content: bytes | mmap.mmap, at: int) -> str:
    """Read the NUL-terminated string at an offset."""
    if (end := content.find(b"\0", at)) < 0:
        raise ValueError("a name has no end")
    return content[at:end].decode(errors="surrogateescape")
