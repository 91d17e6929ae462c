"""The kernels that make planes, each against NumPy or scikit-image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates
from skimage.color import rgb2lab
from strategies import byte_images, rngs

from sklearn_stf._data import Region
from sklearn_stf._estimators._probability_map import ProbabilityMap
from sklearn_stf._features import Texture
from sklearn_stf._features._box import mean_between
from sklearn_stf._features._cut import cut_out
from sklearn_stf._features._lab import rgb_to_lab
from sklearn_stf._features._products import row_products
from sklearn_stf._features._resampling import box_mean, pool
from sklearn_stf._features._stencils import TEXTURE_NAMES, gradient, measure_texture


def overlap(centres, half_width, size):
    """Return the share that each pixel has in each box."""
    low = np.maximum(centres[:, None] - half_width, np.arange(size))
    high = np.minimum(centres[:, None] + half_width, np.arange(size) + 1)
    lengths = (high - low).clip(0)
    return lengths / lengths.sum(axis=1, keepdims=True)


@given(byte_images(), st.lists(st.integers(1, 200), min_size=2, max_size=2), rngs)
def test_box_mean(image, eighths, rng):
    halves = tuple(n / 8 for n in eighths)
    steps = tuple(n / rng.choice([1, 2, 4, 8]) for n in image.shape[:2])
    rows, cols = map(
        np.arange, np.divide(steps, 2), image.shape[:2], steps, strict=True
    )
    down, across = map(overlap, (rows, cols), halves, image.shape[:2], strict=True)
    batch = np.stack([image, ~image])
    expected = np.einsum("iy,jx,nyxc->nijc", down, across, batch)
    assert_allclose(box_mean(batch, steps, halves), expected, atol=0.52, rtol=0)


@given(byte_images(), st.integers(1, 5))
def test_pool_averages_cells_and_what_is_left_of_the_last(image, step):
    cells = pool(image, step, step)
    assert cells.shape[:2] == tuple(-(n // -step) for n in image.shape[:2])
    for i, j in np.ndindex(cells.shape[:2]):
        block = image[i * step :][:step, j * step :][:, :step]
        assert_allclose(cells[i, j], block.mean(axis=(0, 1)), atol=0.52, rtol=0)


def test_box_mean_of_a_row_whose_sums_pass_32_bits():
    row = np.full((1, 600_000, 1), 255, np.uint8)
    assert_array_equal(pool(row, 1000, 1000), 255)


@pytest.mark.parametrize("edges", [[0, 257], [-1, 256], [9, 9]])
def test_boxes_outside_the_image_are_refused(edges):
    pixel, edges = np.zeros((1, 1, 1, 1), np.uint8), np.array([edges], np.int64)
    with pytest.raises(ValueError, match="do not fit"):
        mean_between(pixel, edges, edges, pixel.copy())


def test_lab():
    levels = np.r_[0:12, 12:255:6, 255].astype(np.uint8)
    rgb = np.stack(np.meshgrid(levels, levels, levels), axis=-1)[:, ::-1]
    expected = rgb2lab(rgb) * [2.55, 1, 1] + [0, 128, 128]
    assert_allclose(rgb_to_lab(rgb), expected, atol=0.75, rtol=0)
    assert_array_equal(rgb_to_lab(levels.repeat(3).reshape(-1, 3))[:, 1:], 128)


@given(byte_images(n_channels=1))
def test_gradient(image):
    padded = np.pad(image[..., 0], 1, "edge")
    expected = 2 * np.array(np.gradient(padded.astype(float)))[:, 1:-1, 1:-1]
    assert_array_equal(gradient(padded), expected)


def naive_texture(padded, step):
    def at(dy, dx):
        shifted = np.roll(padded.astype(float), (-dy * step, -dx * step), axis=(1, 2))
        return shifted[:, step:-step, step:-step]

    def root(values):
        return np.sign(values) * np.sqrt(abs(values))

    gx, gy = at(0, 1) - at(0, -1), at(1, 0) - at(-1, 0)
    norm, angle = np.hypot(gx[0], gy[0]), np.arctan2(gy[0], gx[0])
    alignment = abs(np.cos(angle - np.radians(np.arange(0, 180, 30))[:, None, None]))
    edges = (alignment - np.sqrt(0.75)) / (1 - np.sqrt(0.75)) * norm / (norm + 6)
    directions = (0, 1), (1, 1), (1, 0), (1, -1)
    bends = np.array([at(y, x) + at(-y, -x) - 2 * at(0, 0) for y, x in directions])[
        :, 0
    ]
    measures = [
        *255 * edges,
        *400 * abs(bends) / (abs(bends).sum(axis=0) + 8),
        16 * root(norm),
        32 * root((abs(gx) + abs(gy))[1:].sum(axis=0)),
        128 + 7 * root(bends.max(axis=0)),
        128 - 7 * root(bends.min(axis=0)),
        10 * root(bends.sum(axis=0)),
        -10 * root(bends.sum(axis=0)),
    ]
    return np.dstack(measures).clip(0, 255)


@given(byte_images(n_channels=3, max_width=140), st.integers(1, 3))
def test_texture(image, step):
    padded = np.pad(image.transpose(2, 0, 1), [(0, 0), *[(step, step)] * 2], "edge")
    result = measure_texture(
        np.ascontiguousarray(padded), step, vars(Texture(1, (1,), True))
    )
    assert result.shape == (*image.shape[:2], len(TEXTURE_NAMES))
    # The kernel rounds down.
    assert_allclose(result + 0.5, naive_texture(padded, step), atol=0.51, rtol=0)


@given(byte_images(max_channels=20), st.integers(1, 5), rngs)
def test_a_map_interpolates_between_cell_centres(cells, stride, rng):
    values, (top, left) = cells + np.float32(1), rng.integers(0, 9, 2)
    (y0, y1), (x0, x1) = (
        np.sort(rng.choice(stride * n + 1, 2, replace=False)) for n in cells.shape[:2]
    )
    y, x, k = np.mgrid[y0:y1, x0:x1, : cells.shape[2]]
    at = [(y + 0.5) / stride - 0.5, (x + 0.5) / stride - 0.5, k]
    expected = map_coordinates(values, at, order=1, mode="nearest")
    map_ = ProbabilityMap(values, stride, (top, left))
    region = Region((top + y0, left + x0), (top + y1, left + x1))
    shares = expected / expected.sum(axis=-1, keepdims=True)
    assert_allclose(map_.proba(region), shares, rtol=1e-5)
    chosen = np.take_along_axis(expected, map_.labels(region)[..., None], axis=-1)
    assert_allclose(chosen[..., 0], expected.max(axis=-1), rtol=1e-5)


def test_a_map_of_zeros_gives_equal_shares_and_the_first_label():
    map_, region = (
        ProbabilityMap(np.zeros((1, 1, 4), np.float32), 2, (0, 0)),
        Region.whole((2, 2)),
    )
    assert_array_equal(map_.proba(region), 0.25)
    assert_array_equal(map_.labels(region), 0)


@pytest.mark.parametrize("region", [(0, 1, 2, 2), (1, 1, 4, 2), (1, 1, 2, 4), (1,) * 4])
def test_a_map_refuses_a_region_outside_it(region):
    map_ = ProbabilityMap(np.ones((1, 1, 2), np.float32), 2, (1, 1))
    for method in map_.proba, map_.labels:
        with pytest.raises(ValueError, match="outside the map"):
            method(Region(region[:2], region[2:]))


@pytest.mark.parametrize("n", [0, 1, 100, 40_000])
def test_row_products_are_exact(n):
    rows = np.random.default_rng(0).integers(-255, 256, (5, n), dtype=np.int16)
    rows[[0, 2]] = 255  # whose product passes 32 bits
    assert_array_equal(row_products(rows[:2], rows[2:]), rows[:2] * 1.0 @ rows[2:].T)


def test_the_longest_box_is_exact_and_a_longer_one_is_refused():
    strip = np.full((1, 600_000, 1), 255, np.uint8)
    assert (pool(strip, 2**18, 2**18) == 255).all()
    with pytest.raises(ValueError, match="pixels long"):
        pool(strip, 600_000, 600_000)


@given(byte_images(), st.integers(1, 9), rngs)
def test_patches_repeat_the_edge(image, side, rng):
    rows, cols = (rng.integers(n, size=20, dtype=np.intp) for n in image.shape[:2])
    margins = side // 2, (side - 1) // 2
    padded = np.pad(image, (margins, margins, (0, 0)), "edge")
    expected = [
        padded[y : y + side, x : x + side] for y, x in zip(rows, cols, strict=True)
    ]
    assert_array_equal(cut_out(image, rows, cols, side), expected)
