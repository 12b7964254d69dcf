"""Writes every row's truth, prediction, score and loss for each model to one file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError, describe
from evalreport.common.resources import Resources
from evalreport.config.schema import Config
from evalreport.core.batch import Batch, Feed, Partition
from evalreport.data.tables import ROW_NUMBER
from evalreport.feeds.kind import kind_named
from evalreport.results.records import Failure
from evalreport.results.storage import inert

COLUMNS = ("dataset", "model", "id", "truth", "prediction", "score", "loss")
_BLANK = {"score": pl.Float64, "loss": pl.Float64}


def export_path(config: Config, published: Path | None = None) -> Path | None:
    """Refuses a place where the rows would be published, or would replace a file that is no export."""
    if config.export is None:
        return None
    path, where = config.resolve(config.export.rows).resolve(), config.where("export", "rows")
    if published and path.is_relative_to(published.resolve()):
        raise RefusedError(f"{where}: '{config.export.rows}' is inside {published}, which is published. Move it out.")
    if path.exists() and _first_columns(path) != COLUMNS:
        raise RefusedError(f"{where}: '{config.export.rows}' exists and is not an export. Name another file.")
    return path


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _first_columns(path: Path) -> tuple[str, ...]:
    with suppress(OSError, pl.exceptions.PolarsError):
        scan = pl.scan_csv(path, glob=False, infer_schema=False) if _is_csv(path) else pl.scan_parquet(path, glob=False)
        return tuple(scan.collect_schema().names()[: len(COLUMNS)])
    return ()


class Exporter:
    """What goes wrong here is a failure of the run, and costs it none of its results."""

    def __init__(self, parts: Path, name: str, resources: Resources) -> None:
        self._folder, self._name, self._resources = parts, name, resources
        self._parts: list[Path] = []
        self._dataset = ""
        self.failures: list[Failure] = []

    def add(self, feed: Feed) -> None:
        if self.failures:
            return
        workers, self._dataset = self._resources.workers if feed.count > 1 else None, feed.task.dataset
        with self._guarded():
            tables = (workers.map if workers else map)(_tables, feed.partitions())
            for models in self._resources.progress.track(tables, f"Exporting {feed.task.dataset}", feed.count):
                for table in models:
                    self._parts.append(self._folder / f"{len(self._parts)}.parquet")
                    table.write_parquet(self._parts[-1], compression="lz4")

    def write(self, path: Path) -> None:
        """The file appears whole, or not at all."""
        with self._guarded():
            parts = [pl.scan_parquet(part, glob=False) for part in self._parts]
            kinds = {part.collect_schema()["prediction"] for part in parts}
            if _is_csv(path) or len(kinds) > 1:
                parts = [_lists_as_text(part) for part in parts]
            rows = pl.concat(parts, how="diagonal_relaxed") if parts else pl.LazyFrame(schema=COLUMNS)
            whole = self._folder / "whole"
            if _is_csv(path):
                rows.with_columns(inert()).sink_csv(whole, include_bom=True)
            else:
                rows.sink_parquet(whole)
            whole.replace(path)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # The message is published, so it has no folder of this machine and no cell.
            reason = getattr(error, "strerror", None) or describe(error).replace(str(self._folder), "")
            reason = re.split(r"['\"\[{]", reason)[0].strip()
            self.failures.append(Failure(what="export", name=self._name, dataset=self._dataset, message=reason))


@contextmanager
def exporting(config: Config, resources: Resources) -> Iterator[Exporter | None]:
    if config.export is None or (path := export_path(config)) is None:
        yield None
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        parts = TemporaryDirectory(prefix=".export-", dir=path.parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise RefusedError(f"{config.where('export', 'rows')}: {path} cannot be written ({error.strerror}).") from None
    with parts as folder:
        yield (exporter := Exporter(Path(folder), config.export.rows, resources))
        if not exporter.failures:
            exporter.write(path)


def _lists_as_text(rows: pl.LazyFrame) -> pl.LazyFrame:
    lists = [name for name, dtype in rows.collect_schema().items() if dtype.is_nested()]
    as_json = (pl.struct(x=name).struct.json_encode().str.slice(5).str.head(-1).replace("null", None) for name in lists)
    return rows.with_columns(**dict(zip(lists, as_json, strict=True)))


def _tables(partition: Partition) -> list[pl.DataFrame]:
    batch = partition()
    task, tables = batch.task, []
    further = {"fold": batch.fold if batch.fold is None else batch.fold.astype(np.int64) + 1, "weight": batch.weight}
    for model in task.working_models:
        with np.errstate(all="ignore"):
            outcomes = kind_named(task.kind).outcomes(batch, model)
        given = {"id": _ids(batch), **outcomes, **further}
        table = pl.DataFrame({name: values for name, values in given.items() if values is not None})
        table = table.with_columns(
            pl.lit(None, _BLANK.get(name)).alias(name) for name in COLUMNS if name not in table.columns
        )
        table = table.with_columns(dataset=pl.lit(task.dataset), model=pl.lit(model.name))
        if batch.labelled is not None:
            table = table.with_columns(pl.when(pl.Series(batch.labelled)).then(pl.col("truth", "loss")))
        tables.append(table.select(*COLUMNS, pl.exclude(COLUMNS)))
    return tables


def _ids(batch: Batch) -> pl.Series:
    """Each row's id, or else its number in the file, counted from 1."""
    name = batch.task.id or ROW_NUMBER
    if batch.columns is None or name not in batch.columns:
        return pl.Series(np.asarray(batch.position, np.int64) + 1)
    return batch.columns.get_column(name)
