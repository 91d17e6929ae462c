"""The slopes of edges, which tell a wall's side: its level lines converge one way."""

import numpy as np

from ..._features._stencils import gradient
from ..._utils import Record


class EdgeSlopes(Record):
    # Degrees from the level. Narrow bins near it tell a frontal wall from a slanted.
    # The first bin wraps round, and holds the upright edges.
    bin_edges: tuple[float, ...] = (-75, -50, -30, -17, -9, -3, 3, 9, 17, 30, 50, 75)
    noise: float = 200  # the strength at which an edge counts half: five levels or so

    def histograms(self, lightness: np.ndarray, stride: int) -> np.ndarray:
        """Return uint8 (H / stride, W / stride, n_bins); ``stride`` is even."""
        down, right = gradient(np.pad(lightness, 3, mode="edge"))
        down, right = _scharr(down[1:-1]), _scharr(right.T[1:-1]).T
        # With its angle doubled, a gradient adds to its opposite across a thin line.
        cosine, sine = _halve(down * down - right * right), _halve(2 * down * right)
        degrees = np.arctan2(sine, cosine) * np.float32(90 / np.pi) + 90
        strength = np.sqrt(np.sqrt(cosine * cosine + sine * sine))

        n, side = len(self.bin_edges), stride // 2  # in halved pixels
        height, width = (size // stride for size in lightness.shape)
        rows, cols = (np.arange(size) // side for size in degrees.shape)
        bin_of_degree = np.searchsorted(self.bin_edges, np.arange(-89.5, 91)) % n
        bins = (rows[:, None] * width + cols) * n + bin_of_degree[degrees.astype(int)]
        votes = strength / (strength + self.noise)
        sums = np.bincount(bins.ravel(), votes.ravel(), height * width * n)
        return (sums * (255 / side**2)).astype(np.uint8).reshape(height, width, n)

    def mirror(self, planes: np.ndarray) -> np.ndarray:
        """Return what histograms, and any planes after them, become in a mirror."""
        n, n_planes = len(self.bin_edges), planes.shape[2]
        return planes[:, ::-1].take(np.r_[-np.arange(n) % n, n:n_planes], axis=2)


def _scharr(slopes: np.ndarray) -> np.ndarray:
    """Smooth downward slopes across, with the weights that favour no direction."""
    return (3 * (slopes[:, 2:] + slopes[:, :-2]) + 10 * slopes[:, 1:-1]).astype("f4")


def _halve(image: np.ndarray) -> np.ndarray:
    """Sum over windows of 4 x 4 pixels, two apart."""
    for _ in range(2):
        pairs = image[::2] + image[1::2]
        image = (pairs[1:] + pairs[:-1]).T
    return image
