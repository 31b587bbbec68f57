import msgspec
import pytest

from shipway.formats.report import Artifact


@pytest.mark.parametrize("step", ["package:python", "package:python:3.12"])
def test_an_artifact_of_a_report_without_the_package_field_gets_it_from_its_step(step):
    stored = {"path": "a.whl", "kind": "wheel", "sha256": "0", "tested": False, "evidence": [], "step": step}
    assert msgspec.convert(stored, Artifact).package == "python"
