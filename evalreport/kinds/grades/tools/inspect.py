"""Inspect writes a log for each task and model, with a sample for each id and epoch."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from evalreport import DataFile, RefusedError
from evalreport.data.tables.cells.nested import parse_json
from evalreport.data.tables.formats.inspect_log import InspectLog
from evalreport.guessing.tools import Keys
from evalreport.kinds.grades.tools import Harness, grades_in, mean_of, side_by_side, slices_among


class Inspect(Harness):
    name = "Inspect"

    def wrote(self, file: DataFile) -> bool:
        return _is_archive(file) or bool(re.match(r'\{\s*"version":\s*\d,\s*"status":\s*"\w+",\s*"eval":', file.text()))

    def draft(self, files: Sequence[DataFile]) -> Keys:
        files = self.logs(files)
        tasks: dict[str, dict[DataFile, Any]] = defaultdict(dict)
        for file in (one if _is_archive(one) else one.reading(rows="samples") for one in files):
            if not file.table.find("scores") or not file.table.paths("scores"):
                raise RefusedError(f"{file.path} has no scored samples. `inspect score` adds the scores to a log.")
            header = InspectLog(file.file, file.options).header if _is_archive(file) else parse_json(file.text(-1))
            if header.get("status") != "success":
                self.notes.append(f"{file.path} is the log of a run that did not finish, so it may lack samples.")
            tasks[header["eval"].get("task", "")][file] = header["eval"]
        return side_by_side({task: self._of_task(logs) for task, logs in tasks.items()})

    def _of_task(self, logs: dict[DataFile, Any]) -> Keys:
        first, names = next(iter(logs)), [about.get("model", "model") for about in logs.values()]
        names = names if len(set(names)) == len(names) else [f"{name} {at}" for at, name in enumerate(names, 1)]
        dataset: Keys = {"id": "id"}
        models, metrics = {}, list[Keys]()
        for file, name in zip(logs, names, strict=True):
            values = {
                found[1] + (found[2] or ""): path
                for path in file.table.paths("scores")
                if (found := re.fullmatch(r"scores\.(.+?)\.value(\..+)?", path))
            }
            grades = {measure: one for measure, path in values.items() if (one := grades_in(file, path)) is not None}
            if not grades:
                raise RefusedError(f"{file.path}: its scores are neither numbers nor grades such as C and I.")
            models[file] = {name: {"measures": {measure: values[measure] for measure in grades}}}
            for measure in (measure for measure, one in grades.items() if one.is_between(0, 1).all()):
                metrics += self._reduced(
                    measure, logs[file].get("config", {}), len(logs) == 1 and grades[measure].is_in([0.0, 1.0]).all()
                )
            ids = file.cells("id")["id"]
            if any(len(one) < len(ids) for one in grades.values()):
                dataset["missing"] = "drop"
                self.notes.append("Samples that ended in an error have no score, and are left out, as in Inspect.")
            if len(logs) > 1 and ids.is_duplicated().any():
                dataset |= {"id": ["id", "epoch"], "group": "id"}
        dataset["slices"] = slices_among(first, first.table.paths("metadata") if first.has("metadata") else (), "id")
        return self.paired(models, dataset, ["target"]) | {
            "metrics": [one for at, one in enumerate(metrics) if one not in metrics[:at]]
        }

    def _reduced(self, measure: str, config: Keys, counts_passes: bool) -> list[Keys]:
        """Of passes and fails, the best of k epochs is pass@k."""
        metrics, epochs = [], config.get("epochs") or 1
        for reducer in (epochs > 1 and config.get("epochs_reducer")) or ["mean"]:
            if counts_passes and (found := re.fullmatch(r"max|pass_at_(\d+)", reducer)):
                metrics.append({f"pass@{found[1] or epochs}": {"of": measure, "as": f"{reducer}_{measure}"}})
                continue
            metrics.append(mean_of(measure))
            if reducer != "mean":
                self.notes.append(
                    f"Inspect reduced each sample's epochs by '{reducer}', and this report takes their mean."
                )
        return metrics


def _is_archive(file: DataFile) -> bool:
    return file.file.path.suffix.lower() in InspectLog.endings
