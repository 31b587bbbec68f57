"""`doctor`, `plan --graph`, `plan --why`, the page of a run, and the settings' schema."""

import json
import os
import re
import shutil
import tomllib
from html.parser import HTMLParser

import pytest

from shipway.commands.reference import files
from shipway.settings import reference
from support.project import REPOSITORY, WITHOUT_COMPILER
from support.releasing import releasable, snapshot
from support.server import Server
from support.steps import only_steps, step


def why(project, **variables):
    [target] = json.loads(project.run("plan", "--why", "--json", **variables).out)["targets"]
    return {each["name"]: each["why"] for each in target["steps"]}


def test_why_foresees_a_run_and_changes_nothing(project):
    with Server({"/data.txt": b"data"}) as server:
        project.settings(
            f'deps.data.url = "{server.url("/data.txt")}"\n'
            'targets.main = { deps = "data", inputs = "CMakeLists.txt" }\n'
            + step("late", "", after=["build"], inputs=["notes.txt"])
        ).write({"notes.txt": ""})
        assert why(project)["fetch:data"].startswith("would run because it is not in the cache")
        assert why(project)["configure"] == "would run after fetch:data, which has no result yet"
        assert server.requests == []
        project.run("test")
    before = snapshot(project.root / ".shipway")
    assert set(why(project).values()) == {"would be skipped"}
    assert why(project, CXXFLAGS="-O1")["configure"] == "would run because the variable CXXFLAGS changed"
    project.write({"notes.txt": "more"})
    assert {name: text for name, text in why(project).items() if "skipped" not in text} == {
        "late": "would run because notes.txt changed"
    }
    assert snapshot(project.root / ".shipway") == before
    project.run("test")
    assert [name for name, status in project.statuses().items() if status != "cached"] == ["late"]


def test_the_graph_has_each_step_and_no_arrow_that_follows_from_others(project):
    graph = project.settings("[targets.'a \"b\"']\npresets = 'main'").run("plan", "--graph").out
    names = dict(re.findall(r'(t0s\d+)\W+?"(.*)"', graph))
    arrows = {(names[first], names[second]) for first, second in re.findall(r"(\w+) --> (\w+)", graph)}
    assert arrows == {("configure", "build"), ("build", "test:native"), ("build", "install")}
    assert graph.startswith('flowchart LR\n  subgraph t0["a #34;b#34;"]')


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_page_of_a_run_shows_failures_as_text_and_the_critical_path(project):
    nasty = 'add_test(NAME "<script>x</script>" COMMAND ${CMAKE_COMMAND} -E false)\n'
    releasable(project).write({"CMakeLists.txt": project.read("CMakeLists.txt") + nasty}).run("test", code=1)
    page = Page(project.read(".shipway/main/report.html"))
    assert "failed: <script>x</script>" in page.text and page.tags.isdisjoint({"script", "link", "img"})
    assert "configure → build → " in page.text and "demo-1.2.3-main.zip" in page.text


def test_a_step_starts_no_earlier_than_those_that_it_needs_end(project):
    only_steps(project, step("first", ""), step("second", "", after=["first"])).run("test")
    first, second = project.steps().values()
    assert second["started"] >= first["started"] + first["seconds"] - 0.005


@pytest.mark.skipif(os.name == "nt", reason="names Debian's packages")
def test_the_doctor_names_what_is_missing_and_the_command_that_installs_it(project, tmp_path):
    project.write({"CMakeLists.txt": WITHOUT_COMPILER}).settings("""
        deps.sdk = { system = "sdk.h", hint = "Ask the vendor." }
        targets.main = {}
        targets.gpu = { extends = "main", accelerator = "cuda" }
        targets.win = { extends = "main", platform = "windows-x64" }
        targets.mac = { extends = "main", platform = "macos-x64" }
        targets.vendor = { extends = "main", deps = "sdk" }
    """)
    (tools := tmp_path / "bin").mkdir()
    assert "There is no C++ compiler. Run: " in project.run("doctor", "--target", "main", PATH=tools, CXX="").out
    (tools / "c++").symlink_to(shutil.which("true"))
    said = dict(re.findall(r"(?s)\n\n(\w+) \(.*?\): (.*?)(?=\n\n|\Z)", project.run("doctor", PATH=tools, CXX="").out))
    assert "no-cc, which CC names" in project.run("doctor", "--target", "main", PATH=tools, CC="no-cc").out
    assert said["main"].strip() == "can be built and tested"
    assert "No NVIDIA GPU" in said["gpu"] and "Ask the vendor." in said["vendor"]
    if os.uname().sysname == "Linux" and os.uname().machine == "x86_64":
        assert "Run: sudo apt-get install wine wine64" in said["win"] and "do not run on" in said["mac"]
    project.run("doctor", "--strict", "--target", "main", PATH=tools, CXX="")
    project.run("doctor", "--strict", PATH=tools, code=1)


def test_the_reference_and_the_schemas_are_current():
    for name, text in files().items():
        assert (REPOSITORY / "docs" / name).read_text(encoding="utf-8") == text, (
            "Run: python -m shipway.commands.reference docs"
        )


def test_the_schema_takes_real_settings_and_refuses_mistakes():
    import jsonschema

    validator = jsonschema.Draft7Validator(reference.schemas()["shipway.schema.json"])
    validator.check_schema(validator.schema)
    validator.validate(tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["shipway"])
    for mistake in ("targets.a.preset = 'x'", "packages.a = { kind = 'wheel', consumer = 'x' }", "has-tests = 'no'"):
        assert not validator.is_valid(tomllib.loads(mistake))
