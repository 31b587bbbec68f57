"""The `cuda` rule, on fat binaries laid out as nvcc does. tests/end_to_end/toolchains has real ones."""

import struct

import pytest

from shipway.audit.policy import AuditSettings, audit
from shipway.binaries.reading import read_binary
from shipway.project.schema import InvalidSetting
from support.binaries import LEAF, findings, gcc, pack, zig

PTX, CUBIN, LTO = 1, 2, 8


def entry(kind, architecture, flags=0):
    return struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, 8, architecture, flags) + b"payload!"


def container(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def holding(fatbin, section=".nv_fatbin"):
    values = ",".join(map(str, fatbin))
    return f'__attribute__((used, section("{section}"))) const unsigned char code[] = {{{values}}}; {LEAF}'


TWO_SOURCES = container(entry(CUBIN, 75), entry(PTX, 75)) + bytes(24) + container(entry(CUBIN, 90, 0x100000))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return gcc(tmp_path_factory.mktemp("cuda") / "root/libkernels.so", holding(TWO_SOURCES))


def test_elf_and_pe_are_read_alike(library, tmp_path):
    dll = zig(tmp_path / "kernels.dll", holding(TWO_SOURCES, ".nv_fatb"), "x86_64-windows")
    assert read_binary(library).gpu_code == read_binary(dll).gpu_code == {"sm_75", "compute_75", "sm_90a"}


@pytest.mark.parametrize(
    "rest", [container(entry(CUBIN, 90))[:-4], container(bytes(64)), container(entry(LTO, 90)), b"\xff" * 99]
)
def test_what_is_cut_short_or_cannot_run_does_not_count(tmp_path, rest):
    library = gcc(tmp_path / "libkernels.so", holding(container(entry(CUBIN, 75)) + rest))
    assert read_binary(library).gpu_code == {"sm_75"}


def test_a_missing_architecture_is_named(library):
    assert findings(library, cuda=(75, "75-virtual", "90-real", "sm_90a")) == []
    [finding] = findings(library, cuda=("120", "80", "90-virtual"))
    assert finding.rule == "cuda"
    assert finding.problem == "it lacks GPU code for sm_80, sm_120, compute_90, and has sm_75, sm_90a, compute_75"


def test_the_builds_architectures_are_the_default_for_own_binaries(library):
    def rules(built_for, bundled=(), **settings):
        artifact = pack(library.parent, "demo.zip")
        result = audit(artifact, AuditSettings(**settings), platform=None, built_for=built_for, bundled=bundled)
        return [each.rule for each in result.findings]

    assert rules(["75", "80"]) == ["cuda"]
    assert rules(["75", "90"]) == rules(["all-major"]) == []
    assert rules(["80"], cuda=()) == rules(["80"], cuda=("75",)) == rules(["80"], bundled=[library.name]) == []


def test_no_gpu_code_at_all_fails_only_where_the_settings_ask_for_some(tmp_path):
    plain = gcc(tmp_path / "libplain.so", LEAF)
    assert audit(plain, AuditSettings(), platform=None, built_for=["75"]).findings == []
    assert "none of its own binaries holds GPU code" in str(*findings(plain, cuda=("75",)))


def test_the_command_takes_a_list(project, library):
    project.run("audit", library, "--set", "cuda=[75, 90]")
    assert "lacks GPU code for sm_80" in project.run("audit", library, "--set", "cuda=80", code=1).text


@pytest.mark.parametrize("wrong", ["7.5", "native", "", "sm_75-real"])
def test_what_is_no_architecture_is_refused(wrong):
    with pytest.raises(InvalidSetting, match="List architectures"):
        AuditSettings(cuda=(wrong,))
