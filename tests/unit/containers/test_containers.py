"""A target's container: its settings, its plan, the engine's command line and the content of a build."""

import csv
import json
from pathlib import Path

import pytest

from shipway.containers.building import Build
from shipway.containers.commands import Mount, run_options, split_variables
from shipway.containers.engines import Engine, find_engine
from shipway.errors import ShipwayError
from shipway.system.hashes import Hashes
from support.project import Project

DOCKER, PODMAN = Engine("docker", "docker"), Engine("podman", "podman")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{}", "container does not say what to run in. Add image or dockerfile."),
        ('{ image = "a", dockerfile = "b" }', "container has both image and dockerfile"),
        ('{ image = "--privileged" }', 'container.image cannot be "--privileged"'),
        ('{ image = "a@sha256:12" }', "64 digits"),
        ('{ image = "a", context = "." }', "container.context has no effect without dockerfile"),
        ('{ image = "a", pass-env = "KEY=secret" }', "container.pass-env must be the name of"),
        ('{ image = "a", python-images = { cp312 = "b" } }', 'container.python-images has "cp312"'),
    ],
)
def test_a_mistake_in_the_settings_is_named(project, table, message):
    project.settings(f"targets.main.container = {table}")
    assert message in project.run("plan", code=2).err


def planned(project, host="linux-x64"):
    return json.loads(project.run("plan", "--json", "--host", host).out)["targets"][0]


def test_the_plan_shows_each_steps_image(project):
    project.write({"python/pyproject.toml": '[project]\nname = "demo"\nversion = "1"\n'}).settings("""
        packages.python = { kind = "wheel", path = "python", pythons = ["3.12", "3.13"] }
        [targets.main]
        packages = "python"
        container = { dockerfile = "Dockerfile", python-images = { "3.13" = "new:1" } }
    """)
    steps = {step["name"]: step for step in planned(project)["steps"]}
    for name in ("configure", "build", "test:native", "package:python:3.12", "test:python:3.12", "fetch:python3.12"):
        assert steps[name]["container"] == "the image of Dockerfile" and "fetch:.image" in steps[name]["needs"]
    for name in ("package:python:3.13", "test:python:3.13", "fetch:python3.13"):
        assert steps[name]["container"] == "new:1" and "fetch:.image:3.13" in steps[name]["needs"]
    assert steps["audit:python:3.13"]["container"] is None
    assert steps["configure"]["needs"] == ["fetch:.image"]
    assert "in a container: new:1" in project.run("plan", "--host", "linux-x64").out


def test_what_cannot_work_inside_is_told_when_planning(project):
    project.settings('targets.main.container.image = "a:1"')
    assert "Run it on a Linux host" in planned(project, "macos-arm64")["problem"]
    project.settings('targets.main = { container.image = "a:1", platform = "linux-aarch64" }')
    assert "Shipway's cross toolchain does not work" in planned(project)["problem"]


def test_without_an_engine_each_is_named(tmp_path):
    with pytest.raises(ShipwayError, match=r"docker is not on PATH; podman is not on PATH\. Install or start"):
        find_engine({"PATH": str(tmp_path)}, tmp_path)
    with pytest.raises(ShipwayError, match="is buildah, which cannot do this"):
        find_engine({"PATH": str(tmp_path), "SHIPWAY_CONTAINER_ENGINE": "buildah"}, tmp_path)


@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        (DOCKER, ["--gpus=all", "--user=1000:100"]),
        (Engine("docker", "docker", rootless=True), ["--gpus=all", "--user=0:0"]),
        (Engine("docker", "docker", remaps_users=True), ["--userns=host", "--gpus=all", "--user=1000:100"]),
        (PODMAN, ["--device=nvidia.com/gpu=all", "--user=1000:100"]),
        (
            Engine("podman", "podman", rootless=True),
            ["--userns=keep-id", "--device=nvidia.com/gpu=all", "--user=1000:100"],
        ),
    ],
)
def test_each_engine_is_given_the_caller_and_the_gpus_in_its_own_way(engine, expected):
    options = run_options(engine, (1000, 100), gpus=True, mounts=())
    assert [word for word in options if "user" in word or "gpu" in word] == expected


def test_a_mount_takes_any_path_but_none_of_the_systems_own():
    path = Path('/home/a, "b":c')
    assert next(csv.reader([Mount(path).option])) == ["type=bind", f"source={path}", f"target={path}", "readonly=true"]
    with pytest.raises(ShipwayError, match="would hide the image's own"):
        run_options(DOCKER, (0, 0), gpus=False, mounts=[Mount(Path("/usr"))])


def test_the_containers_variables_do_not_steer_the_client():
    variables = {"PATH": "/inside", "DOCKER_HOST": "other", "https_proxy": "same", "KEY": "two\nlines"}
    direct, file = split_variables(variables, {"PATH": "/outside", "https_proxy": "same"})
    assert (direct, file) == ({"https_proxy": "same", "KEY": "two\nlines"}, "PATH=/inside\nDOCKER_HOST=other\n")


@pytest.mark.parametrize(
    ("engine", "lists", "counted"),
    [
        (DOCKER, {}, ["a.md", "keep.md", "sub/b.md"]),
        (DOCKER, {".dockerignore": "# notes\n*.md\n!keep.md\n"}, ["keep.md", "sub/b.md"]),
        (DOCKER, {".dockerignore": "!keep.md\n**/*.md\n"}, []),
        (DOCKER, {".dockerignore": "/sub/\n"}, ["a.md", "keep.md"]),
        (DOCKER, {".dockerignore": "*.md\n![k]eep.md\n"}, ["a.md", "keep.md", "sub/b.md"]),
        (DOCKER, {".containerignore": "sub\n"}, ["a.md", "keep.md", "sub/b.md"]),
        (PODMAN, {".containerignore": "sub\n"}, ["a.md", "keep.md"]),
        (DOCKER, {".dockerignore": "*.md\nsub", "Dockerfile.dockerignore": "sub"}, ["a.md", "keep.md"]),
    ],
)
def test_a_build_is_named_by_all_that_the_builder_may_read(tmp_path, engine, lists, counted):
    context = Project(tmp_path).write({"Dockerfile": "FROM scratch", **lists})
    build = Build(dockerfile=tmp_path / "Dockerfile", context=tmp_path, generated=[tmp_path / "build"])

    def counts(name):
        before = build.tag(engine, Hashes())
        context.write({name: "new"})
        return build.tag(engine, Hashes()) != before

    assert list(filter(counts, ["a.md", "keep.md", "sub/b.md", "build/made"])) == counted
    assert counts("Dockerfile")
