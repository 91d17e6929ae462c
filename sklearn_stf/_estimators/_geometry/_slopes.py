"""The slopes of edges, which tell a wall's side: its level lines converge one way."""

import numpy as np

from ..._features._resampling import pad_planes
from ..._features._stencils import gradient
from ..._utils import Record
from ._tensor import count_slopes, doubled_gradients


class EdgeSlopes(Record):
    # Degrees from the level. Narrow bins near it tell a frontal wall from a slanted.
    # The first bin wraps round, and holds the upright edges.
    bin_edges: tuple[float, ...] = (-75, -50, -30, -17, -9, -3, 3, 9, 17, 30, 50, 75)
    noise: float = 200  # the strength at which an edge counts half: five levels or so

    def histograms(self, lightness: np.ndarray, stride: int) -> np.ndarray:
        """Return uint8 (H / stride, W / stride, n_bins); ``stride`` is even."""
        doubled = doubled_gradients(gradient(pad_planes(lightness[None], 3)[0]))
        side = stride // 2  # in halved pixels
        sums = count_slopes(doubled, self.bin_edges, side, self.noise)
        return (sums * (255 / side**2)).astype(np.uint8)

    def mirror(self, planes: np.ndarray) -> np.ndarray:
        """Return what histograms, and any planes after them, become in a mirror."""
        n, n_planes = len(self.bin_edges), planes.shape[2]
        return planes[:, ::-1].take(np.r_[-np.arange(n) % n, n:n_planes], axis=2)
