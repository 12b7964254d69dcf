"""Keeps the test processes from wasting time. pyproject.toml loads it before anything else."""

import gc
import os


def pytest_configure(config):
    # Most objects are libraries' that live to the end, so sweeping them is in vain.
    gc.set_threshold(200_000)
    if config.getoption("numprocesses"):  # each worker has one core, on which idle threads would only spin
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_collection_finish():
    gc.freeze()
