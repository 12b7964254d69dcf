"""Prophet's `cross_validation` writes a row for each cutoff and date."""

from collections.abc import Sequence

from evalreport import DataFile, RefusedError
from evalreport.guessing.tools import Keys, Tool


class Prophet(Tool):
    name = "Prophet"

    def recognises(self, file: DataFile) -> bool:
        return file.has("ds", "yhat") and (file.has("yhat_lower") or file.has("cutoff"))

    def draft(self, files: Sequence[DataFile]) -> Keys:
        if fitted := [file.path for file in files if self.recognises(file) and not file.has("y")]:
            raise RefusedError(
                f"{fitted[0]} comes from Prophet's `predict`, so it has no truth, and does not say which dates the "
                "model was fitted on. Give init the table that `cross_validation` returns."
            )
        self.require(files)
        first, model = files[0], dict[str, object](prediction="yhat")
        series = [name for name in ("unique_id", "series", "id") if first.has(name)][:1]
        dataset: Keys = {"task": "regression", "target": "y", "id": [*series, "ds"], "series": series}
        if first.has("cutoff"):
            dataset |= {"id": [*series, "cutoff", "ds"], "horizon": {"from": "cutoff", "to": "ds"}}
            dataset["group"] = None if series else "cutoff"
        else:
            self.notes.append("Every row is evaluated. Leave out the dates that the model was fitted on with `filter`.")
        if all(file.has("yhat_lower", "yhat_upper") for file in files):
            model["quantiles"] = {"0.1": "yhat_lower", "0.9": "yhat_upper"}
            self.notes.append(
                "The range is taken to hold 80%, as by default. If you set `interval_width`, change the levels "
                "under `quantiles`."
            )
        return self.paired({file: {"prophet": model} for file in files}, dataset, ["y"])
