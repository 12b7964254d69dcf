import json

import polars as pl
import pytest
import yaml

import evalreport


@pytest.fixture
def run(tmp_path):
    """Evaluates a config beside some files. A list of dicts is written as JSON lines."""

    def run(files, dataset, models, metrics=None, **top):
        for name, content in files.items():
            text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
            (tmp_path / name).write_text(text, encoding="utf-8")
        config = {"datasets": {"d": {"path": next(iter(files)), **dataset}}, "models": models, **top}
        config |= {"metrics": metrics} if metrics else {}
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
        results = evalreport.evaluate(tmp_path / "run.yaml")
        assert not results.failures
        return results

    return run


def values(results, field="value", **where):
    rows = results.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_null(), **where)
    return dict(rows.select("metric", field).rows())


def section(results, name):
    return next((one.data for one in results.sections if one.name == name), None)
