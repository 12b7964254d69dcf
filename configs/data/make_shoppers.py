"""Writes synthetic_shoppers.csv: made-up shoppers of four sorts, without a column that says which."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 400
COLUMNS = ["orders_a_year", "mean_basket", "discount_share", "return_share"]
SORTS = np.array([[40, 25, 0.15, 0.10], [10, 110, 0.15, 0.10], [16, 35, 0.60, 0.10], [24, 75, 0.30, 0.40]])
random = np.random.default_rng(7)
rows = SORTS[random.integers(0, len(SORTS), ROWS)] + random.normal(0, [4, 11, 0.07, 0.04], (ROWS, len(COLUMNS)))
pl.DataFrame(rows.clip(0).round(2), schema=COLUMNS).write_csv(Path(__file__).with_name("synthetic_shoppers.csv"))
