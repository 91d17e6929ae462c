"""PixelClassifier hands the right patches to its classifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import PixelClassifier

X = np.random.default_rng(0).integers(0, 256, (3, 12, 14, 2), dtype=np.uint8)
Y = np.where(X[..., 0] > 127, 1000, 7)


class Corner(ClassifierMixin, BaseEstimator):
    """Keep the training data, and threshold the top left value of each patch."""

    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def predict(self, X):
        return np.where(X[:, 0, 0, 0] > 127, 1000, 7)


@parametrize_with_checks([PixelClassifier(patch_size=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("side", [1, 3, 8, 31])
@pytest.mark.parametrize("working_memory", [0.05, 1024])
def test_patches_equal_numpy(side, working_memory):
    model = PixelClassifier(Corner(), patch_size=side).fit(X, Y)
    offsets = np.arange(side) - side // 2
    rows, columns = ((np.arange(n)[:, None] + offsets).clip(0, n - 1) for n in (12, 14))
    patches = X[:, rows[:, None, :, None], columns[:, None]]
    assert_array_equal(model.estimator_.X_, patches.reshape(-1, side, side, 2))
    assert_array_equal(model.estimator_.y_, Y.ravel())
    with config_context(working_memory=working_memory):
        assert_array_equal(model.predict(X) == 1000, patches[..., 0, 0, 0] > 127)


@pytest.mark.parametrize(("max_samples", "size"), [(60, 60), (0.25, 126), (1, 3)])
def test_sample_has_its_size_and_every_class(max_samples, size):
    y = Y.copy()
    y[1, 5, 5] = 3
    model = PixelClassifier(Corner(), patch_size=1, max_samples=max_samples)
    sample = model.set_params(random_state=0).fit(X, y).estimator_
    assert len(sample.y_) == size
    assert model.classes_.tolist() == [3, 7, 1000]
    assert_array_equal(
        sample.predict(sample.X_)[sample.y_ > 3], sample.y_[sample.y_ > 3]
    )


def test_seed_alone_decides_the_result():
    images, maps = [X[0], X[1, :5], X[2, :1, :1]], [Y[0], Y[1, :5], None]
    model = PixelClassifier(patch_size=2, max_samples=150, random_state=0)
    expected = model.fit(images, maps).predict_proba(images)
    with config_context(working_memory=0.5):
        proba = model.set_params(n_jobs=2).fit(images, maps).predict_proba(images)
    for i, labels in enumerate(model.predict(images)):
        assert_array_equal(proba[i], expected[i])
        assert proba[i].dtype == np.float32
        assert_allclose(proba[i].sum(axis=-1), 1, rtol=1e-6)
        assert_array_equal(model.classes_[proba[i].argmax(axis=-1)], labels)


def test_nan_pixels_are_unlabelled_and_do_not_spread():
    images = X / 255
    images[0, 4, 4, 1] = images[2] = np.nan
    missing = np.isnan(images).any(axis=-1)
    model = PixelClassifier(Corner(), patch_size=3).fit(images, Y)
    assert len(model.estimator_.y_) == np.sum(~missing)
    patch = model.estimator_.X_[5 * 14 + 5 - 1]
    assert_array_equal(patch[0, 0], X[0, 5, 5])
    assert_array_equal(model.predict(images) == -1, missing)
    with pytest.raises(ValueError, match=r"no labelled pixel.*finite"):
        model.fit(images, np.where(missing, Y, -1))


def test_tabular_classifier_gets_rows_and_a_function_gets_patches():
    tree = DecisionTreeClassifier()
    model = PixelClassifier(tree, patch_size=3).fit(X, Y)
    assert model.estimator_.n_features_in_ == 18
    centre = FunctionTransformer(lambda patches: patches[:, 1, 1])
    model.set_params(estimator=make_pipeline(centre, tree))
    assert model.fit(X, Y).score(X, Y) == 1


def test_table_with_names_as_labels():
    table, names = X.reshape(-1, 2), np.where(Y.ravel() == 7, "dark", "light")
    model = PixelClassifier(DecisionTreeClassifier()).fit(table, names)
    assert_array_equal(model.predict(table), names)
    assert model.score(table, names) == 1


def test_probabilities_need_a_classifier_that_has_them():
    assert not hasattr(PixelClassifier(LinearSVC()), "predict_proba")
