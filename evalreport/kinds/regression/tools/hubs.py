"""The forecast hubs and scoringutils write a row for each forecast and level. A hub keeps the truth in another file."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from evalreport import RefusedError, listed
from evalreport.guessing.files import DataFile, OpenQuestionError, stem_of
from evalreport.guessing.tools import Keys, Tool, equals

_FORMS = (
    ("output_type_id", "value"),
    ("quantile_level", "predicted"),
    ("quantile", "value"),
    ("quantile", "prediction"),
)
_TRUTHS = ("observed", "true_value", "observation", "oracle_value")
_MODELS = ("model", "model_id")
_LEVEL = r"q\d?\.\d+"
_AHEAD = r"^-?\d+ \w+ ahead "
_DATE = "target_end_date"
_FEWEST_SERIES = 10


class Hubs(Tool):
    name = "the forecast hubs and scoringutils"
    takes_target = True

    def recognises(self, file: DataFile) -> bool:
        return bool(_quantiles(file)) or file.has("observed", "predicted", "sample_id")

    def draft(self, files: Sequence[DataFile]) -> Keys:
        forecasts = [file for file in files if self.recognises(file)]
        first, others = forecasts[0], [file for file in files if file not in forecasts]
        if not (quantiles := _quantiles(first)):
            raise RefusedError(
                f"{first.path} holds samples of each forecast. Turn them into quantiles, as scoringutils' "
                "`as_forecast_quantile` does."
            )
        truth, by = (next((name for name in names if first.has(name)), None) for names in (_TRUTHS, _MODELS))
        taken = {truth, by, "type", "output_type", *(quantiles.values() if isinstance(quantiles, dict) else ())}
        rows = first.cells(*(name for name in first.columns if name not in taken and not re.fullmatch(_LEVEL, name)))
        ids = [one.name for one in rows if one.name != "location_name" and one.count()]
        dataset: Keys = {"task": "regression", "target": truth, "id": ids, "missing": "drop"}
        if len(others) != (truth is None):
            raise RefusedError(
                f"{first.path}: init needs the true values in a column `observed`, or else in one other file, "
                "such as the hub's target data."
            )
        if others:
            dataset |= self._joined(first, others[0], ids)
        kinds = [name for name in ids if not re.search("date|horizon|time|week", name) and rows[name].n_unique() > 1]
        series = [name for name in kinds if not rows[name].cast(str).str.contains(_AHEAD).any()]
        if series and rows.n_unique(series) >= _FEWEST_SERIES:
            dataset["series"] = series
        else:  # too few to resample, and the forecasts of one date miss together
            dataset["group"] = next((name for name in (_DATE, "forecast_date", "reference_date") if name in ids), None)
        dataset |= {"horizon": "horizon" if "horizon" in ids else None, "slices": kinds}
        self.notes.append("Only the forecasts that every model made, and whose truth is known, are evaluated.")
        paths = defaultdict(list)
        for file in forecasts:  # A hub has a file for each round and model.
            paths[re.sub(r"^\d{4}-\d\d-\d\d-", "", stem_of(file.path)) if forecasts[1:] else "model"].append(file.path)
        sources = [first.source | {"path": some if some[1:] else some[0]} for some in paths.values()]
        models = {
            name: {**(source if at else {}), "quantiles": quantiles, "by": by}
            for at, (name, source) in enumerate(zip(paths, sources, strict=True))
        }
        datasets = {"": sources[0] | dataset}
        for name in (name for name in ("target_type", "target") if by and name in series):
            # Some models forecast only deaths, and would cost the others all their forecasts of cases.
            whole = datasets[""] | {"slices": [one for one in kinds if one != name]}
            datasets = {one: whole | {"filter": equals(name, one)} for one in rows[name].drop_nulls().unique().sort()}
            break
        return {"datasets": datasets, "models": models}

    def _joined(self, forecasts: DataFile, truth: DataFile, ids: Sequence[str]) -> Keys:
        column = next((name for name in (*_TRUTHS, "value") if truth.has(name)), None)
        if not truth.has(_DATE) and truth.has("date"):
            truth = truth.reading(header=[_DATE if name == "date" else name for name in truth.columns], skip_lines=1)
        if not (column and _DATE in ids and truth.has(_DATE)):
            raise RefusedError(
                f"{truth.path} needs '{_DATE}', as the forecasts do, and one of {listed([*_TRUTHS, 'value'])}."
            )
        if truth.cells(*(name for name in ids if truth.has(name))).is_duplicated().any():
            raise RefusedError(
                f"{truth.path} has several rows for one place and date, as versions under `as_of` or categories do. "
                "Give init the hub's file that has one true value for each."
            )
        keys: Keys = {"target": truth.source | {"column": column}}
        if "target" in ids and not truth.has("target"):
            rows = forecasts.cells(*(name for name in ("output_type", "type", "target") if forecasts.has(name)))
            named = rows.filter((pl.nth(0) == "quantile") | (rows.width == 1))["target"].unique().sort()
            targets = named.str.replace(_AHEAD, "")
            if (chosen := self.flags.target or (targets[0] if targets.n_unique() == 1 else "")) not in targets:
                answers = [("the others are left out", {"target": name}) for name in targets.unique().sort()]
                raise OpenQuestionError(f"Which of the forecasts' targets does {truth.path} hold?", answers)
            keys["filter"] = equals("target", *named.filter(targets == chosen))
        return keys


def _quantiles(file: DataFile) -> Keys | str | None:
    if file.has("observed", "model", "forecast_date") and any(re.fullmatch(_LEVEL, name) for name in file.columns):
        return "q{level}"
    is_forecast = file.has("quantile_level") or file.has("output_type") or file.has(_DATE)
    forms = ({"level": level, "value": value} for level, value in _FORMS if is_forecast and file.has(level, value))
    return next(forms, None)
