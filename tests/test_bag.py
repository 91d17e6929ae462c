import numpy as np
import pytest
from models import SCENES, X, Y, classic, fitted, forest, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

from sklearn_stf import BagOfSemanticTextons
from sklearn_stf.metrics import histogram_intersection_kernel


def paths_to_leaves(nodes, link, path=()):
    """Map each leaf to the turns that lead to it."""
    if link < 0:
        return {~link: path}
    left = paths_to_leaves(nodes, nodes["left"][link], (*path, 0))
    return left | paths_to_leaves(nodes, nodes["right"][link], (*path, 1))


def test_intersection_is_the_pyramid_match():
    images = [X[0], X[1, :20, :15]]
    bag = BagOfSemanticTextons(classic(n_estimators=3, max_depth=5)).fit(X, Y)
    trees, textons = bag._forest, bag.estimator_.apply(images)
    matches = []
    for tree, root in enumerate(trees.roots):
        paths = paths_to_leaves(trees.nodes, root)
        height = max(map(len, paths.values()))
        pixels = [
            [paths[leaf + min(paths)] for leaf in each[..., tree].flat]
            for each in textons
        ]
        shared = [
            sum(
                min(np.mean([path[:depth] == node for path in p]) for p in pixels)
                for node in {path[:depth] for path in paths.values()}
            )
            for depth in range(height + 1)
        ]
        new = -np.diff([*shared, 0])
        matches.append(new @ 2.0 ** np.arange(-height, 1))
    kernel = histogram_intersection_kernel(bag.transform(images))
    assert 0.1 < np.mean(matches) < 0.9
    assert_allclose(kernel, [[1, np.mean(matches)], [np.mean(matches), 1]], rtol=1e-5)


def test_columns_are_named_after_the_leaves_of_apply():
    bag = BagOfSemanticTextons(classic(n_estimators=2, max_depth=1))
    table = bag.set_output(transform="pandas").fit_transform(X, Y)
    nodes = ["split0", "leaf0", "leaf1"]
    assert list(table) == [f"tree{tree}_{node}" for tree in (0, 1) for node in nodes]
    shares = (bag.estimator_.apply(X)[..., 1] == 0).mean(axis=(1, 2))
    assert_allclose(table.tree1_leaf0, shares / 4, rtol=1e-6)


def test_image_labels_are_spread_over_the_pixels(tmp_path):
    indices = np.unique(SCENES.weather, return_inverse=True)[1]
    maps = np.broadcast_to(indices[:, None, None], Y.shape)
    bag = BagOfSemanticTextons(forest(n_stages=1))
    expected = bag.fit_transform(X, maps)
    ids = np.array([-1, 0, 1, 2, 255])[indices]  # none of them means unlabelled here
    for y in SCENES.weather, SCENES.weather.tolist(), ids, write(tmp_path / "y", maps):
        assert_array_equal(bag.fit_transform(X, y), expected)


def test_a_frozen_forest_is_used_as_it_is():
    bag = BagOfSemanticTextons(FrozenEstimator(fitted("forest")), random_state=1)
    expected = BagOfSemanticTextons(forest()).fit_transform(X, Y)
    assert_array_equal(bag.fit(X[:2], ["a", "b"]).transform(X), expected)


def test_the_default_forest_follows_the_seed():
    tables = [
        BagOfSemanticTextons(random_state=seed).fit_transform(X[:2], [0, 1]).tobytes()
        for seed in (0, 0, 1)
    ]
    assert tables[0] == tables[1] != tables[2]


def test_nan_pixels_are_not_counted():
    bag = BagOfSemanticTextons(classic(patch_size=1)).fit(X, Y)
    holed = X[0] / 255
    holed[:, 20:] = np.nan
    table = bag.transform([holed, X[0, :, :20], holed[:, 20:]])
    assert_array_equal(table[0], table[1])
    assert not table[2].any()


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (None, [0, 1], r"12 image\(s\) and 2 label\(s\)"),
        (None, np.linspace(0, 1, 12), "continuous"),
        (FrozenEstimator(fitted("relabeler")), None, "got a CSSRelabeler"),
    ],
)
def test_errors_name_their_cause(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        BagOfSemanticTextons(estimator).fit(X, y)
