import pytest

from shipway.deps.kinds.conda.rattler_process import ask
from shipway.errors import ShipwayError


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os._exit(134)", "rattler ended with status 134"),
        (
            "raise ValueError('no way to https://me:secret@example.org/t/secret/x')",
            r"https\*\*\*example.org/t/\*\*\*/x",
        ),
    ],
)
def test_a_failure_of_rattler_is_a_message_without_secrets(tmp_path, monkeypatch, code, words):
    (tmp_path / "rattler.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ShipwayError, match=f"(?s)^It failed. Check .*{words}"):
        ask("address", "It failed", channel="channel")
