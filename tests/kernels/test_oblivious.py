"""Oblivious trees, the pyramid that they read, and its filters, against plain NumPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import byte_images, rngs

from sklearn_stf._data import Region
from sklearn_stf._features import FeatureMaps, Pyramid, PyramidStack
from sklearn_stf._features._aspect import doubling_gaps
from sklearn_stf._features._blur import build_pyramid
from sklearn_stf._features._components import Components
from sklearn_stf._features._derivatives import measure_derivatives
from sklearn_stf._features._products import mix_bands, row_products
from sklearn_stf._trees import NODE_DTYPE, Forest, ObliviousForest, Samples, unfold
from sklearn_stf._trees._draws import draw_by_weight, draw_rivals
from sklearn_stf._trees._leaves import add_votes
from sklearn_stf._trees._levels import choose_levels, descend_levels
from sklearn_stf._trees._oblivious import THRESHOLDS
from sklearn_stf._trees._rows import add_votes_by_row, pack_votes


def shifted(volume, offset):
    axes = zip(volume.shape, offset, strict=True)
    return volume[np.ix_(*[(np.arange(n) + by).clip(0, n - 1) for n, by in axes])]


def blur(volume, gaps):
    volume = volume.astype(float)
    for step in np.diag(gaps):
        volume = (shifted(volume, step) + shifted(volume, -step) + 2 * volume) / 4
    return volume


def planar_samples(image, radius, step=1):
    shape = image.shape[:2]
    pyramid = Pyramid.plan(1, 5, radius, shape)
    maps = FeatureMaps([image], Region.whole(shape), shape)
    stack = PyramidStack(pyramid, [maps], 1, image.shape[2])
    stack.fill(0, image)
    rows, cols = np.indices(shape, np.int32)[:, :, ::step].reshape(2, -1).copy()
    return Samples([stack.address()], rows, cols), pyramid


def random_levels(depth, n_slots, n_channels, rng):
    levels = np.zeros(depth, NODE_DTYPE)
    for side in "ab":
        for name, n in zip(
            levels[side].dtype.names, (n_slots, n_slots, n_channels), strict=True
        ):
            levels[side][name] = rng.integers(n, size=depth)
    levels["feature_type"] = rng.integers(4, size=depth)
    lowest, highest = THRESHOLDS[levels["feature_type"]].T
    levels["threshold"] = rng.integers(lowest - 30, highest + 30).clip(lowest, highest)
    return levels


@given(
    byte_images(), st.sampled_from([1, 2]), st.sampled_from([1, 2, 5, 11, 21, 30]), rngs
)
def test_all_ways_down_agree(image, step, n_classes, rng):
    image = np.tile(image, (1, rng.choice([1, 1, 90]), 1))[:6]
    samples, pyramid = planar_samples(image, 12, step)
    depths = rng.choice([0, 1, 3, 8, 9, 12], rng.choice([1, 4, 7]))
    n_slots = pyramid.slot_counts.sum()
    trees = [random_levels(depth, n_slots, image.shape[2], rng) for depth in depths]
    forest = ObliviousForest.join([unfold(levels) for levels in trees])
    leaves = forest.apply(samples)
    assert_array_equal(leaves, Forest.apply(forest, samples))
    found = [descend_levels(samples, levels) for levels in trees]
    assert_array_equal(leaves - forest.first_leaves[:, None], found)

    votes = rng.integers(256, size=(forest.n_leaves, 32), dtype=np.uint8)
    votes[:, n_classes:], votes[0, n_classes - 1] = 0, 1
    some = slice(rng.integers(len(trees)), None)
    expected, scores = np.ones((2, samples.size, n_classes), np.float32)
    add_votes(leaves[some], votes, 128, 0.1, expected)
    add_votes_by_row(samples, forest, some, pack_votes(votes), 128, 0.1, scores)
    assert_array_equal(scores, expected)


def test_many_trees_do_not_overflow_their_sums():
    samples, _ = planar_samples(np.zeros((1, 9, 1), np.uint8), 0)
    forest = ObliviousForest.join([unfold(np.zeros(0, NODE_DTYPE))] * 601)
    votes, scores = np.full((601, 16), 255, np.uint8), np.zeros((9, 5), np.float32)
    add_votes_by_row(samples, forest, slice(None), pack_votes(votes), 0, 1, scores)
    assert_array_equal(scores, 601 * 255)


def test_trees_that_are_not_full_are_refused():
    nodes = np.zeros(2, NODE_DTYPE)
    nodes["left"], nodes["right"], nodes["threshold"] = [~0, ~1], [1, ~2], 1
    with pytest.raises(ValueError, match="not oblivious"):
        ObliviousForest.join([nodes])


@given(st.integers(1, 80) | st.just(2000), st.integers(2, 5), rngs)
def test_each_level_takes_the_best_test(n, n_classes, rng):
    features = rng.integers(-9, 9, (n, 11), np.int16)
    thresholds = rng.integers(-9, 9, (2, 11), np.int16)
    credit = rng.uniform(0.5, 1, 11).astype(np.float32)
    classes, rivals = rng.integers(n_classes, size=(2, n), dtype=np.int32)
    chosen, gains = choose_levels(
        features, thresholds, credit, classes, rivals, n_classes, 4
    )

    gradients = np.eye(n_classes)[classes] - np.eye(n_classes)[rivals]
    sides = (features[:, None] >= thresholds).reshape(n, -1)

    def score(leaves):
        groups = [gradients[leaves == leaf] for leaf in np.unique(leaves)]
        return sum((g.sum(axis=0) ** 2).sum() / (len(g) + 3) for g in groups)

    leaves = np.zeros(n, int)
    for level in range(4):
        expected = [score(2 * leaves + side) - score(leaves) for side in sides.T]
        expected *= np.tile(credit, 2)
        if level == len(chosen):
            assert expected.max() < 1e-4
            break
        assert_allclose(
            [expected[chosen[level]], gains[level]], expected.max(), 1e-3, 1e-4
        )
        leaves = 2 * leaves + sides[:, chosen[level]]


@pytest.mark.parametrize("sides", [(np.inf, 1, 1), (1, 1, 1), (3.3, 1, 1.5)])
@given(byte_images(), st.integers(0, 3))
def test_pyramid_levels_are_rounded_blurs(sides, image, border):
    volume = np.ascontiguousarray(image.transpose(2, 0, 1))
    depth, height, width = volume.shape
    out = np.empty((depth, 6, height, width + 2 * border), np.uint8)
    gaps = doubling_gaps(np.array(sides), 6)
    build_pyramid(
        volume[None], np.ones(6, np.intp), gaps[:5], border, out.reshape(1, -1)
    )
    for level, gap in zip(out.swapaxes(0, 1), gaps, strict=True):
        assert_array_equal(
            level, np.pad(volume, [(0, 0), (0, 0), (border,) * 2], "edge")
        )
        volume = np.floor(blur(volume, gap) + 0.5)


def test_a_probe_of_any_size_is_centred_where_it_says():
    ramps = np.indices((256, 256), np.uint8).transpose(1, 2, 0)
    samples, pyramid = planar_samples(ramps, 24)
    radii, offsets = pyramid.describe_slots((256, 256))
    nodes = np.zeros((2, len(radii)), NODE_DTYPE)
    nodes["a"]["channel"][1] = 1
    nodes["a"]["row_slot"] = nodes["a"]["col_slot"] = np.arange(len(radii))
    middle = samples.take(np.array([128 * 256 + 128]))
    down, across = middle.features(nodes.ravel()).reshape(2, -1)
    assert_array_equal(across, 128 + offsets[2])
    assert (abs(down - 128 - offsets[1]) <= 1 + radii / 5).all()


@pytest.mark.parametrize("sides", [(np.inf, 1, 1), (1, 1, 1), (3.3, 1, 1.5)])
@given(byte_images())
def test_derivatives(sides, image):
    smooth = band = np.ascontiguousarray(np.tile(image.transpose(2, 0, 1), 9))
    gaps = doubling_gaps(np.array(sides), 3)
    weights = np.float32(2.0 ** np.c_[:3] / sides / gaps.clip(1))
    out = np.empty((9 + np.count_nonzero(gaps[:, 0]), *band.shape), np.uint8)
    gains = {"slope_gain": 20, "curvature_gain": 14}
    measure_derivatives(band, gaps, weights, gains, out)
    expected = []
    for gap, w in zip(gaps, weights, strict=True):
        smooth, steps = blur(smooth, gap), np.diag(gap)[int(gap[0] == 0) :]
        at, w = partial(shifted, smooth), w[-len(steps) :]
        slope = np.linalg.norm(
            [(at(a) - at(-a)) * k for a, k in zip(steps, w, strict=True)], axis=0
        )
        hessian = np.array(
            [
                [
                    at(a) + at(-a) - 2 * smooth
                    if i == j
                    else (at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 4
                    for j, b in enumerate(steps)
                ]
                for i, a in enumerate(steps)
            ]
        )
        hessian = np.moveaxis(hessian, (0, 1), (-2, -1)) * np.outer(w, w)
        lower, *middle, upper = np.moveaxis(np.linalg.eigvalsh(hessian), -1, 0)
        roots = [128 + 14 * np.sign(v) * abs(v) ** 0.5 for v in (upper, lower, *middle)]
        expected += [20 * slope**0.5, *roots]
    # The root magnifies the last digits of an eigenvalue near zero.
    errors = abs(out + 0.5 - np.clip(expected, 0, 255))
    assert errors.max() <= (3 if gaps[:, 0].any() else 0.6)
    assert errors.mean() <= 0.6


def test_the_first_component_is_the_clean_signal_and_not_the_loud_noise():
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 4, (50, 1)).repeat(60, axis=1)
    image = rng.normal(128, [30] * 6 + [2] * 6, (50, 60, 12))
    image[..., 6:] += signal[..., None]
    image = image.clip(0, 255).astype(np.uint8)
    pairs = np.array([image[:, 1:], image[:, :-1]]).reshape(2, -1, 12)
    first = Components.fit(pairs, 3).project(image)[0]
    assert np.corrcoef(first.ravel(), signal.ravel())[0, 1] > 0.95
    assert (first.mean(), first.std()) == pytest.approx((128, 36), abs=1)


@given(st.integers(1, 300), st.integers(1, 300), rngs)
def test_draws_by_weight_are_those_of_a_search(n_samples, n, rng):
    weights, uniforms = rng.random(n_samples, np.float32) ** 9 + 1e-4, rng.random(n)
    ends = np.cumsum(weights, dtype=float)
    expected = ends.searchsorted((np.arange(n) + uniforms) * ends[-1] / n)
    chosen, total = draw_by_weight(weights, uniforms)
    assert_array_equal(chosen, expected)
    assert total == pytest.approx(ends[-1])


def test_rivals_are_drawn_by_their_probability():
    proba = np.float32([[0.5, 0.1, 0.4, 0], [0, 0, 0, 1]])
    uniforms = np.tile((np.arange(90) + 0.5) / 90, 2)
    chosen = np.arange(2).repeat(90)
    rivals = draw_rivals(proba, np.int32([0, 3]), chosen, uniforms).reshape(2, -1)
    counts = [np.bincount(each, minlength=4).tolist() for each in rivals]
    assert counts == [[0, 18, 72, 0], [30, 30, 30, 0]]


@given(st.sampled_from([1, 6, 17, 5000]), st.sampled_from([1, 5, 300]), rngs)
def test_products(n_bands, n_pixels, rng):
    pixels = rng.integers(256, size=(n_pixels, n_bands), dtype=np.uint8)
    weights = rng.integers(-255, 256, (3, n_bands), np.int16)
    exact = weights.astype(int) @ pixels.T
    assert_array_equal(row_products(weights, pixels.astype(np.int16)), exact)
    gains, offsets = rng.random(3) / 100 / n_bands**0.5, rng.normal(128, 50, 3)
    expected = (exact.T * gains + offsets).T.clip(0, 255).astype(np.uint8)
    assert_array_equal(mix_bands(pixels, weights, gains, offsets), expected)


def test_the_first_discriminant_is_the_band_that_parts_the_classes():
    rng = np.random.default_rng(0)
    classes = rng.choice([3, 7], 4000)
    pixels = rng.normal(128, [30, 30, 4, 30, 30], (4000, 5))
    pixels[:, 2] += 12 * (classes == 7)
    pixels = pixels.clip(0, 255).astype(np.uint8)
    first, *others = Components.discriminate(pixels, classes, 3).project(pixels)
    means = [first[classes == c].mean() for c in (3, 7)]
    assert means == pytest.approx([128 - 53, 128 + 53], rel=0.06)
    assert np.std(others, axis=1).max() < 3
