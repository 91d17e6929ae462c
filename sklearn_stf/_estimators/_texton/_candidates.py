"""The features that an oblivious tree may choose its tests from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ..._features import (
    BRIGHTNESS,
    PROBABILITY,
    FeatureGroup,
    Neighborhood,
    plane_shares,
)
from ..._trees import FEATURE_TYPES, NODE_DTYPE, PROBE_DTYPE

VALUE, SUM, DIFF, ABS = map(FEATURE_TYPES.index, ("value", "sum", "diff", "abs"))

BRIGHTNESS_WEIGHT = 4  # draws of a band itself, for one draw of any measure of it
CONTEXT_ODDS = 0.4  # against all the planes of the image, however many they are
RESOLUTION = 32  # steps in the odds of an average plane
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
    favours_detail: bool = True  # over half of its boxes are then single cells


# A few images do not show how the light may change. So all groups but the first see
# brightness only in differences, and in two ways, whose errors average out.
VIEWS = (
    View((VALUE, SUM)),
    View((VALUE, SUM), is_relative=True),
    View((DIFF, ABS)),
    View((DIFF, ABS)),
)
# Many scenes do show it, and their surroundings tell as much as their detail.
SCENE_VIEW = View((VALUE, SUM, DIFF, ABS), favours_detail=False)
# A group also draws this share of features of any type, whose gains count for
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
        weights = plane_shares(groups)
        weights[self._is_brightness] *= BRIGHTNESS_WEIGHT
        if (is_context := measures == PROBABILITY).any():
            weights[is_context] = (
                CONTEXT_ODDS * weights[~is_context].sum() / is_context.sum()
            )
        # Each plane, repeated as often as it should be drawn.
        repeats = np.ceil(weights * (RESOLUTION * len(weights) / weights.sum()))
        self._planes = np.arange(len(weights)).repeat(repeats.astype(int))
        # Planes in the order of their measures, and each one's run of them.
        self._kin = np.argsort(measures, kind="stable")
        self._kin_start, kin_stop = (
            measures[self._kin].searchsorted(measures, side)
            for side in ("left", "right")
        )
        self._n_kin = kin_stop - self._kin_start
        self._n_slots = neighborhood.slot_counts
        self._centres = np.cumsum(self._n_slots) - self._n_slots
        self._feature_types = feature_types
        self._credit = n_places / (n_places + CHANCE_PLACES)

    def draw(self, n: int, view: View, rng: Generator) -> np.ndarray:
        """Return ``n`` nodes without thresholds. Their gain is a factor for theirs."""
        preferred, is_relative, favours_detail = view
        allowed, n_sizes = self._feature_types, len(self._centres)
        chances = iter(rng.random((16, n)))  # one call costs far less than many

        def pick(counts: Any) -> np.ndarray:
            return (next(chances) * counts).astype(np.intp)

        is_other = next(chances) < (0 if view is SCENE_VIEW else OTHERS)
        own = np.array([t for t in allowed if t in preferred] or allowed)
        types = np.where(is_other, allowed[pick(len(allowed))], own[pick(len(own))])
        a = self._planes[pick(len(self._planes))]
        kin = self._kin[self._kin_start[a] + pick(self._n_kin[a])]
        b = np.where(next(chances) < SAME_PLANE, a, kin)
        edges = np.arange(1, n_sizes) / n_sizes
        edges = np.sqrt(np.sqrt(edges)) if favours_detail else edges
        sizes = [
            (next(chances) >= edges[:, None]).sum(axis=0, dtype="u1") for _ in "ab"
        ]
        sizes[1] = np.where((a != b) | (next(chances) < SAME_SIZE), *sizes)
        is_moved = [next(chances) >= CENTRED for _ in "ab"]
        is_moved[1] |= (a == b) & (sizes[0] == sizes[1])
        if is_relative and DIFF in allowed:
            is_brightness = self._is_brightness[a] & ~is_other
            types[is_brightness] = DIFF
            against = is_brightness & (next(chances) < AGAINST_SURROUND)
            b[against], sizes[1][against] = a[against], n_sizes - 1

        nodes = np.zeros(n, NODE_DTYPE)
        for side, plane, size, moved in zip("ab", (a, b), sizes, is_moved, strict=True):
            nodes[side]["channel"] = plane
            centre, n_around = self._centres.take(size), self._n_slots.take(size) - 1
            for slot in "row_slot", "col_slot":
                nodes[side][slot] = centre + moved * (1 + pick(n_around))
        is_value = types == VALUE
        for field in PROBE_DTYPE.names or ():
            nodes["b"][field] = np.where(is_value, nodes["a"][field], nodes["b"][field])
        finer = np.where(is_value, sizes[0], np.minimum(*sizes))
        nodes["gain"] = self._credit.take(finer) * np.where(is_other, HANDICAP, 1)
        nodes["feature_type"] = types
        return nodes
