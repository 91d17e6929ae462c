"""Pixels as users store them, through every estimator from end to end."""

import joblib
import numpy as np
import pytest
from models import (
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

from sklearn_stf._data import _masks, _readers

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
        monkeypatch.setattr(module, "decode", lambda p: opened.append(p) or decode(p))
    make(name).fit(images, y)
    assert set(images) <= set(opened)
    assert len(opened) == len(set(opened))
