"""The aar kind and the adb runner, on real ELF files.

No NDK or device is to be had, so both are stand-ins that follow their documentation: the NDK's toolchain file
chooses a Linux compiler by ANDROID_ABI, and the device is a folder of this machine.
"""

import os
import sys
import zipfile
from pathlib import Path

import pytest

from support.binaries import output
from support.library import library
from support.project import Project, need

pytestmark = [
    pytest.mark.usefixtures("warm_cache"),
    pytest.mark.skipif(sys.platform != "linux" or os.uname().machine != "x86_64", reason="the device is this machine"),
]

ADB = """#!{python}
import os, shutil, subprocess, sys
device = os.path.join(os.path.dirname(__file__), "device")
verb, *words = (word.replace("/data/local/tmp", device) for word in sys.argv[1:])
if not os.path.isdir(device):
    sys.exit("adb: no devices/emulators found")
if verb == "push":
    os.makedirs(os.path.dirname(words[1]), exist_ok=True)
    (shutil.copytree if os.path.isdir(words[0]) else shutil.copyfile)(*words)
elif words[0] == "getprop":
    print("x86_64,x86")
else:
    sys.exit(subprocess.call(" ".join(words), shell=True, env={{"PATH": os.defpath}}, cwd="/"))
"""
SETTINGS = """
[targets]
main = { platform = "android-x64", packages = ["android"], defines.CMAKE_SKIP_RPATH = true }
arm = { extends = "main", platform = "android-arm64" }

[steps.weights]
run = ["python", "-c", "import sys; open(sys.argv[1] + '/w', 'w').write('7')", "{output}"]
model = true

[deps.jdk]
conda = ["openjdk 21.*", "gradle"]
host = true

[packages.android]
kind = "aar"
namespace = "org.example.answer"
sources = ["java"]
deps = ["jdk"]
exclude = ["libc.so.6", "libpthread.so.0", "libdl.so.2"]
"""
CHECK = """
    #include <answer.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(void) {
      char path[999];
      snprintf(path, sizeof path, "%s/w", getenv("WEIGHTS_ROOT"));
      return answer() != 42 || !strstr(path, "/device/") || fgetc(fopen(path, "r")) != '7';
    }
"""


@pytest.fixture
def android(tmp_path, monkeypatch, warm_cache):
    import ziglang

    need("gcc")
    zig = Path(ziglang.__file__).with_name("zig")
    tools = Project(tmp_path / "tools").write(
        {
            "adb": ADB.format(python=sys.executable),
            "arm-cc": f'#!/bin/sh\nZIG_GLOBAL_CACHE_DIR="{warm_cache}/compilers/zig" '
            f'exec "{zig}" cc -target aarch64-linux-gnu.2.28 "$@"\n',
            "device/.keep": "",
            "ndk/source.properties": "Pkg.Desc = Android NDK\nPkg.Revision = 27.2.12479018\n",
            "ndk/build/cmake/android.toolchain.cmake": """
                set(CMAKE_SYSTEM_NAME Linux)
                set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
                set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
                if(ANDROID_ABI STREQUAL arm64-v8a)
                  find_program(CMAKE_C_COMPILER arm-cc)
                endif()
            """,
        }
    )
    for name in ("adb", "arm-cc"):
        (tools.root / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools.root}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ANDROID_NDK_ROOT", str(tools.root / "ndk"))
    java = "package org.example;\npublic class Answer { public static native int get(); }\n"
    return library(tmp_path / "answer").write({"java/Answer.java": java, "src/check.c": CHECK}).settings(SETTINGS)


def test_an_aar_gathers_several_abis_and_is_tested_on_the_device(android, tmp_path):
    need("aapt", "llvm-strip")
    android.run("test", "--target", "main", "--set", 'packages.android.targets=["main", "arm"]')
    [artifact] = android.report()["artifacts"]
    assert (artifact["path"].rpartition("/")[2], artifact["tested"]) == ("answer-1.0.0.aar", True)
    assert {each["runner"] for each in artifact["evidence"]} == {"adb"}
    assert "The device runs x86_64,x86" in android.steps("arm")["test:android"]["reason"]
    with zipfile.ZipFile(android.root / artifact["path"]) as aar:
        aar.extractall(tmp_path / "aar")
        assert {"jni/x86_64/libanswer.so", "jni/arm64-v8a/libanswer.so", "R.txt"} <= set(aar.namelist())
    assert zipfile.ZipFile(tmp_path / "aar/classes.jar").namelist() == ["org/example/Answer.class"]
    framework = "/usr/share/android-framework-res/framework-res.apk"
    output("aapt", "package", "-M", tmp_path / "aar/AndroidManifest.xml", "-I", framework, "-F", tmp_path / "a.apk")
    badging = output("aapt", "dump", "badging", tmp_path / "a.apk")
    assert "name='org.example.answer'" in badging and "sdkVersion:'24'" in badging


def test_a_library_that_is_aligned_to_4_kb_fails_the_audit(android):
    flags = "CMAKE_SHARED_LINKER_FLAGS=-Wl,-z,max-page-size=4096"
    out = android.run("package", "--target", "main", "--define", flags, code=1).out
    assert "jni/x86_64/libanswer.so [alignment]: it is aligned to 4 KB" in out


def test_without_a_device_the_tests_are_not_run(android, tmp_path):
    (tmp_path / "tools/device").rename(tmp_path / "unplugged")
    android.run("test", "--target", "main", "--only", "test:native")
    assert "adb reaches no device (adb: no devices/emulators found)" in android.steps()["test:native"]["reason"]


def test_without_an_ndk_the_message_says_how_to_get_one(android, monkeypatch, tmp_path):
    for name in ("ANDROID_NDK_ROOT", "ANDROID_NDK_HOME", "ANDROID_NDK", "ANDROID_HOME", "ANDROID_SDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    assert "sdkmanager" in android.run("build", "--target", "main", HOME=tmp_path, code=1).out
