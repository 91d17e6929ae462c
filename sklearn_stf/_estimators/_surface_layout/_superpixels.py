"""An image as a graph of superpixels."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ..._data import central_pixels
from ..._features import TileReader, fill_gaps
from .._sampling import cross_tabulate
from ._appearance import sum_appearance
from ._merge import merge_regions
from ._perspective import Lines, analyse_lines, detect_lines, line_coverage
from ._settings import SuperpixelSettings

# The pixels at both ends of the edges across, down and along each diagonal.
NEIGHBORS: list[tuple[Any, Any]] = [
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[1:], np.s_[:-1]),
    (np.s_[1:, 1:], np.s_[:-1, :-1]),
    (np.s_[1:, :-1], np.s_[:-1, 1:]),
]


class Superpixels(NamedTuple):
    """Statistics that add up when superpixels merge, so no pixel is read twice."""

    shape: tuple[int, ...]  # (H, W)
    areas: np.ndarray  # (n,) shares of the image
    appearance: np.ndarray  # (n, n_planes) sums
    positions: np.ndarray  # (n, 2 * n_positions) histograms of x and of y
    coverage: np.ndarray  # (n, n_lines)
    lines: Lines
    neighbors: np.ndarray  # (2, n_pairs)
    borders: np.ndarray  # (n_pairs,) lengths, as shares of the longer side


def shrink(reader: TileReader, settings: SuperpixelSettings) -> np.ndarray:
    """Return an image at the working size, in 0..1, with its NaN pixels filled in."""
    factor = max(1, np.sqrt(np.prod(reader.shape) / settings.working_pixels))
    height, width = small = [max(1, round(side / factor)) for side in reader.shape]
    n = min(settings.supersampling, int(np.ceil(factor)))
    index = map(
        central_pixels, reader.shape, reader.shape, np.multiply(small, n), strict=True
    )
    pixels = reader.source.read()
    samples = reader.value_range.to_bytes(
        pixels[np.ix_(*index)] if n > 1 else pixels.copy()
    )
    blocks = fill_gaps(*samples, np.inf, 0).reshape(height, n, width, n, -1)
    return blocks.mean(axis=(1, 3), dtype=np.float32) / 255


def oversegment(image: np.ndarray, settings: SuperpixelSettings) -> np.ndarray:
    """Return each pixel's superpixel, for an (H, W, C) image with values in 0..1."""
    # Colour distances grow with the root of the number of bands.
    image = image * (3 / image.shape[2]) ** 0.5
    if image.shape[2] > 3:  # the principal axes keep distances, in fewer bands
        covariance = np.cov(image.reshape(-1, image.shape[2]).T, bias=True)
        image = image @ np.linalg.eigh(covariance).eigenvectors[:, -3:]
    min_size = 1 + image[..., 0].size // settings.max_superpixels
    return felzenszwalb(image, settings.merge_scale, settings.merge_sigma, min_size)


def felzenszwalb(
    image: np.ndarray, scale: float, sigma: float, min_size: int
) -> np.ndarray:
    """Return what scikit-image's function does, in a fraction of its time."""
    bands = np.moveaxis(image, -1, 0).astype(float, order="C")
    bands = ndimage.gaussian_filter(bands, (0, sigma, sigma))
    nodes = np.arange(bands[0].size, dtype=np.int32).reshape(bands[0].shape)
    squares = [sum((band[a] - band[b]) ** 2 for band in bands) for a, b in NEIGHBORS]
    costs = np.sqrt(np.concatenate(squares, axis=None))
    ends = [np.dstack([nodes[a], nodes[b]]).reshape(-1, 2) for a, b in NEIGHBORS]
    order = costs.argsort()
    edges, costs = np.concatenate(ends).take(order, axis=0), costs.take(order)
    ids = merge_regions(nodes.size, edges, costs, scale / 255, min_size)
    return ids.reshape(nodes.shape)


def measure(
    image: np.ndarray, ids: np.ndarray, settings: SuperpixelSettings
) -> Superpixels:
    """Sum the cues of an image's pixels and lines over its superpixels."""
    # Band by band in memory, where NumPy reduces across bands ten times as fast.
    image = np.moveaxis(np.moveaxis(image, -1, 0).copy(), 0, -1)
    grey = image.mean(axis=2)
    flat, n, n_bins = ids.ravel(), ids.max() + 1, settings.n_positions
    sums = sum_appearance(ids, image, grey, settings)
    coordinates: Any = np.indices(ids.shape, sparse=True)
    positions = [
        cross_tabulate(ids, (n_bins * (at + 0.5) / size).astype(int), (n, n_bins))
        for at, size in zip(coordinates, ids.shape, strict=True)
    ]
    ends = detect_lines(grey, settings)
    centre = (np.array(ids.shape[::-1]) - 1) / 2
    neighbors, borders = _adjacency(ids)
    return Superpixels(
        shape=ids.shape,
        areas=np.bincount(flat) / ids.size,
        appearance=(sums / ids.size).astype(np.float32),
        positions=(np.hstack(positions[::-1]) / ids.size).astype(np.float32),
        coverage=line_coverage(ends, ids),
        lines=analyse_lines((ends - centre) / max(ids.shape), settings),
        neighbors=neighbors,
        borders=borders / max(ids.shape),
    )


def _adjacency(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of ids that touch, and along how many pixels."""
    a = np.concatenate([ids[1:], ids[:, 1:]], axis=None)
    b = np.concatenate([ids[:-1], ids[:, :-1]], axis=None)
    n = ids.max() + 1
    at = np.flatnonzero(a != b)
    codes = np.minimum(a[at], b[at]) * n + np.maximum(a[at], b[at])
    pairs, borders = np.unique(codes, return_counts=True)
    return np.array(np.divmod(pairs, n)), borders
