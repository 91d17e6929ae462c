"""Interruptions, failures and threads leave every model in a sound state."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import joblib
import numpy as np
import pytest
from dask.distributed import Client
from models import (
    X,
    assert_same,
    every_learner,
    every_model,
    fitted,
    forest,
    make,
    output,
    target,
)
from sklearn import config_context

from sklearn_stf._estimators._texton import _growers, _stage
from sklearn_stf._estimators._texton._runner import StageRunner
from sklearn_stf._trees import _grower
from sklearn_stf._utils import _parallel
from sklearn_stf.io import ImageSequence

with_any_threads = pytest.mark.parametrize("n_jobs", [1, 2])


@pytest.fixture
def press_ctrl_c(monkeypatch):
    """Interrupt the main thread at the first call of a function, and log all calls."""

    def install(owner, name):
        calls, function, first = [], getattr(owner, name), threading.Lock()

        def spy(*args, **kwargs):
            calls.append(None)
            if first.acquire(blocking=False):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            # A worker waits for the news, so that counts do not depend on speed.
            for cancelled in getattr(_parallel._worker, "cancellations", ())[:1]:
                assert cancelled.wait(60)
            return function(*args, **kwargs)

        monkeypatch.setattr(owner, name, spy)
        return calls

    if not hasattr(signal, "pthread_kill"):
        pytest.skip("needs POSIX signals")
    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield install
    signal.signal(signal.SIGINT, previous)


@with_any_threads
def test_ctrl_c_stops_boosting_and_keeps_the_old_model(n_jobs, press_ctrl_c):
    model = forest(n_jobs=n_jobs).fit(X, target("forest"))
    expected, threads = output(model, X[:1]), set(threading.enumerate())
    calls = press_ctrl_c(_stage, "newton_steps")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=400).fit(X, target("forest"))
    assert len(calls) <= n_jobs
    assert_same(output(model, X[:1]), expected)
    for thread in set(threading.enumerate()) - threads:
        thread.join(60)
        assert not thread.is_alive()


@with_any_threads
def test_ctrl_c_stops_the_growth_of_one_large_tree(n_jobs, press_ctrl_c):
    rng = np.random.default_rng(0)
    image, y = rng.random((1, 300, 300)), rng.integers(0, 2, (1, 300, 300))
    model = make("classic_forest", n_candidates=1000, max_samples=1.0, max_depth=None)
    calls = press_ctrl_c(_grower, "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_jobs=n_jobs).fit(image, y)
    assert len(calls) <= n_jobs
    assert not hasattr(model, "classes_")


@with_any_threads
@pytest.mark.parametrize("name", ["forest", "relabeler"])
@pytest.mark.parametrize("n_images", [1, 20])
def test_ctrl_c_stops_predict_between_tiles(name, n_images, n_jobs, press_ctrl_c):
    model = make(name, n_jobs=n_jobs).fit(X, target(name))
    calls = press_ctrl_c(StageRunner, "__init__")
    with config_context(working_memory=0.1), pytest.raises(KeyboardInterrupt):
        model.predict([np.tile(X[0], (8, 8, 1))] * n_images)
    assert len(calls) <= n_jobs


@every_learner
def test_a_failed_refit_keeps_the_old_model(name):
    def read(i):
        if i == 7:
            raise OSError("the disk is gone")
        return X[i, ..., 0]

    model = make(name).fit(X, target(name))
    with pytest.raises(OSError, match="disk is gone"):
        model.fit(ImageSequence(range(12), read), target(name) + 1)
    assert model.n_features_in_ == 3
    assert_same(output(model, X[:2]), output(fitted(name), X[:2]))


@every_model
def test_one_model_predicts_from_many_threads(name):
    model = fitted(name)
    batches = [[image[i:, i:]] for i, image in enumerate(X[:8])]
    expected = [output(model, batch)[0] for batch in batches]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda batch: output(model, batch)[0], batches * 2)
    assert_same(results, expected * 2)


def count_threads():
    return [_parallel.count_threads(n_jobs) for n_jobs in (None, 1, 2, -1, -1000)]


@pytest.mark.parametrize("backend", ["loky", "sequential", "dask"])
def test_n_jobs_counts_local_threads_under_any_backend(backend):
    with ExitStack() as stack:
        if backend == "dask":
            local = dict.fromkeys(
                ["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0"
            )
            stack.enter_context(
                Client(n_workers=1, threads_per_worker=7, host="127.0.0.1", **local)
            )
        stack.enter_context(joblib.parallel_config(backend, n_jobs=5))
        assert count_threads() == [1, 1, 2, joblib.cpu_count(), 1]


def test_n_jobs_keeps_its_meaning_in_a_pool_of_processes():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(_parallel.count_threads, [None, 2]) == [1, 2]


def test_threads_are_no_more_than_the_cores_or_than_the_work_is_worth(many_cores):
    assert _parallel.count_threads(100) == many_cores
    assert [_parallel.count_threads(8, worth) for worth in (0.1, 2.9)] == [1, 2]
    inner = _parallel.thread_map(lambda _: _parallel.count_threads(7), "abc", 7)
    assert inner == [2, 2, 2]


@pytest.mark.parametrize("max_depth", [4, 13], ids=["oblivious", "free"])
def test_boosting_uses_eight_threads_and_gives_the_same_bits(
    max_depth, eager_threads, monkeypatch
):
    monkeypatch.setattr(_growers, "HEAT_SAMPLES", 2**20)
    model = forest(n_estimators=4, max_depth=max_depth, n_stages=1, stride=1)
    expected = output(model.fit(X, target("forest")), X[:2])
    # Each thread waits, at its first part of the samples, until all eight have one.
    meeting, in_parts = threading.Barrier(8), _growers._in_parts

    def meet(test, samples, n_tests, n_jobs):
        def wait_and_test(part):
            if n_tests < 64:  # a tree's tests, and not candidates
                meeting.wait(60)
            return test(part)

        return in_parts(wait_and_test, samples, n_tests, n_jobs)

    monkeypatch.setattr(_growers, "_in_parts", meet)
    model.set_params(n_jobs=8).fit(X, target("forest"))
    assert_same(output(model, X[:2]), expected)


@pytest.mark.parametrize("name", ["forest", "classic_forest", "relabeler"])
@pytest.mark.parametrize("n_jobs", [3, 16])
def test_any_number_of_threads_gives_the_same_bits(name, n_jobs, eager_threads):
    model = make(name, n_jobs=n_jobs).fit(X, target(name))
    for batch in X[:1], X[:2]:
        assert_same(output(model, batch), output(fitted(name), batch))
