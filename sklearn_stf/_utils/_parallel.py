"""Threads for kernels that release the GIL.

joblib's thread backend polls for results every 10 ms, which is longer than a whole
prediction. Nor is its active backend asked what ``n_jobs`` means: that counts the
workers of a cluster or of a pool of processes, and these threads run here.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from sklearn import config_context, get_config

from ._extras import import_extra

_worker = threading.local()


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress bars for the fits and predictions that this thread starts.

    The bars go to standard error and need ``tqdm``, from the extra ``progress``.
    Workers of a parallel search show none.

    Examples
    --------
    >>> from sklearn_stf import SemanticTextonForestClassifier, show_progress
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(4, shape=(24, 32), random_state=0)
    >>> with show_progress():
    ...     forest = SemanticTextonForestClassifier(4).fit(scenes.data, scenes.target)
    """
    before = getattr(_worker, "bar", None)
    _worker.bar = import_extra("tqdm.auto", "progress", "show_progress").tqdm
    try:
        yield
    finally:
        _worker.bar = before


def _collect[Result](
    results: Iterable[Result], total: int, task: str | None
) -> list[Result]:
    bar: Any = getattr(_worker, "bar", None)
    if bar is None or task is None:
        return list(results)
    return list(bar(results, desc=task, total=total, leave=False))


@cache
def count_cores() -> int:
    return cpu_count()


def count_threads(n_jobs: int | None, worth: float = math.inf) -> int:
    """Return the threads to start, for work that is ``worth`` so many.

    More than the cores, or than an outer `thread_map` has to spare, would only wait.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning. Use 1, or -1 for all cores.")
    if n_jobs is None or n_jobs == 1:
        return 1
    wanted = n_jobs if n_jobs > 0 else count_cores() + 1 + n_jobs
    return max(int(min(wanted, worth, getattr(_worker, "share", count_cores()))), 1)


def checkpoint() -> None:
    """Abandon a long task if a `thread_map` around it has failed or been stopped."""
    for cancelled in getattr(_worker, "cancellations", ()):
        if cancelled.is_set():
            raise CancelledError


def batches(n: int, size: int) -> list[slice]:
    """Cut ``n`` items into runs. `gen_batches` takes 0.1 ms to check its arguments."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def share_out(n: int, n_jobs: int | None) -> list[slice]:
    """Cut ``n`` items into one run for each thread."""
    return batches(n, -(n // -count_threads(n_jobs)))


def thread_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None,
    task: str | None = None,
) -> list[Result]:
    """Apply ``function`` to each item, in order.

    Calls nest freely: the outermost one that has several items gets the threads. Its
    items share ``working_memory``, and any threads that are left over. A named ``task``
    can show its progress.
    """
    items = list(items)

    def run(item: Item) -> Result:
        checkpoint()
        return function(item)

    if len(items) == 1:
        return [run(items[0])]
    if (n_threads := count_threads(n_jobs, len(items))) <= 1:
        return _collect(map(run, items), len(items), task)
    config = get_config()
    config["working_memory"] /= n_threads
    cancelled, share = threading.Event(), count_threads(n_jobs) // n_threads
    cancellations = *getattr(_worker, "cancellations", ()), cancelled

    def run_in_worker(item: Item) -> Result:
        _worker.cancellations, _worker.share = cancellations, share
        with config_context(**config):
            return run(item)

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            return _collect(pool.map(run_in_worker, items), len(items), task)
        finally:
            cancelled.set()
