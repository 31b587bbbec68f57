"""The manual's links lead somewhere, its settings load, and it names every setting and option."""

import re
import shlex

import pytest

from shipway.commands.table import OPTIONS, TASKS
from shipway.project.schema import Table
from shipway.settings import load_project
from shipway.settings.model import Settings
from support.project import REPOSITORY

PAGES = {path: path.read_text(encoding="utf-8") for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]}
MANUAL = "\n".join(text for path, text in PAGES.items() if path.name != "reference.md")
EXAMPLES = {
    f"{path.stem}-{index}": example
    for path, text in sorted(PAGES.items())
    if path.stem != "plugins"  # Its example needs its plugin, with which test_plugins.py runs it.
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


def test_every_setting_task_and_option_is_mentioned():
    tables = [Table]
    for table in tables:
        tables += table.__subclasses__()
    keys = {key.replace("_", "-") for table in tables for key in table.__struct_fields__}
    names = [*keys, *TASKS, *(f"--{option}" for option in OPTIONS)]
    assert [name for name in sorted(names) if not re.search(rf"[`\s]{name}(`| =|[ \n])", MANUAL)] == []


@pytest.mark.parametrize("line", sorted(set(re.findall(r"(?m)^(?:shipway|invoke) (\w[^#\n]*?) *(?:#|$)", MANUAL))))
def test_a_command_names_a_task_and_its_options(line):
    task, *words = shlex.split(line)
    assert {word[2:].partition("=")[0] for word in words if word.startswith("--")} <= set(TASKS[task].options)
