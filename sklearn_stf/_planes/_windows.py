"""Rectangles of an image, and the tiles that keep work within ``working_memory``."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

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

    No tile is narrower than its halo, or the same pixels would be worked many times.
    """
    height, width = shape[:2]
    budget = get_config()["working_memory"] * 2**20 / bytes_per_pixel
    if height * width <= budget:
        return [Window.whole(shape)]
    # A narrow image leaves room for longer tiles.
    side = max(math.sqrt(budget), budget / min(height, width))
    side = max(side - 2 * halo, halo, 16)
    sides = (math.ceil(size / math.ceil(size / side) / align) for size in shape[:2])
    return Window.whole(shape).split(*(align * n for n in sides))
