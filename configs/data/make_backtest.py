"""Writes synthetic_backtest.csv and synthetic_history.csv. The shops, visits and forecasts are all made up."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

SHOPS, DAYS, AHEAD, CUTOFFS = 40, 70, 7, (55, 62)
random, here = np.random.default_rng(3), Path(__file__).parent
days = [date(2026, 9, 7) + timedelta(days=day) for day in range(DAYS)]
shops = [f"shop {number + 1}" for number in range(SHOPS)]
level = random.normal(5, 0.8, (SHOPS, 1)) + random.normal(0, 0.05, (SHOPS, DAYS)).cumsum(1)
weekly = random.uniform(0.1, 0.4, (SHOPS, 1)) * np.sin(2 * np.pi * np.arange(DAYS) / 7)
visits = np.exp(level + weekly + random.normal(0, 0.08, (SHOPS, DAYS))).round().astype(int)
history = {"shop": np.repeat(shops, DAYS), "day": days * SHOPS, "visits": visits.ravel()}
pl.DataFrame(history).write_csv(here / "synthetic_history.csv")

rows = []
for shop, cutoff, ahead in np.ndindex(SHOPS, len(CUTOFFS), AHEAD):
    known, day = CUTOFFS[cutoff], CUTOFFS[cutoff] + ahead + 1
    row = {"shop": shops[shop], "cutoff": days[known], "day": days[day], "visits": visits[shop, day]}
    # The seasonal model is the closer one, but its ranges do not widen as it looks further ahead.
    seasonal = level[shop, known] + weekly[shop, day] + random.normal(0, 0.03)
    for name, centre, spread in (
        ("average", np.log(visits[shop, known - 6 : known + 1]).mean(), 0.26),
        ("seasonal", seasonal, 0.09),
    ):
        ends = {name: 0, f"{name}-lo-80": -1.28, f"{name}-hi-80": 1.28}
        row |= {column: round(float(np.exp(centre + deviate * spread)), 1) for column, deviate in ends.items()}
    rows.append(row)
pl.DataFrame(rows).write_csv(here / "synthetic_backtest.csv")
