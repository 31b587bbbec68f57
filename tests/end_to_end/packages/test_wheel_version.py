"""Real wheels and sdists carry the project's version and the chosen name."""

import base64
import csv
import hashlib
import json
import sys
import tarfile
import tomllib
import zipfile

import pytest

from shipway.release.checks import version_problems
from support.library import library
from support.project import Project
from support.sources import wheel as wheel_of

pytestmark = pytest.mark.usefixtures("warm_cache")

PURE = """
    [build-system]
    requires = ["scikit-build-core"]
    build-backend = "scikit_build_core.build"
    [project]
    name = "pure"
    dynamic = ["version"]
    [tool.scikit-build]
    wheel.cmake = false
"""
FROM_THE_CODE = 'metadata.version = { provider = "scikit_build_core.metadata.regex", input = "pure/__init__.py" }'
FROM_GIT = """metadata.version.provider = "scikit_build_core.metadata.setuptools_scm"
    [tool.setuptools_scm]
    version_file = "pure/_version.py"
"""


def pure(root, provider, settings=""):
    files = {"pyproject.toml": PURE + provider, "pure/__init__.py": '__version__ = "7.1"\n'}
    package = f'targets.main = {{ presets = [], packages = ["p"] }}\n[packages.p]\nkind = "wheel"\n{settings}'
    return Project(root / "pure").write(files).settings(f"has-tests = false\n{package}")


def artifacts(project):
    return {each["kind"]: project.root / each["path"] for each in project.report()["artifacts"]}


def problems(project, version):
    return [each for kind, path in artifacts(project).items() for each in version_problems(path, kind, version)]


@pytest.mark.skipif(sys.platform != "linux", reason="names auditwheel's folder")
def test_a_static_version_and_the_name_are_replaced_before_repair_and_the_core_is_not_rebuilt(tmp_path):
    check = "def test_it():\n    from importlib.metadata import version\n    assert version('answer-gpu') == '2.0.0rc1'"
    answer = library(tmp_path / "answer").write({"python/tests/test_version.py": check})
    answer.settings('[packages.python]\nkind = "wheel"\npath = "python"\nname = "answer-gpu"\nsdist = "with-core"')
    answer.run("build")
    answer.run("test", "--set", "version=2.0.0rc1")
    assert answer.statuses()["build"] == "cached"
    assert not problems(answer, "2.0.0rc1")
    assert artifacts(answer)["sdist"].name == "answer_gpu-2.0.0rc1.tar.gz"
    with zipfile.ZipFile(artifacts(answer)["wheel"]) as wheel:
        tops = {name.partition("/")[0] for name in wheel.namelist()}
    assert tops == {"answer", "answer_gpu.libs", "answer_gpu-2.0.0rc1.dist-info"}


def test_a_computed_version_outranks_a_guess_and_yields_to_a_stated_one(tmp_path):
    project = pure(tmp_path, FROM_THE_CODE)
    project.run("package")
    assert not problems(project, "7.1")
    # The test of the sdist builds a wheel from it, and compares their versions.
    project.run("test", "--set", "version=1.0.0.dev20260101")
    assert project.statuses()["test:p:sdist"] == "passed"
    assert not problems(project, "1.0.0.dev20260101")


def test_setuptools_scm_writes_the_version_into_the_code(tmp_path):
    project = pure(tmp_path, FROM_GIT)
    project.commit()
    project.git("tag", "v1.0.0")
    project.commit()
    project.run("package")
    assert not problems(project, "1.0.1.dev1")
    with zipfile.ZipFile(artifacts(project)["wheel"]) as wheel:
        assert "'1.0.1.dev1'" in wheel.read("pure/_version.py").decode()


def test_an_sdist_keeps_the_comments_around_a_static_version(tmp_path):
    project = pure(tmp_path, "")
    project.write({"pyproject.toml": PURE.replace('dynamic = ["version"]', "version = '0.1'  # Raise it.")})
    project.run("package", "--only", "package:p:sdist", "--set", "version=0.2")
    with tarfile.open(artifacts(project)["sdist"]) as sdist:
        assert b'version = "0.2"  # Raise it.' in sdist.extractfile("pure-0.2/pyproject.toml").read()


def test_a_wheel_that_the_project_packs_is_restamped_throughout(tmp_path):
    own = {"name": "own", "version": "0.1", "purl": "pkg:pypi/own@0.1?file_name=own-0.1-py3-none-any.whl"}
    files = {"own.py": "", "own-0.1.data/scripts/tool": "", "own-0.1.dist-info/sboms/a.json": json.dumps(own)}
    name, content = wheel_of("own", "0.1", files=files, requires=["own[a]; extra == 'all'", "owner[a]"])
    project = pure(tmp_path, "", 'output = "*.whl"\nname = "own-{target}"').write({name: content})
    project.run("package", "--set", "version=2.0")
    assert not problems(project, "2.0")
    with zipfile.ZipFile(artifacts(project)["wheel"]) as wheel:
        members = {name: wheel.read(name) for name in wheel.namelist()}
    info = "own_main-2.0.dist-info"
    assert "own_main-2.0.data/scripts/tool" in members
    assert b"Dist: own-main[a]; extra == 'all'\nRequires-Dist: owner[a]" in members[f"{info}/METADATA"]
    assert json.loads(members[f"{info}/sboms/a.json"]) == {
        "name": "own-main",
        "version": "2.0",
        "purl": "pkg:pypi/own-main@2.0?file_name=own_main-2.0-py3-none-any.whl",
    }
    recorded = {row[0]: row[1] for row in csv.reader(members.pop(f"{info}/RECORD").decode().splitlines()) if row[1]}
    digests = {name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()) for name, data in members.items()}
    assert recorded == {name: f"sha256={digest.decode().rstrip('=')}" for name, digest in digests.items()}


def test_a_renamed_sdist_finds_its_package_where_the_tool_tables_lie_apart(tmp_path):
    project = pure(tmp_path, "", 'name = "pure-gpu"')
    project.write({"pyproject.toml": f"[tool.first]\n{PURE}{FROM_THE_CODE}\n[project.urls]\n[tool.last]\n"})
    project.run("package", "--only", "package:p:sdist", "--set", "version=0.2")
    with tarfile.open(artifacts(project)["sdist"]) as sdist:
        document = tomllib.load(sdist.extractfile("pure_gpu-0.2/pyproject.toml"))
    assert (document["project"]["name"], document["project"]["version"]) == ("pure-gpu", "0.2")
    assert document["tool"]["scikit-build"]["wheel"] == {"cmake": False, "packages": ["pure"]}
