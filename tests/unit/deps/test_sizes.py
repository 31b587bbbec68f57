"""The sizes in the lock, and how much a run would download."""

import contextlib
import re
import sys
import tomllib

import pytest

from shipway.deps.fetching import Fetcher, Resolution
from shipway.deps.sizes import Estimate, estimate
from shipway.deps.store import Store
from shipway.plan.options import Options
from shipway.plan.workspace import open_workspace
from shipway.project.lock import Lock, PinnedFile
from shipway.project.platforms import PLATFORMS, host_platform
from shipway.system.files import remove
from shipway.toolchains.python.interpreters import Interpreter
from shipway.toolchains.python.requirements import Requirements
from support.server import status
from support.sources import fetched, hub, sha256


@pytest.fixture
def two(project, server):
    """Neither file is downloaded to be pinned."""
    server.routes |= {"/a.txt": b"a" * 100} | hub("org/model", "1" * 40, {"model.onnx": b"w" * 20})
    return project.settings(f"""
        deps.a = {{ url = "{server.url("/a.txt")}", sha256 = "{sha256(b"a" * 100)}" }}
        deps.b.huggingface = "org/model"
    """)


@pytest.fixture(autouse=True)
def own_hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.url())


def estimated(project):
    with contextlib.chdir(project.root), open_workspace(Options()) as workspace:
        return estimate(workspace.fetcher, [*workspace.plan("main").pin_requests] * 2)


def sizes(project):
    return [file.get("size") for pin in tomllib.loads(project.read("shipway.lock"))["pin"] for file in pin["files"]]


def without_sizes(project):
    return project.write({"shipway.lock": re.sub(r", size = \d+", "", project.read("shipway.lock"))})


def test_a_file_counts_once_and_not_when_it_is_cached_unpacked_or_mirrored(two, cache, tmp_path, monkeypatch):
    assert estimated(two) == Estimate(0, ("a", "b"))
    two.run("lock")
    assert estimated(two) == Estimate(120, ())
    two.run("fetch", "--mirror", tmp_path / "mirror")
    (cache / "trees").rename(tmp_path / "trees")
    assert estimated(two) == Estimate(0, ())
    remove(cache / "files")
    assert estimated(two) == Estimate(120, ())
    with monkeypatch.context() as patch:
        patch.setenv("SHIPWAY_MIRROR", str(tmp_path / "mirror"))
        assert estimated(two) == Estimate(0, ())
    (tmp_path / "trees").rename(cache / "trees")
    assert estimated(two) == Estimate(0, ())


def test_lock_adds_missing_sizes_without_a_download_and_moves_no_pin(two, server):
    two.run("lock")
    text = two.read("shipway.lock")
    assert estimated(without_sizes(two)) == Estimate(0, ("a", "b"))
    server.routes |= hub("org/model", "2" * 40, {"model.onnx": b"newer"})
    server.requests.clear()
    assert "is up to date" in two.run("lock", "--strict").out
    assert "a: noted the sizes" in two.run("lock").out
    assert two.read("shipway.lock") == text
    assert [request.headers["Range"] for request in server.requests] == ["bytes=0-0"] * 2


def test_a_size_is_in_no_cache_key(two):
    two.run("lock")
    folder = fetched(two, "a")
    assert fetched(without_sizes(two), "a") == folder


@pytest.mark.parametrize("route", [status(503), status(200, {"Content-Type": "text/html"}, b"<html>Sign in")])
def test_a_size_that_cannot_be_learned_is_left_out(two, server, route):
    server.routes["/a.txt"] = route
    two.run("lock")
    assert sizes(two) == [None, 20]
    assert estimated(two) == Estimate(20, ("a",))


def test_a_floating_dep_and_a_repository_have_no_known_size(project, server):
    project.settings(f"""
        deps.nightly = {{ url = "{server.url("/n.txt")}", floating = true }}
        deps.code = {{ git = "{server.url("/code.git")}", ref = "{"1" * 40}" }}
    """)
    assert estimated(project) == Estimate(0, ("nightly", "code"))
    assert not server.requests


def test_only_the_fitting_wheel_of_a_requirement_counts(tmp_path):
    names = {"cp311-cp311-win_amd64": 1, "cp312-cp312-win_amd64": 10, "cp312-cp312-manylinux_2_28_x86_64": 100}
    files = [
        PinnedFile(name=f"a-1-{tag}.whl", version="1", sha256=sha256(tag.encode()), size=size)
        for tag, size in names.items()
    ]
    request = Requirements("tests", ("a",), "3.11", ("3.12",), PLATFORMS["windows-x64"]).request
    fetcher = Fetcher(root=tmp_path, lock=Lock(tmp_path), store=Store(tmp_path / "cache"))
    fetcher.lock.update([request.pinned_as(Resolution(files))], keep=lambda pin: True)
    assert estimate(fetcher, [request]) == Estimate(10, ())


@pytest.mark.skipif(sys.platform == "win32", reason="lays out a POSIX prefix")
def test_a_python_that_is_installed_does_not_count(project, monkeypatch):
    fetcher = Fetcher(root=project.root, lock=Lock(project.root), store=Store(project.root / "cache"))
    pin_requests = Interpreter("3.99", host_platform()).pin_requests
    assert estimate(fetcher, pin_requests) == Estimate(0, ("python3.99",))
    project.write({"bin/python3.99": "", "include/python3.99/Python.h": ""})
    monkeypatch.setenv("PATH", str(project.root / "bin"))
    assert estimate(fetcher, pin_requests) == Estimate(0, ())
