"""Input that made a parser crash, or work without end."""

import struct

import pytest

from shipway.audit.cmake_config import references
from shipway.binaries import macho_commands
from shipway.deps.url_list import mirror_list
from shipway.errors import ShipwayError
from shipway.packages.python_project import read_requirements
from shipway.project.patterns import matcher
from shipway.project.toml import MAX_TEXT_BYTES, read_toml
from shipway.runners.tap import read_tap
from shipway.runners.trx import read_trx

DEEP = 5000
HASH = "0" * 40


def requirements(path):
    return list(read_requirements(path))


def urls(path):
    return mirror_list(path, path.parent / "mirror", True, print)


def mach_o(path):
    macho_commands.rewrite(path, None, {}, [])


REFUSED = {
    "nested results": (
        read_trx,
        f"<TestRun><Results>{'<R><InnerResults>' * DEEP}{'</InnerResults></R>' * DEEP}</Results></TestRun>",
        "too deeply",
    ),
    "long number": (read_toml, "a = " + "9" * 5000, "not valid TOML"),
    "big file": (read_toml, "#" * (MAX_TEXT_BYTES + 1), "larger than 32 MiB"),
    "NUL in an include": (requirements, "-r a\0b", "line 1 has a NUL"),
    "NUL in an address": (urls, f"a;https://example.org/a%00b;{HASH}", "line 1 has an address"),
    "odd host": (urls, f"a;https://exa\u2100mple.org/a;{HASH}", "line 1 has an address"),
    "empty load command": (mach_o, struct.pack("<8I8x", 0xFEEDFACF, 0, 0, 6, 1, 8, 0, 0), "damaged"),
    "empty Mach-O file": (mach_o, b"", "damaged"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_its_cause(tmp_path, name):
    read, content, cause = REFUSED[name]
    (path := tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ShipwayError, match=cause):
        read(path)


def test_requirements_files_that_include_each_other_are_read_once_and_to_a_limit(tmp_path):
    for index in range(120):
        (tmp_path / f"{index}.txt").write_text(f"-r {index + 1}.txt\n" * 2)
    (tmp_path / "120.txt").write_text("pytest")
    assert requirements(tmp_path / "60.txt") == ["pytest"]
    with pytest.raises(ShipwayError, match="more than 100 deep"):
        requirements(tmp_path / "0.txt")


def test_tap_survives_a_long_plan_and_a_long_line():
    assert [case.verdict for case in read_tap(["1.." + "9" * 5000, "ok"])] == ["passed", "failed"]
    assert [case.verdict for case in read_tap([f"not ok 1{' ' * 100_000}a{' ' * 100_000}b"])] == ["failed"]


@pytest.mark.parametrize("pattern", ["**/" * 30 + "b", "**/a/" * 30 + "**b", "*" * 60 + "b", "**/" + "*a" * 30 + "b"])
def test_many_stars_do_not_multiply_the_work(pattern):
    path = "a/" * 40 + "a" * 80
    assert (matcher((pattern,))(path), matcher((pattern,))(path + "b" if "a" in pattern else path + "/b")) == (
        False,
        True,
    )


def test_a_variable_that_doubles_in_a_cmake_config_becomes_unknown():
    variables = {}
    found = references("c.cmake", "set(A /a)\n" + "set(A ${A}${A})\n" * 24 + "include(${A})\ninclude(/b)", variables)
    assert [each.path for each in found] == ["/b"]
    assert len(variables["A"]) <= 1 << 16
