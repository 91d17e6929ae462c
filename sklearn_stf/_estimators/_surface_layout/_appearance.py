"""Colour and texture at each pixel, as planes to be averaged over regions."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from .._sampling import cross_tabulate
from ._settings import SuperpixelSettings


def sum_appearance(
    ids: np.ndarray, image: np.ndarray, grey: np.ndarray, settings: SuperpixelSettings
) -> np.ndarray:
    """Return the sums of all planes over each superpixel, as (n, n_planes)."""
    n, flat = ids.max() + 1, ids.ravel()
    return np.column_stack(
        [
            cross_tabulate(ids, plane.bins, (n, plane.n_bins))
            if isinstance(plane, Histogram)
            else np.bincount(flat, plane.ravel())
            for plane in (
                *_colour_planes(image, grey),
                *_texture_planes(grey, settings),
            )
        ]
    )


class Histogram(NamedTuple):
    """Stands for a plane for each bin, which marks the pixels in it."""

    bins: np.ndarray
    n_bins: int

    @classmethod
    def of(cls, plane: np.ndarray, n_bins: int) -> Self:
        """Divide values from 0 to 1 evenly."""
        return cls(np.minimum((plane * n_bins).astype(int), n_bins - 1), n_bins)

    @classmethod
    def of_strongest(cls, planes: np.ndarray) -> Self:
        """Find the first of the highest planes. ``argmax`` would transpose them all."""
        n = len(planes)
        ranks = np.arange(n, 0, -1, dtype=np.uint8)[:, None, None]
        return cls(n - (ranks * (planes == planes.max(axis=0))).max(axis=0), n)


def _colour_planes(
    image: np.ndarray, grey: np.ndarray
) -> Iterator[np.ndarray | Histogram]:
    """Yield the bands, a brightness histogram and, for RGB, the cues from HSV."""
    from skimage.color import rgb2hsv

    yield from np.moveaxis(image, -1, 0)
    yield Histogram.of(grey, 5)
    if image.shape[2] == 3:
        hue, saturation, value = np.moveaxis(rgb2hsv(image), -1, 0)
        # Hue is an angle: the mean of two reds must not be cyan.
        yield saturation * np.cos(2 * np.pi * hue)
        yield saturation * np.sin(2 * np.pi * hue)
        yield from (saturation, value)
        yield Histogram.of(hue, 5)
        yield Histogram.of(saturation, 3)


def _texture_planes(
    grey: np.ndarray, settings: SuperpixelSettings
) -> Iterator[np.ndarray | Histogram]:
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
    yield Histogram.of_strongest(responses)
