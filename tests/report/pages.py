"""Synthetic runs, and ways to read their pages."""

import html
import json
import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

from evalreport import evaluate

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
BINARY_MODELS = {"old": {"score": "old"}, "new": {"score": "new", "threshold": 0.4}}


def binary_rows(rows=400, seed=0):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.3

    def score(skill):
        return 1 / (1 + np.exp(-skill * (2 * truth - 1) - random.normal(size=rows)))

    return pl.DataFrame(
        {
            "key": [f"key-{row}" for row in range(rows)],
            "y": truth.astype(int),
            "old": score(0.5),
            "new": score(1.0),
            "region": random.choice(["north", "south", "east"], rows),
            "w": random.integers(0, 4, rows) / 2,
        }
    )


def run(rows, models=BINARY_MODELS, dataset=None, **config):
    datasets = {"test": {"path": "unused.csv", "target": "y", **(dataset or {})}}
    return evaluate({"name": "test", "datasets": datasets, "models": models, **config}, {"test": rows})


def saved(results, name):
    assert not results.failures
    return next((one.data for one in results.sections if one.name == name), None)


def section(page, anchor):
    return re.search(rf'<section id="{anchor}".*?</section>', page, re.DOTALL).group()


def text(markup):
    shown = re.sub(r"<(script|style).*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub("</?bdi>|<wbr>", "", shown))).split())


def table_rows(markup):
    """The first table, as the text of each cell."""
    table = re.search("<table.*?</table>", markup, re.DOTALL).group()
    rows = re.findall("<tr.*?</tr>", table, re.DOTALL)
    return [[text(cell) for cell in re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.DOTALL)] for row in rows]


def charts(markup):
    found = re.findall(r'<script type="application/json">([^<]*)</script></figure>', markup)
    return [json.loads(one) for one in found]


@contextmanager
def chromium():
    """Playwright keeps an event loop running meanwhile, so other tests must not inherit it."""
    # The shell draws no window around each page, which halves the cost of opening one.
    program = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    """Notes every request that was not expected, and every error or warning."""

    def __init__(self, browser, **options):
        self.problems, self.expected = [], ()
        self.page = page = browser.new_context(**options).new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda one: one.url.startswith(self.expected) or self.problems.append(one.url))
        page.on("console", lambda one: one.type in ("error", "warning") and self.problems.append(one.text))
        page.on("pageerror", lambda error: self.problems.append(str(error)))

    def open(self, url, allowed=()):
        self.expected = (url, "data:", "blob:", *allowed)
        self.page.goto(url)
        return self.page

    def clear(self):
        """Makes the tab as good as new, and gives its problems."""
        self.page.evaluate("location.protocol === 'file:' && localStorage.clear()")
        self.page.goto("about:blank")
        found, self.problems = self.problems, []
        return found


def draw_charts(page):
    """Scroll to every chart, and count the marks that each one draws from its rows."""
    marks = page.locator("figure.chart:visible").evaluate_all(_MARKS_FROM_ROWS)
    assert marks, "the page has no chart"
    return marks


_MARKS_FROM_ROWS = """async figures => {
    const counts = [];
    for (const figure of figures) {
        figure.scrollIntoView();
        const deadline = performance.now() + 60_000;
        while (!('drawn' in figure.dataset && figure.querySelector('.plot svg'))) {
            if (performance.now() > deadline) throw new Error(`not drawn: ${figure.innerText}`);
            await new Promise(resolve => setTimeout(resolve, 5));
        }
        counts.push([...figure.querySelectorAll('.role-mark > *')].filter(mark => {
            const box = mark.getBBox();
            return mark.__data__.datum && 'step' in mark.__data__.datum && box.width + box.height > 0;
        }).length);
    }
    return counts;
}"""
