"""Files to upright rasters."""

import io
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils import import_extra
from ._jpeg import decode_jpeg
from ._pillow import decode_bmp, decode_gif, decode_png, decode_webp
from ._raster import Raster, check_size
from ._tiff import decode_tiff

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".npy", ".png", ".tif", ".tiff", ".webp"}


def decode(path: str | os.PathLike, keep_alpha: bool = False) -> Raster:
    """Read a file by its signature, whatever its suffix, and turn it upright."""
    is_zarr = Path(path).suffix == ".zarr"
    with io.BytesIO() if is_zarr else open(path, "rb") as file:
        head = file.read(8)
    decoders = {
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): partial(
            decode_tiff, keep_alpha=keep_alpha
        ),
        (b"\xff\xd8\xff",): decode_jpeg,
        (b"\x89PNG",): decode_png,
        (b"BM",): decode_bmp,
        (b"GIF8",): decode_gif,
        (b"RIFF",): decode_webp,
        (b"\x93NUMPY",): _decode_stored,
    }
    decoder: Any = next((decoders[s] for s in decoders if head.startswith(s)), _refuse)
    decoder = _decode_stored if is_zarr else decoder
    try:
        raster = decoder(path)
    except (FileNotFoundError, ImportError, MemoryError):
        raise
    except Exception as error:  # Decoders raise a dozen types for damaged files.
        raise ValueError(f"Cannot read '{path}': {error}") from error
    if raster.has_alpha and not keep_alpha:
        pixels, alpha = raster.pixels[..., :-1], raster.pixels[..., -1:]
        raster = raster._replace(pixels=pixels, transparent=alpha == 0)
    maps = {name: getattr(raster, name) for name in ("pixels", "gaps", "transparent")}
    turn = partial(_turn_upright, orientation=raster.orientation)
    return raster._replace(**{k: turn(v) for k, v in maps.items() if v is not None})


def _refuse(path: str | os.PathLike) -> Raster:
    raise ValueError(
        "it is not a JPEG, PNG, TIFF, BMP, GIF, WebP, .npy or .zarr file. For other "
        "formats, give your own reader to ImageSequence(paths, function)."
    )


def open_stored(path: str | os.PathLike) -> Any:
    """Open a zarr or NumPy array, and read none of it."""
    if Path(path).suffix != ".zarr":
        return np.load(path, mmap_mode="r", allow_pickle=False)
    zarr = import_extra("zarr", "dask", f"The array '{path}'")
    return zarr.open_array(Path(path).resolve(), mode="r")


def _decode_stored(path: str | os.PathLike) -> Raster:
    mapped = open_stored(path)
    if mapped.ndim not in (2, 3) or mapped.dtype.kind not in "buif":
        raise ValueError(
            "expected real numbers of shape (height, width) or (height, width, "
            f"n_channels), got {mapped.dtype} of shape {mapped.shape}."
        )
    check_size(mapped.shape[0], mapped.shape[1], mapped.nbytes)
    return Raster(np.atleast_3d(np.array(mapped[...])))


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation. Viewers ignore values outside 1 to 8; so do we."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
