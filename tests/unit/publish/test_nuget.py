import dataclasses
import json
from urllib.parse import parse_qs, urlsplit

import msgspec
import pytest

from shipway.errors import ShipwayError
from shipway.net.http import basic_login
from shipway.project.schema import InvalidSetting
from shipway.publish.base import CiAccess
from shipway.publish.nuget.kind import NuGet
from support.indexes import SECRET, stranger  # noqa: F401
from support.publishing import make_release, problems, publish, publisher_from
from support.server import in_turn, status
from support.sources import nupkg

PUSH = "/api/v2/package"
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
        "PackagePublish/2.0.0": other.url(PUSH),
        "PackageBaseAddress/3.0.0": server.url("/content/"),
        "RepositorySignatures/5.0.0": server.url("/signatures"),
    }
    index = {"resources": [{"@type": kind, "@id": url} for kind, url in resources.items()]}
    server.routes["/index.json"], other.routes[PUSH] = json.dumps(index).encode(), status(201)
    return NuGet(url=server.url("/index.json"))


@pytest.mark.parametrize(
    "answer", [status(201), status(409, body=b"A package with ID 'Is.Reserved' and version '1.0' already exists")]
)
def test_a_package_that_is_signed_and_served_late_is_the_same(feed, server, other, release, answer):
    other.routes[PUSH] = answer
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
    other.routes[PUSH] = status(403, body=f"The key {SECRET} has expired".encode())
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


@pytest.mark.parametrize("said", [b"This package ID has been reserved. Please", b"The package ID is reserved. You can"])
def test_a_reserved_id_is_told_at_once(feed, server, other, release, said):
    other.routes[PUSH] = status(409, body=said)
    with pytest.raises(ShipwayError, match="reserved the id Demo, or its prefix"):
        publish(feed, release)
    assert [each.path for each in server.requests].count(SERVED) == 1


def test_a_package_over_the_gallerys_limit_stops_the_release(feed, server, release):
    [item] = release.manifest.artifacts
    artifacts = (msgspec.structs.replace(item, size=250 * 2**20 + 1),)
    large = dataclasses.replace(release, manifest=msgspec.structs.replace(release.manifest, artifacts=artifacts))
    with pytest.raises(ShipwayError, match=r"Nothing was published:\n.*over the limit"):
        publish(feed, large, dry_run=True)
    assert publish(NuGet(url=feed.url, max_size="1 GB"), large, dry_run=True) == [f"it: {NAME}: would upload"]
    server.routes["/index.json"] = server.routes["/index.json"].replace(b"RepositorySignatures", b"Other")
    assert publish(feed, large, dry_run=True) == [f"it: {NAME}: would upload"]


@pytest.fixture
def trusted(feed, server, other, monkeypatch):
    """A job on GitHub Actions, and a gallery that takes each identity token once, from the user `me`."""
    issued = []

    def issue(exchange):
        issued.append(f"token-{len(server.requests)}-for-{parse_qs(urlsplit(exchange.path).query)['audience'][0]}")
        exchange.reply(200, json.dumps({"value": issued[-1]}).encode())

    def trade(exchange):
        token = exchange.headers["Authorization"].removeprefix("Bearer ")
        if exchange.headers["Content-Type"] != "application/json" or not exchange.headers["User-Agent"]:
            return exchange.reply(400)
        is_valid = token in issued and token.endswith(f"-for-{other.url()}")
        if not is_valid or json.loads(exchange.body) != {"username": "me", "tokenType": "ApiKey"}:
            return exchange.reply(401, json.dumps({"error": f"No matching trust policy for {token}"}).encode())
        issued.remove(token)
        return exchange.reply(200, b'{"apiKey": "traded"}')

    def push(exchange):
        if exchange.headers["X-NuGet-ApiKey"] != "traded":
            return exchange.reply(403)
        server.routes[SERVED] = package()
        return exchange.reply(201)

    monkeypatch.delenv("NUGET_API_KEY")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.url("/identity?api-version=2"))
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "the-runners")
    server.routes["/identity"] = issue
    other.routes |= {"/api/v2/token": in_turn(status(429, {"Retry-After": "30"}), trade), PUSH: push}
    return NuGet(url=feed.url, user="me", trusted_publishing=True)


def test_trusted_publishing_trades_the_jobs_identity_for_a_key(trusted, server, other, release):
    assert problems(trusted, release) == []
    publish(trusted, release, dry_run=True)
    assert other.requests == []
    assert publish(trusted, release)[-1] == f"it: {NAME}: uploaded, and read back"
    assert {each.headers["Authorization"] for each in server.requests} == {None, "Bearer the-runners"}
    assert trusted.ci_access(has_identity_tokens=True) == CiAccess(permissions=("id-token",))
    assert trusted.ci_access(has_identity_tokens=False) == CiAccess(secrets=("NUGET_API_KEY",))


def test_trusted_publishing_that_cannot_work_says_why(trusted, server, release, monkeypatch):
    with pytest.raises(ShipwayError, match=r"No matching trust policy for \*\*\*.*`user` must be the profile name"):
        publish(msgspec.structs.replace(trusted, user="team"), release)
    server.routes["/index.json"] = server.routes["/index.json"].replace(b"RepositorySignatures", b"Other")
    with pytest.raises(ShipwayError, match="offers no trusted publishing"):
        publish(trusted, release, dry_run=True)
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL")
    assert "id-token: write" in problems(trusted, release)[0]
    for settings, key in (("", "user"), ('user = "me"\ntoken = "KEY"', "token")):
        with pytest.raises(InvalidSetting, match=key):
            publisher_from(f"trusted-publishing = true\n{settings}", NuGet)
