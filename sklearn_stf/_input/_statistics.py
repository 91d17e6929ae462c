"""Samples of pixels, and the range of their values but for outliers."""

from functools import lru_cache

import numpy as np

MARGIN = 0.25  # headroom past the percentiles, in which rare structures stay distinct
NO_DATA = 999  # rasters mark gaps with a far-off code: -999, -9999, 9999, 65535...


@lru_cache(maxsize=32)
def spread(shape: tuple[int, ...], size: int) -> tuple[np.ndarray, ...]:
    """Index one pixel in each of ``size`` runs: a fixed stride could miss stripes."""
    n_pixels = int(np.prod(shape))
    size = min(size, n_pixels)
    edges = np.arange(size + 1) * n_pixels // size
    jitter = np.random.RandomState(0).random_sample(size) * np.diff(edges)
    return np.unravel_index(edges[:-1] + jitter.astype(np.intp), shape)


def sample_pixels(array: np.ndarray, size: int) -> np.ndarray:
    """Return up to ``size`` finite pixels, as float64 rows."""
    pixels = array[spread(array.shape[:-1], size)].astype(np.float64)
    finite = np.isfinite(pixels)
    return pixels if finite.all() else pixels[finite.all(axis=1)]


def extent(values: np.ndarray) -> tuple[float, float]:
    """Return the least and greatest value but for 1%, and at least one hot pixel."""
    n_pixels, n_channels = values.shape
    n_outliers = (n_pixels // 100 + (n_pixels > 2)) * n_channels
    ordered = np.sort(values, axis=None)
    return float(ordered[n_outliers]), float(ordered[-1 - n_outliers])


def robust_range(pixels: np.ndarray, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of each channel that become 0 and 255."""
    ordered = np.sort(np.ascontiguousarray(pixels.T))
    # A sensor's hot pixel shows in every image.
    n_outliers = min(max(len(pixels) // 2000, n_images), len(pixels) // 50)
    least, most = ordered[:, 0], ordered[:, -1]
    low, high = np.array([_percentiles(values, n_outliers) for values in ordered]).T
    # In a channel that is flat but for its outliers, they are the signal.
    margin = np.where(high > low, MARGIN * (high - low), np.inf)
    low, high = np.maximum(low - margin, least), np.minimum(high + margin, most)

    # A well-exposed 8-bit picture keeps its bytes and colours, in whatever dtype.
    for white in (1.0, 255.0, 65535.0):
        if low.min() >= 0 and high.max() <= white <= 4 * (high - low).max():
            levels = ordered[:, ::16].clip(0, white) * (255 / white)
            if np.abs(levels - levels.round()).max() < 1e-3:
                return np.zeros_like(low), np.full_like(high, white)
    return low, np.where(high > low, high, low + np.maximum(1, np.abs(low)))


def _percentiles(ordered: np.ndarray, n_outliers: int) -> tuple[float, float]:
    """Return the ends of sorted values, but for outliers and a code for no data."""
    low, high = ordered[n_outliers], ordered[-1 - n_outliers]
    if low > -NO_DATA and high < 10 * NO_DATA:
        return low, high
    start, stop = ordered.searchsorted([np.nextafter(low, np.inf), high])
    if stop - start > 2 * n_outliers + 1:
        first, last = ordered[start + n_outliers], ordered[stop - 1 - n_outliers]
        if low <= -NO_DATA and first - low > last - first > 0:
            low = first
        if high >= 10 * NO_DATA and high - last > last - first > 0:
            high = last
    return low, high
