"""Checkouts and users as people have them."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.builds import CACHED, compiled, edit_unseen, shown
from support.library import library
from support.project import PRESETS, WITHOUT_COMPILER, Project, need
from support.robustness import ARCHIVE, artifacts
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's links, locales and users")

ASCII = {"LANG": "C", "LC_ALL": "C"}


def test_a_wheel_and_an_archive_come_through_paths_with_spaces_and_other_letters(tmp_path):
    project = library(tmp_path / "mein Projekt ü 項目")
    project.settings(
        f'{ARCHIVE}consumer = "consumer"\n[packages.python]\nkind = "wheel"\npath = "python"\nsdist = false'
    )
    project.commit()
    project.run("test", SHIPWAY_CACHE=tmp_path / "mon cache é 缓存")
    assert {each["kind"] for each in project.report()["artifacts"] if each["tested"]} >= {"archive", "wheel"}


def test_a_checkout_is_followed_through_a_link_a_subfolder_a_move_a_worktree_and_a_tarball(project, tmp_path):
    commit = compiled(project).write({"docs/index.md": "Text"}).commit()
    assert shown(project) == "1"

    (tmp_path / "link").symlink_to(project.root)
    Project(tmp_path / "link/docs").run("test", PWD=tmp_path / "link/docs")
    assert project.statuses() == CACHED

    moved = Project(project.root.rename(tmp_path / "moved"))
    edit_unseen(moved.root / "value.h", "1", "2")
    assert shown(moved) == "2"
    assert not project.root.exists()

    moved.git("worktree", "add", tmp_path / "moved/tree")
    tree = Project(tmp_path / "moved/tree")
    assert shown(tree) == "1"
    assert (tree.report()["commit"], tree.report()["dirty"]) == (commit, False)

    moved.git("archive", "--output", tmp_path / "source.tar", "HEAD")
    shutil.unpack_archive(tmp_path / "source.tar", tmp_path / "unpacked")
    unpacked = Project(tmp_path / "unpacked")
    assert (shown(unpacked), shown(unpacked)) == ("1", "1")
    assert (unpacked.statuses(), unpacked.report()["commit"]) == (CACHED, None)


def test_the_c_locale_and_bytes_that_are_not_utf_8_stop_nothing(tmp_path):
    project = library(tmp_path / "Größe").settings(ARCHIVE)
    lists = (
        project.root / "CMakeLists.txt"
    ).read_bytes() + b'set(WHO "Ren\xe9" CACHE STRING "\xe9")\nmessage(${WHO})\n'
    source = (project.root / "src/answer.c").read_bytes()
    project.write({"CMakeLists.txt": lists, "include/größe.h": "", os.fsdecode(b"caf\xe9.txt"): "Text"}).commit()
    project.write({"src/answer.c": source + b"#error caf\xe9\n"})
    assert "#error caf" in project.spawn("shipway", "package", code=1, **ASCII).out
    project.write({"src/answer.c": source + '#include "../include/größe.h"\n'.encode()})
    project.spawn("shipway", "package", "--verbose", **ASCII)
    assert b"Ren\xe9" in (project.root / "build/main/CMakeCache.txt").read_bytes()
    in_ascii = artifacts(project)
    project.run("package")
    assert artifacts(project) == in_ascii


def test_a_python_that_reads_names_as_ascii_runs_or_names_the_remedy(project):
    project.write({"größe.txt": "Text"}).commit()
    project.spawn("shipway", "build", PYTHONUTF8=0, **ASCII)
    moved = Project(project.root.rename(project.root.with_name("Größe")))
    assert "Set PYTHONUTF8=1." in moved.spawn("shipway", "build", code=2, PYTHONUTF8=0, **ASCII).err


@pytest.mark.parametrize(("name", "cause"), [(b"caf\xe9", "is not UTF-8"), (b"{version}", "is a placeholder")])
def test_a_folder_name_that_commands_would_get_wrong_is_refused(project, name, cause):
    moved = Project(project.root.rename(project.root.with_name(os.fsdecode(name))))
    assert cause in moved.run("build", code=2).err


def test_a_user_other_than_root_builds_and_cleans_and_is_told_what_is_not_theirs():
    as_user = []
    if os.getuid() == 0:
        need("setpriv")
        # It may still read everything, since this Python may lie in root's home.
        as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--securebits=+no_setuid_fixup"]
        as_user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    with tempfile.TemporaryDirectory() as home:
        read_only = "install(FILES CMakeLists.txt DESTINATION share PERMISSIONS OWNER_READ)"
        project = Project(Path(home, "project"))
        project.write({"CMakeLists.txt": WITHOUT_COMPILER + read_only, "CMakePresets.json": PRESETS})
        for folder in (home, project.root) if as_user else ():
            os.chown(folder, 65534, 65534)

        def run(*arguments, cache="cache"):
            environment = os.environ | {"HOME": home, "SHIPWAY_CACHE": f"{home}/{cache}"}
            command = [*as_user, sys.executable, "-m", "shipway", *arguments]
            done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True, text=True)
            return done.returncode, done.stderr

        assert run("test") == (0, "")
        assert (project.root / ".shipway/main/report.json").stat().st_uid != 0
        assert run("clean") == (0, "")
        assert not (project.root / "build/main").exists()
        Path(home, "closed").mkdir(mode=0o555)
        code, message = run("test", cache="closed/cache")
        assert code == 1 and "closed" in message and "Check its owner and permissions." in message


def test_what_a_test_prints_stays_text_in_the_terminal_and_in_xml(project):
    noise = b"\x1b]0;title\x07\x1b[2J\x9b\x00\x08\xff\xef\xbf\xbe]]></testcase><b>&x; [bold]end\n"
    project.write({"noise": noise}).write(
        {
            "CMakeLists.txt": WITHOUT_COMPILER
            + 'add_test(NAME "a<b>&" COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/noise missing)'
        }
    )
    text = project.run("test", "--verbose", code=1).text
    assert "<b>&x; [bold]end" in text and not set(text) & set("\x1b\x07\x9b\x00\x08")
    results = ElementTree.parse(project.root / ".shipway/main/test.native.xml")
    assert [case.get("name") for case in results.iter("testcase")] == ["passes", "a<b>&"]

    only_steps(project, step("own", "exit(1)", "\x1b[2J<&"))
    assert "\x1b" not in project.run("test", code=1).text + project.run("plan").text
