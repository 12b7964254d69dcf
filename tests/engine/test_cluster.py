import os
import socket
import subprocess
import sys
import time

import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import evalreport
from evalreport.engine.counting import dask as cluster
from tests.analyses.test_weak_slices import SAID, YOUNG_AND_BASIC, customers
from tests.engine.common import MODELS, assert_same_numbers, binary, config
from tests.monitoring.live import scored

PLUGIN = '''
import os, pathlib, signal
import numpy as np
from evalreport import MeanMetric

class Sharpness(MeanMetric):
    """How far scores are from a half."""

    name = "sharpness"
    marks: str
    kill: bool = False

    def values(self, batch, model):
        marks = pathlib.Path(self.marks)
        (marks / f"pid-{os.getpid()}").touch()
        if self.kill and batch.position[0] > 0 and not (marks / "killed").exists():
            (marks / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.abs(batch.predictions[model.name].scores - 0.5)
'''


@pytest.fixture(scope="module")
def scheduler():
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options) as workers:
        yield workers.scheduler_address


@pytest.fixture
def run(tmp_path):
    (tmp_path / "sharp.py").write_text(PLUGIN)
    binary(40_000).write_parquet(tmp_path / "d.parquet", row_group_size=5000)

    def run(engine, kill=False):
        metrics = ["roc_auc", "f1", "log_loss", {"sharpness": {"marks": str(tmp_path), "kill": kill}}]
        dataset = {"path": str(tmp_path / "d.parquet"), "slices": ["region"], "id": "id"}
        plugins, report = [str(tmp_path / "sharp.py")], {"sections": ["errors", "confusion"]}
        results = evalreport.evaluate(config(MODELS, metrics, dataset, engine=engine, plugins=plugins, report=report))
        assert not results.failures
        return results

    return run


def test_workers_give_the_results_of_a_local_run_plugins_included(run, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("evalreport.common.resources._FEWEST_RUNS", 2)  # so that a worker gets several batches at once
    remote = run({"dask": scheduler})
    assert {mark.name for mark in tmp_path.glob("pid-*")} - {f"pid-{os.getpid()}"}
    local = run({})
    assert_same_numbers(remote.metrics, local.metrics)
    assert remote.sections == local.sections


def test_analyses_on_workers_equal_those_in_memory(scheduler, tmp_path):
    customers(YOUNG_AND_BASIC, 20_000).write_parquet(tmp_path / "d.parquet", row_group_size=5000)
    analyses = ["weak_slices", {"fairness": {"groups": "plan"}}]
    given = config(SAID, ["recall"], {"path": str(tmp_path / "d.parquet")}, analyses=analyses)
    engines = ({}, {"dask": scheduler, "memory": "2MB"})
    local, remote = (evalreport.evaluate(given | {"engine": engine}).analyses for engine in engines)
    for name, rows in local.items():
        assert rows["flagged"].any()
        assert_frame_equal(remote[name], rows, rel_tol=1e-4)


def test_a_live_model_is_watched_alike_on_workers(scheduler, tmp_path):
    live = scored(6000, weeks=4, shift=0.7)
    frames = {"held": scored(2000, seed=1), "live": live.drop("y"), "labels": live.head(3500).select("id", "y")}
    paths = {name: str(tmp_path / f"{name}.parquet") for name in frames}
    for name, frame in frames.items():
        frame.write_parquet(paths[name], row_group_size=2000)
    late = {"id": "id", "target": {"path": paths["labels"], "column": "y"}, "missing": "pending"}
    given = {
        "datasets": {
            "held": {"path": paths["held"], "target": "y"},
            "live": {"path": paths["live"], "time": {"column": "at", "last": 3, "max_age": "1d"}, **late},
        },
        "models": {"m": {"score": "s"}},
        "metrics": ["accuracy"],
        "analyses": [{name: {"reference": "held"}} for name in ("drift", "estimate")],
        "gates": [{"metric": "accuracy", "period": "latest", "max_drop": 0, "against": {"dataset": "held"}}],
        "report": {"sections": ["timeline"]},
        "uncertainty": {"replicates": 100},
    }
    local, remote = (evalreport.evaluate(given | {"engine": engine}) for engine in ({}, {"dask": scheduler}))
    assert_same_numbers(remote.metrics, local.metrics)
    assert remote.sections == local.sections and remote.warnings == local.warnings and not remote.failures
    assert remote.gates.select("slice", "outcome").rows() == [("at=2026-W04", "failed"), (None, "failed")]
    for name, rows in local.analyses.items():
        assert rows["flagged"].any()
        assert_frame_equal(remote.analyses[name], rows, rel_tol=1e-4)


def test_a_worker_killed_midway_changes_nothing(run, scheduler, tmp_path):
    remote = run({"dask": scheduler}, kill=True)
    assert (tmp_path / "killed").exists()
    assert_same_numbers(remote.metrics, run({}).metrics)


def test_the_run_stops_once_the_last_worker_is_dead(run, monkeypatch):
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, processes=True, host="127.0.0.1", **options) as empty:
        address = empty.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        worker = subprocess.Popen(
            [*command, "--no-nanny", "--no-dashboard", "--nthreads", "1"], stderr=subprocess.DEVNULL
        )
        try:
            empty.wait_for_workers(1, timeout=120)
            monkeypatch.setattr(cluster, "_WAIT_FOR_WORKER_SECONDS", 0.5)
            with pytest.raises(evalreport.RefusedError, match="has lost all its workers"):
                run({"dask": address}, kill=True)
        finally:
            worker.kill()
            worker.wait()


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_function_that_hangs_fails_alone(scheduler, tmp_path, monkeypatch, is_shared):
    """Workers that cannot see the folder of its answers leave the calls to this process."""
    monkeypatch.setattr(
        cluster.DaskWorkers, "share_temporary_files", property(lambda _: is_shared, lambda *_: None), False
    )
    binary(2000).write_parquet(tmp_path / "d.parquet")

    def hangs(rows):
        (tmp_path / f"pid-{os.getpid()}").touch()
        time.sleep(60 * (rows["id"].max() > 1000))
        return [0] * len(rows)

    models = {"hangs": {"timeout": 0.5}, "m": MODELS["a"]}
    given = config(
        models, ["f1"], {"path": str(tmp_path / "d.parquet"), "features": ["id"]}, engine={"dask": scheduler}
    )
    results = evalreport.evaluate(given, models={"hangs": hangs})
    assert ["`timeout` of 0.5 seconds" in failure.message for failure in results.failures] == [True]
    assert results.metrics.filter(model="m")["value"].is_finite().any()
    assert ({mark.name for mark in tmp_path.glob("pid-*")} != {f"pid-{os.getpid()}"}) == is_shared


def test_models_are_fitted_on_a_cluster_started_for_the_run(monkeypatch):
    monkeypatch.setattr("evalreport.runner.CORES", 1)  # each worker must import scikit-learn
    models = {"knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "sweep": {"n_neighbors": [1, 5]}}}
    iris = {"datasets": {"iris": {"builtin": "iris"}}, "models": models, "report": {"sections": []}}
    assert_same_numbers(
        evalreport.evaluate(iris | {"engine": {"dask": "local"}}).metrics, evalreport.evaluate(iris).metrics
    )


def test_an_unreachable_scheduler_is_refused(run, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{never_listens.getsockname()[1]}"
        with pytest.raises(evalreport.RefusedError, match=f"scheduler at {address} cannot be reached"):
            run({"dask": address})
