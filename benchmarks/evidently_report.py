"""Evidently's classification report, from Parquet to HTML. It runs in Evidently's own environment."""

import json
import sys

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset

source, page = sys.argv[1:]
columns = DataDefinition(classification=[BinaryClassification(target="y", prediction_probas="p0")])
dataset = Dataset.from_pandas(pd.read_parquet(source, columns=["y", "p0"]), data_definition=columns)
snapshot = Report([ClassificationPreset()]).run(dataset)
snapshot.save_html(page)
values = {metric["metric_name"].partition("(")[0]: metric["value"] for metric in snapshot.dict()["metrics"]}
names = {"accuracy": "Accuracy", "f1": "F1Score", "roc_auc": "RocAuc", "log_loss": "LogLoss"}
print(json.dumps({ours: float(values[theirs]) for ours, theirs in names.items()}))
