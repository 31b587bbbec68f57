"""Cross builds of a real library with Shipway's own toolchain, tested under real emulators."""

import os
import shutil
import sys
import zipfile

import pytest

from shipway.binaries.reading import read_binary
from shipway.binaries.signature import would_be_refused
from support.builds import edit_unseen
from support.library import library
from support.project import Project, need

pytestmark = [
    pytest.mark.usefixtures("warm_cache"),
    pytest.mark.skipif(sys.platform != "linux", reason="the emulators are Linux's"),
]

PACKAGES = """
[packages]
c = { kind = "archive", consumer = "consumer" }
loaded = { kind = "archive", name = "loaded" }
python = { kind = "wheel", path = "python", pythons = "3.12" }
"""


def crossed(folder, platform, packages, more=""):
    target = f'[targets.main]\nplatform = "{platform}"\npackages = {packages}\n{more}\n'
    return library(folder).settings(target + PACKAGES)


def artifacts(project, target="main"):
    return {each["path"].rpartition("/")[2]: each for each in project.report(target)["artifacts"]}


@pytest.mark.parametrize(
    ("platform", "program", "runner", "tag"),
    [("linux-aarch64", "qemu-aarch64", "qemu", "manylinux"), ("windows-x64", "wine", "wine", "win_amd64")],
)
def test_every_artifact_is_tested_under_the_emulator(tmp_path, platform, program, runner, tag):
    need(program)
    project = crossed(tmp_path / "a library", platform, ["c", "loaded", "python"])
    project.run("test")
    made = artifacts(project)
    assert all(each["tested"] for each in made.values())
    assert {evidence["runner"] for each in made.values() for evidence in each["evidence"]} == {runner}
    assert any(name.startswith(f"answer-1.0.0-cp312-cp312-{tag}") for name in made)
    project.run("test")
    assert set(project.statuses().values()) == {"cached"}

    edit_unseen(project.root / "src/answer.c", "42", "41")
    project.run("test", "--only", "test:native", "--only", "test:c", code=1)
    assert project.statuses()["test:native"] == project.statuses()["test:c"] == "failed"


def test_without_the_emulator_the_tests_are_not_run(tmp_path):
    project = crossed(tmp_path / "answer", "linux-aarch64", ["c"])
    (tools := tmp_path / "bin").mkdir()
    for name in ("git", "sh", "bash", "env"):
        (tools / name).symlink_to(shutil.which(name))
    assert "Install QEMU (Debian: qemu-user)" in project.run("test", PATH=tools).out
    assert (project.statuses()["audit:c"], project.statuses()["test:c"]) == ("passed", "not-run")
    assert not any(each["tested"] for each in artifacts(project).values())


@pytest.mark.parametrize("platform", ["macos-arm64", "windows-x64", "linux-aarch64"])
def test_a_commit_gives_the_same_bytes_in_any_folder(tmp_path, platform):
    project = crossed(tmp_path / "answer", platform, ["c", "python"])
    project.commit()
    project.git("clone", ".", tmp_path / "somewhere else")
    digests = []
    for each in (project, Project(tmp_path / "somewhere else")):
        each.run("package")
        digests.append({name: made["sha256"] for name, made in artifacts(each).items() if made["kind"] != "symbols"})
    assert digests[0] == digests[1]


def test_macos_artifacts_have_one_floor_and_valid_signatures(tmp_path):
    project = crossed(tmp_path / "answer", "macos-arm64", ["c", "python"], 'macos = "14.0"')
    project.run("test")
    program = project.root / "build/main/check"
    assert not would_be_refused(program, read_binary(program))
    assert {project.statuses()[name] for name in ("test:native", "test:c", "test:python")} == {"not-run"}
    wheel = project.root / artifacts(project)["answer-1.0.0-cp312-cp312-macosx_14_0_arm64.whl"]["path"]
    with zipfile.ZipFile(wheel) as archive:
        module = read_binary(project.root / archive.extract("answer/_answer.cpython-312-darwin.so", tmp_path / "x"))
    assert module.minimum_macos == {"arm64": (14,)}
    assert any(name.startswith("@rpath/libanswer") for name in module.needed)


def test_nox_runs_several_targets_at_once_without_mixing_them_up(tmp_path):
    need("qemu-aarch64")
    project = library(tmp_path / "answer").write({"noxfile.py": "import shipway.sessions\nshipway.sessions.register()"})
    project.settings("""
        packages.c = { kind = "archive", consumer = "consumer" }
        targets.main = { packages = "c" }
        targets.arm = { extends = "main", platform = "linux-aarch64" }
        targets.mac = { extends = "main", platform = "macos-arm64" }
    """)
    project.spawn("nox", "--parallel", "3", "-s", "main", "arm", "mac")
    built = {
        name: read_binary(next((project.root / f".shipway/{name}/install/bin").iterdir())).describe()
        for name in ("main", "arm", "mac")
    }
    assert built == {"main": f"ELF for {os.uname().machine}", "arm": "ELF for arm64", "mac": "Mach-O for arm64"}
    assert [project.statuses(name)["test:c"] for name in built] == ["passed", "passed", "not-run"]
