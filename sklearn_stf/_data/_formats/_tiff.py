"""TIFF, by tifffile, with the conventions of GDAL, ImageJ and OME."""

import math
import os
import re
import struct
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..._utils import import_extra
from .._gaps import with_gaps
from ._gdal import read_by_gdal
from ._raster import (
    INCHES,
    ORIENTATION_TAG,
    Raster,
    Spacing,
    check_axes,
    check_size,
    from_density,
    from_inks,
    is_alpha,
)

NO_DATA_TAG = 42113
RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_GEO_TAGS = 33550, 33922, 34264, 50844  # scale, tie points, matrix, polynomials
_ALPHAS = (1,), (2,)  # as the last extra sample


def decode_tiff(
    path: str | os.PathLike, keep_alpha: bool = False, n_axes: int | None = None
) -> Raster:
    from tifffile import TiffFile

    with open(path, "rb") as file, TiffFile(file) as tiff:
        series = _find_image(tiff)
        page = series.keyframe
        code, axes = _no_data_code(page, path), _find_axes(series)
        if not axes.is_bare:  # before it is read, or found too large
            check_axes(_shape(series), len(axes.space), n_axes)
        check_size(*(series.shape[k] for k in axes.space), n_bytes=series.nbytes)
        space, is_jpeg = page.photometric.name, page.compression.name == "JPEG"
        if space in ("YCBCR", "CIELAB", "ICCLAB", "ITULAB") and not is_jpeg:
            raise ValueError(f"its colours are {space}. Convert it to RGB.")
        if code is not None:
            page.nodata = code  # for absent tiles; tifffile gives up on extreme codes
        needs_gdal = _needs_gdal(page)
        if needs_gdal and len(axes.space) == 3:
            raise ValueError(f"its slices have {page.compression.name} compression.")
        pixels = read_by_gdal(path) if needs_gdal else axes.sort(series.asarray())
        gaps = [each == 0 for each in _read_masks(tiff, path)]
        if code is not None:
            gaps.append(pixels == code)
        if not keep_alpha and _has_alpha(page, pixels):
            pixels, alpha = pixels[..., :-1], pixels[..., -1:]
            gaps = [alpha == 0, *(each[..., : pixels.shape[-1]] for each in gaps)]
        missing = reduce(np.logical_or, gaps) if gaps else None
        if space == "SEPARATED":
            pixels = from_inks(~pixels)
            missing = None if missing is None else missing.any(axis=-1, keepdims=True)
        bits = page.bitspersample if pixels.dtype.kind == "u" else 0
        return Raster(
            pixels,
            bits=bits if bits in range(8 * pixels.itemsize) else 0,
            colormap=_read_colormap(page) if space == "PALETTE" else None,
            is_negative=space == "MINISWHITE",
            is_measured=_is_measured(tiff),
            gaps=missing,
            is_lossy=is_jpeg or _is_lossy_webp(page),
            orientation=_read_orientation(page),
            spacing=_read_spacing(tiff, page, len(axes.space)),
            is_bare=axes.is_bare,
        )


class Axes(NamedTuple):
    """The axes of a series that hold its slices, if any, its rows and its columns."""

    space: list[int]
    is_bare: bool = False

    def sort(self, pixels: np.ndarray) -> np.ndarray:
        """Put those first, and the bands last."""
        pixels = np.moveaxis(pixels, self.space, range(len(self.space)))
        return pixels.reshape(*pixels.shape[: len(self.space)], -1)


class TiffRegions:
    """The pixels of a TIFF, as an array that decodes the tiles or strips asked for."""

    def __init__(self, path: str | os.PathLike, tiff: Any, series: Any) -> None:
        page, self._axes = series.keyframe, _find_axes(series)
        self._path, self._code = Path(path).resolve(), _no_data_code(page, path)
        self.shape, self.dtype = _shape(series), page.dtype
        self.ndim, self.size = len(self.shape), series.size
        n_axes = len(self._axes.space)
        tile = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        self.chunks = (1,) * (n_axes - 2) + tile
        self.spacing = _read_spacing(tiff, page, n_axes)
        self._meta = np.empty(0) if self._code is None else np.ma.empty(0)  # as in Dask

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        from tifffile import TiffFile

        cuts = dict(zip(self._axes.space, key, strict=False))
        with TiffFile(self._path) as tiff:
            series = _find_image(tiff)
            if self._code is not None:
                series.keyframe.nodata = self._code
            at = tuple(cuts.get(axis, slice(None)) for axis in range(series.ndim))
            pixels = self._axes.sort(self._read(series, at))
        bands = (*key[len(cuts) :], slice(None))[0] if self.ndim > len(cuts) else 0
        pixels = pixels[..., bands]
        return pixels if self._code is None else with_gaps(pixels, pixels == self._code)

    def _read(self, series: Any, at: tuple[slice, ...]) -> np.ndarray:
        # Uncompressed pixels are often one strip, which would be decoded whole.
        if (offset := series.dataoffset) is not None:
            stored = self.dtype.newbyteorder(series.parent.byteorder)
            mapped = np.memmap(self._path, stored, "r", offset, series.shape)
            return np.array(mapped[at], self.dtype)
        zarr = import_extra("zarr", "dask", f"Reading a part of '{self._path}'")
        with series.aszarr(level=0) as store:
            return zarr.open(store, mode="r")[at]


def tiff_shape(path: str | os.PathLike) -> tuple[int, ...]:
    from tifffile import TiffFile

    with TiffFile(path) as tiff:
        return _shape(_find_image(tiff))


def _shape(series: Any) -> tuple[int, ...]:
    shape = [series.shape[axis] for axis in _find_axes(series).space]
    n_bands = series.size // math.prod(shape)
    return (*shape, n_bands) if n_bands > 1 else tuple(shape)


def open_tiff(path: str | os.PathLike, n_axes: int | None) -> TiffRegions | None:
    """Open a TIFF whose stored values are its pixels.

    Any other file gives None, as does one that lacks the ``n_axes`` asked for.
    """
    from tifffile import TiffFile

    with open(path, "rb") as file:
        try:
            tiff = TiffFile(file)
            series = _find_image(tiff)
            axes = _find_axes(series)
        except Exception:  # `decode` reads it, or tells what is wrong.
            return None
        page, space = series.keyframe, series.keyframe.photometric.name
        is_plain = (
            not axes.is_bare
            and n_axes in (None, len(axes.space))
            and page.axes in ("YX", "YXS", "SYX")
            and (
                space in ("MINISBLACK", "RGB")
                or (space in ("MINISWHITE", "PALETTE") and _is_measured(tiff))
                or (space, page.compression.name) == ("YCBCR", "JPEG")
            )
            and page.bitspersample >= 8
            and not (_marks_alpha(page) or _needs_gdal(page))
            and not any(each.keyframe.is_mask for each in tiff.series)
            and not Path(f"{path}.msk").exists()
            and _read_orientation(page) == 1
        )
        return TiffRegions(path, tiff, series) if is_plain else None


def _is_measured(tiff: Any) -> bool:
    return tiff.is_imagej or tiff.is_ome


def _read_orientation(page: Any) -> int:
    # GDAL lays the stored rows on the map.
    return 1 if _geotags(page) else page.tags.valueof(ORIENTATION_TAG, 1)


def read_geotags(path: str | os.PathLike) -> dict[str, Any]:
    """Return the tags that put a file on a map: none, unless it is a GeoTIFF."""
    from tifffile import TiffFile

    with open(path, "rb") as file:
        try:
            return _geotags(TiffFile(file).pages[0])
        except Exception:  # It is no TIFF, or one that `decode` will call damaged.
            return {}


def _geotags(page: Any) -> dict[str, Any]:
    return {tag.name: tag.value for tag in page.tags if tag.code in _GEO_TAGS}


def _find_image(tiff: Any) -> Any:
    """Return the one series that is neither a thumbnail, an overview nor a mask."""
    if not _is_whole(tiff):
        raise ValueError("it is truncated or damaged.")
    found = [
        s for s in tiff.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)
    ]
    if len(found) != 1:
        raise _stack_error(f"{len(found)} separate images")
    n_planes = found[0].size // found[0].keyframe.size
    if None in found[0] or (tiff.imagej_metadata or {}).get("images", 1) > n_planes:
        raise ValueError("it lacks planes that it announces. It may be truncated.")
    return found[0]


def _is_whole(tiff: Any) -> bool:
    """Tell whether all pages, tags and pixels are there. tifffile skips what is not."""
    file, layout = tiff.filehandle, tiff.tiff

    def read(offset: int, code: str) -> int:
        file.seek(offset)
        return struct.unpack(code, file.read(struct.calcsize(code)))[0]

    def is_whole(page: Any) -> bool:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        n_tags = read(page.offset, layout.tagnoformat)
        return max(ends) <= file.size and len(page.aspage().tags) == n_tags

    if not len(tiff.pages):
        return False
    has_next = read(tiff.pages.next_page_offset, layout.offsetformat)
    return not has_next and is_whole(tiff.pages[0]) and is_whole(tiff.pages[-1])


def _marks_alpha(page: Any) -> bool:
    is_rgba = page.photometric.name == "RGB" and page.samplesperpixel == 4
    return page.extrasamples[-1:] in _ALPHAS if page.extrasamples else is_rgba


def _has_alpha(page: Any, pixels: np.ndarray) -> bool:
    """GDAL and tifffile mark any fourth band as alpha by default, infrared included."""
    if not _marks_alpha(page):
        return False
    others, last = pixels[..., :-1], pixels[..., -1]
    if last.any():
        return is_alpha(last)
    # An empty band hides a blank tile, but not a picture.
    return bool((others == others[(0,) * last.ndim]).all())


def _needs_gdal(page: Any) -> bool:
    """Tell what tifffile misreads: LERC's own mask, and JPEG bands of no photo."""
    if page.compression.name == "LERC":
        return page.dtype.kind == "f"
    is_jpeg = page.compression.name == "JPEG"
    is_photo = page.photometric.name in ("RGB", "YCBCR") and page.planarconfig == 1
    return is_jpeg and page.samplesperpixel == 3 and not is_photo


def _is_lossy_webp(page: Any) -> bool:
    if page.compression.name != "WEBP":
        return False
    page.parent.filehandle.seek(max(page.dataoffsets))
    return page.parent.filehandle.read(16)[12:] != b"VP8L"


def _find_axes(series: Any) -> Axes:
    """Take unnamed pages as slices. Refuse time, and whatever else is no band."""
    names, shape = series.axes, series.shape
    if names == "QYX" and min(shape[:2]) > shape[2] * (1 if shape[2] <= 16 else 2):
        # tifffile and scikit-image write an (H, W, bands) array as H slender pages.
        return Axes([0, 1], is_bare=True)
    if names == "QQYX" and shape[3] < min(shape[1:3]) and min(shape) > 1:
        return Axes([0, 1, 2])  # and a volume's bands likewise
    others = [k for k, name in enumerate(names) if name not in "YX" and shape[k] > 1]
    # At most one axis of bands (S or C), and one of slices.
    if not re.fullmatch("[SC]?[ZQI]?|[ZQI][SC]", "".join(names[k] for k in others)):
        raise _stack_error(f"shape {shape}, axes {names!r}")
    depth = [k for k in others if names[k] in "ZQI"]
    return Axes([*depth, names.index("Y"), names.index("X")])


def _stack_error(content: str) -> ValueError:
    return ValueError(
        f"it is a multi-page stack ({content}), not one image or volume. Read it with "
        "tifffile.imread, and pass its parts as a list of images or, if they are "
        "bands, as one array with the channels last."
    )


def _read_masks(tiff: Any, path: str | os.PathLike) -> list[np.ndarray]:
    """Return GDAL's masks, from within the file and beside it. They are 0 in gaps."""
    pages = [series.keyframe for series in tiff.series if series.keyframe.is_mask]
    masks = [np.atleast_3d(page.asarray()) for page in pages if not page.is_reduced]
    if (sidecar := Path(f"{path}.msk")).exists():
        masks.append(decode_tiff(sidecar, keep_alpha=True).pixels)
    return masks


def _no_data_code(page: Any, path: str | os.PathLike) -> Any:
    """Return the declared no-data value, if the pixels can have it."""
    text, dtype = page.tags.valueof(NO_DATA_TAG, ""), page.dtype
    if (sidecar := Path(f"{path}.aux.xml")).exists():
        text = ElementTree.parse(sidecar).findtext("*/NoDataValue", text)
    try:
        code = int(text) if text.isdecimal() else float(text.replace(",", "."))
    except ValueError:  # absent, or an infinity in the spelling of some C library
        return None
    if dtype.kind == "f":  # The extremes are often written with too few digits.
        share = code / float(extreme := np.finfo(dtype).max)
        if abs(abs(share) - 1) < 1e-5:
            return extreme if code > 0 else -extreme
        return None if abs(share) > 1 else dtype.type(code)
    low, high = (
        (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return int(code) if low <= code <= high and code % 1 == 0 else None


def _read_colormap(page: Any) -> np.ndarray:
    # Entries are 16-bit by the standard, but some writers store 8.
    return (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)


def _read_spacing(tiff: Any, page: Any, n_axes: int) -> Spacing | None:
    if tiff.is_ome:
        sizes = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        notes: dict[str, Any] = {} if sizes is None else sizes.attrib
        names = [f"PhysicalSize{axis}" for axis in "ZYX"[-n_axes:]]
        if {*names} <= {*notes}:
            units = [notes.get(f"{name}Unit", "µm") for name in names]
            inches = [INCHES.get(unit, 1) for unit in units]  # each axis has its own
            pairs = zip(names, inches, strict=True)
            sides = (float(notes[name]) * (n / inches[-1]) for name, n in pairs)
            return Spacing(tuple(sides), units[-1])
    notes = dict(tiff.imagej_metadata or {})
    unit = notes.get("unit", RESOLUTION_UNITS.get(page.resolutionunit))
    ratios = [page.tags.valueof(f"{axis}Resolution", (0, 1)) for axis in "XY"]
    across, down = (n / d if d else 0 for n, d in ratios)
    if n_axes == 2:
        return from_density(across, down, unit)
    # Only ImageJ notes a slice's thickness, and leaves out one of 1.
    flat = from_density(across, down, unit or "pixel") if notes else None
    if flat is None or not ("spacing" in notes or "unit" in notes):
        return None
    scale = INCHES.get(notes.get("zunit", flat.unit), 1) / INCHES.get(flat.unit, 1)
    return Spacing((abs(notes.get("spacing", 1)) * scale, *flat.sides), flat.unit)
