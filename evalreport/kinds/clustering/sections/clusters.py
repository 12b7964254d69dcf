from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.phrases import joined
from evalreport.core.batch import Batch, Prediction
from evalreport.core.task import FEWEST_ROWS, Model, Task
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.clustering.centroids import Centres, Centroids
from evalreport.report import formats
from evalreport.report.charts import rounded
from evalreport.report.plots import class_colour
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.digits import format_value
from evalreport.results.records import Finding
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count
from evalreport.statistics.rows import RandomRows
from evalreport.statistics.scores.cuts import compact

MOST_FEATURES, MOST_SLICES = 10, 24
_MOST_TRAITS, _MOST_TOLD = 3, 6
_SAMPLED_ROWS, _SAMPLED_CELLS = 20_000, 1_000_000
_TELLING = 0.2  # a median sets a cluster apart when it is this far from the middle of all rows, as a share of them
_SKEWED, _TINY = 2, 0.01


class FeatureMeans(Centroids):
    """In the dataset's own features, whatever space a pipeline clustered them in. Noise is the last cluster."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Centres:
        model = model.model_copy(update={"clusters": (*model.clusters, "noise")})
        labels = np.asarray(batch.predictions[model.name].labels, np.int32) % len(model.clusters)
        return super().tally(replace(batch, predictions={model.name: Prediction(labels)}), model, survey)


class FeatureSquares(Statistic[Floats]):
    """Each feature's weighted sum of squares about its mean. A sample would miss a rare feature's."""

    def surveys(self) -> FeatureMeans:
        return FeatureMeans()

    def tally(self, batch: Batch, model: Model, survey: Centres) -> Floats:
        squares = ((column - mean) ** 2 for column, mean in zip(batch.feature_columns, survey.mean, strict=True))
        return np.array([one.sum() if batch.weight is None else one @ batch.weight for one in squares])


class BySlice(Statistic[Floats]):
    """The weight of each slice of every slicing, by the noise and then the clusters."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        clusters, size = np.asarray(batch.predictions[model.name].labels, np.int64) + 1, len(model.clusters) + 1
        tables = [
            count([codes, clusters], (len(slicing.labels), size), batch.weight)
            for slicing, codes in zip(batch.task.slicings, batch.slices, strict=True)
        ]
        return np.concatenate([np.empty((0, size)), *tables])


class Clusters(Section):
    """How large each cluster is, and the features that set it apart."""

    name = "clusters"
    title = "Clusters"
    order = 700
    kinds = ("clustering",)
    uses_features = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        models = setting.task.working_models
        yield from ((model, statistic) for model in models for statistic in (FeatureMeans(), BySlice()))
        yield from ((model, statistic) for model in models[:1] for statistic in (FeatureSquares(), _sample(setting)))

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (models := setting.task.working_models):
            return None
        found = {model.name: _profile(model, setting, tallies) for model in models}
        return {"models": found, "weight": float(tallies.of(models[0], FeatureMeans()).sizes.sum())}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        return {"entries": entries, "colour": class_colour, "fewest": FEWEST_ROWS, "traits": _traits}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for model, entry in view.detailed(data["models"])[:1]:
            tiny = [one for one in entry["clusters"] if one["size"] < _TINY * data["weight"] or _is_blank(one)]
            if tiny and entry["features"] and entry["all"] < 0.2 / _TINY:
                sizes = [f"cluster {model.clusters[one['cluster']]} has {formats.count(one['size'])}" for one in tiny]
                words = f"In {model.name}, {joined(sizes, 4)} of the rows. "
                words += "So few are more likely outliers than a segment."
                yield Finding("Tiny clusters", words, "warn", model.name, "it spends clusters on a few rows")
            if skewed := entry.get("skewed"):
                words = f"A few extreme values of {joined(skewed, 5)} can decide the clusters. Try their logarithms."
                yield Finding("Skewed features", words, "warn", model.name)
            for one in sorted(entry["clusters"], key=lambda one: -one["size"])[:_MOST_TOLD]:
                if traits := _traits(view.task, entry, one):
                    size = f"{formats.count(one['size'])} rows ({formats.percent(one['size'] / data['weight'])})"
                    label = f"Cluster {model.clusters[one['cluster']]}"
                    yield Finding(label, f"Its {size} {traits}.", model=model.name, section=self.name)


def _is_blank(cluster: Mapping[str, Any]) -> bool:
    return cluster["means"] is None and not cluster.get("medians")


def _sample(setting: Setting) -> RandomRows:
    return RandomRows(min(_SAMPLED_ROWS, _SAMPLED_CELLS // max(1, len(setting.task.features))), setting.config.seed)


def _profile(model: Model, setting: Setting, tallies: Tallies) -> dict[str, Any]:
    models = setting.task.working_models
    centres, sample = tallies.of(model, FeatureMeans()), tallies.of(models[0], _sample(setting)).rows
    used = np.flatnonzero(centres.sizes[:-1] > 0)
    most = share(240, models[:DETAILED_MODELS], least=8, most=40)
    shown = np.sort(used[np.argsort(-centres.sizes[used], kind="stable")[:most]])
    weight = np.ones(len(sample)) if sample.weight is None else sample.weight
    means, overall = centres.origin + centres.offsets[shown], centres.mean
    variances = tallies.of(models[0], FeatureSquares()) / centres.sizes.sum()
    distances = (means - overall) / np.sqrt(np.where(variances > 0, variances, np.inf))
    features: Ints = np.sort(np.argsort(-(centres.sizes[shown] @ distances**2), kind="stable")[:MOST_FEATURES])
    if centres.rows[:-1].sum() < FEWEST_ROWS:
        features = features[:0]
    columns = np.reshape([sample.feature_columns[place] for place in features], (-1, len(sample)))
    with_means = sorted((one for one in shown if centres.rows[one] >= FEWEST_ROWS), key=lambda one: centres.rows[one])
    # The other rows' mean follows from these and the overall one, so they must not be only a few.
    if 0 < setting.task.rows - centres.rows[with_means].sum() < FEWEST_ROWS:
        del with_means[:1]
    clusters = []
    for place, (cluster, size) in enumerate(zip(shown, compact(centres.sizes[shown]), strict=True)):
        found: dict[str, Any] = {"cluster": int(cluster), "size": size, "means": None, "distances": None}
        if cluster in with_means:
            found |= {"means": rounded(means[place, features], 6), "distances": rounded(distances[place, features], 2)}
        if (own := (sample.predictions[model.name].labels == cluster) & (weight > 0)).sum() >= FEWEST_ROWS:
            medians = _medians(columns[:, own], weight[own])
            ranks = np.sign(medians[:, None] - columns) @ weight / (2 * weight.sum())
            found |= {"medians": rounded(medians), "ranks": rounded(ranks.round(9), 2)}
        clusters.append(found)
    labels = [label for slicing in setting.task.slicings for label in slicing.labels]
    slices = [
        {"slice": label, "size": compact(row.sum(keepdims=True))[0], "sizes": compact(row[shown + 1])}
        for label, row in zip(labels, tallies.of(model, BySlice()), strict=True)
        if row.any()
    ]
    return {
        "clusters": clusters,
        "all": len(used),
        "noise": float(f"{centres.sizes[-1]:.10g}"),
        "features": features.tolist(),
        "means": rounded(overall[features], 6),
        "medians": rounded(_medians(columns, weight)) if weight.any() else None,
        "sampled": len(sample) if len(sample) < setting.task.rows else None,
        "skewed": _skewed(sample, model, weight),
        "slices": slices[:MOST_SLICES],
    }


def _medians(columns: Floats, weight: Floats) -> Floats:
    """Halfway between the lower and the upper weighted median, which is the usual one for equal weights."""
    lower, upper = (
        [np.quantile(sign * one, 0.5, weights=weight, method="inverted_cdf") for one in columns] for sign in (1, -1)
    )
    return np.asarray(np.subtract(lower, upper) / 2)


def _skewed(sample: Batch, model: Model, weight: Floats) -> list[str]:
    """The features with a long tail as the clusterer saw them, the longest first. Yes-or-no ones have no tail."""
    own = sample.predictions[model.name].features
    names, columns = (sample.task.features, sample.feature_columns) if own is None else (model.features, own.T)
    skews = {}
    for name, column in zip(names, columns, strict=True):
        if len(np.unique(column[weight > 0])) > 2 * FEWEST_ROWS:
            centred = column - np.average(column, weights=weight)
            skews[name] = abs(np.average(centred**3, weights=weight)) / np.average(centred**2, weights=weight) ** 1.5
    return sorted((name for name in skews if skews[name] > _SKEWED), key=lambda name: -skews[name])[:MOST_FEATURES]


def _traits(task: Task, entry: Mapping[str, Any], cluster: Mapping[str, Any]) -> str:
    """What its rows do, as in `have high price (median 9.5, against 4.1 overall)`."""
    if not (ranks := cluster.get("ranks")):
        return ""
    told = [at for at in sorted(range(len(ranks)), key=lambda at: -abs(ranks[at])) if abs(ranks[at]) >= _TELLING]
    traits: list[str] = []
    for at in told[:_MOST_TRAITS]:
        own, usual = (format_value(one["medians"][at]) for one in (cluster, entry))
        figures = f"{own} against {usual}" if traits else f"median {own}, against {usual} in all rows"
        traits.append(f"{'high' if ranks[at] > 0 else 'low'} {task.features[entry['features'][at]]} ({figures})")
    return f"have {joined(traits)}" if traits else "are near the middle on every feature"
