"""The tutorial and the guides work as they are written, and end as they say."""

import json
import shutil
import tarfile
import tomllib
import zipfile

import pytest

from shipway.binaries.reading import read_binary
from shipway.project.platforms import host_platform
from support.manual import Reader, files
from support.project import REPOSITORY, Project, need

pytestmark = [
    pytest.mark.usefixtures("warm_cache"),
    pytest.mark.skipif(host_platform().name != "linux-x64", reason="the tutorial is written for Linux on x86-64"),
]

TUTORIAL = files("getting-started.md")
SOURCES = {name: text for name, text in TUTORIAL.items() if name != "pyproject.toml"}
CORE = {name: text for name, text in SOURCES.items() if not name.startswith("python/")}


@pytest.fixture
def vocab(tmp_path):
    need("c++", "git")
    return Project(tmp_path / "vocab")


def adopted(project, more=None):
    """The tutorial's library after `init`, with more of its files, committed."""
    project.write(CORE).run("init")
    project.write(more or {}).commit()
    return project


def artifacts(folder):
    return {each["path"]: each for each in json.loads((folder / "manifest.json").read_text())["artifacts"]}


def only(folder, pattern):
    [path] = folder.glob(pattern)
    return path


def test_every_guide_has_a_test_here():
    guides = sorted(path.stem for path in (REPOSITORY / "docs/guides").iterdir())
    assert guides == ["adopt", "cibuildwheel", "gpu", "plugin", "release-routine"]


def test_the_tutorial_ends_in_a_tested_release_for_two_platforms(tmp_path, vocab):
    need("qemu-aarch64")
    reader = Reader("getting-started.md", vocab)
    reader.until("nox")
    assert set(vocab.statuses("default").values()) == {"passed"}
    assert vocab.steps("default")["test:c"]["tests"]["passed"] == 3  # It is loaded, found, and linked as vocab::vocab.
    reader.until("nox")
    assert set(vocab.statuses("default").values()) == {"cached"}
    assert "vocab" in vocab.read(".shipway/default/report.html")

    reader.until("nox -s linux_x64")
    assert vocab.statuses("linux_x64")["test:python"] == "passed"
    assert "linux_arm64 (linux-aarch64): can be built and tested" in reader.until("shipway doctor")
    reader.until("nox -s linux_arm64")
    evidence = [each for made in vocab.report("linux_arm64")["artifacts"] for each in made["evidence"]]
    assert {each["runner"] for each in evidence} == {"qemu"}

    reader.until("shipway ci")
    assert {"minilm", "cross.zig", "python:build"} <= {
        pin["name"] for pin in tomllib.loads(vocab.read("shipway.lock"))["pin"]
    }
    for workflow, trigger in (("ci", "pull_request"), ("release", "tags")):
        text = vocab.read(f".github/workflows/{workflow}.yml")
        assert all(word in text for word in (trigger, "linux_x64", "linux_arm64"))

    assert "vocab 1.0.0: verified" in reader.until("shipway verify")
    reader.finish()
    release = tmp_path / "releases/1.0.0"
    assert [each["tested"] for each in artifacts(release).values()] == [True] * 6
    assert all((release / name).is_file() for name in ("SHA256SUMS", "sbom.cdx.json", "provenance.intoto.json"))
    for platform, processor in (("linux-x64", "x86_64"), ("linux-aarch64", "aarch64")):
        with tarfile.open(release / f"vocab-1.0.0-{platform}.tar.gz") as archive:
            names = {name.partition("/")[2] for name in archive.getnames()}
        assert {"include/vocab.h", "lib/libvocab.so", "lib/cmake/vocab/vocabConfig.cmake"} <= names
        with zipfile.ZipFile(only(release, f"vocab-1.0.0-cp312-cp312-manylinux*_{processor}.whl")) as wheel:
            assert any("libvocab" in name for name in wheel.namelist())


def test_an_adopted_project_is_released_and_keeps_its_own_tools(vocab):
    vocab.write(CORE).commit()
    reader = Reader("guides/adopt.md", vocab)
    assert "Would write noxfile.py" in reader.until("shipway init --dry-run")
    assert not vocab.git("status", "--porcelain")
    reader.until("invoke release")
    assert artifacts(vocab.root / "dist")["vocab-0.0.0-linux-x64.tar.gz"]["tested"]
    assert "whitespace was successful" in reader.until("nox -s whitespace")
    assert {"authors", "release"} <= set(reader.until("invoke --list").split())
    assert "Build files have been written" in reader.until("cmake --preset")
    reader.finish()


def test_a_cibuildwheel_project_gets_a_manylinux_wheel_and_a_job_for_each_platform(vocab):
    vocab.write(SOURCES).commit()
    reader = Reader("guides/cibuildwheel.md", vocab)
    reader.until("shipway init")
    tools = tomllib.loads(vocab.read("pyproject.toml"))["tool"]
    assert "cibuildwheel" in tools
    wheel = tools["shipway"]["packages"]["python"]
    assert (wheel["pythons"], wheel["tests"], wheel["test-requirements"]) == (["3.12"], ["python/tests"], ["pytest"])
    reader.finish()
    [made] = vocab.report("linux-x64")["artifacts"]
    assert made["tested"]
    assert "manylinux_2_28_x86_64" in made["path"]
    workflow = vocab.read(".github/workflows/ci.yml")
    assert all(f"target: {name}" in workflow for name in ("linux-x64", "linux-aarch64", "macos-arm64", "windows-x64"))


def test_a_gpu_wheel_is_built_anywhere_and_published_only_once_a_gpu_has_tested_it(tmp_path, vocab):
    reader = Reader("guides/gpu.md", adopted(vocab, TUTORIAL))
    reader.until("invoke package")
    assert {vocab.statuses("linux_cuda")[step] for step in ("check:cuda", "audit:python_gpu")} == {"passed"}
    assert all(word in vocab.read(".github/workflows/ci.yml") for word in ("self-hosted", "--bundle", "--from"))

    reader.until("invoke test")
    statuses = vocab.statuses("linux_cuda")
    has_gpu = bool(shutil.which("nvidia-smi"))
    assert statuses["test:native:gpu"] == ("passed" if has_gpu else "not-run")
    assert statuses["test:native"] == statuses["test:python_gpu"] == "passed"
    assert statuses["build"] == "cached"

    reader.finish()
    [(name, made)] = artifacts(vocab.root / "dist").items()
    assert name.startswith("vocab_gpu-1.1.0-")
    assert made["tested"] == has_gpu
    with zipfile.ZipFile(vocab.root / "dist" / name) as wheel:
        wheel.extractall(tmp_path / "wheel")
    core = read_binary(only(tmp_path / "wheel", "*/libvocab*"))
    assert {"sm_75", "sm_90"} <= core.gpu_code
    assert not any("cuda" in needed for needed in core.needed)
    publish = ("release", "--target=linux_cuda", "--from=../bundles", "--publish")
    if not has_gpu:
        assert "--allow-untested" in vocab.run(*publish, code=1).text
        assert not (tmp_path / "releases").exists()
        vocab.run(*publish, "--allow-untested=linux_cuda")
        assert "allow-untested" in (tmp_path / "releases/1.1.0/manifest.json").read_text()


def test_the_release_routine_publishes_a_candidate_a_final_a_hotfix_and_finishes_a_failed_release(tmp_path, vocab):
    reader = Reader("guides/release-routine.md", adopted(vocab))
    share, mirror = tmp_path / "share", tmp_path / "mirror"
    reader.until("invoke release")
    assert not share.exists()
    assert "2.0.0rc1" in vocab.read(".shipway/release.html")
    assert "vocab-2.0.0rc1-linux-x64.tar.gz" in reader.until("invoke release --publish --dry-run")
    assert not mirror.exists()
    assert "configure" not in reader.until("invoke release --publish")
    assert artifacts(share / "2.0.0rc1") == artifacts(mirror / "2.0.0rc1") == artifacts(vocab.root / "dist")

    assert "configure" in reader.until("invoke release --publish")
    assert "vocab-2.0.0-linux-x64.tar.gz" in artifacts(share / "2.0.0")

    vocab.write({"vocab.h": vocab.read("vocab.h") + "// A feature\n"}).commit()
    vocab.write({"vocab.h": "// A fix\n" + vocab.read("vocab.h")}).commit()
    assert "Since 2.0.0" in reader.until("invoke release --publish")
    with tarfile.open(share / "2.0.1/vocab-2.0.1-linux-x64.tar.gz") as archive:
        header = archive.extractfile("vocab-2.0.1-linux-x64/include/vocab.h").read()
    assert (b"A fix" in header, b"A feature" in header) == (True, False)

    (mirror / "2.1.0").symlink_to("unplugged")
    assert "shipway: mirror:" in reader.until("invoke release --publish")
    arrived = {path: path.stat().st_mtime_ns for path in (share / "2.1.0").iterdir()}
    assert share / "2.1.0/manifest.json" in arrived
    (mirror / "2.1.0").unlink()
    assert "configure" not in reader.until("invoke release --publish")
    assert arrived == {path: path.stat().st_mtime_ns for path in arrived}
    assert "vocab 2.1.0: verified" in reader.until("shipway verify")
    reader.finish()


def test_the_guides_plugin_is_installed_and_publishes(tmp_path, vocab):
    reader = Reader("guides/plugin.md", adopted(vocab))
    # The plugin must not stay in the environment that runs the other tests.
    reader.environment |= {"PIP_TARGET": str(tmp_path / "site"), "PYTHONPATH": str(tmp_path / "site")}
    reader.until("pip install")
    del reader.environment["PIP_TARGET"]
    assert "vocab 1.0.1: verified" in reader.until("shipway verify")
    api = reader.until("python -m pydoc")
    assert all(word in api for word in ("class Publisher", "package_step", "Ask the destination what it has"))
    reader.finish()
