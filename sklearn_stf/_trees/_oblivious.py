"""Oblivious trees, in which all nodes of a level make the same test."""

from functools import cache, cached_property

import numpy as np

from ._forest import Forest
from ._levels import MAX_OBLIVIOUS_DEPTH, descend_levels
from ._probe import NODE_DTYPE, Samples

# The lowest and the highest threshold that part the values of each feature type.
THRESHOLDS = np.array([(1, 255), (1, 510), (-254, 255), (1, 255)])


class ObliviousForest(Forest):
    """Full trees that `unfold` has made. They can be walked as any others can.

    A leaf's number in its tree is then the tests' outcomes, read as binary digits.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        are_full = (1 << self.depths).sum() == self.n_leaves
        if not are_full or self.depths.max() > MAX_OBLIVIOUS_DEPTH:
            raise ValueError("The trees are not oblivious.")
        lowest, highest = THRESHOLDS[self.levels["feature_type"]].T
        thresholds = self.levels["threshold"]
        if ((thresholds < lowest) | (thresholds > highest)).any():
            raise ValueError("A threshold is out of its feature's range.")

    @cached_property
    def depths(self) -> np.ndarray:
        sizes = np.diff(self.first_leaves, append=self.n_leaves)
        return np.log2(sizes).astype(np.intp)

    @cached_property
    def levels(self) -> np.ndarray:
        """The first node of each level of each tree."""
        has_level = np.arange(MAX_OBLIVIOUS_DEPTH) < self.depths[:, None]
        trees, levels = np.nonzero(has_level)
        return self.nodes.take(self.roots[trees] + (1 << levels) - 1)

    def apply(self, samples: Samples, trees: slice = slice(None)) -> np.ndarray:
        levels = np.split(self.levels, np.cumsum(self.depths)[:-1])[trees]
        firsts = np.cumsum(1 << self.depths) - (1 << self.depths)
        leaves = np.array([descend_levels(samples, each) for each in levels])
        return leaves + firsts[trees, None].astype(np.int32)


def unfold(levels: np.ndarray) -> np.ndarray:
    """Return, level by level, the nodes of the tree with these tests."""
    widths, left, right = _full_tree(len(levels))
    # NumPy copies records field by field, but bytes at once.
    rows = levels.view(np.uint8).reshape(len(levels), NODE_DTYPE.itemsize)
    nodes = rows.repeat(widths, axis=0).view(NODE_DTYPE).ravel()
    nodes["left"], nodes["right"] = left, right
    nodes["gain"] /= widths.repeat(widths)
    return nodes


@cache
def _full_tree(depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_nodes = 2**depth - 1
    children = np.arange(1, 2 * n_nodes + 1)
    links = np.where(children < n_nodes, children, ~(children - n_nodes))
    return 1 << np.arange(depth), links[::2], links[1::2]
