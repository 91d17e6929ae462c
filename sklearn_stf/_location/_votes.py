"""What leaves hold: a few places each, however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ._poll import add_votes


@dataclass(frozen=True, eq=False)
class Votes:
    """Leaf ``i`` gives ``weights[k]`` to ``places[k]``, for k in its ``starts``."""

    starts: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    n_places: int

    def __post_init__(self) -> None:
        arrays = self.starts, self.places, self.weights
        if not (
            [(a.dtype, a.ndim) for a in arrays] == [("i8", 1), ("i4", 1), ("f4", 1)]
            and self.starts[0] == 0
            and self.starts[-1] == len(self.places) == len(self.weights)
            and (self.starts[:-1] < self.starts[1:]).all()
            and 0 <= self.places.min() <= self.places.max() < self.n_places
            and 0 < self.weights.min() <= self.weights.max() <= 1
        ):
            raise ValueError("The leaves' votes are inconsistent.")

    @classmethod
    def count(cls, leaves: np.ndarray, places: np.ndarray, n_places: int) -> Self:
        """Find each leaf's distribution of places, from samples that reach them all."""
        keys, counts = np.unique(
            leaves * np.int64(n_places) + places, return_counts=True
        )
        owners, voted = np.divmod(keys, n_places)
        weights = counts / np.bincount(leaves)[owners]
        starts = np.searchsorted(owners, np.arange(owners[-1] + 2)).astype(np.int64)
        return cls(starts, voted.astype(np.int32), weights.astype(np.float32), n_places)

    @classmethod
    def join(cls, trees: Sequence[Self]) -> Self:
        """Number the leaves through the forest, as `Forest.join` does."""
        sizes = np.concatenate([[0], *(np.diff(tree.starts) for tree in trees)])
        return cls(
            np.cumsum(sizes, dtype=np.int64),
            np.concatenate([tree.places for tree in trees]),
            np.concatenate([tree.weights for tree in trees]),
            trees[0].n_places,
        )

    def average(self, leaves: np.ndarray) -> np.ndarray:
        """Average over ``leaves`` (n_trees, n_samples), to (n_samples, n_places)."""
        totals = add_votes(
            leaves, self.starts, self.places, self.weights, self.n_places
        )
        return totals / len(leaves)
