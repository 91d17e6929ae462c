"""An image as a graph of superpixels."""

from typing import NamedTuple

import numpy as np

from ._appearance import colour_planes, texture_planes
from ._perspective import Lines, analyse_lines, detect_lines, line_coverage

MAX_SUPERPIXELS = 2000
N_POSITIONS = 32  # bins of the histograms that percentiles are read from


class Superpixels(NamedTuple):
    """Statistics that add up when superpixels merge, so no pixel is read twice."""

    shape: tuple[int, ...]  # (H, W)
    areas: np.ndarray  # (n,) shares of the image
    appearance: np.ndarray  # (n, n_planes) sums
    positions: np.ndarray  # (n, 2 * N_POSITIONS) histograms of x and of y
    coverage: np.ndarray  # (n, n_lines)
    lines: Lines
    neighbours: np.ndarray  # (2, n_pairs)
    borders: np.ndarray  # (n_pairs,) lengths, as shares of the longer side


def oversegment(image: np.ndarray) -> np.ndarray:
    """Return each pixel's superpixel, for an (H, W, C) image with values in 0..1."""
    from skimage.segmentation import felzenszwalb

    # Colour distances grow with the root of the number of bands.
    image = image * (3 / image.shape[2]) ** 0.5
    if image.shape[2] > 3:  # scikit-image warns; the principal axes keep distances
        covariance = np.cov(image.reshape(-1, image.shape[2]).T, bias=True)
        image = image @ np.linalg.eigh(covariance).eigenvectors[:, -3:]
    min_size = 1 + image[..., 0].size // MAX_SUPERPIXELS
    return felzenszwalb(image, scale=100, sigma=0.8, min_size=min_size)


def measure(image: np.ndarray, ids: np.ndarray) -> Superpixels:
    """Sum the cues of an image's pixels and lines over its superpixels."""
    grey = image.mean(axis=2)
    flat, n = ids.ravel(), ids.max() + 1
    planes = [*colour_planes(image), *texture_planes(grey)]
    sums = np.column_stack([np.bincount(flat, plane.ravel()) for plane in planes])
    positions = [
        tally(ids, (N_POSITIONS * (at + 0.5) / size).astype(int), (n, N_POSITIONS))
        for at, size in zip(np.indices(ids.shape), ids.shape, strict=True)
    ]
    ends = detect_lines(grey)
    centre = (np.array(ids.shape[::-1]) - 1) / 2
    neighbours, borders = _adjacency(ids)
    return Superpixels(
        shape=ids.shape,
        areas=np.bincount(flat) / ids.size,
        appearance=(sums / ids.size).astype(np.float32),
        positions=(np.hstack(positions[::-1]) / ids.size).astype(np.float32),
        coverage=line_coverage(ends, ids),
        lines=analyse_lines((ends - centre) / max(ids.shape)),
        neighbours=neighbours,
        borders=borders / max(ids.shape),
    )


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count how often each (row, column) occurs."""
    cells = np.ravel_multi_index((rows.ravel(), columns.ravel()), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _adjacency(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of ids that touch, and along how many pixels."""
    a = np.concatenate([ids[1:], ids[:, 1:]], axis=None)
    b = np.concatenate([ids[:-1], ids[:, :-1]], axis=None)
    n = ids.max() + 1
    codes = np.minimum(a, b) * n + np.maximum(a, b)
    pairs, borders = np.unique(codes[a != b], return_counts=True)
    return np.array(np.divmod(pairs, n)), borders
