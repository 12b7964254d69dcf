"""The small data sets that ship with scikit-learn."""

import polars as pl

from evalreport.config.datasets import TargetSpec
from evalreport.config.schema import DatasetSpec, Image

TARGET = "target"


def load_builtin(spec: DatasetSpec) -> tuple[pl.DataFrame, DatasetSpec]:
    """The rows, and the dataset's keys with the target, class names and image shape filled in."""
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{spec.builtin}")()
    frame = pl.from_numpy(bunch.data, schema=[str(name) for name in bunch.feature_names], orient="row")
    has_classes = "target_names" in bunch
    frame = frame.with_columns(pl.Series(TARGET, bunch.target_names[bunch.target] if has_classes else bunch.target))
    defaults: dict[str, object] = {"target_spec": spec.target_spec or TargetSpec(column=TARGET)}
    if spec.target_columns in (None, TARGET) and has_classes:
        defaults["labels"] = _names_of_codes([str(name) for name in bunch.target_names], spec.labels)
    if "images" in bunch and spec.image is None and spec.features is None and not spec.slices:
        defaults["image"] = Image(shape=bunch.images.shape[1:])
    return frame, spec.model_copy(update=defaults)


def _names_of_codes(names: list[str], renamed: dict[str, str]) -> dict[str, str]:
    """scikit-learn's codes work wherever a class is named, and models trained on them need no `labels`."""
    final = [renamed.get(name, renamed.get(str(code), name)) for code, name in enumerate(names)]
    return renamed | dict(zip(names, final, strict=True)) | {str(code): name for code, name in enumerate(final)}
