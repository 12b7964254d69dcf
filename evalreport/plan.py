"""Everything that is settled before a row is read: the config, its plugins, metrics, sections and columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalreport.analyses.slice_flags import SliceFlags
from evalreport.common.errors import Problems, RefusedError
from evalreport.config import Config
from evalreport.config.loading import imported_plugins
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.sources import ExtraReads
from evalreport.engine.analysing.agenda import Agenda
from evalreport.engine.export import export_path
from evalreport.engine.thresholds.goals import Goal, goals_of
from evalreport.feeds.checks import check
from evalreport.gates.selection import check_gates
from evalreport.metrics.selection import Choice
from evalreport.report.section import Section, choose_sections


@dataclass(frozen=True)
class Plan:
    config: Config
    layouts: list[Layout]
    choice: Choice
    templates: Path | None
    agenda: Agenda
    goals: Mapping[str, Goal]


@contextmanager
def planned(config: Config, found: Sequence[str], frames: Mapping[str, Any]) -> Iterator[Plan]:
    """Refuses every mistake at once, those already `found` included. The config's plugins last as long as this."""
    problems = Problems(found)
    with imported_plugins(config, problems):
        choice = Choice(config, problems)
        agenda = Agenda(config, choice.listed, problems, SliceFlags())
        sections: list[Section] = []
        templates = None
        with problems.gather():
            sections = choose_sections(config)
        with problems.gather():
            templates = templates_folder(config)
        uses_examples, uses_features = (
            any(getattr(one, use) for one in sections) for use in ("uses_examples", "uses_features")
        )
        extra = ExtraReads(
            choice.columns(),
            uses_examples,
            uses_features,
            choice.measures_distances(),
            choice.lists_for,
            choice.partial_measures(),
        )
        with problems.gather():
            checked = check(config, extra, frames)
            layouts = agenda.supplied(checked.layouts)
            checked.layouts.clear()  # a table can hold its rows, which must go when its turn is over
            if not found and checked.kinds is not None:
                choice.check_kinds(checked.kinds)
        with problems.gather():
            check_gates(config, choice.identify)
        with problems.gather():
            goals = goals_of(config, choice.listed)
        with problems.gather():
            export_path(config)
        problems.refuse_if_any()
        yield Plan(config, layouts, choice, templates, agenda, goals)


def templates_folder(config: Config) -> Path | None:
    if config.report.templates is None:
        return None
    folder = config.resolve(config.report.templates)
    if not folder.is_dir():
        raise RefusedError(f"{config.where('report', 'templates')}: there is no folder '{config.report.templates}'.")
    return folder
