"""Writing label maps."""

import json
import math
import os
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from .._data._formats import (
    INCHES,
    NO_DATA_TAG,
    RESOLUTION_UNITS,
    SIDECARS,
    Spacing,
    declared_spacing,
    decode,
    open_dataset,
)
from .._data._geodata import is_georeferenced
from .._data._label_maps import check_same_size
from .._data._readers import open_image
from .._utils import check_result_size, import_extra, replacing
from ._strips import SLAB, STRIP, Strips

TILE = 256
_MAX_DPI = 2**31 * 0.0254  # a PNG counts the pixels in a metre


def write_labels(
    path: str | os.PathLike,
    labels: Any,
    like: str | os.PathLike | None = None,
    *,
    void: int = -1,
) -> None:
    """Write the labels of an image or a volume, which `read_labels` reads back.

    Ids are stored as they are, in the smallest unsigned dtype that has room. Unlabelled
    pixels get its highest value, usually 255, which a TIFF declares as no-data and a
    PNG as transparent. A zarr array is signed, and has -1 there. A failed write leaves
    an existing file as it was.

    Parameters
    ----------
    path : str or path-like
        Its suffix is the format: ``.png``, ``.tif``, ``.tiff`` or ``.zarr``. A volume's
        TIFF is an ImageJ stack, or an OME-TIFF if its name ends in ``.ome.tif``.
    labels : array-like of shape (height, width) or (depth, height, width)
        Integer ids. Negative and masked ones are unlabelled. A Dask, zarr or HDF5 array
        is read a row of chunks at a time, and stored in the width of its own dtype.
    like : str or path-like, default=None
        The image, of the same size, whose georeference or pixel spacing the file takes.
        It is never overwritten. A georeference needs a TIFF, and the extra ``geo``.
    void : int, default=-1
        One more id that is unlabelled, such as a segmenter's ``ignore_label_``.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_stf.io import read_labels, write_labels
    >>> with TemporaryDirectory() as folder:
    ...     write_labels(f"{folder}/mask.png", [[0, 300, -1]])
    ...     read_labels(f"{folder}/mask.png").tolist()
    [[0, 300, -1]]
    """
    target = Path(path)
    suffix = target.suffix.lower()
    if suffix not in (".png", ".tif", ".tiff", ".zarr"):
        raise ValueError(
            f"Expected a path that ends in .png or .tif or .zarr, got '{path}'."
        )
    notes = map(target.joinpath, ("zarr.json", ".zarray"))
    if target.is_dir() and not (suffix == ".zarr" and any(map(_is_array, notes))):
        raise IsADirectoryError(f"'{path}' is a folder, and not a zarr array.")
    if like is not None and target.exists() and target.samefile(like):
        raise ValueError(f"The labels would overwrite their image '{like}'.")
    strips = Strips(labels, void, is_signed=suffix == ".zarr")
    is_volume = len(strips.shape) == 3
    if is_volume and suffix == ".png":
        raise ValueError("A PNG cannot hold a volume. Write a .tif or a .zarr.")
    with replacing(path) as draft:
        if like is not None and is_georeferenced(like):
            if is_volume:
                raise ValueError(
                    f"Only labels of shape (height, width) can lie where '{like}' "
                    f"does, got {strips.shape}."
                )
            if suffix in (".png", ".zarr"):
                raise ValueError(
                    f"Only a TIFF can say where '{like}' lies. Write a .tif."
                )
            _write_geotiff(draft, strips, like)
        elif is_volume and suffix != ".zarr":
            is_ome = target.stem.lower().endswith(".ome")
            _write_stack(draft, strips, _read_spacing(like, strips.shape), is_ome)
        else:
            write = {".png": _write_png, ".zarr": _write_zarr}.get(suffix, _write_tiff)
            write(draft, strips, _read_spacing(like, strips.shape))
        resolved = os.path.realpath(path)
        for end in SIDECARS:  # An earlier file's would be taken for this one's.
            Path(resolved + end).unlink(missing_ok=True)
            if os.path.exists(own := f"{draft}{end}"):
                os.replace(own, resolved + end)


def _is_array(note: Path) -> bool:
    """Tell a zarr array from a group of them, which must not be replaced."""
    return note.exists() and "shape" in json.loads(note.read_bytes())


def _read_spacing(like: str | os.PathLike | None, shape: tuple) -> Spacing | None:
    if like is None:
        return None
    image = open_image(like, len(shape))
    raster = decode(like, n_axes=len(shape)) if image is None else None
    size = raster.pixels.shape if raster else image.shape
    check_same_size(f"'{like}'", size, "labels", shape)
    spacing = raster.spacing if raster else declared_spacing(image)
    return spacing if spacing and len(spacing.sides) == len(shape) else None


def _write_png(path: Path, strips: Strips, spacing: Spacing | None) -> None:
    from PIL import Image

    no_data = strips.no_data
    check_result_size(strips.shape, strips.dtype, "a PNG, which is written at once")
    if strips.dtype.itemsize > 2:
        raise ValueError("A PNG has no room for such high ids. Write a .tif.")
    options: dict[str, Any] = {} if no_data is None else {"transparency": no_data}
    if spacing is not None:
        if spacing.unit not in INCHES:
            raise ValueError(f"A PNG has no unit {spacing.unit!r}. Write a .tif.")
        options["dpi"] = [1 / (s * INCHES[spacing.unit]) for s in spacing.sides[::-1]]
        if max(options["dpi"]) > _MAX_DPI:
            raise ValueError("A PNG has no room for so fine a spacing. Write a .tif.")
    whole = np.vstack([pixels for _, pixels in strips])
    Image.fromarray(whole).save(path, "PNG", **options)


def _write_tiff(path: Path, strips: Strips, spacing: Spacing | None) -> None:
    from tifffile import imagej_description, imwrite

    options = _tiff_options(strips, spacing)
    if spacing is not None:
        codes = {unit: code for code, unit in RESOLUTION_UNITS.items()}
        options["resolutionunit"] = codes.get(spacing.unit, "none")
        if spacing.unit not in codes:  # ImageJ's way
            unit = _in_ascii(spacing.unit)
            options["description"] = imagej_description(strips.shape, unit=unit)
    tiles = (
        pixels[y : y + TILE, x : x + TILE]
        for _, pixels in strips
        for y in range(0, len(pixels), TILE)
        for x in range(0, pixels.shape[1], TILE)
    )
    imwrite(path, tiles, tile=(TILE, TILE), **options)


def _write_stack(
    path: Path, strips: Strips, spacing: Spacing | None, is_ome: bool
) -> None:
    """Write a page for each slice, and no tiles, which ImageJ cannot read."""
    from tifffile import imagej_description, imwrite

    options = _tiff_options(strips, spacing)
    notes: dict[str, Any] = {"axes": "ZYX"}
    if is_ome:
        if spacing is not None:
            for axis, side in zip("ZYX", spacing.sides, strict=True):
                notes[f"PhysicalSize{axis}"] = side
                notes[f"PhysicalSize{axis}Unit"] = _ome_unit(spacing.unit)
        options |= {"ome": True, "metadata": notes}
    else:
        if spacing is not None:
            notes |= {"spacing": spacing.sides[0], "unit": _in_ascii(spacing.unit)}
        options["description"] = imagej_description(strips.shape, **notes)
    imwrite(path, (page for _, slab in strips for page in slab), **options)


def _tiff_options(strips: Strips, spacing: Spacing | None) -> dict[str, Any]:
    options: dict[str, Any] = {"compression": "zlib", "metadata": None, "ome": False}
    options.update(shape=strips.shape, dtype=strips.dtype, photometric="minisblack")
    options["bigtiff"] = math.prod(strips.shape) * strips.dtype.itemsize >= 2**31
    if strips.no_data is not None:
        options["extratags"] = [(NO_DATA_TAG, "s", 0, str(strips.no_data))]
    if spacing is not None:
        options["resolution"] = [1 / side for side in spacing.sides[:-3:-1]]
        options["resolutionunit"] = "none"
    return options


def _in_ascii(unit: str) -> str:
    return unit.replace("µ", "u").encode("ascii", "backslashreplace").decode()


def _ome_unit(unit: str) -> str:
    is_micron = INCHES.get(unit) == INCHES["µm"]
    return "µm" if is_micron else "in" if unit == "inch" else unit


def _write_geotiff(path: Path, strips: Strips, like: str | os.PathLike) -> None:
    with open_dataset(like) as image:
        check_same_size(f"'{like}'", image.shape, "labels", strips.shape)
        points, their_crs = image.gcps
        profile = {"height": image.height, "width": image.width, "rpcs": image.rpcs}
        if points:
            profile |= {"gcps": points, "crs": their_crs}
        else:
            profile |= {"transform": image.transform, "crs": image.crs}
    profile |= {"driver": "GTiff", "count": 1, "dtype": strips.dtype, "tiled": True}
    profile |= {"nodata": strips.no_data, "compress": "deflate", "bigtiff": "if_safer"}
    checksums = {}
    with open_dataset(path, "w", **profile) as file:
        for top, pixels in strips:
            window = (top, top + len(pixels)), (0, pixels.shape[1])
            file.write(pixels, 1, window=window)
            checksums[window] = crc32(pixels.data)
    # GDAL only logs a failure to write the last tiles, as on a full disk.
    with open_dataset(path) as file:
        if any(crc32(file.read(1, window=w)) != sum_ for w, sum_ in checksums.items()):
            raise OSError(f"Could not write all of '{path.name}'.")


def _write_zarr(path: Path, strips: Strips, spacing: Spacing | None) -> None:
    zarr = import_extra("zarr", "dask", f"The array '{path.name}'")
    chunks = (STRIP, STRIP) if len(strips.shape) == 2 else (SLAB, TILE, TILE)
    notes = {} if spacing is None else {"spacing": spacing.sides, "unit": spacing.unit}
    stored = zarr.create_array(
        path, shape=strips.shape, dtype=strips.dtype, chunks=chunks, attributes=notes
    )
    for region, pixels in strips.blocks(len(strips.shape) - 1):
        stored[region.slices] = pixels
