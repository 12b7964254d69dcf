"""What a reader does with a page: choose, come back, hide a model, take a table away."""

import csv
import io

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.page import render_page
from tests.report.pages import binary_rows, draw_charts, run, saved, section, text

PHONE = {"width": 390, "height": 800}
FORMULA = '=HYPERLINK("x"), 猫'
MODELS = {"old": {"score": "old"}, "new": {"score": "new", "threshold": 0.4}, FORMULA: {"prediction": "guess"}}


@pytest.fixture(scope="module")
def rows():
    return binary_rows().with_columns(guess=(pl.col("old") > 0.7).cast(int))


@pytest.fixture(scope="module")
def results(rows):
    data = {"path": "unused.csv", "target": "y", "id": "key", "slices": ["region"]}
    config = {
        "name": "two",
        "datasets": {"first": data, "second": data},
        "models": MODELS,
        "metrics": ["f1", "roc_auc", "log_loss"],
        "gates": [{"metric": "f1", "min": 0.1}],
        "report": {"sections": ["comparisons", "slices", "confusion", "classes", "threshold", "calibration"]},
    }
    return evalreport.evaluate(config, {"first": rows, "second": rows.head(300)})


@pytest.fixture(scope="module")
def file(results, tmp_path_factory):
    return results.save(tmp_path_factory.mktemp("saved"))


def choose(page, anchor, name):
    page.locator(f"#{anchor} .picker").get_by_role("button", name=name, exact=True).click()


def shown(page, name):
    return page.locator(f"#first-threshold [data-show={name}]").inner_text()


def state(page):
    """All that the controls and the tables show."""
    return page.evaluate("""() => [
        [...document.querySelectorAll('[aria-pressed=true]:not(.legend *), [aria-sort]')].map(one => one.textContent),
        [...document.querySelectorAll('input, select')].map(one => [one.value, one.checked]),
        [...document.querySelectorAll('table, .rates')].map(one => one.checkVisibility() && one.innerText),
    ]""")


def saved_csv(page, table):
    with page.expect_download() as download:
        table.get_by_role("button", name="Save as CSV").first.press("Enter")
    return list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))


def test_choices_are_in_the_link_and_outlast_an_anchor_a_reload_and_back(visit, file):
    page = visit(file, [file.parent.as_uri()])
    at_first = state(page)
    choose(page, "first-classes", "old")
    choose(page, "first-classes", FORMULA)  # the explorer has no such model, and stays with the one before
    choose(page, "first-confusion", "Row shares")
    page.locator("#first-confusion [data-cell='1,1']:visible").click()
    page.locator("#second-leaderboard thead button").last.click()
    page.locator("#first-threshold [name=false_positive]").fill("0.002")
    page.locator("nav a[href='#second-classes']").click()
    page.wait_for_url("**/index.html#second-classes&*")
    chosen, link = state(page), page.url
    assert chosen != at_first
    assert page.locator("#first-threshold .picker [aria-pressed=true]").inner_text() == "old"
    assert page.locator("#second-classes .picker [aria-pressed=true]").inner_text() == "new"

    page.reload()
    assert state(page) == chosen
    page.goto(file.with_name("results.json").as_uri())
    page.go_back()
    assert state(page) == chosen
    page.goto(file.as_uri())
    assert state(page) == at_first
    page.goto(link)  # pasted over the open page
    assert state(page) == chosen
    page.goto("about:blank")
    page.goto(link)
    assert state(page) == chosen
    assert page.locator("#second-classes").bounding_box()["y"] == pytest.approx(20, abs=2)

    page.goto(f"{file.as_uri()}#nowhere&first-model=gone&hide=gone&first-threshold=x&first-leaderboard-sort=x.up&%")
    assert state(page) == at_first


def test_the_theme_is_remembered_and_the_page_links_to_its_files(visit, file, results):
    page = visit(file)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 24)"
    links = page.locator("header a[download]").evaluate_all("links => links.map(one => one.getAttribute('href'))")
    assert [(file.parent / link).is_file() for link in links] == [True, True]
    assert "download>" not in render_page(results)  # in a notebook no file lies beside it


def test_a_target_is_solved_again_for_each_model_and_the_boxes_step_and_fit(visit, file, rows):
    page = visit(file, viewport=PHONE)
    explorer, truth = page.locator("#first-threshold"), rows["y"].to_numpy()
    miss, recall = explorer.locator("[name=false_negative]"), explorer.locator("[name=recall]")
    miss.fill("2500.25")
    assert miss.evaluate("box => box.scrollWidth <= box.clientWidth")
    miss.press("ArrowUp")
    assert miss.input_value() == "2500.26"
    recall.press("ArrowDown")
    recall.press("ArrowDown")
    assert recall.input_value() == "0.88"
    for model in ("old", "new"):
        choose(page, "first-threshold", model)
        taken = rows[model].to_numpy() >= rows[model].to_numpy()[:, None]
        precision = (taken @ truth / taken.sum(1))[taken @ truth >= 0.88 * truth.sum()].max()
        assert shown(page, "precision") == f"{precision:.3f}"
    assert explorer.locator("[data-goal][aria-pressed=true]").inner_text() == "Best precision"
    explorer.get_by_role("button", name="Reset").click()
    assert shown(page, "yaml") == "threshold: 0.4"


def test_the_explorer_starts_at_the_leaderboards_counts_or_says_why_not():
    rows = binary_rows(2000).with_columns(new=pl.when(pl.col("new").is_between(0.48, 0.52)).then(0.5).otherwise("new"))
    rows = rows.with_columns(strict=(pl.col("new") > 0.5).cast(int), other=(pl.col("old") > 0.5).cast(int))
    models = {name: {"score": "new", "prediction": name} for name in ("strict", "other")}
    results = run(rows, models, metrics=["f1"], uncertainty=False, report={"sections": ["threshold"]})
    f1 = dict(results.metrics.filter(pl.col("class").is_null()).select("model", "value").rows())
    offered = saved(results, "threshold")["models"]["strict"]
    threshold, tp, fp = (offered[name][offered["start"]] for name in ("thresholds", "tp", "fp"))
    assert 0.5 < threshold <= 0.53
    assert 2 * tp / (tp + fp + offered["positives"]) == pytest.approx(f1["strict"])
    words = text(section(render_page(results), "threshold"))
    assert "At 0.5 some rows would get another label" in words
    assert f"so the leaderboard's F1 is {f1['other']:.2f}"[:-1] in words


def test_hiding_a_model_hides_it_in_every_table_picker_and_chart(visit, file):
    page = visit(file)
    at_first = state(page)
    figure = page.locator("#first-calibration .chart").first
    figure.scroll_into_view_if_needed()
    figure.locator(".legend").get_by_role("button", name="new").click()
    for _ in ("clicked", "reloaded"):
        assert page.locator(":is(table, .picker) :text-is('new'):visible").count() == 0
        assert page.locator("#gates tr:visible :text-is('old')").count() == 2
        assert page.locator("#first-slices table:visible tr").evaluate_all(
            "rows => rows.every(row => [...row.cells].filter(cell => !cell.hidden).length === 4)"
        )
        assert shown(page, "yaml") == "threshold: 0.5"
        assert "Hidden: new." in page.locator(".hidden-models").inner_text()
        figure.scroll_into_view_if_needed()
        figure.locator(".legend [aria-pressed=false]").wait_for()
        assert figure.locator("path[stroke='rgb(224, 142, 0)']").count() == 0
        assert figure.locator("path[stroke='rgb(0, 114, 178)']").count() == 1
        page.reload()
    assert [row["Model"] for row in saved_csv(page, page.locator("#first-leaderboard"))][:2] == ["old", f"'{FORMULA}"]

    page.get_by_role("button", name="Hide models").click()
    page.get_by_role("checkbox", name="old").uncheck()
    assert page.locator("#first-threshold .explorer").is_hidden()
    page.keyboard.press("Escape")
    figure.scroll_into_view_if_needed()
    figure.get_by_text("Everything in this chart is hidden").wait_for()
    page.get_by_role("button", name="Show all models").click()
    assert state(page) == at_first


def test_a_table_is_saved_and_copied_with_exact_numbers_and_inert_text(visit, file, results):
    page = visit(file, permissions=["clipboard-read"])
    board = page.locator("#first-leaderboard")
    records = saved_csv(page, board)
    assert f"'{FORMULA}" in [record["Model"] for record in records]
    new = next(record for record in records if record["Model"] == "new")
    exact = results.metrics.filter(
        pl.col("slice").is_null(), pl.col("class").is_null(), dataset="first", model="new", metric="f1"
    )
    f1 = next(name for name in new if name.lower() == "f1")
    assert [float(new[f1 + part]) for part in ("", " low", " high")] == list(
        exact.select("value", "low", "high").row(0)
    )

    board.get_by_role("button", name="Copy the table").first.click()
    board.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert list(csv.DictReader(io.StringIO(copied), delimiter="\t")) == records
    assert page.locator("main table").count() == page.locator(".table > .tools").count()
    assert page.locator(".save").first.evaluate("buttons => getComputedStyle(buttons).opacity") == "1"


def test_an_open_cell_says_why_only_some_of_its_rows_are_shown(visit, file, rows):
    page = visit(file)
    page.locator("#first-confusion [data-cell='1,1']:visible").click()
    hits = rows.filter(pl.col("new") >= 0.4, y=1).height
    examples = page.locator("#first-confusion .examples")
    assert f"6 of this cell’s {hits} rows are shown. The page keeps only a few" in examples.inner_text()
    assert len(saved_csv(page, examples)) == 6


def test_the_layout_follows_the_model_and_a_sweep_loses_a_hidden_point(visit):
    pipeline = [
        {"estimator": "sklearn.decomposition.PCA", "params": {"n_components": 2}},
        {"estimator": "sklearn.neighbors.KNeighborsClassifier"},
    ]
    sweep = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "sweep": {"n_neighbors": [1, 3, 30]}}
    config = {
        "name": "wine",
        "datasets": {"wine": {"builtin": "wine"}},
        "models": {"a": {"pipeline": pipeline}, "b": {"pipeline": pipeline}, "k": sweep},
        "metrics": ["accuracy"],
        "report": {"sections": ["sweeps", "embeddings"]},
    }
    page = visit(render_page(evalreport.evaluate(config)))
    pressed, words = page.locator("#embeddings .picker [aria-pressed=true]"), page.locator("[data-show=view]")
    choose(page, "embeddings", "As a sees them")
    choose(page, "embeddings", "b")
    assert pressed.all_inner_texts() == ["As b sees them", "True class", "b"]
    choose(page, "embeddings", "k[n_neighbors=1]")
    choose(page, "embeddings", "Error")
    assert pressed.first.inner_text() == "PCA"
    assert "changes the colours, and not this layout" in words.inner_text()

    every = draw_charts(page)[0]
    page.goto(f"{page.url}&hide=a&hide=k[n_neighbors%3D3]")
    assert page.get_by_role("button", name="As a sees them").count() == 0
    page.wait_for_function(
        "() => ![...document.querySelectorAll('#sweeps .role-mark > *')].some(mark => mark.__data__.datum?.x === 3)"
    )
    assert 0 < draw_charts(page)[0] < every


def test_a_table_that_is_cut_says_so_until_its_end_is_in_view(visit):
    rows = pl.DataFrame({"y": np.arange(240) % 12, "p": np.arange(240) // 3 % 12})
    results = run(rows, {"m": {"prediction": "p"}}, metrics=["accuracy"], report={"sections": ["confusion"]})
    page = visit(render_page(results), viewport=PHONE)
    matrix = page.locator("#confusion .table:has(.matrix)")
    matrix.get_by_text("Scroll for more").wait_for()
    assert page.locator("#confusion .examples .scroll-hint").is_hidden()
    matrix.locator(".scroll").evaluate("box => box.scrollTo(box.scrollWidth, 0)")
    matrix.get_by_text("Scroll for more").wait_for(state="hidden")


def test_a_large_page_stays_under_the_limit_and_still_draws(visit, rows, tmp_path):
    results = run(rows, metrics=["f1"], report={"sections": ["calibration"]})
    (tmp_path / "custom.css").write_text(f"/* {'x' * 700_000} */")
    # A user's script may use a name that ours use.
    (tmp_path / "custom.js").write_text('const pickers = all("h1"); pickers[0].append(" by Acme");')
    markup = render_page(results, templates=tmp_path)
    assert len(markup.encode()) < 1_500_000
    page = visit(markup)
    assert all(draw_charts(page))
    assert page.locator("h1").inner_text() == "test by Acme"


def test_the_controls_work_in_a_notebooks_sandbox(visit, results):
    page = visit(results._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Switch between light and dark").click()
    frame.locator("#first-classes .picker").get_by_role("button", name="old").click()
    assert frame.locator("#first-threshold [data-show=yaml]").inner_text() == "threshold: 0.5"
    assert len(saved_csv(page, frame.locator("#first-classes .table:visible"))) == 4
    frame.locator("#first-classes .table:visible").get_by_role("button", name="Copy the table").click()
    frame.get_by_text("Copied").wait_for()


def test_any_two_models_can_be_compared(visit, examples):
    page = visit(examples.page("prompts"))
    page.locator("#disagreement").get_by_label("Model", exact=True).select_option(label="few_shot")
    page.locator("#disagreement").get_by_label("Other model").select_option(label="persona")
    counts = page.locator("#disagreement .panel:visible .finding").inner_text()
    assert "few_shot" in counts and "persona" in counts
    page.reload()
    row = page.locator("#comparisons [data-panel=pair]:visible tbody tr").first
    assert row.locator("td").all_inner_texts()[:2] == ["0.767", "0.646"]
    assert float(row.locator("td").nth(2).get_attribute("data-sort")) == pytest.approx(29 / 240)


def test_the_matrix_is_one_tab_stop_with_arrow_keys(visit, examples):
    page = visit(examples.page("ten_digits"))
    stops = page.locator("#confusion [data-cell][tabindex='0']:visible")
    stops.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert stops.get_attribute("data-cell") == "1,1"
    assert "True “1”, predicted “1”" in page.locator("#confusion .examples h3").inner_text()


def test_a_phone_keeps_the_columns_that_the_notes_name_and_cuts_no_number(visit, examples):
    page = visit(examples.page("model_review"), viewport=PHONE)
    fairness = page.locator("#analysis-fairness table:visible")
    assert fairness.locator("thead th:visible").all_inner_texts()[2:] == ["Gap", "Ratio"]
    assert page.locator("#analysis-weak_slices th:visible", has_text="held-out").count() == 1
    fairness.get_by_role("button", name="Gap").click()
    gaps = fairness.locator("tbody td:nth-child(4)").evaluate_all("cells => cells.map(cell => cell.dataset.sort)")
    assert gaps == [*sorted(filter(None, gaps), key=float, reverse=True), "", ""]

    board = page.locator("#leaderboard .scroll").first
    board.evaluate("box => box.scrollBy(box.querySelector('tbody td').offsetWidth - 20, 0)")
    board.locator(".covered").first.wait_for()
    assert board.locator("tbody tr").first.locator("td").evaluate_all(
        "cells => cells.map(cell => cell.matches('.covered'))"
    )[:3] == [True, False, False]


def test_the_embeddings_open_on_the_chosen_models_own_layout(examples):
    shown = section(examples.page("reduce_then_classify").read_text("utf-8"), "embeddings")
    assert text(shown).count("Layout As tsne sees them") == 1
