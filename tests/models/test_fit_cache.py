import os
import sys
from dataclasses import replace

import cloudpickle
import numpy as np
import polars as pl
import pytest

from evalreport.common import cache, plugins
from evalreport.models.code import Code
from tests.data.feeding import ROOMY, csv, fed

ROWS = csv(y="ab" * 10, x=range(0, 40, 2))
ESTIMATOR = """
import os
import numpy as np


class Constant:
    def __init__(self, log, answer="a"):
        self.log, self.answer = log, answer

    def fit(self, rows, truth):
        if self.answer == "die":
            os._exit(1)
        with open(self.log, "a") as log:
            print(os.getpid(), file=log)

    def predict(self, rows):
        return np.full(len(rows), self.answer)
"""


@pytest.fixture
def fit(tmp_path):
    """Fits an estimator from a file beside the config, and says in which processes it has been fitted."""
    file, log = tmp_path / "own_estimators.py", tmp_path / "log"

    def run(rows=ROWS, source=ESTIMATOR, folder=tmp_path / "cache", keys=None, seed=0, **model):
        file.write_text(source)
        log.write_text("")
        params = {"log": str(log), **model.pop("params", {})}
        models = {"m": {"estimator": "own_estimators.Constant", "params": params, **model}}
        with plugins.imported([file]):
            resources = replace(ROOMY, cache=folder)
            found = fed(tmp_path, rows, {"target": "y", **(keys or {})}, models, resources=resources, seed=seed)
        return found, log.read_text().split()

    return run


def test_nothing_is_fitted_twice_unless_the_cache_is_off(fit):
    (first, fits), (again, refits) = fit(), fit()
    assert (len(fits), len(refits)) == (1, 0)
    assert again.labels() == first.labels() == ["a"] * 5
    assert len(fit(folder=None)[1]) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"rows": ROWS.replace("a,0\n", "a,1\n")},
        {"rows": ROWS.replace("a,0\n", "b,0\n")},
        {"params": {"answer": "b"}},
        {"seed": 1},
        {"keys": {"split": {"test_size": 4}}},
        {"source": ESTIMATOR.replace("self.answer)", "'b')")},
    ],
)
def test_a_change_misses_the_cache(fit, change):
    fit()
    assert len(fit(**change)[1]) == 1


def test_another_library_version_misses_the_cache(fit, monkeypatch):
    fit()
    monkeypatch.setattr(cache, "library_versions", lambda: ("99",))
    assert len(fit()[1]) == 1


def test_own_estimators_run_in_other_processes_and_a_crash_fails_one_model(fit, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    [here] = fit(folder=None)[1]
    found, processes = fit(sweep={"answer": ["b", "die", "c"]})
    assert processes and here not in processes
    assert found.labels("m[answer=b]") == ["b"] * 5
    assert "process died" in found.model("m[answer=die]").error
    assert "not among its classes" in found.model("m[answer=c]").error


@pytest.mark.parametrize("damage", [lambda stored: stored[:-3], lambda stored: b"", lambda stored: stored[::-1]])
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    assert cache.cached(tmp_path, ["key"], lambda: 1) == cache.cached(tmp_path, ["key"], lambda: 2) == 1
    [entry] = (tmp_path / "values" / "key").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached(tmp_path, ["key"], lambda: 3) == 3


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert cache.cached(tmp_path / "file", ["key"], lambda: 1) == 1


def test_keys_see_all_of_an_array_and_the_borders_between_parts():
    values = np.zeros(5000)
    changed = np.where(np.arange(5000) == 2500, 1.0, 0.0)
    keys = [[values], [changed], [values.reshape(2, -1)], ["ab", "c"], ["a", "bc"], [["a"], "bc"]]
    assert len({cache.digest(key) for key in keys}) == len(keys)


def test_a_module_that_a_cluster_already_sends_by_value_stays_so(tmp_path):
    (tmp_path / "own_estimators.py").write_text(ESTIMATOR)
    with plugins.imported([tmp_path / "own_estimators.py"]):
        module = sys.modules["own_estimators"]
        cloudpickle.register_pickle_by_value(module)
        Code([module.Constant]).portable(module.Constant)
        assert "own_estimators" in cloudpickle.list_registry_pickle_by_value()
        cloudpickle.unregister_pickle_by_value(module)


def test_a_change_inside_a_list_of_numbers_misses_the_cache_and_shows_in_the_fingerprint(fit):
    def rows(last):
        return pl.DataFrame({"y": list("ab" * 10), "embedding": [[0.5, 1.0]] * 19 + [[0.5, last]]})

    (first, _), (same, no_fits), (changed, fits) = fit(rows(1.0)), fit(rows(1.0)), fit(rows(2.0))
    assert (len(no_fits), len(fits)) == (0, 1)
    assert first.task.fingerprint == same.task.fingerprint != changed.task.fingerprint


def test_a_full_cache_gives_up_what_has_gone_unused_the_longest(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25_000)
    keys = [["other", 0], ["fit", 1], ["fit", 2]]
    for age, key in enumerate(keys):
        cache.cached(tmp_path, key, lambda: bytes(10_000))
        os.utime(cache.Entry(tmp_path, key).path, (age, age))
    cache.Entry(tmp_path, ["fit", 1]).read()
    cache.cached(tmp_path, ["fit", 3], lambda: bytes(10_000))
    assert [cache.Entry(tmp_path, key).path.exists() for key in [*keys, ["fit", 3]]] == [True, True, False, True]


def test_fitting_trims_the_cache_and_says_so(fit, monkeypatch, caplog):
    monkeypatch.setattr(cache, "MOST_BYTES", 0)
    assert len(fit()[1]) == len(fit()[1]) == 1
    assert "is full" in caplog.text
