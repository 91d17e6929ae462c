"""A label map, lazy or not, as the rows of pixels that a file stores."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from .._data import Region, Source
from .._data._ids import is_labelled
from .._data._label_maps import as_map
from .._data._source import is_stored

STRIP = 1024  # rows; a multiple of every format's tiles


class Strips:
    """Yields the top row and the pixels of strips, with ``no_data`` where unlabelled.

    That is -1 if the file ``is_signed``, and otherwise the dtype's highest value.
    """

    def __init__(self, labels: Any, void: int, is_signed: bool) -> None:
        is_lazy = is_stored(labels)
        labels = labels if is_lazy else as_map(labels, "labels")
        if labels.ndim != 2 or labels.size == 0 or labels.dtype.kind not in "bui":
            raise ValueError(
                "Expected a label map with pixels, of integer ids, got shape "
                f"{labels.shape} and dtype {labels.dtype}."
            )
        self._labels, self._void, self.shape = labels, void, tuple(labels.shape)
        if is_lazy:  # to look at its ids would be to compute it twice
            is_plain = labels.dtype.kind != "i" and not Source.of(labels).is_masked
            has_void = void >= 0 or not is_plain
            highest = 1 if labels.dtype == bool else np.iinfo(labels.dtype).max
            highest -= highest == void
        else:
            is_class = is_labelled(labels, void)
            has_void = not is_class.all()
            highest = int(labels.max(where=is_class, initial=0))
        highest = min(highest, 2**63 - 1)
        self.dtype = np.min_scalar_type(~highest if is_signed else highest + has_void)
        self.no_data: int | None = None
        if has_void:
            self.no_data = -1 if is_signed else int(np.iinfo(self.dtype).max)

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        top, rest = 0, np.empty((0, self.shape[1]), self.dtype)
        for start, stop in self._rows_of_chunks():
            rest = np.concatenate([rest, self._encode(start, stop)])
            n = len(rest) if stop == self.shape[0] else len(rest) // STRIP * STRIP
            if n:
                yield top, rest[:n]
            top, rest = top + n, rest[n:].copy()

    def _rows_of_chunks(self) -> Iterator[tuple[int, int]]:
        """Follow a Dask array's chunks, so that none is computed twice."""
        height, chunks = self.shape[0], getattr(self._labels, "chunks", None) or [0]
        edges = [*range(0, height, STRIP), height]
        if isinstance(chunks[0], tuple):
            edges = np.unique(np.cumsum([0, *chunks[0]])).tolist()
        return pairwise(edges)

    def _encode(self, start: int, stop: int) -> np.ndarray:
        rows = Region((start, 0), (stop, self.shape[1]))
        ids = as_map(Source.of(self._labels).read(rows), "labels")
        pixels = ids.astype(self.dtype, order="C")
        if self.no_data is not None:
            pixels[~is_labelled(ids, self._void)] = self.no_data
        return pixels
