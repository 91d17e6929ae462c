"""How large and how thin the classes are, as maps show it without any labels."""

import math
from typing import Self

import numpy as np

from ..._features import pool
from ..._utils import Record

STEP, WIDTH = 4, 20  # pixels between the points judged, and across their surroundings
UNSURE = 0.5  # a probability that counts for nothing: specks of noise are seldom sure
THIN = 0.45  # a point's surroundings, beside its own probability; an edge has a half
# The share of a class that is thin, at which protection begins and at which it is full.
SOME, MANY = 0.08, 0.25
REACH = 2  # pixels, over the share of a point's surroundings that is another class
MIN_REACH, MAX_REACH = 8, 160


class Structure(Record):
    """The longest ``reach`` that suits the classes, and the share of each to spare."""

    reach: float
    protection: np.ndarray | None

    def _is_valid(self) -> bool:
        shares = self.protection
        return 0 <= self.reach <= 2**30 and bool(
            shares is None
            or (shares.dtype == np.float32 and np.all((shares >= 0) & (shares <= 1)))
        )

    @staticmethod
    def tally(levels: np.ndarray) -> np.ndarray:
        """Return what `measure` needs of a map in bytes. Those of several add up."""
        around = pool(levels, STEP, WIDTH) / 255
        # Each point has another place in its cell, or a straight line could hide.
        i, j = np.indices(around.shape[:2], sparse=True)
        rows = np.minimum(STEP * i + j % STEP, levels.shape[0] - 1)
        cols = np.minimum(STEP * j + i % STEP, levels.shape[1] - 1)
        own = levels[rows, cols].reshape(-1, levels.shape[2]) / 255
        around = around.reshape(own.shape)
        sure = np.square((own - UNSURE).clip(0) / (1 - UNSURE))
        terms = 1, around < THIN * own, own, around
        return np.array([(sure * term).sum(axis=0) for term in terms])

    @classmethod
    def measure(cls, sums: np.ndarray) -> Self:
        area, thin, inside, outside = sums
        protection = ((thin / (area + 1) - SOME) / (MANY - SOME)).clip(0, 1)
        others = np.maximum(1 - outside / (inside + 1e-9), REACH / MAX_REACH)
        typical = math.exp(np.average(np.log(others), weights=np.sqrt(area + 1e-9)))
        reach = max(round(REACH / typical), MIN_REACH)
        return cls(reach, protection.round(2).astype(np.float32))
