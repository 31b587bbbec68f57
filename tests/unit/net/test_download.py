"""Requests and downloads, against loopback servers that misbehave."""

import base64
import errno
import gzip
import hashlib
import os
import random
import select
import socket
import ssl
import subprocess
import sys
import traceback

import pytest
import trustme

from shipway.errors import ShipwayError, UsageError
from shipway.net import http
from shipway.net.download import Digests, HashMismatch, download
from shipway.net.http import Address, HttpError, get_bytes, get_json, redact
from support.project import is_wine
from support.server import Server, cut, in_turn, redirect, status

BODY = random.Random(0).randbytes(10_000)
OTHER = random.Random(1).randbytes(10_000)
SHA256 = hashlib.sha256(BODY).hexdigest()
PAGE = b"\n<!DOCTYPE html><html><body>Please sign in</body></html>"
TOKENS = {"Authorization": "Bearer s3cret", "Private-Token": "s3cret"}
own_authority = pytest.mark.skipif(is_wine(), reason="Wine 8 cannot verify a chain against a given authority")


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path_factory):
    """The waits that would have been slept, in an environment without the host's proxies and credentials."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name in (*http.CERTIFICATE_VARIABLES, "NETRC", "SHIPWAY_HTTP_TIMEOUT"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "unused.invalid")  # With no variable at all, the system's settings would apply.
    home = str(tmp_path_factory.mktemp("home"))
    monkeypatch.setenv("HOME", home)
    monkeypatch.setenv("USERPROFILE", home)
    monkeypatch.setattr(http, "sleep", (slept := []).append)
    return slept


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def other():
    with Server({"/f": BODY}) as running:
        yield running


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def secure(authority, tmp_path_factory):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Server({"/f": BODY}, tls=context) as running:
        running.authority = str(tmp_path_factory.getbasetemp() / "authority.pem")
        authority.cert_pem.write_to_path(running.authority)
        yield running


@pytest.fixture
def fetch(server, tmp_path):
    def run(route, path="/f", **options):
        server.routes[path] = route
        digests = download([Address(server.url(path))], tmp_path / "file", what="zlib", **options)
        assert list(tmp_path.iterdir()) == [tmp_path / "file"]
        content = (tmp_path / "file").read_bytes()
        assert digests == Digests(
            hashlib.sha256(content).hexdigest(), hashlib.sha512(content).hexdigest(), len(content)
        )
        return content

    return run


def sent(server, header):
    return [request.headers[header] for request in server.requests]


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def test_a_download_is_verified_and_reports_progress(fetch):
    seen = []
    hashes = {"sha256": SHA256.upper(), "sha512": hashlib.sha512(BODY).hexdigest()}
    assert fetch(BODY, progress=lambda *each: seen.append(each), **hashes) == BODY
    assert (seen[0], seen[-1]) == ((0, 10_000), (10_000, 10_000))


def test_an_empty_file_is_a_file(fetch):
    assert fetch(b"") == b""


def test_a_cut_connection_resumes_for_as_long_as_it_advances(fetch, server):
    notes = []
    assert fetch(cut(BODY, 1000, {"ETag": '"v1"'}), note=notes.append) == BODY
    assert sent(server, "Range") == [None, *(f"bytes={n}000-" for n in range(1, 10))]
    assert sent(server, "If-Range") == [None] + ['"v1"'] * 9
    assert len(notes) == 9


def test_a_weak_etag_gives_way_to_the_date(fetch, server):
    headers = {"ETag": 'W/"v1"', "Last-Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
    assert fetch(cut(BODY, 6000, headers)) == BODY
    assert sent(server, "If-Range") == [None, headers["Last-Modified"]]


def ignoring_if_range(exchange):
    del exchange.headers["If-Range"]
    exchange.serve(OTHER)


@pytest.mark.parametrize(
    ("later", "content"),
    [
        pytest.param([status(200, body=BODY)], BODY, id="Range is ignored"),
        pytest.param([OTHER], OTHER, id="the file changed"),
        pytest.param([ignoring_if_range], OTHER, id="the file changed and If-Range is ignored"),
        pytest.param([status(206, {"Content-Range": "bytes 5-9999/10000"}, BODY[5:]), BODY], BODY, id="wrong range"),
        pytest.param([status(206, {"Content-Range": "bytes 4000-4999/10000"}, BODY[4000:5000]), BODY], BODY, id="part"),
        pytest.param([status(416), BODY], BODY, id="the range is refused"),
    ],
)
def test_a_resumed_download_is_never_a_mixture(fetch, later, content):
    assert fetch(in_turn(cut(BODY, 4000), *later)) == content


def test_without_a_validator_or_a_hash_a_cut_download_starts_over(fetch, server):
    assert fetch(in_turn(cut(BODY, 4000, {"ETag": ""}), OTHER)) == OTHER
    assert sent(server, "Range") == [None, None]


@pytest.mark.parametrize(
    ("left", "sha256", "ranges"),
    [
        pytest.param(BODY[:4000], SHA256, ["bytes=4000-"], id="good"),
        pytest.param(BODY, SHA256, [], id="complete"),
        pytest.param(OTHER[:4000], SHA256, ["bytes=4000-", None], id="damaged"),
        pytest.param(BODY + OTHER, SHA256, ["bytes=20000-", None], id="too long"),
        pytest.param(OTHER[:4000], None, [None], id="no hash"),
    ],
)
def test_a_partial_file_is_trusted_only_as_far_as_the_hash_allows(fetch, server, tmp_path, left, sha256, ranges):
    (tmp_path / "file.partial").write_bytes(left)
    assert fetch(BODY, sha256=sha256) == BODY
    assert sent(server, "Range") == ranges


def test_the_next_run_continues_a_failed_download(fetch, server):
    with pytest.raises(HttpError):
        fetch(in_turn(cut(BODY, 4000), status(503)), sha256=SHA256)
    assert fetch(BODY, sha256=SHA256) == BODY
    assert sent(server, "Range")[-1] == "bytes=4000-"


def test_retries_back_off_and_end(fetch, waits, tmp_path):
    with pytest.raises(HttpError, match=r"zlib: .* 503 Service Unavailable \(5 attempts\)\. Run again") as caught:
        fetch(status(503))
    assert (caught.value.status, waits, list(tmp_path.iterdir())) == (503, [0.5, 1, 2, 4], [])


def test_a_server_that_drips_is_given_up(fetch, server, monkeypatch):
    monkeypatch.setattr(http, "MAX_ATTEMPTS", 8)
    with pytest.raises(HttpError, match="cut off"):
        fetch(cut(BODY, 1))
    assert len(server.requests) == 8


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        ("7", 7),
        ("300", 300),
        ("Wed, 01 Jan 2020 00:00:00 GMT", 0.5),
        *((nonsense, 0.5) for nonsense in ("soon", "-3", "nan", "inf")),
    ],
)
def test_retry_after_is_obeyed_within_bounds(fetch, waits, value, wait):
    assert fetch(in_turn(status(429, {"Retry-After": value}), BODY)) == BODY
    assert waits == [wait]


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        ('"resolvers";r=0;t=300', 301),
        ('"hour";r=9;t=3000, "api"; t=55; r=0', 56),
        ('"api";r=499;t=55', 0.5),
        ("r=;t", 0.5),
    ],
)
def test_a_used_up_rate_limit_is_waited_for(fetch, waits, value, wait):
    assert fetch(in_turn(status(429, {"RateLimit": value}), BODY)) == BODY
    assert waits == [wait]


@pytest.mark.parametrize(
    "headers",
    [{"Retry-After": "86400"}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, {"RateLimit": "a;r=0;t=900"}],
)
def test_a_long_wait_is_told_and_not_begun(fetch, server, waits, headers):
    with pytest.raises(HttpError, match=r"429 .* asks for a wait of [\d,]+ minutes"):
        fetch(status(429, headers))
    assert (len(server.requests), waits) == (1, [])


@pytest.mark.parametrize(("code", "remedy"), [(401, "netrc"), (403, "credentials"), (404, "Check the address")])
def test_a_refusal_is_not_retried(fetch, server, code, remedy):
    with pytest.raises(HttpError, match=f"zlib: {server.url('/f')} answered {code} .*{remedy}") as caught:
        fetch(status(code))
    assert (caught.value.status, len(server.requests)) == (code, 1)


def test_a_stalled_connection_times_out(fetch, monkeypatch):
    monkeypatch.setenv("SHIPWAY_HTTP_TIMEOUT", "0.05")
    with pytest.raises(HttpError, match=r"sent nothing for 0\.05 s.*SHIPWAY_HTTP_TIMEOUT"):
        fetch(lambda exchange: exchange.stall())


def test_a_stall_in_the_body_is_resumed(fetch, monkeypatch):
    monkeypatch.setenv("SHIPWAY_HTTP_TIMEOUT", "0.2")
    assert fetch(in_turn(lambda exchange: (exchange.serve(BODY, cut=4000), exchange.stall()), BODY)) == BODY


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_timeout_is_a_usage_error(fetch, monkeypatch, value):
    monkeypatch.setenv("SHIPWAY_HTTP_TIMEOUT", value)
    with pytest.raises(UsageError, match="SHIPWAY_HTTP_TIMEOUT"):
        fetch(BODY)


@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize(
    ("path", "content", "layered"),
    [
        pytest.param("/f.tar.gz", gzip.compress(BODY, mtime=0), False, id="label"),
        pytest.param("/latest", gzip.compress(bytes(257) + b"ustar" + BODY, mtime=0), False, id="label without a name"),
        pytest.param("/f.tar.gz", gzip.compress(BODY, mtime=0), True, id="zipped twice"),
        pytest.param("/model.onnx", BODY, True, id="zipped unasked"),
    ],
)
def test_content_encoding_does_not_change_the_file(fetch, path, content, layered, pinned):
    route = cut(gzip.compress(content) if layered else content, 6000, {"Content-Encoding": "gzip"})
    assert fetch(route, path, sha256=hashlib.sha256(content).hexdigest() if pinned else None) == content


@pytest.mark.parametrize("name", ["sha256", "sha512"])
def test_a_wrong_hash_names_everything_and_leaves_nothing(fetch, server, tmp_path, name):
    wanted, got = (hashlib.new(name, each).hexdigest() for each in (BODY, OTHER))
    with pytest.raises(HashMismatch, match=f"zlib: {server.url('/f')} .*{got}.*{wanted}.*lock --update"):
        fetch(cut(OTHER, 6000), **{name: wanted})
    assert list(tmp_path.iterdir()) == []
    assert sent(server, "Range").count(None) == 2


def test_an_html_page_with_status_200_is_called_one(fetch):
    with pytest.raises(HashMismatch, match="HTML page"):
        fetch(PAGE, sha256=SHA256)


def test_a_failed_download_keeps_the_old_file(fetch, tmp_path):
    fetch(BODY)
    with pytest.raises(HashMismatch):
        fetch(OTHER, sha256=SHA256)
    assert (tmp_path / "file").read_bytes() == BODY


def test_addresses_are_tried_in_order(server, tmp_path):
    server.routes = {"/wrong": OTHER, "/good": BODY}
    addresses, notes = [Address(server.url(path)) for path in ("/gone", "/wrong", "/good", "/spare")], []
    assert download(addresses, tmp_path / "file", what="zlib", sha256=SHA256, note=notes.append).sha256 == SHA256
    assert [request.path for request in server.requests] == ["/gone", "/wrong", "/good"]
    assert len(notes) == 2


def test_a_wrong_hash_is_still_reported_when_a_later_address_fails(server, tmp_path):
    server.routes["/wrong"] = OTHER
    addresses = [Address(server.url("/wrong")), Address(server.url("/gone"))]
    with pytest.raises(HashMismatch, match=f"(?s)/wrong.*{SHA256}.*/gone answered 404"):
        download(addresses, tmp_path / "file", what="zlib", sha256=SHA256)
    assert list(tmp_path.iterdir()) == []


def test_a_file_url_is_copied(tmp_path):
    (source := tmp_path / "a b#c.bin").write_bytes(BODY)
    assert download([Address(source.as_uri())], tmp_path / "new" / "file", what="zlib", sha256=SHA256).size == 10_000
    with pytest.raises(HttpError, match="cannot be read") as caught:
        download([Address((tmp_path / "gone").as_uri())], tmp_path / "file", what="zlib")
    assert caught.value.status == 404


def test_a_full_disk_is_explained(fetch, monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ShipwayError, match=r"disk is full.*SHIPWAY_CACHE"):
        fetch(BODY, sha256=SHA256)
    assert list(tmp_path.iterdir()) == []


def test_credentials_follow_a_redirect_within_their_origin_only(server, other):
    server.routes = {"/a": redirect("/b"), "/b": redirect(other.url("/f"))}
    assert get_bytes(Address(server.url("/a"), TOKENS)) == BODY
    for name, value in TOKENS.items():
        assert (sent(server, name), sent(other, name)) == ([value, value], [None])


def test_credentials_do_not_follow_to_another_name_of_the_host(server):
    server.routes = {"/a": redirect(f"http://localhost:{server.port}/f"), "/f": BODY}
    assert get_bytes(Address(server.url("/a"), TOKENS)) == BODY
    assert sent(server, "Private-Token") == ["s3cret", None]


@own_authority
def test_credentials_do_not_follow_from_https_to_http(secure, other, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", secure.authority)
    secure.routes["/a"] = redirect(other.url("/f"))
    assert get_bytes(Address(secure.url("/a"), TOKENS)) == BODY
    assert "s3cret" not in str(other.requests[0].headers)


def test_a_password_in_the_url_is_basic_auth_for_its_origin(server, other):
    server.routes = {"/a": redirect("/b"), "/b": redirect(other.url("/f"))}
    get_bytes(Address(f"http://me:p%40ss@127.0.0.1:{server.port}/a"))
    assert sent(server, "Authorization") + sent(other, "Authorization") == [basic("me:p@ss")] * 2 + [None]


def test_netrc_is_basic_auth_for_the_origin_unless_a_token_is_given(server, other, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password pass\n")
    server.routes["/a"] = redirect(other.url("/f"))
    get_bytes(Address(server.url("/a")))
    get_bytes(Address(server.url("/a"), TOKENS))
    (tmp_path / ".netrc").write_text("not a netrc\n")
    get_bytes(Address(server.url("/a")))
    assert sent(server, "Authorization") == [basic("me:pass"), "Bearer s3cret", None]
    assert sent(other, "Authorization") == [None] * 3


def test_a_redirect_cannot_loop_or_name_a_local_file(server, tmp_path):
    (tmp_path / "private").write_bytes(BODY)
    server.routes = {"/loop": redirect("/loop"), "/local": redirect((tmp_path / "private").as_uri())}
    for path in server.routes:
        with pytest.raises(HttpError, match="redirects"):
            get_bytes(Address(server.url(path)))


@pytest.mark.parametrize(
    ("url", "token"),
    [
        *((f"http://me:s3cret@HOST/{path}?key=s3cret#s3cret", "s3cret") for path in ("gone", "cut", "wrong", "signed")),
        ("http://HOST/t/s3cret/gone", "s3cret"),
        ("http://HOST/wrong", "s3cret\n"),
        ("http://HOST/wrong", "s3cret\N{RIGHT DOUBLE QUOTATION MARK}"),
        ("http://me:s3cret/x@HOST/wrong", "s3cret"),
        ("http://me:s3cret#x@HOST/wrong", "s3cret"),
        ("me:s3cret@HOST/wrong", "s3cret"),
    ],
)
def test_secrets_never_appear_in_messages(server, other, tmp_path, url, token):
    server.routes = {"/cut": cut(BODY, 0), "/wrong": OTHER, "/signed": redirect(other.url("/s3cret?key=s3cret"))}
    address, notes = Address(url.replace("HOST", f"127.0.0.1:{server.port}"), {"Private-Token": token}), []
    with pytest.raises(ShipwayError) as caught:
        download([address] * 2, tmp_path / "file", what="zlib", sha256=SHA256, note=notes.append)
    assert "s3cret" not in "".join([*traceback.format_exception(caught.value), *notes, repr(address)])


def test_redaction_keeps_what_identifies_the_file():
    assert redact("https://me:p@ss@[::1]:8443/@scope/a.tgz?key=1#top") == "https://[::1]:8443/@scope/a.tgz"
    assert redact("file:///srv/a@1.zip") == "file:///srv/a@1.zip"


def test_a_closed_port_is_retried_and_explained(waits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.MonkeyPatch.context() as patch, pytest.raises(HttpError, match="Check the network") as caught:
            patch.setenv("SHIPWAY_HTTP_TIMEOUT", "0.1")  # Not every system refuses at once.
            get_bytes(Address(f"http://127.0.0.1:{unheard.getsockname()[1]}/f"))
    assert (caught.value.status, len(waits)) == (None, 4)


def test_http_proxy_and_no_proxy_are_honoured(server, other, monkeypatch):
    server.routes[other.url("/f")] = b"from the proxy"
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("HTTP_PROXY", f"http://me:pass@127.0.0.1:{server.port}")
    assert get_bytes(Address(other.url("/f"))) == b"from the proxy"
    assert sent(server, "Proxy-Authorization") == [basic("me:pass")]
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert get_bytes(Address(other.url("/f"))) == BODY


@own_authority
def test_https_goes_through_a_tunnel_that_sees_no_token(server, secure, monkeypatch):
    def tunnel(exchange):
        with socket.create_connection(("127.0.0.1", secure.port)) as far:
            exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {far: exchange.connection, exchange.connection: far}
            while data := (ready := select.select(list(ends), [], [])[0][0]).recv(65536):
                ends[ready].sendall(data)

    server.routes[f"127.0.0.1:{secure.port}"] = in_turn(tunnel, status(407))
    monkeypatch.setenv("HTTPS_PROXY", server.url())
    monkeypatch.setenv("SSL_CERT_FILE", secure.authority)
    assert get_bytes(Address(secure.url("/f"), TOKENS)) == BODY
    assert (sent(server, "Private-Token"), sent(secure, "Private-Token")) == ([None], ["s3cret"])
    with pytest.raises(HttpError, match=r"proxy answered 407.*HTTPS_PROXY"):
        get_bytes(Address(secure.url("/f")))


def test_an_unusable_proxy_is_a_usage_error(server, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"htp://me:s3cret@127.0.0.1:{server.port}")
    with pytest.raises(UsageError, match="HTTP_PROXY") as caught:
        get_bytes(Address(other.url("/f")))
    assert "s3cret" not in str(caught.value)


def test_an_unknown_authority_is_explained_and_not_retried(secure, waits):
    with pytest.raises(HttpError, match=r"not trusted.*SSL_CERT_FILE"):
        get_bytes(Address(secure.url("/f")))
    assert waits == []


@own_authority
def test_each_certificate_variable_adds_trust(secure, monkeypatch, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "unrelated.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "unrelated.pem"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure.authority)
    assert get_bytes(Address(secure.url("/f"))) == BODY


def test_a_missing_certificate_file_is_a_usage_error(secure, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    with pytest.raises(UsageError, match="REQUESTS_CA_BUNDLE"):
        get_bytes(Address(secure.url("/f")))


def test_an_api_reply_is_retried_and_decoded(server):
    zipped = status(200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": 1}'))
    server.routes["/api"] = in_turn(status(502), cut(b'{"a": 1}', 3), zipped)
    assert get_json(Address(server.url("/api"))) == {"a": 1}
    assert sent(server, "Accept") == ["application/json"] * 3


@pytest.mark.parametrize(("body", "words"), [(PAGE, "an HTML page"), (b"\xff\x00{", "not JSON"), (b"", "not JSON")])
def test_a_reply_that_is_not_json_is_explained(server, body, words):
    server.routes["/api"] = body
    with pytest.raises(HttpError, match=words):
        get_json(Address(server.url("/api")))


def test_an_api_reply_has_a_size_limit(other, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 5000)
    with pytest.raises(HttpError, match="over 5,000 bytes"):
        get_bytes(Address(other.url("/f")))


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, shipway.net.download, shipway.archives.unpack; assert not {'httpx2', 'zstandard'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
