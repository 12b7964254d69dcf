import re
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import altair as alt
import polars as pl
import pytest

from evalreport.gates.outcome import broken_gates
from evalreport.history.runs import History
from evalreport.history.site import Listing, list_of_reports
from evalreport.history.trends import Trends
from evalreport.results.digits import format_value
from evalreport.results.storage import read_results
from tests.history.nights import DROP, Project, failures, rows
from tests.report.pages import section, text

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
    chart = Trends(read_results(project.report), history).chart()
    spec = chart.payload()["spec"]
    alt.LayerChart.from_dict(spec, validate=True)
    baseline, config, data, failed = ([row["run"] for row in rows_of(spec, at)] for at in (1, 2, 3, 4))
    assert (baseline, config, data, failed) == ([0], [1], [2], [2])
    line = chart.data["roc_auc in region=west"][0]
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


def test_a_reader_gets_from_the_index_to_a_past_run(tab, project, address):
    page = tab.open(f"{address}/index.html", [address])
    page.get_by_role("link", name=TITLE).click()
    assert "region=west" in page.locator("#gates tr.bad").first.inner_text()
    page.locator("#history .chart").scroll_into_view_if_needed()
    page.wait_for_selector("#history [data-drawn]")
    assert page.locator("#history .mark-line path").count() == 2
    page.get_by_role("row", name=project.runs()[0]).get_by_role("link").click()
    page.locator(".chart").first.scroll_into_view_if_needed()
    page.wait_for_selector("[data-drawn] svg")
    assert f"Saved run {project.runs()[0]}" in page.locator("header").inner_text()
    assert page.get_by_text("This is an older run").is_visible()
    for link, arrival in (("Latest report", "Evaluation report"), ("All reports", "1 not passing")):
        page.locator("header").get_by_role("link", name=link).click()
        page.locator("header", has_text=arrival, has_not_text="Saved run").wait_for()
    page.goto(f"{address}/{quote(project.report.name)}/runs/{project.runs()[-1]}/index.html")
    assert page.get_by_text("This is an older run").is_hidden()
    assert tab.clear() == []


def test_a_trend_shows_values_limits_and_slices_and_opens_runs(visit, project):
    page = visit(project.report / "index.html", [project.out.as_uri()])
    trend, latest = page.locator("#history"), read_results(project.report)
    trend.locator(".chart").scroll_into_view_if_needed()
    assert trend.locator("option:checked").inner_text() == "ROC AUC in region=west"
    trend.locator(".legend", has_text="drop limit").wait_for()
    assert trend.locator('line[stroke-dasharray="2,3"][opacity="1"]').count() == 4  # the first night had none
    trend.get_by_role("combobox").select_option(label="Recall")
    trend.locator("svg text", has_text="floor 0.5").first.wait_for()
    recall = latest.metrics.filter(pl.col("slice").is_null(), metric="recall", model="constructor").row(0, named=True)
    assert format_value(recall["value"], recall["low"], recall["high"]) in trend.locator("svg text").all_text_contents()
    page.reload()
    trend.locator(".chart").scroll_into_view_if_needed()
    trend.locator("svg text", has_text="floor 0.5").first.wait_for()
    trend.locator(".mark-symbol.role-mark").last.locator("path").first.click()
    page.wait_for_url(f"**/runs/{project.runs()[0]}/index.html")


def test_the_card_shows_the_failing_check_and_the_table_each_limit(visit, project):
    page = visit(project.out / "index.html", [project.out.as_uri()])
    worst = broken_gates(read_results(project.report)).row(0, named=True)
    assert f"ROC AUC of {worst['model']} in region=west" in page.locator(".spark.bad").inner_text()
    page.goto((project.report / "index.html").as_uri())
    assert set(page.locator("#gates .limit").all_text_contents()) == {"no worse", "at least 0.5"}
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.get_by_role("link", name="Top of the report").count() == 1


def test_every_page_links_to_the_index_at_the_top(tmp_path):
    project = Project(tmp_path)
    project.night(rows(size=100))
    pages = [page.read_text() for page in project.report.rglob("*.html")]
    assert ["All reports</a>" in page.partition("<h1")[0] for page in pages] == [True] * 3


def test_a_report_that_nobody_runs_any_more_shows_as_overdue(visit, project):
    page = visit(project.out / "index.html", timezone_id="UTC")  # in a tab of its own, whose clock may be set
    assert page.locator(".overdue").is_hidden()
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=3, hours=1))
    page.reload()
    assert page.locator(".overdue").is_visible()
    assert page.locator(".state time").inner_text() == "3 days ago"


def test_the_banner_starts_with_the_broken_slice_and_counts_what_it_leaves_out(project):
    results = read_results(project.report)
    banner = re.search(r'(?s)<div class="callout bad">.*?</div>', (project.report / "index.html").read_text()).group()
    first = text(re.search("<li.*?</li>", banner).group())
    reason = History(project.report).entries[-1].reason
    assert "region=west" in reason
    assert "more than noise can explain." in reason
    assert first.startswith(f"✕ {reason.replace(':', '', 1)}")
    told = banner.count("<li") + sum(map(int, re.findall(r"See also (\d+) more", banner)))
    assert told == len(failures(results)) > 3


def test_only_a_run_that_dropped_says_how_to_accept_it(project):
    _, passed, failed = (
        text(section((project.report / "runs" / run / "index.html").read_text(), "gates")) for run in project.runs()
    )
    assert re.search(f"evalreport baseline .*night #1 100%.yaml' --out .*out --run {project.runs()[-1]}", failed)
    assert "evalreport baseline" not in passed


def test_a_checks_change_can_be_read_on_a_phone_without_scrolling(visit, project):
    page = visit(project.report / "index.html", viewport={"width": 400, "height": 800})
    checks = page.locator("#gates .scroll")
    assert "worse" in checks.first.inner_text()
    assert checks.evaluate_all("boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)")


def test_runs_of_one_minute_are_told_apart_on_the_trend(project):
    start = datetime(2027, 3, 1, 2, tzinfo=UTC)
    history = History(project.report)
    history.entries = [
        entry.model_copy(update={"started": start + timedelta(seconds=20 * place)})
        for place, entry in enumerate(history.entries)
    ]
    assert "02:00:40" in str(Trends(read_results(project.report), history).chart().payload()["spec"])


def test_the_index_links_to_a_recent_failure_after_a_recovery(tmp_path):
    project = Project(tmp_path)
    project.night(gates=[DROP])
    assert "did not pass" not in (project.out / "index.html").read_text()
    project.night(rows(broken="west"))
    project.night()
    page = (project.out / "index.html").read_text()
    assert f'1 of the last 3 runs did not pass, on <a href="night/runs/{project.runs()[1]}/index.html">' in page


def test_a_sparkline_needs_two_runs(project):
    entries = History(project.report).entries
    pages = [list_of_reports([Listing("night", entries[:count], None)]) for count in (1, 2)]
    assert ["<polyline" in page for page in pages] == [False, True]
