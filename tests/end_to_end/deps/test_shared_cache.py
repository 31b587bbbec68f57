"""One cache under several processes, some of which are killed."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import Project
from support.server import in_turn
from support.sources import fetched, git_routes, names_in, sha256, tar

FILES = {"top/a.txt": "a" * 100, "top/sub/b.txt": "b" * 100}
SDK = tar(FILES)

# Dies without any clean-up, as under SIGKILL, just before its Nth change to the file system below the given folder.
_DYING = """
import os, sys
from shipway import cli

def run(count, folder, *arguments):
    changes = 0
    def count_down(event, values):
        nonlocal changes
        writes = event == "open" and values[2] & (os.O_WRONLY | os.O_RDWR) and "/locks/" not in str(values[0])
        if (writes or event in ("os.rename", "os.remove", "os.link", "os.rmdir")) and folder in str(values[:2]):
            changes += 1
            if changes == count:
                os._exit(137)
    sys.addaudithook(count_down)
    os._exit(cli.main(list(arguments)))

import filelock, httpx2, psutil, shipway.commands.build
for line in sys.stdin:
    count, folder, *arguments = line.rstrip("\\n").split("\\t")
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.environ["SHIPWAY_CACHE"] = folder + "/cache"
        run(int(count), folder, *arguments)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.parametrize("pinned", [True, False], ids=["pinned", "first seen"])
def test_eight_processes_download_a_file_once(project, server, tmp_path, cache, pinned):
    def once_all_want_it(exchange):
        while len(list(cache.glob("leases/*.txt"))) < 8 and not server.stopping.wait(0.02) and not ended.is_set():
            pass
        exchange.serve(SDK)

    def fetch(number):
        checkout = Project(tmp_path / str(number)).write({name: project.read(name) for name in names})
        checkout.settings(f'[deps.sdk{number % 2}]\nurl = "{server.url("/sdk.tgz")}"\n{stated}')
        try:
            checkout.spawn("shipway", "fetch")
        finally:
            ended.set()

    ended, names = threading.Event(), ("CMakeLists.txt", "CMakePresets.json")
    server.routes["/sdk.tgz"], stated = once_all_want_it, f'sha256 = "{sha256(SDK)}"' if pinned else ""
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(fetch, range(8)))
    assert len(server.requests) == 1
    assert [names_in(tree) for tree in cache.glob("trees/*/")] == [["a.txt", "sub/b.txt"]] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, to die many times in little time")
@pytest.mark.parametrize("kind", ["url", "git"])
def test_a_kill_before_any_change_on_disk_leaves_nothing_that_is_trusted(project, server, tmp_path, kind):
    if kind == "git":
        upstream = Project(tmp_path / "up").write({name.removeprefix("top/"): text for name, text in FILES.items()})
        upstream.commit()
        server.routes |= git_routes("/sdk", upstream.root)
    server.routes["/sdk.tgz"] = SDK
    address = server.url("/sdk" if kind == "git" else "/sdk.tgz")
    project.settings(f'deps.sdk = {{ {kind} = "{address}", links = {{ c = "a.txt" }} }}')
    options = {"cwd": project.root, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _DYING], **options) as dying:
        for count in range(1, 1000):
            folder = tmp_path / f"run{count}"
            (project.root / "shipway.lock").unlink(missing_ok=True)
            print(count, folder, "fetch", "--mirror", folder / "mirror", sep="\t", file=dying.stdin, flush=True)
            if (code := int(dying.stdout.readline())) != 137:
                break
            project.run("fetch", "--mirror", folder / "mirror", SHIPWAY_CACHE=folder / "cache")
            project.run("fetch", "--offline", SHIPWAY_MIRROR=folder / "mirror", SHIPWAY_CACHE=folder / "cold")
            trees = [{name: (root / name).read_text() for name in names_in(root)} for root in folder.glob("*/trees/*/")]
            assert trees == [{"a.txt": "a" * 100, "c": "a" * 100, "sub/b.txt": "b" * 100}] * 2
    assert code == 0
    assert count > 10


def start(project, *arguments):
    return subprocess.Popen([sys.executable, "-m", "shipway", *arguments], cwd=project.root)


def test_a_download_that_was_killed_resumes(project, server, cache):
    def half(exchange):
        exchange.serve(content, cut=5 << 20)
        exchange.stall()

    content = os.urandom(6 << 20)
    server.routes["/m.bin"] = in_turn(half, content)
    project.settings(f'deps.m = {{ url = "{server.url("/m.bin")}", sha256 = "{sha256(content)}" }}')
    with start(project, "fetch") as running:
        while running.poll() is None and not any(path.stat().st_size for path in cache.glob("files/*/*.partial")):
            server.stopping.wait(0.02)
        running.kill()
    assert (fetched(project, "m") / "m.bin").read_bytes() == content
    assert server.requests[-1].headers["Range"]


def test_cleaning_spares_what_a_running_build_uses_but_not_what_a_killed_one_did(project, server, cache, tmp_path):
    def hold(exchange):
        reached.set()
        exchange.stall()

    reached = threading.Event()
    server.routes |= {"/sdk.tgz": SDK, "/idle.txt": b"idle", "/hold": hold}
    idle = fetched(project.settings(f'deps.idle.url = "{server.url("/idle.txt")}"'), "idle")
    project.write({"hold.cmake": f"file(DOWNLOAD {server.url('/hold')})"})
    project.settings(f'deps.sdk.url = "{server.url("/sdk.tgz")}"\nsteps.hold.run = ["cmake", "-P", "hold.cmake"]')
    used = fetched(project, "sdk")
    with start(project, "test", "--only", "hold") as running:
        try:
            while running.poll() is None and not reached.wait(0.02):
                pass
            text = project.run("clean", "--cache", "--days", "0").out
        finally:
            running.kill()
    assert f"trees/{used.name}  last used 0 days ago, in use" in text
    assert (names_in(used), idle.exists()) == (["a.txt", "sub/b.txt"], False)
    project.run("clean", "--cache", "--days", "0")
    assert not [*cache.glob("trees/*"), *cache.glob("leases/*")]
