import json

import pytest

import evalreport


@pytest.fixture
def evaluate(tmp_path):
    """Evaluates files given by their text, with one dataset `d`, and without intervals or sections unless asked."""

    def evaluated(files, dataset, models, metrics=("ndcg", "map", "mrr"), **top):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        config = {"datasets": {"d": dataset}, "models": models, "uncertainty": False, "report": {"sections": []}}
        (tmp_path / "run.yaml").write_text(json.dumps(config | ({"metrics": metrics} if metrics else {}) | top))
        return evalreport.evaluate(tmp_path / "run.yaml")

    return evaluated
