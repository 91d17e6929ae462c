"""Training images too large to read, cut down to where their labels are."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._utils import checkpoint
from ._ids import as_ids, is_labelled, unlabel
from ._images import check_layout
from ._items import is_absent, is_path
from ._label_maps import LabelMaps, as_map, check_same_size, count_axes
from ._readers import open_image
from ._region import Margin, Region, enclose
from ._sequence import ImageSequence
from ._source import Source, is_stored

BY_REGION = ".npy", ".tif", ".tiff", ".zarr"
MAX_WHOLE = 2**26  # pixels; fixed, so that no setting changes the model
# For images and for volumes: what is read of a map at once, a crop, and the margin
# around its labels, beyond which the default probes see little.
SCANNED = {2: (4096, 4096), 3: (64, 512, 512)}
TILE = {2: (512, 512), 3: (32, 256, 256)}
MARGIN = {2: Margin(256), 3: Margin(64, 32)}

Crop = tuple[Any, Any, Region | None]  # an image, its map, and where it is labelled


def crop_to_labels(X: Any, y: Any, ignore_label: Any) -> tuple[Any, Any]:
    """Replace each large stored image by the tiles that have labels, with a margin."""
    if not all(isinstance(each, list | tuple | pd.Series) for each in (X, y)):
        return X, y
    if len(X) != len(y) or all(_open_large(image, None) is None for image in X):
        return X, y
    n_axes = count_axes(X, y)  # only now, since it may read a map
    if all(_open_large(image, n_axes) is None for image in X):
        return X, y
    ignored = int(ignore_label) if isinstance(ignore_label, Integral) else -1
    crops: list[Crop] = []
    for i, (image, labels) in enumerate(zip(X, y, strict=True)):
        if (large := _open_large(image, n_axes)) is None:
            crops.append((image, labels, None))
        elif not is_absent(labels):
            check_layout(large, f"image {i}", n_axes)
            labels = _open_map(labels, n_axes)
            size = labels.shape[:n_axes]
            check_same_size(f"image {i}", large.shape, f"label map {i}", size)
            found = _find_labels(Source.of(labels, n_axes), ignored)
            crops += [(large, labels, at) for at in found]
    if not crops:
        raise ValueError("y has no labelled pixel.")
    return ImageSequence(crops, _read_pixels), CroppedMaps(crops, n_axes)


class CroppedMaps(ImageSequence):
    """The maps of crops. ``own_shares`` is how much of each one's area is its tile."""

    def __init__(self, crops: list[Crop], n_axes: int) -> None:
        super().__init__(crops, _read_labels)
        self.own_shares = np.ones(len(crops))
        for i, (_, labels, box) in enumerate(crops):
            if box is not None:
                face = box.grow(MARGIN[n_axes], labels.shape[:n_axes]).face
                shares = np.divide(TILE[n_axes][-2:], face.shape)
                self.own_shares[i] = shares.clip(max=1).prod()


def _open_large(item: Any, n_axes: int | None) -> Any:
    """Return an image that is large and can be read by region, or None."""
    if is_path(item) and str(item).lower().endswith(BY_REGION):
        item = open_image(item, n_axes)
    is_large = is_stored(item) and math.prod(item.shape[:n_axes]) > MAX_WHOLE
    return item if is_large else None


def _open_map(item: Any, n_axes: int) -> Any:
    opened = _open_large(item, n_axes)
    # Colours are read whole, as they have to be judged.
    is_ids = opened is not None and opened.shape[n_axes:] in ((), (1,))
    return opened if is_ids else LabelMaps([item], n_axes)[0]


def _find_labels(labels: Source, ignored: int) -> Iterator[Region]:
    """Yield the box around the labels of each tile that has any."""
    n_axes = len(labels.shape)
    for block in Region.whole(labels.shape).split(SCANNED[n_axes]):
        checkpoint()
        ids = as_ids(labels.read(block)[..., 0], "a label map")
        if (found := is_labelled(ids, ignored)).any():
            for tile in Region.whole(block.shape).split(TILE[n_axes]):
                if box := enclose(found[tile.slices]):
                    yield box.shift(tile.start).shift(block.start)


def _read_pixels(crop: Crop) -> Any:
    image, _, box = crop
    if box is None:
        return image  # A file is read as any other in ``X``, with its spacing.
    source = Source.of(image, n_axes := len(box.shape))
    return source.holding(source.read(box.grow(MARGIN[n_axes], source.shape)))


def _read_labels(crop: Crop) -> np.ndarray | None:
    _, labels, box = crop
    if box is None:
        return LabelMaps([labels])[0]
    source = Source.of(labels, n_axes := len(box.shape))
    around = box.grow(MARGIN[n_axes], source.shape)
    is_margin = np.ones(around.shape, bool)  # whose labels belong to other tiles
    is_margin[box.within(around).slices] = False
    return unlabel(as_map(source.read(around), "a label map"), is_margin)
