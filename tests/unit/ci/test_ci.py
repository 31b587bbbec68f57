"""What `ci` writes, and what it refuses."""

import pytest

from support.project import REPOSITORY, Project
from support.workflows import CI, RELEASE, SOURCE, adopted, load

TWO = 'targets.main = {}\ntargets.mac = { extends = "main", platform = "macos-arm64" }\n'
FILES = {"github": (CI, RELEASE), "azure": ("azure-pipelines.yml", "azure-release.yml")}


def test_check_fails_until_the_files_match_the_settings(project):
    adopted(project, TWO)
    assert f"{CI} is missing" in project.run("ci", "--check", code=1).out
    assert "Would write" in project.run("ci", "--dry-run").out
    assert not (project.root / ".github").exists()
    project.run("ci")
    project.write({CI: project.read(CI).replace("\n", "\r\n").encode()}).run("ci", "--check")
    assert f"{CI} is stale" in project.settings(TWO + "ci.timeout-minutes = 5").run("ci", "--check", code=1).out


def test_a_file_of_the_users_stops_all_writing(project):
    adopted(project).write({RELEASE: "name: Mine\n"})
    assert f"did not write {RELEASE}" in project.run("ci", code=2).err
    assert (project.read(RELEASE), (project.root / CI).exists()) == ("name: Mine\n", False)


def test_each_target_gets_its_platforms_runner_and_one_command(project):
    adopted(project, TWO).write({".gitmodules": ""}).run("ci")
    build = load(project, CI)["jobs"]["build"]
    runners = {row["target"]: row["runner"] for row in build["strategy"]["matrix"]["include"]}
    assert runners == {"main": "ubuntu-24.04", "mac": "macos-15"}
    commands = [step["run"] for step in build["steps"] if "run" in step]
    assert commands == [f"python -P -m pip install '{SOURCE}'", 'nox -s "$CI_TARGET" -- --strict']
    assert "hashFiles('shipway.lock')" in str(build) and "actions/cache" not in project.read(RELEASE)
    assert build["steps"][0]["with"] == {"persist-credentials": False, "fetch-depth": 0, "submodules": "recursive"}


def test_undeclared_targets_are_the_presets_of_every_host(project):
    only = {"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"}
    presets = {"version": 6, "configurePresets": [{"name": "on"}, {"name": "x64: it's MSVC", "condition": only}]}
    adopted(project).write({"CMakePresets.json": presets}).run("ci")
    rows = load(project, CI)["jobs"]["build"]["strategy"]["matrix"]["include"]
    assert {row["target"]: row["runner"] for row in rows} == {"on": "ubuntu-24.04", "x64: it's MSVC": "windows-2025"}
    assert ":" not in rows[1]["folder"]


@pytest.mark.parametrize("provider", FILES)
def test_a_workflow_stays_short_and_a_target_adds_at_most_a_line(project, provider):
    more = """
        publish = { index.kind = "pypi", page.kind = "github" }
        ci.nightly = "0 3 * * *"
        ci.release.environment = "release"
        ci.targets.main.test-runner = ["self-hosted", "gpu"]
    """
    lengths = []
    for count in (6, 7):
        targets = "".join(f'targets.t{number}.extends = "main"\n' for number in range(count))
        adopted(project, TWO + targets + more).run("ci", "--provider", provider)
        lengths.append([len(project.read(name).splitlines()) for name in FILES[provider]])
    assert [after - before for before, after in zip(*lengths, strict=True)] == [1, 1]
    planned = 'ci.inputs = "target"\nci.pull-requests = "affected"'
    adopted(project, TWO + targets + more + planned).run("ci", "--provider", provider)
    assert max(*lengths[1], *(len(project.read(name).splitlines()) for name in FILES[provider])) <= 60


@pytest.mark.parametrize(
    ("publisher", "secrets", "written"),
    [
        ('kind = "pypi"', [], ["id-token"]),
        ('kind = "pypi", url = "https://example.org"', ["TWINE_PASSWORD"], []),
        ('kind = "github"', ["GITHUB_TOKEN"], ["contents"]),
        ('kind = "github", token = "OTHER"', ["OTHER"], []),
        ('kind = "maven"', ["MAVEN_PASSWORD", "MAVEN_USERNAME"], []),
        (
            'kind = "oci", url = "https://example.org", token = "GITHUB_TOKEN", user = "me"',
            ["GITHUB_TOKEN"],
            ["packages"],
        ),
    ],
)
def test_only_the_publishing_job_has_what_the_publishers_need(project, publisher, secrets, written):
    adopted(project, f"publish.it = {{ {publisher} }}").run("ci")
    workflow = load(project, RELEASE)
    publish = workflow["jobs"].pop("publish")
    assert list(publish["steps"][-1].get("env", {})) == secrets
    assert [name for name, level in publish.get("permissions", {}).items() if level == "write"] == written
    assert not any(word in str(workflow) + project.read(CI) for word in ("secrets.", "'write'", ": write"))


def test_a_targets_secret_reaches_only_that_target(project):
    adopted(project, TWO + 'ci.targets.mac.secrets = "SIGNING_KEY"').run("ci")
    assert "${{ (matrix.target == 'mac') && secrets.SIGNING_KEY || '' }}" in project.read(CI)
    project.run("ci", "--provider", "azure")
    steps = load(project, "azure-pipelines.yml")["jobs"][0]["steps"]
    assert [step["condition"] for step in steps if "SIGNING_KEY" in str(step)] == [
        "and(succeeded(), in(variables.CI_TARGET, 'mac'))"
    ]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("ci.targets.man.jobs = 1", [], "Did you mean main?"),
        ('ci.nightly = "daily"', [], "ci.nightly is not a cron line"),
        ('ci.inputs = "vars.branch"', [], "not a possible input"),
        ('ci.secrets = "GITHUB_TOKEN"\npublish.page.kind = "github"', [], "which can publish"),
        ('ci.targets.main.setup = [{ uses = "a/b@v1" }]', ["--provider=azure"], "which azure does not have"),
        ("ci.targets.main.skip = true", [], "skips every target"),
        ("", ["--provider=gitlab"], "not a CI service"),
        ("", ["--matrix=ci", "--target=man"], "Did you mean main?"),
    ],
)
def test_a_mistake_is_named(project, settings, arguments, message):
    assert message in adopted(project, settings).run("ci", *arguments, code=2).err


def test_shipway_is_never_installed_by_its_bare_name(project):
    assert "by name" in project.write({"noxfile.py": 'SHIPWAY = ["shipway>=1"]'}).run("ci", code=2).err


def test_this_repositorys_files_are_current():
    assert "up to date" in Project(REPOSITORY).run("ci", "--check").out
