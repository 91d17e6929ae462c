"""A forest whose leaves each vote for a few places, however many there are."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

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

    def tally(self, samples: Samples, places: np.ndarray, n_places: int) -> csr_array:
        """Sum the samples' strengths by leaf (rows) and place (columns)."""
        leaves, strengths = self.reach(samples)
        entries = leaves.ravel(), np.tile(places, len(leaves))
        shape = self.forest.n_leaves, n_places
        return csr_array((strengths.ravel(), entries), shape, dtype=np.float32)


class Tally(NamedTuple):
    """The strengths of a few places in each leaf, in as few bytes as they fit in.

    All places' tallies together are the largest arrays of a fit.
    """

    sizes: np.ndarray  # the entries of each leaf
    places: np.ndarray  # counted from the first of the few
    strengths: np.ndarray
    norms: np.ndarray  # of each place's strengths

    @classmethod
    def pack(cls, table: csr_array) -> Self:
        arrays = np.diff(table.indptr), table.indices, table.data
        squares = np.bincount(table.indices, np.square(table.data, dtype=float))
        packed = [each.astype(np.min_scalar_type(int(each.max()))) for each in arrays]
        return cls(packed[0], packed[1], packed[2], np.sqrt(squares, dtype=np.float32))

    @property
    def leaves(self) -> np.ndarray:
        return np.arange(len(self.sizes)).repeat(self.sizes)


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
    def weigh(cls, voters: Voters, tallies: list[Tally]) -> Self:
        """Turn the tallies of successive runs of places into votes."""
        n_leaves = voters.forest.n_leaves
        starts, totals = np.zeros(n_leaves + 1, np.int64), np.zeros(n_leaves)
        for tally in tallies:
            starts[1:] += tally.sizes
            if not voters.by_margin:
                totals += np.bincount(tally.leaves, tally.strengths, n_leaves)
        starts = starts.cumsum()

        def weigh(tally: Tally) -> np.ndarray:
            if voters.by_margin:
                # A total is then a cosine, which favours no place for its contrast.
                return tally.strengths / tally.norms.take(tally.places)
            return tally.strengths / totals.repeat(tally.sizes)

        gain = 65535 / max(weigh(tally).max() for tally in tallies)
        places, weights = np.empty((2, starts[-1]), np.uint16)
        filled, n = starts[:-1].copy(), 0
        for tally in tallies:
            filled += tally.sizes
            at = (filled - tally.sizes.cumsum(dtype=np.int64)).repeat(tally.sizes)
            at += np.arange(len(at))
            places[at] = tally.places + np.uint16(n)
            weights[at] = np.rint(gain * weigh(tally)).clip(1, 65535)
            n += len(tally.norms)
        sharpness = SHARPNESS + SHARPENING * math.log(n) if voters.by_margin else 1
        return cls(voters, starts, places, weights, n, sharpness)

    def poll(self, samples: Samples, trees: slice = slice(None)) -> np.ndarray:
        """Return each place's votes over the average, as (n_samples, n_places)."""
        leaves, strengths = self.voters.reach(samples, trees)
        table = self.starts, self.places, self.weights, self.n_places
        totals = add_votes(leaves, strengths, *table)
        return totals / totals.mean(axis=1, keepdims=True)
