"""Seeded judgments and runs, as dicts and as files."""

import numpy as np
import polars as pl


def draw(seed, queries=40, documents=30, levels=6):
    """Scores take few `levels`, so they tie. Some queries lack a list, and some lack judgments."""
    random, qrels, run = np.random.default_rng(seed), {}, {}
    for query in range(queries):
        judged, listed = (random.choice(documents, random.integers(1, documents), replace=False) for _ in range(2))
        if query % 11 != 5:
            qrels[f"q{query}"] = {f"d{item}": int(random.choice([-2, -1, 0, 0, 0, 1, 2, 3])) for item in judged}
            qrels[f"q{query}"][f"d{judged[0]}"] = query % 2  # pytrec_eval crashes where every grade is negative
        if query % 7 != 3:
            run[f"q{query}"] = {f"d{item}": float(random.integers(levels)) - 2.5 for item in listed}
    return qrels, run


def rows(nested):
    return [(query, item, value) for query, items in nested.items() for item, value in items.items()]


def as_qrels(qrels):
    return "".join(f"{query} 0 {item} {grade}\n" for query, item, grade in rows(qrels))


def as_run(run, tag="tag"):
    return "".join(f"{query} Q0 {item} {rank} {score} {tag}\n" for rank, (query, item, score) in enumerate(rows(run)))


def as_csv(nested, header):
    return header + "\n" + "".join(f"{query},{item},{value}\n" for query, item, value in rows(nested))


def values(results, model=None):
    own = results.metrics.filter(pl.col("slice").is_null(), pl.col("model") == (model or pl.col("model").first()))
    return dict(zip(own["metric"], own["value"], strict=True))
