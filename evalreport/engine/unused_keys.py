"""Finds the keys outside datasets and models that changed nothing in this run."""

from collections.abc import Iterator, Sequence

from evalreport.config.schema import Config
from evalreport.engine.evaluation import Evaluation


def idle_warnings(config: Config, evaluations: Sequence[Evaluation]) -> Iterator[str]:
    for key, reason in [*_uncertainty(config, evaluations), *_report(config, evaluations)]:
        yield f"{key} has no effect, since {reason}. Remove it."
    evaluated = {one.task.dataset for one in evaluations}
    for name in config.datasets:
        if name not in evaluated:
            yield f"The dataset '{name}' has no effect, since no model lists it under `datasets`."


def _uncertainty(config: Config, evaluations: Sequence[Evaluation]) -> Iterator[tuple[str, str]]:
    if (options := config.uncertainty) is None:
        return
    if options.reference and all(len(one.task.models) < 2 for one in evaluations):
        yield "`uncertainty.reference`", "there is no other model to compare with it"
    if "false_alarms" in options.given and not any(gate.max_drop is not None or gate.analysis for gate in config.gates):
        yield "`uncertainty.false_alarms`", "no gate has `max_drop` or `analysis`"


def _report(config: Config, evaluations: Sequence[Evaluation]) -> Iterator[tuple[str, str]]:
    options = config.report
    shown = {section.name for one in evaluations for section in one.sections}
    shown.update(failure.name for one in evaluations for failure in one.failures)
    for name in dict.fromkeys(options.sections or ()):
        if name not in shown:
            yield f"`{name}` in `report.sections`", "that section does not apply to these models and data"
    if options.embeddings and "embeddings" not in shown:
        yield "`report.embeddings`", "the section `embeddings` is not drawn: it shows rows by their `features`"
    if options.examples and not any(one.shows_rows for one in evaluations):
        yield "`report.examples`", "none of the sections shows rows"
