import pytest

from shipway.commands import build


@pytest.fixture(autouse=True)
def without_stamps(monkeypatch):
    """These tests are of the rules themselves, and a forecast lengthens each run. The end-to-end tests keep it."""
    monkeypatch.setattr(build, "leave_stamps", lambda task, options: None)
