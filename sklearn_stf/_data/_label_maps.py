"""Label maps as they were passed, each checked when it is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._formats import MAX_COLORS, NO_VOLUMES, is_grey, peek_shape
from ._gaps import as_array, is_chunked
from ._ids import as_ids
from ._images import AXES
from ._items import Items, as_items, holds_numbers, is_absent, is_path
from ._masks import MaskReader
from ._sequence import ImageSequence


class LabelMaps(Items[np.ndarray | None]):
    """``maps[i]`` is an array of ids, or None. It has ``n_axes``, if that is given."""

    noun = "label map"

    def __init__(self, items: Any, n_axes: int | None = None) -> None:
        super().__init__(items)
        self._read_file, self._n_axes = MaskReader(), n_axes

    @property
    def names(self) -> Sequence[str] | None:
        """The name of each id, if the maps that were read have any."""
        items = self._items
        reader = items._functions[-1] if isinstance(items, ImageSequence) else None
        return getattr(reader, "names", self._read_file.names)

    def _read(self, i: int) -> np.ndarray | None:
        item = self._items[i]
        if is_absent(item):
            return None
        item = self._read_file(item) if is_path(item) else item
        return as_map(item, self.name(i), self._n_axes)


def as_map(item: Any, name: str, n_axes: int | None = None) -> np.ndarray:
    """Return plain ids. As in a file, they may be the levels of a grey."""
    values = as_array(item)
    own = map_axes(values.shape)
    if values.shape[own:] == (1,) or (values.shape[own:] == (3,) and is_grey(values)):
        values = values[..., 0]
    if not values.ndim == own == (n_axes or own) or values.dtype.kind not in "buif":
        advice = {
            0: " Segmenters need a label for each pixel, not for each image.",
            1: " If y is a lone label map, wrap it in a list.",
            own + 1: " Read colour-coded masks with read_labels(path, palette=...).",
        }.get(values.ndim, "")
        if (own, n_axes) == (3, 2):
            advice = f" {NO_VOLUMES}"
            if len(values) == 1:
                advice = " Drop the first axis, as rasterio's read(1) does."
        raise ValueError(
            f"Expected integer ids of shape ({AXES[n_axes or own]}), but {name} has "
            f"shape {values.shape} and dtype {values.dtype}.{advice}"
        )
    return as_ids(values, name)


def map_axes(shape: Sequence[int]) -> int:
    """Tell the labels of a volume from those of an image, which may be colours."""
    return 3 if len(shape) > 2 and shape[2] > MAX_COLORS else 2


def count_axes(X: Any, y: Any) -> int:
    """Return 3 if the first label map makes the samples volumes, and else 2."""
    if is_chunked(y) and y.shape[1:2] != (1,):  # of which one item may be huge
        return map_axes(y.shape[1:])
    is_listed = isinstance(y, Sequence | ImageSequence) or getattr(y, "ndim", 0) > 0
    if not is_listed or is_path(y):
        return 2
    maps = getattr(y, "iloc", y)
    for i in range(len(y)):
        if is_absent(item := maps[i]):
            continue
        shape = _shape(item)
        if map_axes(shape) == 3 and shape[0] == 1:  # as rasterio reads an image's, too
            images = as_items(getattr(X, "given", X), "X")
            return 3 if i < len(images) and _shape(images[i])[:3] == shape else 2
        return map_axes(shape)
    return 2


def _shape(item: Any) -> tuple[int, ...]:
    return peek_shape(item) if is_path(item) else np.shape(item)


def check_label_maps(y: Any, n_images: int, n_axes: int | None = None) -> LabelMaps:
    """Check, without reading a file, that ``y`` has one map per image."""
    maps = LabelMaps(as_items(y, "y"), n_axes)
    if holds_numbers(maps._items) and maps._items.ndim == 0:
        raise ValueError(f"y must hold one label map per image, got {y!r}.")
    if len(maps) != n_images:
        raise ValueError(
            f"Expected one label map per image, got {n_images} image(s) and "
            f"{len(maps)} label map(s). If either is a lone array, wrap it in a list."
        )
    return maps


def check_same_size(name: str, shape: Any, map_name: str, map_shape: Any) -> None:
    """Raise unless an image, or its prediction, is as large as its label map."""
    size, map_size = tuple(shape[: len(map_shape)]), tuple(map(int, map_shape))
    if size != map_size:
        advice = ""
        if tuple(shape[1:]) == map_size:
            advice = " The image looks channel-first: use np.moveaxis(image, 0, -1)."
        elif size[::-1] == map_size:
            advice = " One of them may be rotated or transposed."
        sides = "depth, height and width" if len(map_size) == 3 else "height and width"
        raise ValueError(
            f"Expected the same {sides}, but {name} has size {size} and "
            f"{map_name} has size {map_size}.{advice}"
        )
