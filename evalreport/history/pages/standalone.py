"""The files of one evaluation that keeps no history."""

from pathlib import Path

from evalreport.common.errors import RefusedError
from evalreport.history.pages.drawing import DATA_FILES
from evalreport.history.pages.junit import junit
from evalreport.history.pages.summary import summary
from evalreport.report.page import render_page
from evalreport.results.results import Results
from evalreport.results.storage import write_results


def save_alone(results: Results, folder: Path) -> Path:
    if any((place / "history.json").exists() for place in (folder, folder.resolve().parent.parent)):
        raise RefusedError(
            f"{folder} belongs to a report with a history, which saving would spoil. Use another folder."
        )
    page = render_page(results, files=DATA_FILES)
    texts = {"summary.md": summary(results), "junit.xml": junit(results), "index.html": page}
    folder.mkdir(parents=True, exist_ok=True)
    write_results(results, folder)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "index.html"
