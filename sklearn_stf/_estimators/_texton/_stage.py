"""One forest of a segmenter: how its trees are grown and how they vote."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..._trees import Forest, ObliviousForest, Samples
from ..._trees._leaves import LEAF_PADDING, add_votes, newton_steps, softmax
from ..._trees._rows import add_votes_by_row, come_in_rows, pack_votes
from ..._utils import Record, checkpoint
from .._sampling import cross_tabulate
from ._growers import FreeGrower, ObliviousGrower

# A boosted leaf holds a Newton step on the log loss, damped, clipped and in a byte.
MAX_STEP = 3  # a byte then resolves 1/40 of a unit
ZERO = 128  # the byte that stands for no step
# Boosting stops once it has learned its samples: more trees would only memorise them.
MAX_DOUBT = 0.02
MAX_ERRORS = 0.001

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

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.forest, ObliviousForest):
            object.__setattr__(self, "_packed", pack_votes(self.votes))

    @classmethod
    def join(
        cls,
        kind: type[Forest],
        groups: Sequence[Sequence[Tree]],
        learning_rate: float | None,
        step: int,
    ) -> Self:
        nodes, votes = zip(*(tree for group in groups for tree in group), strict=True)
        starts = tuple(np.cumsum([0, *map(len, groups)]).tolist())
        unit = learning_rate and _vote_unit(learning_rate)
        return cls(kind.join(nodes), np.vstack(votes), starts, unit, step)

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
        if self.vote_unit is None:
            zero, scale = 0, 1 / (255 * (trees.stop - trees.start))
        else:
            zero, scale = self.zero, self.vote_unit / (last - first)
        if isinstance(self.forest, ObliviousForest) and come_in_rows(samples):
            add_votes_by_row(
                samples, self.forest, trees, vars(self)["_packed"], zero, scale, scores
            )
        else:
            add_votes(
                self.forest.apply(samples, trees), self.votes, zero, scale, scores
            )
        return scores

    def vote_by_fold(
        self, samples: Samples, scores: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Add to ``scores`` the vote of the group that is blind to each one's fold."""
        for fold in range(folds.min(), folds.max() + 1):
            some = np.flatnonzero(folds == fold)
            scores[some] = self.vote(samples.take(some), scores[some], fold)
        return scores


def grow_single(
    grower: FreeGrower, samples: Samples, classes: np.ndarray, n: int
) -> Tree:
    """Grow a tree whose leaves hold the distributions of ``n`` classes."""
    nodes, leaves = grower.grow(samples, classes)
    counts = cross_tabulate(leaves, classes, (len(nodes) + 1, n))
    return nodes, _pad(255 * counts / counts.sum(axis=1, keepdims=True))


def grow_boosted(
    grower: FreeGrower | ObliviousGrower,
    samples: Samples,
    classes: np.ndarray,
    scores: np.ndarray,
    n_trees: int,
    learning_rate: float,
    min_samples_leaf: int,
) -> list[Tree]:
    """Grow trees that each correct ``scores``, the log-probabilities so far."""
    n, n_classes = scores.shape
    truth = np.arange(n) * n_classes + classes
    proba = np.empty_like(scores)
    trees: list[Tree] = []
    for _ in range(n_trees):
        checkpoint()
        softmax(scores, proba)
        doubt = 1 - proba.take(truth)
        if trees and doubt.sum() < MAX_DOUBT * n and _are_learned(classes, doubt):
            break
        nodes, leaves = grower.correct(samples, classes, proba, doubt)
        # An oblivious tree cannot help having small leaves.
        least = min_samples_leaf if len(nodes) else 0
        step = newton_steps(
            leaves[None], proba, classes, len(nodes) + 1, grower.damping(n), least
        )
        step = np.minimum(np.maximum(step, -MAX_STEP), MAX_STEP)
        votes = _pad(ZERO + (ZERO - 1) / MAX_STEP * step)
        add_votes(leaves[None], votes, ZERO, _vote_unit(learning_rate), scores)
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
