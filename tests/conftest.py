import os

import pytest

from support.project import PRESETS, WITHOUT_COMPILER, Project

# These tests may themselves run in CI, whose annotations, summary and compiler caches they must leave alone.
_OF_CI = ("GITHUB_", "TF_BUILD", "BUILD_REASON", "BUILD_SOURCE", "CI_COMMIT_", "CCACHE_", "SCCACHE_", "DISTCC_", "AWS_")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would skip for a missing program")


def pytest_configure(config):
    # Here, since fixtures of a wider scope run Shipway too.
    for name in [name for name in os.environ if name.startswith(_OF_CI)]:
        del os.environ[name]
    os.environ["SHIPWAY_RESULTS"] = "none"  # Those fixtures use the user's cache, and must not restore from it.
    if "TEST_CONTAINER_ENGINE" not in os.environ:  # The machine's own Docker is asked only on request.
        os.environ["DOCKER_HOST"] = f"unix://{config.rootpath}/no-docker.sock"
    config.addinivalue_line("markers", "beyond_ci: needs what .ci/run cannot install, so it may skip under --no-skips")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("beyond_ci"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and --no-skips was given"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A whole module can skip while it is imported."""
    report = yield
    if report.skipped and collector.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and --no-skips was given"
    return report


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test has an empty cache, and none of the user's Shipway or build variables."""
    for name in list(os.environ):
        if name.startswith(("SHIPWAY_", "CMAKE_", "GTEST_", "CTEST_", "PYTEST_ADDOPTS", "PYTEST_XDIST")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHIPWAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SHIPWAY_RESULTS_CACHE", str(tmp_path / "results"))
    return tmp_path / "cache"


@pytest.fixture
def project(tmp_path):
    """A project with one preset, `main`, and one passing test."""
    return Project(tmp_path / "project").write({"CMakeLists.txt": WITHOUT_COMPILER, "CMakePresets.json": PRESETS})


@pytest.fixture
def common_results(monkeypatch):
    """All checkouts of the test have the same local results, as a user's do."""
    monkeypatch.setattr(Project, "shares_results", True)
