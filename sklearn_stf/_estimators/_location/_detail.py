"""Telling a frame that shows something from a blank one, or from noise."""

from typing import Self

import numpy as np
from scipy.special import expit

from ..._utils import Record


class DetailGauge(Record):
    """Compares how much a frame's largest boxes vary with how much the references' do.

    Normalising hides this: it raises whatever is left of a blank frame, or of noise
    that the boxes have averaged out, to the contrast of a street.
    """

    weights: np.ndarray  # of the channels, summing to 1
    typical: float  # the references' median log detail
    floor: float = 0.001  # keeps a flat channel's logarithm finite
    # The share of the typical detail that is half trusted, and how fast trust changes.
    # Photos have over a half, and noise about a quarter.
    midpoint: float = 0.45
    steepness: float = 12

    def _is_valid(self) -> bool:
        return bool(
            self.weights.ndim == 1
            and ((self.weights >= 0) & (self.weights <= 1)).all()
            and np.isfinite(self.typical)
        )

    @classmethod
    def learn(cls, planes: np.ndarray, channels: np.ndarray) -> Self:
        """Weigh each channel by how often it is among ``channels``."""
        weights = np.bincount(channels) / len(channels)
        return cls(weights, float(np.median(_log_detail(planes, weights, cls.floor))))

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        """Return how far to trust each image, from 0 to 1."""
        detail = _log_detail(planes, self.weights, self.floor)
        return expit(self.steepness * (detail - self.typical - np.log(self.midpoint)))


def _log_detail(planes: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    """Average the logarithms of deviation over mean, which exposure does not change."""
    boxes, n_cells = planes[0], planes.shape[2] * planes.shape[3]
    sums = np.einsum("nhwc->nc", boxes, dtype=np.int64)
    squares = np.einsum("nhwc,nhwc->nc", boxes, boxes, dtype=np.int64)
    variation = np.sqrt(n_cells * squares - sums**2) / (sums + n_cells)
    return (weights * np.log(variation + floor)).sum(axis=1)
