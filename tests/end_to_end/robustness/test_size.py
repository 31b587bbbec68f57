"""Many presets, many files and much output. `SIZE_SCALE=100` gives the full size, and `-s` shows the figures."""

import os
import subprocess
import sys
from unittest import mock

import pytest

from shipway.system import hashes
from support.steps import only_steps, step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")

SCALE = int(os.environ.get("SIZE_SCALE", "1"))
MEASURED = """
import re, sys, time
from shipway import cli
code = cli.main(sys.argv[1:])
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], code, file=sys.stderr)
"""


def peak_megabytes(project, label, *arguments, code=0):
    command = [sys.executable, "-c", MEASURED, *arguments]
    done = subprocess.run(command, cwd=project.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds, kilobytes, found = done.stderr.split()
    assert int(found) == code
    print(f"\n{label}: {float(seconds):.1f} s of CPU, {int(kilobytes) / 1000:.0f} MB")
    return int(kilobytes) / 1000


def test_memory_does_not_grow_with_a_steps_output(project):
    peaks = []
    for megabytes in (10, max(50, 10 * SCALE)):
        # One line without end is the hardest to pass on.
        only_steps(project, step("loud", f"for _ in range({megabytes}): print('x' * 10**6, end='')\nexit(1)"))
        peaks.append(peak_megabytes(project, f"{megabytes} MB of output", "test", "--verbose", code=1))
        log = project.root / ".shipway/main/loud.log"
        assert log.stat().st_size > megabytes * 10**6
        log.unlink()
    assert peaks[1] < peaks[0] + 20


def test_every_one_of_many_presets_is_planned(project):
    count = 10 * SCALE
    base = {"name": "base", "hidden": True, "generator": "Ninja", "binaryDir": "build/${presetName}"}
    presets = [{"name": f"p{index}", "inherits": "base"} for index in range(count)]
    users = [{"name": each["name"], "configurePreset": each["name"]} for each in presets]
    document = {"version": 6, "configurePresets": [base, *presets], "buildPresets": users, "testPresets": users}
    project.write({"CMakePresets.json": document})
    assert peak_megabytes(project, f"one of {count} presets", "test", "--target", f"p{count - 1}") < 200
    assert peak_megabytes(project, f"the plan of {count} presets", "plan") < 400
    assert project.statuses(f"p{count - 1}")["test:native"] == "passed"


def test_of_many_files_only_an_edited_one_is_read_again(project):
    count = 1000 * SCALE
    project.write({f"many/{index // 500}/{index}.c": f"int a{index};".encode() for index in range(count)}).git("init")
    project.settings('targets.main.inputs = ["."]')
    assert peak_megabytes(project, f"{count} files, first run", "test") < 250
    assert peak_megabytes(project, f"{count} files, no change", "test") < 250
    project.write({"many/0/0.c": "int b0;"})
    with mock.patch.object(hashes, "sha256_of", wraps=hashes.sha256_of) as read:
        project.run("test")
    assert {call.args[0] for call in read.mock_calls if "/many/" in str(call.args[0])} == {f"{project.root}/many/0/0.c"}
