"""How one tree of a stage gets its splits: node by node, or a level at a time."""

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
from ..._trees._levels import choose_levels, descend_levels
from ..._utils import batches
from .._sampling import draw_evenly
from ._candidates import Candidates, View

# A boosted tree chooses its splits on a few of the samples, hard ones more often.
SPLIT_SHARE = 1 / 25
MIN_SPLIT_SAMPLES = 4000  # for all nodes of a free tree to share
LEVEL_SHARE = 1 / 8
MIN_LEVEL_SAMPLES, MAX_LEVEL_SAMPLES = 256, 10_000  # each level of a tree sees them all
HEAT_SAMPLES, HEAT_SIZE = 512, 64  # and the candidates that compete on them
FINAL_TRIALS = 8  # thresholds of a finalist, for each that a candidate has
MIN_DOUBT = 0.001  # gives the easiest samples a chance too
DAMPING = 3  # keeps a leaf of a few samples from a full step
DAMPED_SAMPLES = 4000  # with fewer, most oblivious leaves would be held back
DRAWN_TOGETHER = 8  # trees whose candidates share the cost of calling NumPy

Grown = tuple[np.ndarray, np.ndarray]  # a tree's nodes, and each sample's leaf


class Gradients(NamedTuple):
    """Samples drawn by their doubt, each with a wrong class drawn by its probability.

    One for the class and minus one for that rival is the loss's gradient, on average.
    """

    samples: Samples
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
        odds = np.cumsum(np.sqrt(doubt + MIN_DOUBT), dtype=np.float64)
        hard = _draw_by_odds(odds, n, self._rng)
        nodes, _ = self.grow(samples.take(hard), classes[hard])
        return nodes, Forest.join([nodes]).apply(samples)[0]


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
        odds = np.cumsum(doubt + MIN_DOUBT, dtype=np.float64)
        draw = partial(self._draw_hard, samples, classes, proba, odds)
        n = min(
            max(int(LEVEL_SHARE * len(doubt)), MIN_LEVEL_SAMPLES), MAX_LEVEL_SAMPLES
        )
        if n > 2 * HEAT_SAMPLES and len(nodes) > HEAT_SIZE:
            # Reading features is the cost, so many samples judge only a few finalists.
            few = draw(HEAT_SAMPLES)
            heats = [nodes[part] for part in batches(len(nodes), HEAT_SIZE)]
            winners = [heat[self._choose(heat, few, n_thresholds)[0]] for heat in heats]
            if sum(map(len, winners)):
                nodes, n_thresholds = (
                    np.concatenate(winners),
                    FINAL_TRIALS * n_thresholds,
                )
        chosen, thresholds, gains = self._choose(nodes, draw(n), n_thresholds)
        levels = nodes[chosen]
        levels["threshold"], levels["gain"] = thresholds, gains * (odds[-1] / n)
        return unfold(levels), descend_levels(samples, levels)

    def _draw_hard(
        self,
        samples: Samples,
        classes: np.ndarray,
        proba: np.ndarray,
        odds: Any,
        n: int,
    ) -> Gradients:
        hard = _draw_by_odds(odds, n, self._rng)
        own, others = classes[hard], proba[hard] + np.float32(1e-9)
        others[np.arange(n), own] = 0
        others = others.T.cumsum(axis=0)
        rivals = (others < self._rng.random(n) * others[-1]).sum(axis=0, dtype=np.int32)
        return Gradients(samples.take(hard), own, rivals, len(others))

    def _choose(self, nodes: np.ndarray, hard: Gradients, n_thresholds: int) -> tuple:
        """Return the candidates that make a tree, their thresholds and their gains."""
        features = hard.samples.features(nodes)
        ends = self._rng.integers(len(features), size=(2, n_thresholds, len(nodes)))
        one, other = features[ends, np.arange(len(nodes))]
        thresholds, credit = (one + other + 1) >> 1, nodes["gain"].copy()
        depth = self._params.max_depth or 2**31 - 1
        chosen, gains = choose_levels(features, thresholds, credit, *hard[1:], depth)
        return chosen % len(nodes), thresholds.take(chosen), gains

    def damping(self, n_samples: int) -> float:
        return DAMPING * min(n_samples / DAMPED_SAMPLES, 1)

    def _next_candidates(self) -> np.ndarray:
        if not self._drawn:
            n = DRAWN_TOGETHER * self._params.n_candidates
            nodes = self._candidates.draw(n, self._view, self._rng)
            self._drawn = list(nodes.reshape(DRAWN_TOGETHER, -1))
        return self._drawn.pop()


def _draw_by_odds(odds: np.ndarray, n: int, rng: Generator) -> np.ndarray:
    """Draw ``n`` samples, given the running sum of their weights."""
    return odds[:-1].searchsorted(draw_evenly(odds[-1], n, rng), "right")
