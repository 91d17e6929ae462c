"""A window of an image as bytes and as colours, converted once for all who read it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import distance_transform_edt

from .._input import ValueRange
from .._parallel import thread_map
from ._boxes import THREADED
from ._color import rgb_to_lab
from ._windows import Window

# A missing pixel borrows the nearest value within this many pixels.
FILL_REACH = 48


class Picture(NamedTuple):
    """A ``window`` of an image of ``shape``. ``colors`` is CIELab, or the pixels."""

    pixels: np.ndarray
    colors: np.ndarray
    missing: np.ndarray | None
    window: Window
    shape: tuple[int, int]

    @classmethod
    def read(
        cls,
        image: np.ndarray,
        window: Window,
        value_range: ValueRange,
        n_jobs: int | None,
    ) -> Self:
        pixels, missing = read_window(image, window, value_range)
        colors = to_colors(pixels, value_range, n_jobs)
        return cls(pixels, colors, missing, window, image.shape[:2])

    def part(self, inner: Window) -> "Picture":
        """Cut out a window that is measured from this picture's corner."""
        pixels = np.ascontiguousarray(self.pixels[inner.slices])
        colors = np.ascontiguousarray(self.colors[inner.slices])
        missing = None if self.missing is None else self.missing[inner.slices].copy()
        top, left = self.window[:2]
        window = inner.within(Window(-top, -left, 0, 0))
        return Picture(pixels, colors, missing, window, self.shape)


def to_colors(
    pixels: np.ndarray, value_range: ValueRange, n_jobs: int | None
) -> np.ndarray:
    if not value_range.is_rgb:
        return pixels
    bands = [
        pixels[band.slices] for band in Window.whole(pixels.shape).bands(1, n_jobs)
    ]
    return np.vstack(
        thread_map(rgb_to_lab, bands, n_jobs if pixels.size > THREADED else 1)
    )


def read_window(
    image: np.ndarray, window: Window, value_range: ValueRange
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return a window's bytes, with NaN pixels filled in, and the mask of those."""
    pixels, missing = value_range.to_bytes(image[window.slices])
    if missing is None:
        return pixels, None
    wider = window.grow(FILL_REACH, image.shape)
    inner = window.within(wider).slices
    holes: np.ndarray | None = missing
    if wider != window:
        pixels, holes = value_range.to_bytes(image[wider.slices])
    assert holes is not None
    nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
    rows, cols = nearest[0][inner], nearest[1][inner]
    filled = pixels[rows, cols]
    y, x = np.ogrid[inner]
    filled[holes[rows, cols] | (np.hypot(rows - y, cols - x) > FILL_REACH)] = 128
    return filled, missing
