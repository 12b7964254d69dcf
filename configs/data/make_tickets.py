"""Writes synthetic_tickets.csv: made-up support tickets, each with its true tags and two taggers' outputs."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 1200
TAGS = np.array(["billing", "refund", "login", "crash", "slow", "security"])
SHARES = np.array([0.3, 0.15, 0.25, 0.2, 0.15, 0.04])
ALIKE = [1, 0, 5, 4, 3, 2]  # the tag that each is mistaken for

random = np.random.default_rng(7)
truth = random.random((ROWS, len(TAGS))) < SHARES
channel = random.choice(["email", "chat", "phone"], ROWS, p=[0.5, 0.35, 0.15])


def scores(sharpness: float) -> np.ndarray:
    clarity = np.where(channel == "phone", 0.55, 1)[:, None]
    signal = sharpness * clarity * (truth - 0.5) + 0.9 * (truth[:, ALIKE] & ~truth) + random.normal(size=truth.shape)
    return 1 / (1 + np.exp(-(sharpness * 0.7 * signal + np.log(SHARES / (1 - SHARES)))))


def written(marks: np.ndarray) -> list[str]:
    return ["|".join(TAGS[row]) for row in marks]


columns = {"ticket": np.arange(1, ROWS + 1), "channel": channel, "tags": written(truth)}
columns["keyword_tags"] = written(scores(2.2) >= 0.5)
columns |= {f"p_{tag}": column.round(3) for tag, column in zip(TAGS, scores(3).T, strict=True)}
pl.DataFrame(columns).write_csv(Path(__file__).with_name("synthetic_tickets.csv"))
