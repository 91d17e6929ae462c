"""The kernels of relabelling, each against NumPy or scikit-image."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage.color import rgb2hsv
from strategies import byte_images, rngs

from sklearn_stf._data import Region
from sklearn_stf._estimators._probability_map import ProbabilityMap
from sklearn_stf._estimators._relabel._kernels import (
    describe_patches,
    sum_patches,
    vote,
)
from sklearn_stf._estimators._relabel._similarity import Refinement
from sklearn_stf._estimators._relabel._verdicts import PatchMap, RefinedMap

sizes = st.integers(1, 5)


def patch_sums(values, size):
    for axis in 0, 1:
        values = np.add.reduceat(values, range(0, values.shape[axis], size), axis)
    return values


def shares(values):
    return values / values.sum(axis=-1, keepdims=True)


@given(byte_images(n_channels=3), sizes, st.sampled_from([1, 3, 8, 256]), st.booleans())
def test_describe_patches(pixels, size, n_bins, as_hsv):
    levels = (
        (rgb2hsv(pixels) * [256, 255, 255] + 1e-6).astype(int) if as_hsv else pixels
    )
    bins = levels.astype(int) * n_bins // 256
    expected = shares(patch_sums(np.eye(n_bins)[bins], size))
    result = describe_patches(pixels, size, n_bins, as_hsv)
    assert_allclose(result, expected.reshape(*expected.shape[:2], -1), rtol=1e-6)


@given(byte_images(), st.integers(1, 3), sizes, st.booleans(), rngs)
def test_sum_patches(cells, stride, size, has_holes, rng):
    map_ = ProbabilityMap(shares(cells + np.float32(1)), stride, (3, 5))
    region = Region.whole(stride * np.array(cells.shape[:2])).shift((3, 5))
    missing = rng.random(region.shape) < 0.3 * has_holes
    expected = patch_sums(map_.proba(region) * ~missing[..., None], size)
    result = sum_patches(map_, region, size, missing if has_holes else None)
    assert_allclose(result, expected, rtol=1e-5)


@given(byte_images(), st.integers(0, 5), st.integers(1, 3), rngs)
def test_vote(cells, n_features, depth, rng):
    cells = np.vstack([np.roll(cells[:9, :27], k, axis=1) for k in range(depth)])
    ballots = np.ascontiguousarray(cells.transpose(2, 0, 1), np.float32)
    features = rng.random((n_features, *cells.shape[:2]), np.float32)
    offsets, penalties = rng.integers(-2, 3, (19, 3)), rng.random(19, np.float32)
    shape = depth, len(cells) // depth, cells.shape[1]
    expected = np.zeros(ballots.shape)
    for at in np.ndindex(shape):
        y, x = at[0] * shape[1] + at[1], at[2]
        for voter, penalty in zip(offsets + np.array(at), penalties, strict=True):
            if ((voter >= 0) & (voter < shape)).all():
                i, j = voter[0] * shape[1] + voter[1], voter[2]
                distance = ((features[:, y, x] - features[:, i, j]) ** 2).sum()
                expected[:, y, x] += np.exp(-penalty - distance) * ballots[:, i, j]
    for rows in slice(None), slice(1, 3):
        found = vote(features, ballots, shape[1], offsets, penalties, rows)
        assert_allclose(found, expected[:, rows], rtol=2e-4)


@given(byte_images(), sizes)
def test_patch_map(cells, size):
    values = cells + np.float32(1)
    expected = shares(values).repeat(size, axis=0).repeat(size, axis=1)
    skip = size // 2
    region = Region((skip, skip), expected.shape[:2]).shift((3, 5))
    result = PatchMap(values, size, (3, 5)).proba(region)
    assert_allclose(result, expected[skip:, skip:], rtol=1e-5)


@given(byte_images(n_channels=3), sizes, st.sampled_from([1, 3, 30]), rngs)
def test_refined_map(colors, size, n_classes, rng):
    height, width, _ = colors.shape
    patch_colors = np.ascontiguousarray(colors[::size, ::size])
    before = rng.random((height, width, n_classes), np.float32)
    verdicts = rng.random((*patch_colors.shape[:2], n_classes), np.float32)

    y, x = np.indices((height, width))
    total = 0.4
    for dy, dx in np.ndindex(3, 3):
        i = (y // size + dy - 1).clip(0, verdicts.shape[0] - 1)
        j = (x // size + dx - 1).clip(0, verdicts.shape[1] - 1)
        unlike = ((colors / 1 - patch_colors[i, j]) / [34, 17, 17]) ** 2
        apart = ((y + 0.5) / size - i - 0.5) ** 2 + ((x + 0.5) / size - j - 0.5) ** 2
        weights = np.exp(-(unlike.sum(axis=-1) + apart) / 2)
        total = total + weights[..., None] * verdicts[i, j]
    expected = shares(total * (before + min(0.04, 1 / n_classes)))
    protection = rng.choice(np.float32([0, 0, 0.3, 1]), n_classes) * rng.integers(2)
    protection = protection.astype(np.float32)
    free, kept = expected * (1 - protection), shares(before) * protection
    free /= np.maximum(free.sum(axis=-1, keepdims=True), 1e-30)
    expected = kept + free * (1 - kept.sum(axis=-1, keepdims=True))

    region = Region((3, 5), (3 + height, 5 + width))
    source = ProbabilityMap(before, 1, (3, 5))
    map_ = RefinedMap(
        source,
        region,
        verdicts,
        size,
        colors,
        patch_colors,
        Refinement(True),
        protection,
    )
    top, left = rng.integers((height, width))
    part = region._replace(start=(3 + top, 5 + left))
    assert_allclose(map_.proba(part), expected[top:, left:], rtol=3e-4)


@given(st.integers(1, 5), sizes, st.sampled_from([5, 30]), rngs)
def test_classes_that_are_skipped_could_not_have_won(stride, size, n_classes, rng):
    cells = rng.integers(1, 60 // stride, 2)
    region = Region((3, 5), tuple(stride * cells + (3, 5)))
    odds = rng.random(n_classes) ** 6

    def sparse(shape):
        values = odds * rng.random((*shape, n_classes)) ** rng.choice([1, 40])
        return shares(values + 1e-9).astype(np.float32)

    source = ProbabilityMap(sparse(cells), stride, region.start)
    colors = rng.integers(100, 130, (*region.shape, 3), np.uint8)
    means = np.ascontiguousarray(colors[::size, ::size])
    odds = rng.permutation(odds)
    verdicts, none = sparse(means.shape[:2]), np.zeros(n_classes, np.float32)
    refined = RefinedMap(
        source, region, verdicts, size, colors, means, Refinement(True), none
    )
    for each in source, refined, PatchMap(verdicts, size, region.start):
        proba, labels = each.proba(region), each.labels(region)
        chosen = np.take_along_axis(proba, labels[..., None], axis=2)[..., 0]
        assert (chosen == proba.max(axis=2)).all()
