"""The public index's addresses are only compared as values: `destination` and `problems` use no network."""

import json

import pytest
from twine import repository, utils

from shipway.errors import ShipwayError
from shipway.net.http import basic_login
from shipway.publish.pypi.kind import PyPi
from shipway.publish.pypi.metadata import read_distribution
from support.indexes import SECRET, stranger  # noqa: F401
from support.publishing import make_release, problems, publish
from support.server import in_turn, status
from support.sources import python_index, tar, wheel, zipped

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


def distribution(name, lines="", project="demo", files=None):
    """A wheel or an sdist of that file name, with `files` in its .dist-info or top folder."""
    stem = "-".join(name.removesuffix(".tar.gz").split("-")[:2])
    metadata = f"Metadata-Version: 2.4\nName: {project}\nVersion: {stem.partition('-')[2]}\n{lines}"
    if name.endswith(".whl"):
        files = {"METADATA": metadata, "WHEEL": "", "RECORD": "", **(files or {})}
        return "wheel", zipped({f"{stem}.dist-info/{path}": text for path, text in files.items() if text is not None})
    files = {"PKG-INFO": metadata, "pyproject.toml": "", **(files or {})}
    return "sdist", tar({f"{stem}/{path}": text for path, text in files.items()})


@pytest.fixture
def refused(tmp_path, monkeypatch):
    """Gives the problems of a file with the public index, and with a private one."""
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)

    def both(name, *arguments, **options):
        release = make_release(tmp_path / "dist", {name: distribution(name, *arguments, **options)})
        return problems(PyPi(), release), problems(PyPi(url=PRIVATE), release)

    return both


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("demo-1.0-py3-none-linux_x86_64.whl", "", "the platform tag linux_x86_64"),
        ("demo-1.0-py3-none-macosx_13_3_arm64.whl", "", "minor version has to be 0"),
        ("demo-1.0-py3-none-freebsd_14_amd64.whl", "", "the platform tag freebsd"),
        ("demo-1.0+cpu-py3-none-any.whl", "", "the local version"),
        ("Demo-1.0-py3-none-any.whl", "", "does not start with demo-1.0"),
        ("Demo-1.0.tar.gz", "", "another name than demo-1.0.tar.gz"),
        ("demo-1.0.RC1.tar.gz", "", "another name than demo-1.0rc1.tar.gz"),
        ("demo-1.0.tar.gz", "License-File: COPYING", "not at demo-1.0/COPYING"),
        (NAME, "License-File: COPYING", "not at demo-1.0.dist-info/licenses/COPYING"),
        (NAME, "License: MIT\nLicense-Expression: MIT", "both License and"),
        (NAME, "Requires-Dist: a @ https://example.org/a.whl", "on a by its URL"),
        (NAME, "Classifier: Private :: Do Not Upload", "set `url` to a private index"),
        (NAME, "Classifier: Programming Language :: Pyton", "Did you mean Programming Language :: Python?"),
        (NAME, "Classifier: Natural Language :: Ukranian", 'Use "Natural Language :: Ukrainian"'),
        (NAME, f"Project-URL: {'x' * 33}, https://example.org", "1 to 32 characters"),
        (NAME, "Project-URL: Source, git@example.org:demo.git", "the link"),
        (NAME, "Home-page: UNKNOWN", "the link"),
        (NAME, "Author-email: Me <me@build.local>", "the mail address"),
        (NAME, "Maintainer-email: nobody", "the mail address"),
        pytest.param(NAME, f"Summary: {'x' * 513}", "a summary of over", id="summary"),
    ],
)
def test_what_only_the_public_index_refuses_is_a_problem_only_there(refused, name, lines, message):
    [problem], elsewhere = refused(name, lines)
    assert message in problem and not elsewhere


def test_the_public_index_looks_into_a_wheel(refused, monkeypatch):
    assert "has no demo-1.0.dist-info/RECORD" in refused(NAME, files={"RECORD": None})[0][0]
    monkeypatch.setattr("shipway.publish.pypi.public_rules._HIGHEST_COMPRESSION", 0)
    monkeypatch.setattr("shipway.publish.pypi.public_rules._COMPRESSION_COUNTS_FROM", 1000)
    assert refused(NAME) == ([], [])
    assert "times its size" in refused(NAME, files={"padding": "0" * 1000})[0][0]


@pytest.mark.parametrize(
    "name",
    [
        "my_demo-1.0.tar.gz",
        "my_demo-1.0-cp312-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_2_aarch64.linux_armv7l.whl",
        "my_demo-1.0-1-py3-none-macosx_10_15_x86_64.macosx_14_0_arm64.win_arm64.android_24_arm64_v8a.whl",
    ],
)
def test_a_usual_distribution_is_no_problem(refused, name):
    lines = (
        f"License-Expression: MIT\nLicense-File: a/COPYING\nProject-URL: {'x' * 32}, https://example.org\n"
        'Classifier: Typing :: Typed\nAuthor-email: "Me, too" <me+py@test.example.org>'
    )
    files = {"licenses/a/COPYING" if name.endswith(".whl") else "a/COPYING": ""}
    assert refused(name, lines, project="My.Demo", files=files) == ([], [])


@pytest.mark.parametrize(
    ("lines", "message"),
    [("Requires-Python: three", "fails `twine check`"), ("\nAn `open link_\n", "not valid reStructuredText (line 1")],
)
def test_what_twine_refuses_is_a_problem_everywhere(refused, lines, message):
    [problem], elsewhere = refused(NAME, lines)
    assert message in problem and elsewhere == [problem]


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


@pytest.fixture
def signed(monkeypatch):
    """Lists the files that are given to the signer. The real one is in the end-to-end tests."""
    names = []

    def attest(items, root):
        names.extend(item.name for item in items)
        return {item.name: {"version": 1} for item in items}

    monkeypatch.setattr("shipway.publish.pypi.kind.attest", attest)
    return names


@pytest.mark.parametrize(
    ("is_public", "setting", "is_attested"),
    [(True, None, True), (True, False, False), (False, None, False), (False, True, True)],
)
def test_attestations_go_unasked_only_to_the_public_index(
    index, actions, release, signed, monkeypatch, is_public, setting, is_attested
):
    if is_public:
        monkeypatch.setattr(repository, "TEST_WAREHOUSE", index.url("/"))
    publisher = PyPi(url=index.url("/legacy/"), attestations=setting)
    publish(publisher, release, dry_run=True)
    assert signed == []
    publish(publisher, release)
    assert signed == ([NAME] if is_attested else [])
    assert (b'name="attestations"\r\n\r\n[{"version": 1}]' in posts(index)[-1].body) == is_attested


def test_attestations_without_an_identity_are_left_out_or_refused_if_asked_for(index, actions, release, monkeypatch):
    monkeypatch.setattr(repository, "TEST_WAREHOUSE", index.url("/"))
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL")
    monkeypatch.setenv("GITLAB_CI", "true")
    monkeypatch.setenv("DOUBLE_ID_TOKEN", "gitlabs")
    url = index.url("/legacy/")
    assert "SIGSTORE_ID_TOKEN" in publish(PyPi(url=url), release, dry_run=True)[0]
    with pytest.raises(ShipwayError, match="SIGSTORE_ID_TOKEN"):
        publish(PyPi(url=url, attestations=True), release, dry_run=True)
    monkeypatch.setenv("TWINE_PASSWORD", SECRET)
    assert publish(PyPi(url=url), release, dry_run=True) == [f"it: {NAME}: would upload"]
    with pytest.raises(ShipwayError, match="need trusted publishing"):
        publish(PyPi(url=url, attestations=True), release, dry_run=True)
