"""The nuget kind, with the real .NET SDK. Each run of it takes seconds, so a test checks several things."""

import os
import shutil
import sys
import zipfile

import psutil
import pytest

from support.binaries import zig
from support.library import library
from support.project import REPOSITORY, Project

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="names ELF files"),
    pytest.mark.usefixtures("warm_cache"),
]

SETTINGS = """
    version = "1.0.0rc1"
    deps.dotnet = { conda = "dotnet-sdk 10.*", host = true }
    [packages.net]
    kind = "nuget"
    path = "net"
    deps = ["dotnet"]
"""
IMPORT = '[System.Runtime.InteropServices.DllImport("answer")] public static extern int answer();'
PROGRAM = "<OutputType>Exe</OutputType>"
REPORT = 'System.Console.WriteLine(Answer.Native.answer() == 42 ? "ok 1 - answers" : "not ok 1 - answers");'
# Packs without the SDK, and so without an assembly.
PACK = """
    import pathlib, sys, zipfile
    with zipfile.ZipFile(sys.argv[1] + "/own.nupkg", "w") as package:
        fields = "<id>Own</id><version>9.0.0</version><authors>a</authors><description>b</description>"
        package.writestr("Own.nuspec", f"<package><metadata>{fields}</metadata></package>")
        defines = "<PropertyGroup><DefineConstants>FROM_THE_PACKAGE</DefineConstants></PropertyGroup>"
        package.writestr("build/Own.targets", f"<Project>{defines}</Project>")
        for path in map(pathlib.Path, sys.argv[2:]):
            package.write(path, f"runtimes/linux-x64/native/{path.name}")
"""
# No test framework can be had without a feed, but the SDK has the platform that runs one and writes its TRX.
FRAMEWORK = """
    using System.Collections.Generic;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
    using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

    [FileExtension(".dll"), DefaultExecutorUri("executor://small"), ExtensionUri("executor://small")]
    public class Framework : ITestDiscoverer, ITestExecutor {
        public void DiscoverTests(
            IEnumerable<string> sources, IDiscoveryContext c, IMessageLogger l, ITestCaseDiscoverySink sink) {}
        public void RunTests(IEnumerable<TestCase> tests, IRunContext c, IFrameworkHandle handle) {}
        public void Cancel() {}
        public void RunTests(IEnumerable<string> sources, IRunContext c, IFrameworkHandle handle) {
            void Record(string name, TestOutcome outcome) => handle.RecordResult(new TestResult(
                new TestCase(name, new("executor://small"), GetType().Assembly.Location)) { Outcome = outcome });
            Record("Small.Answers", Answer.Native.answer() == 42 ? TestOutcome.Passed : TestOutcome.Failed);
            Record("Small.Waits", TestOutcome.Skipped);
            Record("Small.Fails", TestOutcome.Failed);
        }
    }
"""


def csproj(properties="", items=""):
    properties = f"<PropertyGroup><TargetFramework>net10.0</TargetFramework>{properties}</PropertyGroup>"
    return f'<Project Sdk="Microsoft.NET.Sdk">{properties}<ItemGroup>{items}</ItemGroup></Project>'


@pytest.fixture
def answer(tmp_path, monkeypatch):
    # Programs this short never earn back the time spent on optimising them.
    monkeypatch.setenv("DOTNET_TC_CallCounting", "0")
    project = library(tmp_path / "the answer").settings(SETTINGS)
    # With the repository's pins, the SDK is neither resolved nor downloaded a second time.
    shutil.copy(REPOSITORY / "shipway.lock", project.root)
    return project.write(
        {
            ".gitignore": "/build/\n",
            "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
            "net/Answer.csproj": csproj(),
            "net/Native.cs": f"namespace Answer; public static class Native {{ {IMPORT} }}",
            "net/tests/Tests.csproj": csproj(PROGRAM, '<ProjectReference Include="..\\Answer.csproj" />'),
            "net/tests/Program.cs": REPORT,
        }
    )


def extend(project, name, text):
    return project.write({name: project.read(name) + text + "\n"})


def packing_its_own(project, *libraries):
    command = ["python", "pack.py", "{output}", *libraries]
    extend(project, "shipway.toml", f'command = {command}\noutput = "{{output}}/*.nupkg"')
    binding = f"#if FROM_THE_PACKAGE\n{project.read('net/Native.cs')}\n#endif"
    return project.write({"pack.py": PACK, "net/tests/Native.cs": binding, "net/tests/Tests.csproj": csproj(PROGRAM)})


def artifacts(project, target="main"):
    return {each["kind"]: project.root / each["path"] for each in project.report(target)["artifacts"]}


def members(path):
    with zipfile.ZipFile(path) as package:
        return {name: package.read(name) for name in package.namelist()}


def failed(project):
    return {name: step["reason"] for name, step in project.steps().items() if step["status"] == "failed"}


def started_with(variable, value):
    processes = psutil.process_iter(["environ", "cmdline"])
    found = (each for each in processes if (each.info["environ"] or {}).get(variable) == value)
    return [each.info["cmdline"] for each in found if each.pid != os.getpid()]


def test_a_package_is_tested_leaves_no_trace_and_is_never_taken_from_a_stale_cache(answer, tmp_path):
    central = "<PropertyGroup><ManagePackageVersionsCentrally>true</ManagePackageVersionsCentrally></PropertyGroup>"
    answer.write({"Directory.Packages.props": f"<Project>{central}</Project>"}).commit()
    variables = {"NUGET_PACKAGES": tmp_path / "users", "PLATFORM": "linux/arm64"}
    answer.run("test", **variables)
    assert artifacts(answer)["nuget"].name == "Answer.linux-x64.1.0.0-rc.1.nupkg"
    found = members(artifacts(answer)["nuget"])
    assert {"lib/net10.0/Answer.dll", "runtimes/linux-x64/native/libanswer.so", "LICENSE"} <= set(found)
    assert b"<id>Answer.linux-x64</id>" in found["Answer.linux-x64.nuspec"]
    assert b"1.0.0-rc.1" in found["lib/net10.0/Answer.dll"]
    assert answer.steps()["test:net"]["tests"] == {"passed": 1, "failed": 0, "skipped": 0}
    assert answer.report()["artifacts"][0]["tested"]
    assert not answer.git("status", "--porcelain")
    assert not list(tmp_path.glob("users/*"))
    assert not started_with("NUGET_PACKAGES", str(tmp_path / "users"))
    answer.run("test", **variables)
    assert set(answer.statuses().values()) == {"cached"}

    answer.write({"src/answer.c": "int answer(void) { return 41; }"})
    answer.run("test", "--only", "test:net", code=1, **variables)
    assert failed(answer) == {"test:net": "1 of 1 tests failed: answers."}


def test_two_clones_give_the_same_bytes_signed_and_with_symbols(answer, tmp_path):
    symbols = "<IncludeSymbols>true</IncludeSymbols><SymbolPackageFormat>snupkg</SymbolPackageFormat>"
    extend(answer, "shipway.toml", 'id = "Named.{platform}"\nsign-binaries = ["python", "sign.py"]')
    answer.write(
        {"net/Answer.csproj": csproj(symbols), "sign.py": "import sys\nopen(sys.argv[1], 'a').write('signed')"}
    )
    answer.commit()
    other = Project(tmp_path / "somewhere/else")
    other.git("clone", answer.root, ".")
    other.git("switch", "--create", "another")
    for project in (answer, other):
        project.run("package", "--offline")
    first, second = ({path.name: path.read_bytes() for path in artifacts(each).values()} for each in (answer, other))
    assert set(first) == {"Named.linux-x64.1.0.0-rc.1.nupkg", "Named.linux-x64.1.0.0-rc.1.snupkg"}
    assert first == second
    found = members(artifacts(answer)["nuget"])
    for name in ("lib/net10.0/Answer.dll", "runtimes/linux-x64/native/libanswer.so"):
        assert found[name].endswith(b"signed")
        assert found[name].count(b"signed") == 1


def test_a_package_without_its_library_fails_though_that_is_on_the_loader_path(answer):
    packing_its_own(answer).run("test", code=1, LD_LIBRARY_PATH=answer.root / "build/main")
    assert set(failed(answer)) == {"audit:net", "test:net"}
    assert "DllNotFoundException" in answer.read(".shipway/main/test.net.log")


def test_tests_that_bring_their_own_copy_of_the_library_prove_nothing(answer):
    copy = '<None Include="../../build/main/libanswer.so" Link="libanswer.so" CopyToOutputDirectory="Always" />'
    packing_its_own(answer, "{install}/lib/libanswer.so").write({"net/tests/Tests.csproj": csproj(PROGRAM, copy)})
    answer.run("test", code=1)
    assert "a libanswer.so that is not the package's" in failed(answer)["test:net"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"Program.cs": "Answer.Native.answer();"}, "No tests were found"),
        ({"Program.cs": "", "Tests.csproj": csproj()}, "neither a test project nor a program"),
    ],
    ids=["a silent program", "a plain project"],
)
def test_zero_tests_turn_the_run_red(answer, files, reason):
    packing_its_own(answer, "{install}/lib/libanswer.so")
    answer.write({f"net/tests/{name}": text for name, text in files.items()}).run("test", code=1)
    assert reason in failed(answer)["test:net"]


def test_dotnet_test_is_judged_by_its_trx(answer):
    properties = """
        <IsTestProject>true</IsTestProject>
        <AssemblyName>Small.TestAdapter</AssemblyName>
        <HasRuntimeOutput>true</HasRuntimeOutput>
    """
    sdk = "$(MSBuildExtensionsPath)"
    platform = f"{sdk}testhost.dll;{sdk}Microsoft.VisualStudio.TestPlatform.ObjectModel.dll"
    packing_its_own(answer, "{install}/lib/libanswer.so")
    project = csproj(properties, f'<Reference Include="{platform}" />')
    answer.write({"net/tests/Tests.csproj": project, "net/tests/Program.cs": FRAMEWORK}).run("test", code=1)
    assert failed(answer) == {"test:net": "1 of 3 tests failed: Small.Fails."}
    assert answer.steps()["test:net"]["tests"] == {"passed": 1, "failed": 1, "skipped": 1}


def test_a_package_that_the_project_packs_is_repaired_and_without_tests_loaded(answer):
    inner = "add_library(inner SHARED src/inner.c)\ninstall(TARGETS inner EXPORT answer LIBRARY DESTINATION lib)"
    extend(answer, "CMakeLists.txt", f"{inner}\ntarget_link_libraries(answer PRIVATE inner)")
    answer.write({"src/inner.c": "int inner(void) { return 42; }"})
    answer.write({"src/answer.c": "int inner(void);\nint answer(void) { return inner(); }"})
    shutil.rmtree(packing_its_own(answer, "{install}/lib/libanswer.so").root / "net")
    assert "net/tests has no .NET project" in answer.run("test", code=1).out
    answer.run("test", "--set", "packages.net.has-tests=false")
    assert artifacts(answer)["nuget"].name == "Own.linux-x64.1.0.0-rc.1.nupkg"
    assert "runtimes/linux-x64/native/libinner.so" in members(artifacts(answer)["nuget"])
    assert answer.steps()["test:net"]["tests"]["passed"] == 2


def test_a_package_for_another_platform_is_made_and_audited_but_not_run(answer):
    zig(answer.root / "built/answer.dll", "int answer(void) { return 42; }", "x86_64-windows-gnu")
    rules = (
        "cmake_minimum_required(VERSION 3.25)\nproject(answer NONE)\ninstall(FILES built/answer.dll DESTINATION bin)"
    )
    target = '[targets.win]\npresets = ["main"]\nplatform = "windows-x64"\npackages = ["net"]\nhas-tests = false'
    target += '\ndefines = { CMAKE_SYSTEM_NAME = "Windows", CMAKE_SYSTEM_PROCESSOR = "AMD64" }'
    extend(answer.write({"CMakeLists.txt": rules}), "shipway.toml", target).run("test", "--target", "win")
    assert artifacts(answer, "win")["nuget"].name == "Answer.win-x64.1.0.0-rc.1.nupkg"
    assert "runtimes/win-x64/native/answer.dll" in members(artifacts(answer, "win")["nuget"])
    assert (answer.statuses("win")["audit:net"], answer.statuses("win")["test:net"]) == ("passed", "not-run")
