"""Puts the tasks' evaluations together as one Results."""

import hashlib
import json
import math
import platform
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import polars as pl

from evalreport.config.schema import Config
from evalreport.core.task import Task
from evalreport.engine.analysing.concluding import settle
from evalreport.engine.evaluation import Evaluation
from evalreport.metrics.base import Metric
from evalreport.metrics.of_rows import MeasureMetric
from evalreport.metrics.revision import revision
from evalreport.results.records import Definition, Provenance
from evalreport.results.results import Results
from evalreport.results.tables import TABLES

_LIBRARIES = ("evalreport", "numpy", "polars", "sklearn", "scipy", "onnxruntime", "skops", "distributed")


def assemble(evaluations: Sequence[Evaluation], config: Config, started: datetime) -> Results:
    tables: dict[str, Any] = {}
    for name in evaluations[0].tables:
        rows, schema = [row for evaluation in evaluations for row in evaluation.tables[name]], TABLES[name]
        columns = {column: [row[column] for row in rows] for column in schema}
        tables[name] = pl.DataFrame(columns, schema=schema).fill_nan(None) if rows else schema.to_frame()
    attempts = [attempt for evaluation in evaluations for attempt in evaluation.attempts]
    analyses, conclusions = settle(attempts)
    warnings = chain(*(evaluation.warnings for evaluation in evaluations), _unused_keys(config, evaluations))
    return Results(
        name=config.name,
        title=config.title or config.name,
        description=config.description,
        provenance=_provenance(evaluations, config, started),
        tasks=tuple(evaluation.task for evaluation in evaluations),
        definitions=_definitions(evaluations),
        verdicts=tuple(verdict for evaluation in evaluations for verdict in evaluation.verdicts),
        sections=tuple(section for evaluation in evaluations for section in evaluation.sections),
        warnings=tuple(dict.fromkeys(map(config.hide_secrets, warnings))),
        own_tasks=tuple(task for evaluation in evaluations for task in evaluation.own_tasks),
        failures=tuple(
            dict.fromkeys(chain(*(one.failures for one in evaluations), *(one.failures for one in attempts)))
        ),
        analyses=analyses,
        conclusions=tuple(conclusions),
        replicates={key: values for evaluation in evaluations for key, values in evaluation.deviations.items()},
        **tables,
    )


def _definitions(evaluations: Sequence[Evaluation]) -> tuple[Definition, ...]:
    chosen = {(named.name, one.task.kind): named for one in evaluations for named in one.metrics}
    metrics = {key: named.metric for key, named in chosen.items()}
    titles = Counter({named.name: named.title for named in chosen.values()}.values())
    return tuple(
        Definition(
            name=name,
            # Two metrics that would read alike keep their keys.
            display_name=chosen[name, kind].title if titles[chosen[name, kind].title] == 1 else name,
            builtin=metric.name,
            identity=metric.identity,
            revision=revision(metric),
            kind=kind,
            summary=metric.summary(),
            formula=metric.formula,
            signature=_signature(metric, [one.task for one in evaluations if one.task.kind == kind]),
            better=metric.better,
            depends_on_levels=metric.depends_on_levels(),
            measure=metric.of if isinstance(metric, MeasureMetric) else None,
            lowest=metric.bounds[0] if math.isfinite(metric.bounds[0]) else None,
            highest=metric.bounds[1] if math.isfinite(metric.bounds[1]) else None,
            averaging={
                one.task.dataset: averaging
                for one in evaluations
                if one.task.kind == kind and (averaging := metric.averaging(one.task))
            },
        )
        for (name, kind), metric in metrics.items()
    )


def _signature(metric: Metric, tasks: Sequence[Task]) -> str:
    """By dataset, if the datasets differ in it."""
    found = {task.dataset: metric.signature(task) for task in tasks}
    if len(set(found.values())) == 1:
        return found[tasks[0].dataset]
    return "; ".join(f"{signature} on {dataset}" for dataset, signature in found.items())


def _provenance(evaluations: Sequence[Evaluation], config: Config, started: datetime) -> Provenance:
    written = config.written
    loaded = {name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules}
    return Provenance(
        started=started,
        seconds=(datetime.now(UTC) - started).total_seconds(),
        seed=config.seed,
        config=written,
        config_fingerprint=hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16],
        versions={"python": platform.python_version(), **loaded},
        level=config.uncertainty.level if config.uncertainty else None,
        # Reversed, so that a dataset's classifiers, which come first, have the say.
        class_rows={one.task.dataset: one.class_rows for one in reversed(evaluations) if one.class_rows},
        id_sketches={one.task.dataset: one.ids for one in evaluations if one.ids},
        hidden_ids=tuple(
            {one.task.dataset: None for one in evaluations if one.task.id and not config.report.shows(one.task.id)}
        ),
    )


def _unused_keys(config: Config, evaluations: Sequence[Evaluation]) -> Iterator[str]:
    """The keys of `report` that changed nothing. That depends on the data, and on which models worked."""
    options = config.report
    shown = {section.name for one in evaluations for section in one.sections}
    shown.update(failure.name for one in evaluations for failure in one.failures)
    for name in dict.fromkeys(options.sections or ()):
        if name not in shown:
            yield f"`{name}` in `report.sections` is not drawn, since it does not apply to these models and data."
    if options.embeddings and "embeddings" not in shown:
        yield "`report.embeddings` is not used, since the section `embeddings` is not drawn. It needs `features`."
    if options.examples and not any(one.shows_rows for one in evaluations):
        yield "`report.examples` is not used, since none of the sections shows rows."
