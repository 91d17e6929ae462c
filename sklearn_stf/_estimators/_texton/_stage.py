"""One forest of a segmenter: how its trees are grown and how they vote."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ..._trees import Forest, Samples
from ..._trees._leaves import LEAF_PADDING, add_votes, softmax, sum_by_leaf
from ..._utils import Record, checkpoint
from .._sampling import cross_tabulate, draw_evenly

# A boosted leaf holds a Newton step on the log loss, damped, clipped and in a byte.
DAMPING = 3  # keeps a leaf of a few samples from a full step
MAX_STEP = 3  # a byte then resolves 1/40 of a unit
ZERO = 128  # the byte that stands for no step
# A boosted tree chooses its splits on a few of the samples, hard ones more often.
SPLIT_SHARE = 1 / 25
MIN_SPLIT_SAMPLES = 4000
MIN_DOUBT = 0.001  # gives the easiest samples a chance too
# Boosting stops once it has learned its samples: more trees would only memorise them.
MAX_DOUBT = 0.05
MAX_ERRORS = 0.001

Grower = Callable[[Samples, np.ndarray], tuple[np.ndarray, np.ndarray]]
Tree = tuple[np.ndarray, np.ndarray]  # nodes, and a row of votes for each leaf


class Stage(Record):
    """Trees in groups, each of which never saw one fold of the training data.

    With a ``vote_unit`` a group is a boosted sequence whose votes, in that unit, add up
    to log-probabilities. Without one, each tree votes a class distribution. The
    first of several stages has a ``step`` of 2: it skips every other cell.
    """

    forest: Forest
    votes: np.ndarray
    group_starts: tuple[int, ...]
    vote_unit: float | None
    step: int
    zero: int = ZERO

    def _is_valid(self) -> bool:
        return bool(
            (self.votes.dtype, self.votes.ndim) == (np.uint8, 2)
            and self.step in (1, 2)
            and len(self.votes) == self.forest.n_leaves
            and self.group_starts[0] == 0
            and self.group_starts[-1] == len(self.forest.roots)
            and np.diff(self.group_starts).min() >= 1
            and (self.vote_unit is None or 0 < self.vote_unit <= 1)
        )

    @classmethod
    def join(
        cls, groups: Sequence[Sequence[Tree]], learning_rate: float | None, step: int
    ) -> Self:
        nodes, votes = zip(*(tree for group in groups for tree in group), strict=True)
        starts = tuple(np.cumsum([0, *map(len, groups)]).tolist())
        unit = learning_rate and _vote_unit(learning_rate)
        return cls(Forest.join(nodes), np.vstack(votes), starts, unit, step)

    @property
    def n_groups(self) -> int:
        return len(self.group_starts) - 1

    def vote(
        self, samples: Samples, scores: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        """Add to ``scores`` the mean vote of all groups, or of that blind to a fold."""
        first = 0 if fold is None else fold % self.n_groups
        last = self.n_groups if fold is None else first + 1
        trees = slice(self.group_starts[first], self.group_starts[last])
        leaves = self.forest.apply(samples, trees)
        if self.vote_unit is None:
            add_votes(leaves, self.votes, 0, 1 / (255 * len(leaves)), scores)
        else:
            scale = self.vote_unit / (last - first)
            add_votes(leaves, self.votes, self.zero, scale, scores)
        return scores


def grow_single(grow: Grower, samples: Samples, classes: np.ndarray, n: int) -> Tree:
    """Grow a tree whose leaves hold the distributions of ``n`` classes."""
    nodes, leaves = grow(samples, classes)
    counts = cross_tabulate(leaves, classes, (len(nodes) + 1, n))
    return nodes, _pad(255 * counts / counts.sum(axis=1, keepdims=True))


def grow_boosted(
    grow: Grower,
    samples: Samples,
    classes: np.ndarray,
    scores: np.ndarray,
    n_trees: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> list[Tree]:
    """Grow trees that each correct ``scores``, the log-probabilities so far."""
    n, n_classes = scores.shape
    n_split = min(n, max(round(SPLIT_SHARE * n), MIN_SPLIT_SAMPLES))
    truth = np.arange(n) * n_classes + classes
    proba = np.empty_like(scores)
    trees: list[Tree] = []
    for _ in range(n_trees):
        checkpoint()
        softmax(scores, proba)
        doubt = 1 - proba.take(truth)
        if trees and doubt.mean() < MAX_DOUBT and _are_learned(classes, doubt):
            break
        odds = np.cumsum(np.sqrt(doubt + MIN_DOUBT), dtype=np.float64)
        hard = odds[:-1].searchsorted(draw_evenly(odds[-1], n_split, rng), "right")
        nodes, _ = grow(samples.take(hard), classes[hard])
        leaves = Forest.join([nodes]).apply(samples)
        expected, variance = sum_by_leaf(leaves, proba, len(nodes) + 1)
        found = cross_tabulate(leaves[0], classes, expected.shape)
        step = (found - expected) / (variance + DAMPING)
        votes = _pad(ZERO + (ZERO - 1) * np.clip(step / MAX_STEP, -1, 1))
        add_votes(leaves, votes, ZERO, _vote_unit(learning_rate), scores)
        trees.append((nodes, votes))
    return trees


def _are_learned(classes: np.ndarray, doubt: np.ndarray) -> bool:
    """Tell whether every class, however rare, is all but certain and free of errors."""
    sizes = np.bincount(classes)
    is_certain = np.bincount(classes, doubt) <= MAX_DOUBT * sizes
    is_right = np.bincount(classes, doubt > 0.5) <= MAX_ERRORS * sizes
    return bool((is_certain & is_right).all())


def _vote_unit(learning_rate: float) -> float:
    return float(learning_rate * MAX_STEP / (ZERO - 1))


def _pad(votes: np.ndarray) -> np.ndarray:
    n_leaves, n_classes = votes.shape
    padded = np.zeros((n_leaves, n_classes + -n_classes % LEAF_PADDING), np.uint8)
    padded[:, :n_classes] = np.rint(votes)
    return padded
