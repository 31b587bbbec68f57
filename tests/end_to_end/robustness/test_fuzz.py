"""Shipway's own parsers, on seeded mutations of good input: each gives a value or a message, never a traceback."""

import contextlib
import json
import random
import re
import struct

import pytest

from shipway.audit import cmake_config
from shipway.binaries import fatbin, macho_commands
from shipway.builders.cmake.ninja import read_log
from shipway.builders.cmake.presets import read_presets
from shipway.deps.url_list import mirror_list
from shipway.errors import ShipwayError
from shipway.formats.manifest import read_manifest
from shipway.formats.report import Report, read_versioned
from shipway.packages.python_project import read_requirements
from shipway.project import cmake_lists, placeholders
from shipway.project.lock import Lock
from shipway.project.patterns import matcher
from shipway.run.bundle import Bundle
from shipway.runners.junit import read_cases, write_cases
from shipway.runners.tap import read_tap
from shipway.runners.trx import read_trx
from shipway.settings import load_project
from support.project import REPOSITORY
from support.robustness import seeds

ODD = [
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\r",
    b"\n",
    b"9" * 5000,
    b"\\ud800",
    b"\\u0000",
    b"%00",
    b"..",
    b"-1",
    b"x" * 300,
]
ODD += [*(bytes([byte]) for byte in b"\"'\\/[]{}()<>$#;:*?!@&~ "), "é℀²\u2028".encode(), b"\xff" * 4, bytes(4)]
VALUES = [b"null", b"true", b"[]", b"{}", b'""', b"1e999", b"nan", b"-1", b"[[1]]", b'"\\u0000"', b"1979-05-27"]


def mutated(sample, chance):
    content = bytearray(sample)
    for _ in range(chance.choice((1, 1, 1, 2, 5))):
        at, odd = chance.randrange(len(content) + 1), chance.choice(ODD)
        end = at + chance.randrange(1, 30)
        match chance.randrange(6):
            case 0:
                content[at:at] = odd
            case 1:
                content[at : at + len(odd)] = odd
            case 2:
                del content[at : chance.choice((end, end, None))]
            case 3:
                content[at:at] = content[at:end] * chance.choice((1, 3, 40))
            case 4 if values := [each.span() for each in re.finditer(rb'(?<=[:=] )(?:"[^"]*"|\w+)', content)]:
                content[slice(*chance.choice(values))] = chance.choice(VALUES)
            case _:
                content[at : at + 1] = chance.randbytes(1)
    return bytes(content)


def text(path):
    return path.read_bytes().decode(errors="surrogateescape")


def rewritten(path, cases):
    """Whatever was read can be written as JUnit XML with the same verdicts."""
    write_cases(copy := path.with_name("copy.xml"), "suite", cases := list(cases))
    assert [case.verdict for case in list_or_fail(copy)] == [case.verdict for case in cases]


def list_or_fail(path):
    try:
        return list(read_cases(path))
    except ShipwayError as error:
        pytest.fail(str(error))


def kept(name):
    return (REPOSITORY / "tests" / name).read_bytes()


PRESET = {
    "name": "a",
    "inherits": "base",
    "binaryDir": "${sourceDir}/$env{A}/${presetName}",
    "cacheVariables": {"X": {"type": "BOOL", "value": True}},
    "condition": {
        "type": "not",
        "condition": {"type": "matches", "string": "${hostSystemName}", "regex": "^(W|[a-c]+)"},
    },
}
PRESETS = {
    "version": 9,
    "include": ["${fileDir}/empty.json"],
    "configurePresets": [{"name": "base", "hidden": True, "environment": {"A": "$penv{B}"}}, PRESET],
    "buildPresets": [{"name": "a", "configurePreset": "a", "jobs": 2}],
    "testPresets": [{"name": "a", "configurePreset": "a", "filter": {"include": {"index": {"start": 1}}}}],
}
JUNIT = b"""<?xml version="1.0" encoding="utf-8"?><testsuite><testcase name="a" status="run"><system-out>[  PASSED  ] 0
tests.</system-out></testcase><testcase name="b"><failure message="m">&lt;</failure></testcase></testsuite>"""
TRX = b"""<?xml version="1.0" encoding="utf-8"?><TestRun xmlns="t"><Results><R testName="a" outcome="Failed">
<InnerResults><R outcome="Passed"/></InnerResults></R></Results><ResultSummary outcome="Completed"/></TestRun>"""
CONFIG = b"""get_filename_component(P "${CMAKE_CURRENT_LIST_FILE}" PATH) #[[ a ]]
if(NOT TARGET a)\nset(a_INCLUDE_DIR "${P}/i" CACHE PATH "")\nelse()\nendif()\ninclude("${P}/t.cmake")
set_target_properties(a PROPERTIES IMPORTED_LOCATION "${P}/a.so") # b\nset(V 1.2)\nproject(a VERSION ${V})"""
SETTINGS = b"""name = "a"\n[vars]\nb = "c"\n[deps.z]\nurl = "https://example.org/z.zip"\n[targets.t]
platform = "osx-arm64"
deps = ["z"]\ntimeout = 5\ndefines = { A = "{deps.z}" }\n[targets.u]\nextends = "t"\n[packages.p]\nkind = "wheel"
path = "p"\npythons = "3.12"\n[steps.s]\nrun = ["a", "{vars.b}"]\ninputs = "a/*"\n"""
FATBIN = struct.pack("<I2xHQ", 0xBA55ED50, 16, 128) + struct.pack("<H2xIQ12xI8xQ16x", 2, 64, 0, 90, 0x100000) * 2
MACH_O = b"".join(
    [
        struct.pack("<8I", 0xFEEDFACF, 0x100000C, 0, 6, 3, 208, 0, 0),
        struct.pack("<II64x48xI28x", 0x19, 152, 400),
        struct.pack("<III12x8s", 0xD, 32, 24, b"a.dylib"),
        struct.pack("<III12s200x", 0x8000001C, 24, 12, b"/build"),
    ]
)
LIST = b"# c\nz;https://example.org:8/a%20b/z.zip;" + b"0" * 40 + b"\n"

PARSERS = {
    "CMakePresets.json": (json.dumps(PRESETS).encode(), lambda path: read_presets(path.parent, "Linux", {})),
    "junit.xml": (JUNIT, lambda path: rewritten(path, read_cases(path))),
    "results.trx": (TRX, lambda path: rewritten(path, read_trx(path))),
    "tap": (b"1..2\nok 1 - a # SKIP b\nnot ok 2 c\n", lambda path: rewritten(path, read_tap(text(path).split("\n")))),
    ".ninja_log": (b"# ninja log v7\n1\t2\t3\ta/b.o\tff\n", lambda path: read_log(path.parent)),
    "placeholders": (
        b"{version} {{build}} ${x} {deps.a}",
        lambda path: placeholders.fill(text(path), {"deps.a": "\\1"}),
    ),
    "patterns": (b"a/**/*.c !b/? ./**", lambda path: matcher(tuple(text(path).split(" ")))("a/" * 30 + "b.h")),
    "urls.txt": (LIST, lambda path: mirror_list(path, path.parent / "mirror", True, print)),
    "fatbin": (FATBIN, lambda path: fatbin.in_order(fatbin.gpu_code(path, [(0, 1 << 40)]))),
    "a.dylib": (MACH_O, lambda path: macho_commands.rewrite(path, "@rpath/b.dylib", {}, ["@loader_path"])),
    "aConfig.cmake": (CONFIG, lambda path: cmake_config.references("lib/aConfig.cmake", text(path), {})),
    "CMakeLists.txt": (CONFIG, lambda path: cmake_lists.project_version(path.parent)),
    "requirements.txt": (b"a>=1 \\\n --hash=x # c\n-r requirements.txt\n", lambda path: list(read_requirements(path))),
    "manifest.json": (kept("formats/release-1/manifest.json"), lambda path: read_manifest(path.parent)),
    "report.json": (kept("formats/report-1/report.json"), lambda path: read_versioned(path, Report, 1)),
    "bundle.json": (kept("formats/bundle-1/main/bundle.json"), lambda path: read_versioned(path, Bundle, 1)),
    "shipway.lock": (kept("unit/deps/format_1/shipway.lock"), lambda path: Lock(path.parent)),
    "shipway.toml": (SETTINGS, lambda path: load_project(path.parent)),
}


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_gives_a_value_or_a_message(tmp_path, name):
    sample, read = PARSERS[name]
    (tmp_path / "empty.json").write_text('{"version": 9}')
    (path := tmp_path / name).write_bytes(sample)
    with pytest.raises(ShipwayError, match="not in the mirror") if sample is LIST else contextlib.nullcontext():
        read(path)
    crashes = {}
    for seed in seeds("FUZZ_SEEDS", 60):
        path.write_bytes(mutated(sample, random.Random(seed)))
        try:
            read(path)
        except (ShipwayError, OSError):  # The faces turn both into a message.
            pass
        except Exception as error:
            crashes.setdefault(repr(error)[:70], seed)
    assert not crashes, crashes
