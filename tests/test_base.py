"""The behaviour that estimators inherit."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_stf import PixelClassifier
from sklearn_stf._data import ImageSequence
from sklearn_stf._estimators._base import MapTransformerMixin
from sklearn_stf._estimators._wrappers import ignored_label

X = np.random.default_rng(0).integers(0, 256, (40, 5, 6), dtype=np.uint8)
Y = X // 100


class Identity(MapTransformerMixin, BaseEstimator):
    n_jobs = None

    def fit(self, X, y=None):
        self._check_fit_images(X)
        return self

    def transform(self, X):
        images = self._check_predict_images(X)
        return images.pack([images[i].read() for i in range(len(images))])

    def get_feature_names_out(self, input_features=None):
        return np.array(["grey"], dtype=object)


class Interrupted(DecisionTreeClassifier):
    def fit(self, X, y):
        raise KeyboardInterrupt


def segmenter(**params):
    return PixelClassifier(DecisionTreeClassifier(), patch_size=1, **params)


def test_interrupted_fit_changes_nothing():
    model = segmenter().fit(X, Y).set_params(estimator=Interrupted())
    before = dict(vars(model))
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.stack([X, X], axis=-1), Y)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def test_failed_first_fit_leaves_the_model_unfitted():
    model = segmenter()
    with pytest.raises(ValueError, match="one label map per image"):
        model.fit(X, Y[1:])
    with pytest.raises(NotFittedError):
        model.score(X, Y)


def test_refit_drops_stale_attributes():
    model = segmenter().fit(pd.DataFrame({"a": [0, 1], "b": [1, 0]}), [0, 1])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    model.fit(X, Y)
    assert model.n_features_in_ == 1
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="lone image, wrap it in a list"):
        model.predict(X[0])


def test_ignored_label_is_found_through_wrappers():
    assert not is_classifier(segmenter())
    pipeline = make_pipeline(Identity(), segmenter(ignore_label=2))
    search = GridSearchCV(pipeline, {"pixelclassifier__patch_size": [1]}, cv=2)
    assert ignored_label(FrozenEstimator(search.fit(X, Y))) == 2
    assert ignored_label(DecisionTreeClassifier()) == -1


def test_score_streams_lazy_images(monkeypatch):
    model = segmenter(ignore_label=2).fit(X, Y)
    truth = Y.copy()
    truth[25:] = 0
    predicted = model.predict(X)
    expected = np.mean((predicted == truth)[truth != 2])
    assert model.score(X, truth) == expected < 1

    sizes, predict = [], model.predict
    monkeypatch.setattr(model, "predict", lambda X: sizes.append(len(X)) or predict(X))
    assert model.score(ImageSequence(X, np.asarray), list(truth)) == expected
    assert sizes == [16, 16, 8]


def test_maps_stay_out_of_pandas_output():
    pipeline = make_pipeline(Identity()).set_output(transform="pandas")
    with config_context(transform_output="pandas"):
        assert pipeline.fit_transform(X).shape == (40, 5, 6, 1)
