"""What the estimators share whose sample is a whole image, seen on an `ImageGrid`."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap

import numpy as np
import pandas as pd

from .._data import Images, Shape, ValueRange
from .._features import UNSHIFTED, ImageGrid, fill_gaps
from .._trees import FEATURE_TYPES, Lanes, Samples
from .._utils import batches, checkpoint, share_out, thread_map

CHUNK_BYTES = 2**20  # of small images taken together: shares overhead, fits in cache
RUN_BYTES = 2**22  # of listed images taken together: threads seldom wait for the GIL
MIN_CHUNK = 32  # images whose planes are handed on together

Run = np.ndarray | list[np.ndarray]  # of uint8 images of one shape


def scan_planes(
    function: Callable[[np.ndarray, slice], None],
    grid: ImageGrid,
    images: Images,
    value_range: ValueRange,
    n_jobs: int | None,
    max_chunk: int,
) -> None:
    """Call ``function(planes, which)`` on chunks of images, reading each once."""

    def measure(run: Run, shape: Shape) -> np.ndarray:
        return grid.planes(as_stack(run), shape, n_jobs).swapaxes(0, 1)

    def visit(planes: np.ndarray, which: slice) -> None:
        function(np.ascontiguousarray(planes.swapaxes(0, 1)), which)

    scan_images(measure, visit, images, value_range, n_jobs, max_chunk)


def scan_images(
    measure: Callable[[Run, Shape], np.ndarray],
    function: Callable[[np.ndarray, slice], None],
    images: Images,
    value_range: ValueRange,
    n_jobs: int | None,
    max_chunk: int,
) -> None:
    """Call ``function(rows, which)`` on chunks of images, reading each once.

    ``measure(run, shape)`` makes a row of each of some images of one full ``shape``.
    """
    stack = None if images.stack is None else value_range.read_stack(images)
    step = 1 if stack is None else max(CHUNK_BYTES // stack[0].size, 1)

    def read_runs(which: slice) -> Iterator[tuple[Run, Shape]]:
        if stack is None:
            yield from _read_runs(images, value_range, which)
            return
        for start in range(which.start, which.stop, step):
            checkpoint()
            raw = stack[start : min(start + step, which.stop)]
            yield _to_bytes(raw, value_range), images.full_shape(start)

    def visit(which: slice) -> None:
        function(np.concatenate([*starmap(measure, read_runs(which))]), which)

    share = share_out(len(images), n_jobs)[0].stop
    size = min(max(step, MIN_CHUNK), max_chunk, share)
    thread_map(visit, batches(len(images), size), n_jobs, "Reading images")


def _read_runs(
    images: Images, value_range: ValueRange, which: slice
) -> Iterator[tuple[Run, Shape]]:
    """Gather the neighbours in a list that have one shape, as if they were stacked."""
    run: list[np.ndarray] = []
    room = 0 if images.is_lazy else RUN_BYTES  # a reader may reuse its buffer
    for i in range(which.start, which.stop):
        checkpoint()
        pixels = _to_bytes(value_range.open(images, i).read(), value_range)
        if run and images.full_shape(i) != images.full_shape(i - 1):
            yield run, images.full_shape(i - 1)
            run = []
        run.append(pixels)
        if len(run) * pixels.size >= room or i + 1 == which.stop:
            yield run, images.full_shape(i)
            run = []


def _to_bytes(raw: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Convert an image or a stack. A gap gets its image's mean: it favours no box."""
    pixels, missing = value_range.to_bytes(raw)
    if missing is not None:
        for i in np.ndindex(missing.shape[:-2]):
            image, gaps = pixels[i], missing[i]
            known = [value_range.fill_level] if gaps.all() else image[~gaps]
            fill_gaps(image, gaps, 0, np.mean(known, axis=0).round())
    return pixels


def as_stack(run: Run) -> np.ndarray:
    return run[0][None] if len(run) == 1 else np.asarray(run)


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


def grid_lanes(grid: ImageGrid, planes: np.ndarray, shifts: np.ndarray) -> Lanes:
    """Return the same samples as `grid_samples`, of up to `N_LANES` images."""
    first = grid.address(planes[:, :1], np.arange(1), shifts, (0, 0))
    images = planes.swapaxes(0, 1).reshape(planes.shape[1], -1)
    return Lanes(images, first.row_table, first.col_table, first.n_planes)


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
