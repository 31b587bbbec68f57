"""A release is compared with the one before it, and its checksums can be signed."""

import json
import shutil

import pytest

from support.project import need
from support.released_library import CORE, releasable
from support.releasing import manifest

pytestmark = pytest.mark.usefixtures("warm_cache")

EXTRA = "int extra(void) { return 1; }\n"
SIGN = """
    import os, sys
    open(sys.argv[1] + ".sig", "w").write(os.environ["KEY"][::-1] + open(sys.argv[1]).read())
"""


@pytest.fixture
def published(tmp_path):
    def run(source=CORE + EXTRA, **options):
        shelf = f'publish.shelf = {{ kind = "directory", path = "{tmp_path}/shelf/{{version}}" }}\n'
        project = releasable(tmp_path / "a", files={"src/answer.c": source}, more=shelf, **options)
        assert "counts as the first" in project.run("release", "--publish").text
        return project

    return run


def bump(project, version, source, soname="1"):
    script = project.read("CMakeLists.txt").replace("1.0.0", version).replace("SOVERSION 1", f"SOVERSION {soname}")
    project.write({"CMakeLists.txt": script, "src/answer.c": source}).commit()
    return project


def test_a_dropped_symbol_blocks_a_minor_release_until_it_is_allowed(published, tmp_path):
    project = bump(published(), "1.1.0", CORE + "int added;")
    text = project.run("release", "--publish", code=1).text
    assert "drops extra, and keeps its soname" in text and "adds added" in text
    assert not (tmp_path / "shelf/1.1.0").exists()
    project.run("release", "--publish", "--from=dist", "--allow-break")
    waivers = json.loads((tmp_path / "shelf/1.1.0/manifest.json").read_text())["waivers"]
    assert [each.partition(":")[0] for each in waivers] == ["--allow-break"]


@pytest.mark.parametrize(("version", "soname"), [("2.0.0", "1"), ("1.1.0", "2")])
def test_a_new_major_version_or_soname_may_drop_it(published, version, soname):
    assert "Since 1.0.0:" in bump(published(), version, CORE, soname).run("release", "--publish").text


@pytest.mark.parametrize("platform", ["windows-x64", "macos-arm64"])
def test_other_formats_are_compared_alike(tmp_path, platform):
    options = {"files": {"src/answer.c": CORE + EXTRA}, "target": f'platform = "{platform}"'}
    project = releasable(tmp_path / "a", package="has-tests = false", **options)
    project.run("lock")
    project.commit()
    project.run("release")
    shutil.move(project.root / "dist", tmp_path / "before")
    assert "drops extra" in bump(project, "1.0.1", CORE).run("release", "--previous", tmp_path / "before").text


def test_abidiff_finds_a_changed_type(published):
    need("abidiff")
    source = CORE + "long first(%s number) { return number; }\n"
    project = bump(published(source % "int", target='env.CFLAGS = "-g"'), "1.0.1", source % "long")
    assert "changes a type of 'function long" in project.run("release", "--publish", code=1).text


def test_a_previous_release_without_an_inventory_is_said_to_be_so(published, tmp_path):
    project = published()
    earlier = json.loads((path := tmp_path / "shelf/1.0.0/manifest.json").read_text())
    for item in earlier["artifacts"]:
        del item["inventory"]
    path.write_text(json.dumps(earlier))
    assert "1.0.0 records nothing" in bump(project, "1.0.1", CORE).run("release", "--publish").text
    assert "which is not before" in project.run("release", "--from=dist", "--previous=dist", code=2).text


def test_the_checksums_are_signed_and_the_signature_is_a_record(tmp_path):
    signing = 'sign = ["python", "sign.py"]\ncredentials = ["KEY"]\n'
    project = releasable(tmp_path / "a", files={"sign.py": SIGN}, more=signing)
    project.run("release", KEY="hush-hush")
    assert project.read("dist/SHA256SUMS.sig") == "hsuh-hsuh" + project.read("dist/SHA256SUMS")
    assert "SHA256SUMS.sig" in [each["path"] for each in manifest(project)["records"]]
    project.write({"dist/SHA256SUMS.sig": "forged"}).run("verify", "dist", code=1)


def test_a_second_signature_of_the_same_checksums_does_not_stop_a_repeat(tmp_path):
    signing = 'sign = ["python", "sign.py"]\ncredentials = ["KEY"]\n'
    signing += f'publish.a = {{ kind = "directory", path = "{tmp_path}/a" }}\n'
    project = releasable(tmp_path / "project", files={"sign.py": SIGN}, more=signing)
    for key in ("first-key", "second-key"):
        project.run("release", "--publish", "--force", KEY=key)
    project.run("verify", tmp_path / "a")


def test_a_build_without_debug_data_is_said_to_have_its_types_uncompared(published):
    need("abidiff")
    project = bump(
        published(CORE),
        "1.0.1",
        CORE + "#include <string.h>\nvoid *copy(char **a, int n) { return memcpy(a[0], a[1], n); }",
    )
    assert "has no debug data" in project.run("release", "--publish").text


def test_a_command_that_signs_nothing_fails_the_release(tmp_path):
    project = releasable(tmp_path / "a", more='sign = ["python", "-c", "pass"]\n')
    assert "left no signature" in project.run("release", code=1).text
