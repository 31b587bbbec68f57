"""Container targets, run through a double of Docker and Podman."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from shipway.deps.wheel_choice import RUNNING_PYTHON
from support.binaries import LEAF, gcc, output
from support.builds import CACHED, compiled, running, shown, wait_for
from support.containers import PINNED, Double, program
from support.project import need

IMAGE = "fetch:.image"


@pytest.fixture
def docker(tmp_path, monkeypatch):
    return Double(tmp_path / "engine", monkeypatch)


def one_step(project, script, container=f'image = "{PINNED}"', more=""):
    return project.settings(
        f"[targets.main]\npresets = []\ncontainer = {{ {container} }}\n"
        f"[steps.work]\nrun = {json.dumps(['sh', '-c', script])}\n{more}"
    )


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_only_named_variables_enter_and_no_value_is_shown(project, tmp_path, monkeypatch, kind):
    engine = Double(tmp_path / "engine", monkeypatch, kind)
    engine.set(registry={PINNED: [f"PATH=/opt/image/bin:{os.defpath}", "OWN=image", "NVIDIA_VISIBLE_DEVICES=all"]})
    container = f'image = "{PINNED}", pass-env = ["NAMED_*", "UNSET", "HF_TOKEN"]'
    more = 'env.STATED = "s3cret-b"\ncredentials = "SIGNING_KEY"\ninputs = []'
    one_step(project, "env -0 > {output}/env", container, more)
    secrets = {"NAMED_ONE": "s3cret\na", "SIGNING_KEY": "s3cret-c", "HF_TOKEN": "x", "OWN": "host", "http_proxy": "x"}
    project.run("build", **secrets)
    seen = dict(each.split("=", 1) for each in project.read(".shipway/main/outputs/work/env").split("\0") if each)
    assert seen.pop("PATH").endswith(f":/opt/image/bin:{os.defpath}")
    assert Path(seen.pop("HOME")).samefile(project.root / ".shipway/main/home")
    assert {name: value for name, value in seen.items() if name not in ("PWD", "SHLVL", "_", "USER")} == {
        "OWN": "image",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "NVIDIA_VISIBLE_DEVICES": "void",
        "NAMED_ONE": "s3cret\na",
        "STATED": "s3cret-b",
        "SIGNING_KEY": "s3cret-c",
    }
    (call,) = engine.take("run")
    log = project.read(".shipway/main/work.log")
    assert f"--user={os.getuid()}:{os.getgid()}" in call and "--env=NAMED_ONE" in log
    assert "s3cret" not in log + " ".join(call)

    project.run("build", **secrets, UNNAMED="new")
    assert project.statuses() == {IMAGE: "cached", "work": "cached"}
    project.run("build", **secrets | {"NAMED_ONE": "other"})
    assert project.statuses()["work"] == "passed" and len(engine.take("pull")) == 1


def test_an_image_is_built_only_when_its_content_changed(project, docker):
    dockerfile = "FROM scratch\nARG WHO\nENV OWNER=$WHO\nCOPY setup.sh /\n"
    project.write({"ci/Dockerfile": dockerfile, "ci/setup.sh": "one"})
    container = 'dockerfile = "ci/Dockerfile", build-args.WHO = "{uid}"'
    one_step(project, "echo $OWNER > {output}/owner", container, "inputs = []")
    assert "Leave out --offline" in project.run("build", "--offline", code=1).text
    project.run("build")
    assert project.read(".shipway/main/outputs/work/owner") == f"{os.getuid()}\n" and len(docker.take("build")) == 1

    project.write({"elsewhere.txt": "new"}).run("build")
    assert project.statuses() == {IMAGE: "cached", "work": "cached"} and not docker.take("build")
    project.write({"ci/setup.sh": "two"}).run("build")
    assert project.statuses() == {IMAGE: "passed", "work": "passed"} and len(docker.take("build")) == 1
    assert "because its image changed" in project.read(".shipway/main/work.log")


@pytest.mark.parametrize(
    ("kind", "setup"),
    [*(("docker", each) for each in ("rootless", "remapped", "desktop", "wsl")), ("podman", "rootless")],
)
def test_a_command_may_write_the_callers_files(project, tmp_path, monkeypatch, kind, setup):
    Double(tmp_path / "engine", monkeypatch, kind).set(setup=setup, caller="1000:100")
    monkeypatch.setattr("shipway.containers.inside.caller", lambda: (1000, 100))
    one_step(project, "echo made > {output}/made").run("build")
    assert project.read(".shipway/main/outputs/work/made") == "made\n"


@pytest.mark.parametrize(("kind", "buildx"), [("docker", True), ("docker", False), ("podman", False)])
def test_a_build_that_gives_the_same_image_reruns_nothing(project, tmp_path, monkeypatch, kind, buildx):
    Double(tmp_path / "engine", monkeypatch, kind).set(buildx=buildx)
    monkeypatch.setenv("BUILDX_BUILDER", "in-a-container")
    project.write({"ci/Dockerfile": 'FROM scratch\nSHELL ["bash", "-c"]\n'})
    one_step(project, "true", 'dockerfile = "ci/Dockerfile"', "inputs = []").run("build")
    project.write({"ci/not-copied.txt": "new"}).run("build")
    assert project.statuses() == {IMAGE: "passed", "work": "cached"}


def test_the_images_headers_count_through_the_image_and_not_through_the_host(project, docker, tmp_path):
    header = tmp_path / "of-the-image/sdk.h"
    header.parent.mkdir()
    header.write_text("#define VALUE 1\n")
    compiled(project, include=str(header)).write({"ci/Dockerfile": "FROM scratch\n"})
    project.settings('targets.main = { container.dockerfile = "ci/Dockerfile", inputs = ["."] }')
    assert shown(project) == "1" and docker.take("run")

    header.write_text("#define VALUE 2\n")
    assert shown(project) == "1"
    assert project.statuses() == {IMAGE: "cached"} | CACHED and not docker.take("run")
    project.write({"ci/Dockerfile": "FROM scratch\nENV NEW=1\n"})
    assert shown(project) == "2"


def test_python_is_the_images_own(project, docker, tmp_path):
    own = program(tmp_path / "image/python", 'echo "own $*" > "$2"')
    program(tmp_path / f"image/python{RUNNING_PYTHON}", f"echo {own}")
    docker.set(registry={PINNED: [f"PATH={own.parent}:{os.defpath}"]})
    project.settings(f"""
        targets.main = {{ presets = [], container.image = "{PINNED}" }}
        steps.work.run = ["python", "script.py", "{{output}}/said"]
        steps.work.inputs = []
    """)
    project.run("build")
    assert project.read(".shipway/main/outputs/work/said").startswith("own script.py")
    assert not any(sys.executable in word for call in docker.take("run") for word in call)
    project.run("build")
    assert not docker.take("run")


def test_a_library_of_the_host_is_not_bundled_for_one_of_the_image(project, docker, tmp_path):
    leaf = gcc(tmp_path / "of-the-image/libleaf.so", LEAF)
    lists = """
        cmake_minimum_required(VERSION 3.25)
        project(demo VERSION 1 LANGUAGES NONE)
        install(FILES libcore.so DESTINATION lib)
    """
    gcc(
        project.root / "libcore.so",
        "int leaf(void); int core(void) { return leaf(); }",
        leaf,
        f"-Wl,-rpath,{leaf.parent}",
    )
    project.write({"CMakeLists.txt": lists}).settings(f"""
        packages.c.kind = "archive"
        targets.main = {{ packages = "c", container.image = "{PINNED}" }}
    """)
    assert f"{leaf} would be bundled from this host" in project.run("package", code=1).text
    assert not list(project.root.glob(".shipway/main/artifacts/*/*"))


def test_the_licence_of_a_hosts_library_is_not_taken_for_one_of_the_image(project, docker, tmp_path):
    leaf = tmp_path / "of-the-image/libleaf.a"
    output("ar", "rc", leaf, gcc(leaf.with_suffix(".o"), LEAF, "-c", "-fPIC"))
    (leaf.parent / "LICENSE").write_text("The terms of the host's copy")
    lists = f"""
        cmake_minimum_required(VERSION 3.25)
        project(demo VERSION 1 LANGUAGES C)
        add_library(core SHARED core.c)
        target_link_libraries(core PRIVATE {leaf})
        install(TARGETS core)
    """
    project.write({"CMakeLists.txt": lists, "core.c": "int leaf(void); int core(void) { return leaf(); }"})
    project.write({"vendor/terms.txt": "The terms of the image's copy"}).settings(f"""
        packages.c.kind = "archive"
        targets.main = {{ packages = "c", container.image = "{PINNED}" }}
    """)

    def licence_files():
        [part] = project.report()["artifacts"][0]["parts"]
        return part.get("license_files", [])

    said = project.run("package").text
    assert licence_files() == [] and "license" in said
    project.run("package", "--set", 'packages.c.licenses={ "libleaf.a" = "vendor/terms.txt" }')
    assert licence_files() == ["libleaf/terms.txt"]


def test_gpus_enter_only_when_asked_for_and_present(project, docker):
    def gets_gpus(asked, answer):
        program(docker.home / "bin/nvidia-smi", answer)
        one_step(project, "true", f'image = "{PINNED}", gpus = {asked}').run("build")
        return "--gpus=all" in docker.take("run")[0]

    assert not gets_gpus("false", "echo A GPU, 580.1")
    assert not gets_gpus("true", "echo No devices were found; exit 6")
    assert "no NVIDIA GPU" in project.steps()[IMAGE]["reason"]
    assert gets_gpus("true", "echo A GPU, 580.1")


def test_a_tag_is_told_how_to_be_pinned_and_refused_when_strict(project, docker):
    docker.set(registry={"builder:1": []})
    one_step(project, "true", 'image = "builder:1"')
    advice = f"To pin it, write builder@sha256:{'d' * 64}."
    assert advice in project.run("fetch").text and advice in project.run("fetch", "--strict", code=1).text


@pytest.mark.parametrize(
    ("state", "options", "message"),
    [
        ({"stopped": True}, [], "docker is installed, but its engine does not answer (docker: Cannot connect"),
        ({"registry": {}}, [], "with its registry's host, and `docker login`."),
        ({}, ["--offline"], f"docker does not have the image {PINNED}"),
        ({"architecture": "s390x"}, [], "The image is for s390x"),
        ({"setup": "windows"}, [], "docker is set to run Windows containers"),
        ({"refuses": True}, [], "docker could not run sh in a container"),
    ],
)
def test_a_failure_names_what_is_missing(project, docker, state, options, message):
    docker.set(**state)
    assert message in one_step(project, "true").run("build", *options, code=1).text


STUBBORN = "trap '' TERM INT; echo $$ > pid; exec sleep 600"


def has_ended(project):
    status = Path(f"/proc/{project.read('pid').strip()}/stat")
    try:
        return status.read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_timeout_removes_the_container(project, docker):
    one_step(project, STUBBORN, more="timeout = 2")
    assert "sh ran past the step's time limit" in project.run("build", code=1).text
    assert docker.take("rm") and not docker.running


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_container_ends_with_shipway(project, docker, name):
    with running(one_step(project, STUBBORN), "build") as shipway:
        wait_for(lambda: (project.root / "pid").exists() and project.read("pid"))
        shipway.send_signal(getattr(signal, name))
        wait_for(lambda: has_ended(project) and not docker.running)
        assert shipway.wait() != 0


def test_java_keeps_its_downloads_in_the_home_that_lasts(project, docker):
    need("javac")
    program(project.root / "gradlew", 'exec "$JAVA_HOME/bin/java" -XshowSettings:properties -version')
    project.write({"build.gradle": ""}).settings(f"""
        packages.java.kind = "jar"
        targets.main = {{ packages = "java", container.image = "{PINNED}" }}
    """)
    project.run("package", code=1)
    assert f"user.home = {project.root}/.shipway/main/home\n" in project.read(".shipway/main/package.java.log")
