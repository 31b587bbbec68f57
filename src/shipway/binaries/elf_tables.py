"""The tables of an ELF file, as the System V ABI lays them out, read without loading the rest of the file."""

import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

LOAD, _DYNAMIC = 1, 2
_DYNSYM = 11
_HASH, _STRTAB, _SYMTAB, _STRSZ, _GNU_HASH = 4, 5, 6, 10, 0x6FFFFEF5
_VERDEF, _VERNEED = 0x6FFFFFFC, 0x6FFFFFFE


class Damaged(Exception):
    pass


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    size: int
    alignment: int


class Section(NamedTuple):
    name: str
    kind: int
    offset: int
    size: int


class Symbol(NamedTuple):
    name: str
    is_local: bool
    is_defined: bool


class Tables:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        width, order = self._read(4, 2)
        if not {width, order} <= {1, 2}:
            raise Damaged
        self._is_64_bit, self._order = width == 2, "<" if order == 1 else ">"
        self.kind, self.machine, _, segments_at, sections_at, segments, sections, names = self._row(
            "HH4xWWW8xH2xHH", 16
        )
        if self._is_64_bit:
            self.segments = [Segment(*row) for row in self._rows("IIQQ8xQ8xQ", segments_at, segments)]
        else:
            rows = self._rows("III4xI4xII", segments_at, segments)
            self.segments = [Segment(kind, flags, at, to, size, align) for kind, at, to, size, flags, align in rows]
        if not self.segments or any(each.size and each.offset + each.size > self._size for each in self.segments):
            raise Damaged
        self.sections = self._sections(sections_at, sections, names)
        self.entries = list(self._entries())
        """The dynamic section: each tag with its value."""
        self.tags = dict(self.entries)
        self._strings = self._read(self._offset_of(_STRTAB), self.tags.get(_STRSZ, 0)) if _STRTAB in self.tags else b""

    def text(self, at: int) -> str:
        return _text(self._strings, at)

    def symbols(self) -> Iterator[Symbol]:
        """Yield the dynamic symbols, which are the ones that the loader sees."""
        if _SYMTAB in self.tags:
            form = "IBxH16x" if self._is_64_bit else "I8xBxH"
            for name, info, section in self._rows(form, self._offset_of(_SYMTAB), self._symbol_count(form)):
                yield Symbol(self.text(name), not info >> 4, bool(section))

    def needed_versions(self) -> dict[str, tuple[str, ...]]:
        """Return the symbol versions that the file requires of each library."""
        nodes = self._chain("4xIII", self._offset_of(_VERNEED)) if _VERNEED in self.tags else ()
        return {
            self.text(library): tuple(self.text(name) for _, (name,) in self._chain("8xII", at + first))
            for at, (library, first) in nodes
        }

    def defined_versions(self) -> set[str]:
        nodes = self._chain("12xII", self._offset_of(_VERDEF)) if _VERDEF in self.tags else ()
        return {self.text(name) for at, (first,) in nodes for _, (name,) in self._chain("II", at + first)}

    def _sections(self, at: int, count: int, names_at: int) -> list[Section]:
        """Read the section headers. The loader does not use them, so they may be missing or invalid."""
        try:
            rows = list(self._rows("II16xQQ24x" if self._is_64_bit else "II8xII16x", at, count))
            names = self._read(*rows[names_at][2:])
            return [Section(_text(names, name), *rest) for name, *rest in rows]
        except (Damaged, IndexError):
            return []

    def _entries(self) -> Iterator[tuple[int, int]]:
        if segment := next((each for each in self.segments if each.kind == _DYNAMIC), None):
            for tag, value in self._rows("WW", segment.offset, segment.size // self._struct("WW").size):
                if not tag:
                    return
                yield tag, value

    def _symbol_count(self, form: str) -> int:
        if section := next((each for each in self.sections if each.kind == _DYNSYM), None):
            return section.size // self._struct(form).size
        if _HASH in self.tags:
            return self._row("4xI", self._offset_of(_HASH))[0]
        # A GNU hash table has no count. Its highest bucket leads to the last chain, whose last entry is odd.
        buckets, first, words = self._row("III4x", at := self._offset_of(_GNU_HASH))
        at += 16 + words * self._struct("W").size
        if (last := max(self._rows("I", at, buckets), default=(0,))[0]) < first:
            return first
        while not self._row("I", at + 4 * (buckets + last - first))[0] & 1:
            last += 1
        return last + 1

    def _chain(self, form: str, at: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each linked record's offset and fields. Its last field is the distance to the next record."""
        for _ in range(1 << 15):  # A version index has 15 bits, so no valid chain is longer.
            *fields, distance = self._row(form, at)
            yield at, fields
            if not distance:
                return
            at += distance
        raise Damaged

    def _offset_of(self, tag: int) -> int:
        """Return the file offset of the table whose address a dynamic tag holds."""
        address = self.tags.get(tag, -1)
        for segment in self.segments:
            if segment.kind == LOAD and 0 <= address - segment.address < segment.size:
                return address - segment.address + segment.offset
        raise Damaged

    def _struct(self, form: str) -> struct.Struct:
        """Compile a struct format in the file's byte order. W stands for a word of the file's width, 32 or 64 bits."""
        return struct.Struct(self._order + form.replace("W", "Q" if self._is_64_bit else "I"))

    def _row(self, form: str, at: int) -> tuple[int, ...]:
        return next(self._rows(form, at, 1))

    def _rows(self, form: str, at: int, count: int) -> Iterator[tuple[int, ...]]:
        row = self._struct(form)
        return row.iter_unpack(self._read(at, row.size * count))

    def _read(self, at: int, size: int) -> bytes:
        if at + size > self._size:
            raise Damaged
        self._file.seek(at)
        return self._file.read(size)


def _text(table: bytes, at: int) -> str:
    if (end := table.find(b"\0", min(at, len(table)))) < 0:
        raise Damaged
    return table[at:end].decode(errors="surrogateescape")
