"""Whole images as samples: box means on one small grid, and their addresses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._input import Images, ValueRange
from .._parallel import batches, checkpoint, share_out, thread_map
from .._params import radius_in_pixels
from .._trees import FEATURE_TYPES, Forest, Samples
from ._boxes import box_mean

MAX_CELLS = 1024
CHUNK_BYTES = 2**20  # of small images taken together: shares overhead, fits in cache
MIN_CHUNK = 16  # images whose planes are handed on together
RADIUS_SHARES = (1, 1 / 2)
BOX_SAMPLES = 4, 8  # rows and columns of a box that `thin` keeps; rows cost more
MIN_THINNED = 64  # rows and columns of an image

PLAIN_VIEW = np.zeros((1, 2))  # a view is a shift (down, right) in shares of the frame


@dataclass(frozen=True)
class Frame:
    """A grid stretched over each image, with boxes of a few sizes on every cell.

    Planes have the shape (n_sizes, n_images, height, width, n_channels). Along each
    axis, a probe's slot is ``size * side + position``: the shorter axis is stretched
    to ``side`` positions, because a splitter draws both slots from one range.
    """

    height: int
    width: int
    radius: int | float

    def __post_init__(self) -> None:
        if not (
            all(isinstance(n, int) and n > 0 for n in (self.height, self.width))
            and self.height * self.width <= MAX_CELLS
            and isinstance(self.radius, int | float)
            and 0 <= self.radius <= 2**30
        ):
            raise ValueError(f"Invalid grid: {self}.")

    @classmethod
    def learn(cls, images: Images, radius: float) -> Self:
        """Take the images' own pixels as cells, or fewer with the same aspect."""
        n_seen = 1 if images.is_lazy or images.stack is not None else len(images)
        shape = np.max([images.full_shape(i) for i in range(n_seen)], axis=0)
        scale = min(1, np.sqrt(MAX_CELLS / shape.prod()))
        height, width = np.clip(shape * scale, 1, MAX_CELLS).astype(int).tolist()
        return cls(height, width, np.asarray(radius).item())

    @property
    def side(self) -> int:
        return max(self.height, self.width)

    @property
    def shares(self) -> Sequence[float]:
        """The radius of each box size, as a share of the largest."""
        return RADIUS_SHARES if self.radius else (1,)

    def slot_ranges(self, span: int) -> np.ndarray:
        """Return the (first, count) of each box size's first ``span`` slots."""
        firsts = np.arange(len(self.shares)) * self.side
        return np.array([(first, span) for first in firsts], np.uint16)

    def planes_shape(self, n_images: int, n_channels: int) -> tuple[int, ...]:
        return len(self.shares), n_images, self.height, self.width, n_channels

    def planes(
        self, stack: np.ndarray, shape: Sequence[int], n_jobs: int | None = 1
    ) -> np.ndarray:
        """Average over each box uint8 images (n, H, W, C), thinned from ``shape``."""
        n, height, width, n_channels = stack.shape
        if self.radius == 0 and (height, width) == (self.height, self.width):
            return stack[None]
        steps = height / self.height, width / self.width
        radius = radius_in_pixels(self.radius, shape)
        planes = np.empty(self.planes_shape(n, n_channels), np.uint8)
        for share, out in zip(self.shares, planes, strict=True):
            half = share * radius + 0.5
            halves = half * (height / shape[0]), half * (width / shape[1])
            box_mean(stack, steps, halves, out, n_jobs)
        return planes

    def scan(
        self,
        function: Callable[[np.ndarray, slice], None],
        images: Images,
        value_range: ValueRange,
        n_jobs: int | None,
        max_chunk: int = 1024,
    ) -> None:
        """Call ``function(planes, which)`` on chunks of images, reading each once."""
        stack = None if images.stack is None else value_range.read_stack(images)

        def measure(raw: np.ndarray, i: int) -> np.ndarray:
            pixels = _fill_holes(*value_range.to_bytes(raw))
            return self.planes(pixels, images.full_shape(i), n_jobs)

        def visit(which: slice) -> None:
            parts = []
            for start in range(which.start, which.stop, step):
                checkpoint()
                if stack is None:
                    raw = value_range.read(images, start)[None]
                else:
                    raw = stack[start : min(start + step, which.stop)]
                parts.append(measure(raw, start))
            function(np.concatenate(parts, axis=1), which)

        step = 1 if stack is None else max(CHUNK_BYTES // stack[0].size, 1)
        share = share_out(len(images), n_jobs)[0].stop
        size = min(max(step, MIN_CHUNK), max_chunk, share)
        thread_map(visit, batches(len(images), size), n_jobs, "Reading images")

    def samples(
        self,
        planes: np.ndarray,
        images: np.ndarray | None = None,
        views: np.ndarray = PLAIN_VIEW,
        corner: Sequence[int] = (0, 0),
    ) -> Samples:
        """Address each view of each of ``images``, image by image, copying no plane.

        Positions are counted from ``corner``.
        """
        n_sizes, n_images, height, width, n_channels = planes.shape
        images = np.arange(n_images) if images is None else images
        positions = np.arange(self.side)[:, None]
        row_cells = self._cells(positions + corner[0], height, views[:, 0])
        col_cells = self._cells(positions + corner[1], width, views[:, 1])
        # Axes: box size, position, image, view.
        firsts = (np.arange(n_sizes)[:, None, None] * n_images + images) * height
        row_table = (firsts[..., None] + row_cells[:, None]) * (width * n_channels)
        rows = np.arange(len(images) * len(views), dtype=np.int32)
        return Samples(
            planes.reshape(-1),
            row_table.reshape(-1, len(rows)),
            np.tile(col_cells * n_channels, (n_sizes, 1)),
            n_channels,
            rows,
            rows % len(views),
        )

    @staticmethod
    def move(forest: Forest, corners: np.ndarray) -> Forest:
        """Count from the frame's corner the positions that were from each tree's."""
        nodes, shifts = forest.nodes.copy(), corners[forest.node_trees].astype("u2")
        for probes in nodes["a"], nodes["b"]:
            probes["row_slot"] += shifts[:, 0]
            probes["col_slot"] += shifts[:, 1]
        return Forest(nodes, forest.roots)

    def _cells(
        self, positions: np.ndarray, n_cells: int, shift: np.ndarray | float = 0
    ) -> np.ndarray:
        """Return the cells at ``positions`` along an axis, stopping at its ends."""
        cells = ((positions + 0.5) / self.side + shift) * n_cells
        return np.minimum(np.maximum(cells, 0), n_cells - 1).astype(np.intp)

    def describe(self, nodes: np.ndarray) -> pd.DataFrame:
        """Tabulate the feature type and the two boxes of each node."""
        table = {"feature_type": np.take(FEATURE_TYPES, nodes["feature_type"])}
        for name in "ab":
            probes = nodes[name]
            table[f"channel_{name}"] = probes["channel"].astype(int)
            for axis, slot, n in ("x", "col", self.width), ("y", "row", self.height):
                cells = self._cells(probes[f"{slot}_slot"] % self.side, n)
                table[f"{axis}_{name}"] = (cells + 0.5) / n
            shares = np.take(self.shares, probes["row_slot"] // self.side)
            table[f"radius_{name}"] = shares * self.radius
        return pd.DataFrame(table)

    def check_nodes(self, nodes: np.ndarray, n_channels: int) -> None:
        """Raise `ValueError` if a node probes outside the planes."""
        blank = np.zeros((1, 1, 1, n_channels), np.uint8)
        self.samples(self.planes(blank, (1, 1))).features(nodes)


def thin(images: Images, radius: float) -> Images:
    """Skip most pixels of large images, of which a sample gives the box means."""

    def steps(shape: Sequence[int]) -> list[int]:
        box = 2 * min(RADIUS_SHARES) * radius_in_pixels(radius, shape) + 1
        return [
            max(min(int(box // n), size // MIN_THINNED), 1)
            for n, size in zip(BOX_SAMPLES, shape, strict=True)
        ]

    return images.thin(steps)


def _fill_holes(stack: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    """Give NaN pixels their image's mean, which says nothing about any box."""
    if missing is not None:
        for image, holes in zip(stack, missing, strict=True):
            image[holes] = 128 if holes.all() else image[~holes].mean(axis=0).round()
    return stack
