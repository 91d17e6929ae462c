"""Regions of an image as bytes and as colours, converted once for all who read them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from .._data import Region, Shape, Source, ValueRange
from .._utils import count_threads, thread_map
from ._lab import rgb_to_lab
from ._resampling import THREAD_VALUES


class Tile(NamedTuple):
    """A region of an image. ``colors`` is CIELab for a photo, or else the pixels."""

    pixels: np.ndarray
    colors: np.ndarray
    missing: np.ndarray | None
    region: Region
    image_shape: Shape

    def part(self, region: Region) -> Tile:
        if region == self.region:
            return self
        inner = region.within(self.region).slices
        pixels = np.ascontiguousarray(self.pixels[inner])
        colors = np.ascontiguousarray(self.colors[inner])
        missing = None if self.missing is None else self.missing[inner].copy()
        return Tile(pixels, colors, missing, region, self.image_shape)

    def slices(self) -> list[Tile]:
        """Return the tile of each slice of a volume, or that of an image alone."""
        if self.pixels.ndim == 3:
            return [self]
        gaps = [None] * len(self.pixels) if self.missing is None else self.missing
        place = self.region.face, self.image_shape[1:]
        return [
            Tile(*each, *place)
            for each in zip(self.pixels, self.colors, gaps, strict=True)
        ]


class TileReader:
    """An image, how its values become bytes, and the threads that may work on it."""

    def __init__(
        self, source: Source, value_range: ValueRange, n_jobs: int | None = None
    ) -> None:
        self.source, self.value_range, self.n_jobs = source, value_range, n_jobs
        self.shape = source.shape
        self._last: Tile | None = None

    def read(self, region: Region) -> Tile:
        """Return a tile, which is cut from the last one if that covers it."""
        if self._last is None or not self._last.region.contains(region):
            self._last = None  # before the next is made
            pixels, missing = self.read_bytes(region)
            colors = self.to_colors(pixels)
            self._last = Tile(pixels, colors, missing, region, self.shape)
        return self._last.part(region)

    def read_bytes(self, region: Region) -> tuple[np.ndarray, np.ndarray | None]:
        """Return a region's bytes, with NaN pixels filled in, and the mask of those."""
        to_bytes, reach = self.value_range.to_bytes, self.value_range.fill_reach
        pixels, missing = to_bytes(self.source.read(region))
        if missing is None:
            return pixels, None
        around: tuple[np.ndarray, np.ndarray | None] = pixels, missing
        if (wider := region.grow(reach, self.shape)) != region:
            around = to_bytes(self.source.read(wider))
        filled = fill_gaps(*around, reach, self.value_range.fill_level)
        return np.ascontiguousarray(filled[region.within(wider).slices]), missing

    def to_colors(self, pixels: np.ndarray) -> np.ndarray:
        if not self.value_range.is_rgb:
            return pixels
        n_jobs = count_threads(self.n_jobs, pixels.size / THREAD_VALUES)
        rows = pixels.reshape(-1, *pixels.shape[-2:])
        bands = Region.whole(rows.shape[:-1]).bands(1, n_jobs)
        parts = thread_map(lambda band: rgb_to_lab(rows[band.slices]), bands, n_jobs)
        return np.vstack(parts).reshape(pixels.shape)


def fill_gaps(
    pixels: np.ndarray, missing: np.ndarray | None, reach: float, other: Any
) -> np.ndarray:
    """Fill gaps in place: with the nearest value of their slice, or else ``other``."""
    if missing is None:
        return pixels
    if missing.ndim == 3:
        for own, gaps in zip(pixels, missing, strict=True):
            fill_gaps(own, gaps if gaps.any() else None, reach, other)
        return pixels
    gaps = np.flatnonzero(missing)
    # As records, which NumPy moves whole, and not channel by channel.
    whole = pixels.view(f"V{pixels.itemsize * pixels.shape[-1]}")
    whole.put(gaps, np.full(pixels.shape[-1], other, pixels.dtype).view(whole.dtype))
    if reach and len(gaps) < missing.size:
        nearest = distance_transform_edt(missing, None, False, return_indices=True)
        donors = nearest.reshape(missing.ndim, -1).take(gaps, axis=1)
        offsets = donors - np.unravel_index(gaps, missing.shape)
        is_near = np.square(offsets).sum(axis=0) <= reach**2
        donors = np.ravel_multi_index(tuple(donors), missing.shape)
        whole.put(gaps[is_near], whole.take(donors[is_near]))
    return pixels


def three_planes(bands: np.ndarray) -> np.ndarray:
    """Stand in for L, a and b: the mean band, and the first and the last."""
    mean = bands.sum(axis=-1, dtype=np.uint32) // bands.shape[-1]
    return np.dstack([mean.astype(np.uint8), bands[..., 0], bands[..., -1]])
