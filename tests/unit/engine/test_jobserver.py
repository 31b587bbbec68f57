"""One budget for steps and compiles, sized by what the machine or its container allows."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from shipway.engine.jobserver import JobServer
from shipway.system import limits
from support.builds import presets
from support.project import WITHOUT_COMPILER, need
from support.steps import only_steps, step

# Notes how many are at work. The first ones wait until there are as many as the test expects.
WORK = """
import os, sys, time
folder, name, expected = sys.argv[1:]
open(me := f"{folder}/busy/{name}", "w").close()
deadline = time.monotonic() + 30
while len(os.listdir(f"{folder}/busy")) < int(expected) and not os.path.exists(f"{folder}/full"):
    assert time.monotonic() < deadline
    time.sleep(0.005)
time.sleep(0.05)
open(f"{folder}/seen/{name}-{len(os.listdir(f'{folder}/busy'))}", "w").close()
open(f"{folder}/full", "w").close()
os.remove(me)
"""


def most_at_once(project, folder, generator, expected, *arguments, steps=0, **preset):
    for name in ("busy", "seen"):
        (folder / name).mkdir()
    command = f'"{sys.executable}" -S ${{CMAKE_SOURCE_DIR}}/work.py "{folder}"'.replace("\\", "/")
    targets = "".join(f"add_custom_target(t{n} ALL {command} t{n} {expected})\n" for n in range(6))
    document = presets(generator) | {"buildPresets": [{"name": "main", "configurePreset": "main", **preset}]}
    project.write({"work.py": WORK, "CMakeLists.txt": WITHOUT_COMPILER + targets, "CMakePresets.json": document})
    own = (step(f"s{n}", WORK, folder, f"s{n}", expected, after=["configure"]) for n in range(steps))
    project.settings("[targets.main]\nmemory-per-job = '1 MB'\n" + "".join(own)).run("test", *arguments)
    return max(int(path.name.rpartition("-")[2]) for path in (folder / "seen").iterdir())


@pytest.mark.skipif(os.name == "nt", reason="has no jobserver")
def test_ninja_and_the_steps_beside_it_share_the_jobs(project, tmp_path):
    assert most_at_once(project, tmp_path, "Ninja", 3, "--jobs", 3, steps=2) == 3
    assert "Jobserver mode" in project.read(".shipway/main/build.log")


@pytest.mark.skipif(os.name == "nt", reason="uses Make")
def test_make_keeps_to_the_budget_too(project, tmp_path):
    need("make")
    assert most_at_once(project, tmp_path, "Unix Makefiles", 2, "--jobs", 3, steps=2) in (2, 3)


def test_a_presets_lower_limit_holds(project, tmp_path):
    assert most_at_once(project, tmp_path, "Ninja", 2, "--jobs", 4, jobs=2) == 2


@pytest.mark.skipif(os.name == "nt", reason="uses Make")
def test_a_make_below_ninja_is_not_upset_by_the_jobserver(project):
    need("make")
    nested = "add_custom_target(nested ALL make -C ${CMAKE_SOURCE_DIR}/nested)"
    project.write(
        {
            "CMakeLists.txt": WITHOUT_COMPILER + nested,
            "nested/Makefile": b"all:\n\techo made with $(OWN) and $$CMAKE_BUILD_PARALLEL_LEVEL\n",
        }
    )
    project.run("test", MAKEFLAGS="OWN=flags", CMAKE_BUILD_PARALLEL_LEVEL=2)
    assert "made with flags and 2" in project.read(".shipway/main/build.log")
    assert "Jobserver mode" in project.read(".shipway/main/build.log")


def test_memory_bounds_the_jobs(project, tmp_path):
    (tmp_path / "busy").mkdir()
    (tmp_path / "seen").mkdir()
    own = "".join(step(name, WORK, tmp_path, name, 2) for name in "abcd")
    project.settings(f'[targets.main]\npresets = []\nmemory-per-job = "3 GB"\n{own}')
    with mock.patch.object(limits, "memory", return_value=7 * 10**9):
        assert "lowered from 8 to 2" in project.run("test", "--jobs", 8).out
    assert max(path.name[-1] for path in (tmp_path / "seen").iterdir()) == "2"
    assert "memory-per-job cannot be" in project.run("test", "--set", "targets.main.memory-per-job=4", code=2).err


def test_what_took_longest_starts_first(project):
    only_steps(project, step("quick", ""), step("slow", "")).run("test")
    project.write({".shipway/main/state/.seconds.json": {"quick": 1, "slow": 60}}).run("test", "--force", "--jobs", 1)
    assert project.steps()["slow"]["started"] < project.steps()["quick"]["started"]


def test_two_long_builds_take_turns_at_the_whole_budget():
    def build(_):
        with jobserver.lending(2, insist=True) as count:
            is_alone = not jobserver.take()
        jobserver.give_back()
        return count, is_alone

    with ThreadPoolExecutor() as threads, (jobserver := JobServer(2)).serving():
        assert jobserver.take() and jobserver.take()
        assert list(threads.map(build, "ab", timeout=30)) == [(2, True), (2, True)]
        assert [jobserver.take() for _ in range(3)] == [True, True, False]


@pytest.mark.skipif(os.name == "nt", reason="has no jobserver")
def test_the_jobs_of_a_killed_ninja_come_back():
    with (jobserver := JobServer(3)).serving():
        assert jobserver.take()
        pipe = os.open(jobserver.make_flags.partition("fifo:")[2], os.O_RDONLY)
        assert len(os.read(pipe, 2)) == 2
        os.close(pipe)
        assert not jobserver.take()
        jobserver.give_back()
        assert [jobserver.take() for _ in range(4)] == [True, True, True, False]


# As the kernel's cgroup-v1 and cgroup-v2 documents describe the files.
GROUPS = {
    "version 2, limited from above": {
        "proc/self/cgroup": "0::/pod/job\n",
        "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/pod/memory.max": "1000000\n",
        "sys/fs/cgroup/pod/job/cpu.max": "max 100000\n",
        "sys/fs/cgroup/pod/job/memory.max": "max\n",
    },
    "version 1, with the host's names": {
        "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000000\n",
    },
}


@pytest.mark.parametrize("group", GROUPS)
def test_a_containers_limits_are_read(project, group):
    with mock.patch.object(os, "sched_getaffinity", return_value=range(64), create=True):
        assert limits.processors(project.root) == 64
        assert limits.memory(project.root) > 1_000_000
        project.write(GROUPS[group])
        assert (limits.processors(project.root), limits.memory(project.root)) == (3, 1_000_000)
