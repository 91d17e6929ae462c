"""What the parameters and methods of SemanticTextonForestClassifier mean."""

from dataclasses import replace

import numpy as np
import pytest
from models import IDS, X, Y, assert_same, classic, forest, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf._estimators._texton import _crops, _training
from sklearn_stf.io import ImageSequence

RNG = np.random.default_rng(0)
NOISE = RNG.integers(0, 256, (12, 24, 32, 3), dtype=np.uint8)
COINS = RNG.integers(0, 2, (12, 24, 32))


def halves(shape, n_bands):
    """Return a noisy image whose later pixels are bright, and labelled 1."""
    rng = np.random.default_rng(0)
    labels = (np.arange(np.prod(shape)) >= np.prod(shape) // 2).reshape(shape) * 1
    return 0.5 * labels[..., None] + 0.3 * rng.random((*shape, n_bands)), labels


@pytest.mark.parametrize("radius", [0, 1, 5, 6, 0.25])
def test_radius_is_the_largest_box(radius):
    splits = forest(radius=radius, stride=1).fit(X, Y).describe_splits()
    pixels = radius * 24 if isinstance(radius, float) else radius
    assert splits.radius_a.max() == splits.radius_b.max() == pixels
    assert splits.radius_a.min() == 0


def test_each_radius_gives_another_model():
    maps = {forest(radius=r).fit(X, Y).predict_proba(X[:1]).tobytes() for r in range(6)}
    assert len(maps) == 6


@pytest.mark.parametrize(("size", "low", "high"), [(1, 0, 0), (5, -2, 2), (8, -4, 3)])
def test_probes_fill_the_patch(size, low, high):
    splits = classic(patch_size=size).fit(X, Y).describe_splits()
    offsets = splits[["x_a", "y_a", "x_b", "y_b"]]
    assert (set(offsets.min()), set(offsets.max())) == ({low}, {high})
    assert set(splits.channel_a) == {"color L", "color a", "color b"}


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_max_depth_bounds_the_splits(depth):
    splits = forest(max_depth=depth).fit(NOISE, COINS).describe_splits()
    assert splits.groupby(["stage", "tree"]).size().max() == 2**depth - 1
    assert splits.importance.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "given", ["value", "sum", "diff", "abs", ("sum", "abs"), "all"]
)
def test_feature_type_is_obeyed(given):
    expected = {"value", "sum", "diff", "abs"} if given == "all" else np.ravel(given)
    splits = forest(feature_type=given).fit(X, Y).describe_splits()
    assert set(splits.feature_type) == set(expected)


def test_splits_point_at_the_pixel_that_decides():
    grey = NOISE[..., 0]
    y = np.roll(grey, (-1, 2), axis=(1, 2)) > 127
    model = classic(patch_size=5, feature_type="value", n_candidates=400, max_depth=3)
    splits = model.fit(grey, y).describe_splits()
    importance = splits.groupby(["y_a", "x_a"]).importance.sum()
    assert importance[1, -2] > 0.9


def test_later_stages_probe_the_classes():
    splits = forest(n_stages=3, n_estimators=16).fit(X, Y).describe_splits()
    is_context = splits.channel_a.str.startswith("class")
    assert set(splits.stage[is_context]) == {1, 2}
    assert set(splits.channel_a[is_context]) == {"class 3", "class 7", "class 1000"}


def test_min_samples_leaf():
    table = X.reshape(-1, 3)[::5]  # of which each tree sees every row once
    model = classic(max_samples=1.0, min_samples_leaf=50).fit(table, Y.ravel()[::5])
    sizes = np.bincount(model.apply(table)[:, 0])
    assert len(sizes) > 10
    assert 50 <= sizes.min() < 60


@pytest.mark.parametrize(
    ("class_weight", "share"),
    [(None, 0.1), ("sqrt", 0.25), ("balanced", 0.5), ({1: 36}, 0.8)],
)
def test_class_weight_sets_the_odds_of_a_blank_image(class_weight, share):
    image, y = np.zeros((1, 20, 50), np.uint8), np.arange(1000).reshape(1, 20, 50) < 100
    model = classic(class_weight=class_weight, max_samples=1.0).fit(image, y)
    assert_allclose(model.predict_proba(image)[..., 1], share, atol=0.01)


@pytest.mark.parametrize("stride", [1, 4])
def test_a_class_of_one_pixel_reaches_a_tree(stride):
    y = Y.copy()
    y[0, 0, 0] = 9
    model = classic(max_samples=10, stride=stride).fit(X, y)
    assert model.predict_proba(X)[..., 2].max() > 0.1


@pytest.mark.parametrize(
    "shape",
    [(1, 60, 60, 3), (1, 60, 80, 1), (2, 50, 70, 2), (9, 20, 20, 1), (12, 15, 20, 3)],
    ids=str,
)
@pytest.mark.parametrize("learning_rate", [None, 1.0])
def test_fit_transform_is_out_of_fold(shape, learning_rate):
    rng = np.random.default_rng(0)
    images, y = rng.random(shape), rng.integers(0, 2, shape[:3])
    model = forest(max_depth=None, min_samples_leaf=1, max_samples=1.0, n_estimators=8)
    model.set_params(class_weight=None)
    unseen = model.set_params(learning_rate=learning_rate).fit_transform(images, y)
    assert (unseen.argmax(axis=-1) == y).mean() == pytest.approx(0.5, abs=0.04)
    assert model.score(images, y) > 0.6


@pytest.mark.parametrize("shape", [(1, 48, 48, 1), (1, 48, 96, 5)], ids=str)
def test_a_mirrored_copy_gives_no_label_away(shape):
    rng = np.random.default_rng(0)
    images, coins = rng.random(shape), rng.integers(0, 2, shape[:3])
    y = coins[:, ::2, ::2].repeat(2, axis=1).repeat(2, axis=2)
    unseen = SemanticTextonForestClassifier(random_state=0).fit_transform(images, y)
    assert (unseen.argmax(axis=-1) == y).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("stride", [1, 3])
@pytest.mark.parametrize("n_bands", [1, 3])
@pytest.mark.parametrize("budget", [2**30, 1])
def test_an_altered_cell_keeps_its_fold(stride, n_bands, budget, monkeypatch):
    # Each pixel is labelled with the fold of its block.
    rows, cols = np.indices((170, 203)) // (24 * stride) % 2
    y, crops = 2 * rows + cols, []
    cells = _training.LabelledCells
    monkeypatch.setattr(
        _training, "LabelledCells", lambda *a: crops.extend(a[0]) or cells(*a)
    )
    monkeypatch.setitem(_crops.TILES, 2, (20, 20))
    monkeypatch.setattr(_crops, "PLANE_BUDGET", max(budget, 4e6 / stride**2))
    forest(stride=stride).fit([RNG.random((*y.shape, n_bands))], [y])
    assert len(crops) == 2 if budget > 1 else len(crops) > 2
    for crop in crops:
        labelled = crop.classes >= 0
        assert (crop.folds[labelled] == crop.classes[labelled]).all()


def test_transform_is_lazy_for_files_and_above_working_memory(tmp_path):
    model = forest().fit(X, Y)
    expected = model.predict_proba(X)
    assert_array_equal(model.transform(X), expected, strict=True)
    from_files = model.transform(write(tmp_path / "images", X))
    with config_context(working_memory=0.05):
        too_large = model.transform(X)
    model.fit(NOISE, COINS)
    for maps in from_files, too_large:
        assert isinstance(maps, ImageSequence)
        assert_same(maps, expected)


def test_apply_gives_the_leaves_that_decide():
    model = classic(n_estimators=1, max_depth=3).fit(X, Y)
    leaves, proba = model.apply(X), model.predict_proba(X)
    assert (leaves.shape, leaves.dtype) == ((*Y.shape, 1), np.int32)
    assert_array_equal(np.unique(leaves), range(len(model.describe_splits()) + 1))
    for leaf in np.unique(leaves):
        inside = leaves[..., 0] == leaf
        assert len(np.unique(proba[inside], axis=0)) == 1
        shares = (Y[inside][:, None] == IDS).mean(axis=0)
        assert_allclose(proba[inside][0], shares, atol=2 / np.sqrt(inside.sum()))


def test_position_and_the_prior_need_many_dense_images():
    scribbles = np.where(np.arange(24)[:, None] % 8 == 0, Y, -1)
    assert "position" in forest().fit(X, Y).cues_
    for images, y in (X[:3], Y[:3]), (X, scribbles):
        model = forest().fit(images, y)
        assert "position" not in model.cues_
        plain = forest(image_prior=False).fit(images, y)
        assert_same(model.predict_proba(X[:1]), plain.predict_proba(X[:1]))


@pytest.mark.parametrize("learning_rate", [None, 0.25])
def test_the_prior_tells_apart_what_looks_alike(learning_rate):
    # Only the top rows say which class the rest of an image is.
    kinds = np.arange(12)[:, None, None] % 2
    images, y = NOISE // 4 + 100, np.broadcast_to(kinds, Y.shape)
    images[:, :4] = 255 * kinds[..., None]
    scores = [
        forest(image_prior=prior, learning_rate=learning_rate, radius=0, cues="color")
        .fit(images[:8], y[:8])
        .score(images[8:], y[8:])
        for prior in (False, True)
    ]
    assert scores[0] < 0.75
    assert scores[1] > 0.95


def test_scribbles_find_thin_lines_anywhere():
    rng = np.random.default_rng(0)
    y = np.zeros((2, 64, 64), int)
    y[0, :, 10::16] = y[0, :, 11::16] = y[1, :, 3::13] = y[1, :, 4::13] = 1
    images = 0.3 + 0.3 * y + rng.normal(0, 0.08, y.shape)
    scribbles = np.full((64, 64), -1)
    scribbles[[10, 40]] = y[0, [10, 40]]
    model = SemanticTextonForestClassifier(16, random_state=0)
    model.fit(images[:1], [scribbles])
    assert model.stride_ == 1
    assert model.score(images[1:], y[1:]) > 0.95


def test_ignored_and_unlabelled_images_teach_nothing():
    y = [np.where(Y[0] == 7, 255, Y[0]), None, np.full_like(Y[2], 255)]
    model = forest(ignore_label=255).fit(X[:3], y)
    assert model.classes_.tolist() == [3, 1000]
    assert model.ignore_label_ == 255


@pytest.mark.parametrize("stride", ["auto", 3])
@pytest.mark.parametrize("n_bands", [1, 2, 3, 40])
@pytest.mark.parametrize("shape", [(1, 2), (1, 15), (30, 1), (12, 10)])
def test_odd_shapes_and_bands(shape, n_bands, stride):
    image, y = halves(shape, n_bands)
    model = forest(n_estimators=16, stride=stride, augment=False)
    relabeler = CSSRelabeler(model).fit([image], [y])
    for each in relabeler.estimator_, relabeler:
        whole, pixel = each.predict_proba([image, image[:1, :1]])
        assert (whole.shape, pixel.shape) == ((*shape, 2), (1, 1, 2))
        assert_allclose(np.r_[whole.sum(axis=-1).ravel(), pixel.sum()], 1, atol=1e-5)
    if stride == "auto" and y.size > 2:
        assert relabeler.estimator_.score([image], [y]) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (9, 7)])
@pytest.mark.parametrize("make", [forest, classic])
def test_one_class(make, shape):
    model = make().fit([halves(shape, 3)[0]], [np.full(shape, 5)])
    image = halves((6, 6), 3)[0] if shape != (1, 1) else halves(shape, 3)[0]
    assert_array_equal(model.predict([image])[0], 5)
    assert_array_equal(model.predict_proba([image])[0], 1)
    assert_array_equal(model.apply([image])[0], 0)
    assert model.describe_splits().empty


@pytest.mark.parametrize(
    "params",
    [
        {"radius": 2**30},
        {"radius": 0.999},
        {"radius": 1e-9},
        {"radius": np.uint8(200)},
        {"patch_size": 2**16},
        {"stride": 256},
        {"stride": 5, "radius": 1},
        {"max_depth": 2**31 - 1},
        {"min_samples_leaf": 2**31 - 1},
        {"max_samples": 1},
        {"max_samples": 2**70},
        {"n_estimators": 1, "n_candidates": 1, "n_thresholds": 1},
        {"n_estimators": 300, "max_depth": 1, "max_samples": 50, "n_stages": 1},
        {"cues": "position"},
        {"cues": ["chroma"]},
        {"class_weight": {3: 0}},
        {"image_prior": True},
    ],
    ids=str,
)
def test_extreme_parameters_still_give_probabilities(params):
    proba = forest(**params).fit(X[:2], Y[:2]).predict_proba(X[2:3])
    assert proba.shape == (1, 24, 32, 3)
    assert_allclose(proba.sum(axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"radius": 1.0}, "'radius' parameter"),
        ({"radius": 8.0}, "'radius' parameter"),
        ({"radius": -1}, "'radius' parameter"),
        ({"feature_type": ()}, "feature_type must be"),
        ({"feature_type": ("sum", "ratio")}, "feature_type must be.*'ratio'"),
        ({"cues": ("color", "depth")}, "cues must be.*'depth'"),
        ({"cues": "chroma"}, "needs RGB"),
        ({"class_weight": {3: -1}}, "class_weight must"),
        ({"cues": "depth"}, "cues must be.*'depth'"),
        ({"class_weight": {"sky": 50}}, r"keys \['sky'\].*\[3, 7, 1000\]"),
        ({"class_weight": {"3": 50, 7: 1}}, r"keys \['3'\]"),
        ({"class_weight": {3.5: 50}}, r"keys \[3.5\]"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_parameter_errors_name_their_cause(params, message):
    with pytest.raises(ValueError, match=message):
        forest(**params).fit(X[..., 0], Y)


def test_a_weight_for_an_absent_id_is_pointed_out_but_spares_a_fold():
    with pytest.warns(UserWarning, match=r"keys \[4\].*no effect"):
        forest(class_weight={4: 50}).fit(X, Y)
    forest(class_weight=dict.fromkeys([3, 4, 7, 1000], 2)).fit(X, Y)


def test_names_are_the_keys_of_a_table_of_named_classes():
    table, names = np.zeros((40, 1)), ["sky", "road", "road", "road"] * 10
    model = classic(class_weight={"sky": 3}, max_samples=1.0).fit(table, names)
    assert_allclose(model.predict_proba(table[:1]), 0.5, atol=0.01)
    with pytest.raises(ValueError, match=r"keys \[0\]"):
        classic(class_weight={0: 3}).fit(table, names)


def test_the_rows_of_a_table_never_see_each_other():
    model, table = classic(patch_size=1, n_stages=2).fit(X, Y), X[0, :, 0]
    alone = [model.predict_proba([row])[0] for row in table]
    assert_array_equal(model.predict_proba(table), alone)


def test_boosting_stops_once_the_labels_are_learned():
    y = np.tri(24, 32, dtype=int)[None]
    model = SemanticTextonForestClassifier(200, random_state=0).fit(y * 200, y)
    assert model.describe_splits().tree.max() < 40
    assert model.score(y * 200, y) == 1
    leaves = model.apply(y * 200)
    assert leaves.shape == (1, 24, 32, 200)
    assert leaves[..., :8].any()
    assert not leaves[..., -1].any()


def test_boosting_does_not_stop_before_a_rare_class_is_learned():
    y = np.zeros((1, 120, 120), int)
    y[0, 30, 40:44] = y[0, 90, 80:84] = 1
    images = np.random.default_rng(0).normal(25 * y, 10)
    model = SemanticTextonForestClassifier(
        class_weight=None, n_stages=1, min_samples_leaf=1, random_state=0
    )
    assert model.fit(images, y).predict(images)[y == 1].mean() > 0.5


def test_a_first_stage_that_probes_context_is_refused():
    model = SemanticTextonForestClassifier(4, random_state=0).fit(X, Y).model_
    stage = model.stages[0]
    nodes = stage.forest.nodes.copy()
    nodes["b"]["channel"] = len(model.features.names)
    stage = replace(stage, forest=replace(stage.forest, nodes=nodes))
    with pytest.raises(ValueError, match="do not fit"):
        replace(model, stages=(stage, model.stages[1]))
