"""The `github` publisher against a real Gitea, with a private repository."""

import itertools
import json

import pytest

from shipway.errors import ShipwayError
from shipway.publish.github.kind import GitHub
from shipway.system.tools import cache_folder
from support.gitea import running_gitea
from support.publishing import Proxy, make_release, publish, publisher_from

_KEPT_BETWEEN_RUNS = cache_folder()
API = "/api/v1/repos/tester/demo"


class Forge:
    def __init__(self, gitea, proxy):
        self.gitea, self.proxy = gitea, proxy
        gitea.ask("POST", "/api/v1/user/repos", b'{"name": "demo", "private": true, "auto_init": true}')
        self.commit = self.get("/branches")[0]["commit"]["id"]

    def get(self, path):
        return json.loads(self.gitea.ask("GET", API + path))

    def publisher(self, more=""):
        address = f'url = "{self.proxy.url("/api/v1")}"\nrepository = "tester/demo"\ntoken = "FORGE_TOKEN"'
        return publisher_from(f"{address}\n{more}", GitHub)

    def page(self, tag):
        (page,) = (each for each in self.get("/releases?limit=50") if each["tag_name"] == tag)
        files = [(each["name"], self.gitea.ask("GET", f"/attachments/{each['uuid']}")) for each in page["assets"]]
        return page, sorted(files)


@pytest.fixture(scope="module")
def running():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIPWAY_CACHE", str(_KEPT_BETWEEN_RUNS))
        with running_gitea() as gitea, Proxy(gitea.url) as proxy:
            yield Forge(gitea, proxy)


@pytest.fixture
def forge(running, monkeypatch):
    monkeypatch.setattr("shipway.net.http.BACK_OFF_SECONDS", (0,))
    monkeypatch.setenv("FORGE_TOKEN", running.gitea.token)
    running.proxy.mend()
    return running


def test_a_release_is_published_skipped_refused_and_overwritten(forge, tmp_path):
    def release(content, **more):
        files = {"a+b.tar.gz": ("archive", content), "NOTES.md": ("record", b"notes")}
        return make_release(tmp_path / "dist", files, version="1.2.3rc1", commit=forge.commit, **more)

    def on_disk():
        return sorted((path.name, path.read_bytes()) for path in (tmp_path / "dist").iterdir())

    publisher = forge.publisher()
    assert len(publish(publisher, release(b"first"), dry_run=True)) == 5 and forge.proxy.writes == []
    publish(publisher, release(b"first"))
    page, files = forge.page("v1.2.3rc1")
    assert files == on_disk() and (page["draft"], page["prerelease"], page["body"]) == (False, True, "Some notes.")
    assert forge.get("/tags/v1.2.3rc1")["commit"]["sha"] == forge.commit

    forge.proxy.mend()
    assert [line.rpartition(": ")[2] for line in publish(publisher, release(b"first"))] == ["already there"] * 4
    with pytest.raises(ShipwayError, match=r"another a\+b.tar.gz is there already"):
        publish(publisher, release(b"other"))
    assert forge.proxy.writes == []
    publish(publisher, release(b"other", overwrite=True))
    assert forge.page("v1.2.3rc1")[1] == on_disk()


@pytest.mark.parametrize(("series", "when", "lasting"), [(2, "before", True), (3, "after", True), (4, "after", False)])
def test_the_release_is_completed_whichever_request_failed(forge, tmp_path, series, when, lasting):
    publisher = forge.publisher('kinds = ["archive"]')
    for number in itertools.count(1):
        version = f"{series}.{number}"
        release = make_release(tmp_path / "dist", {"a.zip": ("archive", b"a")}, version=version, commit=forge.commit)
        forge.proxy.fail(number, when, lasting=lasting)
        try:
            publish(publisher, release)
        except ShipwayError as error:
            assert lasting and forge.proxy.failed and forge.gitea.token not in str(error)
            forge.proxy.mend()
            publish(publisher, release)
        else:
            if not forge.proxy.failed:
                assert number > 8
                break
        page, files = forge.page(f"v{version}")
        assert files == [("a.zip", b"a")] and not page["draft"]
