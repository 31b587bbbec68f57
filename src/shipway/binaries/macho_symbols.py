"""The symbols of one slice of a Mach-O file, from its symbol table and from the tree of exports that dyld reads."""

import mmap
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from shipway.binaries.mapped import text_at

_SYMBOL_TABLE = 0x2
# Where LC_DYLD_INFO, LC_DYLD_INFO_ONLY and LC_DYLD_EXPORTS_TRIE hold the export trie's offset and size.
_TRIE_FIELD_OFFSETS = {0x22: 40, 0x80000022: 40, 0x80000033: 8}
_DEBUG_SYMBOL, _DEFINED, _EXTERNAL = 0xE0, 0x0E, 0x01


@dataclass
class Symbols:
    imports: set[str] = field(default_factory=set)
    exports: set[str] = field(default_factory=set)
    has_local: bool = False


def read(content: mmap.mmap, start: int, commands: Mapping[int, bytes], is_wide: bool) -> Symbols:
    found = Symbols()
    if _SYMBOL_TABLE in commands:
        table, count, names = struct.unpack_from("<8xIII", commands[_SYMBOL_TABLE])
        row = struct.Struct("<IB11x" if is_wide else "<IB7x")
        for index in range(count):
            name, kind = row.unpack_from(content, start + table + index * row.size)
            if kind & (_DEBUG_SYMBOL | _EXTERNAL) == _EXTERNAL:
                (found.exports if kind & _DEFINED else found.imports).add(text_at(content, start + names + name))
            elif not found.has_local:  # Apple's strip leaves one local symbol, named radr://5614542.
                found.has_local = not text_at(content, start + names + name).startswith("radr:")
    for kind in _TRIE_FIELD_OFFSETS.keys() & commands.keys():
        offset, size = struct.unpack_from("<II", commands[kind], _TRIE_FIELD_OFFSETS[kind])
        found.exports.update(_exported_names(content[start + offset : start + offset + size]))
    return found


def _exported_names(tree: bytes) -> Iterator[str]:
    """Walk the export trie. A node has a record if a name ends there, then edges: letters and a child's offset."""
    pending, seen = [(0, b"")] if tree else [], set()
    while pending:
        node, name = pending.pop()
        if node in seen:
            raise ValueError("the exports form a loop")
        seen.add(node)
        size, at = _uleb128(tree, node)
        if size:
            yield name.decode(errors="surrogateescape")
        edges, at = tree[at + size], at + size + 1
        for _ in range(edges):
            letters = tree[at : tree.index(0, at)]
            child, at = _uleb128(tree, at + len(letters) + 1)
            pending.append((child, name + letters))


def _uleb128(tree: bytes, at: int) -> tuple[int, int]:
    """Read a ULEB128 of up to 64 bits, and return it with the offset after it."""
    value = 0
    for index, byte in enumerate(tree[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number has no end")
