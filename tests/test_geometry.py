import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import img_as_float, img_as_uint
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_stf import (
    GeometricContextTransformer,
    LocationForestClassifier,
    SemanticTextonForestClassifier,
)
from sklearn_stf._estimators._geometry import _model, _transformer
from sklearn_stf._features import pool, stretch
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import ImageSequence, load_model, save_model

METHOD = _model.PACKAGED_METHOD
SCENES = make_scenes(8, shape=(240, 324), random_state=7)  # the model saw seeds 0 and 1
PHOTO = SCENES.data[0]
MAIN = np.array([0, 1, 1, 1, 1, 1, 2])  # ground, vertical, sky


def layout(photo, **params):
    return GeometricContextTransformer(**params).fit_transform([photo])[0]


def agreement(a, b):
    return np.mean(a.argmax(axis=-1) == b.argmax(axis=-1))


@pytest.fixture(scope="module")
def maps():
    return GeometricContextTransformer().fit_transform(SCENES.data)


def test_finds_surfaces_and_sides(maps):
    truth = SCENES.surfaces
    assert np.mean(MAIN[maps.argmax(axis=-1)] == MAIN[truth]) > 0.85
    sides = maps[..., 1:4].argmax(axis=-1) + 1
    assert np.mean((sides == truth)[np.isin(truth, [1, 2, 3])]) > 0.75


def test_mirror_swaps_left_and_right(maps):
    mirrored = GeometricContextTransformer().fit_transform(SCENES.data[:, :, ::-1])
    lead, swapped = (m[..., 1] - m[..., 3] for m in (maps, mirrored[:, :, ::-1]))
    assert np.mean((lead * swapped < 0)[abs(lead) > 0.3]) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (61, 83), (3, 20_000), (900, 40)])
@pytest.mark.parametrize("stride", [1, 7, np.uint8(200)])
def test_any_shape_gives_likelihoods_and_gradients(shape, stride):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    maps = layout(photo, stride=stride, gradients=True)
    assert maps.shape == (*np.ceil(np.divide(shape, stride)), 15)
    assert maps.dtype == np.float32
    assert 0 <= maps.min() <= maps.max() <= 1
    assert_allclose(maps[..., :7].sum(axis=-1), 1, atol=1e-5)


def test_size_does_not_change_the_layout(maps):
    large = PHOTO.repeat(5, axis=0).repeat(5, axis=1)
    assert_allclose(layout(large, stride=5), maps[0], atol=1e-6)


def test_darker_and_grey_copies_give_nearly_the_same(maps):
    assert agreement(layout(PHOTO // 2), maps[0]) > 0.9
    greys = [np.asarray(Image.fromarray(photo).convert("L")) for photo in SCENES.data]
    assert agreement(np.array([*map(layout, greys)]), maps) > 0.75


@pytest.mark.parametrize("convert", [img_as_float, img_as_uint])
def test_dtypes_follow_scikit_image(maps, convert):
    assert_array_equal(layout(convert(PHOTO)), maps[0])


def test_gradients_are_appended_by_direction():
    bars = np.tile(np.arange(240, dtype=np.uint8) // 20 % 2 * 200, (240, 1))
    context = GeometricContextTransformer(gradients=True).fit([bars])
    names = context.get_feature_names_out()
    upright, level = context.transform([bars, bars.T])
    assert names[:7].tolist() == SCENES.surface_names
    assert names[7:][upright[..., 7:].sum(axis=(0, 1)).argmax()] == "gradient 0"
    assert names[7:][level[..., 7:].sum(axis=(0, 1)).argmax()] == "gradient 90"
    assert_array_equal(upright[..., :7], layout(bars))


def test_nan_stays_where_it_is(maps):
    photo = img_as_float(PHOTO)
    photo[100:104, 50:60, 1] = np.nan
    found = layout(photo)
    assert_array_equal(np.isnan(found).any(axis=-1), np.isnan(photo).any(axis=-1))
    assert agreement(found, maps[0]) > 0.97


def test_paths_and_large_results_are_lazy(maps, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    context = GeometricContextTransformer(n_jobs=2).fit(SCENES.data)
    assert_array_equal(context.transform(SCENES.data[:2]), maps[:2])
    with config_context(working_memory=1):
        results = [context.transform(X) for X in ([PHOTO], [tmp_path / "photo.png"])]
    context.set_params(stride=9)
    for result in results:
        assert isinstance(result, ImageSequence)
        assert_array_equal(pickle.loads(pickle.dumps(result))[0], maps[0])


def test_saved_pipeline_carries_the_model(tmp_path, monkeypatch):
    scenes = make_scenes(8, n_places=4, shape=(60, 80), random_state=0)
    locator = make_pipeline(
        GeometricContextTransformer(gradients=True),
        LocationForestClassifier(random_state=0),
    ).fit(scenes.data[:4], scenes.places[:4])
    assert_array_equal(locator.predict(scenes.data[4:]), scenes.places[4:])
    assert locator[0].estimator_ is not _model.load_forests()[0]
    save_model(locator, tmp_path / "locator.stf")
    monkeypatch.delattr(_transformer, "load_forests")
    assert_array_equal(
        load_model(tmp_path / "locator.stf").predict_proba(scenes.data),
        locator.predict_proba(scenes.data),
    )


def test_location_forest_has_only_part_of_a_lazy_map_computed():
    photos = SCENES.data[:3].repeat(4, axis=1).repeat(4, axis=2)
    context = GeometricContextTransformer().fit(photos)
    eager, lazy = map(context.transform, (photos, ImageSequence(photos, np.asarray)))
    forest = LocationForestClassifier(20, random_state=0)
    expected = forest.fit(eager, range(3)).predict_proba(eager)
    assert_array_equal(forest.fit(lazy, range(3)).predict_proba(lazy), expected)
    tracemalloc.start()
    forest.predict(lazy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < eager[0].nbytes / 2


def test_packaged_model_is_small():
    assert sum(path.stat().st_size for path in _model.FILES) < 5e6


def test_frozen_segmenter_replaces_the_model():
    X = np.random.default_rng(0).normal(500, 100, (3, 12, 18, 2))
    forest = SemanticTextonForestClassifier(4, random_state=0)
    proba = forest.fit(X, np.where(X[..., 0] > 500, 9, 4)).predict_proba(X)
    context = clone(GeometricContextTransformer(FrozenEstimator(forest))).fit(X)
    forest.fit(X, (X[..., 1] > 500).astype(int))
    assert_array_equal(context.transform(X), proba)
    assert context.get_feature_names_out().tolist() == ["class 4", "class 9"]
    pooled = context.set_params(stride=3, gradients=True).transform(X)
    assert pooled.shape == (3, 4, 6, 10)
    expected = proba.reshape(3, 4, 3, 6, 3, 2).mean(axis=(2, 4))
    assert_allclose(pooled[..., :2], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, PHOTO, "wrap it in a list"),
        ({}, PHOTO[..., 0], "2-D table"),
        ({}, [PHOTO, PHOTO.astype(float)], "image 1 has float64 values"),
        ({}, [np.dstack([PHOTO, PHOTO])], "Expected 3 channel.*image 0 has 6"),
        ({"stride": 0}, [PHOTO], "'stride' parameter"),
        ({"estimator": SemanticTextonForestClassifier()}, [PHOTO], "FrozenEstimator"),
        (
            {"estimator": FrozenEstimator(StandardScaler().fit([[0]]))},
            [PHOTO],
            "must hold a segmenter",
        ),
    ],
)
def test_refusals(params, X, message):
    with pytest.raises(ValueError, match=message):
        GeometricContextTransformer(**params).fit_transform(X)


def test_unfitted():
    with pytest.raises(NotFittedError):
        GeometricContextTransformer().transform([PHOTO])
    frozen = FrozenEstimator(SemanticTextonForestClassifier())
    with pytest.raises(NotFittedError):
        GeometricContextTransformer(frozen).fit([PHOTO])


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((425, 640), (240, 360)), ((40, 30), (318, 240)), ((100, 1600), (120, 1920))],
)
def test_standard_size(shape, expected):
    assert METHOD.size.standardize(np.zeros((*shape, 3), np.uint8)).shape == (
        *expected,
        3,
    )


def test_stretch_is_the_box_mean_and_interpolates():
    values = np.random.default_rng(0).integers(0, 256, (11, 14, 2), dtype=np.uint8)
    assert_allclose(
        stretch(values.astype("f4"), (11, 14), 4), pool(values, 4, 4), atol=0.6
    )
    ramp = stretch(np.float32([[[0], [4]]]), (1, 4), 1)
    assert_allclose(ramp.ravel(), [0, 1, 3, 4])


@pytest.mark.parametrize(
    ("degrees", "expected"), [(0, 6), (6, 7), (-13, 4), (40, 10), (90, 0)]
)
def test_slopes_fall_in_their_bin(degrees, expected):
    y, x = np.indices((48, 60))
    phase = y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))
    lines = (128 + 100 * np.sin(phase / 2)).astype(np.uint8)
    histograms = METHOD.slopes.histograms(lines, 6)
    assert histograms.shape == (8, 10, 12)
    assert np.all(histograms[1:-1, 1:-1].argmax(axis=-1) == expected)
    mirrored = METHOD.slopes.histograms(lines[:, ::-1], 6)
    assert_array_equal(METHOD.slopes.mirror(mirrored), histograms)


def test_expose_undoes_a_gain_within_a_limit():
    ramp = np.tile(np.arange(0, 256, 2, dtype=np.uint8)[:, None], (8, 1, 3))
    assert_array_equal(METHOD.colors.expose(ramp // 2), METHOD.colors.expose(ramp))
    assert METHOD.colors.expose(ramp // 50).max() == 15


def test_borders_move_onto_edges():
    photo = np.zeros((20, 40, 3), np.uint8)
    photo[:, 20:] = 200
    share = np.clip((np.arange(40) - 22.5) / 20 + 0.5, 0.05, 0.95)
    proba = np.tile(np.c_[1 - share, share], (20, 1, 1)).astype(np.float32)
    assert proba[0, 21].argmax() == 0
    assert_array_equal(
        METHOD.colors.follow(proba, photo).argmax(axis=-1), photo[..., 0] > 0
    )
