"""What the forest makes of an instrument's bands, values, sizes and scribbles."""

import numpy as np
import pytest
from models import assert_same
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data
from sklearn.pipeline import make_pipeline

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier, css_relabel
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import load_model, save_model
from sklearn_stf.metrics import mean_iou


def forest(**params):
    return SemanticTextonForestClassifier(32, random_state=0, **params)


def blocks(n_images, n_classes, side, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(n_classes, size=(n_images, 64 // side, 64 // side))
    return ids.repeat(side, axis=1).repeat(side, axis=2), rng


def blobs(shape, share, seed):
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=shape), 4)
    return (field > np.quantile(field, 1 - share)).astype(int), rng


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("levels", [(100, 160, 50_000), (60_000, 59_940, 20)], ids=str)
def test_a_far_off_class_leaves_the_others_their_contrast(levels, dtype, tmp_path):
    y, rng = blocks(4, 2, 8, 0)
    y[:, :8, :8] = 2
    images = rng.normal(np.take(levels, y), 5).clip(0).astype(dtype)
    model = forest().fit(images[:2], y[:2])
    assert model.score(images[2:], y[2:]) > 0.98
    save_model(model, tmp_path / "model")
    assert_same(load_model(tmp_path / "model").predict(images), model.predict(images))


def test_rare_bright_classes_are_not_clipped_to_one_level():
    rng = np.random.default_rng(0)
    images, y = rng.normal(100, 5, (2, 400, 400)), np.zeros((2, 400, 400), int)
    for k, (row, col) in enumerate(rng.integers(390, size=(12, 2))):
        spot = k % 2, slice(row, row + 3), slice(col, col + 3)
        y[spot] = 1 + k // 2 % 2
        images[spot] = 500 * 6 ** (k // 2 % 2)
    images = images.astype(np.uint16)
    model = forest(ignore_label=-1, radius=0, patch_size=1, cues="color")
    predicted = model.fit(images[:1], y[:1]).predict(images[1:])
    assert (predicted == y[1:])[y[1:] > 0].all()


def test_values_that_fit_a_byte_stay_on_a_line():
    y, rng = blocks(2, 3, 8, 0)
    images = rng.normal(1000 + 300 * y, 100).astype(np.uint16)
    assert forest().fit(images, y).value_range_.curved == ()


def test_three_bands_are_rgb_only_if_they_share_their_detail():
    y, rng = blocks(1, 2, 8, 0)
    photo = data.astronaut()[None, :256:4, :256:4]
    bands = rng.normal(100 + 8 * y[..., None], 6, photo.shape).astype(np.uint8)
    for images, rgb, expected in [
        (photo, "auto", True),
        (photo, False, False),
        (bands, "auto", False),
        (bands, True, True),
        (bands[..., :2], True, False),
    ]:
        model = forest(rgb=rgb, n_stages=1).fit(images, y)
        assert model.value_range_.is_rgb is expected
        relabeler = CSSRelabeler(forest(n_stages=1), rgb=rgb).fit(images, y)
        assert relabeler.value_range_.is_rgb is expected


def test_classes_that_differ_only_in_brightness_are_learned():
    y, rng = blocks(24, 6, 32, 0)
    images = rng.normal(100 + 8 * y[..., None], 6, (*y.shape, 3)).astype(np.uint8)
    assert forest().fit(images[:16], y[:16]).score(images[16:], y[16:]) > 0.95


@pytest.mark.parametrize(("n_bands", "band"), [(5, 2), (40, 17)])
def test_texture_in_any_one_band_is_seen(n_bands, band):
    y, rng = blocks(3, 2, 32, 1)
    y[:, :32, :32], y[:, :32, 32:] = 0, 1
    images = rng.normal(size=(*y.shape, n_bands))
    smooth = gaussian_filter(rng.normal(size=y.shape), (0, 1.5, 1.5))
    images[..., band] = np.where(y, smooth / smooth.std(), images[..., band])
    assert forest().fit(images[:2], y[:2]).score(images[2:], y[2:]) > 0.87


def test_scribbles_survive_a_change_of_light():
    truth, rng = blobs((160, 160), 0.3, 0)
    image = rng.normal(90 + 30 * truth, 10).astype(np.uint8)
    model = forest().fit([image], [np.where(np.arange(160) % 20, -1, truth)])
    assert mean_iou([truth], model.predict([image + 40])) > 0.75


def test_a_rare_class_is_not_taken_to_be_as_common_as_its_scribbles():
    truth, rng = blobs((200, 200), 0.03, 0)
    image = rng.normal(100 + 10 * truth, 20).astype(np.uint8)
    strokes = np.where(rng.random(truth.shape) < np.take([0.01, 0.3], truth), truth, -1)
    auto, plain = (
        forest(class_weight=weight).fit([image], [strokes]).predict([image])
        for weight in ("auto", "sqrt")
    )
    assert mean_iou([truth], auto) > mean_iou([truth], plain) + 0.03
    assert (auto[0] == 1)[strokes == 1].mean() > 0.8


def test_dense_labels_are_balanced_for_mean_iou():
    rng = np.random.default_rng(0)
    truth = (rng.random((300, 300)) < 0.03).astype(int)
    images = rng.normal(100 + 16 * truth, 20, (2, 300, 300)).astype(np.uint8)
    params = {"n_stages": 1, "cues": "color", "radius": 0, "patch_size": 1}
    auto, plain = (
        forest(class_weight=weight, **params).fit(images[:1], [truth])
        for weight in ("auto", "sqrt")
    )
    scores = [mean_iou([truth], model.predict(images[1:])) for model in (auto, plain)]
    assert scores[0] > scores[1] + 0.002


@pytest.fixture(scope="module")
def streets():
    scenes = make_scenes(20, shape=(60, 80), random_state=0)
    return scenes.data, scenes.target


def enlarge(maps, n):
    return maps.repeat(n, axis=1).repeat(n, axis=2)


def test_a_model_of_photos_does_not_mind_their_size(streets):
    X, y = streets
    model = CSSRelabeler(forest(rgb=True)).fit(X[:14], y[:14])
    assert model.estimator_.scale_ == "frame"
    for each in model, model.estimator_:
        small = each.predict(X[14:])
        assert (each.predict(enlarge(X[14:], 5))[:, 2::5, 2::5] == small).mean() > 0.999
    leaves = model.estimator_.apply(X[:1])
    assert_array_equal(model.estimator_.apply(enlarge(X[:1], 3)), enlarge(leaves, 3))


def test_training_photos_of_another_size_are_brought_to_the_usual_one(streets):
    X, y = streets
    mixed = [[*maps[:12], *enlarge(maps[12:], 3)] for maps in (X, y)]
    same, other = (
        forest(rgb=True, image_prior=False).fit(*each) for each in ((X, y), mixed)
    )
    assert_same(other.predict(X), same.predict(X))


def test_a_mask_of_another_size_is_still_refused(streets):
    X, y = streets
    with pytest.raises(ValueError, match="same height and width"):
        forest(scale="frame").fit(list(X), [*y[:-1], *enlarge(y[-1:], 2)])


def test_a_model_of_tiles_does_as_well_on_their_mosaic():
    truth, rng = blobs((256, 256), 0.4, 0)
    mosaic = rng.normal(100 + 25 * truth, 20)[..., None] * [1, 0.8, 0.6]
    mosaic = mosaic.astype(np.uint8)
    X, y = (
        np.array(
            [
                each[i : i + 64, j : j + 64]
                for i, j in 64 * np.indices((4, 4)).reshape(2, -1).T
            ]
        )
        for each in (mosaic, truth)
    )
    model = forest().fit(X, y)
    assert (model.value_range_.is_rgb, model.scale_) == (True, "pixel")
    assert "position" not in model.cues_
    assert model.score([mosaic], [truth]) > model.score(X, y) - 0.005


def test_a_slope_across_the_image_does_not_decide_what_is_rgb():
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 128)[:, None]
    photo = [200, 120, 40] + [-160, 0, 160] * ramp + rng.normal(0, 3, (32, 128, 1))
    bands = 40 + 160 * ramp + rng.normal(0, 3, (32, 128, 3))
    y = [np.indices((32, 128))[1] // 64]
    models = [forest(n_stages=1).fit([x.astype(np.uint8)], y) for x in (photo, bands)]
    assert [model.value_range_.is_rgb for model in models] == [True, False]


@pytest.mark.parametrize("row", [10, 11])
def test_a_thin_stroke_survives_the_shrinking_of_its_photo(row, streets):
    X, y = streets
    large, stroke = np.full((120, 160, 3), 90, np.uint8), np.full((120, 160), -1)
    large[6:15], stroke[row], stroke[41] = (255, 0, 255), 99, 0
    model = forest(scale="frame").fit([*X[:2], large], [*y[:2], stroke])
    assert (model.predict([large])[0][row] == 99).mean() > 0.9


def test_gaps_in_an_enlarged_photo_stay_where_they_are(streets):
    X, y = streets
    model, image = forest(scale="frame").fit(X[:2], y[:2]), enlarge(X[3:4], 2) / 255
    image[0, 1::2] = image[0, 10, 10] = image[0, 40:50, 60:90] = np.nan
    assert_array_equal(model.apply(image)[..., 0] == -1, np.isnan(image[..., 0]))


def test_the_relabeler_follows_a_forest_inside_a_pipeline(streets):
    X, y = (each[:2] for each in streets)
    for rgb in True, False:
        model = CSSRelabeler(make_pipeline(forest(rgb=rgb))).fit(X, y)
        assert model.value_range_.is_rgb is rgb


def test_of_many_bands_those_that_tell_a_class_keep_their_planes():
    (truth,), rng = blocks(1, 3, 16, 0)
    image = rng.normal(100, 10, (*truth.shape, 60))
    image[..., 41] += 30 * (truth == 1)
    image[..., 57] = rng.normal(100, np.where(truth == 2, 30, 10))
    model = forest().fit([image], [np.where(np.arange(64) % 5, -1, truth)])
    bands = [name for name in model.model_.features.names if name.startswith("color")]
    assert len(bands) == 32
    assert {"color 41", "color 57"} <= {*bands}
    assert model.score([image], [truth]) > 0.9


@pytest.mark.parametrize("band", [1, 4])
def test_relabelling_follows_the_one_band_that_shows_the_classes(band):
    (truth,), rng = blocks(1, 2, 16, 0)
    truth = np.roll(truth.repeat(2, axis=0).repeat(2, axis=1), (3, 5), (0, 1))
    image = gaussian_filter(rng.normal(size=(128, 128, 6)), (6, 6, 0))
    image[..., band] = rng.normal(truth, 0.1)
    blurred = gaussian_filter(np.eye(2)[truth] + rng.random((128, 128, 2)), (6, 6, 0))
    proba = np.roll(blurred, 3, axis=1) ** 3
    proba /= proba.sum(axis=2, keepdims=True)
    before, after = (
        np.mean(each.argmax(axis=2) != truth)
        for each in (proba, css_relabel([image], [proba])[0])
    )
    assert after < before / 3


def test_lines_far_from_the_middle_of_a_large_image_are_spared():
    truth, rng = np.zeros((1200, 1200), int), np.random.default_rng(0)
    truth[20:380:30] = 1
    image = rng.normal(100 + 60 * truth, 10).astype(np.uint8)
    strokes = np.where(np.arange(1200) % 100, -1, truth)
    model = CSSRelabeler(forest()).fit([image], [strokes])
    assert model.structure_.protection.tolist() == [0, 1]
