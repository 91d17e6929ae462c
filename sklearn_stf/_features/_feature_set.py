"""Several groups of features, computed together for a tile."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from .._data import Margin, Region, Shape, Survey
from .._utils import Record, thread_map
from ._group import CUES, Cue, FeatureGroup
from ._tile import Tile

MAX_STEP = 2**10  # pixels across a cell


class FeatureMaps(NamedTuple):
    """The planes of a region of an image: an array for each grid, the finest last."""

    planes: list[np.ndarray]
    region: Region
    image_shape: Shape

    def grid(self, stride: int) -> Shape:
        return Region.whole(self.region.shape).cells(stride).shape


class FeatureSet(Record):
    """The cues of a segmenter that classifies cells of ``stride`` pixels."""

    groups: tuple[Cue, ...]
    stride: int

    def _is_valid(self) -> bool:
        return 0 < self.stride <= min(group.step for group in self.groups) and all(
            group.step <= MAX_STEP and group.step % self.stride == 0
            for group in self.groups
        )

    @classmethod
    def plan(cls, cues: Sequence[str], survey: Survey, stride: int) -> Self:
        found = [CUES[cue].plan(survey, stride) for cue in CUES if cue in cues]
        if not (groups := [group for group in found if group is not None]):
            raise ValueError(
                f"Each of the cues {cues} needs RGB or some other kind of image; X has "
                f"{survey.value_range.n_channels} channel(s), not taken as RGB."
            )
        return cls(tuple(sorted(groups, key=lambda group: -group.step)), stride)

    @cached_property
    def names(self) -> list[str]:
        return [name for group in self.groups for name in group.names]

    @property
    def alignment(self) -> int:
        """The pixels that a tile starts at a multiple of: a first stage skips cells."""
        return math.lcm(2 * self.stride, *(group.step for group in self.groups))

    def halo(self, shape: Shape) -> Margin:
        """Return how far away, in whole cells, an image can affect a cell."""
        reach = min(max(group.reach for group in self.groups), max(shape))
        depth = max(group.depth for group in self.groups)
        return Margin(math.ceil(reach / self.stride) * self.stride, depth)

    def compute(
        self,
        tile: Tile,
        n_jobs: int | None,
        is_planar: bool,
        kept: Region | None = None,
    ) -> FeatureMaps:
        """Return the planes of a tile, or of an aligned part that is ``kept``.

        In memory they follow each other if ``is_planar``, and else are interleaved.
        """
        kept, shape, align = kept or tile.region, tile.region.shape, self.alignment
        whole, halo = Region.whole(kept.shape), self.halo(shape)
        runs = [
            (run, _new_planes(whole.cells(step).shape, n_planes, is_planar))
            for step, n_planes, run in share_grids(self.groups)
        ]

        def fill(band: Region) -> None:
            placed = band.shift(kept.start).within(tile.region)
            outer = placed.grow(halo, shape, align)
            part = tile.part(outer.shift(tile.region.start))
            for groups, planes in runs:
                step = groups[0].step
                inner = placed.within(outer).cells(step).slices
                maps = [
                    (g.compute_slices if len(shape) == 3 else g.compute)(part)[inner]
                    for g in groups
                ]
                np.concatenate(maps, axis=-1, out=planes[band.cells(step).slices])

        # With a halo as large as the tile, each band would repeat all the work.
        is_long = halo.along(len(shape))[0] < whole.shape[0]
        bands = whole.bands(align, n_jobs, halo.slices) if is_long else [whole]
        thread_map(fill, bands, n_jobs)
        return FeatureMaps([maps for _, maps in runs], kept, tile.image_shape)


def _new_planes(grid: Shape, n: int, is_planar: bool) -> np.ndarray:
    if is_planar:
        return np.moveaxis(np.empty((n, *grid), np.uint8), 0, -1)
    return np.empty((*grid, n), np.uint8)


def share_grids(groups: Sequence[FeatureGroup]) -> list[tuple[int, int, list]]:
    """Return the step, the number of planes and the groups of each run on one grid."""
    runs = [(step, list(run)) for step, run in groupby(groups, attrgetter("step"))]
    return [(step, sum(len(g.names) for g in run), run) for step, run in runs]


def plane_shares(groups: Sequence[FeatureGroup]) -> np.ndarray:
    return np.array([g.share / len(g.names) for g in groups for _ in g.names])


def channels_to_draw(groups: Sequence[FeatureGroup]) -> np.ndarray:
    """Return each plane's number, repeated as often as its group's share asks."""
    weights = plane_shares(groups)
    repeats = np.rint(weights / weights.min()).astype(int)
    return np.arange(len(weights), dtype=np.uint16).repeat(repeats)
