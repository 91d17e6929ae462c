"""The bins of a bag of textons, and their weights in the pyramid match."""

from functools import lru_cache
from threading import Lock
from typing import NamedTuple, Self

import numpy as np

from ..._data import Region
from ..._trees import Forest


class Bins(NamedTuple):
    """A forest's splits and leaves as histogram bins, named by their `Forest` links."""

    nodes: np.ndarray
    splits_by_depth: list[np.ndarray]
    links: np.ndarray
    trees: np.ndarray
    weights: np.ndarray

    @classmethod
    @lru_cache(maxsize=4)
    def of(cls, forest: Forest) -> Self:
        levels, owners = [forest.roots], [np.arange(len(forest.roots))]
        while (is_split := levels[-1] >= 0).any():
            nodes = forest.nodes[levels[-1][is_split]]
            levels.append(np.c_[nodes["left"], nodes["right"]].ravel())
            owners.append(owners[-1][is_split].repeat(2))
        links, trees = np.concatenate(levels), np.concatenate(owners)
        depths = np.repeat(np.arange(len(levels)), [len(level) for level in levels])
        heights = np.zeros(len(forest.roots), int)
        np.maximum.at(heights, trees, depths)
        # A bin weighs what a match in it is worth beyond a match in its parent.
        worth = 2.0 ** (depths - heights[trees])
        weights = np.where(links < 0, 1, worth) - np.where(depths > 0, worth / 2, 0)
        order = np.argsort(trees, kind="stable")
        splits = [level[level >= 0] for level in levels]
        return cls(forest.nodes, splits, links[order], trees[order], weights[order])

    def histogram(self, leaf_counts: np.ndarray) -> np.ndarray:
        # Leaves come last and reversed, where their negative links index them.
        nodes = self.nodes
        counts = np.concatenate([np.zeros(len(nodes)), leaf_counts[::-1]])
        left, right = nodes["left"], nodes["right"]
        for splits in reversed(self.splits_by_depth):
            counts[splits] = counts[left[splits]] + counts[right[splits]]
        return counts[self.links] * self.weights / max(leaf_counts.sum(), 1)


class LeafCounter:
    """A `Sink` that counts the leaves of the cells whose first pixel is finite."""

    def __init__(self, n_leaves: int, stride: int) -> None:
        self.counts = np.zeros(n_leaves, np.int64)
        self._stride, self._lock = stride, Lock()

    def write(
        self, region: Region, values: np.ndarray, missing: np.ndarray | None
    ) -> None:
        if missing is not None:
            values = values[~missing[:: self._stride, :: self._stride]]
        with self._lock:
            self.counts += np.bincount(values.ravel(), minlength=len(self.counts))
