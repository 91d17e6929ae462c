"""What a photo's own colours add to a model that knows only those of other photos."""

import numpy as np

from ..._features._lab import rgb_to_lab
from ..._utils import Record
from ._spread import spread_between_edges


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
        white = max(np.percentile(some, self.white_percentile), 255 / self.max_gain)
        curve = np.rint(np.arange(256) * (255 / white)).clip(max=255)
        return curve.astype(np.uint8).take(photo)

    def follow(self, proba: np.ndarray, photo: np.ndarray) -> np.ndarray:
        """Draw each pixel towards the classes that its colour has all over the photo.

        Then share them between neighbours that no edge parts. This moves borders onto
        edges, which the forest's cells are too coarse to follow.
        """
        lab, width = rgb_to_lab(photo), self.chroma_bin
        widths = np.array([self.lightness_bin, width, width], np.int32)
        # The offset keeps greys, at 128, clear of a bin's edge.
        levels = (lab.reshape(-1, 3) + np.int32(width // 2)) // widths
        _, bins = np.unique(levels @ (2**16, 2**8, 1), return_inverse=True)
        columns = proba.reshape(len(bins), -1).T
        mass = np.array([np.bincount(bins, each) for each in columns], np.float32) + 1
        # Most colours are those of the largest class, which would otherwise swell.
        mass /= np.sqrt(mass.sum(axis=1, keepdims=True))
        weighted = columns * mass.take(bins, axis=1)
        shares = np.ascontiguousarray((weighted / weighted.sum(axis=0)).T)
        shares = shares.reshape(proba.shape)
        for axis in 0, 1:
            spread_between_edges(shares.swapaxes(0, axis), lab.swapaxes(0, axis), self)
        return shares
