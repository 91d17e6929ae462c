"""Box means on regular grids of cells."""

import math
from functools import lru_cache

import numpy as np

from .._parallel import share_out, thread_map
from ._box import EDGE_UNIT, mean_between

THREADED = 2**20  # values, from which threads save more than they cost to start


def box_edges(centres: np.ndarray, half_width: float, size: int) -> np.ndarray:
    """Return the edges of boxes along one axis, cut off at its ends.

    Pixel ``i`` spans ``i`` to ``i + 1``. A box wholly outside takes the last pixel.
    """
    half = max(1, round(min(half_width, 2**31) * EDGE_UNIT))
    edges = np.rint(centres * EDGE_UNIT).astype(np.int64)[:, None] + (-half, half)
    np.maximum(edges, (0, 1), out=edges)
    return np.minimum(edges, (size * EDGE_UNIT - 1, size * EDGE_UNIT), out=edges)


def box_mean(
    images: np.ndarray,
    steps: tuple[float, float],
    half_widths: tuple[float, float],
    out: np.ndarray | None = None,
    n_jobs: int | None = 1,
) -> np.ndarray:
    """Average uint8 images (..., H, W, C) over a box on each cell of ``steps``."""
    *batch, height, width, n_channels = images.shape
    rows, cols = map(_cell_edges, (height, width), steps, half_widths)
    shape = (len(rows), len(cols), n_channels)
    if out is None:
        out = np.empty((*batch, *shape), np.uint8)
    source = np.ascontiguousarray(images).reshape(-1, height, width, n_channels)
    target = out.reshape(-1, *shape)
    thread_map(
        lambda band: mean_between(source, rows[band], cols, target[:, band]),
        share_out(len(rows), n_jobs if images.size > THREADED else 1),
        n_jobs,
    )
    return out


@lru_cache(maxsize=256)
def _cell_edges(size: int, step: float, half_width: float) -> np.ndarray:
    return box_edges(cell_centres(size, step), half_width, size)


def count_cells(size: int, step: float) -> int:
    return math.ceil(size / step - 1e-9)


def cell_centres(size: int, step: float) -> np.ndarray:
    """Return the centres of the cells, ``step`` long, that cover ``size`` pixels."""
    return (np.arange(count_cells(size, step)) + 0.5) * step


def pool(
    image: np.ndarray,
    step: float,
    width: float,
    out: np.ndarray | None = None,
    n_jobs: int | None = 1,
) -> np.ndarray:
    """Average an image over boxes ``width`` wide, one for each cell of ``step``."""
    if step == width == 1 and out is None:
        return image
    return box_mean(image, (step, step), (width / 2, width / 2), out, n_jobs)
