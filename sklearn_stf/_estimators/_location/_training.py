"""How a location forest's trees are grown on a few images, and filled with all."""

import math
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._features import ImageGrid
from ..._trees import N_LANES, Forest, Splitter, encode_feature_types, grow_trees
from ..._utils import batches, thread_map
from .._params import draw_seed
from .._sampling import count_samples
from .._whole_images import grid_samples
from ._votes import Voters

N_TREES, TREES_AN_IMAGE = 4000, 32
N_WINDOWS = 32, 256  # further trees share a window and its images, which saves set-up
MIN_DEPTH = 4  # a shallower tree's leaves would each name too many places
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
CHUNK = N_LANES  # images whose planes stay in cache while all trees read them


class References(NamedTuple):
    """The planes and places of training images, each seen at some ``shifts``."""

    grid: ImageGrid
    planes: np.ndarray
    places: np.ndarray
    shifts: np.ndarray


def count_trees(n_estimators: int | str, n_images: int, reorders: bool) -> int:
    """Resolve "auto". A forest that ``reorders`` few images needs few trees."""
    if not isinstance(n_estimators, str):
        return n_estimators
    return min(TREES_AN_IMAGE * max(n_images, 8), N_TREES) if reorders else N_TREES


def grow_forest(
    references: References, channels: np.ndarray, n_trees: int, params: Any
) -> Forest:
    """Grow the trees in groups, each on one window of a few images."""
    grid, planes, places, shifts = references
    by_place = np.argsort(places, kind="stable")
    feature_types = encode_feature_types(params.feature_type)
    n_drawn = count_samples(params.max_samples, len(places))
    depth = params.max_depth or n_drawn * len(shifts)
    if depth == "auto":
        depth = max(MIN_DEPTH, math.ceil(math.log2(places.max() + 1) / 2))

    rng = np.random.default_rng(draw_seed(params.random_state))
    sizes = np.bincount(np.arange(n_trees) % np.clip(4 * len(places), *N_WINDOWS))
    # Drawing the corners themselves would leave few windows on the borders.
    span = max(round(params.window * grid.side), min(2, grid.side))
    centres = (grid.side * _scatter(len(sizes), rng)).astype(int)
    corners = (centres - span // 2).clip(0, grid.side - span)
    subsets = [rng.choice(len(places), n_drawn, replace=False) for _ in sizes]
    seeds, ranges = rng.integers(2**63, size=len(sizes)), grid.slot_ranges(span)

    def grow(window: int) -> list[np.ndarray]:
        drawn = by_place[np.sort(subsets[window])]
        splitter = Splitter(
            grid_samples(grid, planes, drawn, shifts, corners[window]),
            places[drawn].repeat(len(shifts)),
            slot_ranges=ranges,
            channels=np.array(channels, np.uint16),
            feature_types=feature_types,
            n_candidates=params.n_candidates,
            n_thresholds=params.n_thresholds,
            min_samples_leaf=1,
            seed=int(seeds[window]),
        )
        return grow_trees(splitter, depth, int(sizes[window]))[0]

    groups = thread_map(grow, range(len(sizes)), params.n_jobs, "Growing trees")
    forest = Forest.join([tree for trees in groups for tree in trees])
    # Count from the frame's corner the positions that were from each window's.
    nodes = forest.nodes.copy()
    origins = corners.repeat(sizes, axis=0)[forest.node_trees].astype(np.uint16)
    for probes in nodes["a"], nodes["b"]:
        probes["row_slot"] += origins[:, 0]
        probes["col_slot"] += origins[:, 1]
    return Forest(nodes, forest.roots)


def _scatter(n: int, rng: np.random.Generator) -> np.ndarray:
    """Cover the unit square evenly: clumps would let one region outvote the rest."""
    return (rng.random(2) + np.arange(n)[:, None] * [1 / n, GOLDEN_RATIO]) % 1


def fill_leaves(
    voters: Voters, references: References, pack: Callable, n_jobs: int | None
) -> list:
    """Send all images down the trees, and ``pack`` the tally of each run."""
    grid, planes, places, shifts = references
    by_place = np.argsort(places, kind="stable")

    def tally(run: np.ndarray) -> Any:
        first, n_places = places[run[0]], places[run[-1]] - places[run[0]] + 1

        def count(which: slice) -> csr_array:
            owners = (places[run[which]] - first).repeat(len(shifts))
            samples = voters.view(grid, planes.take(run[which], axis=1), shifts)
            return voters.tally(samples, owners, n_places)

        return pack(reduce(add, map(count, batches(len(run), CHUNK))))

    # Runs of about a chunk of images, which split no place.
    cuts = np.searchsorted(places[by_place], places[by_place[::CHUNK]])
    runs = np.split(by_place, np.unique(cuts)[1:])
    return thread_map(tally, runs, n_jobs, "Filling leaves")
