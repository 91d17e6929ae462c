"""Correlating two frames while allowing for a pan, a tilt and some parallax."""

from functools import lru_cache

import numpy as np

from ..._utils import Record
from ._correlate import correlate_parts


class Aligner(Record):
    """Cuts images (height, width, n_channels) into parts, and shifts each alone."""

    height: int
    width: int
    step: int = 2  # cells between those that are kept, as neighbouring boxes overlap
    n_parts: int = 2  # down and across
    # How far a part may move, in shares of the frame.
    tilt: float = 0.08
    pan: float = 0.3
    upright: float = 0.5  # the share of each column's mean that is removed

    def _is_valid(self) -> bool:
        return (
            min(self.height, self.width) > 0
            and max(self.tilt, self.pan) <= 1
            and self.n_parts <= 2**3
        )

    def shrink(self, images: np.ndarray) -> np.ndarray:
        """Return thumbnails (n_images, n_parts**2, part_size)."""
        rows, cols = map(self._parts, (self.height, self.width))
        cells = self._center(images)[:, rows[:, None, None], cols[..., None]]
        return np.ascontiguousarray(cells).reshape(len(images), self.n_parts**2, -1)

    def correlate(self, image: np.ndarray, thumbnails: np.ndarray) -> np.ndarray:
        """Return two rows: each thumbnail's correlation, aligned and as it lies."""
        cells, starts = self._strips()
        n_channels = image.shape[-1]
        padded = np.zeros((self.height * self.width + 1, n_channels), np.int16)
        padded[:-1] = self._center(image).reshape(-1, n_channels)
        strips = padded.take(cells, axis=0).ravel()
        cosines = correlate_parts(strips, starts * n_channels, thumbnails)
        # Parts that each go their own way fit parallax, but also chance.
        apart, together = cosines.max(axis=2).mean(axis=1), cosines.mean(axis=1)
        unshifted = together[:, together.shape[1] // 2]
        return np.array([(apart + together.max(axis=1)) / 2, unshifted], float)

    @lru_cache(maxsize=32)  # noqa: B019, as an aligner holds only a few numbers
    def _strips(self) -> tuple[np.ndarray, np.ndarray]:
        """Order a query's cells so that any part, at any shift, is one run of them.

        Returns the cells, -1 being outside, and where each part starts at each shift.
        """
        tilt = round(self.tilt * self.height)
        pan = round(self.pan * self.width) // self.step
        bands, halves = map(self._parts, (self.height, self.width))
        # Axes: tilt, band, column, row.
        rows = np.arange(-tilt, tilt + 1)[:, None, None, None] + bands[:, None]
        cols = self.step * np.arange(-pan, halves.max() // self.step + pan + 1)[:, None]
        is_inside = (rows >= 0) & (rows < self.height) & (cols >= 0)
        cells = np.where(is_inside & (cols < self.width), rows * self.width + cols, -1)
        columns = np.arange(cells.size).reshape(cells.shape)[..., 0]
        firsts = halves[:, :1] // self.step + np.arange(2 * pan + 1)
        starts = columns[:, :, firsts].transpose(1, 2, 0, 3)
        return cells.ravel(), np.ascontiguousarray(starts).reshape(self.n_parts**2, -1)

    def _parts(self, size: int) -> np.ndarray:
        """Return each part's positions on an axis. To be equal, they may overlap."""
        kept = np.arange(0, size, self.step)
        n = -(-len(kept) // self.n_parts)
        firsts = np.linspace(0, len(kept) - n, self.n_parts).astype(int)
        return kept[firsts[:, None] + np.arange(n)]

    def _center(self, images: np.ndarray) -> np.ndarray:
        """Weaken what spans the frame, such as a horizon, which many places share."""
        centred = images - images.mean(axis=-2, keepdims=True)
        centred -= self.upright * centred.mean(axis=-3, keepdims=True)
        return np.rint(centred).clip(-127, 127).astype(np.int8)
