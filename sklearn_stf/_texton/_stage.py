"""One forest of a cascade: how its trees are grown and how they vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._parallel import checkpoint
from .._trees import Forest, Samples
from .._trees._leaves import LEAF_PADDING, add_votes, softmax, sum_by_leaf

# A boosted leaf holds a Newton step on the log loss, damped, clipped and in a byte.
DAMPING = 3
MAX_STEP = 3
ZERO = 128
# A boosted tree chooses its splits on a few of the samples, hard ones more often.
SPLIT_SHARE = 1 / 25
MIN_SPLIT_SAMPLES = 4000
# Boosting stops once it has learned its samples: more trees would only memorise them.
MAX_DOUBT = 0.05
MAX_ERRORS = 0.001

Grower = Callable[[Samples, np.ndarray], tuple[np.ndarray, np.ndarray]]
Tree = tuple[np.ndarray, np.ndarray]  # nodes, and a row of votes for each leaf


@dataclass(frozen=True, eq=False)
class Stage:
    """Trees in groups, each of which never saw one fold of the training data.

    With a ``learning_rate`` a group is a boosted sequence whose votes add up to
    log-probabilities. Without one, each tree votes a class distribution. The first
    of several stages has a ``step`` of 2: it skips every other cell.
    """

    forest: Forest
    votes: np.ndarray
    group_starts: tuple[int, ...]
    learning_rate: float | None
    step: int = 1

    def __post_init__(self) -> None:
        if (
            self.votes.dtype != np.uint8
            or self.votes.ndim != 2
            or self.step not in (1, 2)
            or len(self.votes) != self.forest.n_leaves
            or self.group_starts[0] != 0
            or self.group_starts[-1] != len(self.forest.roots)
            or np.diff(self.group_starts).min() < 1
            or not (self.learning_rate is None or 0 < self.learning_rate <= 1)
        ):
            raise ValueError("The leaves do not fit the trees.")

    @classmethod
    def join(
        cls, groups: Sequence[Sequence[Tree]], learning_rate: float | None
    ) -> Self:
        nodes, votes = zip(*(tree for group in groups for tree in group), strict=True)
        starts = np.cumsum([0, *map(len, groups)]).tolist()
        return cls(Forest.join(nodes), np.vstack(votes), tuple(starts), learning_rate)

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
        if self.learning_rate is None:
            add_votes(leaves, self.votes, 0, 1 / (255 * len(leaves)), scores)
        else:
            scale = _step_unit(self.learning_rate) / (last - first)
            add_votes(leaves, self.votes, ZERO, scale, scores)
        return scores


def grow_single(grow: Grower, samples: Samples, classes: np.ndarray, n: int) -> Tree:
    """Grow a tree whose leaves hold the distributions of ``n`` classes."""
    nodes, leaves = grow(samples, classes)
    counts = _count(leaves, classes, len(nodes) + 1, n)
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
        hard = draw_evenly(np.sqrt(doubt + 0.001), n_split, rng)
        nodes, _ = grow(samples.take(hard), classes[hard])
        leaves = Forest.join([nodes]).apply(samples)
        expected, variance = sum_by_leaf(leaves, proba, len(nodes) + 1)
        step = (_count(leaves[0], classes, *expected.shape) - expected) / (
            variance + DAMPING
        )
        votes = _pad(ZERO + (ZERO - 1) * np.clip(step / MAX_STEP, -1, 1))
        add_votes(leaves, votes, ZERO, _step_unit(learning_rate), scores)
        trees.append((nodes, votes))
    return trees


def _are_learned(classes: np.ndarray, doubt: np.ndarray) -> bool:
    """Tell whether every class, however rare, is all but certain and free of errors."""
    sizes = np.bincount(classes)
    is_certain = np.bincount(classes, doubt) <= MAX_DOUBT * sizes
    is_right = np.bincount(classes, doubt > 0.5) <= MAX_ERRORS * sizes
    return bool((is_certain & is_right).all())


def draw_evenly(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw ``n`` sorted positions in proportion to ``weights``, one a stratum."""
    total = np.cumsum(weights, dtype=np.float64)
    points = (np.arange(n) + rng.random(n)) * (total[-1] / n)
    return np.searchsorted(total[:-1], points, side="right")


def _step_unit(learning_rate: float) -> float:
    return learning_rate * MAX_STEP / (ZERO - 1)


def _count(
    leaves: np.ndarray, classes: np.ndarray, n_leaves: int, n_classes: int
) -> np.ndarray:
    pairs = np.multiply(leaves, n_classes, dtype=np.intp) + classes
    return np.bincount(pairs, minlength=n_leaves * n_classes).reshape(n_leaves, -1)


def _pad(votes: np.ndarray) -> np.ndarray:
    n_leaves, n_classes = votes.shape
    padded = np.zeros((n_leaves, n_classes + -n_classes % LEAF_PADDING), np.uint8)
    padded[:, :n_classes] = np.rint(votes)
    return padded
