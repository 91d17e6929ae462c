"""Which labelled pixels to learn from, so that every class has some."""

from numbers import Integral

import numpy as np

MIN_PER_CLASS = 5  # enough for a classifier that cross-validates inside


def count_samples(max_samples: float, n: int) -> int:
    """Resolve a count, or a share, of ``n`` samples."""
    if isinstance(max_samples, Integral):
        return min(int(max_samples), n)
    return max(1, round(max_samples * n))


def proportional_quotas(counts: np.ndarray, n: int) -> np.ndarray:
    """Share out ``n`` pixels, a few to each class and the rest by their ``counts``."""
    quotas = counts.clip(max=np.clip(n // len(counts), 1, MIN_PER_CLASS))
    if (rest := n - quotas.sum()) > 0:
        spare = np.cumsum(counts - quotas)
        quotas += np.diff(np.rint(spare / spare[-1] * rest), prepend=0).astype(int)
    return np.minimum(quotas, counts)


def weighted_quotas(counts: np.ndarray, n: int, weights: np.ndarray) -> np.ndarray:
    """Share out about ``n`` draws, which may repeat a pixel, by weighted counts."""
    mass = counts * weights
    quotas = np.ceil(n * mass / max(mass.sum(), 1e-300) - 1e-6).astype(int)
    return np.maximum(quotas, counts > 0)


def draw_evenly(total: float, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``n`` rising points below ``total``, one from each of as many strata."""
    return (np.arange(n) + rng.random(n)) * (total / max(n, 1))


def draw_distinct(total: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw evenly ``n`` different integers below ``total``."""
    return draw_evenly(total - n + 1, n, rng).astype(int) + np.arange(n)


class PixelDraw:
    """``n`` different pixels, shared out by the ``counts`` of each image's classes."""

    def __init__(self, counts: np.ndarray, n: int, rng: np.random.Generator) -> None:
        totals = counts.sum(axis=0)
        self._takes_all = n >= totals.sum()
        if not self._takes_all:
            # Each class's pixels are ranked through all images, and each has a run.
            quotas = zip(totals, proportional_quotas(totals, n), strict=True)
            self._ranks = [draw_distinct(*each, rng) for each in quotas]
            self._firsts = np.vstack([0 * totals, counts.cumsum(axis=0)])
            runs = map(np.searchsorted, self._ranks, self._firsts.T, strict=True)
            self._runs = np.transpose(list(runs))
            counts = np.diff(self._runs, axis=0)
        self.images: list[int] = np.flatnonzero(counts.any(axis=1)).tolist()

    def pixels(self, i: int, classes: np.ndarray) -> np.ndarray:
        """Return the rising places of those drawn among image ``i``'s flat classes."""
        if self._takes_all:
            return np.flatnonzero(classes >= 0)
        starts, stops = self._runs[i : i + 2]
        drawn = []
        for c in np.flatnonzero(stops > starts).tolist():
            members = np.flatnonzero(classes == c)
            own = self._ranks[c][starts[c] : stops[c]] - self._firsts[i, c]
            drawn.append(members[own[own < len(members)]])
        return np.sort(np.concatenate(drawn))


def count_classes(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(classes.ravel() + 1, minlength=n_classes + 1)[1:]


def cross_tabulate(rows: np.ndarray, cols: np.ndarray, shape: tuple) -> np.ndarray:
    """Count how often each (row, column) occurs."""
    cells = np.multiply(rows, shape[1], dtype=np.intp) + cols
    return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
