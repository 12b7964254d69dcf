import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from evalreport import Batch, Floats, Ints, Section, Setting, Statistic, Tallies, View
from evalreport.common.cache import cached
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.report import plots
from evalreport.report.charts import Chart, Layer
from evalreport.report.rows import has_images, identities, rows_allowed, thumbnails, within
from evalreport.statistics.rows import StratifiedRows, places_within

POINTS = 1000
IMAGE_BYTES = 150_000
MOST_MODELS = 12
_TITLES = {"pca": "PCA", "isomap": "Isomap", "tsne": "t-SNE"}


class Embeddings(Section):
    """The rows laid out on a plane, so that similar ones lie close together."""

    name = "embeddings"
    title = "Embeddings"
    order = 800
    uses_examples = True
    uses_features = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [_sample(setting)] if _applies(setting) else []

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not _applies(setting):
            return None
        chosen = tallies.of(*_sample(setting))
        rows = chosen.rows.take(_in_turn(chosen.strata, len(chosen.rows))[:POINTS])
        if rows.truth is None and all(one.labels is None for one in rows.predictions.values()):
            return None  # the points are coloured by one class or cluster each
        images = None
        if has_images(setting):
            images = within(IMAGE_BYTES, thumbnails(rows, setting))
            rows = rows.take(np.arange(len(images)))
        if len(rows) < FEWEST_ROWS or not (spaces := [*_shared(rows, setting), *_own(rows)]):
            return None
        labels = {name: one.labels for name, one in rows.predictions.items()}
        return {
            "spaces": spaces,
            "truth": None if rows.truth is None else rows.truth.tolist(),
            "labels": {name: found.tolist() for name, found in labels.items() if found is not None},
            "ids": identities(rows, setting),
            "images": images,
        }

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["labels"])[:MOST_MODELS]
        shown = {model.name for model, _ in entries}
        spaces = [space for space in data["spaces"] if space["model"] is None or space["model"] in shown]
        spaces.sort(key=lambda space: space["model"] != view.models[0].name)  # the Model picker starts there
        of_clusters = not view.kind.supervised
        classes = set(data["truth"] or ()).union(*(found for _, found in entries if not of_clusters))
        saved = {
            **data,
            "spaces": spaces,
            "labels": {model.name: found for model, found in entries},
            "classes": {str(index): view.task.label_names[index] for index in classes},
            "clusters": {model.name: _cluster_names(model, found) for model, found in entries} if of_clusters else None,
        }
        colourings = {
            "cluster": "Cluster" if of_clusters and entries else None,
            "truth": "True class" if data["truth"] else None,
            **({"prediction": "Prediction", "error": "Error"} if entries and not of_clusters else {}),
        }
        description = "A scatter plot with a point for each sampled row."
        return {
            "entries": entries,
            "saved": saved,
            "colourings": {key: title for key, title in colourings.items() if title},
            "figure": Chart([_scatter(view, data)], "Rows in two dimensions", description, height=460),
        }


def _applies(setting: Setting) -> bool:
    return rows_allowed(setting) and len(setting.task.features) > 1 and bool(setting.task.working_models)


def _sample(setting: Setting) -> tuple[Model, StratifiedRows]:
    task = setting.task
    model = max(task.working_models, key=lambda one: len(one.clusters))
    strata = len(task.classes) or len(model.clusters) + model.has_noise
    each = POINTS if task.rows <= POINTS else -(-POINTS // max(1, strata))
    return model, StratifiedRows(each, setting.config.seed)


def _in_turn(strata: Ints | None, rows: int) -> Ints:
    """One row of each stratum, then a second of each, so that a sample cut short is still stratified."""
    return np.arange(rows) if strata is None else np.argsort(places_within(strata), kind="stable")


def _shared(rows: Batch, setting: Setting) -> Iterable[dict[str, Any]]:
    """The spaces that are made from the features alone."""
    if rows.features is None:
        return
    pixels = setting.task.image_shape is not None
    features = rows.features if pixels else _standardised(rows.features)
    source = f"{features.shape[1]:,} {'pixels' if pixels else 'features, each scaled to unit variance'}"
    methods, seed = setting.config.report.embeddings, setting.config.seed
    for method in dict.fromkeys(("pca",) if methods is None else methods) if np.ptp(features, axis=0).any() else ():
        title = _TITLES[method]
        if method == "pca":
            points, shares = pca(features)
            note = f"The two axes hold {shares[0]:.0%} and {shares[1]:.0%} of the sample's variance."
        else:
            work = partial(_manifold, method, features, seed)
            points = cached(setting.resources.cache, ["embedding", method, seed, features], work)
            note = "Nearness has meaning here; long distances and the axes have little."
        yield _space(title, points, f"{title} of {source}. {note}", None)


def _standardised(features: Floats) -> Floats:
    centred = features - features.mean(axis=0)
    deviation = centred.std(axis=0)
    return np.asarray(centred / np.where(np.ptp(features, axis=0) > 0, deviation, np.inf))


def pca(features: Floats) -> tuple[Floats, list[float]]:
    """The first two components, and the share of the variance in each. It needs no scikit-learn."""
    centred = features - features.mean(axis=0)
    wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    top, directions = variances[::-1][:2].clip(min=0), vectors[:, ::-1][:, :2]
    points = directions * np.sqrt(top) if wide else centred @ directions
    points *= np.where(points.max(axis=0) >= -points.min(axis=0), 1, -1)  # the sign is arbitrary, so fix it
    return points, (top / (variances.sum() or 1)).tolist()


def _manifold(method: str, features: Floats, seed: int) -> Floats:
    from sklearn.manifold import TSNE, Isomap

    others = len(features) - 1
    if method == "isomap":
        estimator = Isomap(n_neighbors=min(10, others), eigen_solver="dense")  # the other solver is unseeded
    else:
        estimator = TSNE(perplexity=min(30, others / 3), random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore"):  # well-parted classes make a graph in pieces, which it joins
        return np.asarray(estimator.fit_transform(features), float)


def _own(rows: Batch) -> Iterable[dict[str, Any]]:
    """The spaces of pipelines that reduce to two dimensions. Each fold would have another."""
    for name, prediction in rows.predictions.items():
        if prediction.projection is not None and rows.task.folds == 1:
            note = "Where this model's own pipeline put the rows, before its last step."
            yield _space(f"As {name} sees them", prediction.projection, note, name)


def _space(title: str, points: Floats, note: str, model: str | None) -> dict[str, Any]:
    """Positions in thousandths of the plot, which is all that a drawing needs."""
    span = np.ptp(points, axis=0)
    flat = span <= span.max() * 1e-6
    places = np.where(flat, 500, 1000 * (points - points.min(axis=0)) / np.where(flat, 1, span))
    x, y = np.rint(places).astype(int).T.tolist()
    return {"title": title, "note": note, "model": model, "x": x, "y": y}


def _cluster_names(model: Model, labels: list[int]) -> dict[str, str]:
    return {str(index): model.clusters[index] if index >= 0 else "noise" for index in set(labels)}


def _scatter(view: View, data: Any) -> Layer:
    x, y = ({**plots.axis(field, "", {"domain": [-20, 1020], "nice": False}), "axis": None} for field in "xy")
    tip = plots.titled(
        image="image" if data["images"] else None,  # the tooltip shows a field of this title as a picture
        id="Id" if view.shows_ids else view.row_heading,
        truth="True class" if data["truth"] else None,
        label="Predicted" if view.kind.supervised else "Cluster",
    )
    mark = {"type": "point", "filled": True, "size": 40 if len(data["ids"]) > 500 else 60, "opacity": 0.8}
    return plots.layer(mark, x=x, y=y, color=plots.by_series("colour"), shape=plots.by_series("shape"), tooltip=tip)
