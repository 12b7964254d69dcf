"""Evidently's drift report, from two Parquet files to HTML. It runs in Evidently's own environment."""

import sys
from pathlib import Path

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

folder = Path(sys.argv[1])
live, held = (pd.read_parquet(folder / f"{name}.parquet") for name in ("live", "held"))
Report([DataDriftPreset()]).run(live, held).save_html(str(folder / "evidently.html"))
