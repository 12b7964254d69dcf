"""The pages in Chromium. The `visit` fixture fails a test on any request, console error or warning."""

from html import escape

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.charts import chart_library
from evalreport.report.page import render_page
from tests.examples import NAMES
from tests.report.pages import Tab, binary_rows, draw_charts, run

AWKWARD = [
    "</script><img src=x>",
    "{{ x }}",
    "=1+1",
    "constructor",
    "__proto__",
    "a.b[0]\\",
    "猫 \"'",
    "var(--x)",
]
WITHOUT_CHARTS = {"entities"}
PHONE = {"width": 400, "height": 800}
# Cells that show a rounded number, and would export none or another.
_INEXACT_CELLS = r"""() => [...document.querySelectorAll("td:not(.text, [data-count])")].filter(cell => {
    const [, number, decimals, percent] = partsShown(cell).match(/^(-?\d+(?:\.(\d+))?)(%)?$/) ?? [];
    const exact = cell.dataset.sort * (percent ? 100 : 1);
    return (decimals || percent) && !(Math.abs(exact - number) <= 10 ** -(decimals?.length ?? 0));
    function partsShown(cell) {
        const copy = cell.cloneNode(true);
        copy.querySelectorAll("small, sup, [role=img]").forEach(part => part.remove());
        return copy.textContent.trim().replace("−", "-").replaceAll(",", "");
    }
}).map(cell => cell.outerHTML)"""
_TABLES_THAT_KEEP_A_HIDDEN_MODEL = """() => {
    const name = document.querySelector(".model[data-model]").dataset.model;
    choices.set("hide", [name]);
    const kept = [...document.querySelectorAll("table bdi, .picker bdi")]
        .filter(one => one.textContent === name && one.checkVisibility()).map(one => one.closest("[id]").id);
    choices.set("hide", []);
    return kept;
}"""


@pytest.fixture(scope="module")
def rows():
    return binary_rows()


@pytest.fixture(scope="module")
def results(rows):
    return run(rows, dataset={"id": "key", "slices": ["region"]}, report={"examples": ["key", "region"]})


@pytest.fixture(scope="module")
def html(results):
    return render_page(results)


@pytest.fixture(scope="module")
def shared(browser, html, tmp_path_factory):
    (file := tmp_path_factory.mktemp("shared") / "page.html").write_text(html, encoding="utf-8")
    own = Tab(browser)
    own.open(file.as_uri())
    return own


@pytest.fixture
def page(shared):
    """One page for many tests. A new link undoes the choices of the last."""
    shared.page.goto(shared.page.url.partition("#")[0] + "#top&fresh=")
    yield shared.page
    assert shared.problems == []


def shown(page, name):
    return page.locator(f"#threshold [data-show={name}]").inner_text()


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.mark.parametrize("name", NAMES)
def test_every_example_draws_all_its_charts_and_fits_a_phone(name, visit, examples):
    assert examples.page(name).stat().st_size < 1_500_000
    page = visit(examples.page(name), viewport=PHONE)
    assert page.evaluate(_INEXACT_CELLS) == []
    assert page.evaluate(_TABLES_THAT_KEEP_A_HIDDEN_MODEL) == []
    assert page.locator("figure.chart").count() == 0 if name in WITHOUT_CHARTS else all(draw_charts(page))
    assert page.get_by_text("This section failed").count() == 0
    assert not overflows(page)


def test_the_slider_counts_exactly(page, rows):
    assert page.locator("[name=threshold]").input_value() == "0.4"
    slider = page.locator("#threshold [type=range]")
    for place in ("0", "57", "230", slider.get_attribute("max")):
        slider.fill(place)
        slider.press("ArrowLeft" if place == "57" else "Shift")
        threshold = float(shown(page, "yaml").removeprefix("threshold: "))
        taken, positive = rows["new"] >= threshold, rows["y"] == 1
        counts = [taken & positive, taken & ~positive, ~taken & positive, ~taken & ~positive]
        assert [int(shown(page, name)) for name in ("tp", "fp", "fn", "tn")] == [one.sum() for one in counts]
    assert shown(page, "precision") == "–"


def test_a_typed_threshold_is_counted_exactly_or_goes_down_and_says_so(page, rows):
    box = page.get_by_label("Type a threshold")

    def enter(typed, key="Enter"):
        box.fill(typed)
        box.press(key)
        assert shown(page, "yaml") == f"threshold: {box.input_value()}"
        assert int(shown(page, "tp")) == rows.filter(pl.col("new") >= float(box.input_value()), y=1).height
        return float(box.input_value())

    assert (enter("0.2529"), shown(page, "outcome")) == (0.2529, "")
    assert 0.7 < enter("0.7123456") < 0.7123456
    assert "nearest below 0.7123456" in shown(page, "outcome")
    assert (enter("0.4"), shown(page, "outcome")) == (0.4, "")
    assert enter("") == 0.4
    assert 0.4 < enter("0.4", "ArrowUp") < 0.42


def test_the_explorer_finds_the_best_thresholds_and_moves_its_point(page, rows):
    taken = rows["new"].to_numpy() >= rows["new"].to_numpy()[:, None]
    truth = rows["y"].to_numpy()
    tp, fp, positives = taken @ truth, taken @ (1 - truth), truth.sum()
    page.locator("#threshold .chart").first.scroll_into_view_if_needed()
    point = page.locator("#threshold .chart").first.locator(".mark-symbol").last.locator("path")
    before = point.get_attribute("transform")

    page.get_by_role("button", name="Best F1").click()
    assert shown(page, "f1") == f"{np.max(2 * tp / (tp + fp + positives)):.3f}"
    assert point.get_attribute("transform") != before
    page.locator("[name=false_negative]").fill("8")
    page.get_by_role("button", name="Lowest cost").click()
    assert int(shown(page, "fp")) + 8 * int(shown(page, "fn")) == np.min(fp + 8 * (positives - tp))
    page.locator("[name=recall]").fill("0.95")
    page.get_by_role("button", name="Best precision").click()
    assert shown(page, "precision") == f"{np.max((tp / (tp + fp))[tp / positives >= 0.95]):.3f}"


def test_a_cell_shows_its_rows_by_mouse_and_keyboard(page, rows):
    ids = page.locator("#confusion .examples tbody td:first-child")
    page.locator("#confusion [data-cell='1,0']:visible").click()
    missed = rows.filter(pl.col("new") < 0.4, y=1).sort("new")
    assert ids.all_inner_texts() == missed["key"].head(6).to_list()
    page.locator("#confusion [data-cell='1,1']:visible").press("Enter")
    assert ids.first.inner_text() == rows.filter(y=1).sort("new")["key"][-1]


def test_shares_and_the_model_picker(page, rows):
    page.locator("#classes").get_by_role("button", name="old").click()
    cell = page.locator("#confusion [data-cell='1,1']:visible b")
    hits = rows.filter(pl.col("old") >= 0.5, y=1).height
    assert cell.inner_text() == str(hits)
    for name, total in (("Row shares", rows["y"].sum()), ("Column shares", (rows["old"] >= 0.5).sum())):
        page.get_by_role("button", name=name).click()
        assert float(cell.inner_text().rstrip("%")) == pytest.approx(100 * hits / total, abs=0.051)


def test_tables_sort(page):
    names = page.locator("#leaderboard table", has_text="Log loss").locator("tbody .model")
    heading = page.locator("#leaderboard").get_by_role("button", name="Log loss")
    heading.click()
    assert names.all_inner_texts() == ["old", "new"]
    heading.press("Enter")
    assert names.all_inner_texts() == ["new", "old"]


def test_charts_wait_until_seen_follow_the_theme_and_save(visit, html):
    page = visit(html)
    figure = page.locator("#calibration .chart").first
    assert figure.locator(".plot svg").count() == 0
    figure.scroll_into_view_if_needed()
    figure.locator("path[stroke='rgb(0, 114, 178)']").wait_for(state="attached")
    page.get_by_role("button", name="Switch between light and dark").click()
    figure.locator("path[stroke='rgb(74, 168, 236)']").wait_for(state="attached")
    for kind, content in (("SVG", b">new</text>"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            figure.get_by_role("button", name=f"Save as {kind}").click()
        assert content in download.value.path().read_bytes()


def test_printing_draws_the_charts_that_were_never_seen(visit, html):
    page = visit(html, color_scheme="dark")
    page.pdf()
    assert page.locator(".plot svg").count() == page.locator(".chart").count() > 5


def test_the_verdict_and_every_models_tables_read_without_javascript(visit, html, results):
    page = visit(html, java_script_enabled=False)
    assert page.locator(".verdict").inner_text().startswith(f"{results.verdicts[0].ranking[0]} is the best model")
    assert page.locator("#confusion table:visible").count() == 2
    assert page.locator(".picker:visible").count() == 0


def test_a_shared_library_loads_from_disk(visit, results, tmp_path):
    (tmp_path / "vega.js").write_text(chart_library(), encoding="utf-8")
    page = visit(render_page(results, library="vega.js"), allowed=[(tmp_path / "vega.js").as_uri()])
    assert all(draw_charts(page))


def test_navigation_stays_inside_a_notebooks_frame(visit, html):
    page = visit(f'<iframe width="1200" height="600" srcdoc="{escape(html)}"></iframe>')
    frame = page.frame_locator("iframe")
    frame.locator("nav").get_by_role("link", name="Worst errors").click()
    frame.locator("nav [aria-current]", has_text="Worst errors").wait_for()
    assert frame.locator("iframe").count() == 0


def test_the_policy_stops_a_script_that_is_not_ours(browser, html, tmp_path):
    (tmp_path / "page.html").write_text(html.replace("<main", "<script>window.ran = true</script><main"))
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate("[window.ran, document.documentElement.className]") == [None, "js"]


def test_users_text_stays_text(visit):
    random = np.random.default_rng(0)
    truth = random.choice(AWKWARD, 240)
    scores = {f"s{place}": random.random(240) + (truth == label) / 2 for place, label in enumerate(AWKWARD)}
    total = sum(scores.values())
    columns = {name: score / total for name, score in scores.items()}
    rows = pl.DataFrame({"y": truth, **columns, "a": total, "b": random.random(240), AWKWARD[0]: truth[::-1]})
    models = {name: {"scores": dict(zip(AWKWARD, columns, strict=True))} for name in AWKWARD}
    dataset = {"slices": [AWKWARD[0]], "features": ["a", "b"]}
    page = visit(render_page(run(rows, models, dataset, title=AWKWARD[0], report={"examples": [AWKWARD[0]]})))
    assert page.title() == page.locator("h1").inner_text() == AWKWARD[0]
    for name in ("constructor", "__proto__"):
        page.locator("#confusion [data-picker=model]").locator("select").select_option(name)
        assert page.locator("#confusion .examples tbody tr").count()
    assert all(draw_charts(page))
    for anchor in ("#calibration", "#embeddings"):
        assert sorted(page.locator(f"{anchor} .legend").first.locator("bdi").all_inner_texts()) == sorted(AWKWARD)
    assert page.locator("img[src='x']").count() == 0


def test_many_models_fold_away_until_asked_for(visit):
    rows = binary_rows(200).with_columns((pl.col("new") ** (1 + n / 9)).alias(f"m{n}") for n in range(18))
    models = {f"m{n}": {"score": f"m{n}"} for n in range(18)}
    page = visit(render_page(run(rows, models, uncertainty=False, report={"sections": ["calibration"]})))
    assert page.locator("#leaderboard tbody tr:visible").count() == 12
    page.get_by_role("button", name="Show all 18 rows").click()
    assert page.locator("#leaderboard tbody tr:visible").count() == 18
    figure = page.locator(".chart").first
    figure.scroll_into_view_if_needed()
    figure.get_by_role("button", name="10 more").click()
    before = figure.locator(".mark-line").count()
    figure.locator(".legend button").last.click()
    figure.locator(".mark-line").nth(before).wait_for(state="attached")


def test_an_embedding_recolours_and_shows_the_image_under_the_pointer(visit):
    pipeline = [
        {"estimator": "sklearn.decomposition.PCA", "params": {"n_components": 2}},
        {"estimator": "sklearn.naive_bayes.GaussianNB"},
    ]
    config = {
        "name": "digits",
        "datasets": {"digits": {"builtin": "digits"}},
        "models": {"flat": {"pipeline": pipeline}},
    }
    results = evalreport.evaluate({**config, "metrics": ["error_rate"], "report": {"sections": ["embeddings"]}})
    page = visit(render_page(results))
    page.get_by_role("button", name="As flat sees them").click()
    page.locator("#embeddings").get_by_role("button", name="Error").click()
    page.locator(".legend").get_by_text("Wrong").wait_for()
    wrong = page.locator(".role-mark path[fill='rgb(185, 50, 20)']")
    assert wrong.count() == round(450 * results.metrics["value"][0])
    wrong.last.hover()
    assert page.locator("#vg-tooltip-element img").get_attribute("src").startswith("data:image/webp")


def test_a_comparison_can_be_read_on_a_phone_without_scrolling(visit, rows):
    models = {"gradient_boosting[depth=12]": {"score": "new"}, "logistic_regression[C=0.001]": {"score": "old"}}
    page = visit(render_page(run(rows, models, report={"sections": ["comparisons"]})), viewport=PHONE)
    assert page.locator("#comparisons .scroll:visible").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert page.locator("#comparisons .pill:visible").inner_text() == "worse"


def test_a_close_call_and_the_classes_fit_a_phone(visit):
    rows = binary_rows(4000).with_columns(twin=pl.col("new").round(2))
    models = {"new": {"score": "new"}, "twin": {"score": "twin"}}
    results = run(rows, models, metrics=["f1", "precision", "recall"], report={"sections": ["comparisons", "classes"]})
    page = visit(render_page(results), viewport=PHONE)
    assert page.locator("#comparisons .pill:visible").inner_text() == "cannot tell"
    for anchor in ("#comparisons", "#classes"):
        assert page.locator(f"{anchor} .scroll:visible").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_sweeps_axis_shortens_huge_numbers(visit, rows):
    kmeans = {"estimator": "sklearn.cluster.KMeans", "sweep": {"n_clusters": [2, 3]}}
    income = rows.with_columns(income=pl.col("new") * 1e5)
    results = run(income, {"k": kmeans}, {"features": ["income"]}, metrics=["wcss"], report={"sections": ["sweeps"]})
    page = visit(render_page(results))
    assert all(draw_charts(page))
    assert "50B" in page.locator("#sweeps .role-axis-label text").all_text_contents()
