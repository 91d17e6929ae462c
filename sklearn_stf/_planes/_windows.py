"""Rectangles of an image, and the tiles that keep work within ``working_memory``."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn import get_config

from .._parallel import count_threads

BAND_PIXELS = 2**19
MIN_BAND = 16  # alignments in height, beside which a band's halo is small
MIN_SHARED = 2**15  # pixels that are worth starting threads for


class Window(NamedTuple):
    """Rows ``top:bottom`` and columns ``left:right``."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Self:
        return cls(0, 0, shape[0], shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grow(self, margin: int, shape: Sequence[int], align: int = 1) -> "Window":
        """Add a margin, out to multiples of ``align``, within an image of ``shape``."""
        return Window(
            max((self.top - margin) // align * align, 0),
            max((self.left - margin) // align * align, 0),
            min(-((self.bottom + margin) // -align) * align, shape[0]),
            min(-((self.right + margin) // -align) * align, shape[1]),
        )

    def within(self, outer: "Window") -> "Window":
        """Measure from the corner of ``outer``."""
        top, left = outer.top, outer.left
        return Window(
            self.top - top, self.left - left, self.bottom - top, self.right - left
        )

    def cells(self, stride: int) -> "Window":
        """Return the cells of ``stride`` pixels that the window touches."""
        return Window(
            self.top // stride,
            self.left // stride,
            -(self.bottom // -stride),
            -(self.right // -stride),
        )

    def split(self, height: int, width: int) -> list["Window"]:
        """Cut into tiles, row by row."""
        return [
            Window(y, x, min(y + height, self.bottom), min(x + width, self.right))
            for y in range(self.top, self.bottom, height)
            for x in range(self.left, self.right, width)
        ]

    def bands(self, align: int, n_jobs: int | None) -> list["Window"]:
        """Cut into bands that fit a cache and that threads can share evenly."""
        height, width = self.shape
        n_threads = count_threads(n_jobs) if height * width >= MIN_SHARED else 1
        rows = max(BAND_PIXELS // width, MIN_BAND * align)
        n_bands = n_threads * math.ceil(height / (rows * n_threads))
        return self.split(align * math.ceil(height / (n_bands * align)), width)


def plan_tiles(
    shape: Sequence[int], bytes_per_pixel: float, halo: int, align: int = 1
) -> list[Window]:
    """Cut an image into tiles that, with their halo, fit in ``working_memory``.

    Of those that do, it picks the cut that works the fewest pixels twice. No tile is
    narrower than its halo.
    """
    height, width = shape[:2]
    budget = get_config()["working_memory"] * 2**20 / bytes_per_pixel
    if height * width <= budget:
        return [Window.whole(shape)]
    (heights, tall, rows), (widths, wide, cols) = (
        _ways_to_cut(size, halo, align) for size in (height, width)
    )
    work = np.where(np.outer(tall, wide) <= budget, np.outer(rows, cols), np.inf)
    i, j = (
        np.unravel_index(work.argmin(), work.shape) if work.min() < np.inf else (0, 0)
    )
    return Window.whole(shape).split(int(heights[i]), int(widths[j]))


def _ways_to_cut(size: int, halo: int, align: int) -> tuple[np.ndarray, ...]:
    """List tile sides, rising; with the longest tile, and all tiles, with halos."""
    counts = np.geomspace(1, max(size / max(halo, 16), 1), 64).astype(int)
    sides = np.unique(align * np.ceil(size / counts / align))
    n_joins = np.ceil(size / sides) - 1
    return sides, sides + halo * np.minimum(n_joins, 2), size + 2 * halo * n_joins
