"""Labels that lie on a map, put on the grid of a georeferenced image by GDAL."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._utils import import_extra
from ._formats import SUFFIXES, check_size, open_dataset, read_geotags
from ._ids import as_integers, compact, number_names

VECTOR_SUFFIXES = {".fgb", ".geojson", ".gpkg", ".shp"}


def is_georeferenced(path: str | os.PathLike) -> bool:
    """Tell, without GDAL, whether it may find a place for a raster."""
    path = Path(path)
    if path.suffix == ".zarr":
        return False
    suffix, notes = path.suffix.lower(), Path(f"{path}.aux.xml")
    worlds = ".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w"
    return bool(
        read_geotags(path)
        or suffix not in SUFFIXES  # such as JPEG 2000 or a virtual raster
        or any(Path(f"{path.with_suffix('')}{end}").exists() for end in worlds)
        or (notes.exists() and b"<GeoTransform>" in notes.read_bytes())
    )


def burn(
    path: str | os.PathLike,
    like: str | os.PathLike,
    column: str | None,
    names: Sequence[str] | None,
) -> np.ndarray:
    """Return the id of the last shape that covers each pixel's centre, or -1."""
    shapely, features, warp = (
        import_extra(module, "geo", f"The file '{path}'")
        for module in ("shapely", "rasterio.features", "rasterio.warp")
    )
    shape, crs, transform = _read_grid(like)
    outlines, own_crs, table = _read_layer(Path(path).absolute())
    ids, outlines = _as_ids(table, column, names), shapely.from_wkb(outlines)
    if shapely.is_missing(outlines).any():  # as GDAL reads a truncated shapefile
        raise ValueError("some of its features have no shape. It may be damaged.")

    def reproject(points: np.ndarray) -> np.ndarray:
        try:
            return np.transpose(warp.transform(own_crs, crs, *points.T))
        except Exception as error:  # of a private class
            raise ValueError(f"its points do not fit its {own_crs}: {error}") from None

    if crs and own_crs:
        outlines = shapely.transform(outlines, reproject)
    labels: np.ndarray = np.full(shape, -1, _signed(ids))
    shapes = [pair for pair in zip(outlines, ids, strict=True) if not pair[0].is_empty]
    features.rasterize(shapes, out=labels, transform=transform)
    return _check_overlap(labels, like)


def _read_layer(path: Path) -> tuple[np.ndarray, str | None, dict[str, np.ndarray]]:
    """Return the shapes of a file, their coordinate system, and their attributes."""
    pyogrio = import_extra("pyogrio", "geo", f"The file '{path}'")
    try:
        with warnings.catch_warnings():
            # In GeoJSON, GDAL takes a column "id" for a key too, and leaves it intact.
            warnings.filterwarnings("ignore", "Several features with id")
            with_shapes = [name for name, kind in pyogrio.list_layers(path) if kind]
            layer = _only(with_shapes, "layers")
            meta, _, outlines, columns = pyogrio.raw.read(path, layer=layer)
    except RuntimeError as error:  # the base of all pyogrio's
        raise ValueError(str(error)) from error
    return outlines, meta["crs"], dict(zip(meta["fields"], columns, strict=True))


def warp_labels(
    labels: np.ndarray, path: str | os.PathLike, like: str | os.PathLike
) -> np.ndarray:
    """Return the nearest of the ``labels`` of ``path`` for each pixel, or -1."""
    warp = import_extra("rasterio.warp", "geo", f"The file '{path}'")
    _, own_crs, own_transform = _read_grid(path)
    shape, crs, transform = _read_grid(like)
    if not (crs and own_crs):
        crs = own_crs = "EPSG:3857"  # GDAL needs one, and any will do for both
    warped: np.ndarray = np.empty(shape, _signed(labels))
    warp.reproject(
        labels.astype(warped.dtype),
        warped,
        src_transform=own_transform,
        src_crs=own_crs,
        dst_transform=transform,
        dst_crs=crs,
        src_nodata=-1,
        dst_nodata=-1,
    )
    return _check_overlap(warped, like)


def _read_grid(path: str | os.PathLike) -> tuple[tuple[int, int], Any, Any]:
    with open_dataset(path) as dataset:
        if dataset.transform.is_identity:
            raise ValueError(f"'{path}' has no grid on a map. Georeference it first.")
        check_size(*dataset.shape)
        return dataset.shape, dataset.crs, dataset.transform


def _signed(ids: np.ndarray) -> type:
    """Return a small dtype that GDAL knows, with room for the ids and for -1."""
    return np.int16 if ids.max(initial=0) < 2**15 else np.int64


def _only(names: list[str], what: str, advice: str = "Export one alone.") -> str:
    if len(names) != 1:
        raise ValueError(f"it has the {what} {names}. {advice}")
    return names[0]


def _as_ids(
    table: dict[str, np.ndarray], column: str | None, names: Sequence[str] | None
) -> np.ndarray:
    advice = "Pass the one that holds the class as column=."
    column = _only([*table], "columns", advice) if column is None else column
    if column not in table:
        raise ValueError(f"it has no column {column!r}, but {[*table]}. {advice}")
    values = table[column]
    if n_empty := np.sum(pd.isna(values) | (values == "")):
        raise ValueError(f"{n_empty} of its shapes have no value in {column!r}.")
    if names is None and values.dtype == object:
        with suppress(ValueError, TypeError):  # a new column of a GIS is often text
            values = pd.to_numeric(values)
    if values.dtype.kind in "buif":
        return as_integers(values, f"its column {column!r}").clip(-1)
    return np.array(number_names(values, sorted({*values}) if names is None else names))


def _check_overlap(labels: np.ndarray, like: str | os.PathLike) -> np.ndarray:
    if labels.max() < 0:
        raise ValueError(
            f"none of its labels lies on '{like}'. They may cover other places, or one "
            "may lack its coordinate system or declare a wrong one."
        )
    return compact(labels)
