"""What counts as a break between two manifests."""

import pytest

from shipway.formats.inventory import Inventory, Library
from shipway.formats.manifest import Item, Manifest
from shipway.formats.nuget_names import nuget_version
from shipway.formats.pom import maven_version
from shipway.release.comparing import compare


def release(version, *names, size=100, absent=None, **inventory):
    kinds = {"whl": "wheel", "nupkg": "nuget", "jar": "jar", "gz": "archive", "tgz": "npm"}
    items = tuple(
        Item(
            path=name,
            kind=kinds[name.rpartition(".")[2]],
            target="main",
            sha256="0" * 64,
            size=size,
            inventory=Inventory(**inventory),
        )
        for name in names
    )
    return Manifest(name="a", version=version, commit=None, targets=(), artifacts=items, absent=absent or {})


@pytest.mark.parametrize(
    ("version", "before", "now"),
    [
        ("1.1.0", "a-1.0.0-linux-x64.tar.gz", "a-1.1.0-linux-x64.tar.gz"),
        ("1.1.0rc1", "A.1.0.0.nupkg", "A.1.1.0-rc.1.nupkg"),
        ("1.1.0", "a-1.0.0-linux-x64.jar", "a-1.1.0-linux-x64.jar"),
        (
            "1.1.0",
            "a-1.0.0-cp312-abi3-manylinux_2_28_x86_64.whl",
            "a-1.1.0-cp312-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
        ),
    ],
)
def test_an_artifact_is_followed_through_its_versions(version, before, now):
    found = compare(release("1.0.0", before), release(version, now))
    assert (found.breaks, found.changes, len(found.pairs)) == ([], [], 1)


@pytest.mark.parametrize(
    "version", ["1.2", "1.2.1", "1.2.0rc1", "1.2.0.dev5", "1.2.0rc0.dev5", "1.2.0b2.dev1", "1.2.0.post1", "1.2+cu12"]
)
def test_each_ecosystems_spelling_of_a_version_is_followed(version):
    def spelled(version):
        semver = nuget_version(version).partition("+")[0]
        archives = (f"a-{version}-{machine}.tgz" for machine in ("arm64", "riscv64"))
        return release(version, f"A.{semver}.nupkg", f"a-{semver}.tgz", f"a-{maven_version(version)}.jar", *archives)

    for found in (compare(spelled("1.1.0"), spelled(version)), compare(spelled(version), spelled("1.3.0"))):
        assert (found.breaks, found.changes, len(found.pairs)) == ([], [], 5)


def test_a_vanished_artifact_breaks_unless_its_target_is_left_out():
    before = release("1.0", "a-1.0-cp310-cp310-win_amd64.whl")
    now = "a-1.1-cp311-cp311-win_amd64.whl"
    assert compare(before, release("1.1", now)).breaks == ["a-1.0-cp310-cp310-win_amd64.whl has no successor"]
    assert compare(before, release("1.1", now, absent={"main": "not here"})).breaks == []


@pytest.mark.parametrize(
    ("key", "low", "high"), [("glibc", "2.9", "2.17"), ("macos", "13.3", "14.0"), ("cpu", "x86-64-v2", "native")]
)
def test_only_a_raised_floor_breaks(key, low, high):
    first, second = (release("1.0", "a.jar", floors={key: floor}) for floor in (low, high))
    assert compare(first, second).breaks == [f"a.jar needs {key} {high}, where {low} was enough"]
    assert compare(second, first).breaks == []


def test_growth_and_new_files_are_shown_and_a_lost_library_breaks():
    library = Library(path="lib/liba.so.1", soname="liba.so.1", symbols=("a",))
    found = compare(release("1.0", "a.jar", libraries=(library,)), release("1.1", "a.jar", size=200, files=("b",)))
    assert found.breaks == ["a.jar no longer has liba.so.1"]
    assert found.changes == ["a.jar grew from 100 B to 200 B", "a.jar gains b"]
