"""Draws the site's pages, with the user's templates if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evalreport.history.pages.sparkline import Sparkline, is_watched, overdue_after
from evalreport.history.pages.trends import Trends
from evalreport.history.saved.timeline import Listing, Timeline
from evalreport.report.page import render_page, with_drawing_failures, with_scripts
from evalreport.results.results import Results

DATA_FILES = ("metrics.csv", "results.json")


@dataclass(frozen=True)
class Pages:
    templates: Path | None = None

    def checked(self, results: Results) -> Results:
        return with_drawing_failures(results, self.templates)

    def latest(self, results: Results, timeline: Timeline) -> str:
        return render_page(results, templates=self.templates, history=Trends(results, timeline), files=DATA_FILES)

    def alone(self, results: Results, folder: Path) -> str:
        """For results outside any history, which may have been copied without their other files."""
        files = [name for name in DATA_FILES if (folder / name).is_file()]
        return render_page(results, templates=self.templates, files=files)

    def past(self, results: Results, library: str) -> str:
        return render_page(
            results, templates=self.templates, library=library, history={"is_past": True}, files=DATA_FILES
        )

    def latest_mark(self, run: str) -> str:
        """A saved run's page never changes. It says that it is older unless this style sheet names it."""
        return f'.older[data-run="{quote(run)}"] {{ display: none; }}\n'

    def runs(self, timeline: Timeline) -> str:
        return self._page("site/runs.html", timeline=timeline)

    def site(self, listings: Sequence[Listing]) -> str:
        listings = sorted(listings, key=lambda one: (one.entries[-1].title if one.entries else one.name).casefold())
        return self._page(
            "site/index.html", listings=listings, sparkline=Sparkline.of, overdue=overdue_after, is_watched=is_watched
        )

    def badge(self, listing: Listing) -> str:
        return self._render("site/badge.svg", listing=listing)

    def _page(self, template: str, **variables: Any) -> str:
        return with_scripts(self._render(template, **variables), self._render("site/scripts.js"))

    def _render(self, template: str, **variables: Any) -> str:
        from evalreport.report.environment import environment

        return environment(self.templates).get_template(template).render(variables)
