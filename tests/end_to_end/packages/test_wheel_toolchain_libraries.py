"""A wheel that links a library of one of its toolchains, as it does with cuBLAS."""

import subprocess
import sys
import zipfile

import pytest

from support.library import library
from support.sources import tar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="is about auditwheel")


def test_bundle_ships_it_once(tmp_path, warm_cache):
    project = library(tmp_path / "answer")
    build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-Wl,-soname,libblas2.so.1", "-o", tmp_path / "libblas2.so.1"]
    subprocess.run(build, input=b"int zero(void) { return 0; }", check=True)
    files = {"kit/lib/libblas2.so.1": (tmp_path / "libblas2.so.1").read_bytes(), "kit/LICENSE": "Free.\n"}
    (tmp_path / "kit.tar.gz").write_bytes(tar(files))
    project.write(
        {
            "python/CMakeLists.txt": project.read("python/CMakeLists.txt")
            + "target_link_libraries(_answer PRIVATE $ENV{KIT_ROOT}/lib/libblas2.so.1)\n",
            "python/module.c": "int zero(void);\n"
            + project.read("python/module.c").replace("answer())", "answer() + zero())"),
        }
    )
    project.settings(f"""
        deps.kit = {{ url = "{(tmp_path / "kit.tar.gz").as_uri()}", host = true }}
        packages.python = {{ kind = "wheel", path = "python", sdist = false, bundle = ["libblas2*"] }}
        targets.main = {{ deps = ["kit"], packages = ["python"] }}
    """).run("test")
    (wheel,) = project.report()["artifacts"]
    with zipfile.ZipFile(project.root / wheel["path"]) as archive:
        assert wheel["tested"] and [name for name in archive.namelist() if "libblas2" in name] == [
            "answer.libs/libblas2.so.1"
        ]
