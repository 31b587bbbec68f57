"""The symbols of one slice of a Mach-O file, from its symbol table and from the tree of exports that dyld reads."""

import mmap
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from shipway.binaries.mapped import text_at

_SYMBOL_TABLE = 0x2
# Where the tree's offset and size stand: in LC_DYLD_INFO, LC_DYLD_INFO_ONLY and LC_DYLD_EXPORTS_TRIE.
_TREE_AT = {0x22: 40, 0x80000022: 40, 0x80000033: 8}
_FOR_DEBUGGERS, _DEFINED, _EXTERNAL = 0xE0, 0x0E, 0x01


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
            if kind & (_FOR_DEBUGGERS | _EXTERNAL) == _EXTERNAL:
                (found.exports if kind & _DEFINED else found.imports).add(text_at(content, start + names + name))
            elif not found.has_local:  # Apple's strip leaves one, named radr://5614542.
                found.has_local = not text_at(content, start + names + name).startswith("radr:")
    for kind in _TREE_AT.keys() & commands.keys():
        offset, size = struct.unpack_from("<II", commands[kind], _TREE_AT[kind])
        found.exports.update(_names(content[start + offset : start + offset + size]))
    return found


def _names(tree: bytes) -> Iterator[str]:
    """A node holds a record if a name ends there, and then its edges: more letters, and the next node's place."""
    waiting, seen = [(0, b"")] if tree else [], set()
    while waiting:
        node, name = waiting.pop()
        if node in seen:
            raise ValueError("the exports form a loop")
        seen.add(node)
        size, at = _number(tree, node)
        if size:
            yield name.decode(errors="surrogateescape")
        edges, at = tree[at + size], at + size + 1
        for _ in range(edges):
            letters = tree[at : tree.index(0, at)]
            child, at = _number(tree, at + len(letters) + 1)
            waiting.append((child, name + letters))


def _number(tree: bytes, at: int) -> tuple[int, int]:
    """A ULEB128 of up to 64 bits, and the place after it."""
    value = 0
    for index, byte in enumerate(tree[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number has no end")
