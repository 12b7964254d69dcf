"""promptfoo writes a result for each test, provider and prompt: as a row in JSON, or as some columns in CSV."""

import csv
import re
from collections.abc import Sequence

from evalreport import DataFile, RefusedError
from evalreport.guessing.tools import Keys
from evalreport.kinds.grades.tools import Harness, slices_among

_HEADING = re.compile(r"\[[^\]]+\] \S.*", re.DOTALL)
_LONGEST_NAME, _LONGEST_HEADER = 60, 100_000


class Promptfoo(Harness):
    name = "promptfoo"

    def wrote(self, file: DataFile) -> bool:
        if _is_document(file) or file.has("testIdx", "promptIdx", "success"):
            return True
        headed = [name for name in file.columns if _HEADING.fullmatch(name) and name not in file.table.repeated]
        return bool(headed) and (
            file.has("Status", "Grader Reason")
            or file.cells(headed[0]).to_series().str.contains(r"^\[(PASS|FAIL|ERROR)\]").any()
        )

    def draft(self, files: Sequence[DataFile]) -> Keys:
        files = self.logs(files)
        files = [file.reading(rows="results.results") if _is_document(file) else file for file in files]
        drafts = [_of_rows(file) if file.has("testIdx") else _of_columns(file) for file in files]
        first, dataset, _ = drafts[0]
        self.notes.append("A test that ended in an error has not passed, as in promptfoo.")
        same = ["testCase.vars"] if first.has("testCase.vars") else []
        return self.paired({file: models for file, _, models in drafts}, dataset, same)


def _is_document(file: DataFile) -> bool:
    return bool(re.match(r'\{\s*"evalId":', file.text()))


def _of_rows(file: DataFile) -> tuple[DataFile, Keys, Keys]:
    """`promptIdx` tells the models apart, and their labels name them where they can."""
    names = [name for name in ("provider.label", "provider.id", "prompt.label") if file.has(name)]
    labels = file.cells("promptIdx", *names).unique()
    able = [name for name in names if labels[name].str.len_chars().is_between(1, _LONGEST_NAME).fill_null(False).all()]
    by = [name for name in able if labels[name].n_unique() > 1]
    by = [name for name in by if name != "provider.id" or "provider.label" not in by]
    by = by if by and labels.n_unique(by) == len(labels) else [*by[:1], "promptIdx"]
    measures = {"passed": "success", "score": "score", "latency_ms": "latencyMs", "cost": "cost"}
    given = file.cells(*(column for column in measures.values() if file.has(column)))
    measures = {name: column for name, column in measures.items() if column in given and not given[column].has_nulls()}
    if "cost" in measures and not given["cost"].cast(float).sum():
        del measures["cost"]
    dataset: Keys = {"id": "testIdx"}
    if file.has("testCase.vars"):
        paths = [
            path
            for path in file.table.paths("testCase")
            if re.fullmatch(r"testCase\.(vars|metadata)\.[^._][^.]*", path)
        ]
        tests = file.cells("testIdx", "testCase.vars").unique("testIdx")
        dataset["group"] = "testCase.vars" if 1 < tests["testCase.vars"].n_unique() < len(tests) else None
        dataset["slices"] = slices_among(file, paths, "testCase.vars")
    if len(labels) * file.cells("testIdx").n_unique() > len(given):
        dataset["missing"] = "drop"
    return file, dataset, {"llm": {"by": by if len(labels) > 1 else None, "measures": measures}}


def _of_columns(file: DataFile) -> tuple[DataFile, Keys, Keys]:
    """Each reply is headed by its provider and prompt. Its verdict starts the cell, or follows it as Status."""
    header, line = _written_header(file) if file.table.repeated else (file.columns, 0)
    starts = [at for at, name in enumerate(header) if _HEADING.fullmatch(name)]
    names, models = list(header), {}
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(header)], strict=True), 1):
        if file.table.repeated:
            names[start:end] = [f"{name} {number}" for name in ("Reply", *header[start + 1 : end])]
        own = dict(zip(header[start:end], names[start:end], strict=True))
        name = " ".join(header[start].split())[:_LONGEST_NAME]
        measures = {"passed": own.get("Status", names[start]), "score": own.get("Score")}
        models[f"{name} {number}" if name in models else name] = {"measures": measures}
    if names != header:
        file = file.reading(header=names, skip_lines=line)
    variables = [name for name in header[: starts[0]] if name and not file.cells(name).to_series().has_nulls()]
    return file, {"id": variables, "slices": slices_among(file, variables) if variables[1:] else []}, models


def _written_header(file: DataFile) -> tuple[list[str], int]:
    """With the names that repeat, and the line on which it ends."""
    for separator in ",;\t":
        rows = csv.reader(file.text(_LONGEST_HEADER).splitlines(keepends=True), delimiter=separator)
        if header := next((row for row in rows if "Status" in row), None):
            return header, rows.line_num
    raise RefusedError(f"{file.path} repeats its columns' names, and is not CSV. Give init promptfoo's own file.")
