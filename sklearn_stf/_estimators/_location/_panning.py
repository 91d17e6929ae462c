"""Trying a query as if the camera had pointed a little elsewhere."""

from typing import Self

import numpy as np

from ..._features import UNSHIFTED, ImageGrid
from ..._utils import Record
from .._whole_images import grid_samples
from ._votes import Votes

# Shifts (down, right) in shares of the frame, about a box apart. Cameras pan more than
# they tilt. Training images are jittered to cover the gaps between those of queries.
PANS = (*((0, n / 20) for n in (-1, 1, -2, 2, -3, 3, -4, 4)), (-0.08, 0), (0.08, 0))
JITTERS = np.array([(0, 0), (0, -0.025), (0, 0.025)])
N_SCOUTS = 256  # trees that are enough to put a panned query's place on a shortlist


class Panning(Record):
    """Scouts try all pans. With ``follow``, all trees then try the best of them."""

    pans: tuple[tuple[float, ...], ...] = PANS
    scout_step: int = 6  # one tree in so many is a scout
    trust: float = 0.85  # a panned query has more chances to match by luck
    follow: bool = True

    def _is_valid(self) -> bool:
        return np.shape(self.pans)[1:] == (2,) and bool(np.abs(self.pans).max() <= 1)

    @classmethod
    def for_shortlist(cls, n_trees: int) -> Self:
        step = max(round(n_trees / N_SCOUTS), 1)
        # The fewer of the trees that scout, the more of their lead is luck.
        return cls(scout_step=step, trust=cls.trust / step**0.25, follow=False)

    def poll(self, votes: Votes, grid: ImageGrid, planes: np.ndarray) -> np.ndarray:
        """Return each place's votes for each image, as it is or panned."""
        view, pans = votes.voters.view, np.array(self.pans)
        n_images, scouts = planes.shape[1], slice(None, None, self.scout_step)
        scouted = votes.poll(view(grid, planes, pans), scouts)
        scouted = scouted.reshape(n_images, len(pans), -1)
        if self.follow:
            best = len(pans) * np.arange(n_images) + scouted.max(axis=2).argmax(axis=1)
            panned = votes.poll(grid_samples(grid, planes, shifts=pans).take(best))
        else:
            panned = scouted.max(axis=1)
        plain = votes.poll(view(grid, planes, UNSHIFTED))
        return np.maximum(plain, 1 + self.trust * (panned - 1))
