"""Threads for kernels that release the GIL.

joblib's thread backend polls for results every 10 ms, which is longer than a whole
prediction, so joblib only says how many threads ``n_jobs`` means.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs
from sklearn import config_context, get_config

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that ``n_jobs`` grants: one inside another `thread_map`."""
    return 1 if hasattr(_worker, "cancelled") else effective_n_jobs(n_jobs)


def checkpoint() -> None:
    """Abandon a long task if its `thread_map` has failed or been interrupted."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """Apply ``function`` to each item, in order.

    Calls nest freely: the outermost one that has several items gets the threads,
    and shares ``working_memory`` among them.
    """
    items = list(items)
    n_threads = min(count_threads(n_jobs), len(items)) if len(items) > 1 else 1
    config = get_config()
    config["working_memory"] /= n_threads
    cancelled = threading.Event()

    def run(item: Item) -> Result:
        checkpoint()
        return function(item)

    def run_in_worker(item: Item) -> Result:
        _worker.cancelled = cancelled
        with config_context(**config):
            return run(item)

    if n_threads == 1:
        return [run(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            return list(pool.map(run_in_worker, items))
        finally:
            cancelled.set()
