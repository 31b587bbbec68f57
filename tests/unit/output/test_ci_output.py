"""What GitHub Actions and Azure Pipelines are told."""

import re

import pytest
from markdown_it import MarkdownIt

from shipway.output.ci_services import Annotation, Azure, GitHub
from shipway.output.diagnostics import compiler_errors, failed_tests
from shipway.toolchains.compiler_cache.ccache import read_only
from support.project import PRESETS
from support.steps import only_steps, step

COMMANDS = ["::error::a", " \u00a0::add-mask::b", "x\r::warning::c", "x ##[error]d", "x ##vso[task.complete]e"]
COMMANDS += ["#\x1b[0m#vso[task.complete]f", "````", "<img src=x> | [a](b) **c**", "# Heading"]


def commands_in(text):
    """As the two services find them."""
    return [
        line for line in re.split("[\r\n]", text) if line.lstrip().startswith("::") or re.search(r"##(vso)?\[", line)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/p/a b.cpp:3:7: error: no ';'", ("/p/a b.cpp", 3, 7, "no ';'")),
        ("a.c:1: fatal error: x.h: No such file", ("a.c", 1, None, "x.h: No such file")),
        (r"  2>C:\p (x86)\a.cpp(3,7): error C2065: 'x' [C:\p\a.vcxproj]", (r"C:\p (x86)\a.cpp", 3, 7, "C2065: 'x'")),
        ('/p/k.cu(9): error: identifier "x" is undefined', ("/p/k.cu", 9, None, 'identifier "x" is undefined')),
        ("CMake Error at a/b.cmake:4 (message):\n  One\n\n  two\nCall Stack", ("a/b.cmake", 4, None, "One\ntwo")),
        ("CMake Error: No generator", (None, None, None, "No generator")),
    ],
)
def test_each_tools_error_is_read(text, expected):
    found = compiler_errors(["a.c:1:1: warning: an error: in words", *text.splitlines()], "build")
    assert [(each.file, each.line, each.column, each.message) for each in found] == [expected]


def test_a_failed_test_is_placed_where_its_output_says(tmp_path):
    (tmp_path / "r.xml").write_text(
        '<testsuite><testcase name="fine"/>'
        '<testcase name="g"><failure message="Failed"/><system-out>[ RUN ]\n/p/t.cpp:8: Failure</system-out></testcase>'
        '<testcase name="p"><failure>E assert 0\n\ntests/t.py:2: AssertionError</failure></testcase></testsuite>'
    )
    found = [(each.title, each.file, each.line) for each in failed_tests(tmp_path / "r.xml", "test")]
    assert found == [("test: g", "/p/t.cpp", 8), ("test: p", "tests/t.py", 2)]


def test_an_annotation_is_one_line_whatever_it_holds():
    annotation = Annotation("100%\nsure", "a::b", "c,d;e].c", 3)
    assert GitHub().annotate(annotation) == "::error file=c%2Cd;e].c,line=3,title=a%3A%3Ab::100%25%0Asure"
    expected = "##vso[task.logissue type=error;sourcepath=c,d%3Be%5D.c;linenumber=3;]a::b: 100%AZP25%0Asure"
    assert Azure().annotate(annotation) == expected


def test_logs_are_folded_whole_and_give_no_commands(project, tmp_path):
    waits = "print(sys.argv[1] * 3, flush=True); Path(sys.argv[3], sys.argv[1]).touch()\n"
    waits += "while not Path(sys.argv[3], sys.argv[2]).exists(): time.sleep(0.01)\n"
    waits += "print(sys.argv[1] * 4); sys.stdout.flush(); sys.stdout.buffer.write(Path('text').read_bytes())"
    only_steps(project, step("a", waits, "a", "b", tmp_path), step("b", waits, "b", "a", tmp_path))
    run = project.write({"text": "\n".join(COMMANDS).encode()}).run("test", "--verbose", GITHUB_ACTIONS="true")
    assert sorted(commands_in(run.out)) == ["::endgroup::", "::endgroup::", "::group::a: log", "::group::b: log"]
    for name in "ab":
        fold = run.out.partition(f"::group::{name}: log")[2].partition("::endgroup::")[0]
        assert re.findall("(?m)^[ab]+$", fold) == [name * 3, name * 4]
        assert ": :error::a" in fold


def test_nothing_breaks_out_of_the_summary(project, tmp_path):
    only_steps(project, step("a", "sys.stdout.buffer.write(Path('text').read_bytes()); exit(1)"))
    project.write({"text": "\n".join(COMMANDS).encode()})
    run = project.run("test", code=1, TF_BUILD="True")
    summary = project.root / ".shipway/main/summary.md"
    assert [line.partition("]")[0] for line in commands_in(run.out)] == [
        *("##[group", "##[endgroup", "##vso[task.logissue type=error;", "##vso[task.uploadsummary"),
    ]
    assert f"uploadsummary]{summary}\n" in run.out
    assert tags_in(summary) == {"h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "pre", "code"}


def tags_in(summary):
    html = MarkdownIt("commonmark").enable("table").render(summary.read_text(encoding="utf-8"))
    return set(re.findall(r"<(\w+)", html))


def test_a_cmake_error_is_annotated_within_the_checkout(project, tmp_path):
    project.settings('source = "cpp"\ntargets.main.presets = ["main"]').write({"cpp/CMakePresets.json": PRESETS})
    project.write({"cpp/CMakeLists.txt": 'cmake_minimum_required(VERSION 3.25)\nmessage(FATAL_ERROR "No.")\n'})
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": tmp_path, "GITHUB_STEP_SUMMARY": tmp_path / "none/s.md"}
    run = project.run("test", code=1, **variables)
    assert "::error file=project/cpp/CMakeLists.txt,line=2,title=configure::No.\n" in run.out
    assert "::warning title=Shipway::The job summary was not written" in run.out


def test_a_tests_name_is_text_in_the_summary(project, tmp_path):
    fails = "add_test(NAME [=[<img/src=x>|[a](b)**c**]=] COMMAND ${CMAKE_COMMAND} -E false)"
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + fails})
    (summary := tmp_path / "summary.md").write_text("An earlier target.")
    run = project.run("test", code=1, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=summary)
    assert "::error title=test%3Anative%3A <img/src=x>|[a](b)**c**::" in run.out
    assert summary.read_text().startswith("An earlier target.\n## Target main: failed")
    assert tags_in(summary).isdisjoint({"img", "a", "strong"})


def test_every_store_of_ccache_becomes_read_only():
    stores = "redis://a|read-only=false|shards=1,2 http://b read-only=false @layout=flat file:/c"
    assert read_only(stores) == "redis://a|shards=1,2|read-only http://b|read-only @layout=flat file:/c|read-only"
