"""A full disk, damaged state, deleted outputs, two runs at once, and `clean`."""

import random
import sys

import pytest

from support.builds import presets, running, wait_for
from support.project import Project
from support.robustness import artifacts, packaged, seeds
from support.steps import only_steps, step


def test_damaged_or_deleted_state_and_outputs_are_made_again(tmp_path):
    project = packaged(tmp_path / "answer")
    project.run("package")
    clean = artifacts(project)
    for seed in seeds("DAMAGE_SEEDS", 3):
        chance = random.Random(seed)
        made = sorted(path for top in (".shipway", "build") for path in (project.root / top).rglob("*"))
        files = [path for path in made if path.is_file() and not path.is_symlink() and path.name != ".gitignore"]
        state = [path for path in files if path.parent.name == "state" or path.name.startswith(".ninja")]
        for path in {*chance.sample(state, chance.randint(0, 2)), *chance.sample(files, 3), chance.choice(files)}:
            content = path.read_bytes()
            damage = chance.choice([None, b"", content[: len(content) // 2], chance.randbytes(99), b"[]", b"{}"])
            print(seed, path, damage and damage[:9])
            path.unlink() if damage is None else path.write_bytes(damage)
        project.run("package")
        assert artifacts(project) == clean, f"seed {seed}"
    (project.root / next(iter(clean))).unlink()
    project.run("package")
    assert artifacts(project) == clean


@pytest.mark.parametrize("cause", ["damaged record", "forced configure"])
def test_a_build_that_configure_emptied_is_not_taken_for_done(tmp_path, cause):
    project = packaged(tmp_path / "answer")
    project.run("build")
    for _ in range(2):  # Two fresh configures have the same result, so that alone does not rerun the build.
        if cause == "damaged record":
            project.write({".shipway/main/state/.made.json": "{"})
        else:
            project.run("build", "--only", "configure", "--force")
        project.run("build")
        assert (project.root / "build/main/check").is_file()


def test_a_damaged_reply_of_cmakes_file_api_is_written_again(project):
    project.run("build")
    for path in project.root.glob("build/main/.cmake/api/v1/reply/*"):
        path.write_bytes(b"")
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + "\n"}).run("build")
    assert project.statuses()["configure"] == "passed"


@pytest.mark.skipif(sys.platform == "win32", reason="sets a POSIX limit")
def test_a_run_that_cannot_write_fails_with_a_message_and_the_next_one_is_right(tmp_path):
    import resource

    project = packaged(tmp_path / "answer")
    for size in (0, 12_000):

        def limit(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        with running(project, "package", preexec_fn=limit, text=True, errors="replace") as run:
            text = run.communicate()[0]
        assert run.returncode == 1 and "Traceback" not in text and "Shipway itself" not in text, text
    project.run("package")
    assert project.git("status", "--porcelain") == ""
    project.git("clone", ".", tmp_path / "clean")
    (clean := Project(tmp_path / "clean")).run("package")
    assert artifacts(project) == artifacts(clean)


def test_two_runs_at_once_take_turns(project, tmp_path):
    code = "print(file=open(sys.argv[1], 'a'))\nwhile not Path(sys.argv[2]).exists(): time.sleep(0.02)"
    go = tmp_path / "__pycache__"  # Under another name, its arrival would rerun the step.
    only_steps(project, step("slow", code, tmp_path / "runs", go, inputs=[]))
    with running(project, "test") as first:
        try:
            wait_for((tmp_path / "runs").exists)
            with running(project, "test") as second:
                assert b"Waiting for another run" in second.stdout.readline()
                go.touch()
                assert (first.wait(), second.wait()) == (0, 0)
        finally:
            go.touch()
    assert ((tmp_path / "runs").read_text(), project.statuses()) == ("\n", {"slow": "cached"})


def files_of(project):
    found = (path.relative_to(project.root) for path in project.root.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if path.parts[0] not in (".git", ".shipway")}


def test_clean_removes_only_what_was_made(project, tmp_path):
    project.write({"build/main/before.txt": "Mine"})
    own = files_of(project)
    project.run("test")
    project.write({"build/main/notes/after.txt": "Mine"})
    assert "before.txt" in project.run("clean").out
    assert files_of(project) == own | {"build/main/notes/after.txt"}
    assert not (project.root / ".shipway/main").exists()


@pytest.mark.parametrize(
    ("folder", "cause"),
    [("${sourceDir}", "holds the sources"), ("${sourceDir}/..", "holds the sources"), ("src", "files that git tracks")],
)
def test_clean_refuses_a_folder_of_sources_and_goes_on_to_other_targets(project, folder, cause):
    document = presets(binaryDir=folder)
    document["configurePresets"].append({"name": "other", "binaryDir": "out"})
    project.write({"CMakePresets.json": document, "src/a.c": "int a;"}).commit()
    project.run("build", "--target", "main")
    before = files_of(project)
    project.run("build", "--target", "other")
    assert cause in project.run("clean", code=2).err
    assert files_of(project) == before
