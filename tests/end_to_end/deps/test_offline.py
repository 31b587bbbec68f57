"""A mirror, and builds from it that reach no server."""

import shutil
import subprocess
import sys

import pytest

from shipway.deps.wheel_choice import RUNNING_PYTHON
from shipway.system import hashes
from support.library import library
from support.project import Project, need
from support.sources import every_kind, names_in, python_index, tar, use_index, wheel


@pytest.fixture
def everything(project, server, monkeypatch, tmp_path):
    use_index(monkeypatch, server.url("/simple"))
    monkeypatch.setenv("HF_ENDPOINT", server.url())
    project.settings(every_kind(server, tmp_path)).run("lock")
    return project


def test_a_cold_cache_offline_lists_all_that_is_missing_at_once(everything, server, tmp_path):
    server.requests.clear()
    text = everything.run("test", "--offline", code=1, SHIPWAY_CACHE=tmp_path / "cold").text
    files = ["a.tar.gz", "b.txt", "tool-1.0-0.tar.bz2", "sdk-1.0-py3-none-any.whl", "helper-1.0-py3-none-any.whl"]
    for missing in (*files, "my.sdk.1.0.0.nupkg", "model.onnx", "/outer.git", "any version of url nightly.txt"):
        assert missing in text
    assert not server.requests


@pytest.mark.parametrize("warm", [False, True], ids=["filled from the servers", "filled from the cache"])
def test_a_mirror_that_travelled_as_bare_files_serves_every_kind(everything, server, tmp_path, warm):
    if warm:
        everything.run("test")
    everything.run("fetch", "--mirror", tmp_path / "mirror", *["--offline"] * warm)
    # As in a CI artifact, which keeps neither empty folders nor modes.
    moved = Project(tmp_path / "moved")
    moved.write({name: (tmp_path / "mirror" / name).read_bytes() for name in names_in(tmp_path / "mirror")})
    shutil.rmtree(tmp_path / "mirror")
    server.requests.clear()
    everything.run("test", "--offline", "--strict", SHIPWAY_MIRROR=moved.root, SHIPWAY_CACHE=tmp_path / "cold")
    assert everything.statuses()["check"] == "passed"
    assert not server.requests
    assert not [name for name in names_in(moved.root) if str(tmp_path).encode() in (moved.root / name).read_bytes()]


def test_a_warm_run_asks_only_about_what_floats_and_hashes_no_dep(everything, server, cache, monkeypatch):
    everything.run("test")
    server.requests.clear()
    hashed, real = [], hashes.sha256_of
    monkeypatch.setattr(hashes, "sha256_of", lambda path: hashed.append(str(path)) or real(path))
    everything.run("test")
    kept = (str(cache / "trees"), str(cache / "files"))
    assert not [path for path in hashed if path.startswith(kept) and not path.endswith("nightly.txt")]
    assert [request.path for request in server.requests] == ["/nightly.txt"]
    assert [name for name, status in everything.statuses().items() if status != "cached"] == ["fetch:nightly"]


@pytest.mark.parametrize("pattern", ["files/*/b.txt", "git/*/objects/*/*"], ids=["file", "repository"])
def test_a_damaged_mirror_is_refused_offline_and_passed_over_online(everything, tmp_path, pattern):
    mirror = tmp_path / "mirror"
    everything.run("fetch", "--mirror", mirror)
    for path in list(mirror.glob(pattern)):
        path.unlink()
        path.write_bytes(b"damaged")
    cold = {"SHIPWAY_MIRROR": mirror, "SHIPWAY_CACHE": tmp_path / "cold"}
    assert "Fill the mirror again" in everything.run("fetch", "--offline", code=1, **cold).text
    everything.run("fetch", "--mirror", mirror, **cold)
    everything.run("fetch", "--offline", SHIPWAY_MIRROR=mirror, SHIPWAY_CACHE=tmp_path / "colder")


def test_what_a_mirror_cannot_hold_is_said_while_it_is_filled(project, server, monkeypatch, tmp_path):
    use_index(monkeypatch, server.url("/simple"))
    name, content = wheel("direct", "1.0")
    metadata = "Metadata-Version: 2.2\nName: old\nVersion: 1.0\n"
    server.routes |= python_index([("old-1.0.tar.gz", tar({"old-1.0/PKG-INFO": metadata})), (name, content)])
    server.routes["/own.txt"] = b""
    project.settings(f"""
        deps.own.url = "{server.url("/own.txt")}"
        steps.check = {{ run = ["python"], requirements = ["old", "direct @ {server.url(f"/wheels/{name}")}"] }}
    """)
    project.run("fetch", "--mirror", tmp_path / "mirror", SHIPWAY_DEP_OWN=project.root)
    assert "direct, old-1.0.tar.gz will still need the network" in project.steps()["fetch:check:run"]["reason"]
    assert "the mirror does not get it" in project.steps()["fetch:own"]["reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="uses a network namespace")
def test_a_wheel_is_built_and_tested_on_a_provisioned_python_without_a_network(tmp_path, warm_cache, server):
    python = "3.12" if RUNNING_PYTHON != "3.12" else "3.13"
    project = library(tmp_path / "answer")
    project.settings(
        f'packages.python = {{ kind = "wheel", path = "python", sdist = "with-core", pythons = ["{python}"] }}'
    )
    project.run("lock")
    project.run("fetch", "--mirror", tmp_path / "mirror")
    shutil.rmtree(project.root / ".shipway")
    need("unshare")
    # Where namespaces are forbidden, as in most containers, a proxy that serves nothing stands in.
    isolated = subprocess.run(["unshare", "--map-root-user", "--net", "true"], capture_output=True).returncode == 0
    proxies = {name: server.url() for each in ("http_proxy", "https_proxy") for name in (each, each.upper())}
    python_there = tmp_path / "python"
    python_there.write_text(f'#!/bin/sh\nexec {"unshare --map-root-user --net" * isolated} "{sys.executable}" "$@"\n')
    python_there.chmod(0o755)
    cold = {"SHIPWAY_MIRROR": tmp_path / "mirror", "SHIPWAY_CACHE": tmp_path / "cold", "no_proxy": "", "NO_PROXY": ""}
    project.spawn("shipway", "test", "--offline", "--strict", python=python_there, **cold, **proxies)
    assert {each["kind"]: each["tested"] for each in project.report()["artifacts"]} == {"wheel": True, "sdist": True}
    assert list((tmp_path / "mirror").glob(f"files/*/python-{python}.*"))
    assert not server.requests
