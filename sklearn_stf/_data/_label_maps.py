"""Label maps as they were passed, each checked when it is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._formats import is_grey
from ._gaps import as_array
from ._ids import as_ids
from ._items import Items, as_items, holds_numbers, is_absent, is_path
from ._masks import MaskReader
from ._sequence import ImageSequence


class LabelMaps(Items[np.ndarray | None]):
    """``maps[i]`` is an array of ``(H, W)`` ids, or None."""

    noun = "label map"

    def __init__(self, items: Any) -> None:
        super().__init__(items)
        self._read_file = MaskReader()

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
        return self._read_file(item) if is_path(item) else as_map(item, self.name(i))


def as_map(item: Any, name: str) -> np.ndarray:
    """Return plain ``(H, W)`` ids. As in a file, they may be the levels of a grey."""
    values = as_array(item)
    if values.shape[2:] == (1,) or (values.shape[2:] == (3,) and is_grey(values)):
        values = values[..., 0]
    if values.ndim != 2 or values.dtype.kind not in "buif":
        advice = {
            0: " Segmenters need a label for each pixel, not for each image.",
            1: " If y is a lone label map, wrap it in a list.",
            3: " Read colour-coded masks with read_labels(path, palette=...).",
        }.get(values.ndim, "")
        if values.ndim == 3 and len(values) == 1:
            advice = " Drop the first axis, as rasterio's read(1) does."
        raise ValueError(
            f"Expected integer ids of shape (height, width), but {name} has shape "
            f"{values.shape} and dtype {values.dtype}.{advice}"
        )
    return as_ids(values, name)


def check_label_maps(y: Any, n_images: int) -> LabelMaps:
    """Check, without reading a file, that ``y`` has one map per image."""
    maps = LabelMaps(as_items(y, "y"))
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
    size, map_size = tuple(shape[:2]), tuple(map(int, map_shape))
    if size != map_size:
        advice = ""
        if tuple(shape[1:]) == map_size:
            advice = " The image looks channel-first: use np.moveaxis(image, 0, -1)."
        elif size[::-1] == map_size:
            advice = " One of them may be rotated or transposed."
        raise ValueError(
            f"Expected the same height and width, but {name} has size {size} and "
            f"{map_name} has size {map_size}.{advice}"
        )
