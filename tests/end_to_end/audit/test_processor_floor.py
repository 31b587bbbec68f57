"""`cpu` is checked against the compiler's options, and by running the artifact on such a processor."""

from pathlib import Path

import pytest

from support.project import need
from support.released_library import CORE, releasable

pytestmark = pytest.mark.usefixtures("warm_cache")

HIDDEN = 'int answer(void) { __asm__("vzeroupper"); return 42; }'
DISPATCHED = 'int answer(void) { if (__builtin_cpu_supports("avx")) __asm__("vzeroupper"); return 42; }'


@pytest.fixture(autouse=True)
def _modern_processor():
    need("qemu-x86_64")
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")


@pytest.mark.parametrize("use", ['consumer = "consumer"', 'programs = [["check"]]'])
@pytest.mark.parametrize(("source", "code"), [(HIDDEN, 1), (DISPATCHED, 0)], ids=["always", "dispatched"])
def test_the_test_is_repeated_on_the_oldest_processor(tmp_path, use, source, code):
    project = releasable(tmp_path / "a", "", {"src/answer.c": source}, use, 'cpu = "x86-64-v2"')
    text = project.run("test", code=code).text
    assert ("fails on one of the level x86-64-v2" if code else "It also passed on a processor") in text
    assert project.report()["cpu"] == "x86-64-v2"


def test_a_higher_level_has_to_be_stated(tmp_path):
    project = releasable(tmp_path / "a", "target_compile_options(answer PRIVATE -mavx2)", {"src/answer.c": CORE})
    assert 'set `cpu = "x86-64-v3"`' in project.run("package", code=1).text
    assert "oldest processor: x86-64-v3" in project.run("test", "--set=targets.main.cpu=x86-64-v3").text
    assert "no level of linux-x64" in project.run("plan", "--set=targets.main.cpu=armv8-a", code=2).text
