"""PE files from zig and from MinGW."""

import os
import shutil
import struct

import pytest

from shipway.binaries.bundling import bundle
from shipway.binaries.reading import read_binary
from shipway.binaries.stripping import strip
from shipway.errors import ShipwayError
from support.binaries import CORE, LEAF, MAIN, WINDOWS, broken_rules, findings, output, pack, put, snapshot, zig
from support.project import need

TARGET = "x86_64-windows-gnu"
MINGW = "x86_64-w64-mingw32"
WHEEL = "demo-1-py3-none-win_amd64.whl"


@pytest.fixture
def leaf(tmp_path):
    return zig(tmp_path / "sdk/leaf.dll", LEAF, TARGET)


@pytest.fixture
def core(leaf):
    return zig(leaf.with_name("core.dll"), CORE, TARGET, leaf)


def mingw(path, *flags):
    need(f"{MINGW}-gcc")
    path.parent.mkdir(exist_ok=True)
    output(f"{MINGW}-gcc", "-shared", "-o", path, "-xc", "-", *flags, input=LEAF)
    return path


def test_dlls_are_bundled_transitively_whatever_their_case(tmp_path, leaf, core):
    root = zig(tmp_path / "root/bin/tool.exe", MAIN, TARGET, core).parents[1]
    assert broken_rules(pack(root, "demo.zip")) == [("tool.exe", "needed-library")]
    with pytest.raises(ShipwayError, match=r"bin/tool\.exe needs core\.dll"):
        bundle(root, root / "bin", platform=WINDOWS, search=[])
    shouted = leaf.rename(leaf.with_name("LEAF.DLL"))
    copies = bundle(root, root / "bin", platform=WINDOWS, search=[core.parent])
    assert copies == {root / "bin/core.dll": core, root / "bin/leaf.dll": shouted}
    assert findings(pack(root, "demo.zip"), WINDOWS) == []


def test_a_dll_in_another_folder_counts_only_where_a_wheel_adds_that_folder(tmp_path, leaf, core):
    root = put(tmp_path / "root", {"demo/core.pyd": core, "demo.libs/leaf.dll": leaf})
    assert broken_rules(pack(root, WHEEL)) == [("core.pyd", "needed-library")]
    put(root, {"demo/__init__.py": "os.add_dll_directory(os.path.join(here, '..', 'demo.libs'))"})
    assert findings(pack(root, WHEEL)) == []
    assert broken_rules(pack(root, "demo.zip")) == [("core.pyd", "needed-library")]


@pytest.mark.parametrize(
    ("name", "in_a_wheel", "in_an_archive"),
    [("nvcuda.dll", 0, 0), ("MSVCP140.dll", 0, 0), ("python312.dll", 0, 1)],
)
def test_what_the_machine_or_the_interpreter_provides_is_not_bundled(tmp_path, name, in_a_wheel, in_an_archive):
    root = zig(tmp_path / "root/core.dll", CORE, TARGET, zig(tmp_path / name, LEAF, TARGET)).parent
    assert bundle(root, root, platform=WINDOWS, search=[tmp_path]) == {}
    assert (len(findings(pack(root, WHEEL))), len(findings(pack(root, "demo.zip")))) == (in_a_wheel, in_an_archive)


def test_each_runtime_folder_of_a_nuget_package_has_its_own_architecture(tmp_path, leaf):
    arm = zig(tmp_path / "leaf.dll", LEAF, "aarch64-windows-gnu")
    root = put(tmp_path / "root", {"runtimes/win-x64/native/a.dll": leaf, "runtimes/win-arm64/native/b.dll": arm})
    assert findings(pack(root, "demo.nupkg")) == []
    put(root, {"runtimes/win-x64/native/c.dll": arm})
    assert broken_rules(pack(root, "demo.nupkg")) == [("c.dll", "architecture")]


def test_a_file_with_a_clr_header_is_not_native(leaf):
    need("llvm-readobj")
    content = bytearray(leaf.read_bytes())
    struct.pack_into("<II", content, content.index(b"PE\0\0") + 248, 0x2008, 72)
    leaf.write_bytes(content)
    assert "CLRRuntimeHeaderRVA: 0x2008" in output("llvm-readobj", "--file-headers", leaf)
    assert read_binary(leaf) is None


def test_aslr_dep_and_exports_are_checked(tmp_path):
    assert findings(mingw(tmp_path / "good.dll"), hardening=True, exports=("leaf",)) == []
    weak = mingw(tmp_path / "weak.dll", "-Wl,--disable-dynamicbase,--disable-nxcompat")
    assert [each.rule for each in findings(weak, hardening=True, exports=("x",))] == ["aslr", "dep", "exports"]


@pytest.mark.parametrize("prefix", [MINGW, "llvm"])
def test_stripping_keeps_the_linker_s_timestamp(tmp_path, prefix):
    need(f"{prefix}-strip")
    first = mingw(tmp_path / "one/leaf.dll", "-g", "-Wl,--no-insert-timestamp")
    second = shutil.copytree(first.parent, tmp_path / "two") / first.name
    os.utime(second, (1e9, 1e9))
    tools = {"CMAKE_STRIP": f"{prefix}-strip", "CMAKE_OBJCOPY": f"{prefix}-objcopy"}
    for path in (first, second):
        assert strip(path, path.with_suffix(".debug"), tools=tools, environment=os.environ)
    assert snapshot(first.parent) == snapshot(second.parent)
    for content in snapshot(first.parent).values():
        assert struct.unpack_from("<I", content, content.index(b"PE\0\0") + 8) == (0,)
    assert b".debug_info" in first.with_suffix(".debug").read_bytes()
    assert b".debug_info" not in first.read_bytes()
    assert read_binary(first).exports == ("leaf",)
    assert not strip(first, tmp_path / "again", tools=tools, environment=os.environ)
