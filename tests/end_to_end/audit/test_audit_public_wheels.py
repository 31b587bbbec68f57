"""The audit on wheels that others built."""

import sys
import zipfile

import pytest

from shipway.audit.policy import AuditSettings, audit
from support.binaries import findings, output

TAGS = {"linux": "manylinux_2_28_x86_64", "macos": "macosx_14_0_arm64", "windows": "win_amd64"}


def download(cache, requirement, system):
    folder = cache / "test-wheels" / f"{requirement.replace('==', '-')}-{system}"
    if not list(folder.glob("*.whl")):
        options = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", f"--platform={TAGS[system]}"]
        output(sys.executable, "-m", "pip", "download", *options, "--dest", folder, requirement)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("system", TAGS)
@pytest.mark.parametrize("requirement", ["numpy==2.5.5", "onnxruntime==1.32.0"])
def test_a_good_wheel_is_accepted(warm_cache, requirement, system):
    result = audit(download(warm_cache, requirement, system), AuditSettings(), platform=None, needs_binaries=True)
    assert result.findings == []
    assert result.binaries >= 2


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_numpy_without_its_bundled_libraries_is_refused(warm_cache, tmp_path, system):
    wheel = download(warm_cache, "numpy==2.5.5", system)
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(tmp_path / wheel.name, "w") as broken:
        for name in whole.namelist():
            if not name.startswith("numpy.libs/"):
                broken.writestr(name, whole.read(name))
    found = findings(tmp_path / wheel.name)
    assert {each.rule for each in found} == {"needed-library"}
    assert any("openblas" in each.problem for each in found)


@pytest.mark.parametrize(("system", "rule", "floor"), [("linux", "glibc", "2.17"), ("macos", "macos", "13.0")])
def test_onnxruntime_does_not_meet_a_lower_floor_than_its_tag_s(warm_cache, system, rule, floor):
    wheel = download(warm_cache, "onnxruntime==1.32.0", system)
    assert {each.rule for each in findings(wheel, **{rule: floor})} == {rule}
