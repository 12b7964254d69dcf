import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import evalreport

MODELS = {"a": {"score": "a"}, "b": {"score": "b"}}


def binary(rows=600, seed=0, positives=0.3, a=1.5, b=1.0):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < positives).astype(int)
    scores = {
        name: 1 / (1 + np.exp(-(apart * (y - 0.5) + random.normal(size=rows))))
        for name, apart in {"a": a, "b": b}.items()
    }
    region = random.choice(["north", "south", "east"], rows)
    return pl.DataFrame({"id": np.arange(rows), "y": y, "region": region, "w": random.gamma(2, size=rows), **scores})


def multiclass(rows=600, classes=4, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    odds = np.exp(random.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[y])
    scores = {f"p_{index}": column for index, column in enumerate((odds / odds.sum(1, keepdims=True)).T)}
    return binary(rows, seed).select("id", "region", "w").with_columns(y=y, **scores)


def config(models=MODELS, metrics=None, dataset=None, **top):
    listed = {"metrics": metrics} if metrics else {}
    datasets = {"d": {"target": "y"} | (dataset or {})}
    return {"datasets": datasets, "models": models, "report": {"sections": []}} | listed | top


def evaluate(frame, *arguments, **options):
    results = evalreport.evaluate(config(*arguments, **options), {"d": frame})
    assert not results.failures
    return results


def row(table, **wanted):
    wanted = {"class": None, "slice": None} | wanted
    (found,) = [one for one in table.to_dicts() if all(one.get(name) == value for name, value in wanted.items())]
    return found


def assert_same_numbers(first, second, columns=("metric", "class", "n", "value", "low", "high")):
    # Replicates of ranking metrics are in single precision.
    assert_frame_equal(first.select(columns), second.select(columns), rel_tol=1e-5, abs_tol=1e-7)
    exact = [column for column in columns if column in ("value", "difference")]
    assert_frame_equal(first.select(exact), second.select(exact), rel_tol=1e-11, abs_tol=1e-12)
