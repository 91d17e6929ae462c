"""The box means of several images in one array of bytes, and their address tables."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._data import Shape, count_cells
from ._feature_set import FeatureMaps
from ._neighborhood import BoxSize, Neighborhood
from ._resampling import box_mean

SPARE = 192  # bytes after a plane: a row's last vector may read beyond it


class Buffer(NamedTuple):
    """Planes as the trees read them: see `Samples`."""

    data: np.ndarray
    row_table: np.ndarray
    col_table: np.ndarray
    n_planes: int


class PlaneStack:
    """Room for every box of some planes of ``crops``, to `fill` a few planes at a time.

    The planes lie on one grid of ``step`` pixels. They are interleaved, because a split
    tries several of them at one place, and so reads one cache line.
    """

    def __init__(
        self, boxes: Neighborhood, crops: list[FeatureMaps], step: int, n_planes: int
    ) -> None:
        self._boxes, self._n_planes = boxes, n_planes
        self._shapes = [crop.image_shape for crop in crops]
        self._cell = cell = step // boxes.stride
        grids = [crop.grid(boxes.stride) for crop in crops]
        self._layouts = [
            _lay_out(boxes, shape, grid, cell, n_planes)
            for shape, grid in zip(self._shapes, grids, strict=True)
        ]
        self._starts = np.cumsum([0] + [ends[-1] for ends, *_ in self._layouts])
        # The spare row lets Samples prove, from two maxima, that all reads are inside.
        spare = max(grid[-1] for grid in grids) * n_planes
        self._data = np.empty(self._starts[-1] + spare, np.uint8)

    def fill(
        self, i: int, planes: np.ndarray, first: int = 0, n_jobs: int | None = None
    ) -> None:
        """Make ``planes`` those of crop ``i`` from number ``first`` on."""
        ends = self._starts[i] + self._layouts[i][0]
        sizes = self._boxes.sizes(self._shapes[i])
        planes = planes.reshape(-1, *planes.shape[-3:])
        depth, height, _, n = planes.shape
        for size, start, end in zip(sizes, ends, ends[1:], strict=False):
            step = max(size.step // self._cell, 1)
            shape = depth, count_cells(height, step), -1, self._n_planes
            out = self._data[start:end].reshape(shape)[..., first:][..., :n]
            if size is sizes[0]:
                out[...] = planes
                continue
            half_widths = tuple(size.half_width / self._cell / self._boxes.sides[1:])
            box_mean(planes, (step, step), half_widths, out, n_jobs)
            if size.half_depth > 0.5:
                slices = out.reshape(depth, 1, -1)
                means = box_mean(slices, (1, 1), (size.half_depth, 0.5))
                out[...] = means.reshape(out.shape)

    def address(self, which: slice = slice(None)) -> Buffer:
        """Address the cells of some crops, which follow each other on both axes."""
        tables = join_tables(self._starts[:-1][which], self._layouts[which])
        return Buffer(self._data, *tables, self._n_planes)


@lru_cache(maxsize=8)
def _lay_out(
    boxes: Neighborhood, shape: Shape, grid: Shape, cell: int, n_planes: int
) -> tuple[np.ndarray, ...]:
    """Return the bounds of one crop's sizes of box, and each axis's addresses."""
    ends, slices, rows, cols = [0], [], [], []
    for size in boxes.sizes(shape):
        step = max(size.step // cell, 1) * cell
        z, y, x = probed_cells(size, grid)
        height, width = (count_cells(n, step) for n in grid[-2:])
        slices.append(ends[-1] + z * height * width * n_planes)
        rows.append(y // step * width * n_planes)
        cols.append(x // step * n_planes)
        ends.append(ends[-1] + z.shape[1] * height * width * n_planes)
    return np.array(ends), *map(np.vstack, (slices, rows, cols))


def probed_cells(size: BoxSize, grid: Shape) -> list[np.ndarray]:
    """Return, along each of three axes, the cell that each slot probes from each."""
    axes = zip((1, *grid)[-3:], size.offsets[..., None], strict=True)
    return [(np.arange(n) + offsets).clip(0, n - 1) for n, offsets in axes]


def join_tables(starts: np.ndarray, layouts: list) -> tuple[np.ndarray, np.ndarray]:
    """Join the addresses of slices, rows and columns with which layouts end.

    To the trees, a volume is its slices one below the other.
    """
    row_tables = [
        ((start + slices)[..., None] + rows[:, None]).reshape(len(rows), -1)
        for start, (*_, slices, rows, _) in zip(starts, layouts, strict=True)
    ]
    return np.hstack(row_tables), np.hstack([layout[-1] for layout in layouts])
