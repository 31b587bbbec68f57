"""Kinds that plugins add: the conda example, a toy of each other group, and broken ones."""

import json
import shutil
import subprocess
import sys
import tarfile
import tomllib

import pytest

from shipway.registry import BUILT_IN
from support.library import library
from support.manual import files
from support.plugins import install
from support.project import REPOSITORY
from support.releasing import manifest, releasable

EXAMPLE = REPOSITORY / "examples/plugin"
CONDA = 'targets.main.packages = ["conda"]\npackages.conda = { kind = "conda", build-number = 3 }\n'
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the example has been tested on Linux only")

TOYS = """
    import functools, re, shutil
    from pathlib import Path
    from typing import ClassVar
    from shipway import api

    class Shelf(api.Source, frozen=True, kw_only=True):
        shelf: str
        url: str  # Also the key of a built-in kind.

        @property
        def identity(self):
            return f"shelf {self.shelf}"

        def resolve(self, fetch, platform):
            return api.Resolution([fetch.download_unpinned([api.Address(f"{self.url}/{self.shelf}")], self.shelf)])

        def locate(self, fetch, pin, file):
            return [api.Address(f"{self.url}/{file.name}")]

        def lay_out(self, fetch, pin, gathered, folder, root):
            for name, path in gathered.items():
                shutil.copyfile(path, folder / name)

    class Drawer(api.Publisher, frozen=True, kw_only=True, tag="drawer"):
        password_variable: ClassVar[str] = "DRAWER_COMBINATION"
        path: str

        def compare(self, release, items):
            def upload(item):
                copy = release.root / self.path / item.name
                send = functools.partial(shutil.copy, release.file(item), copy)
                return api.Upload(name=item.name, state="same" if copy.exists() else "missing", send=send, confirm=None)

            return api.Difference(uploads=[upload(item) for item in items])

    class Script(api.CiProvider):
        service = api.CiService(
            name="script", hosted_runners={"linux-x64": "box"}, expression=re.compile("%%"), action=re.compile("")
        )

        def files(self, ci, release):
            jobs = [f"{job.runner(row)[0]} {row.target}: {job.command}" for job in ci.jobs for row in job.rows]
            return {"ci.txt": "\\n".join([api.GENERATED_MARK, *jobs, *release.credentials.secrets])}

        def matrix_line(self, job, rows):
            return f"{job.name} {len(rows)}"

    class Make(api.Builder):
        def steps(self, context):
            def step(step_id, goal, needs, **more):
                words = [f"OUT={self.build}", f"PREFIX={self.spec.install}", *map("=".join, self.defines.items())]
                command = api.Command.of("make", goal, *words, cwd=self.source)
                return api.Step(
                    id=step_id,
                    action=lambda job: job.run(command),
                    needs=(*context.deps, *needs),
                    commands=(command,),
                    env_spec=api.EnvironmentSpec(variables=self.env),
                    inputs=self.inputs,
                    **more,
                )

            return [
                step(api.StepId("build"), "all", [], outputs=(self.build,)),
                step(api.StepId("install"), "install", ["build"], outputs=(self.spec.install,)),
            ]
"""


@pytest.fixture
def conda(tmp_path):
    shutil.copytree(EXAMPLE / "shipway_conda", tmp_path / "site/shipway_conda")
    stated = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    return install(tmp_path / "site", stated["name"], stated["entry-points"])


@pytest.fixture
def toys(tmp_path):
    groups = {
        "shipway.deps": {"shelf": "toys:Shelf"},
        "shipway.publishers": {"drawer": "toys:Drawer"},
        "shipway.ci": {"script": "toys:Script"},
        "shipway.builders": {"make": "toys:Make"},
    }
    return install(tmp_path / "site", "toys", groups, TOYS)


@linux_only
def test_a_conda_package_is_installed_loaded_and_released(tmp_path, conda):
    project = library(tmp_path / "answer").settings(CONDA)
    project.commit()
    project.spawn("shipway", "release", **conda)
    [artifact] = manifest(project)["artifacts"]
    assert (artifact["kind"], artifact["package"], artifact["tested"]) == ("conda", "conda", True)
    assert artifact["audit"] == "passed"
    with tarfile.open(project.root / "dist" / artifact["path"]) as archive:
        assert json.load(archive.extractfile("info/index.json"))["build_number"] == 3
        paths = json.load(archive.extractfile("info/paths.json"))["paths"]
        assert {each["path_type"] for each in paths if "size_in_bytes" in each} == {"hardlink", "softlink"}
        assert "info/licenses/LICENSE" in archive.getnames()
    assert "Loaded libanswer.so.1.0.0" in project.read(".shipway/main/test.conda.log")
    project.spawn("shipway", "verify", "dist", **conda)
    # Without the plugin the version cannot be checked, which must not pass for a check.
    assert (
        "No installed plugin knows files of the kind conda" in project.spawn("shipway", "verify", "dist", code=1).text
    )


@linux_only
def test_a_conda_package_whose_library_does_not_load_fails_its_test(tmp_path, conda):
    project = library(tmp_path / "answer").settings(CONDA)
    exits = "__attribute__((constructor)) static void start(void) { exit(3); }\n"
    project.write({"src/answer.c": project.read("src/answer.c") + exits})
    project.spawn("shipway", "test", "--only", "test:conda", code=1, **conda)
    assert (project.statuses()["package:conda"], project.statuses()["test:conda"]) == ("passed", "failed")


@linux_only
def test_a_change_to_a_plugin_reruns_its_steps(tmp_path, conda):
    project = library(tmp_path / "answer").settings(CONDA)
    for _ in range(2):
        project.spawn("shipway", "package", **conda)
    assert project.statuses()["package:conda"] == "cached"
    code = tmp_path / "site/shipway_conda/__init__.py"
    code.write_text(code.read_text().replace('"depends": []', '"depends": [unknown]'))
    failed = project.spawn("shipway", "package", code=1, **conda)
    assert "The plugin shipway-conda failed" in failed.text


def test_a_plugins_dep_is_pinned_and_fetched(tmp_path, project, toys):
    (tmp_path / "book.txt").write_text("words")
    project.settings(f"""
        deps.book = {{ shelf = "book.txt", url = "{tmp_path.as_uri()}" }}
        steps.read.run = ["cmake", "-E", "cat", "{{deps.book}}/book.txt"]
    """).spawn("shipway", "test", **toys)
    assert "words" in project.read(".shipway/main/read.log")
    assert "shelf book.txt" in project.read("shipway.lock")


def test_a_plugins_publisher_gets_the_release_and_no_step_gets_its_password(tmp_path, project, toys):
    (tmp_path / "drawer").mkdir()
    more = """
        publish.mine = { kind = "drawer", path = "../drawer", kinds = "archive" }
        steps.show.run = ["cmake", "-E", "environment"]
    """
    releasable(project, more).spawn("shipway", "release", "--publish", DRAWER_COMBINATION="1234", SEEN="yes", **toys)
    assert sorted(path.name for path in (tmp_path / "drawer").iterdir()) == [
        "demo-1.2.3-main.zip",
        "demo-1.2.3-other.zip",
    ]
    shown = project.read(".shipway/main/show.log")
    assert ("SEEN" in shown, "DRAWER_COMBINATION" in shown) == (True, False)


def test_a_plugins_ci_provider_writes_its_files(project, toys):
    project.write({"noxfile.py": 'SHIPWAY = ["./shipway"]'}).settings("""
        ci.provider = "script"
        publish.mine = { kind = "drawer", path = "x" }
    """).spawn("shipway", "ci", **toys)
    lines = project.read("ci.txt").splitlines()
    assert lines[1:] == ['box main: shipway test --target="$CI_TARGET" --strict', "DRAWER_COMBINATION"]
    assert project.spawn("shipway", "ci", "--matrix=ci", **toys).out == "build 1\n"


_KIND = "from shipway import api\nclass Kind(api.Package, frozen=True, kw_only=True, tag={tag!r}):\n    {body}\n"
_METHODS = "plan = stated_versions = lambda *arguments: 1 / 0"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "cannot be imported: ModuleNotFoundError"),
        ("raise SystemExit(0)", "cannot be imported: SystemExit"),
        ("Kind = 1", "broken:Kind is not a subclass of shipway.api.Package"),
        (_KIND.format(tag="deb", body="pass"), "does not define plan, stated_versions"),
        (_KIND.format(tag="rpm", body=_METHODS), 'does not have tag="deb"'),
        (_KIND.format(tag="deb", body=_METHODS), "broken.py:3: ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_gives_one_error_and_breaks_nothing_else(tmp_path, project, source, cause):
    kinds = {"deb": "broken:Kind", "archive": "broken:Kind"}
    variables = install(tmp_path / "site", "broken", {"shipway.packages": kinds}, source)
    project.settings('targets.main.packages = ["a"]\npackages.a.kind = "archive"').spawn("shipway", "plan", **variables)
    [line] = project.spawn("shipway", "plan", "--set=packages.a.kind=deb", code=2, **variables).text.splitlines()
    assert line.startswith("shipway: The plugin broken")
    assert cause in line


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("return api.single_artifact", "api.single_artifact", "`plan` of the kind conda returned NoneType"),
        ("return artifact", "return", "The kind conda packed None"),
        ("artifact = packer.folder", "artifact = packer.scratch", "not the Path of a file in `packer.folder`"),
        ("build_number: int", "build_number: list[int]", "gives build-number a type that no setting can have"),
    ],
)
def test_a_mistake_in_a_package_plugin_is_named(tmp_path, project, conda, right, wrong, said):
    code = tmp_path / "site/shipway_conda/__init__.py"
    code.write_text(code.read_text().replace(right, wrong))
    failed = releasable(project).settings(CONDA).spawn("shipway", "package", code=None, **conda)
    assert failed.code
    assert said in failed.text


def test_the_manuals_publisher_publishes_two_versions_and_a_misspelled_state_replaces_nothing(tmp_path, project):
    metadata, source, settings = files("guides/plugin.md").values()
    variables = install(tmp_path / "site", "shipway_outbox", tomllib.loads(metadata)["project"]["entry-points"], source)
    releasable(project, settings.replace("tool.shipway.", ""))
    for version in ("1.0", "2.0"):
        project.spawn("shipway", "release", "--publish", "--version", version, **variables)
    published = tmp_path / "outbox/2.0/demo-2.0-main.zip"
    assert published.read_bytes() == (project.root / "dist" / published.name).read_bytes()
    published.write_text("another file")
    (tmp_path / "site/shipway_outbox.py").write_text(source.replace('"different"', '"differs"'))
    failed = project.spawn("shipway", "release", "--publish", "--version", "2.0", code=2, **variables)
    assert "The plugin shipway_outbox failed" in failed.err
    assert published.read_text() == "another file"


def test_two_plugins_with_one_kind_are_both_named(tmp_path, project):
    for name in ("first", "second"):
        variables = install(tmp_path / "site", name, {"shipway.packages": {"deb": f"{name}:Kind"}})
    error = project.settings('packages.a.kind = "deb"').spawn("shipway", "plan", code=2, **variables).err
    assert all(word in error for word in ("first", "second", "both add deb"))


def test_planning_an_archive_imports_no_other_kind(project):
    project.settings('targets.main.packages = ["a"]\npackages.a.kind = "archive"')
    script = "import sys, shipway.cli; assert shipway.cli.main(['plan']) == 0; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True)
    kinds = {target.partition(":")[0] for group in BUILT_IN.values() for target in group.values()}
    assert kinds & set(output.splitlines()[-1].split()) == {
        "shipway.packages.archive.kind",
        "shipway.builders.cmake.kind",
    }


MAKEFILE = """
all:
\tmkdir -p $(OUT) && cc -shared -fPIC -DANSWER=$(ANSWER) answer.c -o $(OUT)/libanswer.so
install:
\tmkdir -p $(PREFIX)/lib && cp $(OUT)/libanswer.so $(PREFIX)/lib
"""


@linux_only
def test_a_plugins_builder_fills_the_install_tree_for_a_built_in_package(project, toys):
    project.write({"Makefile": MAKEFILE, "answer.c": "int answer(void) { return ANSWER; }"})
    settings = 'packages.c.kind = "archive"\n[targets.main]\nbuilder = "make"\npackages = ["c"]\ndefines.ANSWER = 42\n'
    project.settings(settings).spawn("shipway", "test", **toys)
    assert project.statuses() == dict.fromkeys(["build", "install", "package:c", "audit:c", "test:c"], "passed")
    assert "unpacked/lib/libanswer.so" in project.read(".shipway/main/test.c.log")
    project.spawn("shipway", "build", "--define", "ANSWER=43", **toys)
    assert project.statuses() == {"build": "passed"}
    refused = project.settings(settings.replace('"make"', '"mak"')).spawn("shipway", "test", code=2, **toys)
    assert "targets.main.builder names mak, which is not a builder. Did you mean make?" in refused.text
