"""Shipway removes only what it can show that it made."""

import os
import shutil
import subprocess
import sys

import pytest

from support.builds import by_hand, presets
from support.project import WITHOUT_COMPILER, Project, need
from support.releasing import releasable, snapshot
from support.server import Server
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses Make and sh")


@pytest.fixture(params=["Ninja", "Unix Makefiles"])
def generator(request):
    need(*["make"] * ("Makefiles" in request.param))
    return request.param


def generating(name, command):
    """A rule that writes among the sources."""
    return f"""
        add_custom_command(OUTPUT ${{CMAKE_SOURCE_DIR}}/{name} COMMAND sh -c "{command}"
                           WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}} VERBATIM)
        add_custom_target(generate ALL DEPENDS ${{CMAKE_SOURCE_DIR}}/{name})
    """


def configured(project, generator, more="", **fields):
    return project.write({"CMakeLists.txt": WITHOUT_COMPILER + more, "CMakePresets.json": presets(generator, **fields)})


def run_everything(project):
    for arguments in (["test"], ["test", "--force"], ["test", "--define", "OTHER=1"], ["clean"]):
        project.run(*arguments)


@pytest.mark.parametrize("kept_by", ["git", "a submodule", "an edit"])
def test_a_generated_source_outlives_its_rule(project, generator, tmp_path, kept_by):
    project.write({"part/other": ""}).commit()
    if kept_by == "a submodule":
        project.git("rm", "-r", "part")
        Project(tmp_path / "part").commit()
        project.git("submodule", "add", tmp_path / "part", "part")
    configured(project, generator, generating("part/api.md", "echo generated > part/api.md")).run("test")
    if kept_by == "an edit":
        project.write({"part/api.md": "a day's work"})
    else:
        Project(project.root / "part").git("add", "api.md")
    content = project.read("part/api.md")
    run_everything(configured(project, generator))
    assert project.read("part/api.md") == content


def test_a_generated_source_that_nobody_touched_goes_with_its_rule(project, generator):
    configured(project, generator, generating("made.h", "echo generated > made.h")).run("test")
    configured(project, generator).run("test")
    assert not (project.root / "made.h").exists()


@pytest.mark.parametrize("name", ["parser.c", "build/main/parser.c"])
def test_a_generated_file_that_came_with_the_sources_stays(project, generator, name):
    project.write({name: "shipped"})
    run_everything(configured(project, generator, generating(name, f"test -e {name} && touch {name}")))
    run_everything(configured(project, generator))
    assert project.read(name) == "shipped"


@pytest.mark.parametrize("is_outside", [True, False])
def test_the_users_files_and_another_build_stay_in_a_shared_folder(project, generator, tmp_path, is_outside):
    folder = tmp_path / "builds" if is_outside else project.root / "build/main"
    meanwhile = f'file(WRITE "{folder}/notes/written meanwhile" "")\nfile(WRITE ${{CMAKE_BINARY_DIR}}/made/a.h "")\n'
    configured(project, generator, binaryDir=str(folder))
    mine = ["notes/Makefile", "repository/.gitignore", "Testing/plan.txt", "_deps/mine-src/a.c", "CMakeLists.txt"]
    Project(folder).write(dict.fromkeys(mine, "mine"))
    (folder / "empty").mkdir()
    by_hand(project, "cmake", "-S", ".", "-B", folder / "other", "-G", generator)
    before = snapshot(folder)
    configured(project, generator, meanwhile, binaryDir=str(folder)).run("test")
    by_hand(project, "cmake", "-S", ".", "-B", folder / "later", "-G", generator)
    before |= {f"later/{name}": content for name, content in snapshot(folder / "later").items()}
    run_everything(project)
    assert snapshot(folder) == before | {"notes/written meanwhile": b""}
    assert (folder / "empty").is_dir()


def test_another_projects_build_in_the_same_folder_is_refused(project, tmp_path):
    other = configured(Project(tmp_path / "other"), "Ninja", binaryDir=str(tmp_path / "shared"))
    by_hand(other, "cmake", "--preset", "main")
    before = snapshot(tmp_path / "shared")
    assert (
        "holds the build of" in configured(project, "Ninja", binaryDir=str(tmp_path / "shared")).run("test", code=1).out
    )
    project.run("clean")
    assert snapshot(tmp_path / "shared") == before


def test_an_output_of_a_step_that_was_there_before_it_is_not_removed(project):
    project.write({"tables/kept.h": "shipped"})
    for code in ("open('tables/kept.h', 'a').write('!')", ""):
        only_steps(project, step("make", code, outputs=["tables"])).run("test")
    assert project.read("tables/kept.h") == "shipped!"


def test_a_link_of_the_users_is_neither_replaced_nor_cleaned(project, tmp_path):
    (project.root / "model").symlink_to(tmp_path)
    with Server({"/m.bin": b"weights"}) as server:
        project.settings(f'models.small = {{ url = "{server.url("/m.bin")}", link = "{{project}}/model" }}')
        assert "is in the way" in project.run("test", code=1).out
    project.run("clean")
    assert (project.root / "model").readlink() == tmp_path


def test_a_new_bundle_keeps_the_users_files(project, tmp_path):
    releasable(project).run("package", "--bundle", out := tmp_path / "out", "--version", "1.0")
    Project(out).write({"main/notes.txt": "mine", "main/artifacts/data/mine.zip": "mine"})
    project.run("package", "--bundle", out, "--version", "2.0")
    assert sorted(path.name for path in out.glob("main/artifacts/data/*")) == ["demo-2.0-main.zip", "mine.zip"]
    assert (out / "main/notes.txt").read_text() == "mine"


def test_an_edited_file_in_dist_is_not_replaced(project):
    releasable(project).run("release")
    project.write({"dist/RELEASE_NOTES.md": "an hour's work"})
    assert "it was edited" in project.run("release", code=1).err
    assert project.read("dist/RELEASE_NOTES.md") == "an hour's work"


def test_pruning_leaves_the_users_folders_in_the_cache(project, cache):
    mine = ["builds/nightly-202001051200/a", "scratch/0123456789ab/a", "files/x/a", "files/x.json", "leases/flat.txt"]
    Project(cache).write(dict.fromkeys(mine, "mine"))
    project.run("clean", "--cache", "--days", 0)
    assert set(snapshot(cache)) == set(mine)


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.chmod(0o644)])
def test_a_damaged_tool_in_the_cache_is_replaced(project, cache, damage):
    project.run("test")
    damage(next(cache.glob("tools/ninja-*/ninja")))
    project.run("test", "--force")


def test_a_filled_cache_serves_when_it_is_read_only(project, cache):
    need("unshare")
    with Server({"/m.bin": b"weights"}) as server:
        releasable(project, f'models.small.url = "{server.url("/m.bin")}"\n').settings(
            project.read("shipway.toml").replace('{ packages = "data" }', '{ packages = "data", models = "small" }')
        ).run("test")
    project.commit()
    shutil.rmtree(project.root / ".shipway")
    script = 'mount --bind -o ro "$SHIPWAY_CACHE" "$SHIPWAY_CACHE" && "$0" -m shipway test && "$0" -m shipway release'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert "is ready to publish" in done.stdout, done.stdout + done.stderr


def test_an_edit_that_the_projects_own_rule_writes_over_is_kept_aside(project):
    configured(project, "Ninja", generating("gen.h", "echo generated > gen.h")).run("test")
    assert "wrote over" not in project.run("test", "--force").out
    assert "The build wrote over" in project.write({"gen.h": "a day's work"}).run("test", "--force").out
    project.run("clean")
    assert [path.read_text() for path in project.root.glob(".shipway/.overwritten/*/gen.h")] == ["a day's work"]
