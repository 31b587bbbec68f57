"""Results shared through real servers on loopback, between checkouts that each have a cache of their own."""

import contextlib
import socket
import subprocess
import sys

import pytest

from benchmarks.s3 import running_s3
from support.builds import wait_for
from support.library import library
from support.project import Project, need
from support.robustness import ARCHIVE, artifacts
from support.sources import fetched, tar

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="relies on observing"),
    pytest.mark.usefixtures("common_results"),
]

WHEEL = 'packages.python = { kind = "wheel", path = "python", sdist = false }\n'
_NGINX = """
daemon off; master_process off; pid pid; error_log log; events {{}}
http {{
  access_log off; client_max_body_size 8m;
  client_body_temp_path body; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port}; root files; dav_methods PUT; create_full_put_path on;
    if ($http_authorization != "Bearer a-writers-token") {{ return 401; }}
    location /full/ {{ if ($request_method = PUT) {{ return 507; }} }}
  }}
}}
"""


@pytest.fixture
def machine(tmp_path):
    """Run a new checkout, with a new cache."""

    def run(name, settings=ARCHIVE, **variables):
        project = library(tmp_path / name / "checkout").settings(settings)
        own = {"SHIPWAY_CACHE": tmp_path / name / "cache", "SHIPWAY_RESULTS_CACHE": ""}
        return project, project.run("test", **own, **variables).text

    return run


def ran(project):
    return [name for name, status in project.statuses().items() if status == "passed" and "fetch" not in name]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def nginx(tmp_path):
    need("nginx")
    port = free_port()
    home = Project(tmp_path / "nginx").write({"nginx.conf": _NGINX.format(port=port), "files/.keep": ""}).root

    def is_listening():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(["nginx", "-p", home, "-c", "nginx.conf", "-e", "log"]) as server:
        try:
            wait_for(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_s3_serves_another_machine_and_a_key_that_only_reads_adds_nothing(machine, project, warm_cache, tmp_path):
    project.settings('deps.weed = { conda = "seaweedfs 4.*", dependencies = false }')
    with running_s3(fetched(project, "weed") / "bin/weed", tmp_path / "s3") as s3:
        _, said = machine("refused", **s3.variables("team", "reader"))
        assert said.count("warning:") == 1 and "cannot be written with these credentials" in said
        assert s3.bucket.list("team").collect() == []
        first, said = machine("first", **s3.variables("team"))
        assert "warning" not in said
        variables = s3.variables("team", "reader")
        second, said = machine("second", **variables)
        assert "warning" not in said and ran(second) == [] and artifacts(second) == artifacts(first)
        (artifact, *_) = second.report()["artifacts"]
        assert artifact["tested"] and all(each["restored"]["machine"] for each in artifact["evidence"])

        address = f"{variables.pop('SHIPWAY_RESULTS')}?endpoint={variables.pop('AWS_ENDPOINT_URL')}&region=us-east-1"
        _, said = machine("unknown", f'results = "{address}"\n', **variables | {"AWS_SECRET_ACCESS_KEY": "not-the-one"})
        assert said.count("warning:") == 1 and "cannot be read with these credentials" in said


def test_http_serves_a_built_dep_too_and_a_release_restores_nothing(machine, nginx, tmp_path):
    lists = "cmake_minimum_required(VERSION 3.25)\nproject(extra C)\nadd_library(extra e.c)\ninstall(TARGETS extra)"
    source = tmp_path / "extra.tar.gz"
    source.write_bytes(tar({"extra/CMakeLists.txt": lists, "extra/e.c": "#include <stdio.h>\nint e;"}))
    settings = f'deps.extra = {{ url = "{source.as_uri()}", cmake = true }}\n'
    settings += 'targets.main = { deps = ["extra"], packages = ["c"] }\n'
    variables = {"SHIPWAY_RESULTS": f"{nginx}/team", "SHIPWAY_RESULTS_TOKEN": "a-writers-token"}
    first, _ = machine("first", settings + ARCHIVE, **variables)
    second, said = machine("second", settings + ARCHIVE, **variables)
    assert "build:extra" in ran(first) and "build:extra: restored" in said
    assert ran(second) == [] and artifacts(second) == artifacts(first)
    second.commit()
    second.run("release", SHIPWAY_CACHE=tmp_path / "second/cache", **variables)
    assert ran(second) == ran(first)


@pytest.mark.parametrize("trouble", ["down", "silent", "full", "no login"])
def test_a_store_in_trouble_is_a_miss_and_one_warning(project, nginx, trouble):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address, message = {
            "down": (f"http://127.0.0.1:{free_port()}", "cannot be read: Connection refused"),
            "silent": (f"http://127.0.0.1:{silent.getsockname()[1]}", "gives no answer within 5 s"),
            "full": (f"{nginx}/full", "cannot be written: it answers 507"),
            "no login": (nginx.replace("//", "//me:a-wrong-password@"), "cannot be read with these credentials"),
        }[trouble]
        token = "" if trouble == "no login" else "a-writers-token"
        said = project.run("test", SHIPWAY_RESULTS=address, SHIPWAY_RESULTS_TOKEN=token).text
    assert said.count("warning:") == 1 and message in said and "a-wrong-password" not in said
    assert project.statuses()["test:native"] == "passed"


def test_an_edit_to_the_binding_restores_the_core_unless_the_binding_uses_its_build_folder(tmp_path, warm_cache):
    def run(name, files):
        project = library(tmp_path / name).settings(WHEEL).write(files)
        project.run("test")
        return project

    run("first", {})
    edited = {"python/answer/__init__.py": "from answer._answer import get as get\n"}
    second = run("second", edited)
    assert ran(second) == ["package:python", "audit:python", "test:python"] and not (second.root / "build").exists()
    assert artifacts(second) != artifacts(Project(tmp_path / "first"))

    # The core's build writes a file that it does not install, and the binding takes it if it is there.
    lists = second.read("CMakeLists.txt") + "configure_file(note.txt note.txt COPYONLY)\n"
    taking = (
        second.read("python/CMakeLists.txt") + "install(FILES ../build/main/note.txt DESTINATION answer OPTIONAL)\n"
    )
    test = "import answer\ndef test_it():\n    assert open(answer.__path__[0] + '/note.txt').read() == 'a'\n"
    files = {
        "CMakeLists.txt": lists,
        "python/CMakeLists.txt": taking,
        "note.txt": "a",
        "python/tests/test_answer.py": test,
    }
    run("third", files)
    assert ran(run("fourth", files)) == []
    fifth = run("fifth", files | edited)
    assert "build" in ran(fifth) and fifth.steps()["install"]["spared"] == "restored"
    fifth.write({"note.txt": "b"}).run("test", code=1)
    fifth.write({"note.txt": "a"}).run("test")


def test_a_package_that_is_signed_is_never_restored(machine, tmp_path):
    settings = ARCHIVE + 'sign = ["true"]\n'
    machine("first", settings, SHIPWAY_RESULTS=tmp_path / "shared")
    assert "package:c" in ran(machine("second", settings, SHIPWAY_RESULTS=tmp_path / "shared")[0])
