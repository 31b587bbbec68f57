"""Fixtures for the tests of deps: two loopback servers, and no waiting between attempts."""

import pytest

from support.server import Server


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def other():
    with Server() as running:
        yield running


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("shipway.net.http.sleep", lambda seconds: None)
