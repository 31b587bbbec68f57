"""Build here, test there: with the original tree and its cache deleted."""

import json
import shutil
import sys
import zipfile

import pytest

from support.library import library
from support.project import REPOSITORY, Project, need
from support.releasing import manifest, releasable
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names ELF files")

MORE_TESTS = """
    add_test(NAME reads_data COMMAND grep -q 42 data.txt WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    add_test(NAME must_fail COMMAND check)
    set_tests_properties(must_fail PROPERTIES WILL_FAIL ON ENVIRONMENT NO_ANSWER=1)
    add_test(NAME on_gpu COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/data.txt)
    set_tests_properties(on_gpu PROPERTIES LABELS gpu)
    find_package(GTest REQUIRED)
    include(GoogleTest)
    add_executable(discovered discovered.cpp)
    target_link_libraries(discovered PRIVATE answer GTest::gtest_main)
    gtest_discover_tests(discovered DISCOVERY_MODE PRE_TEST)
"""
PACKAGES = '[packages]\nc = { kind = "archive", consumer = "consumer" }\n'


def moved(project, tmp_path, bundle):
    """Another checkout, and the bundle as a CI service hands it over: zipped, without links or modes."""
    project.git("clone", ".", tmp_path / "another place")
    there = Project(tmp_path / "another place")
    with zipfile.ZipFile(shutil.make_archive(str(tmp_path / "upload"), "zip", bundle)) as archive:
        archive.extractall(there.root / "downloaded", [name for name in archive.namelist() if name != ".gitignore"])
    shutil.rmtree(project.root)
    return there


def test_a_bundle_is_tested_elsewhere_and_its_evidence_reaches_the_release(tmp_path, warm_cache):
    need("c++")
    project = library(tmp_path / "answer").settings(
        "reproducible = false\n" + PACKAGES + 'python = { kind = "wheel", path = "python", sdist = false }'
    )
    test = '#include <gtest/gtest.h>\nextern "C" int answer();\nTEST(Answer, Is) { EXPECT_EQ(answer(), 42); }\n'
    lists = project.read("CMakeLists.txt").replace("LANGUAGES C", "LANGUAGES C CXX") + MORE_TESTS
    project.write({"CMakeLists.txt": lists, "discovered.cpp": test, "data.txt": "42"}).run("lock")
    project.commit()
    project.run("package", "--bundle", "out")
    assert project.git("status", "--porcelain") == ""
    there = moved(project, tmp_path, project.root / "out")

    assert "not tested" in there.run("release", "--from", "downloaded").out
    there.run("test", "--from", "downloaded", CUDA_VISIBLE_DEVICES="")
    assert there.steps()["test:native"]["tests"]["passed"] == 4
    assert (there.report()["dirty"], there.statuses()["test:native:gpu"]) == (False, "not-run")
    assert not (there.root / "build").exists()
    assert "Have test:native:gpu pass" in there.run("release", "--from", "downloaded").out

    gpu = Project(tmp_path / "bin").write({"nvidia-smi": "#!/bin/sh\necho 'NVIDIA T4, 580.65'\n"})
    (gpu.root / "nvidia-smi").chmod(0o755)
    there.run("test", "--from", "downloaded", "--only", "test:native:gpu", PATH=f"{gpu.root}:/usr/bin:/bin")
    there.run("release", "--from", "downloaded", "--strict")
    assert all(item["tested"] for item in manifest(there)["artifacts"])

    there.run("test", "--from", "downloaded", NO_ANSWER=1, code=1)
    assert "No option covers a failure" in there.run("release", "--from", "downloaded", code=1).out


def test_a_cross_built_bundle_is_tested_where_there_is_an_emulator(tmp_path, warm_cache):
    need("qemu-aarch64")
    project = library(tmp_path / "answer")
    project.settings('targets.main = { platform = "linux-aarch64", packages = "c" }\n' + PACKAGES).run("lock")
    project.commit()
    project.run("package", "--target", "main", "--bundle", "out")
    there = moved(project, tmp_path, project.root / "out")
    there.run("test", "--from", "downloaded", "--strict")
    assert [each["runner"] for each in there.report()["artifacts"][0]["evidence"]] == ["qemu", "qemu"]


def test_an_emulator_is_dropped_on_the_targets_own_platform(tmp_path):
    project = library(tmp_path / "answer").settings('targets.main.defines.CMAKE_SYSTEM_NAME = "Linux"')
    project.run("package", "--bundle", tmp_path / "out", "--define", "CMAKE_CROSSCOMPILING_EMULATOR=no-such;-x")
    project.run("test", "--from", tmp_path / "out")
    assert project.steps()["test:native"]["tests"]["passed"] == 1


def test_a_bundle_of_another_commit_or_with_other_bytes_is_refused(project, tmp_path):
    releasable(project).run("package", "--target", "main", "--bundle", out := tmp_path / "out")
    assert "has no bundle of other" in project.run("test", "--from", out, "--target", "other", code=2).err
    next(out.glob("main/artifacts/*/*.zip")).write_bytes(b"swapped")
    assert "not the file that was bundled" in project.run("test", "--from", out, code=1).out
    project.commit()
    assert "Check that commit out" in project.run("test", "--from", out, code=2).err
    (out / "main/bundle.json").write_text(json.dumps({"format": 2}))
    assert "Upgrade Shipway" in project.run("test", "--from", out, code=2).err


def test_a_folder_of_the_users_is_not_replaced_by_a_bundle(project):
    project.write({"out/main/mine.txt": ""})
    assert "is in the way" in project.run("package", "--bundle", "out", code=2).err


def test_format_1_keeps_opening(project, tmp_path):
    shutil.rmtree(releasable(project).root / ".git", ignore_errors=True)
    project.run("test", "--from", shutil.copytree(REPOSITORY / "tests/formats/bundle-1", tmp_path / "bundle"))
    assert [each["tested"] for each in project.report()["artifacts"]] == [True]


def test_testing_a_bundle_hides_neither_what_it_lacks_nor_how_it_was_built(project, tmp_path):
    more = 'packages.more = { kind = "archive", has-tests = false }\n'
    more += 'targets.both = { presets = "main", packages = ["data", "more"] }'
    releasable(project, more)
    both = ["--target", "both"]
    project.run("package", *both, "--only", "audit:data", "--define", "A=1", "--bundle", out := tmp_path / "out")
    project.run("test", "--from", out)
    assert "both lacks the artifact of package:more" in project.run("release", *both, "--from", out).out
    project.run("release", *both, "--from", out, "--allow-partial")
    assert "configure: passed" in project.run("release", *both, "--publish", "--allow-partial", code=1).out


def test_a_program_that_the_projects_own_step_built_travels_too(project, tmp_path):
    make = "import shutil; shutil.copy(shutil.which('true'), sys.argv[1] + '/t'); Path(sys.argv[2], 'x').touch()"
    only_steps(project, step("make", make, "{build}", "{install}"), '[steps.check]\nrun = ["{build}/t"]\ntest = true')
    project.run("package", "--bundle", tmp_path / "out")
    shutil.rmtree(project.root / ".shipway")
    project.run("test", "--from", tmp_path / "out")
    assert project.statuses() == {"install": "cached", "check": "passed"}
