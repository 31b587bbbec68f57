"""CMake's own test files for presets, which are kept beside the repository, against the real cmake."""

import json
import os
import re
from pathlib import Path

import pytest

from support.presets import HOST, agreed, available

CASES = Path(__file__).resolve().parents[5] / "shared" / "presets-cases"
RECORDED = json.loads((CASES / "expected.json").read_text(encoding="utf-8")) if CASES.is_dir() else {"absent": None}

pytestmark = [
    pytest.mark.beyond_ci,
    pytest.mark.skipif(not CASES.is_dir(), reason="../shared/presets-cases, with CMake's own test files, is absent"),
]


def lay_out(case, source):
    folder, name = (CASES / case).parent, (CASES / case).name
    values = {
        b"RunCMake_GENERATOR": "Ninja",
        b"CMAKE_MAJOR_VERSION": "4",
        b"CMAKE_MINOR_VERSION": "5",
        b"RunCMake_SOURCE_DIR": folder.as_posix(),
        b"RunCMake_TEST_SOURCE_DIR": source.as_posix(),
    }
    files = {path.relative_to(folder).with_suffix(""): path for path in folder.rglob("*.json.in")}
    for target, suffix in (("CMakePresets.json", ""), ("CMakeUserPresets.json", "User")):
        if (template := folder / f"{name}{suffix}.json.in").exists():
            files[Path(target)] = template
    for target, template in files.items():
        content = re.sub(rb"@(\w+)@", lambda match: os.fsencode(values.get(match[1], "")), template.read_bytes())
        (source / target).parent.mkdir(exist_ok=True)
        (source / target).write_bytes(content)


@pytest.mark.parametrize("case", RECORDED)
def test_a_case_is_listed_or_refused_as_cmake_does(case, tmp_path):
    lay_out(case, tmp_path)

    presets = agreed(tmp_path)

    if HOST == "Linux":
        # Both sides would also agree on a case that was laid out wrongly.
        assert (presets and available(presets)) == (None if "error" in RECORDED[case] else RECORDED[case])
