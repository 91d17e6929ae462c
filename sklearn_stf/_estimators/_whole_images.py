"""What the estimators share whose sample is a whole image, seen on an `ImageGrid`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from .._data import Images, ValueRange
from .._features import UNSHIFTED, ImageGrid, fill_gaps
from .._trees import FEATURE_TYPES, Samples
from .._utils import batches, checkpoint, share_out, thread_map

CHUNK_BYTES = 2**20  # of small images taken together: shares overhead, fits in cache
MIN_CHUNK = 16  # images whose planes are handed on together


def scan_planes(
    function: Callable[[np.ndarray, slice], None],
    grid: ImageGrid,
    images: Images,
    value_range: ValueRange,
    n_jobs: int | None,
    max_chunk: int,
) -> None:
    """Call ``function(planes, which)`` on chunks of images, reading each once."""
    stack = None if images.stack is None else value_range.read_stack(images)
    step = 1 if stack is None else max(CHUNK_BYTES // stack[0].size, 1)

    def measure(start: int, stop: int) -> np.ndarray:
        checkpoint()
        if stack is None:
            raw = value_range.open(images, start).read()[None]
        else:
            raw = stack[start : min(start + step, stop)]
        pixels, missing = value_range.to_bytes(raw)
        if missing is not None:  # filled with the image's mean, which favours no box
            for image, gaps in zip(pixels, missing, strict=True):
                known = [value_range.fill_level] if gaps.all() else image[~gaps]
                fill_gaps(image, gaps, 0, np.mean(known, axis=0).round())
        return grid.planes(pixels, images.full_shape(start), n_jobs)

    def visit(which: slice) -> None:
        parts = [measure(i, which.stop) for i in range(which.start, which.stop, step)]
        function(np.concatenate(parts, axis=1), which)

    share = share_out(len(images), n_jobs)[0].stop
    size = min(max(step, MIN_CHUNK), max_chunk, share)
    thread_map(visit, batches(len(images), size), n_jobs, "Reading images")


def grid_samples(
    grid: ImageGrid,
    planes: np.ndarray,
    images: np.ndarray | None = None,
    shifts: np.ndarray = UNSHIFTED,
    corner: Sequence[int] = (0, 0),
) -> Samples:
    """Return a sample for each shift of each of ``images``, image by image."""
    images = np.arange(planes.shape[1]) if images is None else images
    rows = np.arange(len(images) * len(shifts), dtype=np.int32)
    buffer = grid.address(planes, images, shifts, corner)
    return Samples([buffer], rows, rows % len(shifts))


def describe_nodes(grid: ImageGrid, nodes: np.ndarray) -> pd.DataFrame:
    """Tabulate the feature type and the two boxes of each node."""
    table = {"feature_type": np.take(FEATURE_TYPES, nodes["feature_type"])}
    for name in "ab":
        probes = nodes[name]
        table[f"channel_{name}"] = probes["channel"].astype(int)
        for axis, slot, n in ("x", "col", grid.width), ("y", "row", grid.height):
            cells = grid.cells(probes[f"{slot}_slot"] % grid.side, n)
            table[f"{axis}_{name}"] = (cells + 0.5) / n
        shares = np.take(grid.boxes.shares, probes["row_slot"] // grid.side)
        table[f"radius_{name}"] = shares * grid.boxes.radius
    return pd.DataFrame(table)


def check_nodes(grid: ImageGrid, nodes: np.ndarray, n_channels: int) -> None:
    """Raise `ValueError` if a node probes outside the planes."""
    blank = np.zeros(grid.planes_shape(1, n_channels), np.uint8)
    grid_samples(grid, blank).features(nodes)
