"""PNG, BMP, GIF and WebP.

``Image.open`` warns at 89 megapixels and refuses twice that, unless a global is
changed. The classes that it picks from have no limit, but for WebP's.
"""

import os
import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils._sklearn import parse_version
from ._raster import ORIENTATION_TAG, Raster, check_size, from_density, is_grey

_PNG_DEPTH, _BMP_DEPTH = 24, 28  # the offsets of the bits per sample


def decode_png(path: str | os.PathLike) -> Raster:
    from imagecodecs import png_decode
    from PIL.PngImagePlugin import PngImageFile

    content = Path(path).read_bytes()
    PngImageFile(BytesIO(content)).verify()  # decoding skips the pixels' checksums
    image, bits = _check(PngImageFile(BytesIO(content))), content[_PNG_DEPTH]
    if bits == 16 and image.mode != "I;16":  # of which Pillow would keep 8
        return _as_raster(image, png_decode(content))
    raster = _as_raster(image, np.asarray(image))
    if image.mode == "L" and bits < 8:  # which Pillow has stretched to 255
        raster = raster._replace(pixels=raster.pixels >> (8 - bits), bits=bits)
    if image.mode in ("L", "I;16", "RGB") and "transparency" in image.info:
        key = np.array(image.info["transparency"]) % 2**bits  # stretched as well
        is_key = raster.pixels == key
        raster = raster._replace(transparent=is_key.all(axis=2, keepdims=True))
    return raster


def decode_bmp(path: str | os.PathLike) -> Raster:
    from PIL import __version__
    from PIL.BmpImagePlugin import BmpImageFile

    with BmpImageFile(path) as image, open(path, "rb") as file:
        bits = file.read(_BMP_DEPTH + 1)[-1]
        is_packed = {"1": 1, "L": 8}.get(image.mode, bits) != bits
        if is_packed and parse_version(__version__) < parse_version("13.1"):
            raise ValueError("Pillow before 13.1 misreads its palette. Upgrade Pillow.")
        return _as_raster(_check(image), np.asarray(image))


def decode_gif(path: str | os.PathLike) -> Raster:
    from PIL.GifImagePlugin import GifImageFile

    with GifImageFile(path) as image:
        raster = _as_raster(_check(image), np.asarray(image))
    if raster.colormap is None or not is_grey(raster.colormap):
        return raster
    # GIF writers renumber grey levels, so these indices mean nothing.
    greys = raster.colormap[:, 0].take(raster.pixels)
    return Raster(greys, transparent=raster.transparent)


def decode_webp(path: str | os.PathLike) -> Raster:
    from PIL.WebPImagePlugin import WebPImageFile

    content = Path(path).read_bytes()
    image = _check(WebPImageFile(BytesIO(content)))
    codec = re.search(rb"VP8[ L]", content)  # the chunk that holds the pixels
    is_lossy = not codec or codec[0] != b"VP8L"
    return _as_raster(image, np.asarray(image))._replace(is_lossy=is_lossy)


def _check(image: Any) -> Any:
    check_size(image.height, image.width)
    if getattr(image, "is_animated", False):
        raise ValueError(
            f"it is an animation of {image.n_frames} frames, not an image."
        )
    return image


def _as_raster(image: Any, pixels: np.ndarray) -> Raster:
    from PIL.Image import Image

    pixels, colormap, transparent = np.atleast_3d(pixels), None, None
    if image.mode == "P":
        colormap = np.zeros((256, 3), np.uint8)
        entries = image.getpalette()
        colormap.flat[: len(entries)] = entries
        if image.has_transparency_data:
            transparent = np.atleast_3d(image.convert("RGBA").getchannel("A")) == 0
    across, down = image.info.get("dpi", (0, 0))
    return Raster(
        pixels,
        colormap=colormap,
        has_alpha=pixels.shape[2] in (2, 4),
        transparent=transparent,
        # The PNG class's own getexif would decode a 16-bit file a second time.
        orientation=Image.getexif(image).get(ORIENTATION_TAG, 1),
        spacing=from_density(across, down, "inch"),
    )
