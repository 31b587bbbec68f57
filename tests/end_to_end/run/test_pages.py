"""The report of a target and the page of a release, in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver

from support.library import library
from support.project import need

SETTINGS = """
    packages.c.kind = "archive"
    publish.share = { kind = "directory", path = "../published/{version}" }
    targets.main.packages = ["c"]
    targets.other = { packages = ["c"], presets = ["main"], platform = "macos-arm64" }
"""


@pytest.fixture
def browser(tmp_path):
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync no-proxy-server" + (" no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    for flag in (*flags.split(), f"user-data-dir={tmp_path / 'browser'}", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def section(browser, heading):
    return browser.find_element("xpath", f"//h2[.='{heading}']/following-sibling::*[not(self::p)][1]").text


def fits(browser, width):
    browser.set_window_size(width, 800)
    return browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")


def test_the_release_page_shows_the_gate_the_matrix_the_changes_and_the_evidence(tmp_path, browser):
    project = library(tmp_path / "answer").settings(SETTINGS)
    project.write({"src/answer.c": project.read("src/answer.c") + "int old_answer(void) { return 1; }\n"}).commit()
    project.git("tag", "v1.0.0")
    project.run("release", "--target", "main", "--publish")
    project.write({"src/answer.c": project.read("src/answer.c").replace("old_answer", "new_answer")})
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt").replace("VERSION 1.0.0", "VERSION 1.1.0")}).commit()
    project.git("tag", "v1.1.0")
    project.write({"uncommitted": ""})
    last = project.run("release", "--target", "main").out.splitlines()[-1]
    browser.get((project.root / last.removeprefix("Report: ")).as_uri())

    assert browser.find_element("tag name", "h1").text == "answer 1.1.0: not ready to publish"
    assert "dirty tree" in section(browser, "The gate") and "drops old_answer" in section(browser, "The gate")
    assert section(browser, "Targets").splitlines()[1:] == [
        "main linux-x64 1 tested",
        "other It was not chosen with --target.",
    ]
    assert "adds new_answer" in section(browser, "The previous release")
    assert "test:c: passed, native on linux-x64" in section(browser, "Evidence")
    assert fits(browser, 1200) and fits(browser, 500)

    project.run("build", "--target", "main")
    browser.find_element("link text", "main").click()
    assert browser.title == "main: passed" and "answer-1.1.0-linux-x64.tar.gz yes" in section(browser, "Artifacts")
    assert fits(browser, 1200) and fits(browser, 500)


def test_a_failure_shows_as_text_with_a_link_to_its_log(tmp_path, browser):
    project = library(tmp_path / "answer").settings('packages.c.kind = "archive"')
    failing = 'add_test(NAME "<img src=x>" COMMAND false)\n'
    project.write({"CMakeLists.txt": project.read("CMakeLists.txt") + failing}).commit()
    last = project.run("test", code=1).out.splitlines()[-1]
    browser.get((project.root / last.partition("Report: ")[2]).as_uri())
    assert browser.title == "main: failed" and "failed: <img src=x>" in section(browser, "Tests")
    assert not browser.find_elements("tag name", "img")
    log = browser.find_element("link text", "test:native").get_attribute("href")
    assert log == (project.root / ".shipway/main/test.native.log").as_uri()
    assert all(bar.size["width"] >= 2 for bar in browser.find_elements("class name", "bar"))

    last = project.run("release", code=1).out.splitlines()[-1]
    browser.get((project.root / last.removeprefix("Report: ")).as_uri())
    assert browser.title == "answer 1.0.0: failed" and "failed test:native" in section(browser, "The gate")
