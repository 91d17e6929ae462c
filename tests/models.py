"""A tiny instance of every estimator, and data to fit each on."""

from functools import cache

import numpy as np
import pytest
from networks import HAS_EXTRA, network
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes

SCENES = make_scenes(12, n_places=3, shape=(24, 32), random_state=0)
X, PLACES = SCENES.data, SCENES.places
IDS = np.array([3, 7, 1000])  # sky, vertical, ground
Y = IDS[[2, 1, 1, 1, 1, 1, 0]][SCENES.surfaces]
for array in X, Y, PLACES:
    array.flags.writeable = False


class Echo(BaseEstimator):
    """Takes each row of a table for its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def forest(**params):
    small = {"n_estimators": 4, "max_depth": 5, "n_candidates": 32, "radius": 3}
    small |= {"patch_size": 4, "max_samples": 1000, "random_state": 0}
    return stf.SemanticTextonForestClassifier(**small | params)


def classic(**params):
    small = {"n_candidates": 32, "random_state": 0}
    return stf.SemanticTextonForestClassifier.classic(**small | params)


def pixel_classifier():
    pairs = stf.RandomPixelPairFeatures(16, random_state=0)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    return stf.PixelClassifier(
        make_pipeline(pairs, tree), patch_size=3, max_samples=1000, random_state=0
    )


SEGMENTERS = {
    "forest": forest(),
    "classic_forest": classic(),
    "relabeler": stf.CSSRelabeler(forest(), patch_size=4, reach=4),
    "classic_relabeler": stf.CSSRelabeler.classic(classic(), patch_size=2, reach=2),
    "foreign_relabeler": stf.CSSRelabeler(pixel_classifier(), patch_size=4, reach=4),
    "pixel_classifier": pixel_classifier(),
    "surface_layout": stf.SurfaceLayoutClassifier(
        DecisionTreeClassifier(max_depth=3, random_state=0),
        n_segments=(50,),
        random_state=0,
    ),
}
if HAS_EXTRA:
    SEGMENTERS["backbone_forest"] = forest(backbone=network())
LOCATION = stf.LocationForestClassifier(20, random_state=0)
WRAPPERS = {
    "tracker": stf.RouteTracker(LOCATION),
    "position": stf.PositionRegressor(LOCATION),
}
MODELS = SEGMENTERS | {
    "bag": stf.BagOfSemanticTextons(forest(n_stages=1)),
    "geometry": stf.GeometricContextTransformer(stride=4),
    "location": LOCATION,
    "pixel_pairs": stf.RandomPixelPairFeatures(16, random_state=0),
    "union": stf.make_map_union("passthrough"),
    **WRAPPERS,
}
if HAS_EXTRA:
    MODELS["pretrained"] = stf.PretrainedFeatures(
        network(), resolution=1, n_components=4
    )

every_model = pytest.mark.parametrize("name", MODELS)
# The packaged geometry model is given, so its fit reads no pixel.
LEARNERS = [name for name in MODELS if name != "geometry"]
every_learner = pytest.mark.parametrize("name", LEARNERS)
every_segmenter = pytest.mark.parametrize("name", SEGMENTERS)


def make(name, **params):
    if name in WRAPPERS and "n_jobs" in params:
        params["estimator__n_jobs"] = params.pop("n_jobs")
    if name == "union" and "n_jobs" in params:
        del params["n_jobs"]  # which only its parts have
    return clone(MODELS[name]).set_params(**params)


def target(name):
    return Y if name in SEGMENTERS else PLACES


@cache
def fitted(name):
    """Return a model that tests share, and so must not change."""
    return make(name).fit(X, target(name))


def output(model, images):
    """Return the model's most detailed result for each image."""
    names = "predict_proba", "transform", "predict"
    method = next(getattr(model, name) for name in names if hasattr(model, name))
    return list(method(images))


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert_array_equal(one, other, strict=True)


def write(folder, arrays):
    """Save images or label maps as PNG files, and return their paths as strings."""
    folder.mkdir()
    paths = [str(folder / f"{i}.png") for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        Image.fromarray(array if array.ndim == 3 else array.astype("u2")).save(path)
    return paths
