"""How often the intervals of `importance` hold the true value, and how often a useless feature is flagged.

Run `python -m benchmarks.importance`. Every trial is a whole evaluation of fresh synthetic rows.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.metrics import accuracy_score, mean_squared_error, roc_auc_score

import evalreport

FEATURES = ("strong", "weak", "useless")
QUALITY = {
    "mse": lambda truth, output: -mean_squared_error(truth, output),
    "accuracy": lambda truth, output: accuracy_score(truth, output >= 0.5),
    "roc_auc": roc_auc_score,
}


@dataclass(frozen=True)
class Setting:
    metric: str
    rows: int
    group_rows: int = 1
    """The rows of a group share most of their features' values."""

    def frame(self, random: np.random.Generator, rows: int) -> pl.DataFrame:
        shared = random.normal(size=(rows // self.group_rows, 4)).repeat(self.group_rows, axis=0)
        values = 0.8 * shared + 0.6 * random.normal(size=shared.shape)
        amount = values @ [1.5, 0.5, 0, 1]
        target = amount if self.metric == "mse" else (amount > 0).astype(int)
        return pl.DataFrame(values[:, :3], FEATURES).with_columns(y=target, unit=np.arange(rows) // self.group_rows)

    def model(self, rows: pl.DataFrame) -> np.ndarray:
        """It uses the useless feature too, which tells it nothing."""
        signal = rows.select(FEATURES).to_numpy() @ [1.5, 0.5, 0.3]
        return signal if self.metric == "mse" else 1 / (1 + np.exp(-signal))

    def truth(self) -> list[float]:
        """scikit-learn's metric on a million rows, before and after each feature is shuffled."""
        rows = self.frame(np.random.default_rng(0), 1_000_000)

        def score(frame: pl.DataFrame) -> float:
            return QUALITY[self.metric](rows["y"].to_numpy(), self.model(frame))

        return [score(rows) - score(rows.with_columns(rows[name].shuffle(1))) for name in FEATURES]

    def trial(self, seed: int) -> list[dict]:
        rows = self.frame(np.random.default_rng([seed, self.rows]), self.rows)
        dataset = {"target": "y", "features": FEATURES} | ({"group": "unit"} if self.group_rows > 1 else {})
        dataset["task"] = "regression" if self.metric == "mse" else "classification"
        config = {"datasets": {"d": dataset}, "metrics": [self.metric], "analyses": ["importance"], "seed": seed}
        config |= {"models": {"m": {"batch_size": self.rows}}, "report": {"sections": []}}
        found = evalreport.evaluate(config | {"uncertainty": {"replicates": 200}}, {"d": rows}, {"m": self.model})
        return sorted(found.analyses["importance"].to_dicts(), key=lambda row: FEATURES.index(row["feature"]))


SETTINGS = [
    Setting("mse", 60),
    Setting("mse", 1000),
    Setting("accuracy", 60),
    Setting("accuracy", 1000, 10),
    Setting("roc_auc", 300),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print("| Metric | Rows | Strong feature | Weak feature | Useless feature | Runs with a flag |\n|" + " --- |" * 6)
    for setting in SETTINGS:
        truth, found = setting.truth(), [setting.trial(seed) for seed in range(trials)]
        held = np.mean(
            [[row["low"] <= value <= row["high"] for row, value in zip(rows, truth, strict=True)] for rows in found], 0
        )
        flagged = np.mean([any(row["flagged"] for row in rows) for rows in found])
        size = f"{setting.rows:,}" + (f" in groups of {setting.group_rows}" if setting.group_rows > 1 else "")
        print(f"| `{setting.metric}` | {size} |", *(f"{share:.1%} |" for share in [*held, flagged]), flush=True)


if __name__ == "__main__":
    main()
