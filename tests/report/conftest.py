import os
import shutil

import pytest

from tests.report.pages import Visit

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


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file, or HTML saved to one. Any request or console error fails the test."""
    visits = []

    def open_page(source, allowed=(), **options):
        if isinstance(source, str):
            (file := tmp_path / f"page{len(visits)}.html").write_text(source, encoding="utf-8")
        else:
            file = source
        visits.append(Visit(browser, file.as_uri(), allowed, **options))
        return visits[-1].page

    yield open_page
    for one in visits:
        one.page.context.close()
    assert [problem for one in visits for problem in one.problems] == []
