"""A forest whose leaves each vote for a few places, however many there are."""

import math
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from ..._trees import Forest, Samples
from ..._utils import Record
from ._poll import add_votes

MAX_PLACES = 2**16
# The power that turns votes into odds grows with the logarithm of the number of
# places, since more of them leave the best a smaller lead.
SHARPNESS, SHARPENING = 4, 2.5


class Voters(Record):
    """Trees, and how strongly a sample counts in the leaf that it reaches.

    With ``by_margin``, that is the sum of its distances from the thresholds on its
    way: a split that it barely passed would go the other way in another season.
    """

    forest: Forest
    by_margin: bool

    def reach(
        self, samples: Samples, trees: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the samples' leaves and strengths, each (n_trees, n_samples)."""
        if not self.by_margin:
            leaves = self.forest.apply(samples, trees)
            return leaves, np.ones_like(leaves)
        leaves, margins = self.forest.apply_with_margins(samples, trees)
        return leaves, np.maximum(margins, 1, out=margins)  # a stump has none

    def tally(self, samples: Samples, places: np.ndarray) -> csr_array:
        """Sum the samples' strengths by leaf (rows) and place (columns)."""
        leaves, strengths = self.reach(samples)
        entries = leaves.ravel(), np.tile(places, len(leaves))
        shape = self.forest.n_leaves, places.max() + 1
        return csr_array((strengths.ravel(), entries), shape, dtype=np.float32)


class Votes(Record):
    """Leaf ``i`` gives ``weights[k]`` to ``places[k]``, from ``k = starts[i]`` on."""

    voters: Voters
    starts: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    n_places: int
    sharpness: float

    def _is_valid(self) -> bool:
        arrays = self.starts, self.places, self.weights
        return bool(
            [(a.dtype, a.ndim) for a in arrays] == [("i8", 1), ("u2", 1), ("u2", 1)]
            and len(self.starts) == self.voters.forest.n_leaves + 1
            and self.starts[0] == 0
            and self.starts[-1] == len(self.places) == len(self.weights)
            and (self.starts[:-1] < self.starts[1:]).all()
            and self.places.max() < self.n_places <= MAX_PLACES
            and self.weights.min() > 0
            and self.sharpness > 0
        )

    @classmethod
    def weigh(
        cls, voters: Voters, tallies: list[csr_array], first_places: np.ndarray
    ) -> Self:
        """Turn the tallies of runs of places, which may share an end, into votes."""
        runs = zip(first_places, tallies, strict=True)
        owners = np.hstack([at + np.arange(t.shape[1], dtype="i4") for at, t in runs])
        tally = hstack(tallies, format="csr")
        tallies.clear()  # the largest arrays of a fit
        if len(owners) > owners[-1] + 1:
            tally = csr_array((tally.data, owners[tally.indices], tally.indptr))
            tally.sum_duplicates()
        weights, places, starts = tally.data, tally.indices, tally.indptr
        if voters.by_margin:
            # A total is then a cosine, which favours no place for its contrast.
            squares = csr_array((weights * weights, places, starts))
            weights /= np.sqrt(squares.sum(axis=0))[places]
        else:
            weights /= tally.sum(axis=1).repeat(np.diff(starts))
        weights *= 65535 / weights.max()
        levels = np.rint(weights, out=weights).clip(1, 65535, out=weights)
        arrays = starts.astype(np.int64), places.astype(np.uint16), levels.astype("u2")
        n = tally.shape[1]
        sharpness = SHARPNESS + SHARPENING * math.log(n) if voters.by_margin else 1
        return cls(voters, *arrays, n, sharpness)

    def poll(self, samples: Samples, trees: slice = slice(None)) -> np.ndarray:
        """Return each place's votes over the average, as (n_samples, n_places)."""
        leaves, strengths = self.voters.reach(samples, trees)
        table = self.starts, self.places, self.weights, self.n_places
        totals = add_votes(leaves, strengths, *table)
        return totals / totals.mean(axis=1, keepdims=True)
