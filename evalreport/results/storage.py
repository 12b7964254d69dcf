"""The saved format: results.json, with metrics.csv and replicates.npz beside it."""

import json
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError, describe
from evalreport.results.results import Results
from evalreport.results.tables import ANALYSIS, TABLES
from evalreport.results.upgrades import upgraded

FORMAT = 1
# A spreadsheet runs a cell that starts like this as a formula, unless it is only a number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^-\d+(\.\d+)?$"


def inert() -> pl.Expr:
    """Every column of text, as a spreadsheet will leave it text."""
    text = pl.col(pl.String)
    is_live = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(is_live).then("'" + text).otherwise(text).name.keep()


def write_results(results: Results, folder: Path) -> None:
    (folder / "results.json").write_text(_to_json(results), encoding="utf-8")
    results.metrics.with_columns(inert()).write_csv(folder / "metrics.csv")
    lengths = np.array([len(deviations) for deviations in results.replicates.values()], dtype=np.int32)
    np.savez(
        folder / "replicates.npz",
        keys=np.frombuffer(json.dumps(list(results.replicates)).encode(), dtype=np.uint8),
        lengths=lengths,
        deviations=np.concatenate([np.empty(0), *results.replicates.values()], dtype=np.float32),
    )


def read_results(folder: Path | str) -> Results:
    """Open a saved run, given its results.json or the folder that holds it."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / "results.json"
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] > FORMAT:
            raise RefusedError(f"{path} has format {saved['format']}. Upgrade evalreport to open it.")
        saved = upgraded(saved)
        records = {name: kind.validate_python(saved[name]) for name, kind in _records().items() if name in saved}
        tables: dict[str, Any] = {name: pl.DataFrame(saved[name], schema=schema) for name, schema in TABLES.items()}
        tables["analyses"] = {name: _analysis(rows) for name, rows in saved["analyses"].items()}
        return Results(**records, **tables, replicates=_read_replicates(path.with_name("replicates.npz")))
    except RefusedError:
        raise
    except Exception as error:  # a damaged archive can raise nearly anything
        raise RefusedError(f"The run in {folder} is damaged or missing ({describe(error)[:200]}).") from error


def _analysis(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Its own fields get their types from their values, since a plugin may be gone."""
    return pl.DataFrame(rows, schema_overrides=ANALYSIS, infer_schema_length=None) if rows else ANALYSIS.to_frame()


@cache
def _records() -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(Results)
    others = {*TABLES, "replicates", "analyses", "lost_alerts"}
    return {one.name: TypeAdapter(hints[one.name]) for one in fields(Results) if one.name not in others}


def _to_json(results: Results) -> str:
    members = {"format": str(FORMAT), "status": json.dumps(results.status)}
    members |= {name: kind.dump_json(getattr(results, name)).decode() for name, kind in _records().items()}
    members |= {name: getattr(results, name).write_json() for name in TABLES}
    analyses = (f"{json.dumps(name)}:{rows.write_json()}" for name, rows in results.analyses.items())
    members["analyses"] = "{" + ",".join(analyses) + "}"
    return "{\n" + ",\n".join(f'"{name}": {text}' for name, text in members.items()) + "\n}\n"


def _read_replicates(path: Path) -> dict[str, Floats]:
    if not path.exists():  # results.json copied alone still renders
        return {}
    with np.load(path) as saved:
        pieces = np.split(saved["deviations"], np.cumsum(saved["lengths"]))[:-1]
        return dict(zip(json.loads(saved["keys"].tobytes()), pieces, strict=True))
