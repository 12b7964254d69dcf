"""What every built-in metric, section and analysis of every kind must do. They are found through the registries.

Each kind's `example` is evaluated whole, streamed, shuffled, and with weights for repeats.
"""

import dataclasses
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.common.plugins import is_built_in
from evalreport.core.kinds import BUILT_IN_KINDS
from evalreport.engine.analysing.base import ANALYSES
from evalreport.engine.counting import counter
from evalreport.feeds.kind import all_kinds, kind_named
from evalreport.metrics.base import METRICS
from evalreport.report.page import render_page
from evalreport.report.section import SECTIONS
from evalreport.testing import check_metric
from tests.report.conftest import tab, visit  # noqa: F401
from tests.report.pages import chromium, draw_charts

ROWS = 400
# Values for options that have no default, by the option's name.
REQUIRED = {"tolerance": 5, "of": "cost", "q": 90, "reference": "earlier"}
NEED_HISTORY = ["mase", "rmsse"]
EXAMPLES = {kind.name: (kind, kind.example(ROWS, ["0", "1", "2"])) for kind in all_kinds() if is_built_in(type(kind))}
EXAMPLES["binary"] = kind_named("classification"), kind_named("classification").example(ROWS, ["0", "1"])


def built_in(registry):
    return [plugin for plugin in registry.classes() if is_built_in(plugin)]


def names_in(registry):
    return {plugin.name for plugin in built_in(registry)}


def required(plugin):
    return {option: REQUIRED[option] for option, default in plugin.defaults().items() if default is dataclasses.MISSING}


def metrics_of(kind):
    """Every example answers all its rows, so `answer_rate` must not be the metric that picks the worst ones."""
    ordered = sorted(built_in(METRICS), key=lambda one: one.name == "answer_rate")
    return {one.name: one for one in ordered if kind.adopt(one.configured(required(one)))}


def analyses_of(kind):
    return {one.name: one for one in built_in(ANALYSES) if kind.name in (one.kinds or [kind.name])}


def table_of(kind, example):
    """The example's rows with an id, a slice, features and a measure, and the keys of their dataset and models."""
    random = np.random.default_rng(0)
    own = {
        "id": np.arange(ROWS),
        "region": random.choice(["north", "south"], ROWS),
        **{f"spent by {name}": random.gamma(2, size=ROWS) for name in example.models},
    }
    own |= {name: random.normal(size=ROWS) for name in ("x0", "x1")}
    frame = example.table.with_columns(**{name: one for name, one in own.items() if name not in example.table})
    dataset = {"task": kind.name, "id": "id", "slices": ["region"], "features": ["x0", "x1"], **example.dataset}
    models = {
        name: {**keys, "measures": {"cost": f"spent by {name}", **keys.get("measures", {})}}
        for name, keys in example.models.items()
    }
    return frame, dataset, models


def evaluate(example, rows=None, keys=None, **top):
    kind, (frame, dataset, models) = EXAMPLES[example][0], table_of(*EXAMPLES[example])
    analyses = [{name: required(one) | {"dataset": "now"}} for name, one in analyses_of(kind).items()]
    config = {
        "datasets": {"now": dataset | (keys or {}), "earlier": dataset | {"slices": []}},
        "models": models,
        "metrics": [{name: required(one)} for name, one in metrics_of(kind).items()],
        "analyses": analyses,
        "uncertainty": {"replicates": 40},
        "report": {"examples": True},  # without ids, example rows go by their number in the file
    }
    if not any("reference" in required(one) for one in analyses_of(kind).values()):
        del config["datasets"]["earlier"]
    data = dict.fromkeys(config["datasets"], frame) | {"now": frame if rows is None else rows(frame)}
    results = evalreport.evaluate(config | top, data)
    assert not results.failures
    return results


whole = cache(evaluate)


def assert_close(found, expected, place, tolerance=1e-9):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key in expected:
            assert_close(found[key], expected[key], f"{place} / {key}", tolerance)
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for one, other in zip(found, expected, strict=True):
            assert_close(one, other, place, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True), place
    else:
        assert found == expected, place


def by_row(table, fields):
    naming = [name for name in ("model", "reference", "metric", "class", "slice", "column") if name in table.columns]
    rows = table.filter(dataset="now").to_dicts()
    return {tuple(row[name] for name in naming): [row.get(field) for field in fields] for row in rows}


def sections_of(results, wanted=lambda section: True):
    return {one.name: one.data for one in results.sections if one.dataset == "now" and wanted(SECTIONS.get(one.name))}


def without_effective_rows(data):
    """A heavy row is less evidence than as many rows, so the curves' bands differ."""
    if not isinstance(data, dict):
        return data
    return {key: without_effective_rows(value) for key, value in data.items() if key != "effective_rows"}


def assert_same(found, expected):
    assert_close(by_row(found.metrics, ["n", "value"]), by_row(expected.metrics, ["n", "value"]), "metrics")
    # Some replicates are in single precision, and drawings keep only a few digits.
    assert_close(by_row(found.metrics, ["low", "high"]), by_row(expected.metrics, ["low", "high"]), "intervals", 1e-4)
    assert_close(by_row(found.comparisons, ["p"]), by_row(expected.comparisons, ["p"]), "comparisons", 1e-3)
    assert_close(sections_of(found), sections_of(expected), "sections", 1e-3)
    for name, rows in expected.analyses.items():
        fields = ["value", "psi", "p", "flagged"]
        assert_close(
            by_row(found.analyses[name].filter("judged"), fields), by_row(rows.filter("judged"), fields), name, 1e-3
        )


@pytest.mark.parametrize("example", EXAMPLES)
def test_whole_equals_streamed(example, monkeypatch):
    expected, sizes, read = whole(example), [], counter._read
    monkeypatch.setattr("evalreport.data.reading.budget._BYTES_A_MODEL", 1_000_000)
    monkeypatch.setattr(counter, "_read", lambda *given: sizes.append(len((found := read(*given)).batch)) or found)
    assert_same(evaluate(example, engine={"memory": "1.5GB"}), expected)
    assert sum(size < ROWS / 2 for size in sizes) > 3


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_order_of_the_rows_does_not_matter(example):
    assert_same(evaluate(example, lambda frame: frame.sample(fraction=1, shuffle=True, seed=0)), whole(example))


@pytest.mark.parametrize("example", EXAMPLES)
def test_weights_equal_repeats(example):
    # Half of the rows get no weight. With more, the curves would be thinned, to points that are chosen by row.
    repeats = np.random.default_rng(1).multinomial(ROWS, np.resize([2 / ROWS, 0], ROWS))
    weighted = evaluate(example, lambda frame: frame.with_columns(weight=repeats), {"weight": "weight"})
    repeated = evaluate(example, lambda frame: frame[np.repeat(np.arange(ROWS), repeats)])
    # To pass@k, a repeated row is one more sample of the same problem.
    ours, theirs = (one.metrics.filter(~pl.col("metric").str.starts_with("pass")) for one in (weighted, repeated))
    assert_close(by_row(ours, ["value"]), by_row(theirs, ["value"]), "metrics")
    assert_close(by_row(weighted.majority, ["value"]), by_row(repeated.majority, ["value"]), "baseline", 1e-6)
    summaries = (sections_of(one, lambda section: not section.uses_examples) for one in (weighted, repeated))
    assert_close(*map(without_effective_rows, summaries), "sections", 1e-3)
    for name in weighted.analyses:  # their tests count rows, and so may pick other rows to show
        ours, theirs = (by_row(one.analyses[name], ["value", "shares"]) for one in (weighted, repeated))
        # Drift's bins, and what it takes off a PSI for chance, go by rows. Its shares of equal bins go by weight.
        bins, their_bins = (by_row(one.analyses[name], ["bins"]) for one in (weighted, repeated))
        for row in (row for row in ours.keys() & theirs.keys() if bins[row] == their_bins[row]):
            assert_close(ours[row], theirs[row], f"{name} / {row}")


def test_every_metric_and_analysis_gave_something_to_compare():
    runs = [*map(whole, EXAMPLES), back_tested()]
    valued = {name.partition("@")[0] for one in runs for name in one.metrics.drop_nulls("value")["metric"]}
    assert valued == names_in(METRICS)
    runs.append(asked_again())
    judged = {name for results in runs for name, rows in results.analyses.items() if rows["judged"].any()}
    assert judged == names_in(ANALYSES)


@pytest.mark.parametrize("kind", BUILT_IN_KINDS)
def test_every_metric_keeps_its_bounds_and_copes_with_scarce_rows(kind):
    metrics = metrics_of(kind_named(kind)).values()
    # The examples carry no measures and no history.
    checked = [one for one in metrics if "of" not in one.defaults() and one.name not in NEED_HISTORY]
    assert checked
    for metric in checked:
        check_metric(metric, kind=kind, **required(metric))


@cache
def back_tested(rows=None):
    """What only forecasts with a history have: scaled errors, horizons and series."""
    random, (series, at) = np.random.default_rng(0), np.divmod(np.arange(25 * 16), 16)
    history = pl.DataFrame({"series": series, "at": at, "y": random.gamma(9, series + 1)})
    guesses = {name: pl.col("y") * random.gamma(9, 1 / 9, 100) for name in ("model", "rival")}
    forecasts = history.filter(pl.col("at") > 11).with_columns(cutoff=11, id=pl.int_range(100), **guesses)
    dataset = {"target": "y", "id": "id", "series": "series", "horizon": {"from": "cutoff", "to": "at"}}
    with tempfile.TemporaryDirectory() as folder:
        history.write_csv(file := f"{folder}/history.csv")
        config = {
            "datasets": {"now": dataset | {"history": {"path": file, "time": "at", "season": 4}}},
            "models": {name: {"prediction": name} for name in guesses},
            "metrics": NEED_HISTORY,
            "uncertainty": {"replicates": 40},
            "report": {"sections": ["horizon", "series"], "examples": True},
        }
        results = evalreport.evaluate(config, {"now": forecasts if rows is None else rows(forecasts)})
    assert not results.failures
    return results


def test_scaled_errors_do_not_depend_on_the_order_of_the_rows_and_cope_with_one():
    assert_same(back_tested(lambda frame: frame.sample(fraction=1, shuffle=True, seed=0)), back_tested())
    alone = back_tested(lambda frame: frame.head(1)).metrics
    assert (alone["value"].null_count(), set(alone["low"])) == (0, {None})


def fitted_on_pictures():
    """What only fitted models and pictures have: sweeps, folds and a gallery."""
    dataset = {"builtin": "digits", "filter": "target in (1, 8)", "split": {"folds": 2}, "image": {"shape": [8, 8]}}
    model = {"estimator": "sklearn.neighbors.NearestCentroid", "sweep": {"shrink_threshold": [0.5, 2]}}
    report = {"sections": ["sweeps", "folds", "gallery"]}
    return evalreport.evaluate(
        {"datasets": {"d": dataset}, "models": {"m": model}, "metrics": ["f1"], "report": report}
    )


@cache
def asked_again():
    """What only a model that can be asked again has: about other rows, or at another threshold."""
    models = {
        "m": {"estimator": "sklearn.naive_bayes.GaussianNB", "threshold": {"choose_on": "d"}},
        "k": {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": 2}},
    }
    config = {
        "datasets": {"d": {"builtin": "iris", "filter": "target != 'setosa'", "positive": "virginica"}},
        "models": models,
        "metrics": ["f1", "wcss"],
        "analyses": [{"importance": {"model": "m"}}, {"stability": {"model": "k", "resamples": 2}}],
        "uncertainty": {"replicates": 40},
        "report": {"sections": ["chosen_thresholds"]},
    }
    return evalreport.evaluate(config)


def answered_by_day():
    """What only dated rows and free text have: a timeline, and invalid answers."""
    days = ["2026-01-05", "2026-01-06", "2026-01-07"]
    frame = pl.DataFrame({"y": ["a", "b"] * 60, "said": ["a", "b", "a", "b", "unsure"] * 24, "day": days * 40})
    config = {
        "datasets": {"d": {"target": "y", "time": {"column": "day", "every": "day"}}},
        "models": {"m": {"prediction": "said", "invalid": "wrong"}},
        "metrics": ["accuracy"],
        "report": {"sections": ["timeline", "invalid"]},
    }
    return evalreport.evaluate(config, {"d": frame})


def judged():
    """What only a judge with checks has."""
    frame = pl.DataFrame({"judge": [1, 0, 1] * 20, "check": [1, None, 0, None] * 15})
    metrics = [{"mean": {"of": "judge", "corrected_by": "check"}}]
    config = {"datasets": {"d": {}}, "models": {"m": {"measures": ["judge", "check"]}}, "metrics": metrics}
    return evalreport.evaluate(config, {"d": frame})


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def test_every_section_draws_at_least_one_mark(visit):  # noqa: F811
    seen = set()
    special = [fitted_on_pictures(), asked_again(), answered_by_day(), judged(), back_tested()]
    for results in [*map(whole, EXAMPLES), *special]:
        wanted = {one.name for one in results.sections if one.dataset != "earlier"}
        only_now = dataclasses.replace(results, tasks=tuple(one for one in results.tasks if one.dataset != "earlier"))
        page = visit(render_page(only_now))
        assert page.get_by_text("This section failed").count() == 0
        for name in wanted | {name for name, rows in results.analyses.items() if rows["judged"].any()}:
            if (section := page.locator(f"section[id='{name}'], section[id$='-{name}']").first).count():
                charts = section.locator("figure.chart:visible").count()
                assert (
                    all(draw_charts(section))
                    if charts
                    else section.locator("tbody td:visible, .gallery i:visible, .cases li:visible, dd:visible").count()
                ), name
                seen.add(name)
    assert seen == names_in(SECTIONS) | names_in(ANALYSES)


PACKAGE = Path(evalreport.__file__).parent
EXEMPT = ("core/kinds.py", "__init__.pyi")  # the two registries: of kinds, and of public names
BUILT_ON = {"grades": ("kinds/text/",)}  # they share the sections that show single answers


@pytest.fixture(scope="module")
def sources():
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.glob("*.pyi"), *(PACKAGE.parent / "templates").rglob("*.*")]
    return {
        file.relative_to(PACKAGE.parent).as_posix().removeprefix("evalreport/"): file.read_text("utf-8")
        for file in files
    }


@pytest.mark.parametrize("kind", BUILT_IN_KINDS)
def test_only_its_own_folder_names_a_kind(kind, sources):
    """As a string, a setting of `task` or a module. Prose may use the word."""
    quoted = [f'"{kind}"', f"'{kind}'"] * (kind != "text")  # which is also a type of column, and a style
    namings = [*quoted, f"task: {kind}", f"kinds.{kind}", f"kinds/{kind}"]
    named = [name for name, source in sources.items() if any(naming in source for naming in namings)]
    assert f"kinds/{kind}/kind.py" in named
    assert [name for name in named if not name.startswith((*EXEMPT, f"kinds/{kind}/", *BUILT_ON.get(kind, ())))] == []
