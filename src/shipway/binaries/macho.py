"""Read a Mach-O file, thin or universal."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

from shipway.binaries import macho_symbols, mapped
from shipway.binaries.binary import Binary, Version, version_of
from shipway.binaries.macho_commands import ID, LOADS, RPATH, SEGMENT, SEGMENT_64, commands, slice_offsets

_PROCESSORS = {0x7: "x86", 0xC: "arm", 0x1000007: "x86_64", 0x100000C: "arm64"}
_MAGIC_32, _MAGIC_64 = 0xFEEDFACE, 0xFEEDFACF
_BIG_ENDIAN = b"\xfe\xed\xfa"
_PROGRAM = 2
_ALLOWS_STACK_EXECUTION, _PIE = 0x20000, 0x200000
_WEAK_LOAD = 0x80000018
# The offset of the minimum OS version in LC_BUILD_VERSION, and in the older LC_VERSION_MIN_* commands.
_MINIMUM_OS_OFFSETS = {0x32: 12, 0x24: 8, 0x25: 8, 0x2F: 8, 0x30: 8}


def read(path: Path) -> Binary | None:
    return mapped.read(path, _describe)


class _Slice:
    def __init__(self, content: mmap.mmap, start: int) -> None:
        magic, processor, self.kind, self._flags = struct.unpack_from("<II4xI8xI", content, start)
        if magic not in (_MAGIC_32, _MAGIC_64):
            raise ValueError("a slice has no header")
        self.architecture = _PROCESSORS.get(processor, "unknown")
        self._commands = list(commands(content, start))
        if not 0 < max(self._segment_ends(), default=0) <= len(content) - start:
            raise ValueError("a slice is cut short")
        self.symbols = macho_symbols.read(content, start, dict(self._commands), is_wide=magic == _MAGIC_64)

    def texts(self, *kinds: int) -> Iterator[str]:
        for kind, command in self._commands:
            if kind in kinds:
                yield mapped.text_at(command + b"\0", struct.unpack_from("<I", command, 8)[0])

    def minimum_macos(self) -> Version:
        first_of_kind = dict(reversed(self._commands))
        for kind, at in _MINIMUM_OS_OFFSETS.items():
            if kind in first_of_kind:
                return version_of(str(struct.unpack_from("<BBH", first_of_kind[kind], at)[::-1]))
        return ()

    def unprotected(self) -> Iterator[str]:
        if self._flags & _ALLOWS_STACK_EXECUTION:
            yield "nx"
        if self.kind == _PROGRAM and not self._flags & _PIE:
            yield "aslr"
        if "___stack_chk_fail" not in self.symbols.imports:
            yield "stack-protector"

    def _segment_ends(self) -> Iterator[int]:
        for kind, command in self._commands:
            if kind in (SEGMENT, SEGMENT_64):
                yield sum(struct.unpack_from("<40xQQ" if kind == SEGMENT_64 else "<32xII", command))


def _describe(content: mmap.mmap) -> Binary:
    # No Mac still runs the PowerPC slices of old universal files.
    slices = [_Slice(content, at) for at in slice_offsets(content) if content[at : at + 3] != _BIG_ENDIAN]

    def texts(*kinds: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for each in slices for text in each.texts(*kinds)))

    exports = {name for each in slices for name in each.symbols.exports}
    return Binary(
        format="Mach-O",
        architectures=tuple(each.architecture for each in slices),
        is_library=slices[0].kind != _PROGRAM,
        name=next(iter(texts(ID)), None),
        needed=texts(*LOADS),
        optional=frozenset(texts(_WEAK_LOAD)),
        search_paths=texts(RPATH),
        passes_on_paths=True,
        minimum_macos={each.architecture: each.minimum_macos() for each in slices},
        exports=tuple(sorted(name.removeprefix("_") for name in exports if not name.startswith(("__mh_", "___dso_")))),
        calls_dlopen=any("_dlopen" in each.symbols.imports for each in slices),
        unprotected=frozenset(kind for each in slices for kind in each.unprotected()),
        has_symbols=any(each.symbols.has_local for each in slices),
    )
