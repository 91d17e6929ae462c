"""Training images too large to read, cut down to where their labels are."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._utils import checkpoint
from ._ids import is_labelled, unlabel
from ._images import check_layout
from ._items import is_absent, is_path
from ._label_maps import LabelMaps, as_map, check_same_size
from ._readers import open_image, read_image
from ._region import Region
from ._sequence import ImageSequence
from ._source import Source, is_stored

BY_REGION = ".npy", ".tif", ".tiff", ".zarr"
MAX_WHOLE = 2**26  # pixels; fixed, so that no setting changes the model
SCANNED, TILE = 4096, 512  # pixels across what is read of a map at once, and a crop
MARGIN = 256  # pixels around the labels, which the default probes do not see beyond

Crop = tuple[Any, Any, Region | None]  # an image, its map, and where it is labelled


def crop_to_labels(X: Any, y: Any, ignore_label: Any) -> tuple[Any, Any]:
    """Replace each large stored image by the tiles that have labels, with a margin."""
    if not all(isinstance(each, list | tuple | pd.Series) for each in (X, y)):
        return X, y
    if len(X) != len(y) or all(_open_large(image) is None for image in X):
        return X, y
    ignored = int(ignore_label) if isinstance(ignore_label, Integral) else -1
    crops: list[Crop] = []
    for i, (image, labels) in enumerate(zip(X, y, strict=True)):
        if (large := _open_large(image)) is None:
            crops.append((image, labels, None))
        elif not is_absent(labels):
            check_layout(large, f"image {i}")
            labels = _open_map(labels)
            check_same_size(f"image {i}", large.shape, f"label map {i}", labels.shape)
            crops += [(large, labels, at) for at in _find_labels(labels, ignored)]
    if not crops:
        raise ValueError("y has no labelled pixel.")
    return ImageSequence(crops, _read_pixels), ImageSequence(crops, _read_labels)


def _open_large(item: Any) -> Any:
    """Return an image that is large and can be read by region, or None."""
    if is_path(item):
        item = open_image(item) if str(item).lower().endswith(BY_REGION) else None
    return item if is_stored(item) and math.prod(item.shape[:2]) > MAX_WHOLE else None


def _open_map(item: Any) -> Any:
    opened = _open_large(item)
    return LabelMaps([item])[0] if opened is None else opened


def _find_labels(labels: Any, ignored: int) -> Iterator[Region]:
    """Yield the box around the labels of each tile that has any."""
    for block in Region.whole(labels.shape[:2]).split([SCANNED] * 2):
        checkpoint()
        ids = as_map(Source.of(labels).read(block), "a label map")
        if not (found := is_labelled(ids, ignored)).any():
            continue
        for tile in Region.whole(block.shape).split([TILE] * 2):
            rows, cols = (
                np.flatnonzero(found[tile.slices].any(axis)) for axis in (1, 0)
            )
            if len(rows):
                box = np.array([(rows[0], cols[0]), (rows[-1] + 1, cols[-1] + 1)])
                yield Region(*map(tuple, (box + tile.start + block.start).tolist()))


def _read_pixels(crop: Crop) -> np.ndarray:
    image, _, box = crop
    if box is None:
        return read_image(image) if is_path(image) else image
    source = Source.of(image)
    return source.read(box.grow(MARGIN, source.shape))


def _read_labels(crop: Crop) -> np.ndarray | None:
    _, labels, box = crop
    if box is None:
        return LabelMaps([labels])[0]
    around = box.grow(MARGIN, labels.shape[:2])
    is_margin = np.ones(around.shape, bool)  # whose labels belong to other tiles
    is_margin[box.within(around).slices] = False
    return unlabel(as_map(Source.of(labels).read(around), "a label map"), is_margin)
