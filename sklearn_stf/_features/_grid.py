"""Whole images as samples: box means on one small grid, and their addresses."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from .._data import Images, Shape
from .._utils import Record
from ._neighborhood import radius_in_pixels
from ._resampling import box_mean, cell_edges
from ._stack import Buffer

MAX_CELLS = 1024  # of a grid, so that thousands of images take little memory
RADIUS_SHARES = (1, 1 / 2)  # two sizes, since each costs a pass over the image
UNSHIFTED = np.zeros((1, 2))  # a shift is (down, right), in shares of the frame


class GridBoxes(Record):
    """The boxes on each cell, as ``shares`` of the largest one's ``radius``."""

    radius: int | float
    shares: tuple[float, ...]
    # The rows and columns of a box that are enough for its mean. Rows cost more.
    n_rows: int = 4
    n_cols: int = 8
    min_side: int = 64  # that thinning leaves of an image: twice that of a square grid

    @classmethod
    def plan(cls, radius: float) -> Self:
        return cls(np.asarray(radius).item(), RADIUS_SHARES if radius else (1,))

    def _is_valid(self) -> bool:
        shares = self.shares
        return 0 <= self.radius <= 2**30 and 0 < min(shares) <= max(shares) <= 1

    def half_widths(self, shape: Shape) -> list[float]:
        radius = radius_in_pixels(self.radius, shape)
        return [share * radius + 0.5 for share in self.shares]

    def thinning(self, shape: Shape) -> list[int]:
        """Return the steps, down and across, at which an image need be read."""
        box = 2 * min(self.shares) * radius_in_pixels(self.radius, shape) + 1
        return [
            max(min(int(box // n), size // self.min_side), 1)
            for n, size in zip((self.n_rows, self.n_cols), shape, strict=True)
        ]


class ImageGrid(Record):
    """A grid stretched over each image, with boxes of a few sizes on every cell.

    Planes have the shape (n_sizes, n_images, height, width, n_channels). Along each
    axis, a probe's slot is ``size * side + position``: the shorter axis is stretched
    to ``side`` positions, because a splitter draws both slots from one range.
    """

    height: int
    width: int
    boxes: GridBoxes

    def _is_valid(self) -> bool:
        return min(self.height, self.width) > 0 and self.height * self.width <= 2**15

    @classmethod
    def learn(cls, images: Images, boxes: GridBoxes) -> Self:
        """Take the larger images' own pixels as cells, or fewer of the same aspect."""
        shape = np.max([images.full_shape(i) for i in images.survey()], axis=0)
        scale = min(1, np.sqrt(MAX_CELLS / shape.prod()))
        height, width = np.clip(shape * scale, 1, MAX_CELLS).astype(int).tolist()
        return cls(height, width, boxes)

    @property
    def side(self) -> int:
        return max(self.height, self.width)

    def slot_ranges(self, span: int) -> np.ndarray:
        """Return the (first, count) of each box size's first ``span`` slots."""
        firsts = np.arange(len(self.boxes.shares)) * self.side
        return np.array([(first, span) for first in firsts], np.uint16)

    def planes_shape(self, n_images: int, n_channels: int) -> Shape:
        return len(self.boxes.shares), n_images, self.height, self.width, n_channels

    def planes(
        self, stack: np.ndarray, shape: Shape, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Average over each box uint8 images (n, H, W, C), thinned from ``shape``."""
        n, height, width, n_channels = stack.shape
        if self.boxes.radius == 0 and (height, width) == (self.height, self.width):
            return stack[None].copy()  # a reader may reuse its buffer
        steps = height / self.height, width / self.width
        planes = np.empty(self.planes_shape(n, n_channels), np.uint8)
        for i, half in enumerate(self.boxes.half_widths(shape)):
            halves = half * (height / shape[0]), half * (width / shape[1])
            box_mean(stack, steps, halves, planes[i], n_jobs)
        return planes

    def slot_edges(self, shape: Shape) -> list[np.ndarray]:
        """Return the edges, down and across an image, of the boxes of `planes`.

        Both have the shape (n_sizes, side, 2).
        """
        halves, edges = self.boxes.half_widths(shape), []
        for size, n_cells in zip(shape, (self.height, self.width), strict=True):
            cells = self.cells(np.arange(self.side), n_cells)
            by_cell = [cell_edges(size, size / n_cells, half) for half in halves]
            edges.append(np.take(by_cell, cells, axis=1))
        return edges

    def address(
        self,
        planes: np.ndarray,
        images: np.ndarray,
        shifts: np.ndarray,
        corner: Sequence[int],
    ) -> Buffer:
        """Give a row to each shift of each of ``images``, and a column to each shift.

        Positions are counted from ``corner``. No plane is copied.
        """
        height, width, n_channels = planes.shape[2:]
        key = planes.shape, shifts.astype(float).tobytes(), tuple(corner)
        rows, col_table = _address_first(self, *key)
        starts = np.multiply(images, height * width * n_channels, dtype=np.intp)
        row_table = (rows[:, None] + starts[:, None]).reshape(len(rows), -1)
        return Buffer(planes.reshape(-1), row_table, col_table, n_channels)

    def cells(
        self, positions: np.ndarray, n_cells: int, shift: np.ndarray | float = 0
    ) -> np.ndarray:
        """Return the cells at ``positions`` along an axis, stopping at its ends."""
        cells = ((positions + 0.5) / self.side + shift) * n_cells
        return np.minimum(np.maximum(cells, 0), n_cells - 1).astype(np.intp)


@lru_cache(maxsize=32)
def _address_first(
    grid: ImageGrid, shape: Shape, shifts: bytes, corner: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return both tables, (n_slots, n_shifts), of the first image among some planes."""
    n_sizes, n_images, height, width, n_channels = shape
    down, across = np.frombuffer(shifts).reshape(-1, 2).T
    positions = np.arange(grid.side)[:, None]
    row_cells = grid.cells(positions + corner[0], height, down)
    col_cells = grid.cells(positions + corner[1], width, across)
    firsts = np.arange(n_sizes) * n_images * height
    rows = np.vstack([first + row_cells for first in firsts]) * (width * n_channels)
    return rows, np.tile(col_cells * n_channels, (n_sizes, 1))
