import os
import shutil
import subprocess

import pytest

from shipway.binaries import editing
from shipway.binaries.bundling import bundle
from shipway.binaries.reading import read_binary
from shipway.binaries.stripping import strip
from shipway.binaries.system_libraries import matches
from shipway.errors import ShipwayError
from support.binaries import CORE, LEAF, LINUX, MAIN, findings, gcc, output, pack, put, snapshot
from support.project import need

LOADS_A_PLUGIN = """
    #include <dlfcn.h>
    int main(void) {
        void *plugin = dlopen("libcore.so", RTLD_NOW);
        return plugin ? ((int (*)(void))dlsym(plugin, "core"))() : 1;
    }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """tool needs libcore.so, which needs libleaf.so.1, each through an absolute path."""
    folder = tmp_path_factory.mktemp("built")
    leaf = gcc(folder / "sdk/libleaf.so.1.2", LEAF, "-Wl,-soname,libleaf.so.1")
    (folder / "sdk/libleaf.so.1").symlink_to(leaf.name)
    (folder / "sdk/libleaf.so").symlink_to(leaf.name)
    core = gcc(folder / "libcore.so", CORE, "-g", leaf, f"-Wl,-rpath,{leaf.parent}")
    gcc(folder / "tool", MAIN, "-g", core, f"-Wl,-rpath,{folder}")
    return folder


@pytest.fixture
def root(built, tmp_path):
    return put(tmp_path / "root", {"bin/tool": built / "tool", "lib/libcore.so": built / "libcore.so"})


def exit_code(program):
    return subprocess.run([program], env={}, check=False).returncode


def test_what_is_not_native_code_is_none(tmp_path):
    (tmp_path / "Main.class").write_bytes(b"\xca\xfe\xba\xbe\0\0\0\x3d" + bytes(100))
    put(tmp_path, {"empty": "", "notes": "MZ" + "x" * 100, "short": "MZ"})
    gcc(tmp_path / "leaf.o", LEAF, "-c")
    assert {read_binary(path) for path in [tmp_path, *tmp_path.iterdir()]} == {None}


def test_a_library_is_told_from_a_position_independent_program(built):
    core, tool = read_binary(built / "libcore.so"), read_binary(built / "tool")
    assert (core.format, core.is_library, core.name, core.needed[0]) == ("ELF", True, "libcore.so", "libleaf.so.1")
    assert (tool.is_library, tool.name) == (False, None)


@pytest.mark.parametrize("editor", ["patchelf", "lief"])
def test_a_bundled_tree_loads_its_own_libraries_from_anywhere(built, root, tmp_path, monkeypatch, editor):
    if editor == "lief":
        monkeypatch.setattr(editing, "_patchelf", lambda: None)
    monkeypatch.setenv("PATH", "")
    copies = bundle(root, root / "lib", platform=LINUX, search=[])
    assert copies == {root / "lib/libleaf.so.1": built / "sdk/libleaf.so.1"}
    assert not (root / "lib/libleaf.so.1").is_symlink()
    moved = root.rename(tmp_path / "some where")
    loaded = output(moved / "bin/tool", env={"LD_TRACE_LOADED_OBJECTS": "1"})
    assert f"libleaf.so.1 => {moved}" in loaded
    assert exit_code(moved / "bin/tool") == 42
    paths = [read_binary(moved / name).search_paths for name in ("bin/tool", "lib/libcore.so", "lib/libleaf.so.1")]
    assert paths == [("$ORIGIN/../lib",), ("$ORIGIN",), ()]
    assert findings(pack(moved, "demo.tar.gz"), LINUX) == []


def test_libraries_are_followed_transitively_and_no_original_is_edited(built, tmp_path):
    before = snapshot(built)
    (tmp_path / "root").mkdir()
    os.link(built / "tool", tmp_path / "root/tool")
    copies = bundle(tmp_path / "root", tmp_path / "root/lib", platform=LINUX, search=[])
    assert [copy.name for copy in copies] == ["libcore.so", "libleaf.so.1"]
    assert exit_code(tmp_path / "root/tool") == 42
    assert snapshot(built) == before


def test_the_search_folders_come_first_but_another_architecture_is_passed_over(built, root, tmp_path):
    foreign = bytearray((built / "sdk/libleaf.so.1").read_bytes())
    foreign[18] = 183
    (tmp_path / "libleaf.so.1").write_bytes(foreign)
    gcc(tmp_path / "newer/libleaf.so.1", LEAF.replace("40", "5"))
    bundle(root, root / "lib", platform=LINUX, search=[tmp_path / "absent", tmp_path, tmp_path / "newer"])
    assert exit_code(root / "bin/tool") == 7


def test_a_library_that_the_tree_has_elsewhere_is_used_in_place(built, root):
    shutil.copytree(built / "sdk", root / "lib/private", symlinks=True)
    assert bundle(root, root / "lib", platform=LINUX, search=[built / "sdk"]) == {}
    assert read_binary(root / "lib/libcore.so").search_paths == ("$ORIGIN/private",)
    assert (root / "lib/private/libleaf.so.1").is_symlink()


def test_a_link_out_of_the_tree_is_replaced_and_not_written_through(built, root):
    (root / "lib/libleaf.so.1").symlink_to(built / "sdk/libleaf.so.1")
    bundle(root, root / "lib", platform=LINUX, search=[built / "sdk"])
    assert not (root / "lib/libleaf.so.1").is_symlink()


def test_a_missing_library_is_named_with_who_needs_it_and_nothing_is_changed(root, tmp_path):
    gone = gcc(tmp_path / "libgone.so.3", LEAF)
    gcc(root / "lib/libother.so", CORE, gone)
    gone.unlink()
    before = snapshot(root)
    with pytest.raises(ShipwayError, match=r"lib/libother\.so needs libgone\.so\.3.*exclude"):
        bundle(root, root / "lib", platform=LINUX, search=[])
    assert snapshot(root) == before


def test_system_driver_and_excluded_libraries_stay_out(built, tmp_path):
    driver = gcc(tmp_path / "sdk/libcuda.so.1", "int cuInit(void) { return 0; }")
    needs = ["-Wl,--no-as-needed", driver, built / "sdk/libleaf.so", "-lm", f"-Wl,-rpath,$ORIGIN/../leaf:{built}"]
    core = gcc(tmp_path / "root/pkg/libcore.so", CORE, *needs)
    assert bundle(tmp_path / "root", core.parent, platform=LINUX, search=[driver.parent], exclude=["libleaf.so"]) == {}
    assert read_binary(core).search_paths == ("$ORIGIN/../leaf",)


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("libfoo.so", "libfoo.so.1.2", "libfoobar.so"),
        ("libfoo.so.1", "libfoo.so.1.2", "libfoo.so.10"),
        ("libfoo.dylib", "@rpath/libfoo.1.2.dylib", "libfoo_bar.dylib"),
        ("libfoo", "libfoo.so.1", "libfoo2.so"),
        ("Foo*.dll", "FOO64_12.DLL", "afoo.dll"),
    ],
)
def test_a_name_means_its_versions_too(pattern, yes, no):
    assert (matches(yes, [pattern]), matches(no, [pattern])) == (True, False)


def test_a_library_loaded_at_run_time_is_bundled_once_with_what_it_needs(built, tmp_path):
    root = gcc(tmp_path / "root/tool", LOADS_A_PLUGIN).parent
    extra = ["libcore.so", "libleaf*"]
    copies = bundle(root, root / "lib", platform=LINUX, search=[built, built / "sdk"], extra=extra)
    assert [copy.name for copy in copies] == ["libcore.so", "libleaf.so.1"]
    assert exit_code(root / "tool") == 42
    with pytest.raises(ShipwayError, match="matches libtypo"):
        bundle(root, root / "lib", platform=LINUX, search=[built], extra=["libtypo*"])


def test_a_library_that_is_needed_by_its_path_is_then_needed_by_name(tmp_path):
    need("gcc")
    output("gcc", "-shared", "-o", tmp_path / "libcore.so", "-xc", "-", input="int core(void) { return 9; }")
    root = gcc(tmp_path / "root/tool", MAIN, tmp_path / "libcore.so").parent
    bundle(root, root, platform=LINUX, search=[])
    (tmp_path / "libcore.so").unlink()
    assert exit_code(root / "tool") == 9


def test_stripping_and_bundling_give_the_same_bytes_anywhere_and_again(root, tmp_path):
    need("strip", "objcopy")
    other = shutil.copytree(root, tmp_path / "another folder")
    for tree in (root, other, other):
        strip(tree / "bin/tool", tree / "tool.debug", tools={}, environment=os.environ)
        bundle(tree, tree / "lib", platform=LINUX, search=[])
    assert snapshot(root) == snapshot(other)
    assert exit_code(root / "bin/tool") == 42


def test_stripped_symbols_are_found_again_through_the_debug_link(built, tmp_path):
    need("strip", "objcopy", "readelf")
    before = (built / "libcore.so").read_bytes()
    os.link(built / "libcore.so", core := tmp_path / "libcore.so")
    tools = {"CMAKE_STRIP": "CMAKE_STRIP-NOTFOUND"}
    assert strip(core, tmp_path / "libcore.so.debug", tools=tools, environment=os.environ)
    assert b".debug_info" not in core.read_bytes()
    assert b".symtab" not in core.read_bytes()
    assert "DW_TAG_subprogram" in output("readelf", "--debug-dump=info,follow-links", core)
    assert (built / "libcore.so").read_bytes() == before
    assert not strip(core, tmp_path / "again.debug", tools={}, environment=os.environ)
    assert not (tmp_path / "again.debug").exists()


def test_the_toolchain_s_strip_is_used_and_none_at_all_is_an_error(root):
    need("strip")
    with pytest.raises(ShipwayError, match=r"no strip was found\. Set CMAKE_STRIP"):
        strip(root / "bin/tool", None, tools={}, environment={"PATH": str(root)})
    assert not strip(root / "bin/tool", None, tools={"CMAKE_STRIP": shutil.which("strip")}, environment={"PATH": ""})
    assert not read_binary(root / "bin/tool").has_symbols
    assert list((root / "bin").iterdir()) == [root / "bin/tool"]
