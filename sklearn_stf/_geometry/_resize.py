"""From a photo of any size to the model's size, and from its cells back again."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from .._planes._box import EDGE_UNIT
from .._planes._boxes import box_edges, box_mean, cell_centres

SHORTER_SIDE = 240
MAX_PIXELS = 4 * SHORTER_SIDE**2  # a longer panorama gets a shorter side below that
CELL = 6  # side, in pixels of the resized photo, of what the model classifies
GRAIN = 3  # and of what its maps resolve
ALL = slice(None)


def standardize(photo: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    """Resize bytes (H, W, C) to the model's scale, in a whole number of cells."""
    shape = np.array(photo.shape[:2])
    scale = min(SHORTER_SIDE / shape.min(), np.sqrt(MAX_PIXELS / shape.prod()))
    n_cells = np.rint(shape * scale / CELL).clip(1, MAX_PIXELS // CELL**2)
    steps = shape / (n_cells * CELL)
    return box_mean(photo, tuple(steps), tuple(np.maximum(steps, 1) / 2), n_jobs=n_jobs)


def stretch(
    maps: np.ndarray,
    shape: tuple[int, int],
    stride: int,
    rows: slice = ALL,
    cols: slice = ALL,
) -> np.ndarray:
    """Lay float32 maps over an image of ``shape``; read them in cells of ``stride``.

    This is `box_mean` for floats, so probabilities keep their sum and small values.
    """
    # Columns first: the pass that writes the large result then blends whole rows.
    for size, part in (shape[1], cols), (shape[0], rows):
        maps = maps.swapaxes(0, 1)
        weights = _weights(len(maps), size, stride, part.indices(-(size // -stride)))
        maps = (weights @ maps.reshape(len(maps), -1)).reshape(-1, *maps.shape[1:])
    return maps


@lru_cache(maxsize=16)
def _weights(n_cells: int, size: int, stride: int, part: tuple[int, ...]) -> csr_array:
    """Return the share of each of ``n_cells`` in some ``stride`` of ``size`` pixels."""
    scale = n_cells / size
    centres = cell_centres(size, stride)[slice(*part)] * scale
    start, stop = box_edges(centres, max(stride * scale, 1) / 2, n_cells).T / EDGE_UNIT
    cells = start.astype(int) + np.arange(int((stop - start).max()) + 2)[:, None]
    shares = (np.minimum(cells + 1, stop) - np.maximum(cells, start)) / (stop - start)
    used = shares > 0
    return csr_array(
        (shares[used], (used.nonzero()[1], cells[used])),
        shape=(len(centres), n_cells),
        dtype=np.float32,
    )
