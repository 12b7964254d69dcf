"""Writes synthetic_demand.csv. Its products, sales and forecasts are all made up."""

from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

PRODUCTS, WEEKS, LEVELS = 100, 10, (0.05, 0.25, 0.5, 0.75, 0.95)
random = np.random.default_rng(7)
product, week = np.divmod(np.arange(PRODUCTS * WEEKS), WEEKS)
promoted = random.random(len(product)) < 0.2
usual = random.normal(4.5, 0.5, PRODUCTS)[product]
demand = usual + 0.45 * promoted


def forecast(name, centre, spread):
    centre = centre + random.normal(0, 0.06, len(centre))
    return {f"{name}_{level}": np.exp(centre + spread * NormalDist().inv_cdf(level)).round(1) for level in LEVELS}


# Production overlooks promotions, and is too sure of itself.
pl.DataFrame(
    {
        "product": [f"P{number + 1:03}" for number in product],
        "week": week + 1,
        "promoted": np.where(promoted, "yes", "no"),
        "sold": np.exp(demand + random.normal(0, 0.25, len(product))).round().astype(int),
        **forecast("production", usual, 0.18),
        **forecast("challenger", demand, 0.26),
    }
).write_csv(Path(__file__).with_name("synthetic_demand.csv"))
