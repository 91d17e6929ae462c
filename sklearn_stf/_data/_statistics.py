"""The range of a sample of pixels, but for outliers."""

import numpy as np

MARGIN = 0.25  # headroom past the percentiles, in which rare structures stay distinct
NO_DATA = 999  # rasters mark gaps with a far-off code: -999, -9999, 9999, 65535...
OUTLIER_RUN, MIN_OUTLIER_RUN = 2000, 50  # one pixel in so many may be dead or hot
EXPOSED = 1 / 4  # of the way to white: a dimmer picture gains by being stretched


def extent(values: np.ndarray) -> tuple[float, float]:
    """Return the least and greatest value but for 1%, and at least one hot pixel."""
    n_pixels, n_channels = values.shape
    n_outliers = (n_pixels // 100 + (n_pixels > 2)) * n_channels
    ordered = np.sort(values, axis=None)
    return float(ordered[n_outliers]), float(ordered[-1 - n_outliers])


def robust_range(pixels: np.ndarray, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of each channel that become 0 and 255."""
    ordered, n = np.sort(np.ascontiguousarray(pixels.T)), len(pixels)
    # A sensor's hot pixel shows in every image.
    n_outliers = min(max(n // OUTLIER_RUN, n_images), n // MIN_OUTLIER_RUN)
    least, most = ordered[:, 0], ordered[:, -1]
    low, high = np.array([_percentiles(values, n_outliers) for values in ordered]).T
    # In a channel that is flat but for its outliers, they are the signal.
    margin = np.where(high > low, MARGIN * (high - low), np.inf)
    low, high = np.maximum(low - margin, least), np.minimum(high + margin, most)

    # A well-exposed 8-bit picture keeps its bytes and colours, in whatever dtype.
    for white in (1.0, 255.0, 65535.0):
        fits = low.min() >= 0 and high.max() <= white <= (high - low).max() / EXPOSED
        if fits and are_bytes(ordered[:, ::16].clip(0, white) / white):
            return np.zeros_like(low), np.full_like(high, white)
    return low, np.where(high > low, high, low + np.maximum(1, np.abs(low)))


def are_bytes(shares: np.ndarray) -> bool:
    """Tell whether values are bytes over 255, but for rounding."""
    return bool(np.abs(255 * shares - np.rint(255 * shares)).max() < 1e-3)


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
