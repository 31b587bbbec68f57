"""A release and a bundle are built from the commit, whatever else the user's folder holds."""

import json
import os
import shutil
import zipfile

import pytest

from support.builds import presets, running, wait_for
from support.project import WITHOUT_COMPILER, Project, need
from support.releasing import manifest, snapshot
from support.server import Server
from support.steps import step

SETTINGS = """
targets.main = { packages = "data" }
packages.data = { kind = "archive", name = "demo", format = "zip", has-tests = false }
steps.use = { package = "data", test = true, run = ["python", "-S", "-c", ""] }
publish.share = { kind = "directory", path = "@SHARE@" }
"""
INSTALL = "install(DIRECTORY data DESTINATION . PATTERN .git EXCLUDE)\n"
DESCRIBE = """
execute_process(COMMAND git describe --tags --dirty OUTPUT_FILE ${CMAKE_BINARY_DIR}/described
                WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
install(FILES ${CMAKE_BINARY_DIR}/described DESTINATION data)
"""


@pytest.fixture
def share(tmp_path):
    return tmp_path / "share"


@pytest.fixture
def demo(project, share):
    """Not yet committed. Its archive holds the folder data/."""
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + INSTALL, "data/a": "committed\n", ".gitignore": ".env\n"})
    return project.settings(SETTINGS.replace("@SHARE@", share.as_posix()))


def extend(project, name, text):
    return project.write({name: project.read(name) + text})


def packed(folder):
    with zipfile.ZipFile(folder / "demo.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("demo/data/") and not name.endswith("/")]
        return {name.removeprefix("demo/data/"): archive.read(name).decode() for name in names}


def test_no_ignored_file_hidden_edit_or_git_setting_reaches_a_release(demo, share, tmp_path):
    extend(demo, "CMakeLists.txt", DESCRIBE).write({"data/hidden": "committed\n"}).commit()
    demo.git("tag", "v1.0.0")
    demo.git("update-index", "--assume-unchanged", "data/hidden")
    demo.write({"data/.env": "secret", "data/hidden": "edited", "data/excluded": "", ".git/info/exclude": "excluded"})
    home = Project(tmp_path / "home").write({"hooks/post-checkout": "#!/bin/sh\necho hooked > data/hooked\n"})
    (home.root / "hooks/post-checkout").chmod(0o755)
    home.write({"settings": f"[core]\nautocrlf = true\nhooksPath = {(home.root / 'hooks').as_posix()}\n"})
    demo.run("release", "--publish", GIT_CONFIG_GLOBAL=home.root / "settings")
    assert packed(share) == {"a": "committed\n", "hidden": "committed\n", "described": "v1.0.0\n"}
    assert demo.report()["clean_copy"] and "cmake --preset" in demo.read(".shipway/main/configure.log")
    assert not (demo.root / "build").exists()


@pytest.mark.parametrize("is_outside", [False, True])
def test_nothing_that_an_earlier_build_left_is_packed(demo, tmp_path, is_outside):
    build = tmp_path / "builds" if is_outside else demo.root / "build"
    demo.write({"CMakePresets.json": presets(binaryDir=build.as_posix())})
    extend(demo, "CMakeLists.txt", "install(DIRECTORY ${CMAKE_BINARY_DIR}/data DESTINATION . OPTIONAL)").commit()
    demo.run("test")
    Project(build).write({"data/leftover": ""})
    demo.run("release")
    demo.run("package", "--bundle", tmp_path / "out")
    assert list(packed(demo.root / "dist")) == list(packed(tmp_path / "out/main/artifacts/data")) == ["a"]


def test_an_edit_or_another_run_during_a_release_does_not_reach_it(demo, share, tmp_path):
    began, go = tmp_path / "began", tmp_path / "go"
    code = (
        "if 'WAIT' in os.environ:\n Path(sys.argv[1]).touch()\n while not Path(sys.argv[2]).exists(): time.sleep(0.02)"
    )
    extend(demo, "shipway.toml", step("wait", code, began, go, before=["configure"])).commit()
    with running(demo, "release", "--publish", env=os.environ | {"WAIT": "1"}) as release:
        wait_for(began.exists)
        demo.write({"data/a": "edited"}).run("test")
        go.touch()
        assert release.wait() == 0, release.stdout.read()
    assert packed(share) == {"a": "committed\n"}


def test_a_dirty_tree_is_rehearsed_with_its_changes_and_never_published(demo, share):
    demo.write({"data/gone": "", "data/folder/b": ""}).commit()
    (demo.root / "data/gone").unlink()
    shutil.rmtree(demo.root / "data/folder")
    demo.write({"data/a": "edited", "data/new/c": "new", "data/folder": "a file now", "data/.env": ""})
    refused = demo.run("release", "--publish", code=1).out
    assert "The tree is dirty: data/a" in refused and "configure" not in refused
    demo.run("release")
    assert packed(demo.root / "dist") == {"a": "edited", "new/c": "new", "folder": "a file now"}
    demo.git("stash", "--include-untracked")
    assert "came from a dirty tree" in demo.run("release", "--publish", "--from", "dist", code=1).out
    assert not share.exists()


def test_a_project_in_a_folder_gets_the_whole_repository_with_its_submodules(demo, share, tmp_path):
    inner, part = Project(tmp_path / "inner").write({"b": "inner"}), Project(tmp_path / "part").write({"c": "part"})
    inner.commit()
    part.git("init")
    part.git("submodule", "add", "../inner", "inner")
    part.commit()
    packaging = Project(demo.root / "packaging").settings('source = ".."\n' + demo.read("shipway.toml"))
    (demo.root / "shipway.toml").unlink()
    demo.git("init")
    demo.git("submodule", "add", part.root, "data/part")
    demo.git("config", "--file", ".gitmodules", "submodule.data/part.ignore", "all")
    demo.commit()
    # Only `inner` is still to be initialised.
    allowing = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always"}
    packaging.run("release", "--publish", **allowing)
    assert (packed(share)["part/c"], packed(share)["part/inner/b"]) == ("part", "inner")
    demo.write({"data/part/inner/b": "edited"})
    assert "dirty: data/part/inner/b" in packaging.run("release", "--publish", code=1).out
    packaging.run("release")
    assert packed(packaging.root / "dist")["part/inner/b"] == "edited"


@pytest.mark.parametrize("kind", ["worktree", "shallow", "partial and sparse"])
def test_any_kind_of_checkout_is_copied_whole(demo, share, tmp_path, kind):
    demo.commit()
    demo.git("tag", "v1.0.0")
    demo.git("config", "uploadpack.allowFilter", "true")
    options = {"shallow": ["--depth=1"], "partial and sparse": ["--filter=blob:none", "--sparse"]}
    command = ["worktree", "add"] if kind == "worktree" else ["clone", *options[kind], demo.root.as_uri()]
    demo.git(*command, tmp_path / "other")
    Project(tmp_path / "other").run("release", "--publish")
    assert packed(share) == {"a": "committed\n"}


def test_lfs_content_is_packed_in_place_of_its_pointer(demo, share, tmp_path, monkeypatch):
    need("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    demo.git("init")
    demo.git("lfs", "install", "--skip-repo")
    demo.git("lfs", "track", "*.onnx")
    extend(demo, "CMakeLists.txt", DESCRIBE).write({"data/m.onnx": "weights"}).commit()
    demo.git("tag", "v1.0.0")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    demo.git("clone", demo.root.as_uri(), tmp_path / "pointers")
    clone = Project(tmp_path / "pointers")
    assert "Run `git lfs pull`" in clone.run("release", "--offline", code=1).err
    clone.run("release", "--publish")
    assert (packed(share)["m.onnx"], packed(share)["described"]) == ("weights", "v1.0.0\n")


def test_a_build_that_needs_an_ignored_file_is_told_so(demo):
    demo.write({".env": "", ".gitignore": ".env\nlocal.cmake\n", "local.cmake": ""})
    extend(demo, "CMakeLists.txt", "include(local.cmake)").commit()
    demo.run("test")
    out = demo.run("release", code=1).out
    assert "The likely cause is that git ignores local.cmake," in out and "log: .shipway/main/configure.log" in out
    assert "local.cmake" in demo.read(".shipway/main/configure.log")


def test_without_git_the_sources_hash_decides_whether_dist_is_reused(demo, tmp_path):
    outer = Project(tmp_path).write({".gitignore": "*\n"})
    outer.commit()
    outer.git("tag", "v7.7.7")
    extend(demo, "CMakeLists.txt", DESCRIBE).run("release")
    first = manifest(demo)
    assert (first["version"], first["commit"], packed(demo.root / "dist")["described"]) == ("1.2.3", None, "")
    assert "not built again" in demo.run("release", "--publish", "--dry-run").out
    demo.write({"data/a": "edited"}).run("release", "--publish")
    assert packed(tmp_path / "share")["a"] == "edited"
    assert manifest(demo)["targets"][0]["sources"] != first["targets"][0]["sources"]


def test_a_new_tag_is_built_anew_since_the_build_may_embed_it(demo, share):
    extend(demo, "CMakeLists.txt", DESCRIBE).settings('version = "1.0.0"\n' + demo.read("shipway.toml")).commit()
    demo.run("release")
    demo.git("tag", "v1.0.0")
    demo.run("release", "--publish")
    assert packed(share)["described"] == "v1.0.0\n"


def test_a_checkout_of_another_owner_is_refused_with_gits_remedy(demo):
    demo.commit()
    assert "safe.directory" in demo.run("package", GIT_TEST_ASSUME_DIFFERENT_OWNER=1, code=2).err


def test_the_gate_takes_no_ordinary_run(demo, share):
    demo.commit()
    demo.run("test")
    assert "main was not built in a clean copy" in demo.run("release", "--publish", "--from", ".shipway", code=1).out
    assert not share.exists()


def test_pins_that_are_not_in_the_committed_lock_stop_the_publishing(demo, share):
    with Server({"/m.bin": b"weights"}) as server:
        demo.settings(demo.read("shipway.toml").replace('packages = "data"', 'packages = "data", models = "small"'))
        extend(extend(demo, "shipway.toml", f'models.small.url = "{server.url("/m.bin")}"'), ".gitignore", "*.lock")
        demo.commit()
        demo.run("lock")
        refused = demo.run("release", "--publish", code=1).out
        assert "has no pin for small" in refused and "configure" not in refused
        demo.run("release")
        assert "has no pin for small" in demo.run("release", "--publish", "--from", "dist", code=1).out
        demo.git("add", "--force", "shipway.lock")
        demo.commit()
        demo.run("release", "--publish")


def test_missing_credentials_are_told_before_anything_is_built(demo):
    hub = 'publish.hub = { kind = "github", repository = "a/b", url = "http://127.0.0.1:9", token = "UNSET_TOKEN" }\n'
    extend(demo, "shipway.toml", hub + 'publish.unused = { kind = "nuget", url = "http://127.0.0.1:9" }').commit()
    out = demo.run("release", "--publish", code=1).out
    assert "hub: the credentials are missing" in out and "unused" not in out and "configure" not in out


def test_a_target_may_be_named_release(demo, share):
    demo.settings(
        demo.read("shipway.toml").replace("targets.main = {", 'targets.release = { presets = "main",')
    ).commit()
    demo.run("release", "--publish", "--version", "b6123")
    assert json.loads((share / "manifest.json").read_text())["version"] == "b6123"


def test_a_release_leaves_no_copy_behind_and_the_users_files_as_they_were(demo, cache):
    demo.commit()
    before = snapshot(demo.root)
    demo.run("release")
    assert not list(cache.glob("checkouts/*"))
    assert {
        name: each for name, each in snapshot(demo.root).items() if not name.startswith((".shipway", "dist"))
    } == before


def test_a_project_that_was_never_committed_to_its_repository_is_not_published(demo, tmp_path):
    Project(tmp_path).git("init")
    assert "The tree is dirty: project/" in demo.run("release", "--publish", code=1).out


def test_a_committed_link_does_not_lead_back_to_an_ignored_file(demo):
    (demo.root / "linked").symlink_to(demo.root / ".env")
    extend(demo, "CMakeLists.txt", "file(READ linked text)").write({".env": "secret"}).commit()
    assert "configure: failed" in demo.run("release", code=1).out


def test_a_dist_that_was_built_with_other_compiler_flags_is_not_reused(demo):
    demo.commit()
    demo.run("release", CFLAGS="-O0")
    assert "configure" in demo.run("release", "--publish").out


def test_a_release_of_bundles_is_the_release_of_a_direct_build(demo, tmp_path):
    demo.commit()
    demo.run("package", "--bundle", tmp_path / "out")
    demo.run("test", "--from", tmp_path / "out")
    demo.run("release", "--from", tmp_path / "out", "--publish")
    assert "uploaded" not in demo.run("release", "--publish", "--force").out
