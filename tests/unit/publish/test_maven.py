import hashlib
from xml.etree import ElementTree

import pytest

from shipway.errors import ShipwayError
from shipway.net.http import basic_login
from shipway.publish.maven.kind import Maven
from support.indexes import SECRET, FileStore, maven_release, pom, stranger  # noqa: F401
from support.publishing import problems, publish

WINDOWS = {"package": "jar", "target": "win"}
POM = "demo-1.2.3.pom"


@pytest.fixture
def store(stranger, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MAVEN_PASSWORD", SECRET)
    with FileStore() as running:
        yield running


def sent(store):
    paths = (request.path for request in store.requests if request.method == "PUT")
    return [path.removeprefix("/org/example/demo/") for path in paths if not path.endswith((".md5", ".sha1"))]


def test_the_shared_pom_goes_once_after_its_files_and_before_the_list(store, tmp_path):
    more = {
        f"win/{POM}": ("pom", pom("1.2.3"), WINDOWS),
        "demo-1.2.3-windows-x64.jar": ("jar", b"windows", WINDOWS),
        "demo-1.2.3-windows-x64.jar.asc": ("signature", b"signed", WINDOWS),
        "demo-1.2.3.aar": ("aar", b"android", WINDOWS),
        "demo-1.2.3.tar.gz.asc": ("signature", b"that of an archive"),
    }
    publish(Maven(url=store.url()), maven_release(tmp_path / "dist", more=more))
    endings = ("-linux-x64.jar", "-windows-x64.jar", ".aar", "-windows-x64.jar.asc", ".pom")
    assert sent(store) == [*(f"1.2.3/demo-1.2.3{each}" for each in endings), "maven-metadata.xml"]


def test_a_choice_of_targets_keeps_the_pom(store, tmp_path):
    release = maven_release(tmp_path / "dist", more={"demo-1.2.3-windows-x64.jar": ("jar", b"windows", WINDOWS)})
    publish(Maven(url=store.url(), targets=("win",)), release)
    assert sent(store)[:2] == ["1.2.3/demo-1.2.3-windows-x64.jar", f"1.2.3/{POM}"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"demo-1.2.3-android-arm64.aar": ("aar", b"android")}, "android-arm64.aar has no POM"),
        ({f"win/{POM}": ("pom", pom("1.2.3", group="other"), WINDOWS)}, "differ, and would get one name"),
        ({POM: ("pom", pom("1.2.3", group="../up"), WINDOWS)}, 'has the groupId "../up"'),
        ({POM: ("pom", pom("9"), WINDOWS)}, "describes demo 9"),
        ({POM: ("pom", b"<project", WINDOWS)}, "not well-formed XML"),
    ],
)
def test_files_that_maven_would_not_find_are_a_problem(store, tmp_path, more, message):
    [problem] = problems(Maven(url=store.url()), maven_release(tmp_path / "dist", more=more))
    assert message in problem


def test_a_damaged_list_stops_the_release_before_any_upload(store, tmp_path):
    store.files["/org/example/demo/maven-metadata.xml"] = b"<html>"
    with pytest.raises(ShipwayError, match=r"maven-metadata\.xml that is not one"):
        publish(Maven(url=store.url()), maven_release(tmp_path / "dist"))
    assert sent(store) == []


def test_the_address_and_the_login_come_from_mavens_own_files(store, tmp_path, monkeypatch):
    monkeypatch.delenv("MAVEN_PASSWORD")
    assert "Set `url`" in problems(Maven(), maven_release(tmp_path / "bare"))[0]
    where = f"<repository><id>own</id><url>{store.url()}</url></repository>"
    where = f"<distributionManagement>{where}</distributionManagement>"
    release = maven_release(tmp_path / "dist", more={POM: ("pom", pom("1.2.3", where), WINDOWS)})
    with pytest.raises(ShipwayError, match="MAVEN_PASSWORD"):
        publish(Maven(), release, dry_run=True)
    monkeypatch.setenv("OWN", SECRET)
    (tmp_path / "home/.m2").mkdir()
    server = "<server><id>own</id><username>me</username><password>${env.OWN}</password></server>"
    (tmp_path / "home/.m2/settings.xml").write_text(f"<settings><servers>{server}</servers></settings>")
    with pytest.raises(ShipwayError, match="MAVEN_PASSWORD"):
        publish(Maven(url=store.url("/another")), release, dry_run=True)
    publish(Maven(), release)
    assert {each.headers["Authorization"] for each in store.requests} == {*basic_login("me", SECRET).values()}
    monkeypatch.setenv("OWN", "Reset in May {COQLCE6DU6GtcS5P=}")
    with pytest.raises(ShipwayError, match="MAVEN_PASSWORD"):
        publish(Maven(), release, dry_run=True)


def test_latest_and_release_name_the_highest_final_version(store, tmp_path):
    steps = [("2.0-rc1", None), ("2.0", "2.0"), ("10.0-alpha0-dev1", "2.0"), ("1.9", "2.0"), ("10.0", "10.0")]
    steps += [("11.0-b1", "10.0"), ("10.0-sp1-alpha0-dev1", "10.0"), ("10.0-sp1", "10.0-sp1")]
    for version, latest in steps:
        publish(Maven(url=store.url()), maven_release(tmp_path / version, version))
        listing = ElementTree.fromstring(store.files["/org/example/demo/maven-metadata.xml"])
        assert (listing.findtext("versioning/latest"), listing.findtext("versioning/release")) == (latest, latest)


def test_the_checksums_that_gradle_left_beside_the_list_are_renewed(store, tmp_path):
    publish(Maven(url=store.url()), maven_release(tmp_path / "first", "1.0"))
    path = "/org/example/demo/maven-metadata.xml"
    store.files[f"{path}.sha512"] = hashlib.sha512(store.files[path]).hexdigest().encode()
    publish(Maven(url=store.url()), maven_release(tmp_path / "second", "2.0"))
    assert store.files[f"{path}.sha512"] == hashlib.sha512(store.files[path]).hexdigest().encode()
    assert f"{path}.sha256" not in store.files


def test_a_snapshot_is_a_problem(store, tmp_path):
    assert "is of a snapshot" in problems(Maven(url=store.url()), maven_release(tmp_path / "dist", "1.0-SNAPSHOT"))[0]


@pytest.mark.parametrize(("group", "is_own"), [("org.example", True), ("org", True), ("org.exam", False)])
def test_an_own_parent_that_is_not_there_is_pointed_out(store, tmp_path, group, is_own):
    parent = f"<parent><groupId>{group}</groupId><artifactId>top</artifactId><version>7</version></parent>"
    release = maven_release(tmp_path / "dist", more={POM: ("pom", pom("1.2.3", parent), WINDOWS)})
    assert (f"parent {group}:top:7" in publish(Maven(url=store.url()), release, dry_run=True)[0]) == is_own
    store.files[f"/{group.replace('.', '/')}/top/7/top-7.pom"] = b"<project/>"
    assert "parent" not in publish(Maven(url=store.url()), release, dry_run=True)[0]
