"""The jar kind, with real Gradle and Maven. A run of either takes seconds, so each test makes several points."""

import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
import trustme

from shipway.deps.store import manifest_of
from shipway.packages.jni import MODULES
from shipway.system.files import remove
from shipway.system.tools import cmake_folder
from support.binaries import output
from support.java import TEST, java_binding
from support.project import REPOSITORY

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="names ELF files"),
    pytest.mark.usefixtures("warm_cache"),
]

# The repository's own JDK, with its pin, so that one copy in the cache serves both.
JAR = """
deps.jdk = { conda = ["openjdk 21.*", "gradle"], host = true }
[packages.java]
kind = "jar"
path = "java"
inputs = ["!java/src/test"]
"""
MAVEN = 'deps.maven = { conda = "maven 3.9.*", dependencies = false, host = true }'
GLUE = 'glue = "java"\nnative-folder = "jni-libs"\n'
PACK = """
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as jar:
    jar.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\\r\\n")
    for name, source in zip(sys.argv[2::2], sys.argv[3::2]):
        jar.write(source, name)
"""


def binding(root, tool, settings=GLUE):
    project = java_binding(root, tool).settings((MAVEN if tool == "maven" else "") + JAR + settings)
    return project.write({"shipway.lock": (REPOSITORY / "shipway.lock").read_bytes()})


@pytest.fixture(autouse=True)
def brief_jvms(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@pytest.fixture
def jdk(tmp_path, warm_cache):
    exports = binding(tmp_path / "jdk", "gradle").run("env").out
    return Path(shlex.split(re.search(r"^export JAVA_HOME=(.*)", exports, re.MULTILINE)[1])[0])


def packing_its_own(root, *members, settings=""):
    command = ["python", "pack.py", "{output}/own.jar", *members]
    return binding(root, "maven", f'command = {command}\noutput = "{{output}}/*.jar"\n{settings}').write(
        {"pack.py": PACK}
    )


def artifact(project, kind="jar"):
    [found] = [each for each in project.report()["artifacts"] if each["kind"] == kind]
    return project.root / found["path"], found["tested"]


def working_in(folder):
    marks = (each.info for each in psutil.process_iter(["cmdline", "environ", "name"]))
    return [each["cmdline"] for each in marks if each["name"] == "java" and str(folder) in str(each)]


def with_status(project, status):
    return {name for name, each in project.statuses().items() if each == status}


@pytest.mark.parametrize("tool", ["gradle", "maven"])
def test_an_ordinary_project_ships_a_reproducible_jar_and_is_tested_against_it(tmp_path, tool):
    answer = binding(tmp_path / "an answer", tool, GLUE + 'libraries = ["libanswer.*"]')
    sources = set(answer.root.glob("java/**/*"))
    variables = {"SOURCE_DATE_EPOCH": 1700000000, "LD_LIBRARY_PATH": tmp_path, "CFLAGS": "-g"}
    options = ("--set", 'version="1.2.0rc1"')
    answer.run("test", *options, **variables)
    assert not working_in(tmp_path)
    assert set(answer.root.glob("java/**/*")) == sources
    assert answer.steps()["test:java"]["tests"] == {"passed": 2, "failed": 0, "skipped": 1}
    (jar, tested), (pom, _) = artifact(answer), artifact(answer, "pom")
    assert (jar.name, pom.name, tested) == ("answer-1.2.0-rc1-linux-x64.jar", "answer-1.2.0-rc1.pom", True)
    names = [ElementTree.parse(pom).findtext(f"{{*}}{tag}") for tag in ("groupId", "artifactId", "version")]
    assert names == ["org.example", "answer", "1.2.0-rc1"]
    with zipfile.ZipFile(jar) as archive:
        assert archive.namelist()[:2] == ["META-INF/", "META-INF/MANIFEST.MF"]
        assert "META-INF/LICENSE" in archive.namelist()
        assert archive.read("jni-libs/libraries.txt") == b"libanswer.so\nlibanswer_jni.so\n"
        assert b".debug_info" not in archive.read("jni-libs/libanswer_jni.so")

    answer.run("test", *options, **variables)
    assert set(answer.statuses().values()) == {"cached"}

    elsewhere = binding(tmp_path / "somewhere/else", tool, GLUE + 'libraries = ["libanswer.*"]')
    elsewhere.write({"shipway.lock": answer.read("shipway.lock")})
    elsewhere.run("package", "--offline", *options, TZ="Asia/Tokyo", **variables)
    assert " --offline " in elsewhere.read(".shipway/main/package.java.log")
    assert [artifact(elsewhere, kind)[0].read_bytes() for kind in ("jar", "pom")] == [
        jar.read_bytes(),
        pom.read_bytes(),
    ]

    answer.run("test", *options, "--filter", "AnswerTest.answ", **variables)
    assert answer.steps()["test:java"]["tests"]["passed"] == 1 and not artifact(answer)[1]

    (answer.root / TEST).unlink()
    answer.run("test", *options, code=1, **variables)
    assert (answer.statuses()["package:java"], with_status(answer, "failed")) == ("cached", {"test:java"})
    assert "No tests were found" in answer.steps()["test:java"]["reason"]


def test_a_wrapper_runs_with_the_machines_certificates_and_leaves_no_daemon_after_a_failure(tmp_path, jdk):
    answer = java_binding(tmp_path / "answer", "gradle").settings('packages.java = { kind = "jar", path = "java" }')
    answer.write(
        {
            "java/gradlew": f'#!/bin/sh\necho "through the wrapper"\nexec "{jdk}/../../bin/gradle" "$@"\n',
            "java/gradle.properties": "org.gradle.jvmargs=-Xmx400m\n",
            "java/build.gradle": "plugins { id 'java' }\n",
            "company.pem": trustme.CA(organization_name="Our Company").cert_pem.bytes(),
        }
    )
    answer.run("package", code=1, JAVA_HOME=jdk, REQUESTS_CA_BUNDLE=answer.root / "company.pem")
    assert not working_in(tmp_path)
    assert "build.gradle sets no group" in answer.steps()["package:java"]["reason"]
    log = answer.read(".shipway/main/package.java.log")
    assert "through the wrapper" in log
    assert "single-use Daemon" in log
    store = Path(re.search(r'trustStore=([^"]+)', log)[1])
    trusted = output(jdk / "bin/keytool", "-list", "-rfc", "-keystore", store, "-storepass", "changeit")
    assert "".join(answer.read("company.pem").split()) in "".join(trusted.split())
    remove(store.parent)
    manifest_of(store.parent).unlink()


def test_a_jar_without_its_native_library_fails_its_audit_and_its_tests(tmp_path):
    answer = binding(tmp_path / "answer", "maven", 'command = ["python", "pack.py"]\noutput = "dist/*.jar"')
    pack = """
        import subprocess
        subprocess.run(["javac", "-d", "dist/classes", "java/src/main/java/answer/Answer.java"], check=True)
        subprocess.run(["jar", "cf", "dist/own.jar", "-C", "dist/classes", "."], check=True)
    """
    answer.write({"pack.py": pack}).run("test", code=1)
    assert with_status(answer, "failed") == {"audit:java", "test:java"}
    assert "holds no native binary" in answer.steps()["audit:java"]["reason"]
    assert answer.steps()["test:java"]["tests"] == {"passed": 1, "failed": 1, "skipped": 1}
    assert not artifact(answer)[1]


def test_a_jar_inside_a_jar_fails_its_audit(tmp_path):
    answer = packing_its_own(tmp_path / "answer", "libanswer.so", "{install}/lib/libanswer.so", "old.jar", "pack.py")
    answer.run("package", code=1)
    assert with_status(answer, "failed") == {"audit:java"}
    assert "a JAR inside a JAR" in answer.steps()["audit:java"]["reason"]


def test_a_jar_that_the_project_packs_is_repaired_and_signed(tmp_path):
    sign = 'sign = ["cmake", "-E", "copy", "{file}", "{file}.sig"]\nclassifier = ""'
    answer = packing_its_own(tmp_path / "answer", "native/check", "{build}/check", settings=sign)
    answer.run("package")
    jar = artifact(answer)[0]
    assert (jar.name, artifact(answer, "pom")[0].name) == ("answer-1.0.0.jar", "answer-1.0.0.pom")
    assert artifact(answer, "signature")[0].read_bytes() == jar.read_bytes()
    with zipfile.ZipFile(jar) as archive:
        assert archive.read("native/libraries.txt") == b"libanswer.so.1\ncheck\n"
        assert str(answer.root).encode() not in archive.read("native/check")


@pytest.mark.parametrize(
    ("system", "triple", "mark"),
    [("Windows", "x86_64-windows-gnu", b"Java_answer_Answer_get"), ("Darwin", "aarch64-macos", b"_Java_answer")],
)
def test_glue_compiles_for_another_system_with_the_hosts_jdk(tmp_path, jdk, system, triple, mark):
    answer = java_binding(tmp_path / "answer", "gradle")
    lists = """
        cmake_minimum_required(VERSION 3.25)
        project(glue NONE)
        find_package(JNI REQUIRED)
        file(WRITE folders "${JNI_INCLUDE_DIRS}")
    """
    answer.write({"java/CMakeLists.txt": lists})
    defines = [f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_MODULE_PATH={MODULES}", f"-DSHIPWAY_JAVA_HOME={jdk}"]
    subprocess.run([cmake_folder() / "cmake", "-S", "java", "-B", "cross", *defines], cwd=answer.root, check=True)
    includes = [f"-I{folder}" for folder in ("include", *answer.read("java/folders").split(";"))]
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", triple, "-fvisibility=hidden", *includes]
    subprocess.run([*zig, "-c", "java/glue.c", "-o", "glue.o"], cwd=answer.root, check=True)
    compiled = (answer.root / "glue.o").read_bytes()
    assert mark in compiled
    assert (b"-export:" in compiled) == (system == "Windows")
