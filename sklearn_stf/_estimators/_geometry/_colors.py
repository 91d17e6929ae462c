"""What a photo's own colours add to a model that knows only those of other photos."""

import math

import numpy as np

from ..._features._lab import rgb_to_lab
from ..._utils import Record
from ._spread import spread_between_edges, weigh_by_color


class PhotoColors(Record):
    white_percentile: float = 98  # the rest may be glints
    white_step: int = 4  # pixels apart, which are enough to find it
    max_gain: float = 3  # a night scene stays dark
    # In bytes. Shade changes a surface's lightness more than it does its colour.
    lightness_bin: int = 16
    chroma_bin: int = 4
    chroma_weight: int = 2
    # A step between neighbours costs one unit for this distance, or this difference.
    reach: float = 10
    contrast: float = 22

    def expose(self, photo: np.ndarray) -> np.ndarray:
        """Brighten RGB bytes until the lightest parts are white."""
        some = photo[:: self.white_step, :: self.white_step]
        # The percentile, from a histogram: sorting would take four times as long.
        rank = (some.size - 1) * self.white_percentile / 100
        ends = np.bincount(some.ravel()).cumsum()
        below, above = ends.searchsorted([int(rank), math.ceil(rank)], side="right")
        white = max(below + (above - below) * (rank % 1), 255 / self.max_gain)
        curve = np.rint(np.arange(256) * (255 / white)).clip(max=255)
        levels = bytearray(photo.tobytes()).translate(curve.astype(np.uint8).data)
        return np.frombuffer(levels, np.uint8).reshape(photo.shape)

    def follow(self, proba: np.ndarray, photo: np.ndarray) -> np.ndarray:
        """Draw each pixel towards the classes that its colour has all over the photo.

        Then share them between neighbours that no edge parts. This moves borders onto
        edges, which the forest's cells are too coarse to follow.
        """
        shares, lab = (
            np.ascontiguousarray(each.transpose(2, 0, 1))
            for each in (proba, rgb_to_lab(photo))
        )
        shares = weigh_by_color(shares, lab, self)
        for _ in range(2):  # down the columns, and then along the rows
            shares /= shares.sum(axis=0)
            spread_between_edges(shares, lab, self)
            shares, lab = (each.swapaxes(1, 2).copy() for each in (shares, lab))
        return (shares / shares.sum(axis=0)).transpose(1, 2, 0)
