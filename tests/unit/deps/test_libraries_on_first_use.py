"""A library that few projects need is installed when one does."""

import importlib
import sys
from unittest.mock import Mock

import pytest

from shipway.deps.fetching import Fetch, Fetcher
from shipway.deps.python_index import make_importable
from shipway.deps.store import Store
from shipway.errors import ShipwayError
from shipway.project.lock import Lock
from support.sources import python_index, use_index, wheel


@pytest.fixture
def fetch(tmp_path, cache, server, monkeypatch):
    server.routes |= python_index([wheel("seldom_used", "1.0")])
    use_index(monkeypatch, server.url("/simple"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    store = Store(cache)
    yield Fetch(Fetcher(root=tmp_path, lock=Lock(tmp_path), store=store), "model", Mock())
    store.close()
    sys.modules.pop("seldom_used", None)


def test_a_missing_library_is_installed_into_the_cache_once(fetch, server):
    make_importable(fetch, "seldom_used", "seldom-used")
    sys.path.pop()
    server.requests.clear()
    make_importable(fetch, "seldom_used", "seldom-used")
    assert importlib.import_module("seldom_used").VERSION == "1.0"
    assert not server.requests


def test_an_installed_library_is_used_as_it_is(fetch, server):
    make_importable(fetch, "pytest", "pytest")
    assert not server.requests


def test_a_library_that_the_index_lacks_is_named_with_a_remedy(fetch):
    with pytest.raises(ShipwayError, match=r"model needs seldom-used>=2, .* install it beside Shipway"):
        make_importable(fetch, "seldom_used", "seldom-used>=2")
