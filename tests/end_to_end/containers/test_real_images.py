"""Images made from scratch out of this machine's own files, so that no registry is needed."""

import os
import subprocess
import sys
import uuid

import pytest

from shipway.containers.building import Build
from shipway.containers.engines import BUILDERS, find_engine, inspect
from shipway.engine.job import Job
from shipway.engine.jobserver import JobServer
from shipway.engine.sources import Sources
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError
from shipway.output.display import Display
from shipway.system.environment import Exports
from shipway.system.hashes import Hashes
from support.binaries import output
from support.builds import CACHED
from support.containers import Double, own_storage, small_root
from support.project import need

CHECK = """
    set -e
    read flavour < /flavour
    test "$flavour" = image
    test ! -e "$OUTSIDE"
    test "$NAMED" = entered && test -z "$UNNAMED"
    read weights < "$TINY_ROOT/weights"
    test "$weights" = original
    if (echo changed > "$TINY_ROOT/weights"); then exit 1; fi
    echo made > "$HOME/made"
"""


@pytest.fixture
def contained(project, tmp_path):
    """Its one test passes only in the image, with the right mounts and variables."""
    need("ldd")
    (small_root(project.root / "ci/root") / "flavour").write_text("image\n")
    (tmp_path / "outside").touch()
    lists = """
        cmake_minimum_required(VERSION 3.25)
        project(demo LANGUAGES NONE)
        add_custom_target(copied ALL COMMAND ${CMAKE_COMMAND} -E copy /flavour copied)
        enable_testing()
        add_test(NAME inside COMMAND sh ${PROJECT_SOURCE_DIR}/check.sh)
    """
    dockerfile = f"FROM scratch\nLABEL test={uuid.uuid4().hex}\nCOPY root /\n"
    return project.write({"CMakeLists.txt": lists, "check.sh": CHECK, "ci/Dockerfile": dockerfile}).settings(f"""
        steps.tiny = {{ model = true, run = ["sh", "-c", "echo original > {{output}}/weights"] }}
        [targets.main]
        env.OUTSIDE = "{tmp_path / "outside"}"
        container = {{ dockerfile = "ci/Dockerfile", pass-env = "NAMED" }}
    """)


def check_a_whole_run(project):
    project.run("test", NAMED="entered", UNNAMED="left")
    assert project.steps()["test:native"]["tests"]["passed"] == 1
    assert project.read("build/main/copied") == "image\n"
    assert (project.root / ".shipway/main/home/made").stat().st_uid == os.getuid()
    project.run("test", NAMED="entered")
    assert project.statuses() == dict.fromkeys([*CACHED, "tiny"], "passed") | {"fetch:.image": "cached"}
    assert set(project.report()["unobserved"].values()) == {"it runs in a container"}


@pytest.mark.beyond_ci
@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_a_target_runs_in_a_real_container(contained, tmp_path, monkeypatch, kind):
    if os.environ.get("TEST_CONTAINER_ENGINE") != kind:
        pytest.skip(f"uses this machine's {kind}, if TEST_CONTAINER_ENGINE names that")
    own_storage(tmp_path / "storage", monkeypatch)
    monkeypatch.setenv("SHIPWAY_CONTAINER_ENGINE", kind)
    try:
        engine = find_engine(os.environ, tmp_path)
    except ShipwayError as error:
        pytest.skip(str(error))
    tag = Build(dockerfile=contained.root / "ci/Dockerfile", context=contained.root / "ci").tag(engine, Hashes())
    try:
        contained.run("fetch")
        plain = subprocess.run([kind, "run", "--rm", "--init", tag, "sh", "-c", ":"], capture_output=True, text=True)
        if plain.returncode:
            pytest.skip(f"{kind} runs no container here: {plain.stderr.strip()}")
        check_a_whole_run(contained)
    finally:
        subprocess.run([kind, "rmi", tag], capture_output=True)


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    need("buildah")
    own_storage(tmp_path / "storage", monkeypatch)
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    if (answer := subprocess.run(["buildah", "from", "scratch"], capture_output=True, text=True)).returncode:
        pytest.skip(f"buildah makes no container here: {answer.stderr.strip()}")
    return answer.stdout.strip()


@pytest.mark.beyond_ci
def test_a_target_runs_in_buildahs_chroot_behind_the_double(contained, buildah, tmp_path, monkeypatch):
    output("buildah", "copy", buildah, contained.root / "ci/root", "/")
    if (
        plain := subprocess.run(["buildah", "run", buildah, "sh", "-c", ":"], capture_output=True, text=True)
    ).returncode:
        pytest.skip(f"buildah runs nothing here: {plain.stderr.strip()}")
    Double(tmp_path / "engine", monkeypatch).set(buildah=buildah)
    contained.write({"ci/Dockerfile": "FROM scratch\n"})
    check_a_whole_run(contained)


@pytest.mark.beyond_ci
def test_buildah_builds_an_image_that_is_then_found_by_its_content(project, buildah, tmp_path):
    root, hashes = project.root, Hashes()
    project.write({"Dockerfile": "FROM scratch\nARG WHO\nENV OWNER=$WHO\nCOPY CMakeLists.txt /\n"})
    job = Job(
        roots=None,
        inputs=None,
        tools=Exports(),
        secrets=(),
        step=Step(id=StepId("fetch", "image"), role="fetch", action=print),
        folder=tmp_path,
        environment=os.environ | {"SHIPWAY_CONTAINER_ENGINE": "buildah"},
        values={},
        before={},
        hashes=hashes,
        sources=Sources(root, (), (), hashes),
        display=Display(sys.stdout, root, verbose=True),
        forced=False,
        jobserver=JobServer(1),
    )
    engine = find_engine(job.environment, root, BUILDERS)
    build = Build(dockerfile=root / "Dockerfile", context=root, arguments={"WHO": "a b"})
    tag = build.tag(engine, hashes)
    assert inspect(job, engine, tag) is None
    image = build.run(job, engine, tag)
    job.close()
    assert image.environment["OWNER"] == "a b" and inspect(job, engine, build.tag(engine, hashes)) == image
    project.write({"CMakeLists.txt": "other"})
    assert inspect(job, engine, build.tag(engine, hashes)) is None
