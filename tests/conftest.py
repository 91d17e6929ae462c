import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr("sklearn_stf._utils._parallel.count_cores", lambda: 16)
    return 16


@pytest.fixture
def eager_threads(many_cores, monkeypatch):
    """Start all the threads that are asked for, however little work there is."""
    for name in (
        "_data._region.THREAD_PIXELS",
        "_features._pyramid.THREAD_VALUES",
        "_features._resampling.THREAD_VALUES",
        "_features._tile.THREAD_VALUES",
        "_estimators._relabel._similarity.THREAD_BALLOTS",
        "_estimators._texton._growers.THREAD_TESTS",
        "_estimators._texton._runner.THREAD_VOTES",
    ):
        monkeypatch.setattr(f"sklearn_stf.{name}", 1)
