"""A label map, lazy or not, as the rows of pixels that a file stores."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np

from .._data import Region, Source
from .._data._ids import as_ids, is_labelled
from .._data._label_maps import as_map, map_axes
from .._data._source import is_stored
from .._utils._graphs import persist_shared

STRIP = 1024  # rows; a multiple of every format's tiles
SLAB = 16  # slices


class Strips:
    """Yields the top and the pixels of strips or slabs, ``no_data`` where unlabelled.

    That is -1 if the file ``is_signed``, and otherwise the dtype's highest value.
    """

    def __init__(self, labels: Any, void: int, is_signed: bool) -> None:
        is_lazy = is_stored(labels)
        labels = labels if is_lazy else as_map(labels, "labels")
        is_map = labels.ndim == map_axes(labels.shape) and labels.size > 0
        if not is_map or labels.dtype.kind not in "bui":
            raise ValueError(
                "Expected a label map with pixels, of integer ids, got shape "
                f"{labels.shape} and dtype {labels.dtype}."
            )
        self._labels, self._void, self.shape = labels, void, tuple(labels.shape)
        if is_lazy:  # to look at its ids would be to compute it twice
            is_plain = labels.dtype.kind != "i" and not Source.of(labels).is_masked
            has_void = void >= 0 or not is_plain
            highest = 1 if labels.dtype == bool else np.iinfo(labels.dtype).max
            if highest == void:
                highest -= 1
        else:
            is_class = is_labelled(labels, void)
            has_void = not is_class.all()
            highest = int(labels.max(initial=0))
            if highest == void:  # a masked maximum takes far longer
                highest = int(labels.max(where=is_class, initial=0))
        highest = min(highest, 2**63 - 1)
        self.dtype = np.min_scalar_type(~highest if is_signed else highest + has_void)
        self.no_data: int | None = None
        if has_void:
            self.no_data = -1 if is_signed else int(np.iinfo(self.dtype).max)

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        top, rest = 0, np.empty((0, *self.shape[1:]), self.dtype)
        size = STRIP if len(self.shape) == 2 else 1
        for region, pixels in self.blocks(1):
            rest = np.concatenate([rest, pixels]) if len(rest) else pixels
            n = len(rest) if region.stop == self.shape else len(rest) // size * size
            if n:
                yield top, rest[:n]
            top, rest = top + n, rest[n:].copy()

    def blocks(self, n_cut: int) -> Iterator[tuple[Region, np.ndarray]]:
        """Cut the first axes, along a Dask array's chunks: none is computed twice."""
        spans = [[(0, size)] for size in self.shape]
        chunks: Any = getattr(self._labels, "chunks", None) or (0, 0)
        sides = (SLAB, STRIP) if len(self.shape) == 3 else (STRIP,)
        for axis, size in enumerate(self.shape[:n_cut]):
            edges = [*range(0, size, sides[axis]), size]
            if isinstance(chunks[axis], tuple):
                edges = np.unique(np.cumsum([0, *chunks[axis]])).tolist()
            spans[axis] = list(pairwise(edges))
        source = Source.of(persist_shared(self._labels), len(self.shape))
        for region in map(Region.spanning, product(*spans)):
            ids = as_ids(source.read(region)[..., 0], "labels")
            pixels = ids.astype(self.dtype, order="C")
            if self.no_data is not None:
                pixels[~is_labelled(ids, self._void)] = self.no_data
            yield region, pixels
