"""Where around a cell its probes may lie, and the sizes of their boxes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .._data import Margin
from .._utils import Record
from ._aspect import SQUARE, Aspect, cell_sides, is_aspect

MAX_BOXES = 8  # sizes; the smallest of as many is 1/128 of the largest
MIN_HALF_WIDTH = 1.2  # cells; a smaller box tells little more than its central cell
MAX_PATCH_SLOTS = 33  # along an axis, which bounds the address tables
CENTRE_WEIGHT = 2  # draws of a box centred on the pixel, for one draw of any other


def radius_in_pixels(radius: float, shape: Sequence[int]) -> float:
    """Resolve a count of pixels, or a share of the shorter side of ``shape``."""
    return float(radius if isinstance(radius, Integral) else radius * min(shape[-2:]))


class BoxSize(NamedTuple):
    """One size of box. All lengths are in cells, but ``radius`` is in pixels."""

    radius: float
    half_width: float
    step: int  # large boxes change slowly, so they are kept on a coarser grid
    offsets: np.ndarray  # (3, n_slots): of z, y and x. The first slot is centred
    half_depth: float = 0.5

    @property
    def reach(self) -> Margin:
        """How far away a probe can see."""
        deep, *others = abs(self.offsets).max(axis=1).tolist()
        cells = int(max(others) + self.half_width + self.step / 2)
        return Margin(cells, deep + math.ceil(self.half_depth - 0.5))


class Neighborhood(Record):
    """The cells of a patch, and boxes of ``radius``, half of it, a quarter...

    A float radius is a share of each image, so boxes are resolved image by image.
    """

    is_planar: ClassVar[bool] = False

    stride: int
    patch_offsets: tuple[int, ...]  # in cells
    radius: int | float
    n_boxes: int
    box_slots: int = 9  # along an axis; more would be closer than a box can tell apart
    overhang: float = 1  # radii by which a box's centre may lie beyond the patch
    min_steps: float = 1.5  # in a box's half-width, so it is sampled three times across
    max_step: int = 64  # tiles start at a multiple of it
    aspect: Aspect = SQUARE
    depth_slots: int = 5  # across slices; each multiplies the slots
    max_slices: int | None = None  # either side of a box's centre; half as many away

    def _is_valid(self) -> bool:
        is_near = max(map(abs, self.patch_offsets)) <= 2**16
        is_small = 0 <= self.radius <= 2**30 and 0 <= self.n_boxes <= 32
        return is_near and is_small and is_aspect(self.aspect) and self.depth_limit >= 0

    @classmethod
    def plan(
        cls,
        stride: int,
        patch_size: int,
        radius: float,
        shape: Sequence[int],
        aspect: Aspect = SQUARE,
    ) -> Self:
        """Keep halving the box until it is about three cells wide in ``shape``."""
        ends = -(patch_size // 2), (patch_size - 1) // 2
        low, high = (round(end / stride) for end in ends)
        offsets = np.rint(np.linspace(low, high, min(high - low + 1, MAX_PATCH_SLOTS)))
        half_width = (radius_in_pixels(radius, shape) + 0.5) / stride
        halvings = max(int(math.log2(half_width / MIN_HALF_WIDTH)), 0)
        n_boxes = min(halvings + 1, MAX_BOXES) if radius else 0
        return cls(stride, tuple(map(int, offsets)), radius, n_boxes, aspect=aspect)

    def sizes(self, shape: Sequence[int]) -> tuple[BoxSize, ...]:
        """Return the single cell, then the boxes from the smallest up."""
        return _list_sizes(self, radius_in_pixels(self.radius, shape))

    @property
    def sides(self) -> np.ndarray:
        return cell_sides(self.aspect, self.stride)

    @property
    def depth_limit(self) -> float:
        return math.inf if self.max_slices is None else self.max_slices

    def size_of(self, radius: float) -> BoxSize:
        half_width = (radius + 0.5) / self.stride
        narrowest = half_width / max(self.aspect[-2:])
        offsets = self.offsets(self.overhang * radius / self.stride)
        deep = min(max(half_width / self.sides[0], 0.5), self.depth_limit + 0.5)
        return BoxSize(radius, half_width, self._grid_step(narrowest), offsets, deep)

    def _grid_step(self, half_width: float) -> int:
        """Return the largest power of two that samples such a box often enough."""
        doublings = max(int(math.log2(half_width / self.min_steps)), 0)
        return min(2**doublings, self.max_step)

    def offsets(self, slack: float) -> np.ndarray:
        """Return the slots of a box that may lie ``slack`` cells beyond the patch."""
        low, high = self.patch_offsets[0] - slack, self.patch_offsets[-1] + slack
        return self.slots(np.linspace(low, high, self.box_slots))

    def slots(self, distances: np.ndarray) -> np.ndarray:
        """Turn distances into offsets along each axis, after the centred slot.

        A row slot gives z and y, so in a volume all distances come at several depths.
        """
        limit = 0 if self.sides[0] == np.inf else np.floor(self.depth_limit / 2)
        deepest = min(abs(distances).max() / self.sides[0], limit)
        depths = np.linspace(-deepest, deepest, self.depth_slots if limit else 1)
        z, y = (each.ravel() for each in np.meshgrid(depths, distances, indexing="ij"))
        return np.rint(np.c_[[0, 0, 0], [z, *(y / self.sides[1:, None])]]).astype(int)

    def bytes_per_plane(self, shape: Sequence[int]) -> float:
        """Return the bytes that a cell of one plane takes, with its boxes."""
        return sum(1 / size.step**2 for size in self.sizes(shape))

    def describe_slots(self, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each slot's radius in pixels, and its offsets in slices and pixels."""
        radii, _, _, offsets, _ = zip(*self.sizes(shape), strict=True)
        strides = np.c_[[1, self.stride, self.stride]]
        return np.repeat(radii, self.slot_counts), np.hstack(offsets) * strides

    @property
    def slot_counts(self) -> np.ndarray:
        """The slots of each size, of which the first is centred."""
        return np.array([size.offsets.shape[1] for size in self.sizes((1,))])

    @property
    def slot_ranges(self) -> np.ndarray:
        """The (first, count) ranges of slots from which a `Splitter` draws."""
        counts = self.slot_counts
        first = np.cumsum(counts) - counts
        around = np.c_[first + 1, counts - 1]
        centred = np.c_[first, np.ones_like(first)]
        return np.vstack([around, *[centred] * CENTRE_WEIGHT]).astype(np.uint16)


@lru_cache(maxsize=64)
def _list_sizes(boxes: Neighborhood, largest: float) -> tuple[BoxSize, ...]:
    radii = [largest / 2**k for k in reversed(range(boxes.n_boxes))]
    cell = BoxSize(0, 0.5, 1, boxes.slots(np.array(boxes.patch_offsets)))
    return cell, *map(boxes.size_of, radii)
