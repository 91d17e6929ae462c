"""Fitted trees as plain arrays."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from .._utils import Record
from ._lanes import Lanes
from ._probe import FEATURE_TYPES, NODE_DTYPE, PROBE_DTYPE, Samples
from ._runs import find_leaves_by_run
from ._traverse import find_leaves, find_margins


def encode_feature_types(feature_type: str | Sequence[str]) -> np.ndarray:
    """Turn the ``feature_type`` parameter into positions in `FEATURE_TYPES`."""
    if isinstance(feature_type, str):
        feature_type = FEATURE_TYPES if feature_type == "all" else (feature_type,)
    if len(feature_type) == 0 or any(
        not isinstance(name, str) or name not in FEATURE_TYPES for name in feature_type
    ):
        raise ValueError(
            f"feature_type must be 'all', one of {FEATURE_TYPES} or a tuple of them; "
            f"got {feature_type!r}."
        )
    return np.array([FEATURE_TYPES.index(name) for name in feature_type], np.uint16)


class Forest(Record):
    """Trees, with their nodes and their leaves each numbered through the forest.

    A negative root or child is the complement of a leaf's number. What a leaf holds
    is the estimator's business.
    """

    nodes: np.ndarray
    roots: np.ndarray

    def __post_init__(self) -> None:
        if (self.nodes.dtype, self.roots.dtype) != (NODE_DTYPE, np.int32) or not (
            self.nodes.ndim == self.roots.ndim == 1 and len(self.roots)
        ):
            raise ValueError("The trees' arrays have the wrong type or shape.")
        links = np.concatenate([self.roots, self.nodes["left"], self.nodes["right"]])
        # Children follow their parent, and each node and leaf is linked exactly once.
        numbers = np.arange(len(self.nodes), dtype=np.int32)
        parents = np.concatenate([np.full_like(self.roots, -1), numbers, numbers])
        if (
            links.min() < -self.n_leaves
            or links.max() >= len(self.nodes)
            or ((links >= 0) & (links <= parents)).any()
            or np.bincount(links + self.n_leaves).max() > 1
            or self.farthest["feature_type"] >= len(FEATURE_TYPES)
        ):
            raise ValueError("The nodes do not form trees.")

    @classmethod
    def join(cls, trees: Sequence[np.ndarray]) -> Self:
        """Join the node arrays that `grow_trees` returned."""
        sizes = np.array([len(tree) for tree in trees])
        first_node = np.cumsum(sizes) - sizes
        first_leaf = first_node + np.arange(len(trees))
        # NumPy copies records field by field, but bytes at once.
        nodes = np.concatenate([tree.view(np.uint8) for tree in trees]).view(NODE_DTYPE)
        for children in nodes["left"], nodes["right"]:
            children += np.where(
                children >= 0, first_node.repeat(sizes), -first_leaf.repeat(sizes)
            )
        return cls(nodes, np.where(sizes, first_node, ~first_leaf).astype(np.int32))

    @property
    def n_leaves(self) -> int:
        return len(self.nodes) + len(self.roots)

    @property
    def node_trees(self) -> np.ndarray:
        """The number of each node's tree."""
        grown = np.flatnonzero(self.roots >= 0)
        return grown.repeat(np.diff(self.roots[grown], append=len(self.nodes)))

    @property
    def first_leaves(self) -> np.ndarray:
        """The number of each tree's first leaf."""
        sizes = np.bincount(self.node_trees, minlength=len(self.roots)) + 1
        return (np.cumsum(sizes) - sizes).astype(np.int32)

    @cached_property
    def farthest(self) -> np.ndarray:
        """One node that has the largest slots, channel and feature type of any."""
        node = np.zeros(1, NODE_DTYPE)
        node["feature_type"] = self.nodes["feature_type"].max(initial=0)
        for side, name in product("ab", PROBE_DTYPE.names or ()):
            node[side][name] = self.nodes[side][name].max(initial=0)
        return node

    def apply(self, samples: Samples, trees: slice = slice(None)) -> np.ndarray:
        """Return the samples' leaves, as int32 (n_trees, n_samples)."""
        leaves = find_leaves_by_run(samples, self, trees)
        return find_leaves(samples, self, trees) if leaves is None else leaves

    def apply_with_margins(
        self, samples: Samples | Lanes, trees: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Also sum how far the features lay from the thresholds, in half levels."""
        if isinstance(samples, Lanes):
            return samples.find_margins(self, trees)
        return find_margins(samples, self, trees)
