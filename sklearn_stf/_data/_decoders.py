"""Image files to upright pixels: tifffile for TIFF, Pillow for the other formats.

The libraries are imported on first use, to keep the package's own import short.
"""

import math
import os
from functools import partial
from importlib import import_module
from typing import BinaryIO, NamedTuple

import numpy as np

from .._utils import MAX_PIXELS

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

_MAX_BYTES = 2**34  # of one decoded file
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PILLOW_PLUGINS = {
    b"\xff\xd8\xff": "Jpeg",
    b"\x89PNG": "Png",
    b"BM": "Bmp",
    b"GIF8": "Gif",
    b"RIFF": "WebP",
}
_ORIENTATION_TAG = 274
_NO_DATA_TAG = 42113


class Raster(NamedTuple):
    """A decoded file, with its alpha channel apart."""

    pixels: np.ndarray  # (H, W) or (H, W, C)
    colormap: np.ndarray | None  # (n, 3) uint8, if the pixels are indices into it
    lossy: bool
    orientation: int
    alpha: np.ndarray | None
    is_negative: bool = False  # whether 0 is white
    no_data: float = math.nan  # the value that a GeoTIFF declares for its gaps


def decode(path: str | os.PathLike) -> Raster:
    """Read a file by its signature, whatever its suffix, and turn it upright."""
    with open(path, "rb") as file:
        head = file.read(32)
        file.seek(0)
        try:
            if head.startswith(_TIFF_SIGNATURES):
                raster = _decode_tiff(file)
            else:
                raster = _decode_with_pillow(file, head)
        except Exception as error:  # Decoders raise a dozen types for damaged files.
            raise ValueError(f"Cannot read '{path}': {error}") from error
    turn = partial(_turn_upright, orientation=raster.orientation)
    alpha = None if raster.alpha is None else turn(raster.alpha)
    return raster._replace(pixels=turn(raster.pixels), alpha=alpha)


def is_grey(colors: np.ndarray) -> bool:
    """Tell whether all bands on the last axis are equal."""
    return bool((colors == colors[..., :1]).all())


def _check_size(height: int, width: int, n_bytes: int = 0) -> None:
    if height * width > MAX_PIXELS or n_bytes > _MAX_BYTES:
        raise ValueError(
            f"its header announces {height} x {width} pixels, over the limit of "
            f"{MAX_PIXELS:,} pixels or {_MAX_BYTES >> 30} GiB a file. Cut it "
            "into tiles."
        )


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation. Viewers ignore values outside 1 to 8; so do we."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def _decode_with_pillow(file: BinaryIO, head: bytes) -> Raster:
    from PIL.Image import Image

    names = [name for key, name in _PILLOW_PLUGINS.items() if head.startswith(key)]
    if not names:
        raise ValueError(
            "it is not a JPEG, PNG, TIFF, BMP, GIF or WebP file. For other formats, "
            "give your own reader to ImageSequence(paths, function)."
        )
    # Image.open warns at 89 megapixels and refuses twice that, unless a global is
    # changed. The class that it would pick has none, except for WebP and JPEG.
    plugin = import_module(f"PIL.{names[0]}ImagePlugin")
    image = getattr(plugin, f"{names[0]}ImageFile")(file)
    _check_size(image.height, image.width)
    if getattr(image, "is_animated", False):
        raise ValueError(
            f"it is an animation of {image.n_frames} frames, not an image."
        )

    colormap = alpha = None
    if image.format == "PNG" and head[24] == 16 and image.mode != "I;16":
        from imagecodecs import png_decode  # Pillow keeps 8 bits of 16-bit colour.

        file.seek(0)
        pixels = png_decode(file.read())
    else:
        pixels = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    if image.mode == "P":
        colormap = np.zeros((256, 3), np.uint8)
        entries = image.getpalette()
        colormap.flat[: len(entries)] = entries
        if image.format == "GIF" and is_grey(colormap):
            # GIF writers renumber grey levels, so these indices mean nothing.
            pixels, colormap = colormap[:, 0].take(pixels), None
    if pixels.shape[2:] in [(2,), (4,)]:
        alpha = pixels[..., -1]
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    # The PNG class's own getexif would decode a 16-bit file a second time.
    orientation = Image.getexif(image).get(_ORIENTATION_TAG, 1)
    lossy = image.format in ("JPEG", "WEBP") and head[12:16] != b"VP8L"
    return Raster(pixels, colormap, lossy, orientation, alpha)


def _decode_tiff(file: BinaryIO) -> Raster:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(file) as tiff:
        # Thumbnails and pyramid levels are reduced copies, not further images.
        found = [series for series in tiff.series if not series.keyframe.is_reduced]
        if not found:
            raise ValueError("it holds no image. It may be truncated.")
        if len(found) > 1:
            raise _stack_error(f"{len(found)} separate images")
        series, page = found[0], found[0].keyframe
        _check_size(page.imagelength, page.imagewidth, series.nbytes)
        order = _order_axes(series.axes, series.shape)
        pixels = series.asarray().transpose(order)
        pixels = pixels.reshape(*pixels.shape[:2], -1)
        colormap = page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None
        orientation = page.tags.valueof(_ORIENTATION_TAG, 1)
        no_data = _parse_no_data(page.tags.valueof(_NO_DATA_TAG, ""))

    lossy = page.compression == COMPRESSION.JPEG
    if colormap is not None:
        # Entries are 16-bit by the standard, but some writers store 8.
        colormap = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
    spaces = "YCBCR", "CIELAB", "ICCLAB", "ITULAB"
    if (space := PHOTOMETRIC(page.photometric).name) in spaces and not lossy:
        raise ValueError(f"its colours are {space}. Convert it to RGB.")
    alphas = (EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)
    is_unmarked_rgba = (space, pixels.shape[2], page.extrasamples) == ("RGB", 4, ())
    alpha = None
    if (page.extrasamples[-1:] in alphas or is_unmarked_rgba) and _is_stencil(
        pixels[..., -1]
    ):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
    if space == "SEPARATED":
        light = ~pixels  # What each of the four inks lets through.
        brightness = light[..., 3:4] / np.float32(np.iinfo(light.dtype).max)
        pixels = np.rint(light[..., :3] * brightness).astype(light.dtype)
    if pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    return Raster(
        pixels, colormap, lossy, orientation, alpha, space == "MINISWHITE", no_data
    )


def _parse_no_data(text: str) -> float:
    # tifffile's own parser gives 0 for the lowest float32, the commonest code.
    try:
        return float(text.replace(",", "."))
    except ValueError:  # absent, or an infinity in the spelling of some C library
        return math.nan


def _order_axes(axes: str, shape: tuple[int, ...]) -> list[int]:
    """Put rows, columns and bands in order; refuse depth, time and unnamed pages."""
    if axes == "QYX" and min(shape[:2]) > shape[2] * (1 if shape[2] <= 16 else 2):
        # tifffile and scikit-image write an (H, W, bands) array as H slender pages.
        return [0, 1, 2]
    others = [index for index, name in enumerate(axes) if name not in "YX"]
    if [axes[index] for index in others if shape[index] > 1] not in ([], ["S"], ["C"]):
        raise _stack_error(f"shape {shape}, axes {axes!r}")
    return [axes.index("Y"), axes.index("X"), *others]


def _stack_error(content: str) -> ValueError:
    return ValueError(
        f"it is a multi-page stack ({content}), not one image. Read it with "
        "tifffile.imread, and pass its pages as a list of images or, if they are "
        "bands, as one array with the channels last."
    )


def _is_stencil(band: np.ndarray) -> bool:
    """Tell alpha from data: it is all opaque or transparent.

    GDAL and tifffile mark any fourth band as alpha by default, infrared included.
    """
    opaque = band == (np.iinfo(band.dtype).max if band.dtype.kind in "iu" else 1)
    return bool(opaque.any() and (opaque | (band == 0)).all())
