"""Shipway's own reading of ELF files, against LIEF's."""

import contextlib
import dataclasses
import random

import lief
import pytest

from shipway.binaries.elf_tables import Tables
from shipway.binaries.reading import DamagedBinary, read_binary
from support.binaries import COPIES_A_STRING, CORE, LEAF, gcc, zig


@pytest.fixture
def versioned(tmp_path):
    (tmp_path / "map").write_text("ONE { global: greet; }; TWO { global: leaf; local: *; } ONE;")
    options = f"-Wl,--version-script={tmp_path / 'map'},-rpath,/a:/b"
    return lambda *more: gcc(tmp_path / "libgreet.so.1", COPIES_A_STRING + LEAF, options, *more)


def agree(path):
    theirs = lief.ELF.parse(path)
    with path.open("rb") as file:
        ours = Tables(file)
        assert [(each.name, each.is_defined) for each in ours.symbols()] == [
            (each.name, each.shndx != 0) for each in theirs.dynamic_symbols
        ]
    assert [(each.name, each.offset, each.size) for each in ours.sections] == [
        (each.name, each.offset, each.size) for each in theirs.sections
    ]
    assert [(each.offset, each.size, each.flags, each.alignment) for each in ours.segments] == [
        (each.file_offset, each.physical_size, each.raw_flags, each.alignment) for each in theirs.segments
    ]
    binary = read_binary(path)
    assert list(binary.needed) == list(theirs.libraries)
    assert binary.symbol_versions == {
        each.name: tuple(version.name for version in each.get_auxiliary_symbols())
        for each in theirs.symbols_version_requirement
    }
    return binary


def test_a_versioned_library(versioned):
    binary = agree(versioned())
    assert (binary.name, binary.exports, binary.search_paths) == ("libgreet.so.1", ("greet", "leaf"), ("/a", "/b"))


@pytest.mark.parametrize("target", ["arm-linux-none", "powerpc64-linux-none"])
def test_the_other_width_and_byte_order(tmp_path, target):
    assert "core" in agree(zig(tmp_path / "libcore.so", CORE, target)).exports


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_file_without_section_headers_has_the_same_symbols(versioned, style):
    whole = read_binary(path := versioned(f"-Wl,--hash-style={style}"))
    content = bytearray(path.read_bytes())
    content[40:48], content[60:64] = bytes(8), bytes(4)
    path.write_bytes(content)
    assert read_binary(path) == dataclasses.replace(whole, has_symbols=False)


def test_damage_gives_a_reading_or_a_message(versioned):
    path, chance = versioned(), random.Random(1)
    content, refused = path.read_bytes(), 0
    for _ in range(300):
        damaged = bytearray(content)
        for _ in range(20):
            damaged[chance.randrange(20, 2000)] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        refused += 1
        with contextlib.suppress(DamagedBinary):
            read_binary(path)
            refused -= 1
    assert 0 < refused < 300
