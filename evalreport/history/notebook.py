"""The results as a program or a notebook gets them, able to draw and to save themselves."""

from dataclasses import fields
from html import escape
from pathlib import Path

from evalreport.common.errors import RefusedError
from evalreport.history.index import INDEX
from evalreport.history.site import DATA_FILES
from evalreport.history.summaries import summaries
from evalreport.report.page import render_page
from evalreport.results import results, storage


class Results(results.Results):
    """Tidy tables, and all else that a page is drawn from."""

    @classmethod
    def of(cls, plain: results.Results) -> "Results":
        return cls(**{field.name: getattr(plain, field.name) for field in fields(plain)})

    def save(self, folder: str | Path) -> Path:
        """Write the page and the files of this evaluation, with no history, and return the page's path."""
        folder = Path(folder)
        if any((place / INDEX).exists() for place in (folder, folder.resolve().parent.parent)):
            raise RefusedError(f"{folder} belongs to a report with a history, which saving would spoil. Use another.")
        texts = summaries(self) | {"index.html": render_page(self, files=DATA_FILES)}
        folder.mkdir(parents=True, exist_ok=True)
        storage.write_results(self, folder)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        return folder / "index.html"

    def _repr_html_(self) -> str:
        """The report for a notebook, in a frame that keeps its styles and scripts from the notebook's."""
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{escape(render_page(self))}"></iframe>'
        )


def read_results(folder: Path | str) -> Results:
    """Open a saved run, given its results.json or the folder that holds it."""
    return Results.of(storage.read_results(folder))
