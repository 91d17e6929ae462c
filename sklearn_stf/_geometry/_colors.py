"""What a photo's own colours add to a model that knows only those of other photos."""

import numpy as np

from .._planes._color import rgb_to_lab
from ._spread import spread_between_edges

WHITE_PERCENTILE = 98
MAX_GAIN = 3  # a night scene stays dark
BIN_WIDTHS = np.array([16, 4, 4], np.uint8)  # of L, a and b, as bytes


def expose(photo: np.ndarray) -> np.ndarray:
    """Brighten RGB bytes until the lightest parts are white."""
    white = max(np.percentile(photo[::4, ::4], WHITE_PERCENTILE), 255 / MAX_GAIN)
    curve = np.rint(np.arange(256) * (255 / white)).clip(max=255)
    return curve.astype(np.uint8).take(photo)


def follow_colors(proba: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Draw each pixel towards the classes that its colour has all over the photo.

    Then share them between neighbours that no edge parts. This moves borders onto
    edges, which the forest's cells are too coarse to follow.
    """
    # The offset keeps greys, at 128, clear of a bin's edge.
    lab = rgb_to_lab(photo)
    levels = (lab.reshape(-1, 3) + np.int32(2)) // BIN_WIDTHS
    _, bins = np.unique(levels @ (2**16, 2**8, 1), return_inverse=True)
    columns = proba.reshape(len(bins), -1).T
    mass = np.array([np.bincount(bins, column) for column in columns], np.float32) + 1
    # Most colours are those of the largest class, which would otherwise swell.
    mass /= np.sqrt(mass.sum(axis=1, keepdims=True))
    weighted = columns * mass.take(bins, axis=1)
    shares = np.ascontiguousarray((weighted / weighted.sum(axis=0)).T)
    shares = shares.reshape(proba.shape)
    for axis in 0, 1:
        spread_between_edges(shares.swapaxes(0, axis), lab.swapaxes(0, axis))
    return shares
