"""The real ccache and sccache, with local stores, Redis and a distcc worker."""

import itertools
import os
import shutil
import signal
import sys

import psutil
import pytest

from support.builds import by_hand, compiled, edit_unseen, running, shown, wait_for
from support.caching import PASSWORD, free_port, running_distcc, running_redis
from support.library import library
from support.project import Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the servers and compilers here are Linux's")
both = pytest.mark.parametrize("tool", ["ccache", "sccache"])


@pytest.fixture(autouse=True)
def checkout(tmp_path, warm_cache, monkeypatch):
    """Makes projects in folders of different depths. The tools are kept between tests, and their stores are not."""
    for name in ("CCACHE_DIR", "SCCACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "store"))
    monkeypatch.setenv("SCCACHE_CONF", str(tmp_path / "sccache.toml"))
    numbers, lock = itertools.count(1), tmp_path / "1/a project/shipway.lock"

    def make(tool, settings="", fill=compiled):
        number = next(numbers)
        project = fill(Project(tmp_path.joinpath(*[str(number)] * number, "a project")))
        if lock.exists():
            shutil.copy(lock, project.root)
        return project.settings(f'compiler-cache = "{tool}"\n{settings}')

    return make


@pytest.fixture
def redis(tmp_path, warm_cache):
    with running_redis(tmp_path / "redis") as server:
        yield server


def counts(project):
    use = project.report()["compiler_cache"]
    return use["hits"], use["misses"]


def store(tool, port, password=PASSWORD):
    if tool == "ccache":
        return {"CCACHE_REMOTE_STORAGE": f"redis://{password}@127.0.0.1:{port}"}
    return {"SCCACHE_REDIS_ENDPOINT": f"redis://127.0.0.1:{port}", "SCCACHE_REDIS_PASSWORD": password}


def servers_in(project):
    found = psutil.process_iter(["name", "cwd"])
    return [each for each in found if each.info == {"name": "sccache", "cwd": str(project.root)}]


def written(project):
    files = [path for name in (".shipway", "build") for path in (project.root / name).rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


@both
def test_another_checkout_hits_and_no_change_does(checkout, tool):
    more = "target_include_directories(show PRIVATE near far)"
    first, second = (checkout(tool, fill=lambda p: compiled(p, more=more, include="far.h")) for _ in range(2))
    for project in (first, second):
        project.write({"far/far.h": "#define VALUE 1\n"})
    assert (shown(first), counts(first)) == ("1", (0, 2))
    assert tool in first.read("shipway.lock")
    assert f"compiler cache: {tool}, 2 of 2 hit (100%)" in second.run("build").out
    assert second.report()["compiler_cache"]["hit_rate"] == 1
    second.run("build")
    assert second.report()["compiler_cache"]["hit_rate"] is None

    edit_unseen(second.root / "far/far.h", "1", "2")
    assert (shown(second), counts(second)) == ("2", (0, 1))
    second.write({"near/far.h": "#define VALUE 3\n"})
    assert shown(second) == "3"
    by_hand(second, "cmake", "--build", "build/main", "--clean-first")
    assert servers_in(first) == servers_in(second) == []


@both
def test_packages_have_the_bytes_of_a_build_without_the_cache(checkout, tool):
    settings = """
        packages.c = { kind = "archive" }
        targets.main = { packages = ["c"], build-type = "RelWithDebInfo" }
    """

    def packaged(project):
        project.run("package", SOURCE_DATE_EPOCH=1700000000)
        return project.report()["artifacts"][0]["sha256"], (project.root / "build/main/libanswer.so").read_bytes()

    source = "const char *place = __FILE__;\nint answer(void) { return 42; }\n"
    first, second, plain = (
        checkout(name, settings, lambda p: library(p.root).write({"src/answer.c": source}))
        for name in (tool, tool, "none")
    )
    assert packaged(first) == packaged(second) == packaged(plain)
    assert counts(second) == (2, 0)
    assert plain.report()["compiler_cache"] is None
    second.write({"src/answer.c": "// A line.\n" + source}).run("build", SOURCE_DATE_EPOCH=1700000000)
    assert counts(second) == (0, 1), "debug information has line numbers"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_generated_header_still_rebuilds_what_includes_it(checkout, generator):
    more = """
        add_custom_command(OUTPUT made.h DEPENDS value.h
          COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/value.h > made.h)
        target_sources(show PRIVATE made.h)
        target_include_directories(show PRIVATE ${CMAKE_BINARY_DIR})
    """
    project = checkout("ccache", fill=lambda p: compiled(p, generator, more, include="made.h"))
    assert shown(project) == "1"
    edit_unseen(project.root / "value.h", "1", "2")
    assert shown(project) == "2"


def test_a_test_still_finds_its_own_file(checkout):
    main = '#include <stdio.h>\nint main() { printf("%s", __FILE__); }\n'
    for project in (checkout("sccache"), checkout("sccache")):
        assert shown(project.write({"main.cpp": main})) == str(project.root / "main.cpp")
    assert counts(project) == (1, 1)


def test_a_binding_and_a_built_dep_are_cached(checkout, tmp_path):
    dep = library(tmp_path / "dep").write({"mark": str(tmp_path)})
    dep.commit()
    settings = f"""
        deps.other = {{ git = "{dep.root.as_uri()}", ref = "main", cmake.defines.COPY = "{{vars.copy}}" }}
        vars.copy = "1"
        packages.python = {{ kind = "wheel", path = "python" }}
        targets.main = {{ packages = ["python"] }}
        targets.dep = {{ presets = ["main"], deps = ["other"] }}
    """
    hashes = set()
    for copy, expected in enumerate([(0, 3), (3, 0)]):
        project = checkout("ccache", settings, lambda p: library(p.root))
        project.run("package", "--target=main", SOURCE_DATE_EPOCH=1700000000)
        assert counts(project) == expected
        hashes.add(project.report()["artifacts"][0]["sha256"])
        project.run("build", "--target=dep", "--only=build:other", f"--set=vars.copy=n{copy}")
    assert len(hashes) == 1
    assert project.report("dep")["compiler_cache"]["hits"] == 2


@both
def test_redis_is_shared_and_a_pull_request_only_reads_it(checkout, redis, tool, tmp_path):
    spy = "add_custom_target(spy ALL COMMAND ${CMAKE_COMMAND} -E environment)\n"
    spy += "add_test(NAME spy COMMAND ${CMAKE_COMMAND} -E environment)"
    first, second = (checkout(tool, fill=lambda p: compiled(p, more=spy)) for _ in range(2))
    run = first.run("test", "--verbose", **store(tool, redis.port))
    assert (counts(first), redis.size()) == ((0, 2), 2)
    assert "PATH=" in run.text and PASSWORD not in run.text + written(first)
    first.run("test", **store(tool, free_port(), "another"))
    # The build has talked to a server on this machine, so it runs, and finds nothing to do.
    assert [name for name, status in first.statuses().items() if status != "cached"] == ["build"]
    assert counts(first) == (0, 0)

    shutil.rmtree(tmp_path / "store", ignore_errors=True)
    second.write({"value.h": "#define VALUE 2\n"})
    assert shown(second, GITHUB_EVENT_NAME="pull_request", **store(tool, redis.port)) == "2"
    use = second.report()["compiler_cache"]
    assert (counts(second), redis.size(), use["read_only"], use["warnings"]) == ((1, 1), 2, True, [])


def test_a_store_in_sccaches_own_file_is_read_only_too(checkout, redis, tmp_path):
    address = f'endpoint = "redis://127.0.0.1:{redis.port}"\npassword = "{PASSWORD}"'
    (tmp_path / "sccache.toml").write_text(f"[cache.redis]\n{address}\n")
    project = checkout("sccache")
    project.run("build", BUILD_REASON="PullRequest")
    assert (redis.size(), project.report()["compiler_cache"]["warnings"]) == (0, [])
    project.run("build", "--force")
    assert redis.size() == 2


@pytest.mark.parametrize(
    ("tool", "variables", "warning"),
    [
        ("ccache", store("ccache", "{port}"), "could not use its remote store"),
        ("ccache", {"CCACHE_REMOTE_STORAGE": f"nothing://{PASSWORD}@127.0.0.1"}, "ran without it"),
        ("ccache", {"CCACHE_MAXSIZE": "plenty"}, "refuses its settings"),
        ("sccache", {"SCCACHE_REDIS": f"nothing://{PASSWORD}@127.0.0.1"}, "went on with the local store"),
    ],
)
def test_a_store_that_does_not_work_costs_a_warning(checkout, tool, variables, warning):
    project = checkout(tool)
    run = project.run("test", **{name: value.format(port=free_port()) for name, value in variables.items()})
    assert warning in project.report()["compiler_cache"]["warnings"][0]
    assert "warning: " in run.out and PASSWORD not in run.text + written(project)
    assert servers_in(project) == []


def test_distcc_compiles_the_misses(checkout, tmp_path):
    project = checkout("ccache")
    with running_distcc() as (address, log):
        variables = {"DISTCC_HOSTS": address, "DISTCC_FALLBACK": 0, "DISTCC_DIR": tmp_path}
        assert shown(project, CCACHE_PREFIX="distcc", **variables) == "1"
        wait_for(lambda: log.read_text().count("COMPILE_OK") == 2)
    assert counts(project) == (0, 2)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_no_server_outlives_a_run_that_is_ended(checkout, ending, tmp_path, monkeypatch):
    waits = 'add_custom_target(waits ALL COMMAND sh -c "touch began; while test -e began; do sleep 0.1; done" VERBATIM)'
    project = checkout("sccache", fill=lambda p: compiled(p, more=waits))
    began = project.root / "build/main/began"
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with running(project, "build") as process:
        try:
            wait_for(began.exists)
            assert servers_in(project)
            os.kill(process.pid, getattr(signal, ending))
            process.wait()
        finally:
            began.unlink(missing_ok=True)
    wait_for(lambda: not servers_in(project))


def test_a_compiler_error_names_its_file_through_the_cache(checkout):
    run = checkout("ccache", fill=lambda p: compiled(p, value="nothing")).run("build", code=1, GITHUB_ACTIONS="true")
    assert "::error file=value.cpp,line=2,col=22,title=build::" in run.out
