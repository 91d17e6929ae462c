"""An image as something that is read by region."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ._formats import Spacing, declared_spacing
from ._gaps import as_array, as_floats, is_chunked
from ._region import Region, Shape


@dataclass(frozen=True)
class Source:
    """An array, a chunked store, or a map of which any part can be computed alone.

    ``shape`` leaves out the channels. ``fetch`` takes a slice for each of its axes, and
    returns an array with the channels last, which is masked only if ``is_masked``. If
    only a region is ``known``, all that concerns the whole image has been checked. A
    volume has the ``spacing`` that its file declares.
    """

    shape: Shape
    n_channels: int
    dtype: np.dtype
    fetch: Callable[[tuple[slice, ...]], np.ndarray]
    is_masked: bool = False
    known: Region | None = None
    spacing: tuple[float, ...] | None = None

    @classmethod
    def of(cls, array: Any, n_axes: int = 2) -> Self:
        """Wrap anything that can be sliced, with or without an axis of channels."""
        shape, n = array.shape[:n_axes], math.prod(array.shape[n_axes:])
        channels = (..., None) if array.ndim == n_axes else ...
        if type(array) is np.ndarray:  # which has no mask, and declares nothing
            return cls(shape, n, array.dtype, array[channels].__getitem__)

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            part = as_array(array[key])[channels]
            return np.ma.filled(part, np.nan) if part.dtype.kind == "f" else part

        # Of a Dask array, it is the chunks that may be masked.
        chunk = getattr(array, "_meta", array)
        is_masked = array.dtype.kind != "f" and isinstance(chunk, np.ma.MaskedArray)
        source = cls(shape, n, array.dtype, fetch, is_masked)
        return source.with_spacing(declared_spacing(array))

    def with_spacing(self, spacing: Spacing | None) -> Self:
        """Take what a file declares, if this is a volume and that has three sides."""
        if spacing and len(spacing.sides) == len(self.shape) == 3:
            return replace(self, spacing=spacing.sides)
        return self

    def holding(self, pixels: np.ndarray) -> Source:
        """Return the same image, as an array that has been read."""
        source = Source.of(pixels, len(self.shape))
        return replace(source, spacing=self.spacing) if self.spacing else source

    def placed(self, start: Shape, shape: Shape) -> Self:
        """Take this as the part, from ``start`` on, of an image of ``shape``."""
        known = Region.whole(self.shape).shift(start)

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            wanted = Region.spanning((at.start, at.stop) for at in key)
            assert known.contains(wanted), "a model's reach is too short"
            return self.read(wanted.within(known))

        return replace(self, shape=shape, fetch=fetch, known=known)

    @property
    def may_have_gaps(self) -> bool:
        return self.is_masked or self.dtype.kind == "f"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.n_channels * self.dtype.itemsize

    def read(self, region: Region | None = None) -> np.ndarray:
        """Return the pixels of a region, by default all. They may be a view."""
        return self.fetch(region.slices if region else _whole(self.shape))

    def with_channels(self, channels: list[int]) -> Self:
        """Pick channels, or repeat them."""
        return replace(
            self,
            n_channels=len(channels),
            fetch=lambda at: self.fetch(at)[..., channels],
        )

    def sample(self, size: int) -> np.ndarray:
        """Return up to ``size`` finite pixels from all over, as float64 rows."""
        places, parts = _spread_flat(self.shape, size), []
        row = math.prod(self.shape[1:])
        for band in Region.whole(self.shape).bands():
            first, last = band.start[0] * row, band.stop[0] * row
            own = places[slice(*places.searchsorted([first, last]))] - first
            part = _take_pixels(self.read(band), own)
            parts.append(as_floats(part) if self.is_masked else part)
        pixels = np.concatenate(parts, dtype=np.float64)
        if not self.may_have_gaps or (finite := np.isfinite(pixels)).all():
            return pixels
        return pixels[finite.all(axis=1)]

    def missing(self, region: Region | None = None) -> np.ndarray | None:
        """Return `missing_pixels`, reading nothing if the dtype cannot hold any."""
        return missing_pixels(self.read(region)) if self.may_have_gaps else None


@lru_cache(maxsize=32)
def _whole(shape: Shape) -> tuple[slice, ...]:
    return Region.whole(shape).slices


def as_pixels(image: Any) -> Any:
    return image.read() if isinstance(image, Source) else image


def is_stored(array: Any) -> bool:
    """Tell an array that stands for a file or a computation, and may be of any size."""
    return is_chunked(array) or isinstance(array, np.memmap)


def missing_pixels(image: np.ndarray) -> np.ndarray | None:
    """Return where any channel is masked, NaN or infinite, or None if nowhere."""
    if np.ma.is_masked(image):
        return np.logical_or.reduce(np.ma.getmaskarray(image), axis=-1)
    if image.dtype.kind != "f" or (finite := np.isfinite(image)).all():
        return None
    return ~np.logical_and.reduce(np.moveaxis(finite, -1, 0).copy())  # in long loops


def _take_pixels(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    if image.flags.c_contiguous:  # several times as fast as by row and column
        return image.reshape(-1, image.shape[-1]).take(places, axis=0)
    return image[np.unravel_index(places, image.shape[:-1])]


@lru_cache(maxsize=32)
def spread(shape: Shape, size: int) -> tuple[np.ndarray, ...]:
    """Index one pixel in each of ``size`` runs: a fixed stride could miss stripes."""
    return np.unravel_index(_spread_flat(shape, size), shape)


@lru_cache(maxsize=32)
def _spread_flat(shape: Shape, size: int) -> np.ndarray:
    n_pixels = math.prod(shape)
    size = min(size, n_pixels)
    edges = np.arange(size + 1) * n_pixels // size
    jitter = np.random.RandomState(0).random_sample(size) * np.diff(edges)
    return edges[:-1] + jitter.astype(np.intp)
