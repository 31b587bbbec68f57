"""The `oci` publisher against a real registry."""

import base64
import hashlib
import itertools
import json
import os
import uuid

import pytest

from shipway.containers.layout import VERSION_LABEL
from shipway.errors import ShipwayError
from shipway.project.schema import InvalidSetting
from shipway.publish.oci.kind import Oci, as_tag
from support.containers import ARCHITECTURE, program
from support.images import buildah, image_bytes, static_program, use_buildah
from support.publishing import Proxy, make_release, problems, publish, publisher_from
from support.registry import BASIC, PASSWORD, USER, TokenFront, get, running_registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as url:
        yield url


@pytest.fixture
def proxy(registry):
    with Proxy(registry) as running:
        yield running


@pytest.fixture(autouse=True)
def login(monkeypatch, tmp_path):
    monkeypatch.setattr("shipway.net.http.BACK_OFF_SECONDS", (0,))
    monkeypatch.setenv("REGISTRY_USERNAME", USER)
    monkeypatch.setenv("REGISTRY_PASSWORD", PASSWORD)
    (tmp_path / "auth.json").write_text("{}")
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))


def oci(server, more=""):
    return publisher_from(f'url = "{server.url()}"\nname = "Team/{uuid.uuid4().hex}"\n{more}', Oci)


def release_of(folder, *architectures, text=b"one", **more):
    files = {f"{each}.oci.tar": ("image", image_bytes({"a": text}, architecture=each)) for each in architectures}
    return make_release(folder / "dist", files | {"demo.zip": ("archive", b"not for a registry")}, **more)


def stored(registry, publisher, path):
    return get(f"{registry}/v2/{publisher.name.lower()}/{path}")


def tags(registry, publisher):
    return sorted(json.loads(stored(registry, publisher, "tags/list"))["tags"])


def test_platforms_become_one_index_and_a_second_run_sends_nothing(tmp_path, registry, proxy):
    publisher = oci(proxy, 'moving-tags = ["main", "rel/v1"]')
    release = release_of(tmp_path, "arm64", "amd64", version="1.2.3+cpu")
    assert problems(publisher, release) == []
    assert sum("would" in line for line in publish(publisher, release, dry_run=True)) == 5
    assert proxy.writes == []
    publish(publisher, release)
    assert tags(registry, publisher) == ["1.2.3_cpu", "latest", "rel-v1"]
    assert [path.rpartition("/")[2] for _, path in proxy.writes[-3:]] == ["1.2.3_cpu", "latest", "rel-v1"]
    index = json.loads(stored(registry, publisher, "manifests/latest"))
    assert [each["platform"]["architecture"] for each in index["manifests"]] == ["amd64", "arm64"]
    proxy.mend()
    assert [line.rpartition(": ")[2] for line in publish(publisher, release)] == ["already there"] * 3
    assert proxy.writes == []


def test_another_image_under_the_tag_is_refused_unless_overwriting(tmp_path, registry, proxy):
    publisher = oci(proxy)
    publish(publisher, release_of(tmp_path, "amd64", "arm64"))
    before = stored(registry, publisher, "manifests/1.2.3")
    proxy.mend()
    with pytest.raises(ShipwayError, match=r"another team/\w+:1.2.3 is there already"):
        publish(publisher, release_of(tmp_path, "amd64", text=b"two"))
    assert proxy.writes == [] and stored(registry, publisher, "manifests/1.2.3") == before
    publish(publisher, release_of(tmp_path, "amd64", text=b"two", overwrite=True))
    assert len(json.loads(stored(registry, publisher, "manifests/1.2.3"))["layers"]) == 1


@pytest.mark.beyond_ci
def test_a_pull_gets_a_working_image_back(tmp_path, registry, proxy, monkeypatch):
    use_buildah(tmp_path / "storage", monkeypatch)
    files = {
        "own.oci.tar": ("image", image_bytes({"show": static_program()}, architecture=ARCHITECTURE)),
        "other.oci.tar": ("image", image_bytes({"show": b"for another processor"}, architecture="s390x")),
    }
    publish(publisher := oci(proxy), make_release(tmp_path / "dist", files))
    name = f"{registry.removeprefix('http://')}/{publisher.name.lower()}:1.2.3"
    container = buildah("from", "--quiet", "--tls-verify=false", f"--creds={USER}:{PASSWORD}", name)
    assert buildah("run", "--isolation=chroot", container, "/show") == "hello"


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_second_run_completes_whichever_request_failed(tmp_path, registry, proxy, when):
    release = release_of(tmp_path, "amd64")
    for number in itertools.count(1):
        publisher = oci(proxy, 'moving-tags = ["latest"]')
        proxy.fail(number, when)
        try:
            publish(publisher, release)
        except ShipwayError as error:
            assert proxy.failed and PASSWORD not in str(error) and BASIC.split()[1] not in str(error)
        else:
            assert not proxy.failed and number > 15
            break
        proxy.mend()
        publish(publisher, release)
        assert tags(registry, publisher) == ["1.2.3", "latest"]
        manifest = json.loads(stored(registry, publisher, "manifests/latest"))
        for digest in (blob["digest"] for blob in (manifest["config"], *manifest["layers"])):
            assert f"sha256:{hashlib.sha256(stored(registry, publisher, f'blobs/{digest}')).hexdigest()}" == digest


def test_tokens_are_fetched_and_renewed(tmp_path, registry, monkeypatch):
    with TokenFront(registry, uses=3) as front:
        publish(publisher := oci(front), release_of(tmp_path, "amd64"))
        assert tags(registry, publisher) == ["1.2.3"]
        assert len(front.tokens) > 2 and front.scopes == {f"repository:{publisher.name.lower()}:pull,push"}
        monkeypatch.setenv("REGISTRY_PASSWORD", "a-wrong-password")
        with pytest.raises(ShipwayError, match=r"401.*Basic \*\*\* is wrong"):
            publish(publisher, release_of(tmp_path, "amd64"))


@pytest.mark.parametrize("place", ["file", "credHelpers", "credsStore"])
def test_an_engines_login_serves_for_its_host_alone(tmp_path, registry, proxy, monkeypatch, place):
    if place != "file" and os.name == "nt":
        pytest.skip("needs a shell")
    monkeypatch.delenv("REGISTRY_PASSWORD")
    host, publisher, release = f"127.0.0.1:{proxy.port}", oci(proxy), release_of(tmp_path, "amd64")
    wrong = {"auth": base64.b64encode(b"someone:else").decode()}
    (tmp_path / "auth.json").write_text(json.dumps({"auths": {host[:-1]: wrong, f"{host}/tea": wrong}}))
    assert ["credentials are missing" in each for each in problems(publisher, release)] == [True]
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    program(tmp_path / "bin/docker-credential-test", f"test \"$(cat)\" = {host} && echo '{reply}'")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    content = {
        "file": {"auths": {host: wrong, f"{host}/team": {"auth": BASIC.split()[1]}}},
        "credHelpers": {"credHelpers": {host: "test"}},
        "credsStore": {"auths": {host: {}}, "credsStore": "test"},
    }
    (tmp_path / "auth.json").write_text(json.dumps(content[place]))
    publish(publisher, release)
    assert tags(registry, publisher) == ["1.2.3"]


def test_what_would_stop_the_upload_shows_without_the_network(tmp_path, proxy):
    files = {name: ("image", image_bytes({"a": name.encode()})) for name in ("cpu.oci.tar", "gpu.oci.tar")}
    publisher = oci(proxy, 'token = "ITS_TOKEN"\ntag = "a b"')
    login, tag, twice = problems(publisher, make_release(tmp_path / "dist", files))
    assert "ITS_TOKEN is not set" in login and '"a b" cannot be' in tag and "both for linux/amd64" in twice
    assert proxy.seen == [] and publisher.secrets == ("ITS_TOKEN",)
    with pytest.raises(InvalidSetting, match="Put the image's path in `name`"):
        publisher_from(f'url = "{proxy.url("/team")}"', Oci)


def test_git_names_get_a_tags_spelling():
    names = ["v1.2.0rc1", "refs/tags/v1.0", "refs/heads/main", "vulkan", "1!2.0+cu12"]
    assert list(map(as_tag, names)) == ["1.2.0rc1", "1.0", "latest", "vulkan", "1_2.0_cu12"]


@pytest.mark.parametrize("architectures", [["amd64"], ["amd64", "arm64"]])
def test_latest_moves_neither_to_a_prerelease_nor_back_to_a_hotfix(tmp_path, registry, proxy, architectures):
    publisher = oci(proxy, 'moving-tags = ["latest", "nightly"]')
    for version, latest, nightly in [
        ("2.0.0", "2.0.0", "2.0.0"),
        ("3.0.0rc1", "2.0.0", "3.0.0rc1"),
        ("1.0.1", "2.0.0", "3.0.0rc1"),
        ("3.0.0", "3.0.0", "3.0.0"),
    ]:
        images = {each: image_bytes({}, architecture=each, labels={VERSION_LABEL: version}) for each in architectures}
        files = {f"{each}.oci.tar": ("image", content) for each, content in images.items()}
        publish(publisher, make_release(tmp_path / version, files, version=version))
        for tag, meant in (("latest", latest), ("nightly", nightly)):
            assert stored(registry, publisher, f"manifests/{tag}") == stored(registry, publisher, f"manifests/{meant}")
