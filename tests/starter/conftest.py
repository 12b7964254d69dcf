from pathlib import Path

import polars as pl
import pytest
import yaml

import evalreport
from evalreport.guessing.files import Flags, OpenQuestionError
from evalreport.starter import write_config


class Drafted:
    def __init__(self, path, said):
        self.text, self.said = path.read_text("utf-8"), "\n".join(said)
        self.config = yaml.safe_load(self.text)
        self.models, self.datasets = self.config["models"], self.config["datasets"]
        self.dataset = next(iter(self.datasets.values()))

    def run(self):
        results = evalreport.evaluate(self.config | {"uncertainty": False, "report": {"sections": []}})
        assert not results.failures
        return results

    def values(self, *metrics, by="model"):
        """The overall values of one metric by model, or of several by model and metric."""
        rows = self.run().metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null())
        rows = rows.filter(pl.col("metric").is_in(metrics)).drop_nulls("value")
        keys = [*by.split(), *["metric"] * (len(metrics) > 1)]
        return {" ".join(row[:-1]): row[-1] for row in rows.select(*keys, "value").rows()}


class Init:
    """Drafts a config for paths, or for columns that it first saves as JSON Lines."""

    def __call__(self, *data, **flags):
        paths = [
            str(one) if isinstance(one, str | Path) else self.saved(f"{'dabc'[at]}.jsonl", one)
            for at, one in enumerate(data)
        ]
        Path("c.yaml").unlink(missing_ok=True)
        return Drafted(*write_config(paths, Flags(**flags), Path("c.yaml")))

    def saved(self, name, columns):
        frame = pl.DataFrame(columns)
        frame.write_csv(name) if name.endswith(".csv") else frame.write_ndjson(name)
        return name

    def answers(self, *data, **flags):
        with pytest.raises(OpenQuestionError) as question:
            self(*data, **flags)
        assert not Path("c.yaml").exists()
        return question.value.answers


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Init()
