import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from evalreport.report.page import render_page
from tests.report.pages import binary_rows, charts, run, section

ONE = {"new": {"score": "new"}}
DRAWN = {"metrics": ["roc_auc"], "report": {"sections": ["curves", "calibration"]}}


def drawn(results):
    """The first model's rows in the ROC, the precision-recall and the calibration chart."""
    page = render_page(results)
    found = charts(section(page, "curves"))[:2] + charts(section(page, "calibration"))[:1]
    return [next(iter(chart["data"].values()))[0] for chart in found]


def widths(results):
    return np.array([np.mean(np.subtract(one["high"], one["low"])) for one in drawn(results)])


def test_bands_hold_their_curves_and_a_bin_has_wilsons_interval():
    roc, precision, bins = drawn(run(binary_rows(), ONE, **DRAWN))
    for curve in (roc, precision):
        line = np.interp(curve["at"], curve["x"], curve["y"])
        assert (np.array(curve["low"]) <= line + 1e-3).all()
        assert (line <= np.array(curve["high"]) + 1e-3).all()
    wilson = binomtest(round(bins["y"][4] * bins["rows"][4]), bins["rows"][4]).proportion_ci(method="wilson")
    assert (bins["low"][4], bins["high"][4]) == pytest.approx(wilson, abs=2e-3)


def test_copies_narrow_the_bands_unless_they_are_grouped_and_heavy_weights_do_not():
    rows = binary_rows()
    copies, usual = pl.concat([rows] * 9), widths(run(rows, ONE, **DRAWN))
    assert widths(run(copies, ONE, **DRAWN)) == pytest.approx(usual / 3, rel=0.2)
    assert widths(run(copies, ONE, {"group": "key"}, **DRAWN)) == pytest.approx(usual, rel=0.2)
    heavy = run(rows.with_columns(w=5000), ONE, {"weight": "w"}, **DRAWN)
    assert widths(heavy) == pytest.approx(usual, rel=0.2)

    def as_released(saved):
        return saved.model_copy(update={"data": json.loads(json.dumps(saved.data).replace("effective_rows", "_"))})

    assert not any("low" in one for one in drawn(replace(heavy, sections=tuple(map(as_released, heavy.sections)))))


def test_there_are_no_bands_without_intervals():
    assert not any("low" in one for one in drawn(run(binary_rows(), ONE, uncertainty=False, **DRAWN)))
