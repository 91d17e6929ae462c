"""Pixels as users store them, through every estimator from end to end."""

import joblib
import numpy as np
import pandas as pd
import pytest
import tifffile
from models import (
    PLACES,
    SEGMENTERS,
    X,
    Y,
    assert_same,
    every_learner,
    every_model,
    every_segmenter,
    fitted,
    make,
    output,
    target,
    write,
)
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from sklearn_stf._data import _masks, _readers
from sklearn_stf.io import ImageSequence
from sklearn_stf.metrics import get_scorer

FORMS = {
    "uint16": X.astype(np.uint16) * 257,
    "big-endian": (X.astype(np.uint16) * 257).astype(">u2"),
    "float 0..1": X / 255,
    "float32 0..1": (X / 255).astype(">f4"),
    "float 0..255": X.astype(float),
    "int64": X.astype(np.int64),
    "Fortran order": np.asfortranarray(X),
    "strided": X[:, ::-1].repeat(2, axis=2)[:, ::-1, ::2],
}


@pytest.mark.parametrize("name", ["relabeler", "pixel_classifier", "location", "bag"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_trains_the_same_model(name, form):
    model = make(name).fit(FORMS[form], target(name))
    assert_same(output(model, FORMS[form][:2]), output(fitted(name), X[:2]))


@every_model
def test_another_form_gives_the_same_result_or_says_why_not(name, tmp_path):
    np.save(tmp_path / "images", X)
    mapped = np.load(tmp_path / "images.npy", mmap_mode="r")
    model = fitted(name)
    for form, images in (FORMS | {"memory-mapped": mapped}).items():
        if form == "float 0..255":
            with pytest.raises(ValueError, match="scale cannot be known"):
                output(model, images[:2])
        else:
            assert_same(output(model, images[:2]), output(model, X[:2]))


def with_hot_pixel(images):
    images[:, 5, 5] = 65535
    return images


@pytest.mark.parametrize("name", ["relabeler", "pixel_classifier"])
@pytest.mark.parametrize(
    "images",
    [
        pytest.param(X.astype(np.uint16) * 16, id="12 bits"),
        pytest.param(X.astype(np.uint16), id="8 bits in 16"),
        pytest.param(X.astype(np.int16) * 8 - 1000, id="signed"),
        pytest.param(X * -1e-6 - 40, id="negative and faint"),
        pytest.param(with_hot_pixel(X.astype(np.uint16)), id="hot pixel"),
    ],
)
def test_narrow_ranges_keep_their_contrast(name, images):
    assert make(name).fit(images, Y).score(images, Y) > fitted(name).score(X, Y) - 0.04


@every_model
def test_a_grey_file_among_colour_ones(name, tmp_path):
    paths = write(tmp_path / "images", X)
    Image.fromarray(X[0, ..., 1]).save(paths[0])
    expanded = np.concatenate([X[:1, ..., [1, 1, 1]], X[1:]])
    expected = output(make(name).fit(expanded, target(name)), expanded[:2])
    assert_same(output(make(name).fit(paths, target(name)), paths[:2]), expected)


@every_learner
@pytest.mark.parametrize("bands", [0, [0, 2], [0, 1, 2] * 3], ids=["1", "2", "9"])
def test_any_number_of_bands(name, bands):
    images, y = X[..., bands], target(name)
    model = make(name).fit(images, y)
    assert model.n_features_in_ == np.size(bands)
    assert np.isfinite(output(model, images[:2])).all()
    if hasattr(model, "score"):
        assert model.score(images, y) > 0.7


@every_segmenter
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_missing_pixels_are_unlabelled_and_do_not_spread(name, value):
    images, missing = X / 255, np.zeros(Y.shape, bool)
    missing[:, 8:12, 10:16] = missing[:, 0, 0] = missing[3] = True
    images[missing, 1] = value
    labels, proba = fitted(name).predict(images), fitted(name).predict_proba(images)
    assert_array_equal(labels == -1, missing)
    assert np.isnan(proba[missing]).all()
    assert_allclose(proba[~missing].sum(axis=-1), 1, atol=1e-5)
    assert (labels == fitted(name).predict(X))[~missing].mean() > 0.95


@every_segmenter
@pytest.mark.parametrize("hidden", [50, 3])
def test_labels_of_missing_pixels_teach_nothing(name, hidden):
    images, y = X / 255, Y.copy()
    images[:, :, 10:], y[:, :, 10:] = np.nan, -1
    expected = output(make(name).fit(images, y), X[:2] / 255)
    y[:, :, 10:] = hidden
    assert_same(output(make(name).fit(images, y), X[:2] / 255), expected)


@every_segmenter
def test_a_void_of_255_first_met_in_scoring_is_ambiguous(name):
    y = np.uint8(Y == 7)
    model = make(name).fit(X, y)
    y[:, :5] = 255
    with pytest.raises(ValueError, match="255 is ambiguous"):
        model.score(X, y)


@every_model
def test_one_image_on_another_scale_in_a_stack_is_refused(name):
    images = X / 255
    images[5] *= 255
    with pytest.raises(ValueError, match="scale cannot be known"):
        output(fitted(name), images)


@pytest.mark.parametrize("name", ["location", "pixel_pairs"])
def test_one_image_on_a_smaller_scale_in_a_stack_is_refused(name):
    images = X * 1.0
    model = make(name).fit(images, target(name))
    images[5] /= 255
    with pytest.raises(ValueError, match="image 5 has float64"):
        output(model, images)


@every_segmenter
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("container", [np.asarray, list])
def test_maps_that_cannot_all_fit_are_refused(name, method, container, monkeypatch):
    model = fitted(name)
    monkeypatch.setattr("sklearn_stf._utils._limits.memory_size", lambda: Y.size)
    with pytest.raises(MemoryError, match="it would take"):
        getattr(model, method)(container(X))


@pytest.mark.parametrize("name", ["relabeler", "pixel_classifier"])
def test_void_of_255_is_what_a_missing_pixel_gets(name):
    owner = "estimator__" if "ignore_label" not in SEGMENTERS[name].get_params() else ""
    y = np.select([Y == 3, Y == 7], [0, 1], 255).astype(np.uint8)
    model = make(name, **{f"{owner}ignore_label": 255}).fit(X, y)
    image = X[0] / 255
    image[2, 3] = np.nan
    assert np.argwhere(model.predict([image])[0] == 255).tolist() == [[2, 3]]
    assert model.score(X, y) == pytest.approx((model.predict(X) == y)[y < 255].mean())


@every_model
def test_nan_in_a_fortran_ordered_image(name):
    image = X[0] / 255
    image[3, 4] = np.nan
    expected = output(fitted(name), [image])
    assert_same(output(fitted(name), [np.asfortranarray(image)]), expected)


@every_model
def test_use_leaves_a_model_s_hash_alone(name):
    model = make(name).fit(X, target(name))
    before = joblib.hash(model)
    output(model, X[:1])
    assert joblib.hash(model) == before


@every_learner
def test_fit_decodes_each_file_once(name, tmp_path, monkeypatch):
    images = write(tmp_path / "images", X)
    y = write(tmp_path / "labels", Y) if name in SEGMENTERS else target(name)
    opened, decode = [], _readers.decode
    for module in _readers, _masks:
        monkeypatch.setattr(
            module, "decode", lambda p, *rest: opened.append(p) or decode(p, *rest)
        )
    make(name).fit(images, y)
    assert set(images) <= set(opened)
    assert len(opened) == len(set(opened))


GAPS = np.zeros(X.shape, bool)
GAPS[:, 8:12, 10:16, 1] = GAPS[:, :, :3] = True


@every_model
@pytest.mark.parametrize("form", [np.asanyarray, list])
@pytest.mark.parametrize("images", [X, X / 255], ids=["integers", "floats"])
def test_masked_pixels_are_as_nan(name, form, images):
    as_nan, masked = (
        np.where(GAPS, np.nan, images if name == "union" else X / 255),  # keeps units
        form(np.ma.array(images * ~GAPS, mask=GAPS)),
    )
    expected = output(make(name).fit(as_nan, target(name)), as_nan[:2])
    assert_same(output(make(name).fit(masked, target(name)), masked[:2]), expected)
    assert_array_equal(np.ma.array(masked).data, images * ~GAPS)


def test_the_no_data_of_integer_files_is_masked(tmp_path):
    images = np.where(GAPS, -9999, X.astype(np.int16))
    paths = [tmp_path / f"{i}.tif" for i in range(len(X))]
    for path, image in zip(paths, images, strict=True):
        tifffile.imwrite(
            path, image, photometric="rgb", extratags=[(42113, "s", 0, "-9999")]
        )
    masked = np.ma.array(images, mask=GAPS)
    expected = make("relabeler").fit(masked, Y).predict(masked)
    assert_array_equal(expected == -1, GAPS.any(axis=3))
    for files in paths, ImageSequence(paths):
        assert_same(make("relabeler").fit(files, Y).predict(files), expected)


def test_gaps_stay_where_they_are_in_a_photo_of_another_size():
    large = np.ma.array(X[0], mask=GAPS[0]).repeat(2, axis=0).repeat(2, axis=1)
    labels = make("forest", scale="frame").fit(X, Y).predict([large])[0]
    assert_array_equal(labels == -1, large.mask.any(axis=2))


@every_model
@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_a_picture_gives_the_same_as_an_array_and_as_a_file(name, mode, tmp_path):
    picture = Image.fromarray(X[0]).convert(mode)
    picture.save(tmp_path / "a.png")
    expected = output(fitted(name), [np.asarray(picture.convert("RGB"))])
    for image in tmp_path / "a.png", np.asarray(picture):
        assert_same(output(fitted(name), [image]), expected)


def test_opaque_alpha_is_no_channel_to_learn_from():
    rgba = np.pad(X, [(0, 0)] * 3 + [(0, 1)], constant_values=255)
    assert_same(output(make("forest").fit(rgba, Y), X), output(fitted("forest"), X))


@pytest.mark.parametrize("fourth", [0, 255, [0] * 9 + [128] + [255] * 22])
def test_the_model_tells_whether_a_tiff_has_alpha_or_a_fourth_band(fourth, tmp_path):
    tile = np.dstack([X[0], np.full(Y[0].shape, fourth, np.uint8)])
    tile[tile[..., 3] == 0] = 0
    tifffile.imwrite(path := tmp_path / "a.tif", tile)
    assert_array_equal(fitted("forest").predict([path])[0] == -1, tile[..., 3] == 0)
    bands = X[..., [0, 1, 2, 0]] // 2
    model = make("forest").fit([path, *bands], [None, *Y])
    assert_same(output(model, ImageSequence([path])), output(model, [tile]))


@every_segmenter
def test_lazy_maps_that_cannot_all_fit_are_refused_early(name, monkeypatch):
    model, opened = fitted(name), set()
    images = ImageSequence(range(1000), lambda i: opened.add(i) or X[0])
    monkeypatch.setattr("sklearn_stf._utils._limits.memory_size", lambda: 10**6)
    with pytest.raises(MemoryError, match="it would take"):
        model.predict_proba(images)
    assert len(opened) == 16
    monkeypatch.setattr("sklearn_stf._utils._limits.memory_size", lambda: 20_000)
    with pytest.raises(MemoryError, match="it would take"):
        model.predict_proba(images[:3])


def test_columns_of_paths(tmp_path):
    masks = [None, *write(tmp_path / "y", Y)[1:]]
    table = pd.DataFrame({"photo": write(tmp_path / "x", X), "mask": masks})
    expected = output(make("forest").fit(X, [None, *Y[1:]]), X[:1])
    for column in table["mask"], table["mask"].astype("string").tolist():
        assert_same(output(make("forest").fit(table["photo"], column), X[:1]), expected)
    steps = [(name, make(name), "photo") for name in ("pixel_pairs", "bag")]
    names = ColumnTransformer(steps).fit(table, PLACES).get_feature_names_out()
    assert names[0] == "pixel_pairs__randompixelpairfeatures0"
    assert names[-1].startswith("bag__tree")


def test_score_weighs_images_and_rows_and_works_with_metadata_routing():
    model, weights = fitted("forest"), np.arange(12)
    hits = (model.predict(X) == Y).mean(axis=(1, 2))
    assert model.score(X, Y, weights) == pytest.approx(
        np.average(hits, weights=weights)
    )
    rows, y = X[0, :12, 0], Y[0, :12, 0]
    expected = np.average(model.predict(rows) == y, weights=weights)
    assert model.score(rows, y, weights) == pytest.approx(expected)
    with config_context(enable_metadata_routing=True):
        assert make_pipeline(model).score(X, Y) == pytest.approx(hits.mean())


@pytest.mark.parametrize("void", [-1, -100, 255])
def test_any_void_is_left_out_of_fit_and_score(void):
    is_void = np.arange(32) < 8
    y = np.where(is_void, void, Y % 10)
    model = make("forest", ignore_label=255).fit(X, y)
    assert model.classes_.tolist() == [0, 3, 7]
    assert model.score(X, y) == (model.predict(X) == y)[..., ~is_void].mean()


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([0, 1, 2], [1, 2, 3], "ids 3, which are not among"),
        ([1, 2, 3], [0, 1, 2], "ids 0, which are not among"),
        ([0, 1, 2], [0, 100, 200], "ids 100, 200, which are not among"),
        ([0, 1, 2], [0, 10, 20], "ids 10, 20, which are not among"),
        ([0, 1, 2], [10, 11, 12], "ids 10, 11, 12, which are not among"),
        ([0, 1, 0], [1, 2, 1], "ids 2, which are not among"),
        ([0, 255, 0], [0, 1, 0], "ids 1, which are not among"),
        ([0, 1, 0], [0, 255, 0], "255 is ambiguous"),
    ],
)
def test_truth_that_is_numbered_otherwise_is_refused(trained, given, message):
    classes = np.unique(Y, return_inverse=True)[1]
    model = make("forest").fit(X, np.take(trained, classes))
    with pytest.raises(ValueError, match=message):
        model.score(X, np.take(given, classes))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([0, 1, 0], [0, 2, 0]),
        ([0, 1, 2], [0, 1, 3]),
        ([0, 1, 2], [0, 5, 4]),
        ([1, 2, 2], [11, 11, 11]),
        ([0, 1, 2], [1, 1, 7]),
        ([0, 128, 0], [0, 128, 255]),
        ([0, 255, 0], [0, 128, 0]),
    ],
)
def test_classes_that_training_lacked_score_as_errors(trained, given):
    classes = np.unique(Y, return_inverse=True)[1]
    model, y = make("forest").fit(X, np.take(trained, classes)), np.take(given, classes)
    assert model.score(X, y) == pytest.approx(np.mean(model.predict(X) == y))


def test_many_bands_with_gaps():
    bands = np.ma.array(X, mask=GAPS).repeat(3, axis=3)
    labels = make("forest").fit(bands, Y).predict(bands)
    assert_array_equal(labels == -1, GAPS.any(axis=3))


def test_the_masks_of_a_dask_array_are_gaps():
    chunked = pytest.importorskip("dask.array").from_array(
        np.ma.array(X[0], mask=GAPS[0]), 16
    )
    with config_context(working_memory=0.005):  # so that it is not read whole
        labels = fitted("forest").predict([chunked])[0]
    assert_array_equal(labels == -1, GAPS[0].any(axis=2))


@every_segmenter
@pytest.mark.parametrize("form", ["nan", "masked", "lazy"])
def test_labels_in_gaps_are_not_scored(name, form):
    model, gaps = fitted(name), np.broadcast_to(np.arange(32) < 12, Y[:3].shape)
    images = np.ma.masked_where(np.stack([gaps] * 3, axis=-1), X[:3])
    images = (images / 255).filled(np.nan) if form == "nan" else images
    hits = np.array([*model.predict(images)]) == Y[:3]
    images = ImageSequence(images, np.ma.copy) if form == "lazy" else images
    assert model.score(images, Y[:3]) == pytest.approx(hits[~gaps].mean())
    scorer, y = get_scorer("mean_iou"), np.where(gaps, -1, Y[:3].astype(int))
    assert scorer(make_pipeline(model), images, Y[:3]) == scorer(model, images, y)
