"""Writes the synthetic_live_*.csv files: made-up customers, with a made-up model's scores.

In the eleventh of twelve weeks, an outage raises the calls to support. The labels of the last three have not arrived.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

WEEKS, ROWS_A_WEEK, HELD_OUT, LAG = 12, 300, 2000, 3
random = np.random.default_rng(3)


def customers(calls):
    rows = len(calls)
    plan = random.choice(["basic", "plus", "family"], rows, p=[0.5, 0.3, 0.2])
    age, months = random.integers(18, 80, rows), random.exponential(24, rows).round().astype(int)
    log_odds = -1.3 + 0.8 * calls + 1.2 * (plan == "basic") - 0.03 * (age - 45) - 0.06 * months
    return pl.DataFrame(
        {
            "plan": plan,
            "age": age,
            "months": months,
            "support_calls": calls,
            "p_churn": (1 / (1 + np.exp(-1.2 * log_odds))).round(3),  # a little too sure of itself
            "churned": (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


week = np.repeat(np.arange(WEEKS), ROWS_A_WEEK)
days = np.sort(7 * week + random.integers(0, 7, len(week)))
live = customers(random.poisson(np.where(week == WEEKS - 2, 2.6, 1.2))).with_columns(
    customer=np.arange(len(week)) + 1, scored_on=pl.Series([date(2026, 9, 7) + timedelta(int(day)) for day in days])
)
here = Path(__file__).parent
customers(random.poisson(1.2, HELD_OUT)).write_csv(here / "synthetic_live_holdout.csv")
live.select("customer", "scored_on", pl.exclude("customer", "scored_on", "churned")).write_csv(
    here / "synthetic_live_scored.csv"
)
live.filter(week < WEEKS - LAG).select("customer", "churned").write_csv(here / "synthetic_live_outcomes.csv")
