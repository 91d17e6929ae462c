"""scikit-learn's tools for choosing and composing models, on images."""

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from models import PLACES, SCENES, X, Y, assert_same, fitted, forest, make, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
    learning_curve,
    validation_curve,
)
from sklearn.pipeline import make_pipeline

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.datasets import load_segmentation_folder
from sklearn_stf.metrics import get_scorer, mean_iou

HALVES = [(np.arange(6), np.arange(6, 12))]
# One height and several widths, which NumPy fails to make an array of.
IMAGES, MAPS = ([a[:, : 32 - i] for i, a in enumerate(arrays)] for arrays in (X, Y))


def small(**params):
    return forest(n_stages=1, augment=False, **params)


@pytest.fixture(params=["array", "ragged", "folder"])
def data(request, tmp_path):
    if request.param != "folder":
        return (X, Y) if request.param == "array" else (IMAGES, MAPS)
    write(tmp_path / "images", IMAGES)
    write(tmp_path / "labels", MAPS)
    folder = load_segmentation_folder(tmp_path / "images", tmp_path / "labels")
    return folder.data, folder.target


def take(items, indices):
    return [items[i] for i in indices]


def score_by_hand(model, data, train, test):
    model.fit(*(take(items, train) for items in data))
    return model.score(*(take(items, test) for items in data))


def test_cross_val_score_with_groups_and_a_scorer(data):
    images, maps = data
    cv, scoring = GroupKFold(3), get_scorer("mean_iou")
    scores = cross_val_score(small(), *data, groups=PLACES, cv=cv, scoring=scoring)
    for score, (train, test) in zip(scores, cv.split(X, groups=PLACES), strict=True):
        model = small().fit(take(images, train), take(maps, train))
        assert score == mean_iou(take(maps, test), model.predict(take(images, test)))


def test_learning_curve(data):
    sizes, _, scores = learning_curve(small(), *data, train_sizes=[2, 6], cv=HALVES)
    expected = [score_by_hand(small(), data, range(n), range(6, 12)) for n in sizes]
    assert scores.ravel().tolist() == expected


def test_validation_curve(data):
    curve = {"param_name": "max_depth", "param_range": [1, 6], "cv": HALVES}
    seen, unseen = validation_curve(small(), *data, **curve)
    assert seen[1] > seen[0] + 0.03
    assert unseen[1] == score_by_hand(small(max_depth=6), data, *HALVES[0])


@pytest.mark.parametrize(
    ("search", "options"),
    [
        (GridSearchCV, {}),
        (RandomizedSearchCV, {"n_iter": 2, "random_state": 0}),
        (HalvingGridSearchCV, {"factor": 2, "min_resources": 6, "random_state": 0}),
    ],
)
def test_searches_find_the_forest_that_can_split(search, options, data):
    grid = {"estimator__min_samples_leaf": [10**6, 5]}
    model = CSSRelabeler(small(), patch_size=2, reach=2)
    result = search(model, grid, cv=2, error_score="raise", **options).fit(*data)
    assert result.best_params_ == {"estimator__min_samples_leaf": 5}
    model.set_params(**result.best_params_)
    assert_same(result.predict(X[:2]), model.fit(*data).predict(X[:2]))


def test_a_frozen_forest_is_never_refitted(monkeypatch):
    frozen = FrozenEstimator(fitted("forest"))
    monkeypatch.setattr(SemanticTextonForestClassifier, "fit", None)
    search = GridSearchCV(CSSRelabeler(frozen), {"reach": [0, 40]}, cv=2).fit(X, Y)
    halves = [CSSRelabeler(frozen, reach=r).fit(X[6:]) for r in (0, 40)]
    expected = [model.score(X[:6], Y[:6]) for model in halves]
    assert_allclose(search.cv_results_["split0_test_score"], expected)

    locator = make_pipeline(frozen, make("location"))
    by_weather = {"groups": SCENES.weather, "cv": GroupKFold(2)}
    assert cross_val_score(locator, X, PLACES, **by_weather).mean() > 0.6


def test_pipeline_memory_spares_the_first_step(data, tmp_path, monkeypatch):
    model = make_pipeline(small(), small(), memory=str(tmp_path / "cache"))
    expected = model.fit(*data).predict_proba(X[:2])
    monkeypatch.setattr(SemanticTextonForestClassifier, "fit_transform", None)
    assert_same(model.fit(*data).predict_proba(X[:2]), expected)


def test_a_dask_cluster_gives_the_same_scores(tmp_path):
    paths = write(tmp_path / "images", IMAGES), write(tmp_path / "labels", MAPS)
    grid = {"estimator__radius": [0, 3]}
    search = GridSearchCV(make("relabeler"), grid, scoring=get_scorer("mean_iou"), cv=2)
    expected = search.fit(*paths).cv_results_["mean_test_score"]
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        search.set_params(n_jobs=-1).fit(*paths)
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) > 0
    assert_array_equal(search.cv_results_["mean_test_score"], expected)


def test_several_scores_come_from_one_prediction():
    names = ["mean_iou", "pixel_accuracy"]
    together = cross_validate(make("forest"), X, Y, scoring=get_scorer(names), cv=2)
    for name in names:
        alone = cross_validate(make("forest"), X, Y, scoring=get_scorer(name), cv=2)
        assert together[f"test_{name}"].tolist() == alone["test_score"].tolist()
