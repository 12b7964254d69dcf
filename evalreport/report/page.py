"""Puts the page together."""

import base64
import hashlib
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalreport.report.charts.library import chart_library
from evalreport.report.findings.story import story_of
from evalreport.report.leaderboard import Leaderboard
from evalreport.report.view import View, views_of
from evalreport.results.records import Failure
from evalreport.results.results import Results

if TYPE_CHECKING:
    from evalreport.report.drawing import Drawn

# Users' text is escaped, so only a template can write these marks.
_POLICY, _SCRIPTS, _CHART = "<!--policy-->", "<!--scripts-->", '<figure class="chart'
# Compressing the chart library saves a third of the 1.5 MB that a page may have. A smaller page keeps it plain,
# since mail filters distrust a page that unpacks a script.
_PACK_ABOVE = 1_480_000


@dataclass(frozen=True)
class TaskPage:
    """All that the page shows of one task."""

    view: View
    label: str
    prefix: str
    """Keeps its anchors apart from those of other tasks."""
    leaderboard: Leaderboard
    sections: "list[Drawn]"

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
    """The report as HTML. It is self-contained unless `library` gives the chart library's relative URL.

    It links to the data `files` that will lie beside it.
    """
    from evalreport.report.environment import environment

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


def with_scripts(page: str, script: str = "", library: str | None = None) -> str:
    """Add the scripts to a page that extends `base.html`, with a policy that lets no others run."""
    # Outside scripts.js, so that the other scripts find it whichever of them a user has replaced.
    first = _our_script("choices.js")
    inline, tags, sources = [script], [], [_hash_of(first)]
    if _CHART in page and library is None and len((page + script + chart_library()).encode()) > _PACK_ABOVE:
        packed = base64.b64encode(zlib.compress(chart_library().encode())).decode()
        tags.append(f'<script type="text/plain" id="packed-charts">{packed}</script>')
        sources.append(_hash_of(chart_library()))
        inline.insert(0, _our_script("unpack.js"))
    elif _CHART in page and library is None:
        inline.insert(0, chart_library())
    elif _CHART in page and library is not None:
        tags.append(f'<script src="{escape(library)}"></script>')
        sources.append("'self' file:")
    for text in inline:
        tags.append(f"<script>{text}</script>")
        sources.append(_hash_of(text))
    styles = "'unsafe-inline'" if library is None else "'unsafe-inline' 'self' file:"
    policy = (
        f"default-src 'none'; script-src {' '.join(sources)}; style-src {styles}; "
        "img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'"
    )
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<script>{first}</script>'
    if _POLICY not in page:  # a user's own base.html
        tags.insert(0, f"<script>{first}</script>")
    page = page.replace(_POLICY, head, 1)
    return page.replace(_SCRIPTS, "\n".join(tags), 1)


def _our_script(name: str) -> str:
    from evalreport.report.environment import TEMPLATES

    return (TEMPLATES / "scripts" / name).read_text(encoding="utf-8")


def _hash_of(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@lru_cache(maxsize=1)  # a run renders its page twice: with the library inline, and with it shared
def _parts(results: Results, templates: Path | None) -> list[TaskPage]:
    from evalreport.report.drawing import draw_sections
    from evalreport.report.environment import environment

    parts: list[TaskPage] = []
    for view in views_of(results):
        label = view.label
        prefix = re.sub(r"\W+", "-", label.lower()).strip("-") + "-" if len(results.tasks) > 1 else ""
        if any(part.prefix == prefix for part in parts):
            prefix += f"{len(parts) + 1}-"
        parts.append(TaskPage(view, label, prefix, Leaderboard.of(view), draw_sections(view, environment(templates))))
    return parts
