"""The pypi, nuget and maven publishers against pypiserver and Gitea, with the real clients to get the files back."""

import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from shipway.errors import ShipwayError
from shipway.publish.maven.kind import Maven
from shipway.publish.nuget.kind import NuGet
from shipway.publish.pypi.kind import PyPi
from shipway.system.tools import cache_folder
from support.gitea import running_gitea
from support.indexes import (
    SECRET,
    FileStore,
    check_every_failure_is_survived,
    check_the_difference_is_sent,
    maven_release,
    nuget_release,
    python_release,
    running_pypiserver,
    stranger,  # noqa: F401
)
from support.project import PRESETS, REPOSITORY, WITHOUT_COMPILER, Project
from support.publishing import Proxy, make_release, problems, publish
from support.server import Server
from support.sources import fetched, nupkg, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="starts Gitea")

WARM_CACHE = cache_folder()
PACKAGES = "/api/packages/tester"
# The least that passes for a portable PDB: the metadata header, and one stream with the id.
PDB = b"BSJB" + struct.pack("<HHII4sHHII8s", 1, 1, 0, 4, b"PDB", 0, 1, 40, 20, b"#Pdb") + bytes(range(20))
TOOLS = """
    deps.dotnet = { conda = "dotnet-sdk 10.*", host = true }
    deps.jdk = { conda = ["openjdk 21.*", "gradle"], host = true }
"""


@pytest.fixture(scope="module")
def gitea():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIPWAY_CACHE", str(WARM_CACHE))
        with running_gitea() as running:
            yield running


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """The folders of the .NET SDK and of the JDK with Gradle, as the repository pins them."""
    project = Project(tmp_path_factory.mktemp("tools")).settings(TOOLS)
    project.write({"CMakeLists.txt": WITHOUT_COMPILER, "CMakePresets.json": PRESETS})
    shutil.copy(REPOSITORY / "shipway.lock", project.root)
    return {name: fetched(project, name, SHIPWAY_CACHE=WARM_CACHE) for name in ("dotnet", "jdk")}


@pytest.fixture
def before_gitea(gitea, monkeypatch):
    for name in ("TWINE_PASSWORD", "NUGET_API_KEY", "MAVEN_PASSWORD"):
        monkeypatch.setenv(name, gitea.token)
    with Proxy(gitea.url) as proxy:
        yield proxy


@pytest.fixture
def pypiserver(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    with Server() as fallback, running_pypiserver(tmp_path, fallback.url("/simple/")) as url, Proxy(url) as proxy:
        yield proxy
        assert fallback.requests == []


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def pip_installs(index, version, folder):
    options = ["--isolated", "--disable-pip-version-check", "--no-cache-dir", "--index-url", index, "--target", "site"]
    run(sys.executable, "-m", "pip", "install", *options, f"de-mo=={version}", cwd=folder, PIP_CONFIG_FILE=os.devnull)
    return (folder / "site/de_mo.py").read_text()


def held_by(gitea, kind, name):
    def is_intact(release):
        files = json.loads(gitea.ask("GET", f"/api/v1/packages/tester/{kind}/{name}/{release.manifest.version}/files"))
        held = sorted(file["sha256"] for file in files if not file["name"].endswith(".nuspec"))
        return held == sorted(item.sha256 for item in release.manifest.artifacts)

    return is_intact


def test_pypiserver_gets_the_difference_and_pip_installs_it(pypiserver, tmp_path, monkeypatch):
    publisher = PyPi(url=pypiserver.url())
    release = check_the_difference_is_sent(publisher, pypiserver, python_release, tmp_path, "1.0rc1")
    assert problems(publisher, release) == []
    assert pip_installs(f"{pypiserver.origin}/simple", "1.0rc1", tmp_path) == "TEXT = 'first'"

    monkeypatch.setenv("TWINE_PASSWORD", "a-wrong-token")
    with pytest.raises(ShipwayError, match=r"403 .*may publish there") as refusal:
        publish(publisher, python_release(tmp_path / "next", "1.1"))
    assert "a-wrong-token" not in str(refusal.value)


def test_a_release_to_pypiserver_goes_on_after_any_failure(pypiserver, tmp_path):
    def is_intact(release):
        items = release.manifest.artifacts
        return all(
            (tmp_path / "packages" / each.name).read_bytes() == release.file(each).read_bytes() for each in items
        )

    check_every_failure_is_survived(PyPi(url=pypiserver.url()), pypiserver, python_release, tmp_path, 2, is_intact)


def test_gitea_gets_the_wheels_and_pip_installs_them(gitea, before_gitea, tmp_path):
    publisher = PyPi(url=before_gitea.url(f"{PACKAGES}/pypi"))
    check_the_difference_is_sent(publisher, before_gitea, python_release, tmp_path, "1.0")
    assert pip_installs(f"{gitea.url}{PACKAGES}/pypi/simple", "1.0", tmp_path) == "TEXT = 'first'"


def test_gitea_gets_a_nuget_package_and_dotnet_restores_it(gitea, before_gitea, tools, tmp_path):
    publisher = NuGet(url=before_gitea.url(f"{PACKAGES}/nuget/index.json"))
    check_the_difference_is_sent(publisher, before_gitea, nuget_release, tmp_path, "1.0.0-rc.1")
    source = f'<add key="it" value="{gitea.url}{PACKAGES}/nuget/index.json" allowInsecureConnections="true" />'
    consumer = Project(tmp_path / "consumer").write(
        {
            "nuget.config": f"<configuration><packageSources><clear />{source}</packageSources></configuration>",
            "It.csproj": """
                <Project Sdk="Microsoft.NET.Sdk">
                  <PropertyGroup><TargetFramework>net10.0</TargetFramework><NuGetAudit>false</NuGetAudit></PropertyGroup>
                  <ItemGroup><PackageReference Include="Demo.linux-x64" Version="[1.0.0-rc.1]" /></ItemGroup>
                </Project>
            """,
        }
    )
    quiet = ("CLI_TELEMETRY_OPTOUT", "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "SYSTEM_GLOBALIZATION_INVARIANT", "NOLOGO")
    command = [tools["dotnet"] / "dotnet", "restore", "--packages", "got", "--disable-build-servers"]
    run(*command, cwd=consumer.root, **{f"DOTNET_{name}": "true" for name in quiet})
    assert consumer.read("got/demo.linux-x64/1.0.0-rc.1/runtimes/linux-x64/native/libdemo.so") == "first"


def test_symbols_follow_their_package_and_are_sent_once(before_gitea, tmp_path):
    fields = "<id>Symbols</id><version>1.0.0</version><description>A test</description>"
    fields += '<packageTypes><packageType name="SymbolsPackage" /></packageTypes>'
    symbols = zipped({"Symbols.nuspec": f"<package><metadata>{fields}</metadata></package>", "lib/Symbols.pdb": PDB})
    files = {
        "Symbols.1.0.0.snupkg": ("symbols", symbols),
        "Symbols.1.0.0.nupkg": ("nuget", nupkg("Symbols", "1.0.0", {})),
        "symbols-1.0.0-symbols.tar.gz": ("symbols", b"those of an archive"),
    }
    publisher, release = (
        NuGet(url=before_gitea.url(f"{PACKAGES}/nuget/index.json")),
        make_release(tmp_path / "d", files),
    )
    assert publish(publisher, release) == [
        "it: Symbols.1.0.0.nupkg: uploaded, and read back",
        "it: Symbols.1.0.0.snupkg: uploaded, and cannot be read back",
    ]
    assert [line.rpartition(": ")[2] for line in publish(publisher, release)] == ["already there"] * 2


def test_a_release_to_a_nuget_feed_goes_on_after_any_failure(gitea, before_gitea, tmp_path):
    publisher = NuGet(url=before_gitea.url(f"{PACKAGES}/nuget/index.json"))
    is_intact = held_by(gitea, "nuget", "Demo.linux-x64")
    check_every_failure_is_survived(publisher, before_gitea, nuget_release, tmp_path, 2, is_intact)


def test_gradle_finds_the_newest_version_in_gitea_and_in_a_plain_repository(gitea, before_gitea, tools, tmp_path):
    publisher = Maven(url=before_gitea.url(f"{PACKAGES}/maven"), user=gitea.user)
    check_the_difference_is_sent(publisher, before_gitea, maven_release, tmp_path, "1.0.0")
    with FileStore() as store, Proxy(store.url()) as proxy:
        for version in ("3.0.0", "3.1.0"):
            proxy.mend()
            check_the_difference_is_sent(Maven(url=proxy.url()), proxy, maven_release, tmp_path / version, version)
        script = f"""
            repositories {{
              maven {{ url = '{gitea.url}{PACKAGES}/maven'; allowInsecureProtocol = true }}
              maven {{ url = '{store.url()}'; allowInsecureProtocol = true }}
            }}
            ['1.+', '3.+'].each {{
              def wanted = dependencies.create("org.example:demo:$it:linux-x64")
              def jar = configurations.detachedConfiguration(wanted).singleFile
              file('got.txt') << "$jar.name $jar.text;"
            }}
        """
        consumer = Project(tmp_path / "consumer").write({"build.gradle": script, "settings.gradle": ""})
        run(
            *(tools["jdk"] / "bin/gradle", "--no-daemon", "--gradle-user-home", tmp_path / "gradle", "help"),
            cwd=consumer.root,
            JAVA_HOME=str(tools["jdk"] / "lib/jvm"),
            JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        )
    assert consumer.read("got.txt") == "demo-1.0.0-linux-x64.jar first;demo-3.1.0-linux-x64.jar first;"


def test_a_release_to_giteas_maven_repository_goes_on_after_any_failed_upload(gitea, before_gitea, tmp_path):
    publisher, is_intact = Maven(url=before_gitea.url(f"{PACKAGES}/maven")), held_by(gitea, "maven", "org.example:demo")
    check_every_failure_is_survived(publisher, before_gitea, maven_release, tmp_path, 2, is_intact, reads=False)


def test_a_release_to_a_plain_maven_repository_goes_on_after_any_failure(tmp_path, monkeypatch):
    def is_intact(release):
        version, listing = release.manifest.version, store.files["/org/example/demo/maven-metadata.xml"]
        listed = [each.text for each in ElementTree.fromstring(listing).findall("versioning/versions/version")]
        expected = {f"{version}/{item.name}": release.file(item).read_bytes() for item in release.manifest.artifacts}
        expected["maven-metadata.xml"] = listing
        for name, content in list(expected.items()):
            expected |= {f"{name}.{each}": hashlib.new(each, content).hexdigest().encode() for each in ("md5", "sha1")}
        is_stored = all(store.files.get(f"/org/example/demo/{name}") == content for name, content in expected.items())
        return is_stored and listed == [f"2.0.{number}" for number in range(int(version.split(".")[2]) + 1)]

    monkeypatch.setenv("MAVEN_PASSWORD", SECRET)
    with FileStore() as store, Proxy(store.url()) as proxy:
        check_every_failure_is_survived(Maven(url=proxy.url()), proxy, maven_release, tmp_path, 2, is_intact)
