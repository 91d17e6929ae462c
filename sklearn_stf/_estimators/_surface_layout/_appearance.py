"""Colour and texture at each pixel, as planes to be averaged over regions."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ._settings import SuperpixelSettings


def colour_planes(image: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the bands, a brightness histogram and, for RGB, the cues from HSV."""
    from skimage.color import rgb2hsv

    yield from np.moveaxis(image, -1, 0)
    yield from _indicators(image.mean(axis=2), 5)
    if image.shape[2] == 3:
        hue, saturation, value = np.moveaxis(rgb2hsv(image), -1, 0)
        # Hue is an angle: the mean of two reds must not be cyan.
        yield saturation * np.cos(2 * np.pi * hue)
        yield saturation * np.sin(2 * np.pi * hue)
        yield from (saturation, value)
        yield from _indicators(hue, 5)
        yield from _indicators(saturation, 3)


def texture_planes(
    grey: np.ndarray, settings: SuperpixelSettings
) -> Iterator[np.ndarray]:
    """Yield the absolute responses of 15 filters, then which one is the strongest.

    They are an edge and a bar at six orientations, steered from derivatives of a
    Gaussian, and spots of three sizes.
    """
    sigma = settings.texture_sigma
    dx, dy, dxx, dxy, dyy = (
        ndimage.gaussian_filter(grey, sigma, order=order)
        for order in [(0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]
    )
    angles = np.arange(6, dtype=np.float32)[:, None, None] * np.pi / 6
    cos, sin = np.cos(angles), np.sin(angles)
    edges = cos * dx + sin * dy
    bars = cos**2 * dxx + 2 * cos * sin * dxy + sin**2 * dyy
    blurred = [ndimage.gaussian_filter(grey, sigma * k) for k in (0, 1, 2, 4)]
    spots = np.diff(blurred, axis=0)
    responses = abs(np.concatenate([edges, settings.bar_gain * bars, spots]))
    yield from responses
    strongest = responses.argmax(axis=0)
    yield from (strongest == i for i in range(len(responses)))


def _indicators(plane: np.ndarray, n_bins: int) -> Iterator[np.ndarray]:
    """Yield the masks whose means are a histogram of values in 0..1."""
    bins = np.minimum((plane * n_bins).astype(int), n_bins - 1)
    return (bins == i for i in range(n_bins))
