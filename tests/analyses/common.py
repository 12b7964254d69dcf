import evalreport
from tests.engine.common import config

QUICK = {"replicates": 200}


def analyse(frame, analysis, models=None, dataset=None, **top):
    """One analysis's rows for a frame, or with `path` in the dataset for that file."""
    settings = {"uncertainty": QUICK, "analyses": [analysis]} | top
    given = config(models or {"a": {"score": "a"}}, settings.pop("metrics", ["accuracy"]), dataset, **settings)
    results = evalreport.evaluate(given, None if frame is None else {"d": frame})
    assert not results.failures
    [rows] = results.analyses.values()
    return rows, results
