import numpy as np
import pytest
from models import LOCATION, Echo, X, write
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import GeometricContextTransformer, RouteTracker
from sklearn_stf.io import load_model, save_model

N = 120
ROUTE = np.arange(N)


TRACKER = RouteTracker(Echo()).fit(np.eye(N))
# What a classifier that is often wrong makes of each place.
SEEN = softmax(5 * np.eye(N) + np.random.default_rng(0).normal(0, 1.7, (N, N)), axis=1)


def recall(answers, truth):
    return np.mean(abs(answers - truth) <= 1)


@parametrize_with_checks(
    [RouteTracker(LOCATION)],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
        "An answer depends on the earlier frames.",
    ),
)
def test_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "truth",
    [
        pytest.param(ROUTE, id="same pace"),
        pytest.param(ROUTE[50:], id="late start"),
        pytest.param(ROUTE.repeat(2), id="half"),
        pytest.param(ROUTE[::2], id="twice"),
        pytest.param(ROUTE.repeat(np.where(ROUTE % 10 == 9, 30, 1)), id="stops"),
    ],
)
def test_earlier_frames_correct_a_lone_one(truth):
    alone = recall(SEEN[truth].argmax(axis=1), truth)
    assert alone < 0.8 < 0.9 < recall(TRACKER.predict(SEEN[truth]), truth)


def test_standing_still_adds_no_evidence():
    proba = TRACKER.predict_proba(SEEN[[*range(20), *[19] * 50]])
    assert_allclose(proba[-1], proba[19], rtol=1e-6)
    assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("start", [0, 25, 70, 100])
def test_a_jump_is_followed_within_five_frames(start):
    truth = np.r_[40:60, start : start + 15]
    assert recall(TRACKER.predict(SEEN[truth])[-10:], truth[-10:]) == 1


def test_blank_frames_are_bridged_at_the_last_pace():
    seen = np.eye(N)[:60:2]
    seen[20:24] = 1 / N
    assert_array_equal(TRACKER.predict(seen)[10:], ROUTE[20:60:2])


def test_track_answers_before_it_takes_the_next_frame():
    frames = iter(SEEN)
    places = TRACKER.track(frames)
    assert [next(places) for _ in range(30)] == TRACKER.predict(SEEN)[:30].tolist()
    assert_array_equal(next(frames), SEEN[30])


def test_named_places_follow_each_other_as_they_first_appear():
    names = np.random.default_rng(0).permutation(N).astype(str)
    tracker = RouteTracker(Echo()).fit(np.eye(2 * N), names.repeat(2))
    assert_array_equal(tracker.route_, names)
    answers = tracker.predict(SEEN[:, names.argsort()])
    assert_array_equal(answers, names[TRACKER.predict(SEEN)])


def test_a_saved_pipeline_tracks_files(tmp_path):
    paths = write(tmp_path / "frames", X[:3])
    locator = make_pipeline(GeometricContextTransformer(gradients=True), LOCATION)
    save_model(RouteTracker(locator).fit(paths), tmp_path / "model")
    tracker = load_model(tmp_path / "model")
    assert [*tracker.track(paths)] == [*tracker.track(iter(X[:3]))] == [0, 1, 2]


def test_a_frozen_estimator_must_know_the_route():
    tracker = RouteTracker(FrozenEstimator(clone(LOCATION).fit(X[:3], range(3))))
    assert tracker.fit(X[:3]).predict(X[:3]).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="know the 4 places"):
        tracker.fit(X[:4])


def test_track_refuses_at_once():
    with pytest.raises(NotFittedError):
        RouteTracker(LOCATION).track(iter(X))
    for lone in X[0], "frame.png":
        with pytest.raises(ValueError, match="wrap it in a list"):
            TRACKER.track(lone)
