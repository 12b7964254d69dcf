"""A kind of task for models that say where a photo was taken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from evalreport import Cells, Example, Floats, KindKeys, SumsMetric, Task, TaskKind, Units

EARTH_RADIUS_KM = 6371.0


class PlaceKeys(KindKeys):
    """Datasets and models both name two columns."""

    latitude: str | None = Field(default=None, description="The column of degrees north.")
    longitude: str | None = Field(default=None, description="The column of degrees east.")

    columns = {"latitude": "numbers", "longitude": "numbers"}
    only_with = {"latitude": ("longitude",), "longitude": ("latitude",)}


@dataclass(frozen=True)
class Places:
    """In radians. The engine slices and joins a dataclass of arrays by itself."""

    north: Floats
    east: Floats

    @staticmethod
    def of(cells: Cells) -> "Places":
        north = cells.numbers("latitude")
        if (beyond := np.abs(north) > 90).any():
            raise cells.refusal("latitude", int(beyond.argmax()), "is beyond a pole. Are the two columns swapped?")
        return Places(np.radians(north), np.radians(cells.numbers("longitude")))

    def km_to(self, other: "Places") -> Floats:
        """Along a great circle, by the haversine formula."""
        across = np.cos(self.north) * np.cos(other.north) * np.sin((self.east - other.east) / 2) ** 2
        haversine = np.sin((self.north - other.north) / 2) ** 2 + across
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))


class Geolocation(TaskKind):
    name = "geolocation"
    unit, units = "photo", "photos"
    dataset_keys = model_keys = PlaceKeys
    shared_keys = ()

    def truth(self, cells: Cells) -> Places:
        return Places.of(cells)

    def prediction(self, cells: Cells) -> Places:
        return Places.of(cells)

    def default_metrics(self, task: Task) -> list[str]:
        return ["distance", "within@25", "within@750"]

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        random = np.random.default_rng(0)
        truth = {"lat": random.uniform(-60, 60, rows), "lon": random.uniform(-180, 180, rows)}
        guesses = {f"guessed_{name}": degrees + random.normal(0, 2, rows) for name, degrees in truth.items()}
        model = {"latitude": "guessed_lat", "longitude": "guessed_lon"}
        return Example.with_shuffled_rival(truth, {"latitude": "lat", "longitude": "lon"}, guesses, model)


def kilometres(units: Units) -> Floats:
    return units.once("km", lambda: units.truth.km_to(units.prediction))


class Distance(SumsMetric):
    """The mean distance from the true place, in kilometres."""

    name, kind, better = "distance", "geolocation", "lower"
    bounds = (0, np.inf)

    def per_unit(self, units: Units) -> Mapping[str, Floats]:
        return {"km": kilometres(units)}


class Within(SumsMetric):
    """The share of the photos that are placed within k kilometres."""

    name, kind = "within", "geolocation"
    bounds, named_at_k = (0, 1), True
    k: int = 25

    def per_unit(self, units: Units) -> Mapping[str, Floats]:
        return {"near": kilometres(units) <= self.k}
