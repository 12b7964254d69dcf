"""Whether clusters survive resampling better than those found in data that has none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from evalreport import (
    NOISE,
    Analysis,
    Batch,
    Conclusion,
    Finding,
    Floats,
    Gathered,
    Ints,
    Model,
    Study,
    TableRow,
    UndefinedError,
    View,
    counted,
    format_value,
)

Refit = Callable[[Floats], Ints]
_MOST_ROWS, _FEWEST_ROWS = 2000, 30
_CLOUDS, _RESAMPLES_OF_A_CLOUD = 8, 4  # of each shape
_MARGIN = 2.0  # the one-sided 5% limit, in standard deviations, for a ninth value after eight
_TIGHTER, _HIGH = 3.0, 0.85  # the same for 1%; the overlap that Hennig (2007) calls highly stable


class Stability(Analysis):
    """How much of each cluster is found again when the clusterer sees only half of the rows, from 0 to 1. Even one
    round cloud is cut up in much the same way each time, so the value is set against what data with no clusters
    gives. A clustering is flagged when it does no better than that."""

    name = "stability"
    title = "Cluster stability"
    fields: ClassVar = {"cluster": str, "value": float, "by_chance": float}

    resamples: Annotated[int, Field(ge=2, le=1000)] = 20

    def conclude(self, study: Study, gathered: Gathered) -> Iterator[TableRow]:
        if study.kind.supervised:
            raise UndefinedError(f"in {study.task.kind}, there are no clusters")
        for model in study.resources.progress.track(study.models, "Testing the clusters' stability", len(study.models)):
            try:
                with threadpool_limits(1):  # in fits this small, threads only wait for each other
                    found = list(self._rows(study, model))
            except UndefinedError as reason:
                found = [{"note": str(reason)}]
            except ValueError as error:
                found = [{"note": f"it cannot be fitted on half of the rows ({error})"}]
            yield from ({"model": model.name, **row} for row in found)

    def _rows(self, study: Study, model: Model) -> Iterator[TableRow]:
        if (refit := study.feed.refits.get(model.name)) is None:
            raise UndefinedError("it needs an estimator that can be fitted again on the features")
        [batch] = [partition() for partition in study.feed.partitions()]
        rows, random = batch.take(_independent_rows(batch)), np.random.default_rng(study.config.seed)
        if len(rows) < _FEWEST_ROWS:
            raise UndefinedError(f"too small to judge: under {_FEWEST_ROWS} independent rows")
        features, labels = np.asarray(rows.features), np.asarray(rows.predictions[model.name].labels)
        own = _survival(refit, features, labels, self.resamples, random)
        clouds = [[(cloud, refit(cloud)) for cloud in of_shape] for of_shape in _clouds(features, labels, random)]
        looseness, tails = np.array([[_shape(*one) for one in of_shape] for of_shape in clouds]).transpose(2, 0, 1)
        own_looseness, own_tails = _shape(features, labels)
        # A filled box is the harder null, but it is not one for rows that thin out towards the edges.
        gaussian, box = tails.mean(1)
        if own_tails > box + max(_TIGHTER * tails[1].std(ddof=1), (gaussian - box) / 4):
            clouds, looseness = clouds[:1], looseness[:1]
        by_shape = np.array(
            [[_whole(_survival(refit, *one, _RESAMPLES_OF_A_CLOUD, random)) for one in of_shape] for of_shape in clouds]
        )
        # What is lost varies by factors, and one row is the least that can be.
        lost, by_chance = np.log(1 - by_shape + 1 / len(labels)), float(by_shape.mean(1).max())
        is_better = _whole(own) > by_chance and np.log(1 - _whole(own) + 1 / len(labels)) < _limit(lost, _MARGIN)
        # A long cloud is halved in nearly the same place every time, which few rows cannot visibly beat.
        is_apart = own_looseness < _limit(looseness, _TIGHTER)
        enough = min(by_chance, _HIGH) if is_apart else by_chance
        is_better = is_better or (is_apart and _whole(own) > enough)
        note = None if len(own) > 1 else "it finds fewer than two clusters"
        yield {"cluster": None, "value": _whole(own), "by_chance": by_chance, "flagged": not is_better, "note": note}
        for code, value in own.items():
            yield {"cluster": model.clusters[code], "value": value, "by_chance": by_chance, "flagged": value <= enough}

    def describe(self, row: TableRow) -> str:
        subject = f"The clusters of {row['model']} have" if row["cluster"] is None else None
        subject = subject or f"Cluster {row['cluster']} of {row['model']} has"
        how = "which is not clearly better than" if row["flagged"] else "against" if row["cluster"] else "clearly above"
        value, by_chance = (format_value(row[field], 0, 1) for field in ("value", "by_chance"))
        return f"{subject} a stability of {value} out of 1, {how} the {by_chance} of data with no clusters."

    def summarise(self, rows: Sequence[TableRow]) -> str | None:
        if not (wholes := [row for row in rows if row["judged"] and row["cluster"] is None]):
            return None
        best = min(wholes, key=lambda row: (row["flagged"], row["by_chance"] - row["value"]))
        stable = sum(not row["flagged"] for row in wholes)
        count = f" Of {counted(len(wholes), 'model')}, {stable} did better than chance." if wholes[1:] else ""
        return str(best["message"]) + count

    @classmethod
    def findings(cls, view: View, conclusion: Conclusion, rows: Sequence[TableRow]) -> Iterator[Finding]:
        """Of the best model that was tested: the whole clustering, or its least stable cluster if that is flagged."""
        by_model = ([row for row in rows if row["model"] == one.name and row["judged"]] for one in view.models)
        own = next(filter(None, by_model), [])
        row = min(own, key=lambda row: (not row["flagged"], bool(row["cluster"]), row["value"]), default=None)
        if row is None:
            yield Finding(conclusion.heading, conclusion.finding)
        elif row["flagged"]:
            subject = f"its cluster {row['cluster']} is" if row["cluster"] else "its clusters are"
            yield Finding(conclusion.heading, row["message"], "warn", row["model"], f"{subject} not stable")
        else:
            yield Finding(conclusion.heading, row["message"], model=row["model"], clause="its clusters are stable")


def _independent_rows(batch: Batch) -> Ints:
    """A random sample with one row from each group, since a group's rows would pass for a cluster."""
    order = np.argsort(batch.row_hash)
    order = order if batch.weight is None else order[batch.weight[order] > 0]
    if batch.group_hash is not None:
        order = order[np.sort(np.unique(batch.group_hash[order], return_index=True)[1])]
    return order[:_MOST_ROWS]


def _survival(
    refit: Refit, features: Floats, labels: Ints, resamples: int, random: np.random.Generator
) -> dict[int, float]:
    """By cluster, its mean Jaccard overlap with the most similar cluster of a fit on half of the rows."""
    clusters, own = np.unique(labels, return_inverse=True)
    overlaps = np.full((resamples, len(clusters)), np.nan)
    for overlap in overlaps:
        half = random.permutation(len(labels))[: len(labels) // 2]
        again, found = np.unique(refit(features[half]), return_inverse=True)
        shared = np.bincount(own[half] * len(again) + found, minlength=len(clusters) * len(again))
        shared = shared.reshape(len(clusters), len(again))
        sizes = shared.sum(1)
        jaccard = shared / (sizes[:, None] + shared.sum(0) - shared)
        overlap[sizes > 0] = jaccard[sizes > 0][:, again != NOISE].max(1, initial=0)
    means = np.nansum(overlaps, axis=0) / np.isfinite(overlaps).sum(0).clip(1)
    return {int(cluster): float(mean) for cluster, mean in zip(clusters, means, strict=True) if cluster != NOISE}


def _whole(by_cluster: Mapping[int, float]) -> float:
    """One cluster of everything is always found again, and shows nothing."""
    return float(np.mean(list(by_cluster.values()))) if len(by_cluster) > 1 else 0.0


def _shape(features: Floats, labels: Ints) -> tuple[float, float]:
    """Along the directions that divide the clusters: the logarithm of the share of variance that lies within them,
    and how long the tails of all the rows are, as Mardia's kurtosis against a Gaussian's."""
    centred = np.nan_to_num(features - np.nanmean(features, axis=0))
    centred /= np.where(centred.std(0) > 0, centred.std(0), 1)
    clusters, own = np.unique(labels, return_inverse=True)
    centres = np.array([centred[own == place].mean(0) for place in range(len(clusters))])
    directions = np.linalg.svd(centres, full_matrices=False)[2][: len(clusters) - 1].T
    along = centred @ directions
    if not along.any():
        return 0.0, 0.0
    within = np.square((centred - centres[own]) @ directions).sum()
    distances = len(along) * (along * np.linalg.pinv(along).T).sum(1)
    tails = np.square(distances).mean() / (distances.mean() * (distances.mean() + 2))
    return float(np.log(within / np.square(along).sum() + 1e-12)), float(tails)


def _limit(by_shape: Floats, deviations: float) -> float:
    """Below what the clouds of either shape give."""
    return float((by_shape.mean(1) - deviations * by_shape.std(1, ddof=1)).min())


def _clouds(features: Floats, labels: Ints, random: np.random.Generator) -> Iterator[list[Floats]]:
    """Rows with the features' spread and correlations, and no clusters: first Gaussian, then filling a box evenly."""
    centre, scale = np.nanmean(features, axis=0), np.nanstd(features, axis=0)
    standard = np.nan_to_num((features - centre) / np.where(scale > 0, scale, 1))
    white, spread, axes = np.linalg.svd(standard / np.sqrt(len(features)), full_matrices=False)
    # The box lies along the directions that divide the clusters, where it is hardest to tell from them.
    centres = np.array([white[labels == label].sum(0) for label in np.unique(labels)]) * (spread > 1e-9)
    turn = np.linalg.svd(centres)[2]
    shape = (_CLOUDS, len(features), len(spread))
    for draws in (random.normal(size=shape), random.uniform(-np.sqrt(3), np.sqrt(3), shape)):
        yield list((draws @ turn * spread) @ axes * scale + centre)
