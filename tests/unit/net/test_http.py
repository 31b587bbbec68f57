import hashlib

import pytest

from shipway.net.http import Address, Form, HttpError, basic_login
from shipway.net.upload import send_once, send_request, send_safely, sha256_at
from support.publishing import Proxy
from support.server import status


def test_a_file_follows_a_redirect_and_its_credentials_do_not(server, other, tmp_path):
    (tmp_path / "a").write_bytes(b"content")
    server.routes["/a"] = status(307, {"Location": other.url("/b")})
    other.routes["/b"] = status(201)
    assert send_request("PUT", Address(server.url("/a"), {"X-Key": "secret"}), body=tmp_path / "a").status == 201
    assert [(each.body, each.headers["X-Key"]) for each in server.requests + other.requests] == [
        (b"content", "secret"),
        (b"content", None),
    ]


def test_a_form_is_sent_whole_again_after_a_redirect(server, tmp_path):
    (tmp_path / "a+b.whl").write_bytes(b"content")
    server.routes |= {"/a": status(308, {"Location": "/b"}), "/b": status(201)}
    send_request("POST", Address(server.url("/a")), body=Form({"name": "demo"}, "file", tmp_path / "a+b.whl"))
    first, second = (each.body.replace(each.headers.get_param("boundary").encode(), b"") for each in server.requests)
    assert first == second
    assert b'filename="a+b.whl"\r\nContent-Type: application/octet-stream\r\n\r\ncontent\r\n' in second


def test_a_redirect_that_would_turn_an_upload_into_a_get_is_an_error(server):
    server.routes |= {"/a": status(302, {"Location": "/sign-in"}), "/sign-in": b"Welcome"}
    with pytest.raises(HttpError, match=r"did not take the POST, and points to .*/sign-in"):
        send_request("POST", Address(server.url("/a")), body=b"x")


def test_a_refusal_gives_the_reason_without_the_credentials(server):
    server.routes["/a"] = lambda it: it.reply(403, f"<p>hunter2 is old: {it.headers['Authorization']}</p>".encode())
    with pytest.raises(HttpError, match=r"403 Forbidden: \*\*\* is old: Basic \*\*\*\. Check"):
        send_request("PUT", Address(server.url("/a"), basic_login("me", "hunter2")), body=b"x")


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_upload_arrives_once_whether_it_or_its_reply_is_lost(server, when):
    server.routes["/a"] = status(201)
    with Proxy(server.url()) as proxy:
        proxy.fail(1, when, lasting=False)
        send_safely(lambda: send_once("POST", Address(proxy.url("/a")), body=b"x"), lambda: bool(server.requests))
    assert proxy.failed
    assert [each.body for each in server.requests] == [b"x"]


def test_a_download_is_hashed_and_an_absent_one_is_none(server, tmp_path):
    server.routes["/a"] = b"content"
    assert sha256_at(Address(server.url("/a")), keep=tmp_path / "a") == hashlib.sha256(b"content").hexdigest()
    assert (tmp_path / "a").read_bytes() == b"content"
    assert sha256_at(Address(server.url("/b"))) is None
