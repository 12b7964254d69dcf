"""Quantiles that come as the ends of intervals or as a row for each level, turned into a column for each level."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalreport import RefusedError, counted, listed
from evalreport.data.tables import Table
from evalreport.kinds.regression.backtests.sheet import Sheet
from evalreport.kinds.regression.levels import rounded

_BLANKS = {"{side}": "(?P<side>lo|low|lower|hi|high|upper)", "{level}": r"(?P<level>[0-9]*\.?[0-9]+)%?"}
_MOST_LEVELS = 200


def interval_ends(table: Table, pattern: str, where: str) -> dict[str, str]:
    """The columns by the level of their quantile: the lower end of an 80% interval is the 0.1 quantile."""
    shape = "".join(_BLANKS.get(part, re.escape(part)) for part in re.split(r"(\{side\}|\{level\})", pattern.strip()))
    found = {name: match for name in table.columns if (match := re.fullmatch(shape, name.strip(), re.IGNORECASE))}
    if not found:
        raise RefusedError(
            f"{where}: no column of {table.name} fits '{pattern}'. Its columns are {listed(table.columns, 12)}."
        )
    whole, ends = 100 if any(float(match["level"]) >= 1 for match in found.values()) else 1, {}
    for name, match in found.items():
        if not 0 < (central := float(match["level"]) / whole) <= 1:
            raise RefusedError(f"{where}: the level of '{name}' is not above 0 and at most 100.")
        ends[f"{rounded((1 - central if match['side'].lower().startswith('l') else 1 + central) / 2):.9g}"] = name
    return ends


def widened(
    sheet: Sheet, keys: Sequence[str], shared: Sequence[str], forms: Sequence[Mapping[str, str]], warnings: list[str]
) -> tuple[pl.DataFrame, list[dict[str, str]]]:
    """A row for each of the `keys`, and each form's columns by level. Its rows must agree in the `shared` columns."""
    frame, level = sheet.frame, sheet.find(forms[0]["level"])
    if any(sheet.find(form["level"]) != level for form in forms):
        raise RefusedError(f"{sheet.where}: the models of one table must have the same `level` column.")
    written = frame.get_column(level).cast(pl.String).str.replace(",", ".")
    levels = written.str.strip_chars_end("% ").cast(pl.Float64, strict=False).fill_nan(None)
    levels = (levels / (100 if written.str.ends_with("%").any() else 1)).round(9)
    if output_type := sheet.table.find("output_type"):  # a hub's samples are numbered in the column of levels
        levels = levels.set(frame.get_column(output_type).cast(pl.String).ne_missing("quantile"), None)
    distinct = levels.drop_nulls().unique().sort()
    if not 0 < len(distinct) <= _MOST_LEVELS:
        raise RefusedError(
            f"{sheet.where}: column '{level}' has {counted(len(distinct), 'number')}, so it does not hold the levels "
            f"of 1 to {_MOST_LEVELS} quantiles. Check `level` and `value`."
        )
    if levels.has_nulls():
        warnings.append(f"{counted(levels.null_count())} of {sheet.table.name} hold no quantile, and are left out.")
    rows = pl.DataFrame({"key": sheet.keys(keys), "level": levels.rank("dense") - 1}).with_row_index("row")
    rows = rows.drop_nulls("level").with_columns(first=pl.col("row").first().over("key"))
    if len(repeated := rows.filter(~pl.struct("key", "level").is_first_distinct())):
        raise RefusedError(
            f"{sheet.table.locate(repeated['row'][0])}: an earlier row has the same level and the same "
            f"{listed(keys)}. List every column that sets a forecast apart under `id`, and name a column of models "
            "under `by`."
        )
    for name in map(sheet.find, shared):
        if (differs := frame[name].gather(rows["row"]).ne_missing(frame[name].gather(rows["first"]))).any():
            raise RefusedError(
                f"{sheet.table.locate(rows['row'].filter(differs)[0])}: '{name}' differs from an earlier row with the "
                f"same {listed(keys)}. List every column that sets a forecast apart under `id`."
            )
    wide, named = frame[rows["first"].unique().sort()], []
    for form in forms:
        values = np.full((len(distinct), len(wide)), np.nan)
        values[rows["level"], rows["first"].rank("dense") - 1] = sheet.numbers(form["value"])[rows["row"]]
        named.append({f"{one:.9g}": f"{form['value']} at {one:.9g}" for one in distinct})
        wide = wide.with_columns(map(pl.Series, named[-1].values(), values))
    used = {level, *(sheet.find(form["value"]) for form in forms)}
    return pl.DataFrame(column for column in wide if column.name not in used), named
