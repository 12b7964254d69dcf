"""Everything that is settled before a row is read: the config, its metrics, sections and columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalreport.common.errors import Problems, RefusedError
from evalreport.config import Config
from evalreport.data.columns.sources import ExtraReads
from evalreport.engine.analysing.agenda import Agenda
from evalreport.engine.export import export_path
from evalreport.engine.thresholds import goals_of
from evalreport.feeds.checks import check
from evalreport.gates.selection import check_gates
from evalreport.metrics.selection import Choice
from evalreport.report.section import Section, choose_sections


class Plan:
    """Making one refuses every mistake at once, those that are already among the `problems` included."""

    def __init__(self, config: Config, problems: Problems, frames: Mapping[str, Any]) -> None:
        self.config, is_whole = config, not problems.found
        self.choice = choice = Choice(config, problems)
        self.agenda = Agenda(config, choice.listed, problems)
        sections: list[Section] = []
        with problems.gather():
            sections = choose_sections(config)
        with problems.gather():
            self.templates = templates_folder(config)
        extra = ExtraReads(
            choice.columns(),
            any(one.uses_examples for one in sections),
            any(one.uses_features for one in sections),
            choice.measures_distances(),
            choice.lists_for,
            choice.partial_measures(),
        )
        with problems.gather():
            checked = check(config, extra, frames)
            self.layouts = self.agenda.supplied(checked.layouts)
            if is_whole and checked.kinds is not None:
                choice.check_kinds(checked.kinds)
        with problems.gather():
            check_gates(config, choice.identify)
        with problems.gather():
            self.goals = goals_of(config, choice.listed)
        with problems.gather():
            export_path(config)
        problems.refuse_if_any()


def templates_folder(config: Config) -> Path | None:
    if config.report.templates is None:
        return None
    folder = config.resolve(config.report.templates)
    if not folder.is_dir():
        raise RefusedError(f"{config.where('report', 'templates')}: there is no folder '{config.report.templates}'.")
    return folder
