"""Oriented gradients, which keep the outlines of a place from season to season."""

from functools import lru_cache

import numpy as np

from .._data import count_cells
from .._utils import Record
from ._resampling import pool
from ._stencils import gradient

# Lightness is lifted, so that edges in shade count too.
ROOTS = np.rint(np.sqrt(255 * np.arange(256))).astype(np.uint8)


class OrientedGradients(Record):
    n_orientations: int = 8
    step: int = 2  # finer detail is foliage and noise, which no later visit repeats
    blur: float = 3  # pixels; over the step, against aliasing
    steepest: int = 63  # difference of lightness beyond which edges count alike
    compression: float = 0.5  # of the magnitude, lest a few strong edges drown the rest
    tuning: float = 1.2  # distance, in orientations, at which a response fades out
    mean_level: float = 40  # of the result: leaves room for edges six times the average

    def _is_valid(self) -> bool:
        return max(self.n_orientations, self.steepest) <= 90  # an index fits in int16

    @property
    def names(self) -> list[str]:
        n = self.n_orientations
        return [f"gradient {angle:g}" for angle in np.arange(n) * 180 / n]

    def compute(self, lightness: np.ndarray, stride: int) -> np.ndarray:
        """Measure the edges of a uint8 image (H, W) in cells of ``stride`` pixels.

        A channel answers to gradients, of either sign, at the degrees in its name
        clockwise from the horizontal. The image's contrast is divided out.
        """
        limit, cell = self.steepest, stride / self.step
        smooth = pool(ROOTS.take(lightness)[..., None], self.step, self.blur)[..., 0]
        down, right = gradient(np.pad(smooth, 1, mode="edge")).clip(-limit, limit)
        slopes = (down + limit) * (2 * limit + 1) + right + limit
        height, width = (count_cells(size, stride) for size in lightness.shape)
        cells = pool(_responses(self).take(slopes, axis=0), cell, cell)[:height, :width]
        levels = np.arange(256) * (self.mean_level / max(cells.mean(), 1))
        return np.rint(levels).clip(max=255).astype(np.uint8).take(cells)


@lru_cache(maxsize=4)
def _responses(bank: OrientedGradients) -> np.ndarray:
    """Tabulate each orientation's response to each (vertical, horizontal) slope."""
    n, limit = bank.n_orientations, bank.steepest
    down, right = np.mgrid[-limit : limit + 1, -limit : limit + 1]
    angle = np.arctan2(down, right)[..., None] * (n / np.pi)
    distance = np.abs((angle - np.arange(n) + n / 2) % n - n / 2)
    magnitude = np.hypot(down, right)[..., None] ** bank.compression
    responses = magnitude * np.maximum(0, 1 - distance / bank.tuning)
    return np.rint(responses * (255 / responses.max())).astype(np.uint8).reshape(-1, n)
