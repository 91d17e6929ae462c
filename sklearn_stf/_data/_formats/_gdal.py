"""What only GDAL reads right. It comes with rasterio, in the extra ``geo``."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils import import_extra

# GDAL appends these to a raster's name, for what it does not write into the file.
SIDECARS = ".aux.xml", ".msk", ".ovr"


@contextmanager
def open_dataset(path: str | os.PathLike, mode: str = "r", **profile: Any) -> Iterator:
    """Open a local file with rasterio, quietly if it has no georeference."""
    rasterio = import_extra("rasterio", "geo", f"The file '{path}'")
    with warnings.catch_warnings(
        action="ignore", category=rasterio.errors.NotGeoreferencedWarning
    ):
        dataset = rasterio.open(Path(path).absolute(), mode, **profile)
    with dataset:
        yield dataset


def read_by_gdal(path: str | os.PathLike) -> np.ndarray:
    with open_dataset(path) as dataset:
        return np.moveaxis(dataset.read(), 0, -1)
