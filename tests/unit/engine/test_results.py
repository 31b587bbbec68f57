"""Results that are kept by content, and restored in another checkout."""

import json
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
import zstandard

from support.project import PRESETS, Project
from support.sources import sha256, tar

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="relies on observing"),
    pytest.mark.usefixtures("common_results"),
]

FILES = {
    "CMakePresets.json": PRESETS,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(demo VERSION 1.2.3 LANGUAGES NONE)
        add_custom_command(OUTPUT made COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh ${CMAKE_SOURCE_DIR} DEPENDS data)
        add_custom_target(all_of_it ALL DEPENDS made)
        install(FILES ${CMAKE_BINARY_DIR}/made DESTINATION share)
        enable_testing()
        add_test(NAME check COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)
    """,
    "make.sh": 'cat "$1/data" > made\n',
    "check.sh": "cat made && ! grep -q bad made\n",
    "data": "one\n",
    "shipway.toml": "",
}
BUILT = {"configure": "passed", "build": "passed", "test:native": "passed", "install": "passed"}
RESTORED = {"configure": "not needed", "build": "not needed", "test:native": "restored", "install": "restored"}


@pytest.fixture
def clone(tmp_path):
    def make(name, **files):
        return Project(tmp_path / name).write(FILES | {key.replace("_", "."): text for key, text in files.items()})

    return make


def outcomes(project, *arguments, **variables):
    project.run("test", *arguments, **variables)
    return {name: step["spared"] or step["status"] for name, step in project.steps().items()}


def installed(project):
    return project.read(".shipway/main/install/share/made")


def why(project, step, **variables):
    return next(
        line for line in project.run("plan", "--why", **variables).out.splitlines() if f" {step}: would" in line
    )


def objects(folder):
    return sorted(folder.glob("v1/objects/*"))


def entries(folder):
    for listing in folder.glob("v1/keys/*"):
        for digest in json.loads(listing.read_bytes()):
            yield listing, json.loads(zstandard.decompress((folder / "v1/objects" / digest).read_bytes()))


def test_another_clone_restores_the_install_tree_and_the_verdict_and_builds_nothing(clone):
    first, second = clone("first"), clone("further/down/second")
    assert outcomes(first) == BUILT
    assert "would be restored from a run on" in why(second, "install")
    said = second.run("test").out
    assert "restored, which saved" in said and "not needed: configure, build" in said
    assert installed(second) == "one\n" and not (second.root / "build").exists()
    assert second.read(".shipway/main/test.native.xml") == first.read(".shipway/main/test.native.xml")
    log = second.read(".shipway/main/test.native.log")
    assert log.startswith("This result was restored") and log.endswith(first.read(".shipway/main/test.native.log"))
    assert second.steps()["test:native"]["restored"]["machine"] == os.uname().nodename
    assert outcomes(second) == RESTORED | {"test:native": "cached", "install": "cached"}
    second.run("build")
    assert second.read("build/main/made") == "one\n"


def test_one_key_has_an_entry_for_each_state_of_the_inputs(clone):
    project = clone("project")
    outcomes(project)
    assert outcomes(project.write({"data": "two\n"}))["build"] == "passed"
    assert outcomes(project.write({"data": "one\n"})) == RESTORED | {"configure": "cached"}
    assert installed(project) == "one\n"
    assert "for the newest one, data was different" in why(clone("other", data="three\n"), "install")
    assert "the variable FLAVOUR was different" in why(clone("third"), "install", FLAVOUR="sour")
    project.write({"data": "bad\n"}).run("test", code=1)
    clone("fourth", data="bad\n").run("test", code=1)


def test_force_and_none_restore_nothing(clone):
    outcomes(clone("first"))
    assert outcomes(clone("second"), "--force") == BUILT
    assert outcomes(clone("third"), SHIPWAY_RESULTS="none") == BUILT


def test_a_test_that_failed_when_forced_is_not_restored_as_passed(clone, tmp_path):
    # What tools keep for themselves is no input, so this stands for a test that fails now and then.
    project = clone("project", check_sh=f"! test -e {tmp_path}/__pycache__/flake\n")
    outcomes(project)
    Project(tmp_path).write({"__pycache__/flake": ""})
    project.run("test", "--force", code=1)
    project.run("test", code=1)


def test_outputs_that_hold_a_path_are_restored_only_in_that_place(clone):
    files = {"make_sh": 'echo "$1/data" | gzip -n > made\n', "check_sh": "true\n"}
    first = clone("first", **files)
    outcomes(first)
    second = clone("second", **files)
    assert "the place of the project" in why(second, "install")
    assert outcomes(second)["install"] == "passed"
    shutil.rmtree(first.root)
    assert outcomes(clone("first", **files)) == RESTORED


def test_a_file_beside_the_project_counts_where_it_is_for_each_clone(clone, tmp_path):
    files = {"make_sh": 'cat "$1/../beside/data" > made\n'}
    Project(tmp_path).write({"a/beside/data": "one\n", "b/beside/data": "two\n", "c/beside/data": "one\n"})
    outcomes(clone("a/project", **files))
    other = clone("b/project", **files)
    assert outcomes(other) == BUILT and installed(other) == "two\n"
    assert outcomes(clone("c/project", **files)) == RESTORED
    clone("d/project", **files).run("test", code=1)


def test_what_the_user_puts_into_the_build_folder_counts(clone):
    project = clone("project", check_sh="! cat extra || ! grep -q bad extra\n")
    outcomes(project)
    project.write({"build/main/extra": "bad"}).run("test", code=1)
    assert outcomes(project.write({"build/main/extra": "good"}))["test:native"] == "passed"


def test_a_build_that_writes_among_the_sources_is_not_spared(clone):
    files = {"make_sh": 'tee "$1/version.py" < "$1/data" > made\n'}
    outcomes(clone("first", **files))
    second = clone("second", **files)
    assert outcomes(second) == BUILT and second.read("version.py") == "one\n"


def test_a_step_of_the_project_gets_the_build_and_what_the_tests_left(clone):
    settings = 'steps.cover = { run = ["cp", "build/main/covered", "covered"], after = ["test:native"] }'
    files = {"shipway_toml": settings, "check_sh": "cp made covered\n"}
    outcomes(clone("first", **files))
    second = clone("second", **files)
    assert outcomes(second) == BUILT | {"install": "restored", "cover": "passed"}
    assert second.read("covered") == "one\n"


def test_a_made_model_is_restored_and_a_step_with_another_effect_is_not(clone):
    settings = """
        steps.tiny = { run = ["sh", "-c", "cp data $0", "{output}"], model = true }
        steps.both = { run = ["sh", "-c", "cp data $0 && cp data copy", "{output}"] }
        targets.main.models = ["tiny"]
    """
    outcomes(clone("first", shipway_toml=settings))
    second = clone("second", shipway_toml=settings)
    found = outcomes(second)
    assert (found["tiny"], found["both"]) == ("restored", "passed")
    assert second.read(".shipway/main/outputs/tiny/data") == second.read("copy") == "one\n"


def test_a_verdict_is_not_claimed_for_another_gpu(clone, tmp_path):
    lists = (
        FILES["CMakeLists.txt"] + "add_test(NAME fast COMMAND true)\nset_tests_properties(fast PROPERTIES LABELS gpu)"
    )
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"

    def run_on(name, answer):
        Project(tmp_path).write({"bin/nvidia-smi": f"#!/bin/sh\n{answer}\n"})
        (tmp_path / "bin/nvidia-smi").chmod(0o755)
        return outcomes(clone(name, CMakeLists_txt=lists), PATH=path)

    assert run_on("first", "echo A100, 590.1")["test:native:gpu"] == "passed"
    assert run_on("second", "echo A100, 590.1")["test:native:gpu"] == "restored"
    assert run_on("third", "echo T4, 590.1")["test:native:gpu"] == "passed"
    assert run_on("fourth", "exit 9")["test:native:gpu"] == "not-run"
    assert run_on("fifth", "exit 9") == RESTORED | {"test:native:gpu": "not-run"}


def test_the_next_commit_on_ci_restores_unless_a_source_names_its_variable(clone):
    outcomes(clone("first"), GITHUB_SHA="1")
    assert outcomes(clone("second"), GITHUB_SHA="2") == RESTORED
    for commit in "34":
        project = clone(commit, make_sh='echo "$GITHUB_SHA" > made\n')
        assert outcomes(project, GITHUB_SHA=commit) == BUILT and installed(project) == f"{commit}\n"


def test_a_pull_request_only_reads(clone, tmp_path):
    shared = {"SHIPWAY_RESULTS": tmp_path / "shared"}
    outcomes(clone("first"), GITHUB_EVENT_NAME="pull_request", **shared)
    assert objects(tmp_path / "shared") == objects(tmp_path / "results") == []
    outcomes(clone("second"), GITHUB_EVENT_NAME="push", SHIPWAY_RESULTS_CACHE=tmp_path / "other", **shared)
    assert outcomes(clone("third"), GITHUB_EVENT_NAME="pull_request", **shared) == RESTORED
    assert objects(tmp_path / "results") == []


def test_a_store_that_is_named_later_gets_the_results_that_are_there(clone, tmp_path):
    outcomes(clone("first"))
    outcomes(clone("second"), SHIPWAY_RESULTS=tmp_path / "shared")
    elsewhere = {"SHIPWAY_RESULTS_CACHE": tmp_path / "other", "SHIPWAY_CACHE": tmp_path / "other-cache"}
    assert outcomes(clone("third"), SHIPWAY_RESULTS=tmp_path / "shared", **elsewhere) == RESTORED


def test_no_secret_is_kept(clone, tmp_path):
    secret = "hunter2-0123456789"
    outcomes(clone("granted", shipway_toml='targets.main.credentials = ["MY_TOKEN"]'), MY_TOKEN=secret)
    assert objects(tmp_path / "results") == []
    project = clone("leaking", data=f"{secret}\n")
    outcomes(project, MY_TOKEN=secret)
    kept = b"".join(
        zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read() for path in objects(tmp_path / "results")
    )
    assert b"This step runs" in kept and secret.encode() not in kept


@pytest.mark.parametrize("part", ["objects", "keys"])
def test_a_damaged_store_is_a_miss_and_one_warning_and_is_mended(clone, tmp_path, part):
    def run(name):
        project = clone(name)
        said = project.run("test", SHIPWAY_RESULTS=tmp_path / "shared", SHIPWAY_RESULTS_CACHE=tmp_path / f"of {name}")
        assert installed(project) == "one\n"
        return said.out.count("warning:"), project.statuses()["install"]

    assert run("first") == (0, "passed")
    for path in (tmp_path / "shared/v1" / part).iterdir():
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert run("second") == (1, "passed")
    assert run("third") == (0, "cached")


@pytest.mark.parametrize("forged", [{"../../../../../escaped": "x"}, {"up": Path("../../.."), "up/escaped": "x"}])
def test_a_forged_entry_writes_nothing_outside(clone, tmp_path, forged):
    outcomes(clone("first"))
    store = tmp_path / "results"

    def add(content):
        (store / "v1/objects" / sha256(content)).write_bytes(content)
        return sha256(content)

    for listing, entry in list(entries(store)):
        entry["outputs"] = [[add(tar(forged))] for _ in entry["outputs"]]
        listing.write_text(json.dumps([add(zstandard.compress(json.dumps(entry).encode()))]))
    second = clone("second")
    assert second.run("test").out.count("are damaged") == 1
    assert installed(second) == "one\n" and not list(tmp_path.rglob("escaped"))


def test_the_results_that_were_used_longest_ago_go_first(clone, tmp_path):
    def run(name, seed):
        project = clone(name, data=random.Random(seed).randbytes(200_000), check_sh="true\n")
        return outcomes(project, SHIPWAY_RESULTS_SIZE="560 kB")["install"]

    assert [run("a", 1), run("b", 2), run("c", 1), run("d", 3)] == ["passed", "passed", "restored", "passed"]
    assert sum(path.stat().st_size for path in (tmp_path / "results").rglob("*") if path.is_file()) <= 560_000
    assert [run("e", 1), run("f", 2)] == ["restored", "passed"]
    clone("g").run("clean", "--cache", "--days", "0")
    assert objects(tmp_path / "results") == []


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("SHIPWAY_RESULTS", "ftp://host/x", "SHIPWAY_RESULTS is no place for results"),
        ("SHIPWAY_RESULTS", "s3://", "is no place for results"),
        ("SHIPWAY_RESULTS_SIZE", "lots", 'SHIPWAY_RESULTS_SIZE cannot be "lots"'),
    ],
)
def test_a_wrong_place_or_size_is_refused(project, variable, value, message):
    assert message in project.run("test", code=2, **{variable: value}).err


def test_restored_files_have_their_permissions_and_the_present_time(clone, tmp_path):
    lists = FILES["CMakeLists.txt"] + "install(FILES data DESTINATION etc PERMISSIONS OWNER_READ GROUP_EXECUTE)"
    outcomes(clone("first", CMakeLists_txt=lists))
    second, usual = clone("second", CMakeLists_txt=lists), os.umask(0o077)
    try:
        assert outcomes(second) == RESTORED
    finally:
        os.umask(usual)
    found = [(second.root / ".shipway/main/install" / name).stat() for name in ("etc/data", "share/made", "share")]
    assert [status.st_mode & 0o777 for status in found] == [0o410, 0o644, 0o755]
    assert all(status.st_mtime_ns >= (second.root / "data").stat().st_mtime_ns for status in found)


def test_a_folder_name_that_cmake_takes_or_a_space_in_the_path_counts(clone):
    naming = 'get_filename_component(N "${CMAKE_SOURCE_DIR}" NAME)\nfile(WRITE ${CMAKE_BINARY_DIR}/name ${N})\n'
    lists = FILES["CMakeLists.txt"] + naming + "install(FILES ${CMAKE_BINARY_DIR}/name DESTINATION .)"
    outcomes(clone("first", CMakeLists_txt=lists))
    assert outcomes(clone("elsewhere/first", CMakeLists_txt=lists)) == RESTORED
    assert outcomes(clone("with space/first", CMakeLists_txt=lists))["test:native"] == "passed"
    outcomes(second := clone("second", CMakeLists_txt=lists))
    assert second.read(".shipway/main/install/name") == "second"


def test_a_build_that_asks_git_is_restored_in_a_clone_of_the_same_commit(clone, tmp_path):
    first = clone("first", make_sh='git -C "$1" describe --tags --dirty > made\n')
    first.commit()
    first.git("tag", "one")

    def cloned(name):
        first.git("clone", ".", tmp_path / name)
        return Project(tmp_path / name)

    outcomes(cloned("second"))
    assert outcomes(cloned("third"))["install"] == "restored"
    fourth = cloned("fourth")
    fourth.git("tag", "--annotate", "--message", "Two", "two")
    assert outcomes(fourth)["install"] == "passed" and installed(fourth) == "two\n"


def test_an_edit_to_fetched_content_counts_here_and_reaches_no_other_checkout(clone, tmp_path):
    (tmp_path / "dep.tar.gz").write_bytes(content := tar({"dep/text": "one"}))
    fetching = f"""
        include(FetchContent)
        FetchContent_Declare(dep URL {(tmp_path / "dep.tar.gz").as_uri()} URL_HASH SHA256={sha256(content)})
        FetchContent_MakeAvailable(dep)
        install(FILES ${{dep_SOURCE_DIR}}/text DESTINATION .)
    """
    first = clone("first", CMakeLists_txt=FILES["CMakeLists.txt"] + fetching)
    outcomes(first)
    outcomes(first.write({"build/main/_deps/dep-src/text": "edited"}))
    assert first.read(".shipway/main/install/text") == "edited"
    second = clone("second", CMakeLists_txt=FILES["CMakeLists.txt"] + fetching, shipway_lock=first.read("shipway.lock"))
    assert outcomes(second) == RESTORED and second.read(".shipway/main/install/text") == "one"


def test_a_file_that_a_tool_would_find_in_any_folder_above_counts(clone, tmp_path):
    search = 'cd "$1"; until cat .settings > "$OLD/made" || [ $PWD = / ]; do cd ..; done; echo end >> "$OLD/made"\n'
    files = {"make_sh": f"OLD=$PWD\n{search}"}
    outcomes(clone("first", **files))
    assert outcomes(clone("a/b/c/second", **files)) == RESTORED
    Project(tmp_path).write({"d/.settings": "found\n"})
    outcomes(third := clone("d/e/f/g/h/i/j/k/l/third", **files))
    assert installed(third) == "found\nend\n"
