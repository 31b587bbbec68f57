"""Write presets files, and compare what Shipway reads from them with what the real CMake does."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

from cmake import CMAKE_BIN_DIR

# isort: split
# Ruff would take the cmake package for the repository's cmake/ folder.
import pytest

from shipway.builders.cmake.presets import read_presets
from shipway.errors import UsageError

TOOLS = Path(CMAKE_BIN_DIR)
KINDS = ("configure", "build", "test", "package", "workflow")
HOST = platform.system()
# Nothing of the developer's own environment, such as CTEST_NO_TESTS_ACTION, may reach either side.
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}


def write(folder, name="CMakePresets.json", **fields):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": 13, **fields}, indent=1), encoding="utf-8")
    return path


def read(source, host=HOST, **variables):
    return read_presets(source, host, ENVIRONMENT | variables)


def refusal(source, **variables):
    with pytest.raises(UsageError) as caught:
        read(source, **variables)
    return str(caught.value)


def run(tool, source, *arguments, **variables):
    return subprocess.run(
        [TOOLS / tool, *arguments],
        cwd=source,
        env=ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=120,
    )


def available(presets):
    return {kind: [name for name, each in getattr(presets, kind).items() if not each.unavailable] for kind in KINDS}


def agreed(source, **variables):
    """The presets in `source`, or None when they are refused, once CMake is seen to say the same of them."""
    listing = run("cmake", source, "--list-presets=all", **variables)
    try:
        presets = read(source, **variables)
    except UsageError as error:
        assert listing.returncode, f"only Shipway refuses: {error}"
        assert re.fullmatch(r".+?\.json(:\d+:\d+)?: .+\. [A-Z].*[.?]", str(error)), f"not a clear message: {error}"
        return None
    # A project without presets is a mistake to CMake, and an ordinary project to Shipway.
    assert not (listing.returncode and presets.files), f"only CMake refuses: {listing.stderr}"
    ours, theirs = available(presets), _listed(listing.stdout)
    assert ours == theirs, f"Shipway lists {ours}\n  CMake lists {theirs}"
    for name in ours["configure"]:
        _compare_values(source, presets.configure[name], variables)
    return presets


def _listed(output):
    names = {kind: [] for kind in KINDS}
    for line in output.split("\n"):
        if heading := re.fullmatch(r"Available (\w+) presets:", line):
            kind = heading[1]
        elif entry := re.fullmatch(r'  "(.*?)"(?: +- .*)?', line):
            names[kind].append(entry[1])
    return names


def _compare_values(source, preset, variables):
    shown = run("cmake", source, f"--preset={preset.name}", "-N", "--log-level=VERBOSE", **variables)
    assert not shown.returncode, f"{preset.name}: {shown.stderr}"
    cache, _, environment = shown.stdout.partition("Preset environment variables:")
    theirs = _assignments(cache), _assignments(environment)
    ours = preset.cache_variables, {name: value for name, value in preset.environment.items() if value is not None}
    assert ours == theirs, f"{preset.name}: Shipway has {ours}\n  CMake has {theirs}"


def _assignments(text):
    return dict(re.findall(r'^  ([^:=\n]+)(?::[A-Z]+)?="(.*?)"$', text, re.MULTILINE | re.DOTALL))
