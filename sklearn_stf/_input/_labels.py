"""One view of everything that may be passed as a segmenter's ``y``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._parallel import thread_map
from ._ids import (
    MIN_SPECK_IDS,
    check_class_count,
    check_plausible,
    check_unsmeared,
    compact,
    count_ids,
    factorize,
    resolve_ignored,
)
from ._images import Images, missing_pixels
from ._items import Items, as_array, as_items, holds_numbers, is_path
from ._masks import MaskReader
from ._tally import look_up


class LabelMaps(Items[np.ndarray | None]):
    """Label maps as they were passed: ``maps[i]`` is ``(H, W)``, or None."""

    noun = "label map"

    def __init__(self, items: Any) -> None:
        super().__init__(items)
        self._read_file = MaskReader()

    def _read(self, i: int) -> np.ndarray | None:
        item = self._items[i]
        if item is None:
            return None
        values = (
            self._read_file(item) if is_path(item) else as_array(item, self.name(i))
        )
        if values.ndim == 3 and values.shape[-1] == 1:
            values = values[..., 0]
        if values.ndim != 2 or values.dtype.kind not in "buif":
            advice = {
                0: " Segmenters need a label for each pixel, not for each image.",
                1: " If y is a lone label map, wrap it in a list.",
                3: " Read colour-coded masks with read_labels(path, palette=...).",
            }.get(values.ndim, "")
            raise ValueError(
                f"Expected integer ids of shape (height, width), but {self.name(i)} "
                f"has shape {values.shape} and dtype {values.dtype}.{advice}"
            )
        return values


@dataclass(frozen=True, eq=False)
class Labels:
    """Validated training labels: ``labels[i]`` is a raw ``(H, W)`` map.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted ids, without the ignored one.
    counts : ndarray of shape (n_images, n_classes)
        The pixels of each class in each image.
    ignored : int
        The id of unlabelled pixels.
    shapes : ndarray of shape (n_images, 2)
        The height and width of each map.
    stack : ndarray of shape (n_images, H, W) or None
        All maps, if ``y`` was one array of them or the labels of a table.
    """

    classes: np.ndarray
    counts: np.ndarray
    ignored: int
    shapes: np.ndarray
    stack: np.ndarray | None
    _maps: LabelMaps
    _images: Images

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, i: int) -> np.ndarray:
        values = self._maps.peek(i) if self.stack is None else self.stack[i]
        if values is None:
            return np.broadcast_to(self.ignored, self.shapes[i])
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return int16 class indices for any part of a map, -1 where unlabelled."""
        if self._images.is_table:
            return _find(values, self.classes)
        ids, codes = factorize(values, "y")
        indices = np.empty(values.shape, np.int16)
        look_up(codes, _find(ids, self.classes), indices.reshape(-1))
        return indices

    def check_shape(self, i: int, image: np.ndarray) -> None:
        """Raise unless map ``i`` has the size of its image."""
        check_same_size(
            self._images.name(i), image.shape, self._maps.name(i), self.shapes[i]
        )


def check_labels(
    y: Any, images: Images, ignore_label: int | str, n_jobs: int | None = None
) -> Labels:
    """Validate and count the labels of ``images``, in one pass over ``y``."""
    if y is None:
        raise ValueError(
            "A segmenter requires y to be passed, but the target y is None."
        )
    if images.is_table:
        labels = _check_table_labels(y, images, ignore_label)
    else:
        labels = _check_label_maps(y, images, ignore_label, n_jobs)
    if not images.is_table and not images.is_lazy:
        for i, image in enumerate(images):
            labels.check_shape(i, image)
    return labels


def decode_labels(indices: np.ndarray, classes: np.ndarray, ignored: int) -> np.ndarray:
    """Return the ids for class indices, and ``ignored`` for the index -1."""
    if indices.min(initial=0) < 0:
        classes = compact(np.append(classes.astype(np.int64), ignored))
    return classes[indices]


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


def _check_table_labels(y: Any, images: Images, ignore_label: int | str) -> Labels:
    assert images.stack is not None
    if np.asarray(y).shape[1:] not in ((), (1,)):
        raise ValueError(
            "A 2-D X is a table of pixels, so y should be a 1d array, got shape "
            f"{np.asarray(y).shape}. If X is a lone image, wrap it in a list."
        )
    y = column_or_1d(y, warn=True)
    check_consistent_length(images.stack, y)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    ids = np.unique(y)
    ignored = resolve_ignored(ids, ignore_label)
    classes = ids[_is_class(ids, ignored)]
    counts = (_find(y, classes)[:, None] == np.arange(len(classes))).astype(np.int64)
    stack = y[:, None, None]
    shapes = np.ones((len(y), 2), np.intp)
    return Labels(classes, counts, ignored, shapes, stack, LabelMaps(stack), images)


def _check_label_maps(
    y: Any, images: Images, ignore_label: int | str, n_jobs: int | None
) -> Labels:
    maps = check_label_maps(y, len(images))

    has_gaps = _has_gaps(images)

    def scan(i: int) -> tuple[np.ndarray, np.ndarray, tuple[int, ...], bool]:
        values = maps.peek(i)
        if values is None:
            nothing = np.empty(0, np.int64)
            return nothing, nothing, tuple(images.full_shape(i)), True
        ids, counts = count_ids(values, maps.name(i))
        if len(ids) > MIN_SPECK_IDS and ignore_label != -1:
            check_unsmeared(values, maps.name(i))
        if has_gaps and (missing := missing_pixels(images.peek(i))) is not None:
            # Labels under NaN must not sway the classes' weights.
            check_same_size(images.name(i), missing.shape, maps.name(i), values.shape)
            ids, counts = count_ids(values[~missing], maps.name(i))
        return ids, counts, values.shape, values.dtype == bool

    found, counted, shapes, are_bool = zip(
        *thread_map(scan, range(len(maps)), n_jobs, "Reading labels"), strict=True
    )
    ids, columns = np.unique(np.concatenate(found), return_inverse=True)
    check_class_count(len(ids) - 1, "y")
    counts = np.zeros((len(maps), len(ids)), np.int64)
    rows = np.repeat(np.arange(len(maps)), list(map(len, found)))
    counts[rows, columns] = np.concatenate(counted)

    if len(ids):
        check_plausible(ids, counts.sum(axis=0), ignore_label)
    ignored = resolve_ignored(ids, ignore_label)
    is_class = _is_class(ids, ignored)
    classes = ids[is_class].astype(bool) if all(are_bool) else compact(ids[is_class])
    items = maps._items
    stack = items.reshape(items.shape[:3]) if holds_numbers(items) else None
    counts = np.ascontiguousarray(counts[:, is_class])
    return Labels(classes, counts, ignored, np.array(shapes), stack, maps, images)


def _has_gaps(images: Images) -> bool:
    """Judge by a few images whether NaN pixels are common enough to matter."""
    return images.peek(0).dtype.kind == "f" and any(
        missing_pixels(images.peek(i)) is not None for i in images.spread(32)
    )


def _is_class(ids: np.ndarray, ignored: int) -> np.ndarray:
    is_class = ids != ignored
    if not is_class.any():
        raise ValueError(
            f"y has no labelled pixel: every label map is None or holds only "
            f"{ignored}, the ignored label, where the images are finite."
        )
    check_class_count(is_class.sum(), "y")
    return is_class


def _find(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the position of each value among the sorted classes, or -1."""
    positions = np.searchsorted(classes, values).clip(max=len(classes) - 1)
    return np.where(classes[positions] == values, positions, -1).astype(np.int16)
