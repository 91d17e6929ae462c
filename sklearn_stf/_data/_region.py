"""Boxes within an image or a volume, and tiles that fit in ``working_memory``.

A volume is a stack of slices. Cells and grids lie within them, so a stride or an
alignment concerns the last two axes alone.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import add, le, sub
from typing import NamedTuple, Self

import numpy as np
from sklearn import get_config

from .._utils import count_threads

BAND_PIXELS = 2**19  # whose intermediate results stay in cache
MIN_BAND = 16  # alignments in height, beside which a band's halo is small
THREAD_PIXELS = 2**16  # that are worth starting a thread for
MIN_TILE = 16  # pixels across, below which a tile's fixed cost is all there is

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Margin:
    """How far something reaches within a slice, and across slices."""

    pixels: int
    slices: int = 0

    @classmethod
    def of(cls, margin: int | Margin) -> Margin:
        return margin if isinstance(margin, Margin) else cls(margin)

    def __add__(self, other: int | Margin) -> Margin:
        other = Margin.of(other)
        return Margin(self.pixels + other.pixels, self.slices + other.slices)

    def __mul__(self, n: float) -> Margin:
        return Margin(math.ceil(n * self.pixels), math.ceil(n * self.slices))

    def along(self, n_axes: int) -> Shape:
        return (self.slices,) * (n_axes - 2) + (self.pixels,) * 2


def in_slices(length: int, n_axes: int) -> Shape:
    """Return the sides of a square that is one slice thick."""
    return (1,) * (n_axes - 2) + (length,) * 2


class Region(NamedTuple):
    """The pixels from ``start`` up to ``stop``, along any number of axes."""

    start: Shape
    stop: Shape

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Self:
        return cls((0,) * len(shape), tuple(shape))

    @classmethod
    def spanning(cls, spans: Iterable[Sequence[int]]) -> Self:
        """Make a region of each axis's start and stop."""
        return cls(*zip(*spans, strict=True))

    @property
    def shape(self) -> Shape:
        return tuple(map(sub, self.stop, self.start, strict=True))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop, strict=True))

    def contains(self, other: Region) -> bool:
        return all(
            map(le, self.start + other.stop, other.start + self.stop, strict=True)
        )

    def grow(
        self, margin: int | Margin, shape: Sequence[int], align: int = 1
    ) -> Region:
        """Add a margin, out to multiples of ``align``, within an image of ``shape``."""
        margins = Margin.of(margin).along(len(shape))
        axes = list(zip(*self, margins, in_slices(align, len(shape)), strict=True))
        start = [max((at - by) // side * side, 0) for at, _, by, side in axes]
        stop = [-((at + by) // -side) * side for _, at, by, side in axes]
        return Region(tuple(start), tuple(map(min, stop, shape, strict=True)))

    def shift(self, offset: Sequence[int]) -> Region:
        return Region(
            *[tuple(map(add, corner, offset, strict=True)) for corner in self]
        )

    def within(self, outer: Region) -> Region:
        """Measure from the corner of ``outer``."""
        return self.shift([-at for at in outer.start])

    def cells(self, stride: int) -> Region:
        """Return the cells of ``stride`` pixels that the region touches."""
        *first, top, left = self.start
        *last, bottom, right = self.stop
        stop = *last, -(bottom // -stride), -(right // -stride)
        return Region((*first, top // stride, left // stride), stop)

    def shrink(self, margin: Margin, shape: Sequence[int]) -> Region:
        """Take a margin off each side that is not an edge of ``shape``."""
        axes = zip(*self, shape, margin.along(len(shape)), strict=True)
        return Region.spanning(
            (start + by if start > 0 else start, stop - by if stop < size else stop)
            for start, stop, size, by in axes
        )

    @property
    def face(self) -> Region:
        """What the region covers of each of its slices."""
        return Region(self.start[-2:], self.stop[-2:])

    def split(self, sides: Sequence[int]) -> list[Region]:
        """Cut into tiles, row by row."""
        if all(map(le, self.shape, sides, strict=True)):
            return [self]
        spans = [
            [(at, min(at + side, stop)) for at in range(start, stop, side)]
            for start, stop, side in zip(*self, sides, strict=True)
        ]
        return [Region.spanning(tile) for tile in product(*spans)]

    def bands(
        self, align: int = 1, n_jobs: int | None = 1, overlap: int = 0
    ) -> list[Region]:
        """Cut the first axis into bands that fit a cache, and threads share evenly.

        Those of a volume are slabs, far thicker than the slices that they ``overlap``.
        """
        height, *others = self.shape
        width, least = math.prod(others), align
        if len(others) == 2:  # slices need no alignment
            least, align = overlap, 1
        n_threads = count_threads(n_jobs, height * width / THREAD_PIXELS)
        rows = max(BAND_PIXELS // width, MIN_BAND * least, 1)
        n_bands = n_threads * math.ceil(height / (rows * n_threads))
        return self.split([align * math.ceil(height / (n_bands * align)), *others])


def plan_tiles(
    shape: Sequence[int], bytes_per_pixel: float, halo: Margin, align: int = 1
) -> list[Region]:
    """Cut an image into tiles that, with their halo, fit in ``working_memory``.

    Of those that do, it picks the cut that works the fewest pixels twice. No tile is
    narrower than twice its halo.
    """
    return Region.whole(shape).split(best_cut(shape, bytes_per_pixel, halo, align)[0])


def best_cut(
    shape: Sequence[int], bytes_per_pixel: float, halo: Margin, align: int = 1
) -> tuple[Sequence[int], float]:
    """Return the sides of those tiles, and how often the mean pixel is worked.

    That is infinite if even the smallest tiles exceed ``working_memory``.
    """
    budget = get_config()["working_memory"] * 2**20
    if math.prod(shape) * bytes_per_pixel <= budget:
        return shape, 1
    n_axes = len(shape)
    ways = map(
        _ways_to_cut, shape, halo.along(n_axes), in_slices(align, n_axes), strict=True
    )
    sides, *extents = zip(*ways, strict=True)
    largest, total = (reduce(np.multiply.outer, each) for each in extents)
    # If none fits, the first has the smallest tiles.
    work = np.where(largest * bytes_per_pixel <= budget, total, np.inf)
    best = np.unravel_index(work.argmin(), work.shape)
    chosen = [int(options[i]) for options, i in zip(sides, best, strict=True)]
    return chosen, float(work[best]) / math.prod(shape)


def _ways_to_cut(size: int, halo: int, align: int) -> tuple[np.ndarray, ...]:
    """List tile sides, rising; with the longest tile, and all tiles, with halos."""
    counts = np.geomspace(1, max(size / max(2 * halo, MIN_TILE), 1)).astype(int)
    sides = np.unique(align * np.ceil(size / counts / align))
    n_joins = np.ceil(size / sides) - 1
    return sides, sides + halo * np.minimum(n_joins, 2), size + 2 * halo * n_joins


def count_cells(size: int, step: float) -> int:
    return math.ceil(size / step - 1e-9)


def central_pixels(size: int, length: float, n_cells: int = 1) -> np.ndarray:
    """Return, along an axis with ``n_cells`` in each ``length``, each cell's middle."""
    halves = 2 * np.arange(count_cells(size, length / n_cells)) + 1
    return np.minimum(halves * length / (2 * n_cells), size - 1).astype(int)


def pick(values: np.ndarray, *positions: np.ndarray) -> np.ndarray:
    """Return the values at some rows and columns, and perhaps at some slices."""
    for axis, at in enumerate(positions, -len(positions)):
        values = values[(slice(None),) * (values.ndim + axis) + (at,)]
    return values


def enclose(mask: np.ndarray) -> Region | None:
    """Return the box around all that is true, if anything is."""
    axes = {*range(mask.ndim)}
    found = [np.flatnonzero(mask.any(axis=(*axes - {axis},))) for axis in sorted(axes)]
    if not len(found[0]):
        return None
    return Region.spanning((int(at[0]), int(at[-1]) + 1) for at in found)
