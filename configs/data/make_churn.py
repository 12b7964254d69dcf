"""Writes synthetic_churn.csv and synthetic_review.csv. Every customer is made up, and so are the scores."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 2000
random = np.random.default_rng(7)
region = random.choice(["north", "south", "east", "west"], ROWS, p=[0.35, 0.3, 0.2, 0.15])
plan = random.choice(["basic", "plus", "family"], ROWS, p=[0.5, 0.3, 0.2])
age = random.integers(18, 80, ROWS)
calls = random.poisson(1.2, ROWS)
obvious = -2.6 + 0.55 * calls + 0.7 * (plan == "basic") - 0.015 * (age - 45)
subtle, subtler = random.normal(0, 1.4, ROWS), random.normal(0, 1.1, ROWS)


def probability(log_odds):
    return (1 / (1 + np.exp(-log_odds))).round(4)


# The challenger sees more than production does, except in the west, where it is misled.
extra = np.where(region == "west", random.normal(0, 2.2, ROWS), subtler)
customers = pl.DataFrame(
    {
        "customer": [f"C{number:04}" for number in range(1, ROWS + 1)],
        "scored_on": [date(2026, 9, 1) + timedelta(int(day)) for day in random.integers(0, 91, ROWS)],
        "region": region,
        "plan": plan,
        "age": age,
        "support_calls": calls,
        "churned": (random.random(ROWS) < probability(obvious + subtle + subtler)).astype(int),
        "p_production": probability(0.85 * (obvious + subtle)),
        "p_challenger": probability(obvious + subtle + extra),
        "rule_of_thumb": (calls >= 2).astype(int),
    }
)
customers.write_csv(Path(__file__).with_name("synthetic_churn.csv"))
# The same customers with the models' inputs in place of their scores, for churn_models.py.
inputs = customers.select(
    pl.exclude("^p_.*$", "rule_of_thumb", "scored_on"), idleness=subtle.round(2), discontent=extra.round(2)
)
inputs.write_csv(Path(__file__).with_name("synthetic_review.csv"))
