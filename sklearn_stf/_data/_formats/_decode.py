"""Files to upright rasters."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils import import_extra
from ._jpeg import decode_jpeg
from ._pillow import decode_bmp, decode_gif, decode_png, decode_webp
from ._raster import Raster, Spacing, check_axes, check_size
from ._tiff import decode_tiff, tiff_shape

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".npy", ".png", ".tif", ".tiff", ".webp"}


def decode(
    path: str | os.PathLike, keep_alpha: bool = False, n_axes: int | None = None
) -> Raster:
    """Read a file by its signature, whatever its suffix, and turn it upright.

    It must hold an image if ``n_axes`` is 2, and a volume if that is 3.
    """
    tiff = partial(decode_tiff, keep_alpha=keep_alpha, n_axes=n_axes)
    stored = partial(_decode_stored, n_axes=n_axes)
    decoders = {
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): tiff,
        (b"\xff\xd8\xff",): decode_jpeg,
        (b"\x89PNG",): decode_png,
        (b"BM",): decode_bmp,
        (b"GIF8",): decode_gif,
        (b"RIFF",): decode_webp,
        (b"\x93NUMPY",): stored,
    }
    decoder: Any = stored
    if Path(path).suffix != ".zarr":
        with open(path, "rb", buffering=0) as file:
            head = file.read(8)
        decoder = next((decoders[s] for s in decoders if head.startswith(s)), _refuse)
    try:
        raster = _with_axes(decoder(path), n_axes)
    except FileNotFoundError, ImportError, MemoryError:
        raise
    except Exception as error:  # Decoders raise a dozen types for damaged files.
        raise ValueError(f"Cannot read '{path}': {error}") from error
    if raster.has_alpha and not keep_alpha:
        pixels, alpha = raster.pixels[..., :-1], raster.pixels[..., -1:]
        raster = raster._replace(pixels=pixels, transparent=alpha == 0)
    if raster.orientation == 1:
        return raster
    maps = {name: getattr(raster, name) for name in ("pixels", "gaps", "transparent")}
    turn: Any = partial(_turn_upright, orientation=raster.orientation)
    return raster._replace(**{k: turn(v) for k, v in maps.items() if v is not None})


def _with_axes(raster: Raster, n_axes: int | None) -> Raster:
    raster = raster.as_volume() if raster.is_bare and n_axes == 3 else raster
    check_axes(raster.pixels.shape, raster.pixels.ndim - 1, n_axes)
    return raster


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
    stored = zarr.open(Path(path).resolve(strict=True), mode="r")
    if isinstance(stored, zarr.Group):
        raise ValueError(
            f"'{path}' is a zarr group of {sorted(stored)}, not an array. Pass one of "
            "them, as zarr.open(path)[name]."
        )
    return stored


def peek_shape(path: str | os.PathLike) -> tuple[int, ...]:
    """Return the shape of a file that may hold a volume, or () for any other."""
    suffix = Path(path).suffix.lower()
    with suppress(Exception):  # `decode` tells what is wrong.
        if suffix in (".npy", ".zarr"):
            return open_stored(path).shape
        if suffix in (".tif", ".tiff"):
            return tiff_shape(path)
    return ()


def declared_spacing(array: Any) -> Spacing | None:
    """Return the spacing of an opened TIFF, or that in the attributes of a store."""
    notes: Any = getattr(array, "attrs", {})
    if np.ndim(sides := notes.get("spacing", 0)) == 1:
        return Spacing(tuple(map(float, sides)), str(notes.get("unit", "pixel")))
    return getattr(array, "spacing", None)


def _decode_stored(path: str | os.PathLike, n_axes: int | None) -> Raster:
    mapped = open_stored(path)
    if mapped.ndim not in (2, 3, 4) or mapped.dtype.kind not in "buif":
        raise ValueError(
            "expected real numbers of shape (height, width), with or without slices "
            f"first and channels last, got {mapped.dtype} of shape {mapped.shape}."
        )
    check_size(*mapped.shape[: n_axes or 2], n_bytes=mapped.nbytes)
    pixels, spacing = np.atleast_3d(np.array(mapped[...])), declared_spacing(mapped)
    return Raster(pixels, spacing=spacing, is_bare=mapped.ndim == 3)


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation. Viewers ignore values outside 1 to 8; so do we."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-3, -2)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1, :]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[..., ::-1, :, :]
    return pixels
