"""Puts the page together from saved results. A section that breaks takes nothing else with it."""

import base64
import hashlib
import inspect
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from evalreport.common.errors import PluginError, RefusedError, describe
from evalreport.report.charts import Chart, chart_library
from evalreport.report.environment import TEMPLATES, environment
from evalreport.report.findings.story import analysis_of, story_of
from evalreport.report.formats import Ruler
from evalreport.report.leaderboard import Leaderboard
from evalreport.report.section import SECTIONS
from evalreport.report.view import View, views_of
from evalreport.results.records import Conclusion, Failure, Finding, SectionData
from evalreport.results.results import Results
from evalreport.results.tables import ANALYSIS

MOST_ROWS = 60
# Users' text is escaped, so only a template can write these marks.
_POLICY, _SCRIPTS, _CHART = "<!--policy-->", "<!--scripts-->", '<figure class="chart'
# Compressing the chart library saves a third of the 1.5 MB that a page may have. A smaller page keeps it plain,
# since mail filters distrust a page that unpacks a script.
_PACK_ABOVE = 1_480_000


@dataclass(frozen=True)
class Drawn:
    """A section or an analysis as HTML."""

    name: str
    title: str
    summary: str = ""
    html: str = ""
    findings: Sequence[Finding] = ()
    error: str | None = None
    absent: bool = False
    """Whether the plugin that made its data is missing now."""


@dataclass(frozen=True)
class TaskPage:
    """All that the page shows of one task."""

    view: View
    label: str
    prefix: str
    """Keeps its anchors apart from those of other tasks."""
    leaderboard: Leaderboard
    sections: list[Drawn]

    def anchor(self, section: str) -> str:
        """That of one of its sections, or of its leaderboard if the page lacks that section."""
        return self.prefix + (section if any(one.name == section for one in self.sections) else "leaderboard")


def render_page(
    results: Results,
    *,
    templates: Path | None = None,
    library: str | None = None,
    history: Any = None,
    files: Sequence[str] = (),
) -> str:
    """The report as HTML, with links to the data `files` that will lie beside it.

    It is self-contained unless `library` gives the chart library's relative URL.
    """
    jinja = environment(templates)
    page = jinja.get_template("page.html").render(
        results=results, story=story_of(results), history=history, files=files, parts=_parts(results, templates)
    )
    return with_scripts(page, jinja.get_template("scripts.js").render(), library)


def with_drawing_failures(results: Results, templates: Path | None = None) -> Results:
    """The results with a failure for each section that cannot be drawn, so that the run's status shows it."""
    failures = [
        Failure(what="section", name=drawn.name, dataset=part.view.task.dataset, message=drawn.error)
        for part in _parts(results, templates)
        for drawn in part.sections
        if drawn.error
    ]
    return replace(results, failures=(*results.failures, *failures)) if failures else results


def with_scripts(page: str, script: str, library: str | None = None) -> str:
    """Add the scripts to a page that extends `base.html`, with a policy that lets no others run."""
    # Outside scripts.js, so that the other scripts find it whichever of them a user has replaced.
    first = _our_script("choices.js")
    inline, tags, sources = [script], [], [_hash_of(first)]
    if _POLICY not in page:  # a user's own base.html
        tags.append(f"<script>{first}</script>")
    if _CHART in page and library is not None:
        tags.append(f'<script src="{escape(library)}"></script>')
        sources.append("'self' file:")
    elif _CHART in page and len((page + script + chart_library()).encode()) > _PACK_ABOVE:
        packed = base64.b64encode(zlib.compress(chart_library().encode())).decode()
        tags.append(f'<script type="text/plain" id="packed-charts">{packed}</script>')
        sources.append(_hash_of(chart_library()))
        inline.insert(0, _our_script("unpack.js"))
    elif _CHART in page:
        inline.insert(0, chart_library())
    tags += [f"<script>{text}</script>" for text in inline]
    styles = "'unsafe-inline'" if library is None else "'unsafe-inline' 'self' file:"
    policy = (
        f"default-src 'none'; script-src {' '.join([*sources, *map(_hash_of, inline)])}; style-src {styles}; "
        "img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'"
    )
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<script>{first}</script>'
    return page.replace(_POLICY, head, 1).replace(_SCRIPTS, "\n".join(tags), 1)


def _our_script(name: str) -> str:
    return (TEMPLATES / "scripts" / name).read_text(encoding="utf-8")


def _hash_of(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@lru_cache(maxsize=1)  # a run renders its page twice: with the library inline, and with it shared
def _parts(results: Results, templates: Path | None) -> list[TaskPage]:
    parts: list[TaskPage] = []
    for view in views_of(results):
        prefix = re.sub(r"\W+", "-", view.label.lower()).strip("-") + "-" if len(results.tasks) > 1 else ""
        if any(part.prefix == prefix for part in parts):
            prefix += f"{len(parts) + 1}-"
        analyses = [_draw_analysis(one, view, environment(templates)) for one in view.conclusions]
        sections = [_draw_section(one, view, environment(templates)) for one in view.sections]
        parts.append(TaskPage(view, view.label, prefix, Leaderboard(view), [*analyses, *filter(None, sections)]))
    return parts


def _draw_analysis(conclusion: Conclusion, view: View, jinja: jinja2.Environment) -> Drawn:
    """Its finding, and then its picture. Without its plugin, the rows are shown as a table."""
    frame, analysis, picture = view.results.rows_of(conclusion), analysis_of(conclusion), Markup()
    rows = frame.to_dicts()
    given = {"view": view, "task": view.task, "conclusion": conclusion, "rows": rows, "options": conclusion.options}
    try:
        list(analysis.findings(view, conclusion, rows))  # so that a hook that raises fails the section
        if _has_content(frame):
            template = _template(f"analyses/{conclusion.analysis}.html", analysis, "analyses/default.html", jinja)
            picture = _render(template, given | _as_table(frame), analysis.draw(view, rows, conclusion.options))
        html = Markup(jinja.get_template("analysis.html").render(given, picture=picture))
    except Exception as error:
        return Drawn(conclusion.anchor, conclusion.heading, error=describe(error))
    return Drawn(conclusion.anchor, conclusion.heading, html=html)


def _draw_section(saved: SectionData, view: View, jinja: jinja2.Environment) -> Drawn | None:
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
        template = _template(f"sections/{section.name}.html", section, "charts.html", jinja)
        html = _render(template, {"view": view, "task": view.task, "data": saved.data}, variables)
    except Exception as error:
        return Drawn(saved.name, title, error=describe(error))
    return Drawn(saved.name, title, inspect.cleandoc(section.__doc__ or "").split("\n\n")[0], html, findings)


def _render(template: jinja2.Template, given: Mapping[str, Any], drawn: Mapping[str, Any]) -> Markup:
    charts = [one for one in drawn.values() if isinstance(one, Chart)]
    return Markup(template.render({**given, "charts": charts, **drawn}))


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
