"""Variants, other hosts' plans, GPU tests, and targets that the project's own steps build."""

import json
import os
import tarfile

import pytest

from support.project import REPOSITORY, WITHOUT_COMPILER, Project
from support.steps import step

posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in for nvidia-smi is a shell script")


def planned(project, target, host="linux-x64", **variables):
    [plan] = json.loads(project.run("plan", "--json", "--target", target, "--host", host, **variables).out)["targets"]
    return plan | {"steps": {each["name"]: each for each in plan["steps"]}}


def command(plan, name):
    return plan["steps"][name]["commands"][0]["arguments"]


def test_a_variant_adds_to_the_target_that_it_extends_and_builds_in_a_folder_of_its_own(project):
    more = 'add_custom_target(extra COMMAND ${CMAKE_COMMAND} -E echo "${A} ${B} ${CMAKE_BUILD_TYPE} $ENV{WHO}")'
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + more}).settings("""
        targets.main = { defines = { A = 1, B = 1 }, env = { WHO = "base" } }
        [targets.variant]
        extends = "main"
        defines = { B = 2 }
        build-type = "Debug"
        build-targets = ["all", "extra"]
        tool-options = ["-v"]
    """)
    project.run("test", "--target", "main", "--target", "variant")
    assert all(part in project.read(".shipway/variant/build.log") for part in ("-E echo", "1 2 Debug base"))
    assert "echo" not in project.read(".shipway/main/build.log")
    assert all((project.root / f".shipway/{name}/build/CMakeCache.txt").is_file() for name in ("main", "variant"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('targets.a.extends = "mian"\ntargets.main = {}', "targets.a.extends names mian, which is not a target. Did"),
        ('targets.a.extends = "b"\ntargets.b.extends = "a"', "goes in a circle: a -> b -> a"),
        ('targets.main.macos = "Sonoma"', 'targets.main.macos cannot be "Sonoma"'),
        ('targets.main = { presets = "main", left-out = { mian = "x" } }', "left-out names mian"),
    ],
)
def test_a_mistake_in_a_target_is_named(project, settings, message):
    assert message in project.settings(settings).run("plan", code=2).err


def test_a_platform_is_all_that_a_cross_target_needs(project):
    plan = planned(project.settings('targets.main.platform = "linux-aarch64"'), "main")
    assert "aarch64-linux-gnu.2.28" in plan["steps"]["fetch:cross.toolchain"]["summary"]
    assert "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64" in command(plan, "configure")
    assert list(planned(project, "main", "linux-aarch64")["steps"]) == ["configure", "build", "test:native", "install"]


def test_a_toolchain_file_of_the_projects_own_keeps_shipways_away(project):
    project.settings('targets.main = { platform = "windows-x64", defines.CMAKE_TOOLCHAIN_FILE = "mingw.cmake" }')
    plan = planned(project, "main")
    assert [name for name in plan["steps"] if name.startswith("fetch:")] == ["fetch:cross.emulator"]
    assert "do not run on macos-arm64" in planned(project, "main", "macos-arm64")["steps"]["test:native"]["cannot_run"]


@pytest.mark.parametrize(
    ("setting", "host", "variables", "floor"),
    [
        ('macos = "12.3"', "linux-x64", {"MACOSX_DEPLOYMENT_TARGET": "11.0"}, "12.3"),
        ('defines.CMAKE_OSX_DEPLOYMENT_TARGET = "12.0"', "macos-arm64", {}, "12.0"),
        ("deps = []", "macos-arm64", {"MACOSX_DEPLOYMENT_TARGET": "11.0"}, "11.0"),
        ('macos = "host"', "linux-x64", {}, "13.0"),
    ],
)
def test_the_deployment_target_has_one_value(project, setting, host, variables, floor):
    plan = planned(project.settings(f'[targets.main]\nplatform = "macos-x64"\n{setting}'), "main", host, **variables)
    assert f"-DCMAKE_OSX_DEPLOYMENT_TARGET={floor}" in command(plan, "configure")
    if host == "linux-x64":
        assert f"x86_64-macos.{floor}" in plan["steps"]["fetch:cross.toolchain"]["summary"]
    else:
        assert {"-DCMAKE_OSX_ARCHITECTURES=x86_64", "-DCMAKE_CROSSCOMPILING_EMULATOR=arch;-x86_64"} <= {
            *command(plan, "configure")
        }


@pytest.mark.parametrize(
    ("target", "host", "preset", "repair"),
    [
        ("macos_arm64", "macos-arm64", "macos_arm64_cpu", "delocate.cmd.delocate_wheel"),
        ("macos_arm64", "linux-x64", "macos_arm64_cpu_cross", "repairwheel"),
        ("macos_x64", "macos-x64", "macos_x64_cpu", "delocate.cmd.delocate_wheel"),
        ("win_x64", "windows-x64", "win_x64_cpu", "delvewheel"),
        ("linux_aarch64", "linux-aarch64", "linux_aarch64_cpu", "auditwheel"),
    ],
)
def test_embedlet_plans_for_each_host_with_that_hosts_tools(target, host, preset, repair):
    plan = planned(Project(REPOSITORY), target, host)
    assert plan["preset"] == preset
    assert repair in plan["steps"]["package:python:3.12"]["commands"][1]["arguments"]
    assert ("fetch:cross.toolchain" in plan["steps"]) == preset.endswith("cross")
    assert ("fetch:msvc.environment" in plan["steps"]) == (host == "windows-x64")


def test_win_trt_is_whole_only_on_windows():
    native, cross = (planned(Project(REPOSITORY), "win_trt", host) for host in ("windows-x64", "linux-x64"))
    assert command(native, "build")[-2:] == ["--config", "RelWithDebInfo"]
    assert "test:native:gpu" in native["steps"] and "test:native:left-out" not in native["steps"]
    assert "leaves out the CUDA kernel" in cross["steps"]["test:native:left-out"]["cannot_run"]


def test_what_leaves_something_out_is_marked_and_never_tested(project):
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + "install(FILES CMakeLists.txt DESTINATION .)"}).settings("""
        targets.main = { packages = "c", left-out = { main = "the kernel" } }
        packages.c = { kind = "archive", name = "demo", format = "zip", has-tests = false }
        steps.use = { package = "c", test = true, run = ["python", "-c", ""] }
    """)
    assert "This build leaves out the kernel" in project.run("test").out
    [artifact] = project.report()["artifacts"]
    assert (artifact["path"].rpartition("/")[2], artifact["tested"]) == ("demo-incomplete.zip", False)
    assert project.report()["left_out"] == "the kernel"
    project.run("test", "--strict", code=1)


GPU_TEST = """
    add_test(NAME on_gpu COMMAND ${CMAKE_COMMAND} -E true)
    set_tests_properties(on_gpu PROPERTIES LABELS "slow;gpu")
    add_test(NAME near_gpu COMMAND ${CMAKE_COMMAND} -E true)
    set_tests_properties(near_gpu PROPERTIES LABELS "gpu_free")
"""


def nvidia_smi(folder, answer, code=0):
    folder.mkdir(exist_ok=True)
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\nexit {code}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@posix
def test_tests_labelled_gpu_run_only_where_there_is_one(project, tmp_path):
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + GPU_TEST})
    path = nvidia_smi(tmp_path / "bin", "No devices were found", 6)
    assert "not run: test:native:gpu" in project.run("test", PATH=path).out
    assert project.steps()["test:native"]["tests"]["passed"] == 2
    assert "No devices were found" in project.steps()["test:native:gpu"]["reason"]
    project.run("test", "--strict", PATH=path, code=1)

    nvidia_smi(tmp_path / "bin", "NVIDIA T4, 580.65.06")
    project.run("test", "--strict", PATH=path)
    gpu = project.steps()["test:native:gpu"]
    assert (gpu["status"], gpu["tests"]["passed"], gpu["reason"]) == ("passed", 1, "On: NVIDIA T4, driver 580.65.06.")
    project.run("test", PATH=path, CUDA_VISIBLE_DEVICES="")
    assert project.statuses()["test:native:gpu"] == "not-run"


@posix
def test_a_presets_own_label_filter_holds_beside_the_gpu_label(project, tmp_path):
    presets = json.loads(project.read("CMakePresets.json"))
    presets["testPresets"] = [{"name": "main", "configurePreset": "main", "filter": {"exclude": {"label": "free"}}}]
    project.write({"CMakeLists.txt": WITHOUT_COMPILER + GPU_TEST, "CMakePresets.json": presets})
    project.run("test", PATH=nvidia_smi(tmp_path / "bin", "NVIDIA T4, 580.65.06"))
    assert [project.steps()[name]["tests"]["passed"] for name in ("test:native", "test:native:gpu")] == [1, 1]


def test_a_gpu_target_without_such_tests_has_no_step_for_them(project):
    project.settings('targets.main.accelerator = "rocm"').run("test", "--strict")
    assert "test:native:gpu" not in project.statuses()


def test_the_projects_own_steps_can_be_the_build(project):
    fill = "[Path(sys.argv[1], name).write_text(name) for name in Path('names').read_text().split()]"
    trim = "Path(sys.argv[1], 'a').unlink()"
    project.write({"names": "a b c"}).settings(
        'targets.main = { presets = [], packages = "c" }\n'
        'packages.c = { kind = "archive", format = "tar.gz", has-tests = false }\n'
        + step("fill", fill, "{install}")
        + step("trim", trim, "{install}", after=["fill"])
        + step("look", "exit(not Path(sys.argv[1], 'b').exists())", "{install}", test=True)
    )

    def packed():
        project.run("test")
        path = project.root / project.report()["artifacts"][0]["path"]
        with tarfile.open(path) as archive:
            return sorted(name[-1] for name in archive.getnames() if name[-2] == "/")

    assert packed() == ["b", "c"]
    assert packed() and set(project.statuses().values()) == {"cached"}
    project.write({"names": "a b d"})
    assert packed() == ["b", "d"]
    assert "put nothing into" in project.write({"names": "a"}).run("test", code=1).out
