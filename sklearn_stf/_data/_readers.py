"""What a decoded file means as a picture."""

import os

import numpy as np

from ._decoders import Raster, decode


def read_image(path: str | os.PathLike) -> np.ndarray:
    """Read a JPEG, PNG, TIFF, BMP, GIF or WebP file, upright and at its full depth.

    EXIF rotation is applied, palette and CMYK files become RGB, and alpha is dropped.
    A TIFF may have any number of bands; a stack of pages is refused. The no-data value
    of a floating-point GeoTIFF becomes NaN.

    Parameters
    ----------
    path : str or path-like
        A file of at most 2**30 pixels.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, n_channels)
        In the file's own dtype, or uint8 below 8 bits. It may be read-only.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from sklearn_stf.io import read_image
    >>> read_image(files("sklearn.datasets.images") / "china.jpg").shape
    (427, 640, 3)
    """
    return as_picture(decode(path))


def as_picture(raster: Raster) -> np.ndarray:
    if raster.colormap is not None:
        return raster.colormap.take(raster.pixels, axis=0)
    if raster.pixels.dtype == bool:
        return raster.pixels * np.uint8(255)
    if raster.is_negative and raster.pixels.dtype.kind == "u":
        return ~raster.pixels
    if raster.pixels.dtype.kind == "f" and not np.isnan(raster.no_data):
        return np.where(raster.pixels == raster.no_data, np.nan, raster.pixels)
    return raster.pixels
