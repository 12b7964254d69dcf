"""Drafts the config for one or more tables that no known tool wrote."""

import re
from collections.abc import Sequence

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.guessing.fields import Field
from evalreport.guessing.files import DataFile, name_apart
from evalreport.guessing.tools import Keys, Tool, models_of
from evalreport.starter.roles import HELD_OUT, TRAINING, Roles
from evalreport.starter.sample import fields_of, with_header_settled


class AnyTable(Tool):
    def draft(self, files: Sequence[DataFile]) -> Keys:
        stated = [*filter(None, [self.flags.target, *self.flags.prediction])]
        files = [with_header_settled(file.reading(*stated) if stated else file) for file in files]
        tables = {file: fields_of(file) for file in files}
        self.notes += [warning for file in tables for warning in file.table.warnings]
        for file, (first, *_) in tables.items():
            if file.table.estimated_rows() > 2 * len(first.values) >= 2000:
                self.notes.append(f"Only the first {len(first.values):,} rows of {file.path} were looked at.")
        held_out = [file for file in tables if re.match(HELD_OUT, file.name)]
        training = [file.path for file in tables if re.match(TRAINING, file.name)]
        if files[1:] and held_out and len(held_out) + len(training) == len(files):
            roles = Roles(self, held_out[0], tables[held_out[0]])
            split = {"split": {"train": training[0]}} if training and self.flags.fit else {}
            self.notes += [f"{path} holds training rows, which are not evaluated." for path in training]
            datasets = {file.name: file.source | roles.dataset | split for file in held_out}
            return {"datasets": datasets, "models": roles.models, "metrics": roles.reading.metrics}
        if files[1:] and len(truths := self._truth_files(tables)) == 1:
            return self._with_truth_apart(truths[0], tables.pop(truths[0]), tables)
        each = {file: Roles(self, file, fields) for file, fields in tables.items()}
        roles = next(iter(each.values()))
        same = [one.name for one in roles.reading.truth.fields] if roles.reading.truth else []
        return roles.finished(self.paired({file: one.models for file, one in each.items()}, roles.dataset, same))

    def _truth_files(self, tables: dict[DataFile, list[Field]]) -> list[DataFile]:
        """Those that name a truth, or if none does, those that name no predictions."""
        target = self.flags.target
        named = [file for file, own in tables.items() if any(one.name == target if target else one.rank for one in own)]
        bare = [file for file, own in tables.items() if not any(one.is_output for one in own)]
        return named or bare

    def _with_truth_apart(self, truth: DataFile, known: list[Field], tables: dict[DataFile, list[Field]]) -> Keys:
        """Each model's file is read as if it had the columns of the truth's too."""
        name_apart(list(tables))
        models = {}
        for file, fields in tables.items():
            own, rows = {one.name: one.values for one in fields}, pl.int_range(len(known[0].values), eager=True)
            if key := next((one for one in known if one.is_unique and one.name in own), None):
                rows = own[key.name].cast(pl.String).replace_strict(key.values.cast(pl.String), rows, default=None)
            elif len(rows) != len(fields[0].values):
                raise RefusedError(f"{truth.path} and {file.path} have other rows, and no id that pairs them.")
            roles = Roles(self, file, [*fields, *(one.at(rows) for one in known if one.name not in own)], key)
            models[file] = roles.models
        if rows.has_nulls() and len(tables) == 1:  # a log, some of whose labels are still to come
            pending = {"target": truth.source | {"column": roles.dataset["target"]}, "missing": "pending"}
            return roles.finished({"datasets": {"": file.source | roles.dataset | pending}, "models": roles.models})
        columns = {"time": roles.time, "group": roles.group}
        lacking = {name: None for name, one in columns.items() if one and not truth.has(one.name)}
        dataset = truth.source | roles.dataset | lacking
        return roles.finished({"datasets": {"": dataset}, "models": models_of(models, truth)})
