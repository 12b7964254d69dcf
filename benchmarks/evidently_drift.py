"""Evidently's drift report, from two Parquet files to HTML. It runs in Evidently's own environment."""

import json
import sys
from pathlib import Path

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

folder = Path(sys.argv[1])
live, held = (pd.read_parquet(folder / f"{name}.parquet") for name in ("live", "held"))
report = Report([DataDriftPreset()]).run(live, held)
report.save_html(str(folder / "evidently.html"))
columns = [(one["config"], one["value"]) for one in report.dict()["metrics"] if "column" in one["config"]]
print(json.dumps([config["column"] for config, distance in columns if distance >= config["threshold"]]))
