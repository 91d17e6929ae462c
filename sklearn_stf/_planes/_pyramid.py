"""The sizes of boxes over cell planes, and where a pixel's probes may lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from .._params import radius_in_pixels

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
