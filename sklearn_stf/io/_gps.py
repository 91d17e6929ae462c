"""Where a photo says that it was taken."""

import os
from contextlib import suppress
from typing import Any

import numpy as np


def read_gps(path: str | os.PathLike) -> tuple[float, float]:
    """Read the coordinates in a photo's EXIF tags.

    A photo that has none raises a ValueError.

    Parameters
    ----------
    path : str or path-like
        A JPEG, TIFF, PNG or WebP file.

    Returns
    -------
    latitude, longitude : float
        In degrees, negative to the south and to the west.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import ExifTags, Image
    >>> from sklearn_stf.io import read_gps
    >>> exif = Image.Exif()
    >>> exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51, 30, 0), 3: "W", 4: (0, 7, 30)}
    >>> with TemporaryDirectory() as folder:
    ...     Image.new("RGB", (4, 3)).save(f"{folder}/quay.jpg", exif=exif)
    ...     read_gps(f"{folder}/quay.jpg")
    (51.5, -0.125)
    """
    from PIL.ExifTags import GPS

    tags = _read_gps_tags(path)
    latitude = _degrees(tags.get(GPS.GPSLatitude), tags.get(GPS.GPSLatitudeRef), "NS")
    longitude = _degrees(
        tags.get(GPS.GPSLongitude), tags.get(GPS.GPSLongitudeRef), "EW"
    )
    is_void = tags.get(GPS.GPSStatus) == "V"  # the receiver had no fix
    if is_void or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise ValueError(
            f"Found no valid GPS position in '{path}'. The camera may have had no fix, "
            "or an editor may have removed the tags."
        )
    return latitude, longitude


def _read_gps_tags(path: str | os.PathLike) -> dict[int, Any]:
    # Image.open would refuse the largest photos, of which no pixel is needed here.
    from PIL.ExifTags import IFD
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile
    from PIL.TiffImagePlugin import TiffImageFile
    from PIL.WebPImagePlugin import WebPImageFile

    with open(path, "rb") as file:
        for kind in JpegImageFile, TiffImageFile, PngImageFile, WebPImageFile:
            file.seek(0)
            with suppress(SyntaxError, OSError):  # how Pillow declines a file
                return kind(file).getexif().get_ifd(IFD.GPSInfo)
    raise ValueError(f"Cannot read '{path}': it is not a JPEG, TIFF, PNG or WebP file.")


def _degrees(parts: Any, hemisphere: Any, letters: str) -> float:
    """Join degrees, minutes and seconds, or return NaN if a tag is missing."""
    sign = {letters[0]: 1, letters[1]: -1}.get(str(hemisphere)[:1].upper(), np.nan)
    if np.shape(parts) != (3,):
        return np.nan
    return float(sign * sum(part / 60**i for i, part in enumerate(parts)))
