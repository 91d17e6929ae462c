"""Boxes as the levels of a pyramid, in planes along whose rows trees can run."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from .._data import Shape, pick
from .._utils import count_threads, share_out, thread_map
from ._aspect import doubling_gaps
from ._blur import build_pyramid
from ._feature_set import FeatureMaps
from ._neighborhood import BoxSize, Neighborhood
from ._resampling import THREAD_VALUES
from ._stack import SPARE, Buffer, join_tables, probed_cells


class Pyramid(Neighborhood):
    """A neighbourhood whose boxes are binomial blurs, each twice as wide as the last.

    They cost a tenth of exact boxes. A radius takes the level of the nearest variance.
    """

    is_planar: ClassVar[bool] = True
    min_steps: float = 4  # rows in a blur's reach
    max_level: int = 20  # wider than any image
    max_offset: int = 32  # cells beyond the patch, which every row is padded by

    def size_of(self, radius: float) -> BoxSize:
        level = round(math.log2((radius + 0.5) / self.stride * math.sqrt(2)))
        level = min(max(level, 1), self.max_level)
        reach = 2**level
        slack = min(self.overhang * radius / self.stride, self.max_offset)
        deep = self.gaps(level)[:, 0].sum() + 0.5
        return BoxSize(radius, reach, self.row_step(reach), self.offsets(slack), deep)

    def gaps(self, n_levels: int) -> np.ndarray:
        """Return the distances between each blur's taps, along three axes."""
        gaps = doubling_gaps(self.sides, n_levels)
        gaps[gaps[:, 0].cumsum() > self.depth_limit, 0] = 0
        return gaps

    def row_step(self, reach: int) -> int:
        return self._grid_step(reach / self.aspect[-2])

    def bytes_per_plane(self, shape: Sequence[int]) -> float:
        return sum(1 / step for step in _row_steps(self, shape))


class Layout(NamedTuple):
    """How the levels of one crop's plane are built, and where they lie."""

    n_bytes: int
    row_steps: np.ndarray
    gaps: np.ndarray
    border: int
    slices: np.ndarray
    rows: np.ndarray
    cols: np.ndarray


class PyramidStack:
    """A `PlaneStack` for a `Pyramid`: planes lie one after another, row by row.

    Levels keep every column, and so do planes of a coarser ``step``.
    """

    def __init__(
        self, pyramid: Pyramid, crops: list[FeatureMaps], step: int, n_planes: int
    ) -> None:
        self._cell = step // pyramid.stride
        self._grids = [crop.grid(pyramid.stride) for crop in crops]
        self._layouts = [
            _lay_out(pyramid, crop.image_shape, grid)
            for crop, grid in zip(crops, self._grids, strict=True)
        ]
        self._starts = np.cumsum([0] + [each.n_bytes for each in self._layouts])
        # The spare row lets Samples prove, from two maxima, that all reads are inside.
        size = self._starts[-1] + max(each.cols.max() for each in self._layouts) + SPARE
        # An odd number of cache lines keeps the planes from competing for the same.
        self._data = np.empty((n_planes, (size // 64 | 1) * 64), np.uint8)

    def fill(
        self, i: int, planes: np.ndarray, first: int = 0, n_jobs: int | None = None
    ) -> None:
        """Make ``planes`` those of crop ``i`` from number ``first`` on."""
        own = self._layouts[i]
        planes = planes.reshape(-1, *planes.shape[-3:]).transpose(3, 0, 1, 2)
        if self._cell > 1:
            rows, cols = (np.arange(n) // self._cell for n in self._grids[i][-2:])
            planes = pick(planes, rows, cols)
        out = self._data[first:][: len(planes), self._starts[i] : self._starts[i + 1]]

        def build(some: slice) -> None:
            build_pyramid(planes[some], own.row_steps, own.gaps, own.border, out[some])

        n_threads = count_threads(n_jobs, planes.size / THREAD_VALUES)
        thread_map(build, share_out(len(planes), n_threads), n_jobs)

    def address(self, which: slice = slice(None)) -> Buffer:
        """Address the cells of some crops, which follow each other on both axes."""
        tables = join_tables(self._starts[:-1][which], self._layouts[which])
        return Buffer(self._data, *tables, len(self._data))


def _row_steps(pyramid: Pyramid, shape: Sequence[int]) -> np.ndarray:
    top = _level(pyramid.sizes(shape)[-1])
    return np.array([1] + [pyramid.row_step(2 << j) for j in range(top)], np.intp)


def _level(size: BoxSize) -> int:
    return int(2 * size.half_width).bit_length() - 2 if size.radius else 0


@lru_cache(maxsize=8)
def _lay_out(pyramid: Pyramid, shape: Shape, grid: Shape) -> Layout:
    sizes, steps = pyramid.sizes(shape), _row_steps(pyramid, shape)
    *depth, height, width = grid
    border = max(int(abs(size.offsets[2]).max()) for size in sizes)
    pitch, first_rows = width + 2 * border, np.r_[0, np.cumsum(-(height // -steps))]
    slices, rows, cols = [], [], []
    for size in sizes:
        level = _level(size)
        z, y, _ = probed_cells(size, grid)
        slices.append(z * first_rows[-1] * pitch)
        rows.append((first_rows[level] + y // steps[level]) * pitch)
        cols.append(np.arange(width) + size.offsets[2, :, None] + border)
    n_bytes = math.prod(depth) * first_rows[-1] * pitch
    gaps = pyramid.gaps(len(steps) - 1)
    return Layout(n_bytes, steps, gaps, border, *map(np.vstack, (slices, rows, cols)))
