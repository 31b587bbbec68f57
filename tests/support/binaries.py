"""Tiny real binaries: ELF from gcc, Mach-O and PE from zig. Those without a C library take milliseconds."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from shipway.audit.policy import AuditSettings, audit
from shipway.project.platforms import PLATFORMS
from shipway.system.tools import cache_folder
from support.project import need

LINUX, MACOS, WINDOWS = PLATFORMS["linux-x64"], PLATFORMS["macos-arm64"], PLATFORMS["windows-x64"]

LEAF = "int leaf(void) { return 40; }"
CORE = "int leaf(void); int core(void) { return leaf() + 2; }"
MAIN = "int core(void); int main(void) { return core(); }"
COPIES_A_STRING = """
    #include <stdio.h>
    #include <string.h>
    int greet(const char *name) { char line[32]; strcpy(line, name); return puts(line); }
"""

_ZIG_CACHE = cache_folder() / "zig-tests"


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def gcc(path, source, *flags):
    """A library with its file's name as SONAME if that name has .so in it, else a program."""
    need("gcc")
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        pytest.skip("needs Linux on x86-64")
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if ".so" in path.name else []
    output("gcc", *kind, "-o", path, "-xc", "-", "-xnone", *flags, input=source)
    return path


def zig(path, source, target, *flags):
    """A program if the source has a main, else a library."""
    ziglang = pytest.importorskip("ziglang")

    path.parent.mkdir(parents=True, exist_ok=True)
    code = path.with_name("source.c")
    command = ["build-exe"] if "main(" in source else ["build-lib", "-dynamic"]
    if "windows" in target:
        command += [
            "-fentry=start" if "main(" in source else "-fno-entry",
            "--subsystem",
            "console",
            "-fno-emit-implib",
        ]
        source = re.sub(r"int \w+\(void\) {", r"__declspec(dllexport) \g<0>", source.replace("main(", "start("))
    code.write_text(source)
    command += ["-target", target, "-OReleaseSmall", "-fno-compiler-rt", f"-femit-bin={path}", *flags, code.name]
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(_ZIG_CACHE), "ZIG_LOCAL_CACHE_DIR": str(_ZIG_CACHE)}
    output(Path(ziglang.__file__).with_name("zig"), *command, cwd=path.parent, env=os.environ | caches)
    code.unlink()
    return path


def put(root, files):
    """Each value is a file to copy, or text."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, root / name)
        else:
            (root / name).write_text(content)
    return root


def pack(root, name):
    """Beside `root`. A tar has a top folder and keeps symlinks; a zip follows them."""
    artifact = root.parent / name
    if ".tar" in name:
        with tarfile.open(artifact, "w:" + name.partition(".tar")[2].lstrip(".")) as archive:
            archive.add(root, "demo")
    else:
        with zipfile.ZipFile(artifact, "w") as archive:
            for path in sorted(root.rglob("*")):
                archive.write(path, path.relative_to(root))
    return artifact


def findings(artifact, platform=None, private=(), bundled=(), needs_binaries=False, **settings):
    options = {"platform": platform, "private": private, "bundled": bundled, "needs_binaries": needs_binaries}
    return audit(artifact, AuditSettings(**settings), **options).findings


def broken_rules(artifact, platform=None, **options):
    return [(Path(each.file).name, each.rule) for each in findings(artifact, platform, **options)]


def snapshot(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
