"""Matrices, variants, and what a target sees of the settings."""

import pytest

from shipway.errors import UsageError
from shipway.settings import load_project

MATRIX = """
    packages.c = { kind = "archive", name = "a-{vars.backend}-{platform}", leave-out = ["doc"] }
    packages.py = { kind = "wheel", requires = ["numpy"] }
    deps.sdk = { url = "https://example.org/{vars.backend}.zip" }
    deps.cuda = "13.0"
    [targets."{platform}_{backend}"]
    matrix = { platform = ["linux-x64", "windows-x64"], backend = ["cpu", "cuda"] }
    exclude = [{ platform = "windows-x64", backend = "cuda" }]
    presets = ["main"]
    deps = ["sdk"]
    packages = ["c"]
    defines = { BACKEND = "{vars.backend}", USE_CUDA = false }
    [variants.cuda]
    deps = ["cuda"]
    defines = { USE_CUDA = true }
    packages.c.leave-out = ["bin"]
    packages.py = { name = "a-gpu", local-version = "cuda13", requires = ["cupy"] }
"""


def load(project, more="", *assignments, text=MATRIX):
    return load_project(project.settings(text + more).root, assignments)


def test_each_combination_is_a_target_with_its_values_and_variants(project):
    found = load(project)
    targets = found.settings.targets
    assert list(targets) == ["linux-x64_cpu", "linux-x64_cuda", "windows-x64_cpu"]
    assert targets["windows-x64_cpu"].platform.name == "windows-x64"
    cuda, seen = targets["linux-x64_cuda"], found.seen_by("linux-x64_cuda").settings
    assert (cuda.deps, cuda.packages) == (("sdk", "cuda"), ("c", "py"))
    assert cuda.defines == {"BACKEND": "cuda", "USE_CUDA": True}
    assert (seen.packages["c"].name, seen.packages["c"].leave_out) == ("a-cuda-{platform}", ("doc", "bin"))
    assert (seen.packages["py"].name, seen.packages["py"].requires) == ("a-gpu", ("numpy", "cupy"))
    assert seen.deps["sdk"].url == ("https://example.org/cuda.zip",)
    plain = found.seen_by("windows-x64_cpu").settings
    assert (plain.packages["c"].name, plain.packages["c"].leave_out) == ("a-cpu-{platform}", ("doc",))
    assert seen.deps["cuda"].host and "==13.0.*" in seen.deps["cuda"].identity


def test_a_cell_can_be_set_extended_and_matched_by_a_glob(project):
    more = """
    [targets.debug]
    extends = "linux-x64_cuda"
    build-type = "Debug"
    [ci.targets]
    linux-x64_cpu.jobs = 1
    "linux*" = { jobs = 4, strict = false }
    """
    settings = load(project, more, "targets.linux-x64_cuda.defines.X=1", "targets.debug.timeout=5").settings
    assert settings.targets["debug"].defines == {"BACKEND": "cuda", "USE_CUDA": True, "X": "1"}
    assert settings.targets["debug"].timeout == 5
    assert {name: (each.jobs, each.strict) for name, each in settings.ci.targets.items()} == {
        "linux-x64_cpu": (1, False),
        "linux-x64_cuda": (4, False),
    }


def test_a_package_extends_another(project):
    text = 'packages.a = { kind = "archive", audit = { glibc = "2.28" } }\n'
    text += 'packages.b = { extends = "a", audit.max-size = 5 }'
    package = load(project, text=text).settings.packages["b"]
    assert (package.kind, package.audit.glibc, package.audit.max_size) == ("archive", "2.28", 5)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            '"{platform}_{backend}"',
            '"{platform}"',
            "backend = cpu} of {platform} and the cell {platform = linux-x64, backend = cuda}",
        ),
        ("[variants.cuda]", "[targets.linux-x64_cpu]\n[variants.cuda]", "and the table linux-x64_cpu"),
        ("_{backend}", "_{backends}", "{backends} in its name, which is no axis. Did you mean backend?"),
        ("variants.cuda", "variants.cudda", "variants.cudda joins no target"),
        ('backend = "cuda" }', 'backend = "rocm" }', "rocm, which is no value of backend"),
        ("packages.c.leave-out", "packages.c.leave", "linux-x64_cuda.packages.c.leave is not a setting"),
        ('deps = ["cuda"]', 'dep = ["cuda"]', "variants.cuda.dep is not a setting"),
        ("[variants.cuda]", '[targets.plain]\npackages = ["c"]\n[variants.cuda]', "the target plain has no value"),
        ('["cpu", "cuda"]', "[]", "has an empty axis"),
        ('["cpu", "cuda"]', str(list(range(600))), "has 1200 cells, and the limit is 1000"),
        ('"13.0"', "13.0", "Put it in quotes"),
        ("deps.cuda =", "deps.zlib =", "deps.zlib must be a table"),
        ('"windows-x64"]', '"windows-x64", "linux-s390x"]', "linux-s390x is not a supported platform"),
        ('leave-out = ["doc"]', 'targets = ["linux*"]', "which are for one platform"),
    ],
)
def test_a_mistake_is_told_with_its_key(project, old, new, said):
    with pytest.raises(UsageError) as caught:
        load(project, text=MATRIX.replace(old, new, 1))
    assert said in str(caught.value)


def test_a_platform_of_ones_own_is_known_by_its_triple(project):
    text = 'platforms.linux-riscv64 = { triple = "riscv64-linux-musl", emulator = "qemu-riscv64" }\n'
    platform = load(project, 'targets.a.platform = "linux-riscv64"', text=text).settings.targets["a"].platform
    assert (platform.os, platform.machine, platform.emulator) == ("linux", "riscv64", ("qemu-riscv64",))
    with pytest.raises(UsageError, match="is not one for Linux, Windows or macOS"):
        load(project, text=text.replace("riscv64-linux-musl", "riscv64-plan9"))


def test_a_gpu_targets_packages_leave_out_nvidias_libraries(project):
    text = 'packages.py = { kind = "wheel", bundle = ["libcudart*"] }\n'
    text += 'targets.cuda = { presets = ["main"], packages = ["py"] }'
    project.settings(text).write({"setup.py": ""})
    said = project.run("plan", "--host=linux-x64").out
    assert "libcublas*" in said and "libcudart*" not in said


@pytest.mark.parametrize(("more", "is_brought"), [("", True), ('env.CC = "clang"', False)])
def test_a_floor_brings_a_compiler_unless_the_target_has_one(project, more, is_brought):
    project.settings(f'[targets.main]\nglibc = "2.31"\n{more}')
    said = project.run("plan", "--host=linux-aarch64").out
    assert ("sysroot_linux-aarch64 2.28.*" in said) == is_brought


def test_an_axis_works_by_its_name_and_globs_choose_variants_and_parts(project):
    text = """
        packages.c = { kind = "archive", targets = ["*"] }
        packages.i.kind = "image"
        targets."t_{b}" = { matrix.b = ["one", "other", "cuda"], presets = ["main"], defines.X = "{b} ${b}" }
        variants."o*".packages = ["c"]
        variants.cuda.packages = ["i"]
    """
    settings = load(project, text=text).settings
    assert settings.targets["t_one"].defines == {"X": "one ${b}"}
    assert settings.packages["c"].targets == ("t_one", "t_other")
    assert "package:i" in project.write({"Dockerfile": "FROM scratch"}).run("plan", "--target=t_cuda").out


def test_a_variant_adds_all_its_words_to_the_build_tools_options(project):
    project.settings('targets.main.tool-options = ["-k", "4"]\nvariants.main.tool-options = ["-l", "4"]')
    assert load_project(project.root).settings.targets["main"].tool_options == ("-k", "4", "-l", "4")
