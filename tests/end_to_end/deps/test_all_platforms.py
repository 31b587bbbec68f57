"""`lock` pins every platform from one host."""

import tomllib

import pytest

from shipway.project.platforms import PLATFORMS, host_platform
from support.sources import conda_channel, conda_package, python_index, use_index, wheel

TAGS = {
    "linux-x64": "manylinux_2_17_x86_64",
    "linux-aarch64": "manylinux2014_aarch64",
    "macos-arm64": "macosx_11_0_arm64",
    "windows-x64": "win_amd64",
}


@pytest.fixture
def publish(project, server, monkeypatch):
    """Sets the versions that the registries have."""
    use_index(monkeypatch, server.url("/simple"))
    line = 'targets.{0} = {{ platform = "{0}", presets = "main", static = true, defines.CMAKE_SYSTEM_NAME = "{1}" }}'
    targets = "\n".join(line.format(name, PLATFORMS[name].system) for name in TAGS)
    targets = targets.replace(" }", ', deps = ["tool", "sdk"] }')
    project.settings(f"""
        deps.tool = {{ conda = "tool", channels = "{server.url("/channel")}", host = true }}
        deps.sdk.pypi = "sdk"
        steps.check = {{ run = ["python", "-c", "import helper"], requirements = ["helper"] }}
        {targets}
    """)

    def publish(*versions):
        subdirs = [PLATFORMS[name].conda for name in TAGS]
        packages = [conda_package("tool", version, subdir, {"t": subdir}) for version in versions for subdir in subdirs]
        wheels = [wheel("sdk", version, f"py3-none-{tag}") for version in versions for tag in TAGS.values()]
        wheels += [wheel("helper", version, requires=["winonly; os_name == 'nt'"]) for version in versions]
        server.routes |= conda_channel(packages) | python_index([*wheels, wheel("winonly", "1.0")])

    return publish


def pins(project):
    return {
        (pin["name"], pin["platform"]): [file["name"] for file in pin["files"]]
        for pin in tomllib.loads(project.read("shipway.lock"))["pin"]
    }


def test_every_platform_is_pinned_and_another_host_finds_the_lock_current(project, publish, monkeypatch):
    publish("1.0")
    project.run("lock")
    assert pins(project) == {
        ("check:run", "any"): ["helper-1.0-py3-none-any.whl", "winonly-1.0-py3-none-any.whl"],
        **{("sdk", name): [f"sdk-1.0-py3-none-{tag}.whl"] for name, tag in TAGS.items()},
        **{("tool", name): [f"{PLATFORMS[name].conda}/tool-1.0-0.tar.bz2"] for name in TAGS},
    }
    assert "127.0.0.1" not in project.read("shipway.lock")
    for name in TAGS:
        monkeypatch.setattr("shipway.plan.workspace.host_platform", lambda name=name: PLATFORMS[name])
        assert "is up to date" in project.run("lock", "--strict", "--offline").out


def test_an_update_moves_one_name_on_every_platform_and_nothing_else(project, publish):
    publish("1.0")
    project.run("lock")
    publish("1.0", "1.1")
    project.run("test", "--strict", "--target", host_platform().name)
    assert "1.1" not in str(pins(project))
    for name in ("tool", "sdk"):
        moves = [f"{name} ({platform}): {name} 1.0 -> 1.1" for platform in sorted(TAGS)]
        assert project.run("lock", "--update", name).out.splitlines()[:-1] == moves
    assert project.run("lock", "--update", "check").out.splitlines()[:-1] == ["check:run: helper 1.0 -> 1.1"]
