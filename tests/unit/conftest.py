import pytest

from shipway.pipeline import rehearsal


@pytest.fixture(autouse=True)
def without_shortcuts(monkeypatch):
    """These tests are of the rules themselves, and a rehearsal lengthens each run. The end-to-end tests keep it."""
    monkeypatch.setattr(rehearsal, "leave_shortcut", lambda task, options: None)
