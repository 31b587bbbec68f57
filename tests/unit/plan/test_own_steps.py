import json
import re

import pytest

from support.builds import edit_unseen
from support.project import Project
from support.steps import only_steps, step

COPY = "Path(sys.argv[2]).write_text(Path(sys.argv[1]).read_text().strip())"
REPORT = "Path(sys.argv[1]).write_text(f'<testsuite time=\"{time.time()}\">{sys.argv[2]}</testsuite>')"
GOOD, BAD = '<testcase name="good"/>', '<testcase name="bad"><failure/></testcase>'
SKIPPED = '<testcase name="idle"><skipped/></testcase>'


def needs(project):
    steps = json.loads(project.run("plan", "--json").out)["targets"][0]["steps"]
    return {each["name"]: set(each["needs"]) for each in steps}


def test_a_step_before_configure_makes_what_cmake_reads(project):
    project.write({"word.txt": "one", "CMakeLists.txt": project.read("CMakeLists.txt") + "include(made.cmake)\n"})
    code = "Path('made.cmake').write_text('set(WORD %s CACHE STRING \"\")' % Path('word.txt').read_text())"
    project.settings(step("make", code, before=["configure"], inputs=["word.txt"], outputs=["made.cmake"])).run("build")
    project.run("build")
    assert set(project.statuses().values()) == {"cached"}
    edit_unseen(project.root / "word.txt", "one", "two")
    project.run("build")
    assert "WORD:STRING=two" in project.read("build/main/CMakeCache.txt")


def test_a_step_waits_for_the_build_that_it_names_unless_it_stands_earlier(project):
    project.settings(
        step("early", "", "{build}", before=["build"])
        + step("configured", "", "{build}", after=["configure"])
        + step("data", "")
        + step("check", "", "{build}", after=["data"], test=True)
        + step("sign", "", "{build}", before=["install"])
        + step("look", "", "{install}", before=["check"])
    )
    found = needs(project)
    assert {name for name in found if "build" in found[name]} == {"test:native", "sign", "install", "check"}
    assert "early" in found["build"] and "install" in found["look"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (step("a", "", after=["biuld"]), "steps.a.after names biuld, which is no step of main. Did you mean build?"),
        (step("a", "", after=["build"], before=["configure"]), "in a circle"),
        (step("a", "", outputs=["*.txt"]), "steps.a.outputs has *.txt"),
    ],
    ids=["unknown step", "circle", "glob as output"],
)
def test_a_mistake_in_a_step_is_told_before_anything_runs(project, steps, message):
    assert message in project.settings(steps).run("test", code=2).err
    assert not (project.root / "build").exists()


def test_inputs_and_outputs_decide_what_runs_again(project):
    first = step("first", COPY, "in.txt", "mid.txt", inputs=["in.txt"], outputs=["mid.txt"])
    second = step("second", COPY, "mid.txt", "out.txt", inputs=[], outputs=["out.txt"], after=["first"])
    only_steps(project, first, second).write({"in.txt": "a"}).run("test")
    for change, expected in [
        ({"other.txt": "x"}, ["cached", "cached"]),
        ({"in.txt": "a\n"}, ["passed", "cached"]),
        ({"in.txt": "b"}, ["passed", "passed"]),
        ({"out.txt": "damaged"}, ["cached", "passed"]),
    ]:
        project.write(change).run("test")
        assert list(project.statuses().values()) == expected, change
    assert project.read("out.txt") == "b"


def test_a_dot_in_inputs_means_every_file_that_git_does_not_ignore(project, tmp_path):
    inner = Project(tmp_path / "inner").write({"deep.txt": "1"})
    inner.commit()
    only_steps(project, step("work", "", inputs=["."])).write({".gitignore": "*.tmp\n"}).commit()
    project.git("submodule", "add", inner.root, "inner")
    project.run("test")
    for name, status in [("a.tmp", "cached"), ("new.txt", "passed"), ("inner/deep.txt", "passed")]:
        project.write({name: "2"}).run("test")
        assert project.statuses()["work"] == status, name
    project.run("test", TERM="other")
    assert project.statuses()["work"] == "cached"
    project.run("test", ANYTHING="else")
    assert project.statuses()["work"] == "passed"


def test_an_input_that_was_edited_during_the_step_runs_it_again(project):
    only_steps(project, step("work", "Path('in.txt').write_text('edited')", inputs=["in.txt"]))
    project.write({"in.txt": "first"}).run("test")
    project.write({"in.txt": "first"}).run("test")
    assert project.statuses() == {"work": "passed"}


def test_the_output_of_an_earlier_run_does_not_pass_for_this_ones(project):
    only_steps(project, step("make", "Path('out.txt').touch()", outputs=["out.txt"])).run("test")
    assert "did not make" in only_steps(project, step("make", "", outputs=["out.txt"])).run("test", code=1).out


def test_a_model_that_a_step_makes_reaches_the_tests_and_reruns_only_them(project):
    rule = "add_test(NAME model COMMAND ${CMAKE_COMMAND} -E environment)\n"
    project.write({"seed.txt": "1", "CMakeLists.txt": project.read("CMakeLists.txt") + rule})
    project.settings(
        '[targets.main]\ninputs = ["CMakeLists.txt"]\n'
        + step("tiny", COPY, "seed.txt", "{output}/weights", model=True, inputs=["seed.txt"])
        + step("use", "assert Path(os.environ['TINY_ROOT'], 'weights').read_text() == '1'", test=True, inputs=[])
    ).run("test")
    assert "TINY_ROOT=" in project.read(".shipway/main/test.native.xml")
    project.write({"seed.txt": "2"}).run("test", code=1)
    assert [project.statuses()[name] for name in ("build", "test:native", "use")] == ["cached", "passed", "failed"]


@pytest.mark.parametrize(
    ("code", "cases", "reason"),
    [
        (REPORT, GOOD + SKIPPED, None),
        (REPORT, GOOD + BAD, "1 of 2 tests failed: bad"),
        (REPORT, GOOD + "<error/>", "1 of 2 tests failed: the test run"),
        (REPORT, f'<testsuite name="setup" errors="1">{GOOD}</testsuite>', "1 of 2 tests failed: setup"),
        (REPORT, SKIPPED, "no test passed"),
        (REPORT, "", "No tests were found"),
        (REPORT, "<broken", "is not JUnit XML"),
        (REPORT + "; exit(1)", GOOD, "exited with code 1"),
        ("", GOOD, "wrote no test results"),
    ],
    ids=[
        "passes",
        "one fails",
        "suite error",
        "error count",
        "all skipped",
        "none",
        "not XML",
        "bad exit code",
        "no file",
    ],
)
def test_a_test_step_is_judged_by_its_junit_file_and_its_exit_code(project, code, cases, reason):
    only_steps(project, step("check", code, "{junit}", cases, test=True)).run("test", code=1 if reason else 0)
    assert (reason or "") in (project.steps()["check"]["reason"] or "")
    assert bool(re.search("<failure|<error", project.read(".shipway/main/check.xml"))) == bool(reason)


def test_a_test_step_without_junit_counts_as_one_test(project):
    only_steps(project, step("good", "", test=True), step("bad", "exit(1)", test=True)).run("test", code=1)
    assert [(each["tests"]["passed"], each["tests"]["failed"]) for each in project.steps().values()] == [(1, 0), (0, 1)]


def test_junit_files_in_the_project_are_neither_inputs_nor_results_of_a_later_run(project):
    only_steps(project, step("check", REPORT, "results-1.xml", GOOD, junit="results-*.xml")).commit()
    project.run("test")
    project.run("test")
    assert project.statuses() == {"check": "cached"}
    only_steps(project, step("check", "", junit="results-*.xml")).run("test", code=1)


def test_a_credential_reaches_only_the_step_that_names_it_and_is_not_stored(project):
    tell = "print('sees', *sorted(name for name, value in os.environ.items() if 'hus' + 'h' in value), 'only')"
    only_steps(
        project,
        step("sign", tell, credentials=["SIGNING_KEY"]),
        step("upload", tell, credentials=["GITHUB_TOKEN"]),
        step("other", tell, test=True),
    ).run("test", SIGNING_KEY="hush1", GITHUB_TOKEN="hush2", HF_TOKEN="hush3")
    for name, seen in {"sign": "SIGNING_KEY ", "upload": "GITHUB_TOKEN ", "other": ""}.items():
        assert f"sees {seen}only" in project.read(f".shipway/main/{name}.log")
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]


def test_a_step_has_its_folder_its_variables_and_its_targets(project):
    code = "assert (Path.cwd().name, os.environ['WORD']) == ('sub', 'main')"
    elsewhere = "[targets.other]\npresets = []\n" + step("elsewhere", "exit(1)", targets=["other"])
    only_steps(project, elsewhere, step("here", code, cwd="sub", env={"WORD": "{target}"})).write({"sub/a": ""})
    project.run("test", "--target", "main")
    assert project.statuses() == {"here": "passed"}


def test_a_misspelt_input_does_not_let_a_step_be_skipped(project):
    only_steps(project, step("look", "", test=True, inputs=["dat.txt"])).write({"data.txt": ""}).run("test")
    assert "`inputs` has dat.txt, which matches no file" in project.run("test").out
    assert project.statuses() == {"look": "passed"}
