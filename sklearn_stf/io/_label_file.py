"""Writing label maps."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._data._formats import (
    NO_DATA_TAG,
    RESOLUTION_UNITS,
    SIDECARS,
    Spacing,
    decode,
    open_dataset,
)
from .._data._geodata import is_georeferenced
from .._data._ids import is_labelled
from .._data._label_maps import as_map, check_same_size
from .._utils import replacing

_INCHES = {"inch": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "nm": 1 / 25.4e6}
_INCHES |= dict.fromkeys(["micron", "microns", "um", "µm", "\\u00B5m"], 1 / 25.4e3)
_MAX_DPI = 2**31 * 0.0254  # a PNG counts the pixels in a metre


def write_labels(
    path: str | os.PathLike,
    labels: Any,
    like: str | os.PathLike | None = None,
    *,
    void: int = -1,
) -> None:
    """Write a label map, which `read_labels` reads back.

    Ids are stored as they are, in the smallest unsigned dtype that has room. Unlabelled
    pixels get its highest value, usually 255, which a TIFF declares as no-data and a
    PNG as transparent. A failed write leaves an existing file as it was.

    Parameters
    ----------
    path : str or path-like
        Its suffix is the format: ``.png``, ``.tif`` or ``.tiff``.
    labels : array-like of shape (height, width)
        Integer ids. Negative and masked ones are unlabelled.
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
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".tif", ".tiff"):
        raise ValueError(f"Expected a path that ends in .png or .tif, got '{path}'.")
    if like is not None and Path(path).exists() and Path(path).samefile(like):
        raise ValueError(f"The labels would overwrite their image '{like}'.")
    pixels, no_data = _encode(as_map(labels, "labels"), void)
    with replacing(path) as draft:
        if like is not None and is_georeferenced(like):
            if suffix == ".png":
                raise ValueError(f"A PNG cannot say where '{like}' lies. Write a .tif.")
            _write_geotiff(draft, pixels, no_data, like)
        else:
            write = _write_png if suffix == ".png" else _write_tiff
            write(draft, pixels, no_data, _read_spacing(like, pixels.shape))
        for end in SIDECARS:  # An earlier file's would be taken for this one's.
            sidecar = Path(f"{Path(path).resolve()}{end}")
            sidecar.unlink(missing_ok=True)
            if (own := Path(f"{draft}{end}")).exists():
                own.replace(sidecar)


def _encode(ids: np.ndarray, void: int) -> tuple[np.ndarray, int | None]:
    """Return unsigned pixels, and the value of the unlabelled ones if there are any."""
    if ids.size == 0:
        raise ValueError(f"Expected a label map with pixels, got shape {ids.shape}.")
    is_class = is_labelled(ids, void)
    has_void = not is_class.all()
    dtype = np.min_scalar_type(int(ids.max(where=is_class, initial=0)) + has_void)
    pixels, no_data = ids.astype(dtype, order="C"), int(np.iinfo(dtype).max)
    pixels[~is_class] = no_data
    return pixels, no_data if has_void else None


def _read_spacing(like: str | os.PathLike | None, shape: tuple) -> Spacing | None:
    if like is None:
        return None
    raster = decode(like)
    check_same_size(f"'{like}'", raster.pixels.shape, "labels", shape)
    return raster.spacing


def _write_png(
    path: Path, pixels: np.ndarray, no_data: int | None, spacing: Spacing | None
) -> None:
    from PIL import Image

    if pixels.itemsize > 2:
        raise ValueError("A PNG has no room for such high ids. Write a .tif.")
    options: dict[str, Any] = {} if no_data is None else {"transparency": no_data}
    if spacing is not None:
        if spacing.unit not in _INCHES:
            raise ValueError(f"A PNG has no unit {spacing.unit!r}. Write a .tif.")
        options["dpi"] = [1 / (s * _INCHES[spacing.unit]) for s in spacing.sides[::-1]]
        if max(options["dpi"]) > _MAX_DPI:
            raise ValueError("A PNG has no room for so fine a spacing. Write a .tif.")
    Image.fromarray(pixels).save(path, "PNG", **options)


def _write_tiff(
    path: Path, pixels: np.ndarray, no_data: int | None, spacing: Spacing | None
) -> None:
    from tifffile import imagej_description, imwrite

    options: dict[str, Any] = {"compression": "zlib", "metadata": None, "ome": False}
    if no_data is not None:
        options["extratags"] = [(NO_DATA_TAG, "s", 0, str(no_data))]
    if spacing is not None:
        options["resolution"] = [1 / side for side in spacing.sides[::-1]]
        codes = {unit: code for code, unit in RESOLUTION_UNITS.items()}
        options["resolutionunit"] = codes.get(spacing.unit, "none")
        if spacing.unit not in codes:  # ImageJ's way, which is in ASCII
            unit = spacing.unit.replace("µ", "u").encode("ascii", "backslashreplace")
            options["description"] = imagej_description(
                pixels.shape, unit=unit.decode()
            )
    imwrite(path, pixels, photometric="minisblack", **options)


def _write_geotiff(
    path: Path, pixels: np.ndarray, no_data: int | None, like: str | os.PathLike
) -> None:
    with open_dataset(like) as image:
        check_same_size(f"'{like}'", image.shape, "labels", pixels.shape)
        points, their_crs = image.gcps
        profile = {"height": image.height, "width": image.width, "rpcs": image.rpcs}
        if points:
            profile |= {"gcps": points, "crs": their_crs}
        else:
            profile |= {"transform": image.transform, "crs": image.crs}
    profile |= {"driver": "GTiff", "count": 1, "dtype": pixels.dtype, "nodata": no_data}
    with open_dataset(path, "w", compress="deflate", tiled=True, **profile) as file:
        file.write(pixels, 1)
    # GDAL only logs a failure to write the last tiles, as on a full disk.
    if not np.array_equal(decode(path).pixels[..., 0], pixels):
        raise OSError(f"Could not write all of '{path.name}'.")
