"""A forest whose leaves each vote for a few places, however many there are."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from ..._features import ImageGrid
from ..._trees import N_LANES, Forest, Lanes, Samples
from ..._utils import Record
from .._whole_images import grid_lanes, grid_samples
from ._poll import add_votes

MAX_PLACES = 2**16
# The power that turns votes into odds grows with the logarithm of the number of
# places, since more of them leave the best a smaller lead.
SHARPNESS, SHARPENING = 4, 2.5
SPLITS_A_WALK = 4  # that lanes take in the time of one image's walk down a tree
GROWTH = 4  # each table has over so many times the next one's places, so there are few


class Voters(Record):
    """Trees, and how strongly a sample counts in the leaf that it reaches.

    With ``by_margin``, that is the sum of its distances from the thresholds on its
    way: a split that it barely passed would go the other way in another season. With
    ``firm_only``, it counts only where that sum is at least its average. That leaves a
    fifth of the votes, and the same ranking.
    """

    forest: Forest
    by_margin: bool
    firm_only: bool

    def view(
        self, grid: ImageGrid, planes: np.ndarray, shifts: np.ndarray
    ) -> Samples | Lanes:
        """Return each shift of a chunk of images, in the form that descends faster."""
        n_images, tree_size = (
            planes.shape[1],
            self.forest.n_leaves / len(self.forest.roots),
        )
        if n_images <= N_LANES and SPLITS_A_WALK * (n_images - 2) > tree_size:
            return grid_lanes(grid, planes, shifts)
        return grid_samples(grid, planes, shifts=shifts)

    def reach(
        self, samples: Samples | Lanes, trees: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the samples' leaves and strengths, each (n_trees, n_samples)."""
        leaves, margins = self.forest.apply_with_margins(samples, trees)
        if not self.by_margin:
            return leaves, np.ones_like(leaves)
        np.maximum(margins, 1, out=margins)  # a stump has none
        if self.firm_only:
            margins *= margins >= (margins.sum(axis=0) // len(margins)).astype(np.int32)
        return leaves, margins

    def tally(
        self, samples: Samples | Lanes, places: np.ndarray, n_places: int
    ) -> csr_array:
        """Sum the samples' strengths by leaf (rows) and place (columns)."""
        leaves, strengths = self.reach(samples)
        counted = np.flatnonzero(strengths > 0)
        entries = leaves.take(counted), np.tile(places, len(leaves)).take(counted)
        shape = self.forest.n_leaves, n_places
        return csr_array((strengths.take(counted), entries), shape, dtype=np.float32)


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


class VoteTable(Record):
    """Leaf ``i`` gives ``weights[k]`` to ``places[k]``, from ``k = starts[i]`` on."""

    starts: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    n_places: int

    def _is_valid(self) -> bool:
        arrays = self.starts, self.places, self.weights
        return bool(
            [(a.dtype, a.ndim) for a in arrays] == [("i8", 1), ("u2", 1), ("u2", 1)]
            and len(self.starts) > 1
            and self.starts[0] == 0
            and (self.starts[:-1] <= self.starts[1:]).all()
            and self.starts[-1] <= len(self.places) == len(self.weights)
            and self.places.max() < self.n_places <= MAX_PLACES
            and self.weights.min() > 0
        )

    @classmethod
    def pack(cls, table: csr_array) -> Self:
        places, weights = table.indices.astype(np.uint16), table.data.astype(np.uint16)
        return cls(table.indptr.astype(np.int64), places, weights, int(table.shape[1]))

    def unpack(self) -> csr_array:
        shape = len(self.starts) - 1, self.n_places
        return csr_array((self.weights, self.places, self.starts), shape)

    def total(self, leaves: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        table = self.starts, self.places, self.weights, self.n_places
        return add_votes(leaves, strengths, *table)


class Votes(Record):
    """The tables of a fit and of later additions, which leave the large one alone."""

    voters: Voters
    tables: tuple[VoteTable, ...]
    # The class of each place of the tables, which after additions may have several.
    owners: np.ndarray | None
    gain: float | None  # from cosines to weights, if places can be added
    sharpness: float

    def _is_valid(self) -> bool:
        owners, n_leaves = self.owners, self.voters.forest.n_leaves
        return bool(
            {len(table.starts) for table in self.tables} == {n_leaves + 1}
            and (owners is None or (owners.dtype, owners.shape) == ("i4", (self.size,)))
            and (owners is None or owners.min() >= 0)
            and (self.gain is None or self.gain > 0)
            and self.sharpness > 0
        )

    @property
    def size(self) -> int:
        return sum(table.n_places for table in self.tables)

    @property
    def n_places(self) -> int:
        return self.size if self.owners is None else int(self.owners.max()) + 1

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
        tables = (VoteTable(starts, places, weights, n),)
        if voters.by_margin:
            return cls(voters, tables, None, float(gain), _sharpness(n))
        return cls(voters, tables, None, None, 1)

    def add(self, tally: csr_array, old: np.ndarray, new: np.ndarray) -> Self:
        """Give a tally's places to the classes ``new``, and renumber the ``old``."""
        if self.size + len(new) > MAX_PLACES:
            raise ValueError(
                f"The limit is {MAX_PLACES:,} places, counting one again for each call "
                "that adds to it. Fit again on all the images."
            )
        norms = Tally.pack(tally).norms.take(tally.indices)
        weights = np.rint(self.gain * tally.data / norms).clip(1, 65535)
        added = csr_array((weights, tally.indices, tally.indptr), tally.shape, "u2")
        tables = [*self.tables]
        while tables and tables[-1].n_places <= GROWTH * added.shape[1]:
            added = hstack([tables.pop().unpack(), added], format="csr")
        kept = old if self.owners is None else old[self.owners]
        owners = np.concatenate([kept, new], dtype=np.int32)
        return replace(
            self,
            tables=(*tables, VoteTable.pack(added)),
            owners=owners,
            sharpness=_sharpness(owners.max() + 1),
        )

    def poll(self, samples: Samples | Lanes, trees: slice = slice(None)) -> np.ndarray:
        """Return each place's votes over the average, as (n_samples, n_places)."""
        reached = self.voters.reach(samples, trees)
        totals = np.hstack([table.total(*reached) for table in self.tables])
        if self.owners is not None:
            parts, totals = totals, np.zeros((len(totals), self.n_places), np.int64)
            for best, row in zip(totals, parts, strict=True):
                np.maximum.at(best, self.owners, row)
        # All totals are zero if the leaves that were reached kept no votes.
        return totals / np.maximum(totals.mean(axis=1, keepdims=True), 1 / MAX_PLACES)


def _sharpness(n_places: int) -> float:
    return SHARPNESS + SHARPENING * math.log(n_places)
