"""A compiled project whose one test prints what it was built from, and ways to deceive the build tools."""

import contextlib
import os
import re
import subprocess
import sys
import time
from xml.etree import ElementTree

from support.project import need

CACHED = {"configure": "cached", "build": "cached", "test:native": "cached", "install": "cached"}


def presets(generator="Ninja", **fields):
    preset = {"name": "main", "generator": generator, "binaryDir": "${sourceDir}/build/main"} | fields
    return {"version": 6, "configurePresets": [{key: value for key, value in preset.items() if value is not None}]}


def cmake_lists(more=""):
    return "\n".join(
        [
            "cmake_minimum_required(VERSION 3.25)",
            "project(demo VERSION 1.2.3 LANGUAGES CXX)",
            "enable_testing()",
            "add_executable(show main.cpp value.cpp)",
            "add_test(NAME show COMMAND show)",
            more,
        ]
    )


def compiled(project, generator="Ninja", more="", value="VALUE", include="value.h", **fields):
    """The program prints the expression `value`, then the file data/data.txt in its working folder, if there is one."""
    need("c++", *["make"] * ("Makefiles" in generator))
    return project.write(
        {
            "CMakeLists.txt": cmake_lists(more),
            "CMakePresets.json": presets(generator, **fields),
            "value.h": "#define VALUE 1\n",
            "value.cpp": f'#include "{include}"\nint value() {{ return {value} + 0; }}\n',
            "main.cpp": r"""
                #include <stdio.h>
                int value();
                int main() {
                    printf("%d", value());
                    if (FILE* data = fopen("data/data.txt", "r")) printf(" %c", fgetc(data));
                }
            """,
        }
    )


def shown(project, *arguments, target="main", **variables):
    """Run the target, and return what its test printed."""
    project.run("test", "--target", target, *arguments, **variables)
    return ElementTree.parse(project.root / f".shipway/{target}/test.native.xml").findtext(".//system-out").strip()


def recompiled(project, target="main"):
    if project.statuses(target)["build"] == "cached":
        return []
    return sorted(re.findall(r"Building CXX object \S*/(\S+?)\.o", project.read(f".shipway/{target}/build.log")))


def edit_unseen(path, old, new):
    """Change a file's content, and neither its size nor its modification time."""
    status, text = path.stat(), path.read_text()
    assert old in text and len(old) == len(new)
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def by_hand(project, program, *arguments, **variables):
    """Run cmake or ctest as a user would, without Shipway."""
    from shipway.system.tools import cache_folder, cmake_folder, tool_path

    path = os.pathsep.join([*tool_path(cache_folder()), os.environ["PATH"]])
    command = [cmake_folder() / program, *arguments]
    environment = os.environ | {"PATH": path} | variables
    done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextlib.contextmanager
def running(project, *arguments, module="shipway", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    with subprocess.Popen([sys.executable, "-m", module, *arguments], cwd=project.root, **options) as process:
        try:
            yield process
        finally:
            process.kill()
