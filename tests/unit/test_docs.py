"""The manual's links lead somewhere, its settings load, and its commands exist."""

import re
import shlex

import pytest

from shipway.commands.table import TASKS
from shipway.settings import load_project
from shipway.settings.model import Settings
from support.project import REPOSITORY

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
}
NOT_THE_MANUAL = ("reference.md", "reference-commands.md", "CHANGELOG.md", "CONTRIBUTING.md")
MANUAL = "\n".join(text for path, text in PAGES.items() if not path.name.startswith("reference"))
EXAMPLES = {
    f"{path.stem}-{index}": example
    for path, text in sorted(PAGES.items())
    # test_manual.py runs the examples of these, which build on each other.
    if path.stem != "getting-started" and path.parent.name != "guides"
    for index, example in enumerate(re.findall(r"(?s)```toml\n(\[+tool\.shipway.*?)```", text))
}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_settings_example_loads(tmp_path, name):
    (tmp_path / "pyproject.toml").write_text(EXAMPLES[name], encoding="utf-8")
    assert load_project(tmp_path).settings != Settings()


def test_the_manual_stays_short_and_stands_alone():
    pages = [text for path, text in PAGES.items() if path.name not in NOT_THE_MANUAL]
    assert sum(len(text.split()) for text in pages) <= 18_000
    assert not any("../shared" in text for text in PAGES.values())


@pytest.mark.parametrize("line", sorted(set(re.findall(r"(?m)^(?:shipway|invoke) (\w[^#\n]*?) *(?:#|$)", MANUAL))))
def test_a_command_names_a_task_and_its_options(line):
    task, *words = shlex.split(line)
    words = words[: words.index("--")] if "--" in words else words
    assert {word[2:].partition("=")[0] for word in words if word.startswith("--")} <= set(TASKS[task].options)
