"""What a decoded file means as a picture."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ._formats import Raster, Spacing, decode, open_stored, open_tiff
from ._gaps import with_gaps


def read_image(path: str | os.PathLike) -> np.ndarray:
    """Read a JPEG, PNG, TIFF, BMP, GIF, WebP, .npy or .zarr file at full depth.

    EXIF rotation is applied, palette and CMYK files become RGB, and alpha is dropped.
    The lookup table of an ImageJ or OME file is not applied. A TIFF may have any number
    of bands, and its pages may be the slices of a volume. A time series is refused.

    Parameters
    ----------
    path : str or path-like
        A file of at most 2**30 pixels.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, n_channels)
        A volume has its slices as a further, first axis. In the file's own dtype, or
        stretched to uint8 below 8 bits. It may be read-only. The gaps that a TIFF
        declares, by a no-data value, a mask or alpha, are NaN among floats, and make a
        masked array of integers.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from sklearn_stf.io import read_image
    >>> read_image(files("sklearn.datasets.images") / "china.jpg").shape
    (427, 640, 3)
    """
    return read_bands(path, keep_alpha=False)[0]


def open_image(path: str | os.PathLike, n_axes: int | None = None) -> Any:
    """Return an array that is read by region, or None if the file is read whole."""
    is_array = Path(path).suffix in (".npy", ".zarr")
    return open_stored(path) if is_array else open_tiff(path, n_axes)


def read_bands(
    path: str | os.PathLike, keep_alpha: bool, n_axes: int | None = None
) -> tuple[np.ndarray, Spacing | None]:
    raster = decode(path, keep_alpha, n_axes)
    pixels = raster.pixels if raster.is_measured else as_displayed(raster)
    pixels = with_gaps(pixels, raster.gaps)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels, raster.spacing


def as_displayed(raster: Raster) -> np.ndarray:
    """Return the colours or greys that the stored values stand for."""
    pixels = raster.pixels
    if pixels.dtype.kind not in "bu":
        return pixels
    if raster.colormap is not None:
        return raster.colormap.take(pixels[..., 0], axis=0)
    bits = 1 if pixels.dtype == bool else raster.bits or 8 * pixels.itemsize
    if bits < 8:
        greys = np.linspace(0, 255, 2**bits).round().astype(np.uint8)
        pixels, bits = greys.take(pixels), 8
    return 2**bits - 1 - pixels if raster.is_negative else pixels
