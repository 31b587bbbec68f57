"""The public index's addresses are only compared as values: `destination` and `problems` use no network."""

import json

import pytest
from twine import repository, utils

from shipway.deps.fetching import basic_login
from shipway.errors import ShipwayError
from shipway.publish.pypi.kind import PyPi
from shipway.publish.pypi.metadata import read_distribution
from support.indexes import SECRET, stranger  # noqa: F401
from support.publishing import make_release, problems, publish
from support.server import in_turn, status
from support.sources import python_index, wheel, zipped

NAME, CONTENT = wheel("demo", "1.0")
PRIVATE = "http://127.0.0.1:9/pypi"


@pytest.fixture
def release(tmp_path):
    return make_release(tmp_path / "dist", {NAME: ("wheel", CONTENT)})


@pytest.fixture
def index(server):
    def upload(exchange):
        server.routes |= python_index([(NAME, CONTENT)])
        exchange.reply(200)

    server.routes["/legacy/"] = upload
    return server


@pytest.fixture
def actions(index, other, monkeypatch):
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", other.url("/token?api-version=2"))
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "the-runners")
    other.routes["/token?api-version=2&audience=double"] = b'{"value": "the.identity"}'
    index.routes["/_/oidc/audience"] = b'{"audience": "double"}'
    index.routes["/_/oidc/mint-token"] = b'{"token": "minted"}'
    return other


def posts(server):
    return [request for request in server.requests if request.method == "POST"]


def test_the_defaults_are_twines(monkeypatch):
    found = PyPi().destination()
    assert (found.upload, found.simple) == (utils.DEFAULT_REPOSITORY, f"{repository.WAREHOUSE_WEB}simple/")
    assert PyPi().usual_size_limit == 100 * 2**20
    monkeypatch.setenv("TWINE_REPOSITORY", "testpypi")
    assert PyPi().destination().simple == f"{repository.TEST_WAREHOUSE}simple/"
    monkeypatch.setenv("TWINE_REPOSITORY_URL", PRIVATE)
    assert (PyPi().destination().simple, PyPi().usual_size_limit) == (f"{PRIVATE}/simple/", None)


def test_a_password_in_pypirc_serves_its_own_index_only(tmp_path, release):
    text = f"[distutils]\nindex-servers = pypi own\n[pypi]\npassword = a\n[own]\nrepository = {PRIVATE}/\n"
    (tmp_path / "home/.pypirc").write_text(f"{text}username = me\npassword = b\n")
    assert PyPi().destination().login == ("__token__", "a")
    assert PyPi(url=PRIVATE).destination().login == ("me", "b")
    assert "Set TWINE_PASSWORD" in problems(PyPi(url=f"{PRIVATE}2"), release)[0]
    (tmp_path / "home/.pypirc").write_text(SECRET)
    assert problems(PyPi(), release) == ["it: ~/.pypirc cannot be read as an INI file. Correct it."]


def test_a_named_token_has_no_fallback(release, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    assert "OWN is not set" in problems(PyPi(url=PRIVATE, token="OWN"), release)[0]


@pytest.mark.parametrize(
    ("version", "tag", "lines", "message", "everywhere"),
    [
        ("1.0", "linux_x86_64", "", "the platform tag linux_x86_64", False),
        ("1.0+cpu", "any", "", "the local version", False),
        ("1.0", "any", "Requires-Dist: a @ https://example.org/a.whl\n", "on a by its URL", False),
        ("1.0", "any", "Classifier: Private :: Do Not Upload\n", "the classifier", False),
        ("1.0", "any", f"Summary: {'x' * 513}\n", "a summary of over", False),
        ("1.0", "any", "Requires-Python: three\n", "fails `twine check`", True),
        ("1.0", "any", "\nAn `open link_\n", "not valid reStructuredText (line 1", True),
    ],
    ids=["tag", "local", "url", "private", "summary", "field", "markup"],
)
def test_what_an_index_refuses_is_a_problem(tmp_path, monkeypatch, version, tag, lines, message, everywhere):
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    content = zipped({"demo.dist-info/METADATA": f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n{lines}"})
    release = make_release(tmp_path / "dist", {f"demo-{version}-py3-none-{tag}.whl": ("wheel", content)})
    [problem] = problems(PyPi(), release)
    assert message in problem
    assert problems(PyPi(url=PRIVATE), release) == [problem] * everywhere


def test_a_file_that_is_no_wheel_is_a_problem(tmp_path):
    assert "fails `twine check`" in problems(PyPi(), make_release(tmp_path / "dist", {NAME: ("wheel", b"text")}))[-1]


def test_the_form_is_the_one_that_twine_sends(server, tmp_path, monkeypatch):
    lines = "Keywords: a,b\nProject-URL: Home, https://example.org\nClassifier: A\nClassifier: B\n\nZwölf\nlines"
    content = zipped({"demo.dist-info/METADATA": f"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n{lines}"})
    release = make_release(tmp_path / "dist", {NAME: ("wheel", content)})
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    server.routes |= python_index([(NAME, content)]) | {"/": status(200)}
    server.routes["/simple/demo/"] = in_turn(status(404), server.routes["/simple/demo/"])
    publish(PyPi(url=server.url()), release)
    repository.Repository(server.url(), "me", SECRET, True).upload(read_distribution(release.folder / NAME))

    def parts(request):
        boundary = request.headers.get_param("boundary").encode()
        return sorted(request.body.split(b"--" + boundary))

    ours, twines = map(parts, posts(server))
    assert ours == twines


def test_trusted_publishing_trades_the_jobs_identity_for_a_token(index, actions, release):
    publisher = PyPi(url=index.url("/legacy/"))
    assert problems(publisher, release) == []
    publish(publisher, release, dry_run=True)
    assert actions.requests == posts(index) == []
    assert publish(publisher, release) == [f"it: {NAME}: uploaded, and read back"]
    minting, upload = posts(index)
    assert actions.requests[0].headers["Authorization"] == "Bearer the-runners"
    assert json.loads(minting.body) == {"token": "the.identity"}
    assert upload.headers["Authorization"] == basic_login("__token__", "minted")["Authorization"]


def test_gitlabs_identity_comes_from_a_variable(index, actions, release, monkeypatch):
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL")
    monkeypatch.setenv("GITLAB_CI", "true")
    monkeypatch.setenv("DOUBLE_ID_TOKEN", "gitlabs")
    publish(PyPi(url=index.url("/legacy/")), release)
    assert json.loads(posts(index)[0].body) == {"token": "gitlabs"}


@pytest.mark.parametrize(
    ("path", "route", "message"),
    [
        ("audience", status(404), "offers no trusted publishing"),
        ("audience", b'{"audience": "pypi"}', "that the public index would accept"),
        ("mint-token", status(422, body=b"invalid-publisher: the.identity"), r"invalid-publisher: \*\*\*.*a trusted"),
    ],
)
def test_refused_trusted_publishing_says_why(index, actions, release, path, route, message):
    index.routes[f"/_/oidc/{path}"] = route
    with pytest.raises(ShipwayError, match=message):
        publish(PyPi(url=index.url("/legacy/")), release)


@pytest.mark.parametrize("content", [CONTENT, b"other"], ids=["same", "other"])
def test_a_listing_that_is_behind_is_waited_for_and_then_decides(server, release, monkeypatch, content):
    monkeypatch.setenv("TWINE_PASSWORD", "x")
    server.routes |= python_index([(NAME, content)], hashes=False)
    server.routes["/simple/demo/"] = in_turn(*[status(404)] * 3, server.routes["/simple/demo/"])
    server.routes["/"] = status(400, body=b"File already exists")
    if content == CONTENT:
        assert publish(PyPi(url=server.url()), release) == [f"it: {NAME}: uploaded, and read back"]
    else:
        with pytest.raises(ShipwayError, match="serves other bytes"):
            publish(PyPi(url=server.url()), release)


def test_an_index_elsewhere_is_named_by_a_setting_and_gets_no_credentials(server, other, release, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    server.routes["/"] = status(200)
    other.routes |= python_index([(NAME, CONTENT)], hashes=False)
    with pytest.raises(ShipwayError, match="set `index-url`"):
        publish(PyPi(url=server.url()), release)
    assert publish(PyPi(url=server.url(), index_url=other.url("/simple")), release) == [f"it: {NAME}: already there"]
    assert {request.headers["Authorization"] for request in other.requests} == {None}
