import os
import shutil

import pytest

from tests.report.pages import Tab

DESKTOP = {"width": 1280, "height": 720}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    # The shell draws no window around each page, which halves the cost of opening one.
    chromium = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def tab(browser):
    """Tests take turns in one tab, since a new one starts a process and compiles Vega again."""
    return Tab(browser)


@pytest.fixture
def visit(browser, tab, tmp_path):
    """Opens a file, or HTML saved to one. Any request or console error fails the test."""
    own_tabs = []

    def open_page(source, allowed=(), viewport=DESKTOP, **options):
        if isinstance(source, str):
            (file := tmp_path / "page.html").write_text(source, encoding="utf-8")
        else:
            file = source
        if options:
            own_tabs.append(Tab(browser, **options))
        chosen = own_tabs[-1] if options else tab
        chosen.page.set_viewport_size(viewport)
        return chosen.open(file.as_uri(), allowed)

    yield open_page
    for one in own_tabs:
        one.page.context.close()
    assert tab.clear() + [problem for one in own_tabs for problem in one.problems] == []
