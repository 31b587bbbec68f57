"""A target that real Bazel builds, and Shipway packages."""

import sys

import pytest

from support.library import FILES
from support.project import Project, need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names ELF files")


def test_what_bazel_installs_is_packed_audited_and_tested(tmp_path, warm_cache):
    need("gcc", "g++")
    project = Project(tmp_path / "answer").write(
        {name: FILES[name] for name in ("LICENSE", "include/answer.h", "src/answer.c", "src/check.c")}
    )
    project.write(
        {
            # Nothing here loads a rule set, which Bazel would download.
            "WORKSPACE": "",
            "BUILD": """
                genrule(
                    name = "answer",
                    srcs = glob(["src/*.c", "include/*.h"]),
                    outs = ["libanswer.so", "check"],
                    cmd = "cc -shared -fPIC src/answer.c -o $(location libanswer.so) && " +
                          "cc -Iinclude src/*.c -o $(location check)",
                )
            """,
            "build.sh": """
                set -e
                bazel --batch --output_base="$1/base" build --symlink_prefix="$1/" :answer
                mkdir "$2/lib" "$2/bin"
                cp -r include "$2"
                cp "$1/bin/libanswer.so" "$2/lib"
                ln -s "$1/bin/check" "$2/bin"
            """,
        }
    ).settings("""
        deps.bazel = { conda = "bazel 6.*", host = true }
        targets.main = { presets = [], deps = "bazel", packages = ["c", "check"] }
        steps.bazel.run = ["sh", "build.sh", "{build}", "{install}"]
        packages = { c.kind = "archive", check.kind = "executable" }
    """)
    project.run("test")
    tested = {each["kind"]: each["tested"] for each in project.report()["artifacts"]}
    assert tested == {"archive": True, "symbols": True, "executable": True}
