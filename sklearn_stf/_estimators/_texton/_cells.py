"""The labelled cells of the training crops, and draws from them."""

import math

import numpy as np
from numpy.random import Generator

from ..._data import Shape
from ..._utils import thread_map
from .._sampling import count_classes, count_samples, draw_evenly, weighted_quotas
from ._crops import TrainingCrop
from ._folds import N_FOLDS

MIN_SEEN = 1 / 4  # of a class: one that lives in a fold would be lost by holding it out
N_PLACES = 1000  # cells of a class; a class in more places than this is everywhere


def fold_grid(grid: Shape) -> tuple[int, int]:
    """Return the rows and columns of samples: slices lie one below the other."""
    return math.prod(grid[:-1]), grid[-1]


def take_cells(
    maps: list[np.ndarray], crops: np.ndarray, rows: np.ndarray, cols: np.ndarray
) -> np.ndarray:
    """Return the values of some cells, given a map of each crop."""
    values = np.empty((len(crops), maps[0].shape[-1]), np.float32)
    ends = np.cumsum(np.bincount(crops, minlength=len(maps)))
    runs = np.split(np.argsort(crops, kind="stable"), ends[:-1])
    for each, own in zip(maps, runs, strict=True):
        values[own] = each.reshape(-1, *each.shape[-2:])[rows[own], cols[own]]
    return values


class LabelledCells:
    """All labelled cells of the crops, sorted by class, and the classes' weights."""

    def __init__(
        self, crops: list[TrainingCrop], weights: np.ndarray, n_jobs: int | None
    ) -> None:
        def collect(crop: TrainingCrop) -> tuple[np.ndarray, ...]:
            cells = np.flatnonzero(crop.classes >= 0).astype(np.int32)
            folds = np.empty(crop.classes.shape, np.int8)
            folds[...] = -1 if crop.folds is None else crop.folds
            return crop.classes.take(cells), cells, folds.take(cells)

        parts = thread_map(collect, crops, n_jobs)
        self.grids = np.array([fold_grid(c.classes.shape) for c in crops], np.int32)
        self._heights = np.array([crop.classes.shape[-2] for crop in crops])
        self.starts = np.cumsum([0] + [len(part[0]) for part in parts])
        classes, self.cells, self.folds = map(np.concatenate, zip(*parts, strict=True))
        if len(classes) == 0:
            raise ValueError("There is no labelled pixel whose values are finite.")
        self.weights, self.counts = weights, count_classes(classes, len(weights))
        order = np.argsort(classes, kind="stable").astype(np.int32)
        self.by_class, self._folds_by_class = (
            np.split(each, np.cumsum(self.counts)[:-1])
            for each in (order, self.folds.take(order))
        )

    def locate(self, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the crops, rows and columns of some of the cells."""
        crops = np.searchsorted(self.starts, chosen, side="right") - 1
        return crops, *np.divmod(self.cells[chosen], self.grids[crops, 1])

    def draw(
        self, max_samples: float, rng: Generator, fold: int = 0, n_folds: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw cells, outside a fold if there are folds. Return them and their classes.

        Weighting is by resampling, so that the trees only ever count.
        """
        pools = self.by_class
        if n_folds:
            held_out = range(fold, N_FOLDS, n_folds)
            seen = [
                pool[np.all([folds != each for each in held_out], axis=0)]
                for pool, folds in zip(pools, self._folds_by_class, strict=True)
            ]
            pairs = zip(seen, pools, strict=True)
            pools = [a if len(a) > MIN_SEEN * len(b) else b for a, b in pairs]
        n = min(count_samples(max_samples, len(self.cells)), sum(map(len, pools)))
        quotas = weighted_quotas(self.counts, n, self.weights)
        drawn = [
            pool.take(draw_evenly(len(pool), quota, rng).astype(int), mode="clip")
            for pool, quota in zip(pools, quotas, strict=True)
        ]
        classes = np.repeat(np.arange(len(quotas), dtype=np.int32), quotas)
        return np.concatenate(drawn), classes

    def count_places(self, sides: np.ndarray) -> np.ndarray:
        """Return, for each shape of block, the blocks that each class is in, summed."""
        some = [members[:: len(members) // N_PLACES + 1] for members in self.by_class]
        crops, rows, cols = self.locate(np.concatenate(some))
        slices, rows = np.divmod(rows, self._heights[crops])
        crops += np.repeat(np.arange(len(some)) * len(self.grids), list(map(len, some)))
        blocks = [
            (crops << 44) + (slices // deep << 32) + (rows // tall << 16) + cols // wide
            for deep, tall, wide in np.ceil(sides).clip(1).astype(np.int64)
        ]
        return np.array([len(np.unique(each)) for each in blocks])
