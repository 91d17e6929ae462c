"""An image read at another size."""

from dataclasses import replace

import numpy as np

from .._data import Region, Shape, Source
from ._box import EDGE_UNIT, mean_between
from ._resampling import box_edges, cell_centres
from ._tile import TileReader


def rescale(reader: TileReader, shape: Shape) -> TileReader:
    """Return a reader of the image's bytes, averaged or interpolated to ``shape``."""
    if shape == reader.shape:
        return reader
    axes = list(zip(reader.shape, shape, strict=True))
    edges = [box_edges(cell_centres(a, a / b), max(a / b, 1) / 2, a) for a, b in axes]
    n, may_have_gaps = reader.source.n_channels, reader.source.may_have_gaps

    def fetch(key: tuple[slice, ...]) -> np.ndarray:
        rows, cols = (each[at] for each, at in zip(edges, key, strict=True))
        start = rows[0, 0] // EDGE_UNIT, cols[0, 0] // EDGE_UNIT
        stop = -(rows[-1, 1] // -EDGE_UNIT), -(cols[-1, 1] // -EDGE_UNIT)
        pixels, missing = reader.read_bytes(Region(start, stop))
        out = np.empty((len(rows), len(cols), n), np.uint8)
        boxes = rows - start[0] * EDGE_UNIT, cols - start[1] * EDGE_UNIT
        mean_between(pixels[None], *boxes, out[None])
        if missing is None:
            return out
        gaps = np.empty((1, len(rows), len(cols), 1), np.uint8)
        mean_between(missing[None, ..., None] * np.uint8(255), *boxes, gaps)
        return np.where(gaps[0] == 255, np.float32(np.nan), out)  # if all of it is

    source = Source(shape, n, np.dtype("f4" if may_have_gaps else "u1"), fetch)
    ends: dict = {"low": np.zeros(n), "high": np.full(n, 255.0)}
    as_bytes = replace(reader.value_range, **ends, kind="table", curved=(), knots=None)
    return TileReader(source, as_bytes, reader.n_jobs)
