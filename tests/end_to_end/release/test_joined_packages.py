"""One package from several targets, joined where the release is made."""

import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.central_double import Central
from support.java import TEST, java_binding
from support.library import library
from support.project import REPOSITORY, need
from support.releasing import manifest

pytestmark = pytest.mark.usefixtures("warm_cache")

TARGETS = 'targets."{platform}" = { matrix.platform = ["linux-x64", "%s"], presets = ["main"], packages = ["all"] }\n'
ABOUT = """
    <name>a</name><description>b</description><url>https://example.org</url><scm><url>https://example.org</url></scm>
    <licenses><license><name>MIT</name></license></licenses><developers><developer><id>c</id></developer></developers>
"""


def sealed(project, settings):
    project.settings(settings).write(
        {".gitignore": "build\ndist\n", "shipway.lock": (REPOSITORY / "shipway.lock").read_bytes()}
    )
    project.run("lock")
    project.commit()
    return project


def joined(project):
    [item] = [item for item in manifest(project)["artifacts"] if item["joined"]]
    return item, {part["target"]: {each["runner"] for each in part["evidence"]} for part in item["joined"]}


def test_an_archive_is_joined_from_bundles_and_from_release_folders(tmp_path):
    need("qemu-aarch64")
    settings = TARGETS % "linux-aarch64" + 'packages.all = { kind = "archive", targets = ["*"], consumer = "consumer" }'
    project = sealed(library(tmp_path / "a"), f'{settings}\npublish.out = {{ kind = "directory", path = "../out" }}')
    project.run("test", "--target=linux-aarch64", "--bundle", tmp_path / "parts")
    assert "lacks the part of linux-aarch64" in project.run("release", "--target=linux-x64").out
    assert "is not joined" in project.run("release", "--publish", "--from=dist", "--allow-partial", code=1).text
    shutil.move(project.root / "dist", tmp_path / "parts/dist")
    assert "is ready to publish" in project.run("release", "--from", tmp_path / "parts").out
    item, runners = joined(project)
    assert (item["path"], item["tested"]) == ("answer-1.0.0.tar.gz", True)
    assert runners == {"linux-x64": {"native"}, "linux-aarch64": {"qemu"}}
    assert [(each["step"], each["runner"]) for each in item["evidence"]] == [("test:all.joined", "native")]
    project.run("verify", "dist")
    shutil.rmtree(tmp_path / "parts/dist")
    project.run("release", "--from", tmp_path / "parts", "--allow-partial")
    assert joined(project)[1].keys() == {"linux-aarch64"}
    assert (
        "failed" in project.run("release", "--from", tmp_path / "parts", "--allow-partial", code=1, NO_ANSWER="1").text
    )


def test_a_nuget_package_is_joined_and_an_untested_part_has_to_be_waived(tmp_path):
    project = library(tmp_path / "a").write(
        {
            "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
            "net/Answer.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0'
            "</TargetFramework></PropertyGroup></Project>",
        }
    )
    package = 'packages.all = { kind = "nuget", path = "net", deps = ["dotnet"], targets = ["*"], has-tests = false }'
    said = sealed(project, TARGETS % "windows-x64" + f'deps.dotnet = "10"\n{package}').run("release").out
    assert "--allow-untested windows-x64" in said and "--allow-untested linux-x64" not in said
    item, _ = joined(project)
    assert (item["path"], item["tested"], item["evidence"][0]["status"]) == ("Answer.1.0.0.nupkg", False, "passed")
    names = zipfile.ZipFile(project.root / "dist" / item["path"]).namelist()
    assert {name.split("/")[1] for name in names if name.startswith("runtimes/")} == {"linux-x64", "win-x64"}


@pytest.fixture
def keyring():
    need("gpg")
    with tempfile.TemporaryDirectory() as folder:  # Its socket's path has to be short.
        generate = ["--batch", "--passphrase=", "--quick-generate-key", "a@example.org", "ed25519"]
        subprocess.run(["gpg", "--homedir", folder, *generate], check=True, capture_output=True)
        yield Path(folder)
        subprocess.run(["gpgconf", "--homedir", folder, "--kill", "all"], check=False)


def test_a_joined_jar_with_shipways_loader_reaches_maven_central(tmp_path, keyring):
    project = java_binding(tmp_path / "a", "maven")
    project.write(
        {
            "java/pom.xml": project.read("java/pom.xml").replace("<properties>", f"{ABOUT}<properties>"),
            "java/src/main/java/answer/Answer.java": "package answer;\n"
            'public class Answer { static { Natives.load("answer_jni"); } public static native int get(); }',
            TEST: "package answer;\n"
            "public class AnswerTest {\n"
            "@org.junit.Test public void it() { org.junit.Assert.assertEquals(42, Answer.get()); } }",
        }
    )
    with Central("me:hush-hush", keyring) as central:
        settings = f"""
            deps.jdk = "21"
            deps.maven = {{ conda = "maven 3.9.*", dependencies = false, host = true }}
            [publish.central]
            kind = "maven-central"
            url = "{central.url("")}"
            repository = "{central.url("/maven2")}"
            [packages.all]
            kind = "jar"
            path = "java"
            glue = "java"
            deps = ["jdk", "maven"]
            loader = "answer.Natives"
            docs = true
            targets = ["*"]
        """
        sealed(project, TARGETS % "windows-x64" + settings)
        release = ("release", "--publish", "--allow-untested=windows-x64")
        login = {"MAVEN_USERNAME": "me", "MAVEN_PASSWORD": "hush-hush", "GNUPGHOME": keyring}
        unsigned = '--set=publish.central.sign=["cp", "{file}", "{file}.asc"]'
        project.run("release", "--allow-untested=windows-x64", **login)
        assert "Invalid signature" in project.run(*release, "--from=dist", unsigned, code=1, **login).text
        assert not central.published
        project.run(*release, **login)
        assert "already there" in project.run(*release, **login).out
    assert len(central.published) == 16 and len(central.deployments) == 2
    item, _ = joined(project)
    assert (item["path"], item["evidence"][0]["status"]) == ("answer-1.0.0.jar", "passed")
    names = zipfile.ZipFile(project.root / "dist/answer-1.0.0.jar").namelist()
    assert {"native/linux-x64/libraries.txt", "native/windows-x64/libraries.txt"} <= set(names)
