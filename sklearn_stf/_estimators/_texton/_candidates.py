"""The features that an oblivious tree may choose its tests from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._features import BRIGHTNESS, PROBABILITY, FeatureGroup, Neighborhood
from ..._trees import FEATURE_TYPES, NODE_DTYPE

VALUE, SUM, DIFF, ABS = map(FEATURE_TYPES.index, ("value", "sum", "diff", "abs"))

BRIGHTNESS_WEIGHT = 4  # draws of a band itself, for one draw of any measure of it
CONTEXT_ODDS = 0.4  # against all the planes of the image, however many they are
SAME_PLANE = 0.7  # of pairs; the others compare one measure between two bands
SAME_SIZE = 0.3  # of the pairs in one plane
CENTRED = 0.5  # of probes
AGAINST_SURROUND = 0.5  # of a relative view's draws of brightness
# A wide box is much the same all along a stroke, and may part a few strokes by chance.
# Its gain counts half if the labels show it in only so many places.
CHANCE_PLACES = 16


class View(NamedTuple):
    """The feature types that a group of trees prefers, and what it looks at."""

    feature_types: tuple[int, ...]
    is_relative: bool = False
    smallness: float = 4  # a uniform draw to this power picks a size of box


# A few images do not show how the light may change. So all groups but the first see
# brightness only in differences, and in two ways, whose errors average out.
VIEWS = View((VALUE, SUM)), View((VALUE, SUM), True), *[View((DIFF, ABS))] * 2
WHOLE_VIEW = View((VALUE, SUM, DIFF, ABS))
# Many scenes do show it, and their surroundings tell as much as their detail.
SCENE_VIEW = WHOLE_VIEW._replace(smallness=1)
# A group also draws this share of features from the whole view, whose gains count for
# less. It can then still learn classes that only their brightness tells apart.
OTHERS, HANDICAP = 0.1, 0.3


class Candidates:
    """Draws features of some groups' planes, within a neighbourhood.

    ``n_places`` tells, for each size of box, how many such boxes the labels fill.
    """

    def __init__(
        self,
        groups: Sequence[FeatureGroup],
        neighborhood: Neighborhood,
        feature_types: np.ndarray,
        n_places: np.ndarray,
    ) -> None:
        measures = np.array([name for group in groups for name in group.measures])
        self._is_brightness = measures == BRIGHTNESS
        weights = np.array([g.share / len(g.names) for g in groups for _ in g.names])
        weights[self._is_brightness] *= BRIGHTNESS_WEIGHT
        if (is_context := measures == PROBABILITY).any():
            weights[is_context] = (
                CONTEXT_ODDS * weights[~is_context].sum() / is_context.sum()
            )
        self._odds = weights / weights.sum()
        # Planes in the order of their measures, and each one's run of them.
        self._kin = np.argsort(measures, kind="stable")
        self._kin_start, self._kin_stop = (
            measures[self._kin].searchsorted(measures, side)
            for side in ("left", "right")
        )
        self._n_slots = neighborhood.slot_counts
        self._centres = np.cumsum(self._n_slots) - self._n_slots
        self._feature_types = feature_types
        self._credit = n_places / (n_places + CHANCE_PLACES)

    def draw(self, n: int, view: View, rng: Generator) -> np.ndarray:
        """Return ``n`` nodes without thresholds. Their gain is a factor for theirs."""
        if view is SCENE_VIEW:
            return self._draw(n, view, rng)
        others = self._draw(int(OTHERS * n), WHOLE_VIEW, rng)
        others["gain"] *= HANDICAP
        nodes = np.concatenate([others, self._draw(n - len(others), view, rng)])
        return nodes[rng.permutation(n)]

    def _draw(self, n: int, view: View, rng: Generator) -> np.ndarray:
        preferred, is_relative, smallness = view
        allowed = self._feature_types
        own = allowed[np.isin(allowed, preferred)]
        types = rng.choice(own if len(own) else allowed, n)

        a = rng.choice(len(self._odds), n, p=self._odds)
        kin = self._kin[rng.integers(self._kin_start[a], self._kin_stop[a])]
        b = np.where(rng.random(n) < SAME_PLANE, a, kin)
        sizes = (rng.random((2, n)) ** smallness * len(self._centres)).astype(int)
        is_same_size = (a != b) | (rng.random(n) < SAME_SIZE)
        sizes[1, is_same_size] = sizes[0, is_same_size]
        is_moved = rng.random((2, n)) >= CENTRED
        is_moved[1] |= (a == b) & (sizes[0] == sizes[1])
        if is_relative and DIFF in allowed:
            types[self._is_brightness[a]] = DIFF
            against = self._is_brightness[a] & (rng.random(n) < AGAINST_SURROUND)
            b[against], sizes[1, against] = a[against], len(self._centres) - 1
        moves = is_moved * rng.integers(1, self._n_slots[sizes], (2, 2, n))
        rows, cols = self._centres[sizes] + moves

        nodes = np.zeros(n, NODE_DTYPE)
        nodes["feature_type"] = types
        finer = np.where(types == VALUE, sizes[0], sizes.min(axis=0))
        nodes["gain"] = self._credit[finer]
        for field, both in ("row_slot", rows), ("col_slot", cols), ("channel", (a, b)):
            nodes["a"][field] = both[0]
            nodes["b"][field] = np.where(types == VALUE, *both)
        return nodes
