"""What every estimator promises about images."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models import (
    IDS,
    LEARNERS,
    MODELS,
    SEGMENTERS,
    X,
    Y,
    assert_same,
    every_model,
    every_segmenter,
    fitted,
    make,
    output,
    target,
    write,
)
from networks import HAS_EXTRA
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import get_tags

import sklearn_stf
from sklearn_stf.io import ImageSequence
from sklearn_stf.metrics import get_scorer


def crop(arrays):
    return [array[: 24 - i % 3, : 32 - i] for i, array in enumerate(arrays)]


def test_no_estimator_is_left_out():
    public = [getattr(sklearn_stf, name) for name in sklearn_stf.__all__]
    classes = {
        c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)
    }
    skipped = set() if HAS_EXTRA else {sklearn_stf.PretrainedFeatures}
    assert {type(model) for model in MODELS.values()} == classes - skipped


@every_segmenter
def test_probabilities_labels_and_score_agree(name):
    model = fitted(name)
    proba, labels = model.predict_proba(X), model.predict(X)
    assert (proba.shape, proba.dtype) == ((*Y.shape, 3), np.float32)
    assert proba.min() >= 0
    assert_allclose(proba.sum(axis=-1), 1, atol=1e-5)
    assert_array_equal(model.classes_, IDS)
    assert_array_equal(labels, IDS[proba.argmax(axis=-1)])
    assert model.score(X, Y) == pytest.approx((labels == Y).mean())
    assert model.score(X, Y) > max((label == Y).mean() for label in IDS) + 0.1
    assert model.n_features_in_ == 3
    assert not is_classifier(model)


@every_model
def test_containers_do_not_matter(name, tmp_path):
    images, paths = X[:3], write(tmp_path / "images", X[:3])
    expected = output(fitted(name), images)
    for given in list(images), paths, pd.Series(paths, [5, 1, 0]), ImageSequence(paths):
        assert_same(output(fitted(name), given), expected)
    if name != "tracker":  # whose answer depends on the earlier frames
        assert_same(output(fitted(name), [images[2]]), expected[2:])


@every_model
@pytest.mark.parametrize("n_images", [5, 40])
def test_paths_and_arrays_fit_the_same_model(name, n_images, tmp_path):
    # The first image is the smallest, and of another aspect.
    sizes = [np.s_[: 9 + 7 * i % 16, : 6 + 11 * i % 27] for i in range(n_images)]
    images = [X[i % 12][size] for i, size in enumerate(sizes)]
    y = files = np.resize(target(name), n_images)
    if name in SEGMENTERS:
        y = [Y[i % 12][size] for i, size in enumerate(sizes)]
        files = write(tmp_path / "labels", y)
    paths = write(tmp_path / "images", images)
    expected = output(make(name).fit(images, y), images[:5])
    for lazy in paths, ImageSequence(paths):
        assert_same(output(make(name).fit(lazy, files), lazy[:5]), expected)


@pytest.mark.parametrize("container", [np.array, list, pd.Series])
@pytest.mark.parametrize("method", ["transform", "fit_transform"])
@pytest.mark.parametrize("name", ["forest", "foreign_relabeler", "geometry"])
def test_editing_the_input_leaves_a_lazy_result_alone(name, method, container):
    images, model = container(list(X[:3].copy())), make(name).fit(X[:3], Y[:3])
    call, y = getattr(model, method), [Y[:3]] * method.startswith("fit")
    expected = call(images, *y)
    with config_context(working_memory=0.001):
        lazy = call(images, *y)
    assert isinstance(lazy, ImageSequence)
    for image in images:
        image[...] = 0
    assert_same(lazy, expected)


@every_segmenter
def test_ragged_sizes(name):
    images, maps = crop(X), crop(Y)
    model = make(name).fit(images, maps)
    labels, proba = model.predict(images), model.predict_proba(images)
    assert (labels.dtype, labels.shape) == (proba.dtype, proba.shape) == (object, (12,))
    assert [each.shape for each in labels] == [each.shape for each in maps]
    assert [each.shape for each in proba] == [(*each.shape, 3) for each in maps]
    assert model.predict(list(X[:2])).shape == (2,)


# joblib takes the import of PyTorch for a leak, and replaces the worker. As an error,
# its warning would end the thread that gathers the results.
@pytest.mark.filterwarnings("ignore:A worker stopped while some jobs")
@pytest.mark.parametrize("name", [*SEGMENTERS, "location"])
def test_cross_validation_on_paths_in_two_processes(name, tmp_path):
    images, y = crop(X), crop(Y) if name in SEGMENTERS else target(name)
    paths = write(tmp_path / "images", images)
    files = write(tmp_path / "labels", y) if name in SEGMENTERS else y
    scores = cross_val_score(make(name), paths, files, cv=3, n_jobs=2)
    assert_array_equal(scores, cross_val_score(make(name), images, y, cv=3))
    assert scores.mean() > 0.4


@every_segmenter
def test_a_fold_may_lack_a_class(name):
    y = Y[:4].copy()
    y[0, :6] = 50
    train, test = next(KFold(2).split(y))
    model = make(name).fit(X[train], y[train])
    predicted, truth = model.predict(X[test]), y[test]
    recalls = [(predicted[truth == c] == c).mean() for c in np.unique(truth)]
    score = get_scorer("mean_class_accuracy")(model, X[test], truth)
    assert 50 not in model.classes_
    assert score == pytest.approx(np.mean(recalls))


@every_model
def test_clone_and_pickle(name):
    model = fitted(name)
    expected = output(model, X[:2])
    assert_same(output(pickle.loads(pickle.dumps(model)), X[:2]), expected)
    assert repr(clone(model)) == repr(model)
    with pytest.raises(NotFittedError):
        output(clone(model), X[:2])


@every_model
def test_threads_and_memory_change_nothing(name):
    expected = output(fitted(name), X[:3])
    with config_context(working_memory=0.05):
        model = make(name, n_jobs=2).fit(X, target(name))
        assert_same(output(model, X[:3]), expected)
        assert_same(output(model, X[:1]), expected[:1])


@pytest.mark.parametrize("name", ["relabeler", "bag"])
def test_nested_parameters_reach_a_fitted_copy(name):
    model = make(name, estimator__feature_type="abs").fit(X, target(name))
    assert set(model.estimator_.describe_splits().feature_type) == {"abs"}
    assert not hasattr(model.estimator, "classes_")


@every_model
def test_inputs_and_parameters_are_left_alone(name):
    images, y, model = X[:4] / 255, target(name)[:4].copy(), make(name)
    images[0, :3, :3] = np.nan
    before = pickle.dumps((images, y, model.get_params()))
    output(model.fit(images, y), images)
    assert pickle.dumps((images, y, model.get_params())) == before


@every_model
def test_bad_parameters_are_named(name):
    for parameter in MODELS[name].get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{parameter}' parameter"):
            make(name, **{parameter: 1j}).fit(X, target(name))


@every_model
@pytest.mark.parametrize(
    ("images", "message"),
    [
        (X[0], "lone image: wrap it in a list"),
        (X[0, ..., 0], "wrap it in a list"),
        ("photo.png", "lone path 'photo.png'"),
        ([], "at least one image"),
        ([X[0], X[1, ..., :2]], "Expected 3 channel.*image 1 has 2"),
        ([X[0], X[1].transpose(2, 0, 1)], "image 1.*channel-first"),
        ([X[0], X[1, :0]], r"image 1 has shape \(0, 32, 3\)"),
        ([X[0], X[1] * 1j], "image 1.*complex"),
    ],
)
def test_bad_images_are_named(name, images, message):
    with pytest.raises(ValueError, match=message):
        output(fitted(name), images)
    lone_grey = getattr(images, "ndim", None) == 2
    # To all but a segmenter, a lone grey image is a valid table.
    if name in (SEGMENTERS if lone_grey else LEARNERS):
        with pytest.raises(ValueError, match=message):
            make(name).fit(images, Y[0] if lone_grey else target(name)[:2])


@every_segmenter
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([Y[0], Y[1, 1:]], r"image 1 has size \(24, 32\).*label map 1.*\(23, 32\)"),
        (Y[:3], r"2 image\(s\) and 3 label map\(s\)"),
        (np.full_like(Y[:2], -1), "no labelled pixel"),
        ([0, 1], "a label for each pixel"),
        (Y[:2] + 0.5, "label map 0"),
        (np.where(Y[:2] == 1000, 255, Y[:2] // 7), "ignore_label=255"),
    ],
)
def test_bad_labels_are_named(name, y, message):
    with pytest.raises(ValueError, match=message):
        make(name).fit(X[:2], y)


@every_segmenter
def test_a_mismatched_file_is_named(name, tmp_path):
    paths = write(tmp_path / "images", [X[0], X[1, 1:]])
    with pytest.raises(ValueError, match=r"image 1 \('.*1.png'\) has size"):
        make(name).fit(paths, Y[:2])


@every_model
def test_missing_labels_are_refused_if_the_tags_say_so(name):
    if get_tags(MODELS[name]).target_tags.required:
        with pytest.raises(ValueError, match=r"requires y|y should be a 1d array"):
            make(name).fit(X, None)
    else:
        model = make(name).fit(X, range(12)) if name == "tracker" else fitted(name)
        assert_same(output(make(name).fit(X), X[:1]), output(model, X[:1]))
