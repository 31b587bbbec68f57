"""A kernel, compiled by the pinned nvcc of docs/cuda.md. None of this needs a GPU."""

import pytest

from shipway.binaries.reading import read_binary
from support.binaries import CORE, LEAF, gcc

SETTINGS = """
    [deps.cuda]
    pypi = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*"
    host = true
    pick = { "nvidia/cu13" = "." }
    links = { lib64 = "lib", "lib/libcudart.so" = "libcudart.so.13" }

    [deps.sdk]
    system = "libsdk.so"
    places = ["../sdk"]

    [packages.c]
    kind = "archive"

    [targets.main]
    accelerator = "cuda"
    has-tests = false
    deps = ["cuda", "sdk"]
    packages = ["c"]
"""
KERNELS = """
    cmake_minimum_required(VERSION 3.25)
    project(demo VERSION 1.2.3 LANGUAGES CUDA)
    add_library(kernels SHARED kernel.cu)
    set_target_properties(kernels PROPERTIES CUDA_ARCHITECTURES "75-real;90a;100f-virtual")
    install(TARGETS kernels LIBRARY DESTINATION lib)
"""


def make_sdk(tmp_path, cuda):
    runtime = gcc(tmp_path / f"libcudart.so.{cuda}", LEAF)
    gcc(tmp_path / "sdk/libsdk.so", CORE, runtime)


@pytest.fixture
def cuda_project(project, warm_cache, tmp_path):
    make_sdk(tmp_path, 13)
    return project.settings(SETTINGS)


@pytest.fixture
def future_gcc(project):
    project.write({"future-g++": '#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__=99 "$@"\n'})
    (project.root / "future-g++").chmod(0o755)
    return f"--define=CMAKE_CUDA_HOST_COMPILER={project.root}/future-g++"


def test_a_kernel_is_checked_compiled_and_audited(cuda_project):
    project = cuda_project.write({"CMakeLists.txt": KERNELS, "kernel.cu": "__global__ void one(int* p) { *p = 1; }"})
    project.run("package", "--define=CMAKE_CUDA_ARCHITECTURES=75;90")
    assert project.steps()["check:cuda"]["reason"] is None
    library = project.root / "build/main/libkernels.so"
    assert read_binary(library).gpu_code == {"sm_75", "sm_90a", "compute_90a", "compute_100f"}
    project.run("package", "--define=CMAKE_CUDA_ARCHITECTURES=75;90")
    assert set(project.statuses().values()) == {"cached"}
    # CMakeLists.txt overrides what is asked for, so the archive stays the same and only the audit can tell.
    project.run("package", "--define=CMAKE_CUDA_ARCHITECTURES=75;80", code=1)
    assert "libkernels.so [cuda]: it lacks GPU code for sm_80" in project.steps()["audit:c"]["reason"]


def test_every_misfit_is_listed_with_a_remedy(cuda_project, future_gcc, tmp_path):
    make_sdk(tmp_path, 12)
    cuda_project.run("build", future_gcc, "--define=CMAKE_CUDA_ARCHITECTURES=52;7.5;90;990-real", code=1)
    _, host, old, misspelt, new, sdk = cuda_project.steps()["check:cuda"]["reason"].splitlines()
    assert "gcc versions later than 15 are not supported" in host
    assert "Set CMAKE_CUDA_HOST_COMPILER" in host
    assert "architecture 52" in old
    assert old.endswith("an older toolkit.")
    assert '"7.5"' in misspelt
    assert "architecture 990-real" in new
    assert "the dep sdk needs CUDA 12 (libsdk.so), but the toolkit 13.0 provides CUDA 13" in sdk
    assert cuda_project.statuses()["configure"] == "blocked"


def test_a_missing_host_compiler_is_named(cuda_project):
    assert "no-such-g++ was not found" in cuda_project.run("build", CUDAHOSTCXX="no-such-g++", code=1).text


@pytest.mark.parametrize("variable", ["CUDAFLAGS", "NVCC_APPEND_FLAGS"])
def test_an_unsupported_compiler_can_be_allowed(cuda_project, future_gcc, variable):
    cuda_project.run("build", future_gcc, **{variable: "-allow-unsupported-compiler"})
    step = cuda_project.steps()["check:cuda"]
    assert (step["status"], step["reason"]) == ("passed", None)
