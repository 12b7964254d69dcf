"""Turns the saved data of each section and analysis into HTML. One that breaks takes nothing else with it."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from evalreport.common.errors import PluginError, RefusedError, describe
from evalreport.report.charts.chart import Chart
from evalreport.report.findings.story import analysis_of
from evalreport.report.formats import Ruler
from evalreport.report.section import SECTIONS
from evalreport.report.view import View
from evalreport.results.finding import Finding
from evalreport.results.records import Conclusion, SectionData
from evalreport.results.tables import ANALYSIS

MOST_ROWS = 60


@dataclass(frozen=True)
class Drawn:
    name: str
    title: str
    summary: str = ""
    html: str = ""
    findings: Sequence[Finding] = ()
    error: str | None = None
    absent: bool = False
    """Whether the plugin that made its data is missing now."""


def draw_sections(view: View, jinja: jinja2.Environment) -> list[Drawn]:
    analyses = [_draw_analysis(one, view, jinja) for one in view.conclusions]
    return [*analyses, *(drawn for one in view.sections if (drawn := _draw(one, view, jinja)))]


def _draw_analysis(conclusion: Conclusion, view: View, jinja: jinja2.Environment) -> Drawn:
    """Its finding, and then its picture. Without its plugin, the rows are shown as a table."""
    anchor, title = conclusion.anchor, conclusion.heading
    frame = view.results.rows_of(conclusion)
    rows = frame.to_dicts()
    given = {"view": view, "task": view.task, "conclusion": conclusion, "rows": rows, "options": conclusion.options}
    analysis, picture = analysis_of(conclusion), ""
    try:
        list(analysis.findings(view, conclusion, rows))  # so that a hook that raises fails the section
        if _has_content(frame):
            variables = analysis.draw(view, rows, conclusion.options)
            template = _template(f"analyses/{conclusion.analysis}.html", analysis, "analyses/default.html", jinja)
            picture = template.render({**given, **_as_table(frame), "charts": _charts(variables), **variables})
        html = jinja.get_template("analysis.html").render(given, picture=Markup(picture))
    except Exception as error:
        return Drawn(anchor, title, error=describe(error))
    return Drawn(anchor, title, html=Markup(html))


def _draw(saved: SectionData, view: View, jinja: jinja2.Environment) -> Drawn | None:
    title = saved.name.replace("_", " ").capitalize()
    try:
        section = SECTIONS.get(saved.name)
    except (RefusedError, PluginError):
        return Drawn(saved.name, title, absent=True)
    title = section.title or title
    try:
        findings = [one for one in section().findings(view, saved.data) if not one.section]
        if (variables := section().draw(view, saved.data)) is None:
            return None
        given = {"view": view, "task": view.task, "data": saved.data, "charts": _charts(variables)}
        html = _template(f"sections/{section.name}.html", section, "charts.html", jinja).render({**given, **variables})
    except Exception as error:
        return Drawn(saved.name, title, error=describe(error))
    return Drawn(saved.name, title, inspect.cleandoc(section.__doc__ or "").split("\n\n")[0], Markup(html), findings)


def _charts(variables: Mapping[str, Any]) -> list[Chart]:
    return [one for one in variables.values() if isinstance(one, Chart)]


def _template(name: str, plugin: type, default: str, jinja: jinja2.Environment) -> jinja2.Template:
    """From the templates' folders, else from beside a plugin's file, else the default."""
    try:
        return jinja.get_template(name)
    except jinja2.TemplateNotFound:
        source = getattr(inspect.getmodule(plugin), "__file__", None)  # a notebook has none
    if source and (beside := Path(source).with_name(Path(name).name)).is_file():
        return jinja.from_string(beside.read_text(encoding="utf-8"))
    return jinja.get_template(default)


def _has_content(rows: pl.DataFrame) -> bool:
    """Whether there is more to show than why nothing was judged."""
    own = (column for column in rows if column.name not in ANALYSIS)
    return bool(rows["judged"].any()) or any(column.null_count() < len(rows) for column in own)


def _as_table(rows: pl.DataFrame) -> dict[str, Any]:
    """The variables of `analyses/default.html`. A field named `value` is also drawn, between `low` and `high`."""
    names = ["model", *(name for name in rows.columns if name not in ANALYSIS), "note"]
    fields = [name for name in names if rows[name].null_count() < len(rows)]
    texts = [name for name in fields if not rows[name].dtype.is_numeric()]
    shown = rows.sort("flagged", descending=True, maintain_order=True).head(MOST_ROWS).to_dicts()
    drawn = "value" in fields and not {"value", "low", "high"} & set(texts)
    return {"fields": fields, "texts": texts, "shown": shown, "ruler": Ruler.across(shown) if drawn else None}
