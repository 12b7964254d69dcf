"""lm-evaluation-harness writes a file of samples for each task and model, with a row for each document and filter."""

import json
from collections import defaultdict
from collections.abc import Sequence

from evalreport import RefusedError, listed
from evalreport.guessing.files import DataFile, name_apart, stem_of
from evalreport.guessing.tools import Keys, equals
from evalreport.kinds.grades.tools import Harness, grades_in, mean_of, side_by_side, slices_among

_NO_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
_OF_TEXTS = ("bleu", "chrf")
"""Their cells hold the reference and the reply."""


class LmEval(Harness):
    name = "lm-evaluation-harness"

    def wrote(self, file: DataFile) -> bool:
        return file.has("doc_id", "filtered_resps")

    def draft(self, files: Sequence[DataFile]) -> Keys:
        files = self.logs(files)
        tasks = defaultdict(list)
        for file in files:
            stem = stem_of(file.path)
            tasks[stem.removeprefix("samples_") if stem.startswith("samples_") else ""].append(file)
        return side_by_side({task: self._of_task(own) for task, own in tasks.items()})

    def _of_task(self, files: Sequence[DataFile]) -> Keys:
        name_apart(files)
        first = files[0]
        metrics = [name for name in first.columns if name not in _NO_METRICS and not name.endswith("_hash")]
        if first.has("metrics"):
            metrics = list(
                dict.fromkeys(
                    name
                    for cell in first.cells("metrics")["metrics"].unique(maintain_order=True)
                    for name in json.loads(cell)
                )
            )
        # A perplexity is no mean of its cells, which are log-likelihoods.
        measures = {name: name for name in metrics if "perplexity" not in name and grades_in(first, name) is not None}
        of_texts = [name for name in _OF_TEXTS if name in metrics and not measures and first.has(f"{name}.1")]
        if not (measures or of_texts):
            raise RefusedError(f"{first.path}: none of its metrics is a mean over the documents: {listed(metrics)}.")
        if others := [name for name in metrics if name not in (*measures, *of_texts)]:
            self.notes.append(f"Left out, since they are no means over the documents: {listed(others)}.")
        filters = first.cells("filter")["filter"].unique(maintain_order=True).to_list() if first.has("filter") else []
        dataset: Keys = {"id": ["doc_id", "filter"] if filters[1:] else "doc_id"}
        if not filters and first.cells("doc_id").is_duplicated().any():
            raise RefusedError(
                f"{first.path} repeats its documents without naming their filters. Write it again with a newer harness."
            )
        paths = first.table.paths("doc") if first.has("doc") else []
        dataset["slices"] = slices_among(first, (one for one in paths if one not in _answers(paths)), "doc_id")
        model: Keys = {"measures": measures}
        if of_texts:
            dataset, model = (
                dataset | {"task": "text", "target": f"{of_texts[0]}.0"},
                {"prediction": f"{of_texts[0]}.1"},
            )
        same = [name for name in ("doc_hash", "target") if first.has(name)][:1]
        config = self.paired({file: {file.name if files[1:] else "model": model} for file in files}, dataset, same)
        if filters[1:]:
            config["datasets"] = {one: config["datasets"][""] | {"filter": equals("filter", one)} for one in filters}
            self.notes.append("The harness grades each document once for each filter, so each filter is a dataset.")
        return config | {"metrics": [*map(mean_of, measures), *of_texts]}


def _answers(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if any(word in path.lower() for word in ("answer", "label", "gold", "target"))]
