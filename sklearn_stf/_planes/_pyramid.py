"""Box means of cell planes at several sizes, and where a pixel's probes may lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from .._parallel import thread_map
from .._params import radius_in_pixels
from .._trees import Samples
from ._boxes import pool

MAX_LEVELS = 8
MAX_PATCH_SLOTS = 33
BOX_SLOTS = 9
REACH = 1  # how far beyond the patch a box's centre may lie, in half-widths
CENTRE_WEIGHT = 2  # draws of a box centred on the pixel, for one draw of any other
HALF_WIDTH_IN_STEPS = 1.5  # at least; a box is then sampled three times across


class Level(NamedTuple):
    """One box size. All lengths are in cells."""

    half_width: float
    step: int  # large boxes change slowly, so they are kept on a coarser grid
    offsets: np.ndarray  # the first is 0
    reach: int  # how far away a probe can see


@dataclass(frozen=True)
class Pyramid:
    """The cells themselves, and boxes of ``radius``, half of it, a quarter..."""

    stride: int
    patch_size: int
    radius: int | float
    n_boxes: int

    def __post_init__(self) -> None:
        if (
            min(self.stride, self.patch_size) < 1
            or not 0 <= self.radius <= 2**30
            or not 0 <= self.n_boxes <= MAX_LEVELS
        ):
            raise ValueError(f"Invalid boxes: {self}.")

    @classmethod
    def plan(
        cls, stride: int, patch_size: int, radius: float, shape: Sequence[int]
    ) -> Self:
        """Keep halving the box until it is about three cells wide in ``shape``."""
        half_width = (radius_in_pixels(radius, shape) + 0.5) / stride
        n_boxes = min(max(int(math.log2(half_width / 1.2)) + 1, 1), MAX_LEVELS)
        return cls(stride, patch_size, radius, n_boxes if radius else 0)

    def radii(self, shape: Sequence[int]) -> tuple[float, ...]:
        """Return the boxes' radii in pixels, smallest first."""
        radius = radius_in_pixels(self.radius, shape)
        return tuple(radius / 2**k for k in reversed(range(self.n_boxes)))

    def levels(self, shape: Sequence[int]) -> tuple[Level, ...]:
        return _levels(self.stride, self.patch_size, self.radii(shape))

    def halo(self, shape: Sequence[int]) -> int:
        """Return how many cells away a probe can see."""
        return max(level.reach for level in self.levels(shape))

    def alignment(self, shape: Sequence[int]) -> int:
        """Return the cells that a tile must start at a multiple of."""
        return self.levels(shape)[-1].step

    def size(self, shape: Sequence[int]) -> float:
        """Return the bytes that one cell of one plane takes over all levels."""
        return sum(1 / level.step**2 for level in self.levels(shape))

    def describe_slots(self, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each slot's radius and offset, in pixels."""
        offsets = [level.offsets * self.stride for level in self.levels(shape)]
        radii = np.repeat([0, *self.radii(shape)], [len(each) for each in offsets])
        return radii, np.concatenate(offsets)

    @property
    def slot_ranges(self) -> np.ndarray:
        """The (first, count) ranges of slots from which a `Splitter` draws."""
        counts = np.array([len(level.offsets) for level in self.levels((1, 1))])
        first = np.cumsum(counts) - counts
        around = np.c_[first + 1, counts - 1]
        centred = np.c_[first, np.ones_like(first)]
        return np.vstack([around, *[centred] * CENTRE_WEIGHT]).astype(np.uint16)

    def build(
        self,
        planes: Sequence[Sequence[np.ndarray]],
        shapes: Sequence[Sequence[int]],
        n_jobs: int | None = None,
    ) -> tuple[Samples, np.ndarray]:
        """Stack the planes of several images, each given in parts to join.

        ``shapes`` are the sizes in pixels of the whole images. Returns samples to call
        ``at`` on, and the row and the column that each image starts at.
        """
        n_channels = sum(part.shape[2] for part in planes[0])
        grids = [parts[0].shape[:2] for parts in planes]
        # Without boxes, repeating the edge makes one image's tables rigid, so faster.
        border = self.levels(shapes[0])[0].reach - 1
        if self.n_boxes or len(planes) > 1 or 8 * border > min(grids[0]):
            border = 0
        if border:
            margins = (border, border), (border, border), (0, 0)
            planes = [[np.pad(part, margins, "edge") for part in planes[0]]]
        layouts = [
            _layout(
                self.stride,
                self.patch_size,
                self.radii(shape),
                grid,
                n_channels,
                border,
            )
            for shape, grid in zip(shapes, grids, strict=True)
        ]
        starts = np.cumsum([0] + [ends[-1] for ends, _, _ in layouts])
        # The spare row lets Samples prove, from two maxima, that all reads are inside.
        spare = max(parts[0].shape[1] for parts in planes) * n_channels
        data = np.empty(starts[-1] + spare, np.uint8)

        def fill(i: int) -> None:
            views = np.split(data[starts[i] : starts[i + 1]], layouts[i][0][:-1])
            cells = views[0].reshape(*planes[i][0].shape[:2], n_channels)
            np.concatenate(planes[i], axis=-1, out=cells)
            thread_map(
                lambda box: pool(cells, box[0].step, 2 * box[0].half_width, box[1]),
                zip(self.levels(shapes[i])[1:], views[1:], strict=True),
                n_jobs if cells.size > 2**21 else 1,
            )

        thread_map(fill, range(len(planes)), n_jobs)
        row_table = np.hstack(
            [rows + starts[i] for i, (_, rows, _) in enumerate(layouts)]
        )
        col_table = np.hstack([cols for _, _, cols in layouts])
        nowhere = np.empty(0, np.int32)
        samples = Samples(data, row_table, col_table, n_channels, nowhere, nowhere)
        return samples, np.cumsum(grids, axis=0) - grids


@lru_cache(maxsize=64)
def _levels(
    stride: int, patch_size: int, radii: tuple[float, ...]
) -> tuple[Level, ...]:
    low, high = (
        round(end / stride) for end in (-(patch_size // 2), (patch_size - 1) // 2)
    )

    def level(half_width: float, step: int, slack: float, n: int) -> Level:
        offsets = np.r_[0, np.rint(np.linspace(low - slack, high + slack, n))]
        reach = int(abs(offsets).max() + half_width + step / 2)
        return Level(half_width, step, offsets.astype(int), reach)

    levels = [level(0.5, 1, 0, min(high - low + 1, MAX_PATCH_SLOTS))]
    for radius in radii:
        half_width = (radius + 0.5) / stride
        step = 2 ** min(max(int(math.log2(half_width / HALF_WIDTH_IN_STEPS)), 0), 6)
        levels.append(level(half_width, step, REACH * radius / stride, BOX_SLOTS))
    return tuple(levels)


@lru_cache(maxsize=8)
def _layout(
    stride: int,
    patch_size: int,
    radii: tuple[float, ...],
    grid: tuple[int, int],
    n_channels: int,
    border: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each level of one image ends, and its two address tables."""
    ends, rows, cols = [0], [], []
    for _, step, offsets, _ in _levels(stride, patch_size, radii):
        y, x = (
            (np.arange(n) + offsets[:, None] + border).clip(0, n + 2 * border - 1)
            // step
            for n in grid
        )
        height, width = (-((n + 2 * border) // -step) for n in grid)
        rows.append(ends[-1] + y * width * n_channels)
        cols.append(x * n_channels)
        ends.append(ends[-1] + height * width * n_channels)
    return np.array(ends[1:]), np.vstack(rows), np.vstack(cols)
