import re
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import altair as alt
import pytest

from evalreport.nightly.history import History
from evalreport.nightly.pages import Timeline
from evalreport.report.site.trends import Trends
from evalreport.results.storage import read_results
from tests.nightly.nights import DROP, Project, rows
from tests.report.pages import Visit

TITLE = "</script><b>{{ x }}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Three nights: a baseline, a changed config, and new data with a broken region."""
    project = Project(tmp_path_factory.mktemp("site"), "night #1 100%")
    project.night(
        title=TITLE,
        models={"constructor": {"score": "p"}, "</script>": {"score": "weak"}},
        gates=[DROP | {"slices": True}, {"metric": "recall", "min": 0.5}],
        report={"sections": ["slices", "calibration"]},
    )
    project.night(description="Changed")
    project.night(rows(1, broken="west"))
    return project


def test_every_link_is_relative_and_leads_somewhere(project):
    pages = list(project.out.rglob("*.html"))
    assert len(pages) == 6
    for page in pages:
        markup = re.sub(r"(?s)<script>.*?</script>", "", page.read_text())
        for link in re.findall(r'<(?:a|script) [^>]*?(?:href|src)="([^"#][^"]*)"', markup):
            assert not link.startswith("/")
            assert (page.parent / unquote(link)).is_file(), (page, link)


def test_past_pages_share_one_chart_library(project):
    (library,) = (project.report / "assets").iterdir()
    assert library.read_text() in (project.report / "index.html").read_text()
    assert all(page.stat().st_size < 300_000 for page in project.report.glob("runs/*/index.html"))


def test_the_trend_is_a_valid_chart_that_marks_what_happened(project):
    history = History(project.report)
    chart = Trends(read_results(project.report), Timeline(history.entries, history.baseline_run())).chart()
    spec = chart.payload()["spec"]
    alt.LayerChart.from_dict(spec, validate=True)
    baseline, config, data, failed = ([row["run"] for row in rows_of(spec, at)] for at in (1, 2, 3, 4))
    assert (baseline, config, data, failed) == ([0], [1], [2], [2])
    line = chart.data["0"][0]
    assert all(low < value < high for low, value, high in zip(line["low"], line["value"], line["high"], strict=True))


def rows_of(spec, layer):
    data = spec["layer"][layer]["data"]
    return data.get("values") or spec["datasets"][data["name"]]


@pytest.fixture(params=["disk", "server"])
def address(request, project):
    if request.param == "disk":
        yield project.out.as_uri()
        return
    handler = partial(SimpleHTTPRequestHandler, directory=project.out.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/out"
        server.shutdown()


def test_a_reader_gets_from_the_index_to_a_past_run(browser, project, address):
    visit = Visit(browser, f"{address}/index.html", [address])
    page = visit.page
    page.get_by_role("link", name=TITLE).click()
    assert "region=west" in page.locator("#gates tr.bad").first.inner_text()
    page.locator("#history .chart").scroll_into_view_if_needed()
    page.wait_for_selector("#history [data-drawn]")
    assert page.locator("#history .mark-line path").count() == 2
    page.get_by_role("link", name=project.runs()[0]).click()
    page.locator(".chart").first.scroll_into_view_if_needed()
    page.wait_for_selector("[data-drawn] svg")
    page.context.close()
    assert visit.problems == []


def test_a_report_that_nobody_runs_any_more_shows_as_overdue(visit, project):
    page = visit(project.out / "index.html")
    assert page.locator(".overdue").is_hidden()
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=3, hours=1))
    page.reload()
    assert page.locator(".overdue").is_visible()
    assert page.locator(".state time").inner_text() == "3 days ago"
