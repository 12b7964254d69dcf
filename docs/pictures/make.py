"""Takes the manual's pictures, by running each guide's commands and opening a page in Chromium.

Run `python docs/pictures/make.py` with the `dev` extra installed. Name some guides to take only theirs.
"""

import io
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from evalreport.cli import main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WIDTH, SCALE, MARGIN, COLOURS = 1280, 1.25, 8, 96
# For each guide: the report, the part of its page, and the element within it after which the picture ends.
PICTURES = {
    "compare-two-models": ("reports/compare", "#slices", "tbody tr:visible >> nth=3"),
    "review-a-model": ("reports/model_review", "#analysis-fairness", "tbody tr:visible >> nth=3"),
    "compare-prompts": ("reports/prompts", "#tradeoffs", "figure:visible >> nth=0"),
    "score-generated-text": ("reports/transcripts", "#changes", ".cases li:visible >> nth=2"),
    "trust-a-judge": ("reports/judge", "#judge", ".beside:visible >> nth=0"),
    "compare-retrievers": ("reports/retrievers", "#queries", "article:visible >> nth=0"),
    "judge-a-forecast": ("reports/demand", "#quantiles", "figure >> nth=1"),
    "judge-a-tagger": ("reports/entities", "#span_mistakes", "tbody tr:visible >> nth=1"),
    "judge-a-detector": ("reports/street", "#box_curves", "figure >> nth=0"),
    "watch-a-live-model": ("reports/monitoring", "#live-analysis-drift", "figure >> nth=1"),
    "gate-a-pull-request": ("proposed/nightly", "#gates", "tbody tr:visible >> nth=2"),
    "choose-k": ("reports/shoppers", "#sweeps", "figure >> nth=3"),
}


def follow(guide: str) -> None:
    for line in re.findall(r"^\$ evalreport (.*)", (ROOT / f"docs/guides/{guide}.md").read_text("utf-8"), re.MULTILINE):
        main([word for word in shlex.split(line) if word != "--open"])


def take(page, report: str, selector: str, last: str, file: Path) -> None:
    page.goto(Path(report, "index.html").resolve().as_uri())
    part = page.locator(selector)
    for figure in part.locator("figure.chart:visible").all():
        figure.scroll_into_view_if_needed()
        figure.locator(".plot svg").wait_for()
    page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
    box, end = part.bounding_box(), part.locator(last).bounding_box()
    clip = {
        "x": box["x"] - MARGIN,
        "y": box["y"] - MARGIN,
        "width": box["width"] + 2 * MARGIN,
        "height": end["y"] + end["height"] - box["y"] + MARGIN + 2,
    }
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(file, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        Path("configs").symlink_to(ROOT / "configs")
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=SCALE)
        for guide in sys.argv[1:] or PICTURES:
            follow(guide)
            take(page, *PICTURES[guide], HERE / f"{guide}.png")
        if Path("reports/compare").exists():
            take(page, "reports/compare", "#summary", ".card >> nth=0", HERE.parent / "report.png")
