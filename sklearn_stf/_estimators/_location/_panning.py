"""Trying a query as if the camera had pointed a little elsewhere."""

import numpy as np

from ..._features import ImageGrid
from ..._utils import Record
from .._whole_images import grid_samples
from ._votes import Votes

# Shifts (down, right) in shares of the frame, about a box apart. Cameras pan more than
# they tilt. Training images are jittered to cover the gaps between those of queries.
PANS = (*((0, n / 20) for n in (-1, 1, -2, 2, -3, 3, -4, 4)), (-0.08, 0), (0.08, 0))
JITTERS = np.array([(0, 0), (-0.04, 0), (0.04, 0), (0, -0.025), (0, 0.025)])


class Panning(Record):
    pans: tuple[tuple[float, ...], ...] = PANS
    scout_step: int = 6  # one tree in so many tries all pans, and chooses for the rest
    trust: float = 0.85  # a panned query has more chances to match by luck

    def _is_valid(self) -> bool:
        return np.shape(self.pans)[1:] == (2,) and np.abs(self.pans).max() <= 1

    def poll(self, votes: Votes, grid: ImageGrid, planes: np.ndarray) -> np.ndarray:
        """Return each place's votes for each image, as it is or at its best pan."""
        samples = grid_samples(grid, planes, shifts=np.array([(0, 0), *self.pans]))
        numbers = np.arange(samples.size).reshape(-1, 1 + len(self.pans))
        plain, others = numbers[:, 0], numbers[:, 1:]
        scouts = slice(None, None, self.scout_step)
        peaks = votes.poll(samples.take(others.ravel()), scouts).max(axis=1)
        best = others[:, 0] + peaks.reshape(others.shape).argmax(axis=1)
        both = votes.poll(samples.take(np.concatenate([plain, best])))
        return np.maximum(both[: len(plain)], 1 + self.trust * (both[len(plain) :] - 1))
