"""How one tree of a stage gets its splits: node by node, or a level at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ..._features import FeatureGroup, Neighborhood, channels_to_draw
from ..._trees import (
    Forest,
    Samples,
    Splitter,
    encode_feature_types,
    grow_trees,
    unfold,
)
from ..._trees._draws import draw_by_weight, draw_rivals
from ..._trees._levels import choose_levels, descend_levels
from ..._utils import batches, count_threads, share_out, thread_map
from ._candidates import Candidates, View

# A boosted tree chooses its splits on a few of the samples, hard ones more often.
SPLIT_SHARE = 1 / 25
MIN_SPLIT_SAMPLES = 4000  # for all nodes of a free tree to share
LEVEL_SHARE = 1 / 8
MIN_LEVEL_SAMPLES, MAX_LEVEL_SAMPLES = 160, 25_000  # each level of a tree sees them all
HEAT_SAMPLES, HEAT_SIZE = 512, 64  # and the candidates that compete on them
FINAL_TRIALS = 8  # thresholds of a finalist, for each that a candidate has
MIN_DOUBT = 0.001  # gives the easiest samples a chance too
DAMPING = 3  # keeps a leaf of a few samples from a full step
DAMPED_SAMPLES = 4000  # with fewer, most oblivious leaves would be held back
THREAD_TESTS = 2**16  # of a feature on a sample, that are worth starting a thread for
DRAWN_TOGETHER = 8  # trees whose candidates share the cost of calling NumPy

Grown = tuple[np.ndarray, np.ndarray]  # a tree's nodes, and each sample's leaf


class Gradients(NamedTuple):
    """Samples drawn by their doubt, each with a wrong class drawn by its probability.

    One for the class and minus one for that rival is the loss's gradient, on average.
    """

    samples: Samples
    repeats: np.ndarray  # the sample of each draw: the hardest come up many times
    weight: float  # the doubt that a draw stands for
    classes: np.ndarray
    rivals: np.ndarray
    n_classes: int


class FreeGrower:
    """Grows trees in which each node has a test of its own."""

    def __init__(
        self,
        groups: list[FeatureGroup],
        boxes: Neighborhood,
        params: Any,
        rng: Generator,
    ) -> None:
        self._options: dict[str, Any] = {
            "slot_ranges": boxes.slot_ranges,
            "channels": channels_to_draw(groups),
            "feature_types": encode_feature_types(params.feature_type),
            "n_candidates": params.n_candidates,
            "n_thresholds": params.n_thresholds,
            "min_samples_leaf": params.min_samples_leaf,
        }
        self._n_jobs = params.n_jobs
        self._depth, self._rng = params.max_depth or 2**31 - 1, rng

    def damping(self, n_samples: int) -> float:
        return DAMPING

    def grow(self, samples: Samples, classes: np.ndarray) -> Grown:
        seed = int(self._rng.integers(2**63))
        splitter = Splitter(samples, classes, seed=seed, **self._options)
        (nodes,), (leaves,) = grow_trees(splitter, self._depth, 1)
        return nodes, leaves

    def correct(
        self,
        samples: Samples,
        classes: np.ndarray,
        proba: np.ndarray,
        doubt: np.ndarray,
    ) -> Grown:
        """Grow a tree that parts the samples on which ``proba`` errs."""
        n = min(len(doubt), max(round(SPLIT_SHARE * len(doubt)), MIN_SPLIT_SAMPLES))
        hard, _ = draw_by_weight(np.sqrt(doubt + MIN_DOUBT), self._rng.random(n))
        nodes, _ = self.grow(samples.take(hard), classes[hard])
        tree, depth = Forest.join([nodes]), len(nodes).bit_length()
        return nodes, _in_parts(
            lambda some: tree.apply(some)[0], samples, depth, self._n_jobs
        )


class ObliviousGrower:
    """Grows the oblivious trees of one group, which has its own view of the planes."""

    def __init__(
        self, candidates: Candidates, view: View, params: Any, rng: Generator
    ) -> None:
        self._candidates, self._view, self._params = candidates, view, params
        self._rng, self._drawn = rng, list[np.ndarray]()

    def correct(
        self,
        samples: Samples,
        classes: np.ndarray,
        proba: np.ndarray,
        doubt: np.ndarray,
    ) -> Grown:
        """Grow a tree that parts the samples on which ``proba`` errs."""
        nodes, n_thresholds = self._next_candidates(), self._params.n_thresholds
        draw = partial(self._draw_hard, samples, classes, proba, doubt + MIN_DOUBT)
        n = int(LEVEL_SHARE * len(doubt))
        n = min(max(n, MIN_LEVEL_SAMPLES), MAX_LEVEL_SAMPLES)
        # Reading features is the cost, so many samples judge only a few finalists.
        if n > 2 * HEAT_SAMPLES and len(nodes) > HEAT_SIZE:
            finalists = self._hold_heats(nodes, draw(HEAT_SAMPLES))
            if len(finalists):
                nodes, n_thresholds = finalists, FINAL_TRIALS * n_thresholds
        hard = draw(n)
        ends = self._draw_ends(nodes, hard, n_thresholds)
        chosen, thresholds, gains = self._choose(nodes, hard, ends)
        levels = nodes.take(chosen)
        levels["threshold"], levels["gain"] = thresholds, gains * hard.weight
        descend = partial(descend_levels, levels=levels)
        leaves = _in_parts(descend, samples, len(levels), self._params.n_jobs)
        return unfold(levels), leaves

    def _hold_heats(self, nodes: np.ndarray, hard: Gradients) -> np.ndarray:
        """Return the candidates that make a tree of their own heat."""
        heats = [nodes[part] for part in batches(len(nodes), HEAT_SIZE)]
        ends = [self._draw_ends(h, hard, self._params.n_thresholds) for h in heats]

        def hold(k: int) -> np.ndarray:
            return heats[k].take(self._choose(heats[k], hard, ends[k])[0])

        worth = hard.samples.size * len(nodes) / THREAD_TESTS
        n_threads = count_threads(self._params.n_jobs, worth)
        winners = thread_map(hold, range(len(heats)), n_threads)
        return np.concatenate(winners, dtype=nodes.dtype)

    def _draw_hard(
        self,
        samples: Samples,
        classes: np.ndarray,
        proba: np.ndarray,
        weights: np.ndarray,
        n: int,
    ) -> Gradients:
        hard, total = draw_by_weight(weights, self._rng.random(n))
        rivals = draw_rivals(proba, classes, hard, self._rng.random(n))
        is_new = np.concatenate([[True], hard[1:] != hard[:-1]])
        distinct, repeats = samples.take(hard[is_new]), is_new.cumsum() - 1
        return Gradients(
            distinct, repeats, total / n, classes[hard], rivals, proba.shape[1]
        )

    def _draw_ends(self, nodes: np.ndarray, hard: Gradients, n: int) -> np.ndarray:
        """Draw the two values that each of a node's ``n`` thresholds lies between."""
        rows = self._rng.random((2, n, len(nodes))) * len(hard.repeats)
        return rows.astype(np.intp) * len(nodes) + np.arange(len(nodes))

    def _choose(self, nodes: np.ndarray, hard: Gradients, ends: np.ndarray) -> tuple:
        """Return the candidates that make a tree, their thresholds and their gains."""
        read = partial(Samples.features, nodes=nodes)
        features = _in_parts(read, hard.samples, len(nodes), self._params.n_jobs)
        features = features.take(hard.repeats, axis=0)
        one, other = features.take(ends)
        thresholds, credit = (one + other + 1) >> 1, nodes["gain"].copy()
        gradients = hard.classes, hard.rivals, hard.n_classes
        depth = self._params.max_depth
        chosen, gains = choose_levels(features, thresholds, credit, *gradients, depth)
        return chosen % len(nodes), thresholds.take(chosen), gains

    def damping(self, n_samples: int) -> float:
        return DAMPING * min(n_samples / DAMPED_SAMPLES, 1)

    def _next_candidates(self) -> np.ndarray:
        if not self._drawn:
            n = DRAWN_TOGETHER * self._params.n_candidates
            nodes = self._candidates.draw(n, self._view, self._rng)
            self._drawn = list(nodes.reshape(DRAWN_TOGETHER, -1))
        return self._drawn.pop()


def _in_parts(
    test: Callable[[Samples], np.ndarray],
    samples: Samples,
    n_tests: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Share samples among the threads that the groups of trees leave over."""
    n_threads = count_threads(n_jobs, samples.size * n_tests / THREAD_TESTS)
    if n_threads == 1:
        return test(samples)
    parts = map(samples.take, share_out(samples.size, n_threads))
    return np.concatenate(thread_map(test, parts, n_threads))
