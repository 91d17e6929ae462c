import numpy as np
import pytest
from models import LOCATION, PLACES, X, Y, assert_same, forest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.transform import resize
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_stf import (
    CSSRelabeler,
    GeometricContextTransformer,
    MapUnion,
    RandomPixelPairFeatures,
    make_map_union,
)
from sklearn_stf.io import load_model, save_model


def test_maps_are_joined_on_the_finest_grid():
    context = GeometricContextTransformer(stride=4)
    union = make_map_union(context, "passthrough")
    maps = union.fit_transform(X[:2])
    assert_array_equal(maps[..., 7:], X[:2])
    smooth = resize(context.fit_transform(X[:2]), (2, 24, 32, 7), 1, "edge")
    assert_allclose(maps[..., :7], smooth, atol=1e-3)
    assert_array_equal(union.transform(X[:2]), maps, strict=True)
    names = union.get_feature_names_out().tolist()
    assert names[6:8] == ["geometriccontexttransformer__sky", "passthrough__x0"]
    assert union.set_params(passthrough="drop").fit_transform(X).shape == (12, 6, 8, 7)


def test_passthrough_keeps_gaps_and_the_training_units():
    union = make_map_union("passthrough").fit(X)
    assert_allclose(union.transform(X[:1] / 255), X[:1], rtol=1e-6)
    (maps,) = union.transform([np.ma.masked_array(X[0], X[0] > 200)])
    assert_array_equal(np.isnan(maps), X[0] > 200)


def test_a_forest_among_the_parts_gives_out_of_fold_maps():
    union = make_map_union(forest())
    assert_array_equal(union.fit_transform(X, Y), forest().fit_transform(X, Y))
    assert_array_equal(union.transform(X), forest().fit(X, Y).transform(X))
    assert not hasattr(union.transformer_list[0][1], "classes_")
    assert union.named_transformers_.semantictextonforestclassifier.stride_ == 1


def test_volumes_and_foreign_parts():
    halve = FunctionTransformer(lambda volumes: [v[:, ::2, ::2] * 0 for v in volumes])
    volumes, union = [X[:4, ..., 0]], make_map_union("passthrough", halve)
    expected = np.stack([volumes[0], 0 * volumes[0]], axis=-1)
    assert_array_equal(union.fit(volumes, [Y[:4]]).transform(volumes)[0], expected)


@pytest.mark.parametrize(("last", "y"), [(forest(), Y), (LOCATION, PLACES)])
def test_a_pipeline_is_searched_and_saved(last, y, tmp_path):
    union = MapUnion([("photo", "passthrough"), ("map", GeometricContextTransformer())])
    grid = {"mapunion__map__gradients": [True]}
    search = GridSearchCV(make_pipeline(union, clone(last)), grid, cv=2).fit(X, y)
    assert search.best_estimator_[-1].n_features_in_ == 3 + 7 + 8
    assert search.score(X, y) > 0.8
    save_model(search.best_estimator_, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_same(loaded.predict_proba(X[:2]), search.predict_proba(X[:2]))


def test_the_relabeler_takes_such_a_pipeline():
    union = make_map_union("passthrough", GeometricContextTransformer())
    model = CSSRelabeler(make_pipeline(union, forest()), patch_size=4, reach=4)
    assert model.fit(X[:8], Y[:8]).score(X[8:], Y[8:]) > 0.8


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "one or more parts"),
        ([("a", "drop")], "one or more parts"),
        ([("a", "photo")], "each a transformer"),
        ([("a", LOCATION)], "each a transformer"),
        ([GeometricContextTransformer()], "make_map_union takes"),
        ([("a", "passthrough"), ("a", "passthrough")], "not unique"),
        ([("pairs", RandomPixelPairFeatures(4))], "'pairs' does not"),
    ],
)
def test_bad_parts_are_named(parts, message):
    with pytest.raises(ValueError, match=message):
        MapUnion(parts).fit(X)
