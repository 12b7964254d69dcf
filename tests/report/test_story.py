"""A run's findings: which there are, how they rank, and that every output tells the same ones."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from evalreport import Finding, Section, read_results
from evalreport.history.alerts import Alert
from evalreport.history.runs import History
from evalreport.history.site import sparkline
from evalreport.history.summaries import summary
from evalreport.report.findings.story import story_of
from evalreport.report.formats import readable_slice
from evalreport.report.page import render_page
from evalreport.report.section import SECTIONS
from tests.examples import NAMES
from tests.history.nights import DROP, Project, rows
from tests.report.pages import binary_rows, charts, run, section, table_rows, text

BARE = {"report": {"sections": []}}


def told(results):
    story = story_of(results)
    return "\n".join([story.headline, *story.lines(100)])


def plain(markdown):
    return text(MarkdownIt().render(markdown)).replace("\u200b", "")


@pytest.mark.parametrize("name", NAMES)
def test_every_output_of_an_example_tells_the_same_story(name, examples):
    folder = examples.page(name).parent
    results = read_results(folder)
    story = story_of(results)
    outputs = [
        text(section(examples.page(name).read_text("utf-8"), "summary")),
        plain((folder / "summary.md").read_text("utf-8")),
        " ".join(examples.run(name).printed.split()),
        " ".join(Alert.of_run(results, folder, False).lines),
    ]
    for words in (story.headline, *(one.words[:200] for one in story.findings[:8] if "`" not in one.words)):
        assert [" ".join(words.split()) in output for output in outputs] == [True] * 4, words
    card = text((examples.site / "index.html").read_text("utf-8"))
    assert story.headline in card
    assert all(one.words[:200] in card for one in story.concerns[:1] if "`" not in one.words)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        (
            "model_review",
            "^challenger is the best model, but its false positive rate is clearly higher for region=west",
        ),
        ("model_review", "For production the gap is −0.005, and the two clearly differ. No gate covers this flag."),
        ("model_review", "Weak slices: .* is not sure enough to fail its gate"),
        ("model_review", "Feature importance: challenger relies most on"),
        ("svc_gamma", "too close to call, but gamma=0.001 is clearly better on F1"),
        ("svc_gamma", r"F1 \(0.957 against 0.000\)"),
        ("svc_gamma", "Overfitting starts at gamma = 0.05, where the F1 is 0.000 on the test rows and 1.000"),
        ("choosing_k", "^n_clusters=3 ranks first: its clusters are stable and all 4 metrics agree on this k"),
        ("demand", "The forecast of challenger misses by 23.6 on average"),
        ("prompts", "^On accuracy, step_by_step and few_shot are too close to call, but few_shot is clearly lower"),
        ("tickets", "The weakest label of tagger is “security”"),
        ("ten_digits", "The commonest error of knn is to take “8” for “1”"),
        ("tuned_threshold", "The threshold of tuned is 0.2311"),
    ],
)
def test_the_examples_tell_what_decides(name, pattern, examples):
    assert re.search(pattern, told(read_results(examples.page(name).parent)))


@pytest.mark.parametrize(
    ("name", "anchor", "present", "absent"),
    [
        ("model_review", "gates", "⚑ Passed, with a flag no flag from weak_slices", "✓ Passed no flag from weak"),
        ("model_review", "analysis-fairness", "age < 30", "-inf"),
        ("choosing_k", "summary", "Do other checks agree? Yes", "Unknown"),
        ("svc_gamma", "summary", "How large is it? 0.0004", "by 0.000 "),
        ("demand", "summary", "smaller than the typical miss", "of challenger is 9.99 where"),
        ("prompts", "summary", "0.018 to 0.157, does not allow for that", "is probably"),
        ("prompts", "disagreement", "4 of the 19 broken rows", "A random sample"),
        ("monitoring", "live-analysis-estimate", "2026-W40", "NaN"),
    ],
)
def test_the_examples_pages_do_not_contradict_it(name, anchor, present, absent, examples):
    shown = text(section(examples.page(name).read_text("utf-8"), anchor))
    assert present in shown
    assert absent not in shown


def test_a_plugins_finding_ends_the_headline_and_one_that_raises_fails_its_section(monkeypatch):
    class Costly(Section):
        def findings(self, view, data):
            yield Finding("Cost", f"{view.models[0].name} costs a fortune.", "warn", "new", "it is costly")
            yield Finding("Cost", "old costs more.", "warn", "old", "it is ruinous")

    monkeypatch.setattr(Costly, "name", "costly", raising=False)
    monkeypatch.setattr(SECTIONS, "get", lambda name: Costly)
    results = run(binary_rows(1500), metrics=["roc_auc"], report={"sections": ["costly"]})
    assert story_of(results).headline == "new is the best model, but it is costly."
    assert "⚑ new costs a fortune." in text(section(render_page(results), "costly"))
    assert "⚑ Cost: new costs a fortune." in summary(results)

    monkeypatch.setattr(Costly, "findings", lambda *_: 1 / 0)
    results = run(binary_rows(1500), metrics=["roc_auc"], report={"sections": ["costly"]})
    assert "This section failed" in text(section(render_page(results), "costly"))


def test_metrics_that_pick_different_winners_are_told_and_noise_is_not():
    frame = binary_rows(1500)
    overconfident = 1 / (1 + (1 / pl.col("new") - 1) ** 12)
    results = run(frame.with_columns(new=overconfident), metrics=["roc_auc", "log_loss"], **BARE)
    assert story_of(results).headline == "new is the best model, but old is clearly better on log loss."

    twins = {"a": {"score": "a"}, "b": {"score": "b"}}
    random, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        a, b = 1 / (1 + np.exp(random.normal(1 - 2 * frame["y"][:300].to_numpy(), size=(2, 300))))
        results = run(frame[:300].with_columns(a=a, b=b), twins, metrics=["roc_auc", "f1", "log_loss"], **BARE)
        alarms += "Metrics disagree" in told(results)
    assert alarms <= 2


def test_fairness_tells_one_gap_for_each_metric_and_the_errors_before_the_selection_rate():
    frame = binary_rows(4000).with_columns(new=pl.when(region="south").then("new").otherwise(pl.col("new") ** 0.5))
    analyses = [{"fairness": {"groups": ["region"], "reference": "south"}}]
    results = run(frame, {"new": {"score": "new"}}, metrics=["roc_auc"], analyses=analyses, **BARE)
    metrics = re.findall("⚑ Fairness: The (.*?) of new", summary(results))
    assert len(metrics) == len(set(metrics)) == results.analyses["fairness"].filter("flagged")["metric"].n_unique()
    assert (metrics[0], metrics[-1]) == ("false positive rate", "selection rate")
    config = {"metrics": ["roc_auc"], "analyses": analyses, "gates": [{"analysis": "fairness"}], **BARE}
    gated = summary(run(frame, {"new": {"score": "new"}}, **config))
    assert set(re.findall("Fairness.*?: The (.*?) of new", gated)) == set(metrics)
    assert "enough to fail" not in gated


@pytest.mark.parametrize(("worse", "flagged"), [(1, []), (2, ["large"])])
def test_an_error_that_only_grows_with_the_amounts_is_not_flagged(worse, flagged):
    random = np.random.default_rng(0)
    large = np.arange(2000) % 4 == 0
    truth = random.uniform(50, 150, 2000) * np.where(large, 3, 1)
    guess = truth * (1 + random.normal(0, 0.1, 2000) * np.where(large, worse, 1))
    frame = pl.DataFrame({"y": truth, "guess": guess, "size": np.where(large, "large", "small")})
    config = {"metrics": ["mae", "mse"], "analyses": [{"weak_slices": {"columns": ["size"]}}], **BARE}
    results = run(frame, {"m": {"prediction": "guess"}}, {"slices": ["size"]}, **config)
    assert results.slices.filter("flagged")["slice"].to_list() == [f"size={one}" for one in flagged] * 2
    assert results.analyses["weak_slices"].filter("flagged")["slice"].to_list() == [f"size = {one}" for one in flagged]


def test_ordered_slices_are_readable_and_stay_in_order():
    age = np.random.default_rng(1).integers(10, 90, 1500)
    frame = binary_rows(1500).with_columns(age=age, new=pl.when(pl.Series(age // 30 == 1)).then("old").otherwise("new"))
    slices = ["region", {"column": "age", "bins": [30, 60]}]
    page = render_page(run(frame, {"new": {"score": "new"}}, {"slices": slices}, metrics=["roc_auc"]))
    labels = [row[0] for row in table_rows(section(page, "slices"))[1:4]]
    assert labels == ["age < 30", "age is 30 to under 60", "age ≥ 60"]
    assert readable_slice("plan=plus, my cost=[-1.5, inf)") == "plan=plus, my cost ≥ -1.5"


def test_sentences_use_the_kinds_word_for_a_unit(tmp_path):
    results = run(binary_rows(1500), metrics=["roc_auc"], **BARE)
    tasks = (results.tasks[0].model_copy(update={"unit": "query", "units": "queries"}),)
    page = replace(results, tasks=tasks).save(tmp_path)
    assert "(1,500 queries)" in (tmp_path / "summary.md").read_text("utf-8")
    shown = text(section(render_page(read_results(page.parent)), "summary"))
    assert "On 1,500 queries" in shown
    assert not re.search(r"\b[Rr]ows?\b", shown.replace(results.definitions[0].summary, ""))


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """A good night, one with a broken region, and a good one under a higher floor. The gated model is not the best."""
    project = Project(tmp_path_factory.mktemp("nights"))
    models = {"best": {"score": "p"}, "gated": {"score": "weak"}}
    gates = [{"metric": "roc_auc", "model": "gated", "min": 0.6}, DROP | {"model": "gated", "slices": True}]
    datasets = {"test": {"path": project.data.name, "target": "y", "id": "id", "slices": ["half", "region"]}}
    good, bad = (one.with_columns(half=pl.col("id") % 2) for one in (rows(), rows(broken="west")))
    project.night(good, datasets=datasets, models=models, gates=gates)
    failed = project.night(good.with_columns(weak=bad["weak"]))
    return project, failed, project.night(good, gates=[gates[0] | {"min": 0.7}, gates[1]])


def test_the_slice_that_broke_comes_before_its_echoes(nights):
    first = story_of(nights[1]).findings[0]
    assert re.match(r"ROC AUC of gated on test \(region=west\) .* 3 more checks like it: .*overall", first.words)


def test_after_a_bad_night_the_card_follows_the_gated_model_and_says_that_it_recovered(nights):
    project, _, results = nights
    entries = History(project.report).entries
    assert sparkline(entries[:1]).latest.model == "gated"
    line = sparkline(entries)
    assert (line.latest.model, line.latest.part) == ("gated", "region=west")
    assert [dot.passed for dot in line.dots] == [True, False, True]
    assert "Recovered" in text((project.out / "index.html").read_text("utf-8"))
    assert "• Recovered: The run before this one" in told(results)


def test_the_history_draws_each_nights_own_limit(nights):
    [trend] = charts(section((nights[0].report / "index.html").read_text("utf-8"), "history"))
    assert {one["model"]: one["floor"] for one in trend["data"]["roc_auc"]} == {
        "gated": [0.6, 0.6, 0.7],
        "best": [None] * 3,
    }


def test_a_large_change_is_told_under_a_gate_that_passes(tmp_path):
    project = Project(tmp_path)
    project.night(gates=[DROP])
    assert "Large change" not in told(project.night(rows(1)))
    results = project.night(rows().with_columns(pl.col("p") / 3))
    assert results.status == "passed"
    assert re.search(r"⚑ Large change: The recall of model fell from 0\.\d+ to 0\.000", summary(results))


def test_the_front_page_is_ordered_by_standing_and_then_by_title(tmp_path):
    for name, title, floor in (("a", "Zebra", 0.5), ("b", "apple", 0.5), ("c", "Mango", 0.99)):
        Project(tmp_path, name).night(rows(size=300), title=title, gates=[{"metric": "roc_auc", "min": floor}])
    headings = re.findall("<h2.*?</h2>", (tmp_path / "out/index.html").read_text("utf-8"))
    assert list(map(text, headings)) == ["Needs attention", "Mango", "Passing", "apple", "Zebra"]


def test_a_multi_label_model_has_example_rows_and_a_long_text_keeps_its_end():
    note = "Thinking. " * 60 + "Answer: B"
    frame = pl.DataFrame({"y": [["a", "b"], ["a"], ["c"]] * 9, "tags": [["a", "c"], ["a"], []] * 9, "note": note})
    results = run(frame, {"m": {"prediction": "tags"}}, report={"sections": ["label_errors"], "examples": ["note"]})
    _, *shown = table_rows(section(render_page(results), "label_errors"))
    assert [row[1:4] for row in shown] == [["b", "c", "a"]] * 9 + [["c", "–", "–"]] * 6
    assert shown[0][4].endswith("Answer: B") and len(shown[0][4]) <= 240
