"""Opens the HTML pages in a real browser, offline. Needs Chromium on the PATH, and a built CLI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CLI = os.environ.get("SKIPSTONE", Path(__file__).parents[2] / "target/debug/skipstone")
HOSTILE_NAME = "</title></style><script>alert(1)</script><img src=x onerror=alert(2)>_id"
HOSTILE_VALUE = "</svg><b onmouseover='alert(3)'>&amp;"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")

    def run(*arguments):
        subprocess.run([CLI, *arguments], cwd=directory, check=True, capture_output=True)
        return directory

    rows = (f"{n},{n * 7919 % 30011},{HOSTILE_VALUE[:20]}{n % 900}\n" for n in range(60_000))
    (directory / "t.csv").write_text(f"n,user_id,{HOSTILE_NAME}\n" + "".join(rows))
    run("load", "<i>t", "t.csv", "--segment-rows", "20480")
    return run


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page fetches, logs, throws or pops up anything."""
    page = browser.new_context(offline=True, viewport={"width": 1100, "height": 800}).new_page()
    events, opened = [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: request.url in opened or events.append(request))

    def visit(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        assert page.locator("script, img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield visit
    assert events == []


def drawn_width(page, selector):
    """The share of the map's width that a path spans."""
    box, whole = (page.locator(each).first.bounding_box() for each in (selector, "svg.map"))
    return box["width"] / whole["width"]


def test_a_table_page_shows_its_names_and_values_as_text(run, visit):
    page = visit(run("inspect", "<i>t", "--key", "n=5", "--html", "table.html") / "table.html")
    assert page.locator("h1").inner_text() == "<i>t"
    assert page.locator("figcaption strong").all_inner_texts() == ["n", "user_id", HOSTILE_NAME]
    assert page.locator("td").filter(has_text=HOSTILE_VALUE[:20]).count() == 2
    assert HOSTILE_NAME in page.locator("aside.advice pre").last.inner_text()
    assert page.locator("figure path.ordered").count() == 1
    assert drawn_width(page, "svg.map .matched") == pytest.approx(1 / 59, abs=0.005)


def test_a_profile_page_draws_the_map_the_funnel_the_ranges_and_the_bytes(run, visit):
    condition = f"n < 20480 AND user_id = 7919 AND \"{HOSTILE_NAME}\" <> '<b>'"
    scan = ["scan", "<i>t", "--where", condition, "--count", "--profile-html", "query.html"]
    page = visit(run(*scan) / "query.html")
    assert "scan of <i>t: 98.3% of pages pruned" in page.locator("h2").first.inner_text()
    assert drawn_width(page, "svg.map .zone") == pytest.approx(39 / 59, abs=0.01)
    funnel, sizes = page.locator(".bars").all()
    assert funnel.locator(".number").all_inner_texts() == ["59", "20", "1", "1", "1"]
    assert sizes.locator(".label").all_inner_texts()[0] == "user_id"
    assert page.locator("figure").count() == 3
