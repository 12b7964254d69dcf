"""Turns each section's saved data into HTML. A section that breaks takes nothing else with it."""

import inspect
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from evalreport.errors import PluginError, RefusedError, describe
from evalreport.report.charts.chart import Chart
from evalreport.report.section import SECTIONS, Section
from evalreport.report.view import View
from evalreport.results.records import SectionData


@dataclass(frozen=True)
class Drawn:
    name: str
    title: str
    summary: str = ""
    html: str = ""
    error: str | None = None
    absent: bool = False
    """Whether the plugin that made its data is missing now."""


def draw_sections(view: View, jinja: jinja2.Environment) -> list[Drawn]:
    own = (view.task.dataset, view.task.kind)
    saved = [one for one in view.results.sections if (one.dataset, one.kind) == own]
    return [drawn for one in saved if (drawn := _draw(one, view, jinja))]


def _draw(saved: SectionData, view: View, jinja: jinja2.Environment) -> Drawn | None:
    title = saved.name.replace("_", " ").capitalize()
    try:
        section = SECTIONS.get(saved.name)
    except (RefusedError, PluginError):
        return Drawn(saved.name, title, absent=True)
    title = section.title or title
    try:
        if (variables := section().draw(view, saved.data)) is None:
            return None
        charts = [one for one in variables.values() if isinstance(one, Chart)]
        given = {"view": view, "task": view.task, "data": saved.data, "charts": charts}
        html = _template(section, jinja).render({**given, **variables})
    except Exception as error:
        return Drawn(saved.name, title, error=describe(error))
    return Drawn(saved.name, title, inspect.cleandoc(section.__doc__ or "").split("\n\n")[0], Markup(html))


def _template(section: type[Section], jinja: jinja2.Environment) -> jinja2.Template:
    """From the templates' folders, else from beside a plugin's file, else one that shows its charts."""
    try:
        return jinja.get_template(f"sections/{section.name}.html")
    except jinja2.TemplateNotFound:
        source = getattr(inspect.getmodule(section), "__file__", None)  # a notebook has none
    if source and (beside := Path(source).with_name(f"{section.name}.html")).is_file():
        return jinja.from_string(beside.read_text(encoding="utf-8"))
    return jinja.get_template("charts.html")
