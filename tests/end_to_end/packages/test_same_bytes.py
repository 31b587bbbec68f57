"""A warm checkout and a fresh clone, with paths and caches of other lengths, give the same artifacts."""

import subprocess
import sys

import pytest

from support.builds import by_hand
from support.library import library
from support.project import REPOSITORY, Project, need
from support.robustness import artifacts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names ELF files and Linux packages")

SETTINGS = """
    deps.z.conda = "zlib"
    packages.c.kind = "archive"
    packages.python = { kind = "wheel", path = "python", sdist = false }
"""
LINKS = "find_package(ZLIB REQUIRED)\ntarget_link_libraries(answer PRIVATE ZLIB::ZLIB)\n"
SOURCE = "#include <zlib.h>\nint answer(void) { return zlibVersion() ? 42 : 0; }\n"


@pytest.mark.parametrize(
    "compiler", ["", 'deps.cc = { conda = "gcc_linux-64 13.*", host = true }'], ids=["cc", "conda"]
)
def test_a_library_that_links_to_a_conda_dep(tmp_path, compiler):
    warm = library(tmp_path / "warm").settings(SETTINGS + compiler)
    warm.write({"CMakeLists.txt": warm.read("CMakeLists.txt") + LINKS, "src/answer.c": SOURCE}).run("lock")
    warm.commit()
    warm.run("package", CFLAGS="-g")
    by_hand(warm, "ctest", "--test-dir", "build/main")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2031-01-01T00:00:00Z")
        warm.write({"NOTES": "A later commit.\n"}).commit()
    warm.run("test", CFLAGS="-g")
    warm.git("clone", ".", tmp_path / "a-fresh-clone")
    fresh = Project(tmp_path / "a-fresh-clone")
    fresh.run("package", CFLAGS="-g", SHIPWAY_CACHE=tmp_path / "a-cache-with-a-longer-name")
    assert artifacts(warm) == artifacts(fresh)


def test_a_link_through_the_compiler_keeps_its_arguments_and_hides_its_folders(tmp_path):
    need("cc", "readelf")
    script, ids = REPOSITORY / "src/shipway/builders/cmake/link.cmake", set()
    project = Project(tmp_path).write({"a;b.c": "int main(void) { return 0; }\n"})
    for folder in ("/short", "/a much/longer one"):
        link = ["cc", "a;b.c", "-Wl,--build-id", f"-Wl,-rpath,{folder}:$ORIGIN", "-o", "a"]
        by_hand(project, "cmake", "-P", script, "--", *link)
        said = subprocess.run(["readelf", "-dn", tmp_path / "a"], capture_output=True, text=True, check=True).stdout
        assert f"[{folder}:$ORIGIN]" in said
        ids.add(said.split("Build ID: ")[1].split()[0])
    assert len(ids) == 1


def test_a_library_with_link_time_optimisation_and_debug_data(tmp_path):
    made = []
    for name in ("short", "a longer, other name"):
        project = library(tmp_path / name).settings('packages.c.kind = "archive"')
        project.run("package", CFLAGS="-g -flto")
        made.append(artifacts(project))
    assert made[0] == made[1]
