"""`check:cuda` without a toolkit: the versions that real ELF and PE files provide and need."""

import pytest

from shipway.toolchains.cuda.libraries import uses_in, version_mismatches
from support.binaries import CORE, LEAF, LINUX, WINDOWS, gcc, zig

SETTINGS = """
    [deps.runtime]
    system = "lib"
    places = ["../runtime"]

    [deps.tensorrt]
    system = "lib"
    places = ["../tensorrt"]

    [targets.main]
    accelerator = "tensorrt"
    deps = ["runtime", "tensorrt"]
    env = { CUDACXX = "no-such-nvcc" }
"""


@pytest.fixture
def runtime(tmp_path):
    """Needs TensorRT 10 and CUDA 13."""
    needed = [gcc(tmp_path / "elsewhere" / name, LEAF) for name in ("libnvinfer.so.10", "libcudart.so.13")]
    return gcc(tmp_path / "runtime/lib/libprovider.so", CORE, "-Wl,--no-as-needed", *needed).parents[1]


def test_versions_that_fit_pass_once_and_are_checked_again_when_a_library_changes(project, tmp_path, runtime):
    library = gcc(tmp_path / "tensorrt/lib/libnvinfer.so.10", LEAF)
    project.settings(SETTINGS).run("build")
    assert project.steps()["check:cuda"]["reason"] == "Checked in part: no-such-nvcc was not found."
    project.run("build")
    assert project.statuses()["check:cuda"] == project.statuses()["configure"] == "cached"
    library.rename(library.with_name("libnvinfer.so.8"))
    assert "provides TensorRT 8" in project.run("build", code=1).text


def test_every_mismatch_is_listed_before_cmake_runs(project, tmp_path, runtime):
    gcc(tmp_path / "tensorrt/lib/libnvinfer_lean.so.11", LEAF)
    project.write({"../tensorrt/tensorrt_lean_cu12_libs-11.0.dist-info/METADATA": ""})
    project.settings(SETTINGS).run("build", code=1)
    reason = project.steps()["check:cuda"]["reason"]
    assert "runtime needs TensorRT 10 (libprovider.so), but the dep tensorrt provides TensorRT 11" in reason
    assert "both are for CUDA 12 or both for CUDA 13" in reason
    assert project.statuses()["configure"] == "blocked"


def test_with_nothing_to_compare_it_passes_with_a_remark(project):
    project.settings('targets.main = { accelerator = "cuda", env = { CUDACXX = "cmake" } }')
    assert "check:cuda" in project.run("plan").out
    assert not (project.root / ".shipway/main").exists()
    project.run("build")
    assert project.steps()["check:cuda"]["reason"].startswith("No versions to compare: ")


def test_one_of_several_installed_versions_is_enough(tmp_path, runtime):
    for major in (8, 10):
        gcc(tmp_path / f"tensorrt/lib/libnvinfer.so.{major}", LEAF)
    uses = [*uses_in("runtime", runtime, LINUX), *uses_in("tensorrt", tmp_path / "tensorrt", LINUX)]
    assert sorted(use.major for use in uses if use.product == "TensorRT") == [8, 10, 10]
    assert list(version_mismatches(uses)) == []


def test_windows_libraries_are_compared_for_a_windows_target_only(tmp_path):
    needed = zig(tmp_path / "elsewhere/nvinfer_10.dll", LEAF, "x86_64-windows")
    source = "__declspec(dllimport) " + CORE
    zig(tmp_path / "sdk/bin/provider.dll", source, "x86_64-windows", needed)
    for name in ("nvinfer_11.dll", "cudart64_110.dll"):
        (tmp_path / "sdk/bin" / name).write_bytes(needed.read_bytes())
    uses = list(uses_in("sdk", tmp_path / "sdk", WINDOWS))
    assert ("CUDA", 11) in [(use.product, use.major) for use in uses]
    assert "needs TensorRT 10 (provider.dll), but the dep sdk provides TensorRT 11" in str(*version_mismatches(uses))
    assert list(uses_in("sdk", tmp_path / "sdk", LINUX)) == []
