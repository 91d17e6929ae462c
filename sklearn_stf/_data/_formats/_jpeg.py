"""JPEG, by libjpeg-turbo. Pillow would apply its global limit on pixels."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from ._raster import ORIENTATION_TAG, Raster, check_size, from_density, from_inks

_MARKER = re.compile(rb"\xff([^\x00\xff])(..)", re.DOTALL)  # and its segment's length
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SCAN, _END = 0xDA, b"\xff\xd9"
_JFIF_UNITS = {1: "inch", 2: "cm"}


def decode_jpeg(path: str | os.PathLike) -> Raster:
    from imagecodecs import jpeg8_decode
    from PIL.Image import Exif

    content = Path(path).read_bytes()
    exif, spacing, n_bands = Exif(), None, 0
    for marker, segment in _read_header(content):
        if marker in _FRAMES:
            height, width, n_bands = struct.unpack_from(">xHHB", segment)
            check_size(height, width)
        elif segment.startswith(b"Exif\0\0") and not exif:
            with suppress(SyntaxError, struct.error):  # viewers ignore a damaged one
                exif.load(segment)
        elif segment.startswith(b"JFIF\0"):
            unit, across, down = struct.unpack_from(">7xBHH", segment)
            spacing = from_density(across, down, _JFIF_UNITS.get(unit))
    if n_bands == 4:  # stored inverted, as Adobe does
        pixels = from_inks(jpeg8_decode(content, outcolorspace="CMYK"))
    else:
        pixels = np.atleast_3d(jpeg8_decode(content))
    orientation = exif.get(ORIENTATION_TAG, 1)
    return Raster(pixels, is_lossy=True, orientation=orientation, spacing=spacing)


def _read_header(content: bytes) -> list[tuple[int, bytes]]:
    """Return the segments before the pixels, of a file that has an end."""
    segments, at = [], 2
    while (found := _MARKER.search(content, at)) and ord(found[1]) != _SCAN:
        at = found.start(2) + int.from_bytes(found[2])
        segments.append((ord(found[1]), content[found.end() : at]))
    if content.rfind(_END, at) < 0:  # libjpeg would paint the rest grey
        raise ValueError("it is truncated.")
    return segments
