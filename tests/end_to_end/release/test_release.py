"""`release` and `verify`: the folder, the gate, gathering, and publishing again."""

import hashlib
import json
import os

import pytest

from support.project import REPOSITORY, Project
from support.releasing import manifest, releasable, snapshot

MAIN, OTHER = "demo-1.2.3-main.zip", "demo-1.2.3-other.zip"
FOREIGN = "targets.mac = { extends = 'main', platform = 'macos-x64', defines.CMAKE_SYSTEM_NAME = 'Darwin' }\n"


@pytest.fixture
def demo(project):
    return releasable(project)


@pytest.fixture
def share(tmp_path):
    return tmp_path / "share/1.2.3"


def blockers(run):
    return [line[4:] for line in run.text.splitlines() if line.startswith("  - ")]


def test_a_release_fills_dist_and_sends_nothing(demo, share):
    out = demo.run("release").out
    assert out.index("main: will be built") < out.index("To download: 0 B.") < out.index("configure: passed")
    assert "is ready to publish. Nothing has left this machine." in out and not share.parent.exists()
    found = manifest(demo)
    assert (found["format"], found["version"], found["commit"]) == (1, "1.2.3", demo.git("rev-parse", "HEAD"))
    for item, line in zip(found["artifacts"], demo.read("dist/SHA256SUMS").splitlines(), strict=True):
        digest = hashlib.sha256((demo.root / "dist" / item["path"]).read_bytes()).hexdigest()
        assert (line, item["sha256"], item["tested"]) == (f"{digest}  {item['path']}", digest, True)
        assert {each["step"] for each in item["evidence"]} == {"test:native", "use"}
    assert [(item["path"], item["target"]) for item in found["artifacts"]] == [(MAIN, "main"), (OTHER, "other")]
    assert {item["path"] for item in found["records"]} == {
        "sbom.cdx.json",
        "provenance.intoto.json",
        "RELEASE_NOTES.md",
    }
    assert demo.git("status", "--porcelain") == ""
    assert "verified, 2 artifacts" in demo.run("verify", "dist").out


def test_a_release_trusts_no_earlier_build(demo):
    demo.run("test")
    demo.run("release", "--target", "main")
    assert "cached" not in demo.statuses().values()


def test_publishing_again_sends_the_same_folder_and_only_the_difference(demo, share):
    demo.run("release", "--publish")
    sent = snapshot(share)
    assert sent == {name: content for name, content in snapshot(demo.root / "dist").items() if name != ".gitignore"}
    (share / OTHER).unlink()
    out = demo.run("release", "--publish", "--dry-run").out
    assert f"{MAIN}: already there" in out and f"{OTHER}: would upload" in out and not (share / OTHER).exists()
    out = demo.run("release", "--publish").out
    assert "configure" not in out and out.count("uploaded") == 1
    assert snapshot(share) == sent


def test_another_file_under_the_name_stops_everything_unless_it_may_be_overwritten(demo, share):
    Project(share).write({OTHER: "someone else's"})
    assert f"another {OTHER} is there already" in demo.run("release", "--publish", code=1).err
    assert os.listdir(share) == [OTHER]  # noqa: PTH208
    demo.run("release", "--publish", "--overwrite")
    assert (share / OTHER).read_bytes() == (demo.root / "dist" / OTHER).read_bytes()


def test_publishing_a_finished_folder_runs_no_project_code_and_takes_invokes_dry_flag(demo, share):
    demo.run("release")
    demo.write({"CMakeLists.txt": "nonsense(", "use.py": "raise", "tasks.py": "from shipway.tasks import namespace"})
    assert "would upload" in demo.spawn("invoke", "release", "--publish", "--from", "dist", "--dry").out
    assert not share.exists()
    demo.spawn("invoke", "release", "--publish", "--from", "dist")
    assert (share / MAIN).is_file()


def test_the_gate_lists_every_problem_at_once(project, share, tmp_path):
    more = FOREIGN + (
        "targets.phone = { extends = 'main', deps = 'sdk' }\n"
        "targets.twin = { extends = 'main', packages = 'twin', deps = 'local', defines.X = 1 }\n"
        "packages.twin = { kind = 'archive', name = 'demo-{version}-main', format = 'zip', has-tests = false, "
        "files = { 'use.py' = '.' } }\n"
        "deps.sdk = { system = 'sdk.h', hint = 'Ask the vendor.' }\ndeps.local.url = 'file:///nowhere.tgz'\n"
        "publish.small = { kind = 'directory', path = '../small', max-size = 10, targets = 'other' }\n"
    )
    releasable(project, more).write({"data.txt": "edited"})
    (tmp_path / "local").mkdir()
    run = project.run("release", SHIPWAY_DEP_LOCAL=tmp_path / "local")
    assert "phone: cannot be built here. sdk was not found" in run.out
    assert "mac: will be built; cannot run test:native" in run.out
    for problem in (
        "The target phone is missing",
        "demo-1.2.3-mac.zip of mac is not tested",
        "came from a dirty tree",
        "twin has a local override of local",
        f"Two artifacts are named {MAIN}, from main and from twin",
        f"small: {OTHER} is",
    ):
        assert any(problem in line for line in blockers(run)), problem
    assert blockers(project.run("release", "--publish", "--from", "dist", code=1)) == blockers(run)
    project.run("release", "--strict", "--from", "dist", code=1)
    assert not share.exists()


def test_waivers_let_it_pass_and_are_recorded(project, share):
    releasable(project, FOREIGN + "targets.phone = { extends = 'main', deps = 'sdk' }\ndeps.sdk.system = 'sdk.h'\n")
    assert len(blockers(project.run("release", "--publish", "--allow-untested", "other", code=1))) == 2
    project.run("release", "--publish", "--allow-partial", "--allow-untested", "mac")
    assert json.loads((share / "manifest.json").read_text())["waivers"] == [
        "--allow-partial: The target phone is missing",
        "--allow-untested mac: demo-1.2.3-mac.zip of mac is not tested",
    ]


def test_a_failure_is_never_waived_and_leaves_the_last_release_whole(demo, share):
    demo.write({"dist/notes.txt": "mine", ".gitignore": "dist"}).commit()
    demo.run("release", "--version", "1.0.0rc1")
    before = snapshot(demo.root / "dist")
    waivers = ["--allow-partial", "--allow-untested", "main", "--allow-untested", "other"]
    assert "No option covers a failure" in demo.run("release", "--publish", *waivers, BROKEN=1, code=1).out
    assert snapshot(demo.root / "dist") == before and not share.exists()
    demo.run("release")
    assert {name for name in snapshot(demo.root / "dist") if name.endswith((".zip", ".txt"))} == {
        MAIN,
        OTHER,
        "notes.txt",
    }


def test_a_file_of_the_users_under_an_artifacts_name_is_not_replaced(demo):
    demo.write({f"dist/{MAIN}": "mine"})
    assert "Shipway did not write it" in demo.run("release", code=1).err
    assert snapshot(demo.root / "dist") == {MAIN: b"mine"}


def test_a_release_that_was_killed_between_its_two_renames_gets_its_folder_back(demo):
    demo.run("release")
    before = snapshot(demo.root / "dist")
    (demo.root / "dist").rename(demo.root / ".shipway/.dist.last")
    demo.run("release", BROKEN=1, code=1)
    assert snapshot(demo.root / "dist") == before


def test_an_edit_after_the_release_stops_its_publishing(demo, share):
    demo.run("release")
    assert "dirty" in demo.write({"data.txt": "edited"}).run("release", "--publish", code=1).out
    assert not share.exists()


def built_elsewhere(demo, folder, target, *options, **variables):
    demo.git("clone", ".", machine := folder.parent / f"machine-{folder.name}-{target}")
    Project(machine).run("test", "--target", target, "--bundle", folder, *options, code=None, **variables)


def test_what_other_machines_built_is_gathered(demo, tmp_path, share):
    built_elsewhere(demo, tmp_path / "parts", "main")
    assert blockers(demo.run("release", "--from", tmp_path / "parts"))[0].startswith("The target other is missing")
    built_elsewhere(demo, tmp_path / "parts", "other")
    assert "configure" not in demo.run("release", "--from", tmp_path / "parts", "--publish").out
    assert {MAIN, OTHER} <= set(snapshot(share))

    (tmp_path / "parts/other/artifacts/data" / OTHER).write_bytes(b"swapped")
    assert "is not the file that was built and tested" in demo.run("release", "--from", tmp_path / "parts", code=1).err


def test_mixed_versions_and_commits_are_refused(demo, tmp_path):
    built_elsewhere(demo, tmp_path / "parts", "main")
    demo.commit()
    built_elsewhere(demo, tmp_path / "parts", "other", "--version", "2.0.0")
    said = "\n".join(blockers(demo.run("release", "--from", tmp_path / "parts", "--publish", code=1)))
    assert "other has the version 2.0.0, and the release 1.2.3" in said and "other is of the commit" in said


def test_a_filtered_test_is_no_evidence(demo):
    assert any("is not tested" in line for line in blockers(demo.run("release", GTEST_FILTER="Some.*")))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (MAIN, lambda content: content + b"x", f"{MAIN} has the SHA-256"),
        ("sbom.cdx.json", lambda content: b"{}", "sbom.cdx.json has the SHA-256"),
        ("SHA256SUMS", lambda content: content[1:], "SHA256SUMS does not agree"),
        ("manifest.json", lambda content: content.replace(b'"passed"', b'"not-run"'), "evidence does not bear out"),
        ("manifest.json", lambda content: content.replace(b'"1.2.3"', b'"1.2.4"'), "1.2.4"),
    ],
)
def test_verify_and_publish_refuse_a_changed_folder(demo, share, name, change, message):
    demo.run("release", "--target", "main")
    demo.write({f"dist/{name}": change((demo.root / "dist" / name).read_bytes())})
    assert message in demo.run("verify", "dist", code=1).out
    assert message in demo.run("release", "--publish", "--from", "dist", "--target", "main", code=1).out
    assert not share.parent.exists()


def test_format_1_keeps_opening(demo):
    stored = REPOSITORY / "tests/formats"
    assert "verified, 1 artifacts" in demo.run("verify", stored / "release-1").out
    [problem] = blockers(demo.run("release", "--from", stored / "report-1", "--target", "main"))
    assert problem.startswith("main was not built in a clean copy") and manifest(demo)["artifacts"][0]["tested"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "Upgrade Shipway"), ('{"format": 1, "na', "is damaged"), ("[]", "is damaged")],
)
def test_an_unreadable_manifest_is_explained(demo, text, message):
    assert message in demo.write({"x/manifest.json": text}).run("verify", "x", code=2).err


def test_a_checkout_that_git_cannot_read_is_not_taken_for_a_clean_one(demo):
    assert "git cannot read" in demo.write({".git/HEAD": "damaged"}).run("release", code=2).err


def test_a_target_that_is_added_later_extends_the_records(demo, share, tmp_path):
    demo.run("release", "--target", "main", "--publish")
    assert json.loads((share / "manifest.json").read_text())["absent"] == {"other": "It was not chosen with --target."}
    demo.git("clone", ".", tmp_path / "another machine")
    Project(tmp_path / "another machine").run("release", "--target", "other", "--publish")
    joint = snapshot(share)
    assert (
        "verified, 2 artifacts" in demo.run("verify", share).out and json.loads(joint["manifest.json"])["absent"] == {}
    )
    for record in ("SHA256SUMS", "sbom.cdx.json", "provenance.intoto.json"):
        assert MAIN.encode() in joint[record] and OTHER.encode() in joint[record]
    for again in (["--target", "main"], []):
        assert "uploaded" not in demo.run("release", *again, "--publish").out and snapshot(share) == joint


def test_a_target_of_another_commit_does_not_join_a_release(demo, share):
    demo.run("release", "--target", "main", "--publish")
    before = snapshot(share)
    demo.commit()
    assert "is there already" in demo.run("release", "--target", "other", "--publish", code=1).err
    assert snapshot(share) == before


def test_the_records_of_a_gathered_release_are_those_of_its_commit(demo, tmp_path):
    demo.write({"CHANGELOG.md": "## 1.2.3\n\nCommitted.\n"}).commit()
    demo.run("test", "--target", "main", "--bundle", tmp_path / "out")
    demo.write({"CHANGELOG.md": "## 1.2.3\n\nEdited.\n"}).run("release", "--target", "main", "--from", tmp_path / "out")
    assert demo.read("dist/RELEASE_NOTES.md") == "# demo 1.2.3\n\nCommitted.\n"
