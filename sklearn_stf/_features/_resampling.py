"""From one regular grid to another: by box means, or by the nearest pixel.

A box no wider than a pixel interpolates, so box means serve to enlarge as well.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from .._data import Region, Shape, count_cells
from .._utils import count_threads, share_out, thread_map
from ._blend import blend_rows
from ._box import EDGE_UNIT, mean_between

THREAD_VALUES = 2**19  # that are worth starting a thread for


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
    rows, cols = map(cell_edges, (height, width), steps, half_widths, strict=True)
    shape = (len(rows), len(cols), n_channels)
    if out is None:
        out = np.empty((*batch, *shape), np.uint8)
    flat = np.ascontiguousarray(images).reshape(-1, height, width, n_channels)
    into = out.reshape(-1, *shape)
    if (n_threads := count_threads(n_jobs, images.size / THREAD_VALUES)) == 1:
        mean_between(flat, rows, cols, into)
        return out
    runs = share_out(len(rows), n_threads)
    thread_map(lambda i: mean_between(flat, rows[i], cols, into[:, i]), runs, n_jobs)
    return out


@lru_cache(maxsize=256)
def cell_edges(size: int, step: float, half_width: float) -> np.ndarray:
    return box_edges(cell_centres(size, step), half_width, size)


def cell_centres(size: int, step: float) -> np.ndarray:
    """Return the centres of the cells, ``step`` long, that cover ``size`` pixels."""
    return (np.arange(count_cells(size, step)) + 0.5) * step


def pool(
    image: np.ndarray, step: float, width: float, n_jobs: int | None = 1
) -> np.ndarray:
    """Average an image over boxes ``width`` wide, one for each cell of ``step``."""
    if step == width == 1:
        return image
    return box_mean(image, (step, step), (width / 2, width / 2), n_jobs=n_jobs)


def pad_planes(planes: np.ndarray, margin: int) -> np.ndarray:
    """Repeat the borders of (n, H, W) planes, in a tenth of the time of `np.pad`."""
    n, height, width = planes.shape
    bottom, right = margin + height, margin + width
    padded = np.empty((n, bottom + margin, right + margin), np.uint8)
    inner = padded[:, margin:bottom]
    inner[..., margin:right] = planes
    inner[..., :margin], inner[..., right:] = planes[..., :1], planes[..., -1:]
    padded[:, :margin], padded[:, bottom:] = inner[:, :1], inner[:, -1:]
    return padded


def stretch(
    maps: np.ndarray,
    shape: Sequence[int],
    stride: int = 1,
    part: Sequence[slice] = (slice(None), slice(None)),
    shift: float = 0,
    within: tuple[Region, Shape] | None = None,
) -> np.ndarray:
    """Lay float32 maps over an image of ``shape``; read some cells of ``stride``.

    This is `box_mean` for floats, so probabilities keep their sum and small values.
    Cells are read ``shift`` pixels further on. The maps may be just a region ``within``
    maps of some shape. Those of a volume are stretched slice by slice.
    """
    if maps.ndim == 4:
        return np.array([stretch(each, shape, stride, part, shift) for each in maps])
    # Columns first: the pass that writes the large result then blends whole rows.
    for axis in 1, 0:
        maps, size = maps.swapaxes(0, 1), shape[axis]
        span = part[axis].indices(-(size // -stride))
        n_cells = within[1][axis] if within else len(maps)
        weights = _weights(n_cells, size, stride, span, shift)
        if within:
            weights = weights[:, within[0].slices[axis]]
        rows = np.ascontiguousarray(maps, np.float32).reshape(len(maps), -1)
        maps = blend_rows(weights, rows).reshape(-1, *maps.shape[1:])
    return maps


@lru_cache(maxsize=32)
def _weights(
    n_cells: int, size: int, stride: int, span: tuple[int, ...], shift: float
) -> csr_array:
    """Return the share of each of ``n_cells`` in some ``stride`` of ``size`` pixels."""
    scale = n_cells / size
    centres = (cell_centres(size, stride)[slice(*span)] + shift) * scale
    return _shares(centres, max(stride * scale, 1), n_cells)


def interpolate(maps: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Read float32 maps (..., h, w, C) at any rows and columns, as `box_edges` has."""
    for axis, centres in (-2, cols), (-3, rows):
        maps = np.ascontiguousarray(np.moveaxis(maps, axis, 0))
        lines = blend_rows(_shares(centres, 1, len(maps)), maps.reshape(len(maps), -1))
        maps = np.moveaxis(lines.reshape(-1, *maps.shape[1:]), 0, axis)
    return maps


def _shares(centres: np.ndarray, width: float, n_cells: int) -> csr_array:
    start, stop = box_edges(centres, width / 2, n_cells).T / EDGE_UNIT
    cells = start.astype(int) + np.arange(int((stop - start).max()) + 2)[:, None]
    shares = (np.minimum(cells + 1, stop) - np.maximum(cells, start)) / (stop - start)
    used = shares > 0
    entries = shares[used], (used.nonzero()[1], cells[used])
    return csr_array(entries, shape=(len(centres), n_cells), dtype=np.float32)
