import pytest

from tests.report.pages import Tab, chromium

DESKTOP = {"width": 1280, "height": 720}


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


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
