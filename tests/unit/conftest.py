import pytest

from shipway.run import record_shortcut


@pytest.fixture(autouse=True)
def without_shortcuts(monkeypatch):
    """These tests are of the rules themselves, and a rehearsal lengthens each run. The end-to-end tests keep it."""
    monkeypatch.setattr(record_shortcut, "leave_shortcut", lambda task, options: None)
