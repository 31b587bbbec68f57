import contextlib
import json

import pytest

from shipway.errors import UsageError
from shipway.plan.options import Options
from shipway.plan.workspace import open_workspace
from support.project import Project
from support.releasing import releasable

WHEEL = '[packages.p]\nkind = "wheel"\npath = "python"\n'


def version(project):
    return json.loads(project.run("plan", "--json").out)["targets"][0]["version"]


def found(project, **options):
    with contextlib.chdir(project.root), open_workspace(Options(**options)) as workspace:
        return workspace.version, workspace.version_doubt


def test_without_anything_else_the_version_is_cmakes(project):
    assert version(project) == "1.2.3"


@pytest.mark.parametrize(("tag", "past"), [("v2.0.0", "2.0.1.dev1"), ("2.0.0rc1", "2.0.0rc2.dev1")])
def test_the_highest_tag_comes_before_cmake_and_a_later_commit_is_a_dev_version(project, tag, past):
    project.commit()
    for each in (tag, "v1.9.0", "nightly"):
        project.git("tag", each)
    assert version(project) == tag.lstrip("v")
    project.commit()
    assert version(project) == past


def test_a_bindings_static_version_comes_before_tags(project):
    project.settings(WHEEL).write({"python/pyproject.toml": '[project]\nversion = "3.1"'}).commit()
    project.git("tag", "v2.0.0")
    assert version(project) == "3.1"


def test_a_file_in_the_settings_comes_first(project):
    project.settings(f'version.file = "VERSION"\n{WHEEL}')
    project.write({"VERSION": "4.0.0-rc.1\n", "python/pyproject.toml": '[project]\nversion = "3.1"'})
    assert version(project) == "4.0.0rc1"


def test_a_missing_version_file_is_named(project):
    project.settings('version.file = "VERSION"')
    assert "The version file VERSION does not exist" in project.run("plan", code=2).err


def test_the_option_comes_before_all_else_and_is_normalised(project):
    project.settings('version.file = "missing"')
    assert found(project, version="v1.0.0-rc.1") == ("1.0.0rc1", None)
    with pytest.raises(UsageError, match="--version is 'next'"):
        found(project, version="next")


def test_the_version_can_be_in_the_ref_of_a_git_dep(project):
    project.settings('version.dep = "torch"\ndeps.torch = { git = "../torch", ref = "release/2.4" }')
    assert found(project) == ("2.4", None)
    assert "is main, which holds no version" in project.run("plan", "--set", "deps.torch.ref=main", code=2).err
    assert "not a git dep. Did you mean torch?" in project.run("plan", "--set", "version.dep=torc", code=2).err


def test_a_clone_that_may_lack_the_tag_is_doubted_only_where_tags_decide(project, tmp_path):
    project.commit()
    project.git("tag", "v2.0.0")
    project.commit()

    def clone(name, *options):
        project.git("clone", *options, project.root.as_uri(), tmp_path / name)
        return Project(tmp_path / name)

    shallow = clone("shallow", "--depth=1")
    for settings in ("", 'version.tag = "v(.*)"'):
        guess, doubt = found(shallow.settings(settings))
        assert guess == "1.2.3"
        assert "git fetch --tags --unshallow" in doubt
    assert found(shallow, version="3.0") == found(shallow.settings('version = "3.0"')) == ("3.0", None)
    assert found(clone("deep enough", "--depth=2")) == ("2.0.1.dev1", None)
    assert found(clone("at the tag", "--depth=1", "--branch=v2.0.0")) == ("2.0.0", None)
    assert "--no-tags" in found(clone("bare of tags", "--no-tags"))[1]
    assert "No git tag before this commit" in project.run("plan", "--set", "version.tag=r(.*)", code=2).err


def test_a_wheels_name_must_be_one_that_an_index_takes(project):
    assert "packages.p.name is no name" in project.settings(f'{WHEEL}name = "a b"').run("plan", code=2).err


def test_the_commits_own_tag_beats_a_higher_one_before_it(project):
    for tag in ("v2.0.0rc1", "v1.0.1"):
        project.commit()
        project.git("tag", tag)
    assert version(project) == "1.0.1"


@pytest.mark.parametrize("variable", ["GITHUB_REF", "BUILD_SOURCEBRANCH"])
def test_of_two_tags_on_a_commit_the_one_that_started_the_run_counts(project, monkeypatch, variable):
    project.commit()
    for tag in ("v2.0.0rc1", "v2.0.0"):
        project.git("tag", tag)
    assert version(project) == "2.0.0"
    monkeypatch.setenv(variable, "refs/tags/v2.0.0rc1")
    assert version(project) == "2.0.0rc1"


@pytest.mark.parametrize(
    ("tags", "started_by", "refusal"),
    [
        (["v2.0.0rc1"], None, "tagged v2.0.0rc1, and the project's version is 2.0.0"),
        (["v2.0.0-final-2"], None, "v2.0.0-final-2, which is not understood as a version, and the project's is 2.0.0"),
        (["release-2.1.0"], None, "tagged release-2.1.0, and"),
        (["v2.0.0rc1", "v2.0.0"], "v2.0.0rc1", "started by the tag v2.0.0rc1, and the project's version is 2.0.0"),
        ([], "v2.1.0", "started by the tag v2.1.0"),
        (["demo-2.1.0"], None, "tagged demo-2.1.0, and"),
        (["r25"], None, "tagged r25, and"),
        (["other/v3.0.0"], None, None),
        (["v2.0.0rc1", "v2.0.0"], None, None),
        (["mylib/v2.0", "nightly"], "nightly", None),
        (["v2.0.0", "other-3.1"], None, None),
        (["deployed-20260105"], None, None),
    ],
)
def test_a_tag_that_disagrees_with_the_stated_version_stops_the_publishing(project, tags, started_by, refusal):
    releasable(project, 'version = "2.0.0"\n')
    for tag in tags:
        project.git("tag", tag)
    variables = {"GITHUB_REF": f"refs/tags/{started_by}"} if started_by else {}
    out = project.run("release", "--dry-run", **variables).out
    assert refusal in out if refusal else "What would block" not in out


def test_an_unrelated_repository_around_the_project_lends_it_no_version(tmp_path, project):
    outer = Project(tmp_path)
    outer.git("init")
    outer.git("commit", "--allow-empty", "--message", "Something else")
    outer.git("tag", "v7.7.7")
    assert version(project) == "1.2.3"
    outer.commit()
    assert version(project) == "7.7.8.dev1"


def test_a_build_number_is_a_version_unless_a_package_cannot_have_one(project):
    project.commit()
    project.git("tag", "b6123")
    assert version(project) == "b6123"
    project.write({"python/pyproject.toml": ""}).commit()
    assert version(project) == "b6124.dev1"
    assert version(project.settings(WHEEL)) == "1.2.3"
    assert "cannot have the version b7" in project.run("plan", "--version", "b7", code=2).err


@pytest.mark.parametrize(("given", "numbers"), [("1.1.1.dev1", "1.1.1"), ("1.2.0rc1+gpu", "1.2.0"), ("b6123", "6123")])
def test_cmake_takes_the_numeric_version(project, given, numbers):
    lists = 'cmake_minimum_required(VERSION 3.25)\nproject(a VERSION ${V} LANGUAGES NONE)\nmessage("is ${a_VERSION}.")'
    project.write({"CMakeLists.txt": lists}).settings('targets.main.defines.V = "{version_numeric}"')
    project.run("build", "--version", given)
    assert f"is {numbers}." in project.read(".shipway/main/configure.log")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("VERSION", "2.4.0~rc1\r\n", "2.4.0rc1"),
        ("VERSION", "# Bumped since 1.0\n2.4.0 rc1\n", "2.4.0rc1"),
        ("VERSION", "2.4.0-SNAPSHOT", "2.4.0.dev0"),
        ("VERSION", "b6123\n", "b6123"),
        ("NEWS", "2.4.0 (2026-01-05)\n  * Needs CUDA 12.8\n\n2.3.1 (2025-06-01)\n", "2.4.0"),
        ("CHANGELOG.md", "# Changes\nSee https://example.org/1.1.0\n## Unreleased\n## [2.4.0]\n## [2.3.0]\n", "2.4.0"),
        (
            "a.h",
            '/* Apache License,\n * Version 2.0 */\n#define A_ABI_VERSION "3.1"\n#define A_VERSION "2.4.0"',
            "2.4.0",
        ),
        ("a.h", "// GPL-3.0\n#define A_VERSION_MAJOR 2\n#define A_VERSION_MINOR 4\n#define A_VERSION_PATCH 0", "2.4.0"),
        ("a.py", '"""Since 1.0."""\n__version__: str = "2.4.0"\n', "2.4.0"),
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(a\n  VERSION 2.4.0)\n", "2.4.0"),
        ("Cargo.toml", '[package]\nlicense = "Apache-2.0"\nversion = "2.4.0"\n', "2.4.0"),
        ("pom.xml", '<?xml version="1.0"?><modelVersion>4.0.0</modelVersion><version>2.4.0</version>', "2.4.0"),
        ("pom.xml", "<version>2.4.0</version><dependency><version>5.1</version></dependency>", "is ambiguous"),
        ("CHANGELOG.md", "## 1.0\n## 2.4.0\n", "is ambiguous"),
        ("CHANGELOG.md", "## 2.5.0 (unreleased)\n## 2.4.0\n", "is ambiguous"),
        ("a.h", '#define A_VERSION "2.4.0"\n#define A_VERSION_SUFFIX "rc1"\n', "is ambiguous"),
        (
            "CHANGELOG.md",
            "## Unreleased\n### CUDA 12.4\n3.12 is now supported.\n## 1.2.0\n### Needs CUDA 13.0",
            "1.2.0",
        ),
        ("CHANGELOG.md", "## 2024.05.01 - 1.2.0\n", "1.2.0"),
        ("CHANGELOG.md", "## [1.2.1](https://example.org/1.2.0...1.2.1)\n# 1.2.0\n## 1.1.1\n", "1.2.1"),
        ("changelog", "foo (2.4.0-1) unstable; urgency=low\n\nfoo (2.3.0-2) unstable; urgency=low\n", "2.4.0"),
        ("CMakeLists.txt", 'if(CMAKE_VERSION VERSION_LESS "3.13.0")\nendif()\n', "has no version"),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.9"\n', "has no version"),
        ("a.h", "#define A_WORLD_VERSION 3\n#define A_MAJOR_VERSION 4\n#define A_MINOR_VERSION 0\n", "has no version"),
        ("a.h", "#define A_API_MAJOR 7\n#define A_API_MINOR 1\n#define A_API_PATCH 0\n", "has no version"),
        ("a.py", 'MAJOR = 2\nMINOR = 4\nPATCH = 0\nSUFFIX = "rc1"\n', "is ambiguous"),
        ("a.h", '#define A_MAJOR 4\n#define A_MINOR 9\n#define A_REVISION 1\n#define A_STATUS "-dev"', "is ambiguous"),
        ("a.h", '#define A_VERSION "2.4.0" "-rc1"\n', "is ambiguous"),
        ("a.h", "// SPDX-License-Identifier: Apache-2.0\n", "has no version"),
    ],
)
def test_a_version_file_is_read_rightly_or_called_ambiguous(project, name, text, expected):
    project.settings(f'version.file = "more/{name}"').write({f"more/{name}": text.encode()})
    if " " in expected:
        assert expected in project.run("plan", code=2).err
    else:
        assert found(project)[0] == expected


def test_a_version_whose_tag_is_on_another_commit_is_not_published_again(project):
    releasable(project, 'version = "2.0.0"\n').git("tag", "v2.0.0")
    project.commit()
    assert "the tag v2.0.0 is on another commit" in project.run("release", "--publish", code=1).out
