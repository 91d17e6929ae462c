"""The boxes of several images in one array of bytes, and the tables that address it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._trees import Samples
from ._boxes import pool
from ._pyramid import Pyramid

Shape = tuple[int, int]


class PlaneStack:
    """Room for each level of a `Pyramid` over images, to `fill` a few planes at a time.

    ``grids`` are in cells. ``shapes`` are the sizes in pixels of the whole images, of
    which the grids may cover a part.
    """

    def __init__(
        self,
        pyramid: Pyramid,
        grids: Sequence[Shape],
        shapes: Sequence[Shape],
        n_planes: int,
    ) -> None:
        self.pyramid, self.grids, self.shapes = pyramid, grids, shapes
        self.n_planes = n_planes
        # Without boxes, repeating the edge makes one image's tables rigid, so faster.
        self._border = pyramid.levels(shapes[0])[0].reach - 1
        if pyramid.n_boxes or len(grids) > 1 or 8 * self._border > min(grids[0]):
            self._border = 0
        self._layouts = [
            _lay_out(pyramid, shape, grid, n_planes, self._border)
            for shape, grid in zip(shapes, grids, strict=True)
        ]
        self._starts = np.cumsum([0] + [ends[-1] for ends, _, _ in self._layouts])
        # The spare row lets Samples prove, from two maxima, that all reads are inside.
        spare = (max(width for _, width in grids) + 2 * self._border) * n_planes
        self._data = np.empty(self._starts[-1] + spare, np.uint8)

    def fill(
        self, i: int, cells: np.ndarray, first: int = 0, n_jobs: int | None = None
    ) -> None:
        """Make ``cells`` the planes of image ``i`` from number ``first`` on."""
        if border := self._border:
            cells = np.pad(cells, ((border, border), (border, border), (0, 0)), "edge")
        ends = self._starts[i] + self._layouts[i][0]
        levels = self.pyramid.levels(self.shapes[i])
        for level, start, end in zip(levels, ends, ends[1:], strict=False):
            height = -(len(cells) // -level.step)
            out = self._data[start:end].reshape(height, -1, self.n_planes)
            out = out[..., first : first + cells.shape[2]]
            if level is levels[0]:
                out[...] = cells
            else:
                pool(cells, level.step, 2 * level.half_width, out, n_jobs)

    def address(self, which: slice = slice(None)) -> Samples:
        """Return samples to call ``at`` on. Each image's cells follow on both axes."""
        parts = list(zip(self._starts[:-1][which], self._layouts[which], strict=True))
        row_table = np.hstack([start + rows for start, (_, rows, _) in parts])
        col_table = np.hstack([cols for _, (_, _, cols) in parts])
        nowhere = np.empty(0, np.int32)
        return Samples(
            self._data, row_table, col_table, self.n_planes, nowhere, nowhere
        )

    @property
    def origins(self) -> np.ndarray:
        """The row and the column at which each image starts, when all are addressed."""
        return (np.cumsum(self.grids, axis=0) - self.grids).astype(np.int32)


@lru_cache(maxsize=8)
def _lay_out(
    pyramid: Pyramid, shape: Shape, grid: Shape, n_planes: int, border: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bounds of one image's levels, and its two address tables."""
    ends, rows, cols = [0], [], []
    for _, step, offsets, _ in pyramid.levels(shape):
        y, x = (
            (np.arange(n) + offsets[:, None] + border).clip(0, n + 2 * border - 1)
            // step
            for n in grid
        )
        height, width = (-((n + 2 * border) // -step) for n in grid)
        rows.append(ends[-1] + y * width * n_planes)
        cols.append(x * n_planes)
        ends.append(ends[-1] + height * width * n_planes)
    return np.array(ends), np.vstack(rows), np.vstack(cols)
