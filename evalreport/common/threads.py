"""Spreads numpy work over the cores. numpy lets go of the interpreter lock while it works."""

import ctypes
import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Below this many numbers, starting threads costs more than it saves.
_WORTHWHILE = 100_000
_SHARE_KEPT = 0.6
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_KEEPING = {_M_TRIM_THRESHOLD: 128 << 20, _M_TOP_PAD: 64 << 20, _M_MMAP_THRESHOLD: 32 << 20}
_RELEASING = {_M_TRIM_THRESHOLD: 32 << 20, _M_TOP_PAD: 128 << 10, _M_MMAP_THRESHOLD: 16 << 20}  # as glibc would settle
_THIS_THREAD = threading.local()


def in_threads(work: Callable[[Job], Outcome], jobs: Iterable[Job], numbers: int) -> Iterator[Outcome]:
    """Outcomes in order. `numbers` is roughly how many the jobs handle together."""
    jobs = list(jobs)
    if numbers < _WORTHWHILE or not spare_cores() or len(jobs) < 2:
        yield from map(work, jobs)
        return

    def do(job: Job, following: int) -> Outcome:
        _THIS_THREAD.has_one_core = following >= CORES  # only the last jobs can find a core idle
        return work(job)

    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(do, jobs, reversed(range(len(jobs))))


def spare_cores() -> bool:
    """Whether this thread may hand work to others."""
    return CORES > 1 and not getattr(_THIS_THREAD, "has_one_core", False)


def keep_to_one_core() -> None:
    """For a thread that has a fellow on every other core. More threads would only take more memory."""
    _THIS_THREAD.has_one_core = True


def few_at_a_time(work: Callable[[Job], Outcome], jobs: Iterable[Job], at_once: int) -> Iterator[Outcome]:
    """Outcomes in order, of jobs that are too large to be held all together."""
    if at_once == 1:
        yield from map(work, jobs)
        return
    running: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(at_once, initializer=keep_to_one_core if at_once >= CORES else None)
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            del job
            if len(running) > at_once:  # one waits, so that no thread does
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def reuse_freed_memory(limit: int) -> None:
    """Call it before each batch of a stream.

    Fresh pages cost more than most of the arithmetic done on them, so glibc is told to keep what a batch frees. It
    keeps that for each thread apart, which can double the peak, so it gives it back once the process nears its limit.
    """
    import psutil

    if psutil.Process().memory_info().rss > limit * _SHARE_KEPT:
        release_freed_memory()
    else:
        _tell_glibc(_KEEPING)


def release_freed_memory() -> None:
    if glibc := _tell_glibc(_RELEASING):
        glibc.malloc_trim(0)


def _tell_glibc(options: dict[int, int]) -> Any:
    if sys.platform != "linux" or not hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        return None
    for option, size in options.items():
        library.mallopt(option, size)
    return library


@functools.cache
def _libraries() -> Any:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads spin while ours work, and make the last digits depend on the machine."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's holds one lock for all instances, so threads would take turns."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
