"""The estimators on volumes. Their files are in test_volume_files.py."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from volumes import balls_and_rods

import sklearn_stf as stf
from sklearn_stf import CSSRelabeler, css_relabel, metrics
from sklearn_stf._data import _cropping
from sklearn_stf._estimators._texton import _crops
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import load_model, save_model
from sklearn_stf.model_selection import split_by_region

(X, Y), (X_NEW, Y_NEW) = balls_and_rods(0), balls_and_rods(1)
STROKES = np.where(np.c_[: len(Y)][..., None] % 12 == 6, Y, np.int8(-1))


def forest(n_estimators=16, **params):
    params = {"max_samples": 8000, "random_state": 0} | params
    return stf.SemanticTextonForestClassifier(n_estimators, **params)


@cache
def relabeler():
    return CSSRelabeler(forest(32)).fit([X], [Y])


def iou(model, volume=X_NEW, truth=Y_NEW):
    return metrics.mean_iou([truth], model.predict([volume]))


def test_balls_and_rods_are_told_apart_only_as_a_volume():
    assert iou(relabeler()) > 0.9
    slices = CSSRelabeler(forest(32)).fit(X, Y)
    assert metrics.mean_iou(Y_NEW, slices.predict(X_NEW)) < 0.8


def test_a_few_labelled_slices_will_do():
    assert iou(forest(32).fit([X], [STROKES])) > 0.85


@pytest.mark.parametrize("learning_rate", ["auto", None])
def test_a_volume_of_one_slice_gives_what_its_image_gives(learning_rate):
    scenes = make_scenes(3, shape=(40, 56), random_state=0)
    model = CSSRelabeler(forest(8, learning_rate=learning_rate, scale="pixel"))
    expected = model.fit(scenes.data[:2], scenes.target[:2]).predict_proba(scenes.data)
    volumes, labels = scenes.data[:, None], scenes.target[:, None]
    found = model.fit(volumes[:2], labels[:2]).predict_proba(volumes)
    assert found.shape == expected[:, None].shape
    assert np.mean(found[:, 0].argmax(-1) == expected.argmax(-1)) > 0.9


@pytest.mark.parametrize("learning_rate", ["auto", None])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (1, 3, 1), (2, 2, 6)])
def test_a_voxel_is_felt_equally_far_along_each_axis(spacing, learning_rate):
    rng = np.random.default_rng(0)
    volume = rng.integers(0, 256, (70, 70, 70), np.uint8)
    model = forest(8, spacing=spacing, radius=6, n_stages=1, cues="color")
    model.set_params(learning_rate=learning_rate, stride=1, augment=False)
    model.fit([volume[:30, :30, :30]], [rng.integers(0, 2, (30, 30, 30))])
    altered = volume.copy()
    altered[33:37, 33:37, 33:37] = 255
    before, after = model.predict_proba([volume, altered])
    felt = np.argwhere((before != after).any(axis=-1))
    distances = (np.ptp(felt, axis=0) - 3) * spacing
    assert distances.min() > 10 * min(spacing)
    assert distances.max() <= 1.5 * distances.min()


def test_an_image_may_have_oblong_pixels():
    splits = forest(spacing=(4, 1), radius=12).fit(X[:4], Y[:4]).describe_splits()
    assert_allclose(splits[["y_a", "x_a"]].abs().max(), [13 / 4, 13], atol=1)


def test_splits_tell_their_slices():
    splits = forest(spacing=(4, 1, 1), radius=12).fit([X], [Y]).describe_splits()
    assert_allclose(splits[["z_a", "y_a", "x_a"]].abs().max(), [13 / 4, 13, 13], atol=1)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"stride": 2, "spacing": (3, 1, 1)},
        {"spacing": (1, 2, 1), "cues": ("color", "texture", "position")},
        {"learning_rate": None, "max_depth": 5, "n_candidates": 20},
    ],
)
def test_tiles_and_threads_change_nothing(params, eager_threads):
    model = forest(4, **{"radius": 3, "cues": "color"} | params)
    model = CSSRelabeler(model, reach=3, patch_size=4).fit([X[:16]], [Y[:16]])
    volume = np.float32(np.vstack([X_NEW, X]) / 255)
    volume[5:9, 10:30, :8] = np.nan
    (expected,) = model.predict_proba([volume])
    assert_array_equal(np.isnan(expected[..., 0]), np.isnan(volume))
    with config_context(working_memory=1):
        (found,) = model.set_params(n_jobs=2).predict_proba([volume])
    assert_array_equal(found, expected)


@pytest.mark.parametrize("n_channels", [1, 2, 3, 10])
def test_channels_come_last(n_channels):
    volume = X[:12, ..., None].repeat(n_channels, axis=3)
    model = CSSRelabeler(forest(4)).fit(volume[None], Y[None, :12])
    assert model.n_features_in_ == n_channels
    (labels,) = model.predict(volume[None])
    assert np.mean((labels > 0) == (Y[:12] > 0)) > 0.95


def test_all_that_a_forest_returns_has_the_slices_first():
    model = forest(4, stride=2)
    assert model.fit_transform([X], [Y])[0].shape == (*X.shape, 3)
    assert model.apply([X[:3]])[0].shape == (3, *X.shape[1:], 4)
    with config_context(working_memory=0.1):
        assert_array_equal(model.transform([X[:9]])[0], model.predict_proba([X[:9]])[0])


def test_a_search_and_a_pipeline_take_volumes():
    volumes, labels, cv = split_by_region([X], [STROKES], 2, random_state=0)
    model = CSSRelabeler(make_pipeline(forest(4), forest(4)))
    grid = {"estimator__semantictextonforestclassifier-1__radius": [0, 6]}
    scoring = metrics.get_scorer("mean_iou")
    search = GridSearchCV(model, grid, cv=cv, scoring=scoring, error_score="raise")
    assert search.fit(volumes, labels).best_score_ > 0.5
    assert search.predict([X_NEW])[0].shape == X_NEW.shape


def test_scores_pool_the_voxels():
    model = relabeler()
    (predicted,) = model.predict([X_NEW])
    accuracy = np.mean(predicted == Y_NEW)
    assert model.score([X_NEW], [Y_NEW]) == pytest.approx(accuracy)
    assert metrics.pixel_accuracy([Y_NEW], [predicted]) == pytest.approx(accuracy)
    with pytest.raises(ValueError, match="same depth, height and width"):
        metrics.mean_iou([Y_NEW], [predicted[1:]])


def test_slices_vote_on_each_other():
    volume = np.zeros((17, 32, 32), np.uint8)
    proba = np.full((*volume.shape, 2), [0.8, 0.2])
    proba[8] = [0.4, 0.6]
    assert css_relabel(volume, proba).argmax(axis=-1)[8].all()
    assert not css_relabel([volume], [proba])[0].argmax(axis=-1).any()


def test_a_frozen_forest_is_relabelled_without_labels():
    model = CSSRelabeler(FrozenEstimator(relabeler().estimator_)).fit([X])
    assert_array_equal(model.predict([X_NEW])[0], relabeler().predict([X_NEW])[0])


@pytest.mark.parametrize("depth", [1, 8])
def test_a_saved_model_keeps_its_spacing(depth, tmp_path):
    model = CSSRelabeler(forest(4, spacing=[3, 1, 1])).fit([X[:depth]], [Y[:depth]])
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.spacing_ == (3, 1, 1)
    assert_allclose(loaded.predict_proba([X])[0], model.predict_proba([X])[0], rtol=0)


def test_a_volume_beyond_the_budget_is_seen_around_its_labels(monkeypatch):
    monkeypatch.setattr(_crops, "PLANE_BUDGET", 2**23)
    monkeypatch.setitem(_crops.TILES, 3, (8, 32, 32))
    volume, labels = np.vstack([X] * 9), np.full((9 * len(X), *X.shape[1:]), -1)
    labels[150], labels[260] = Y[150 % len(X)], Y[260 % len(X)]
    assert iou(forest(32, n_stages=1).fit([volume], [labels])) > 0.7


def test_a_stored_volume_is_read_only_around_its_labels(monkeypatch):
    monkeypatch.setattr(_cropping, "MAX_WHOLE", 1000)
    volume, labels = np.vstack([X] * 9), np.full((9 * len(X), *X.shape[1:]), -1)
    labels[150], slices = Y[150 % len(X)], set()

    class Stored:
        shape, dtype, ndim, size = volume.shape, volume.dtype, 3, volume.size
        chunks, attrs = (8, 8, 8), {"spacing": [2, 1, 1]}

        def __getitem__(self, key):
            slices.update(range(len(volume))[key[0]])
            return volume[key]

    model = CSSRelabeler(forest(32)).fit([Stored()], [labels])
    assert (min(slices), max(slices)) == (150 - 32, 150 + 32)
    assert model.spacing_ == (2, 1, 1)
    assert iou(model) > 0.7


def test_an_unpainted_canvas_is_noticed_in_a_volume():
    rng = np.random.default_rng(0)
    volume = rng.normal(100, 5, (6, 96, 96)) + 50 * (np.arange(96) >= 48)
    strokes = np.zeros(volume.shape, np.uint8)
    strokes[2, 10:90:16, 5:40], strokes[2, 10:90:16, 55:90] = 1, 2
    with pytest.raises(ValueError, match="ignore_label=0"):
        forest().fit([volume], [strokes])


@pytest.mark.parametrize(
    ("volumes", "labels", "params", "message"),
    [
        ([X], [Y[1:]], {}, "same depth, height and width"),
        ([X[0]], [Y], {}, r"depth, height, width.*\(48, 48\)"),
        ([X, X[0]], [Y, Y[0]], {}, "volume 1"),
        ([X[0], X], [Y[0], Y], {}, "channel"),
        (X, Y, {"spacing": (1, 1, 1)}, "spacing of 2 numbers.*wrap"),
        ([X], [Y], {"spacing": (1, 1)}, "spacing of 3 numbers"),
        ([X], [Y], {"spacing": ("a", "b", "c")}, "spacing of 3 numbers"),
        ([X], [Y], {"spacing": (0, 1, 1)}, "positive"),
        ([X], [Y], {"spacing": (np.nan, 1, 1)}, "positive"),
        ([X], [Y], {"spacing": (1e9, 1, 1)}, "within 256 times"),
        ([X], [Y], {"scale": "frame"}, "for photos"),
        ([X], [Y], {"image_prior": True}, "for photos"),
    ],
)
def test_refused_in_fit(volumes, labels, params, message):
    with pytest.raises(ValueError, match=message):
        forest(**params).fit(volumes, labels)


@pytest.mark.parametrize(
    ("volumes", "message"),
    [
        (X, "lone image or volume: wrap it"),
        (X[..., None], "lone image or volume: wrap it"),
        ([X[0]], r"image\[None\]"),
        ([X[..., :3]], r"image\[None\]"),
        ([np.broadcast_to(X[0, 0, 0], (2**11,) * 3)], "limit"),
    ],
)
def test_refused_in_predict(volumes, message):
    with pytest.raises(ValueError, match=message):
        relabeler().predict(volumes)


@pytest.mark.parametrize(
    "make",
    [
        stf.PixelClassifier,
        stf.SurfaceLayoutClassifier,
        stf.BagOfSemanticTextons,
        stf.GeometricContextTransformer,
        stf.RandomPixelPairFeatures,
        stf.LocationForestClassifier,
        lambda: stf.BagOfSemanticTextons(FrozenEstimator(relabeler().estimator_)),
    ],
)
@pytest.mark.parametrize("volume", [X[:8], np.stack([X[:8]] * 3, axis=-1)])
def test_other_estimators_say_that_they_take_no_volumes(make, volume):
    model = make()
    y = [0, 1] if isinstance(model, stf.LocationForestClassifier) else [Y[:8]] * 2
    with pytest.raises(ValueError, match=r"Only .* take volumes"):
        model.fit([volume] * 2, y).transform([volume])
