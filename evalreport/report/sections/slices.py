import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from evalreport import Section, TableRow, View
from evalreport.common.phrases import capital
from evalreport.core.task import FOLD_SLICING, Model
from evalreport.report.findings.of_tables import flagged_slices, slice_sentence
from evalreport.report.formats import Ruler
from evalreport.results.records import Definition

MOST_MODELS = 6
MOST_SLICES = 60
MOST_SENTENCES = 4
MOST_CELLS = 720
MOST_CELLS_WITH_BARS = 450
_ORDERED = re.compile(r"=[(\[]?-?(\d|inf)")


class Slices(Section):
    """How the models do on parts of the data. A slice is flagged only when it is worse than the rest beyond noise,
    allowing for how many slices were looked at, and for errors that grow with the amounts."""

    name = "slices"
    title = "Slices"
    order = 200

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        labels = [label for one in view.task.slicings if one.name != FOLD_SLICING for label in one.labels]
        models = _models(view)
        if not labels:
            return None
        keys = ["model", "metric", "slice"]
        shown = pl.col("slice").is_in(labels) & pl.col("model").is_in([model.name for model in models])
        tests = view.own(view.results.slices).select(*keys, "flagged", "rest")
        rows = view.metrics.filter(shown, pl.col("class").is_null()).join(tests, keys, "left", maintain_order="left")
        by_metric = {key[0]: part for key, part in rows.partition_by("metric", as_dict=True).items()}
        metrics = [metric for metric in view.definitions if metric.name in by_metric]
        if not metrics:
            return None
        # The metric that ranks the models gets the long table, and the others share what room is left.
        room = MOST_CELLS // len(models) - min(len(labels), MOST_SLICES)
        others = min(MOST_SLICES, max(5, room // max(1, len(metrics) - 1)))
        tables = [
            _table(view, metric, models, by_metric[metric.name], others if place else MOST_SLICES)
            for place, metric in enumerate(metrics)
        ]
        cells = sum(len(table["cells"]) for table in tables)
        for place, table in enumerate(tables):
            table["bars"] = len(models) <= 4 and (place == 0 or cells <= MOST_CELLS_WITH_BARS)
        choices = [capital(metric.title) + (" ⚑" if metric.name in view.flags else "") for metric in metrics]
        return {"models": models, "tables": tables, "labels": choices}


def _models(view: View) -> list[Model]:
    """The best model and the reference, then those with a flag on the ranking metric, then the next best."""
    working = [model for model in view.models if model.error is None]
    flags = view.flags.get(view.verdict.metric, {}) if view.verdict else {}
    flagged = {name for names in flags.values() for name in names}
    wanted = sorted(working[1:], key=lambda model: (model.name != view.reference, model.name not in flagged))
    kept = {model.name for model in working[:1] + wanted[: MOST_MODELS - 1]}
    return [model for model in working if model.name in kept]


def _table(view: View, metric: Definition, models: list[Model], rows: pl.DataFrame, most: int) -> dict[str, Any]:
    """Slices by their mean over the models, the too small ones last. Flagged ones and each model's worst are kept."""
    value = pl.col("value").mean()
    # Without a better direction, what stands out is a slice far from the others.
    unusual = (value - (rows.select(pl.col("value").median()).item() or 0)).abs()
    place = pl.col("value").rank(descending=metric.better == "lower").over("model", "small")
    slices = (
        rows.with_columns(place=place if metric.better else pl.lit(0))
        .group_by("slice", maintain_order=True)
        .agg(
            pl.col("place").min(),
            pl.col("n").max(),
            pl.col("flagged").any(),
            # A slice with no value at all cannot be judged either.
            (pl.col("small").fill_null(False) | pl.col("value").is_null()).all(),
            undefined=pl.col("value").is_null().all(),
            badness=unusual if metric.better is None else value if metric.better == "lower" else -value,
        )
    )
    worst_first = slices.sort("small", "badness", descending=[False, True], nulls_last=True, maintain_order=True)
    by_need = worst_first.sort(~pl.col("flagged"), "small", "place", nulls_last=True, maintain_order=True)
    kept = by_need.head(most)["slice"].to_list()
    shown = pl.col("slice").is_in(kept)
    cells = {(row["slice"], row["model"]): row for row in rows.filter(shown).iter_rows(named=True)}
    overall = [view.overall.get((model.name, metric.name)) for model in models]
    judged = [row for row in cells.values() if not row["small"]] or cells.values()
    flags, columns = view.flags.get(metric.name, {}), {model.name for model in models}
    unseen = {
        label: [name for name in names if name not in columns or label not in kept] for label, names in flags.items()
    }
    told = flagged_slices(view, metric.name)[:MOST_SENTENCES] if flags else []
    return {
        "metric": metric,
        "sentences": [(row["model"], view.readable(slice_sentence(view, row))) for row in told],
        "slices": _by_column(view, worst_first.filter(shown).to_dicts()),
        "all": slices.height,
        "flagged": len(flags),
        "compared": rows["flagged"].is_not_null().any(),
        "unseen": {label: names for label, names in unseen.items() if names},
        "cells": cells,
        "overall": overall,
        "ruler": Ruler.across([*judged, *overall]),
    }


def _by_column(view: View, worst_first: list[TableRow]) -> list[TableRow]:
    """Each column's slices together, the column with the worst one first. Bins, numbers and dates keep their order."""
    places = {row["slice"]: place for place, row in enumerate(worst_first)}
    groups = []
    for slicing in view.task.slicings:
        is_ordered = all(map(_ORDERED.search, slicing.labels[:-1]))  # the last may be that of the missing values
        own = [places.pop(label) for label in slicing.labels if label in places]
        groups += [own if is_ordered and slicing.labels[2:] else sorted(own)] * bool(own)
    return [worst_first[place] for own in sorted(groups, key=min) for place in own]
