import json

import pytest

from shipway.deps.fetching import basic_login
from shipway.errors import ShipwayError
from shipway.publish.nuget.kind import NuGet
from support.indexes import SECRET, stranger  # noqa: F401
from support.publishing import make_release, problems, publish
from support.server import in_turn, status
from support.sources import nupkg

NAME = "Demo.1.0.0-RC.nupkg"
SERVED = "/content/demo/1.0.0-rc/demo.1.0.0-rc.nupkg"


def package(text="first", **more):
    return nupkg("Demo", "1.0.0-RC+build", {"a.txt": text, **{f".{name}.p7s": each for name, each in more.items()}})


@pytest.fixture
def release(tmp_path):
    return make_release(tmp_path / "dist", {NAME: ("nuget", package())})


@pytest.fixture
def feed(server, other, stranger, monkeypatch):  # noqa: F811
    """Like the public feed, it takes packages on another host than it serves them on, and signs them."""
    monkeypatch.setenv("NUGET_API_KEY", SECRET)
    resources = {
        "PackagePublish/2.0.0": other.url("/push"),
        "PackageBaseAddress/3.0.0": server.url("/content/"),
        "RepositorySignatures/5.0.0": server.url("/signatures"),
    }
    index = {"resources": [{"@type": kind, "@id": url} for kind, url in resources.items()]}
    server.routes["/index.json"], other.routes["/push"] = json.dumps(index).encode(), status(201)
    return NuGet(url=server.url("/index.json"))


@pytest.mark.parametrize("answer", [201, 409])
def test_a_package_that_is_signed_and_served_late_is_the_same(feed, server, other, release, answer):
    other.routes["/push"] = status(answer)
    server.routes[SERVED] = in_turn(*[status(404)] * 15, package(signature="the feed's"))
    assert publish(feed, release)[-1] == f"it: {NAME}: uploaded, and read back"
    assert publish(feed, release) == [f"it: {NAME}: already there"]
    [push] = other.requests
    assert (push.headers["X-NuGet-ApiKey"], push.headers["X-NuGet-Protocol-Version"]) == (SECRET, "4.1.0")
    assert {(each.headers["Authorization"], each.headers["X-NuGet-ApiKey"]) for each in server.requests} == {
        (None, None)
    }


@pytest.mark.parametrize("served", [package("second", signature="the feed's"), b"no zip"], ids=["signed", "damaged"])
def test_other_content_is_refused_before_and_noticed_after(feed, server, release, served):
    server.routes[SERVED] = in_turn(status(404), served)
    with pytest.raises(ShipwayError, match="serves another package"):
        publish(feed, release)
    with pytest.raises(ShipwayError, match="Nothing was published"):
        publish(feed, release)


def test_a_private_feed_gets_the_key_as_a_password_when_it_asks(feed, server, release):
    server.routes[SERVED] = in_turn(status(401), package())
    assert publish(feed, release) == [f"it: {NAME}: already there"]
    assert server.requests[-1].headers["Authorization"] == basic_login("shipway", SECRET)["Authorization"]


def test_a_refused_key_is_not_shown(feed, other, release):
    other.routes["/push"] = status(403, body=f"The key {SECRET} has expired".encode())
    with pytest.raises(ShipwayError, match=r"The key \*\*\* has expired"):
        publish(feed, release)


@pytest.mark.parametrize(
    ("index", "message"),
    [(b"<html>", "not JSON"), (b"[]", "as a NuGet v3 feed"), (b'{"resources": []}', "has no Pack")],
)
def test_what_is_no_feed_is_named(feed, server, release, index, message):
    server.routes["/index.json"] = index
    with pytest.raises(ShipwayError, match=message):
        publish(feed, release)


def test_the_address_comes_from_nuget_config_or_is_asked_for(tmp_path, release):
    key, address = problems(NuGet(), release)
    assert "Set NUGET_API_KEY" in key
    assert "Set `url`" in address
    (tmp_path / "NuGet.Config").write_text(
        '<configuration><config><add key="defaultPushSource" value="Own" /></config>'
        '<packageSources><add key="own" value="http://127.0.0.1:9/index.json" /></packageSources></configuration>'
    )
    assert NuGet().feed_url(tmp_path / "project") == "http://127.0.0.1:9/index.json"
