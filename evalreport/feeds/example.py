"""A few made-up units, on which a kind's metrics, sections and analyses are checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Example:
    """A table with one row for each unit, and the config's keys that name its columns."""

    table: pl.DataFrame
    dataset: Mapping[str, Any]
    models: Mapping[str, Mapping[str, Any]]
    """A middling model named `model`, and a worse one named `rival`."""

    @staticmethod
    def with_shuffled_rival(
        truth: Mapping[str, Any], dataset: Mapping[str, Any], outputs: Mapping[str, Any], model: Mapping[str, str]
    ) -> "Example":
        """From the columns and the keys of a dataset and of one model. The rival mixes up a third of its outputs."""
        own, random = pl.DataFrame(dict(outputs)), np.random.default_rng(0)
        mixed = np.where(random.random(len(own)) < 1 / 3, random.permutation(len(own)), np.arange(len(own)))
        table = pl.DataFrame(dict(truth)).hstack(own).hstack(own[mixed].select(pl.all().name.prefix("rival_")))
        return Example(table, dataset, {"model": model, "rival": {key: f"rival_{name}" for key, name in model.items()}})
