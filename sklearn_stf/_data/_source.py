"""An image as something that is read by region."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ._region import Region, Shape


@dataclass(frozen=True)
class Source:
    """An array, a chunked store, or a map of which any part can be computed alone.

    ``shape`` leaves out the channels. ``fetch`` takes a slice for each of its axes, and
    returns an array with the channels last.
    """

    shape: Shape
    n_channels: int
    dtype: np.dtype
    fetch: Callable[[tuple[slice, ...]], np.ndarray]

    @classmethod
    def of(cls, array: Any, n_axes: int = 2) -> Self:
        """Wrap anything that can be sliced, with or without an axis of channels."""
        shape, n = array.shape[:n_axes], math.prod(array.shape[n_axes:])
        channels = (..., None) if array.ndim == n_axes else ...
        return cls(shape, n, array.dtype, lambda at: np.asarray(array[at])[channels])

    @property
    def spacing(self) -> tuple[float, ...]:
        """The size of a pixel along each axis. Every reader gives equal sides."""
        return (1.0,) * len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.n_channels * self.dtype.itemsize

    def read(self, region: Region | None = None) -> np.ndarray:
        """Return the pixels of a region, by default all. They may be a view."""
        return self.fetch((region or Region.whole(self.shape)).slices)

    def with_channels(self, n: int) -> Self:
        """Repeat the first channel ``n`` times, and drop the others."""

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            first = self.fetch(key)[..., :1]
            return np.broadcast_to(first, (*first.shape[:-1], n))

        return replace(self, n_channels=n, fetch=fetch)

    def sample(self, size: int) -> np.ndarray:
        """Return up to ``size`` finite pixels from all over, as float64 rows."""
        rows, *others = spread(self.shape, size)
        parts = []
        for band in Region.whole(self.shape).bands():
            own = slice(*rows.searchsorted([band.start[0], band.stop[0]]))
            index = rows[own] - band.start[0], *(at[own] for at in others)
            parts.append(self.read(band)[index])
        pixels = np.concatenate(parts, dtype=np.float64)
        finite = np.isfinite(pixels)
        return pixels if finite.all() else pixels[finite.all(axis=1)]

    def missing(self, region: Region | None = None) -> np.ndarray | None:
        """Return `missing_pixels`, reading nothing if the dtype cannot hold any."""
        return missing_pixels(self.read(region)) if self.dtype.kind == "f" else None


def as_pixels(image: Any) -> Any:
    return image.read() if isinstance(image, Source) else image


def is_chunked(array: Any) -> bool:
    """Tell a zarr, Dask or HDF5 array, of which a part costs less than the whole."""
    return getattr(array, "chunks", None) is not None


def missing_pixels(image: np.ndarray) -> np.ndarray | None:
    """Return the mask of pixels with a NaN or an infinity, or None if there is none."""
    if image.dtype.kind != "f" or (finite := np.isfinite(image)).all():
        return None
    return ~np.logical_and.reduce(np.moveaxis(finite, -1, 0).copy())  # in long loops


@lru_cache(maxsize=32)
def spread(shape: Shape, size: int) -> tuple[np.ndarray, ...]:
    """Index one pixel in each of ``size`` runs: a fixed stride could miss stripes."""
    n_pixels = math.prod(shape)
    size = min(size, n_pixels)
    edges = np.arange(size + 1) * n_pixels // size
    jitter = np.random.RandomState(0).random_sample(size) * np.diff(edges)
    return np.unravel_index(edges[:-1] + jitter.astype(np.intp), shape)
