"""Runs jobs on dask.distributed."""

import logging
import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.common.plugins import file_modules
from evalreport.common.resources import Job, Outcome
from evalreport.common.threads import keep_to_one_core, release_freed_memory

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKER_SECONDS = 60
_LARGE_OUTCOME = 32 << 20


class DaskWorkers:
    def __init__(self, client: Any, cluster: str) -> None:
        self._client, self._cluster = client, cluster
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
        with tempfile.TemporaryDirectory() as folder:
            self.share_temporary_files = all(client.run(os.path.exists, folder).values())

    def map(self, work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Tasks carry all they need, so the scheduler can give a dead worker's to another."""
        import cloudpickle

        packed_work, running = cloudpickle.dumps(work), deque[Any]()
        window = max(2, 3 * sum(self._client.nthreads().values()) // 2)
        for job in jobs:
            running.append(self._client.submit(_unpack_and_do, packed_work, cloudpickle.dumps(job), pure=False))
            if len(running) >= window:
                yield self._outcome(running.popleft())
        while running:
            yield self._outcome(running.popleft())

    def _outcome(self, task: Any) -> Any:
        import distributed

        try:
            while not task.done():
                try:
                    task.exception(timeout=1)
                except TimeoutError:
                    self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
        except OSError as error:
            raise RefusedError(f"{self._cluster} has lost all its workers, or its connection ({error}).") from error
        try:
            return pickle.loads(task.result())
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise RefusedError(f"{self._cluster} gave up a part of the work: {error}") from error


def _unpack_and_do(work: bytes, job: bytes) -> bytes:
    import cloudpickle

    keep_to_one_core()
    outcome = cloudpickle.dumps(pickle.loads(work)(pickle.loads(job)))
    if len(outcome) > _LARGE_OUTCOME:  # sending it takes as much again
        release_freed_memory()
    return bytes(outcome)


@contextmanager
def connect(address: str, where: str, workers: int) -> Iterator[DaskWorkers]:
    """`address` is a scheduler's, or `local` to start so many worker processes here."""
    try:
        import cloudpickle
        import dask
        import distributed
    except ImportError as error:
        raise RefusedError(f"{where}: engine.dask needs Dask. Install evalreport with its `dask` extra.") from error
    with ExitStack() as stack:
        for module in file_modules():  # workers cannot import them, so their code travels with each task
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}))
        scheduler = stack.enter_context(_local_cluster(distributed, workers)) if address == "local" else address
        cluster = f"{where}: the Dask scheduler at {address}"
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))  # type: ignore[no-untyped-call]
            found = DaskWorkers(client, cluster)
        except OSError as error:
            raise RefusedError(
                f"{cluster} cannot be reached, or has no workers ({error}). Check the address, or use `dask: local`."
            ) from error
        yield found


def _local_cluster(distributed: Any, workers: int) -> Any:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it listens on 8787 all the same
        env={"POLARS_MAX_THREADS": "1"},
        silence_logs=logging.ERROR,
    )
