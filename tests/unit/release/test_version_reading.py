"""The version is read back from each kind of artifact."""

import pytest

from shipway.release.checks import version_problems
from support.images import image_bytes
from support.sources import nupkg, tar, wheel, zipped

# In Python, Maven and NuGet.
SPELLINGS = [
    ("1.0.0", "1.0.0", "1.0.0"),
    ("1.0.0rc1", "1.0.0-rc1", "1.0.0-rc.1"),
    ("1.0.0.dev20260101", "1.0.0-alpha0-dev20260101", "1.0.0-0.dev.20260101"),
]
PLACES = {"wheel": 3, "sdist": 4, "jar": 3, "pom": 2, "aar": 2, "nuget": 2, "archive": 1, "image": 1}


def install_tree(python, numbers):
    return {
        "demo-sdk/VERSION_NUMBER": f"{python}\n",
        "demo-sdk/lib/cmake/demo/demoConfigVersion.cmake": f'set(PACKAGE_VERSION "{numbers}")',
        "demo-sdk/lib/pkgconfig/libdemo.pc": f"v={numbers}\nVersion: ${{v}}\n",
        "demo-sdk/lib/cmake/fmt/fmt-config-version.cmake": 'set(PACKAGE_VERSION "11.0.2")',
    }


def artifact(kind, python, maven, nuget):
    sdist = {"PKG-INFO": f"Version: {python}\n", "pyproject.toml": f'project.version = "{python}"'}
    jar = {
        "META-INF/MANIFEST.MF": f"Implementation-Version: {maven[:3]}\r\n {maven[3:]}\r\n",
        "META-INF/maven/org/demo/pom.properties": f"version={maven}\n",
        "META-INF/maven/org/shaded/pom.properties": "version=9\n",
    }
    android = f'<manifest xmlns:a="http://schemas.android.com/apk/res/android" a:versionName="{python}"/>'
    return {
        "wheel": wheel("demo", python),
        "sdist": (f"demo-{python}.tar.gz", tar({f"demo-{python}/{name}": text for name, text in sdist.items()})),
        "jar": (f"demo-{maven}-linux-x64.jar", zipped(jar)),
        "pom": (f"demo-{maven}.pom", f"<project><version>{maven}</version></project>".encode()),
        "aar": (f"demo-{python}-android-arm64.aar", zipped({"AndroidManifest.xml": android})),
        "nuget": (f"Demo.linux-x64.{nuget}.nupkg", nupkg("Demo.linux-x64", nuget, {})),
        "archive": ("demo-sdk.tar.gz", tar(install_tree(python, "1.0"))),
        "image": ("demo.tar", image_bytes(labels={"org.opencontainers.image.version": python})),
    }[kind]


@pytest.fixture
def problems(tmp_path):
    def read(kind, name, content, version="1.0.0"):
        (tmp_path / name).write_bytes(content)
        return list(version_problems(tmp_path / name, kind, version))

    return read


@pytest.mark.parametrize("kind", PLACES)
def test_every_place_agrees_with_its_own_version_and_with_no_other(problems, kind):
    for spellings in SPELLINGS:
        for version, *_ in SPELLINGS:
            found = problems(kind, *artifact(kind, *spellings), version)
            assert len(found) == (0 if version == spellings[0] else PLACES[kind]), found


@pytest.mark.parametrize("kind", PLACES)
def test_a_damaged_or_a_missing_file_is_one_problem(problems, kind, tmp_path):
    name, content = artifact(kind, *SPELLINGS[0])
    [missing] = version_problems(tmp_path / name, kind, "1.0.0")
    assert "cannot be read" in missing
    for damaged in (b"", b"text", content[: len(content) // 3]):
        [problem] = problems(kind, name, damaged)
        assert "cannot be read" in problem


def test_an_archives_own_package_files_must_have_the_versions_numbers(problems):
    cmake, pkg_config = problems("archive", "demo-sdk.zip", zipped(install_tree("1.0.0", "0.9.0")))
    assert "the version 0.9.0 in lib/cmake/demo/demoConfigVersion.cmake, not 1.0.0" in cmake
    assert "libdemo.pc" in pkg_config


def test_a_version_that_must_be_there_is_missed(problems):
    assert "no version in the label" in problems("image", "demo.tar", image_bytes())[0]
    assert "no version in VERSION_NUMBER" in problems("archive", "demo.zip", zipped({"demo/a": ""}))[0]


def test_other_kinds_state_no_version(problems):
    assert problems("executable", "bench", b"") == []
