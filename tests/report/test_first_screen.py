import re

import polars as pl
import pytest

import evalreport
from evalreport import RowMetric
from evalreport.common.phrases import readable
from evalreport.metrics.base import METRICS
from evalreport.metrics.revision import revision
from evalreport.metrics.selection import Named
from evalreport.report.page import render_page
from tests.report.pages import BINARY_MODELS, binary_rows, run, section, table_rows, text

BARE = {"metrics": ["roc_auc", "recall"], "report": {"sections": []}}
ROWS = binary_rows(1500).with_columns(guess=binary_rows(1500, seed=1)["new"])
WEAK_IN_THE_SOUTH = ROWS.with_columns(new=pl.when(region="south").then("old").otherwise("new"))


def summary(rows=ROWS, models=BINARY_MODELS, dataset=None, **config):
    return section(render_page(run(rows, models, dataset, **BARE | config)), "summary")


def scored(*columns):
    return {name: {"score": name} for name in columns}


def test_breached_gates_mark_their_cells_and_warnings_are_told_from_failures():
    gates = [
        {"metric": "roc_auc", "min": 0.99, "severity": "warn"},
        {"metric": "roc_auc", "min": 0.99, "model": "old"},
        {"metric": "recall", "min": 0.1},
    ]
    shown = summary(gates=gates)
    _, new, old, _ = table_rows(shown)
    assert new[1].endswith("! gate warns")
    assert old[1].endswith("✕ gate failed")
    assert "gate" not in new[-1] + old[-1]
    said = ["2 checks passed, 1 failed, 2 warned", "Gate failed ROC AUC of old", "new is the best model.", "Gate warns"]
    assert sorted(said, key=text(shown).index) == said


def test_a_lone_model_has_a_bar_only_when_the_baseline_shares_its_scale():
    strong, weak = (summary(models=scored(name)) for name in ("new", "guess"))
    assert [len(row) for row in table_rows(strong)] == [3, 3, 3]
    assert weak.count('class="whisker"') == 2
    assert "Better than no model? Yes Always answering “0” scores 0.500." in text(strong)
    assert "better than the majority baseline. Its ROC AUC" in text(weak)


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_a_real_lead_has_its_size_and_its_range(metric):
    results = run(ROWS, **BARE | {"metrics": [metric]})
    gap, *ends = (abs(one) for one in results.comparisons.select("difference", "low", "high").row(0))
    shown = text(section(render_page(results), "summary")).partition("How this was decided")[0]
    assert shown.startswith("new is the best model.")
    assert "Is the lead real? Yes" in shown
    assert f"How large is it? {gap:.3f}" in shown
    assert ("lower)" in shown) == (metric == "log_loss")
    assert f"new is probably {min(ends):.3f} to {max(ends):.3f} ahead of old." in shown
    assert "no gate, slice or analysis" in shown


def test_a_lead_that_is_luck_or_untested_names_no_winner():
    close = text(summary(ROWS.with_columns(old=pl.col("new") + 0.01 * pl.col("guess")), metrics=["roc_auc"]))
    assert close.startswith("There is no clear winner")
    assert "behind to" in close
    assert text(summary(uncertainty=False)).startswith("new ranks first, but its lead could not be tested.")
    assert "Is the lead real? There is none" in text(summary(ROWS.with_columns(old="new")))


def test_the_comparisons_agree_with_a_verdict_that_allows_for_many_models():
    rows = binary_rows().with_columns(new="y", old=pl.when(pl.int_range(400) < 8).then(1 - pl.col("y")).otherwise("y"))
    models = scored("old", "new") | {f"copy{number}": {"score": "old"} for number in range(8)}
    page = render_page(run(rows, models, metrics=["accuracy"], report={"sections": ["comparisons"]}))
    shown, _, help_ = text(section(page, "summary")).partition("How this was decided")
    assert "Too close to call Among 10 models" in shown
    assert "corrected" in help_
    assert "corrected" not in shown
    assert table_rows(section(page, "comparisons"))[1][-1] == "too close"


def test_the_headline_says_what_spoils_a_win():
    assert "new is the best model, but it fails a gate." in text(summary(gates=[{"metric": "recall", "min": 1}]))
    models = {"timid": {"score": "new", "threshold": 0.9}, "bold": {"score": "new"}}
    shown = text(summary(models=models, metrics=["f1"]))
    assert shown.startswith("bold is the best model, but perhaps only because of its threshold.")
    assert shown.partition("How this was decided")[0].count("With each at its best threshold") == 1


def test_a_gate_that_judged_nothing_needs_attention():
    shown = text(summary(gates=[{"metric": metric, "max_drop": 0} for metric in BARE["metrics"]]))
    assert shown.count("Gate not judged") == 1
    assert "Gate not judged ROC AUC of" in shown
    assert "3 more checks" in shown


def test_a_slice_flag_says_whose_metric_how_much_worse_and_than_what():
    results = run(WEAK_IN_THE_SOUTH, dataset={"slices": ["region"]}, metrics=["accuracy"])
    right = WEAK_IN_THE_SOUTH.select("region", right=(pl.col("new") >= 0.4) == (pl.col("y") == 1))
    own, rest = right.filter(region="south")["right"].mean(), right.filter(pl.col("region") != "south")["right"].mean()
    sentence = (
        f"The accuracy of new is {own:.3f} where region=south, "
        f"which is {rest - own:.3f} worse than its {rest:.3f} on the other rows."
    )
    page = render_page(results)
    assert sentence in text(section(page, "summary"))
    assert sentence in text(section(page, "slices"))


def test_one_table_shows_every_model_on_every_dataset():
    def shown(**data):
        datasets = {name: {"target": "y"} for name in data}
        results = evalreport.evaluate({"datasets": datasets, "models": BINARY_MODELS, **BARE}, data)
        return section(render_page(results), "summary")

    mixed = shown(a=ROWS, b=ROWS.with_columns(new="old", old="new"), c=ROWS.with_columns(old="new"))
    head, new, old, _ = table_rows(mixed)
    assert head == ["Model", "a ROC AUC ↑", "b ROC AUC ↑", "c ROC AUC ↑"]
    assert new[1] == old[2]
    assert float(new[1].partition("best by")[2]) == pytest.approx(float(new[1][:5]) - float(old[1][:5]), abs=0.0011)
    assert all(row[3].endswith("too close to call") for row in (new, old))
    assert text(mixed).startswith("The best model depends on the dataset.")
    assert text(shown(a=ROWS, b=ROWS)).startswith("new is the best model on both datasets.")


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("roc_auc", "ROC AUC"),
        ("micro_f1", "micro F1"),
        ("sklearn.metrics.r2_score", "R² score"),
        ("Cost in $ (v1.2)", "Cost in $ (v1.2)"),
        ("_", "_"),
    ],
)
def test_a_key_is_made_readable(key, name):
    assert readable(key) == name


def test_a_display_name_takes_the_options_and_is_no_part_of_the_revision():
    def plugin(**members):
        made = type("Plugin", (RowMetric,), {"compute": lambda self, row: row.correct, **members})
        made.name = "net_gain"  # only now, to stay out of the registry
        return made()

    plain, named = plugin(), plugin(display_name="gain in euros")
    assert [Named("net_gain", one).title for one in (plain, named)] == ["net gain", "gain in euros"]
    assert revision(plain) == revision(named)
    top = METRICS.get("top_k_accuracy").configured({"k": 3})
    assert [Named(name, top).title for name in ("top_k_accuracy", "top_3")] == ["top-3 accuracy", "top 3"]


@pytest.fixture(scope="module")
def troubled():
    return run(
        WEAK_IN_THE_SOUTH,
        dataset={"slices": ["region"]},
        analyses=[{"fairness": {"groups": ["region"]}}],
        gates=[{"metric": "log_loss", "max": 0.1, "model": "old"}],
    )


def test_only_the_help_on_metrics_and_the_config_show_their_keys(troubled):
    read = text(render_page(troubled).partition('<section id="metrics"')[0])
    assert re.findall(r"\b(?:roc_auc|f1|log_loss|fall_out|selection_rate|balanced_accuracy|mcc)\b", read) == []
    assert "False positive rate" in read


def test_in_a_browser(troubled, visit):
    page = visit(render_page(troubled), viewport={"width": 400, "height": 800})
    for selector in (".callout .concerns", ".verdict", ".answers"):
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] < 800
    targets = page.locator(".answers a, .concerns a").evaluate_all("links => links.map(link => link.hash)")
    assert {"#gates", "#comparisons", "#slices", "#analysis-fairness"} <= set(targets)
    assert all(page.locator(target).count() == 1 for target in targets)

    page.set_viewport_size({"width": 1280, "height": 800})
    fits = page.locator("#leaderboard .scroll").evaluate_all(
        "all => all.map(one => one.scrollWidth <= one.clientWidth)"
    )
    assert fits == [True, True]
    assert page.locator("#leaderboard thead th").count() == len(troubled.definitions) + 2

    for column, model in ((3, "new"), (4, "old")):
        page.locator("#slices [data-picker=model]").get_by_role("button", name=f"Worst for {model}").click()
        cells = page.locator(f"#slices tbody:visible td:nth-child({column})")
        values = cells.evaluate_all("cells => cells.map(cell => Number(cell.dataset.sort))")
        assert len(values) == 3
        assert values == sorted(values)
        page.locator("#slices thead:visible").get_by_role("button", name="Rows").click()
