"""What the nuget kind decides without the .NET SDK."""

import zipfile

import pytest
from packaging.version import Version

from shipway.errors import ShipwayError
from shipway.formats.nuget_names import nuget_version, with_rid

SETTINGS = '[packages.net]\nkind = "nuget"\n'
NUSPEC = "<package><metadata><id>Own</id><version>9.0</version></metadata></package>"


def packing(project, files, settings=""):
    with zipfile.ZipFile(project.root / "own.nupkg", "w") as package:
        for name, text in files.items():
            package.writestr(name, text)
    return project.settings(f'{SETTINGS}output = "own.nupkg"\n{settings}')


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("1.2", "1.2.0"),
        ("1.2.3.0", "1.2.3"),
        ("1.2.3.4", "1.2.3.4"),
        ("1.0.0a2", "1.0.0-alpha.2"),
        ("1.0.0b2", "1.0.0-beta.2"),
        ("1.0.0rc1", "1.0.0-rc.1"),
        ("1.0.0.dev20260101", "1.0.0-0.dev.20260101"),
        ("1.0.0rc2.dev3", "1.0.0-rc.1.rev.3"),
        ("1.0.post1", "1.0.0.1"),
        ("1.0.0rc1.post1", "1.0.0-rc.1.post.1"),
        ("1.0.0+cu13", "1.0.0+cu13"),
    ],
)
def test_a_version_gets_nugets_spelling(ours, theirs):
    assert nuget_version(ours) == theirs


@pytest.mark.parametrize("version", ["1!2.0", "1.2.3.4.5", "1.2.3.4.post1", "1.0.post0", "1.0.20260101120000"])
def test_a_version_that_nuget_cannot_spell_is_refused(version):
    with pytest.raises(ShipwayError, match="no spelling"):
        nuget_version(version)


def test_an_id_gets_the_rid_once():
    assert with_rid("A.linux-arm64", "linux-arm") == "A.linux-arm64.linux-arm"
    assert with_rid("runtime.Win-X64.A", "win-x64") == "runtime.Win-X64.A"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('path = "nowhere"', "packages.net.path is nowhere, which has no .csproj"),
        ('path = "two"', "which has A.csproj"),
        ('path = "two/A.csproj"\ntests = "nowhere"', "packages.net.tests is nowhere"),
        ('path = "two/A.csproj"\ntests = "two/A.csproj"', "is the project that is packed"),
        ('id = "a/b"', 'packages.net.id cannot be "a/b"'),
        ('output = "a.nupkg"\nlibraries = ["a"]', "packages.net.libraries has no effect"),
    ],
)
def test_a_mistake_in_the_settings_is_named(project, settings, expected):
    project.write({"two/A.csproj": "", "two/B.fsproj": ""}).settings(SETTINGS + settings)
    assert expected in project.run("plan", code=2).err


def test_the_plan_shows_the_commands_and_writes_nothing(project):
    project.write({"net/A.csproj": "", "net/tests/T.csproj": ""}).settings(f'{SETTINGS}path = "net"')
    shown = project.run("plan").out
    assert all(part in shown for part in ("dotnet pack", "audit:net", "dotnet build", "T.csproj"))
    assert not (project.root / ".shipway").exists()


def test_a_missing_sdk_is_named_with_the_remedy(project):
    project.write({"A.csproj": ""}).settings(f'{SETTINGS}env = {{ PATH = "nowhere" }}')
    assert "dotnet-sdk" in project.run("package", code=1).out


def test_the_random_names_in_a_package_do_not_reach_the_artifact(project):
    contents = set()
    for random in ("1f", "e2"):
        files = {f"package/services/metadata/core-properties/{random}.psmdcp": random, "_rels/.rels": random}
        packing(project, {"Own.nuspec": NUSPEC, "build/own.props": "", "libc%2B%2B.txt": "", **files}, 'id = "New"')
        project.run("package", "--only", "package:net")
        assert project.statuses()["package:net"] == "passed"
        [path] = project.root.glob(".shipway/main/artifacts/net/New.1.2.3.nupkg")
        contents.add(path.read_bytes())
    assert len(contents) == 1
    with zipfile.ZipFile(path) as package:
        assert {"New.nuspec", "build/New.props", "libc++.txt", "[Content_Types].xml"} <= set(package.namelist())


@pytest.mark.parametrize(
    ("files", "settings", "expected"),
    [
        ({"a.txt": ""}, "", "is not a NuGet package"),
        ({"Own.nuspec": "<package>"}, "", "is not a NuGet package"),
        ({"Own.nuspec": NUSPEC.replace("Own", "")}, "", "is not a NuGet package"),
        ({"Own.nuspec": NUSPEC, ".signature.p7s": ""}, "", "Sign it with `sign` instead"),
        ({"Own.nuspec": NUSPEC}, 'id = "A.{install}"', "which NuGet refuses"),
        ({"Own.nuspec": NUSPEC}, "", "holds no native binary"),
    ],
)
def test_a_faulty_package_of_the_projects_own_is_refused(project, files, settings, expected):
    assert expected in packing(project, files, settings).run("package", code=1).out


def test_semver_sorts_the_spellings_as_python_sorts_the_versions():
    def precedence(text):
        numbers, _, label = text.partition("-")
        return numbers, not label, [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in label.split(".")]

    stages = [
        "",
        *(
            f"{stage}{number}{post}"
            for stage in ("a", "b", "rc")
            for number in (0, 1, 2, 10)
            for post in ("", ".post1", ".post2")
        ),
    ]
    versions = sorted((f"1.2.0{stage}{dev}" for stage in stages for dev in ("", ".dev2", ".dev10")), key=Version)
    assert sorted({*versions}, key=lambda each: precedence(nuget_version(each))) == versions
