"""One view of everything that may be passed as a segmenter's ``y``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._utils import thread_map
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
from ._images import Images
from ._items import Items, as_array, as_items, holds_numbers, is_path
from ._masks import MaskReader
from ._region import Region, central_pixels
from ._sequence import ImageSequence
from ._source import Source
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
        name = self.name(i)
        values = self._read_file(item) if is_path(item) else as_array(item, name)
        if values.ndim == 3 and values.shape[-1] == 1:
            values = values[..., 0]
        if values.ndim != 2 or values.dtype.kind not in "buif":
            advice = {
                0: " Segmenters need a label for each pixel, not for each image.",
                1: " If y is a lone label map, wrap it in a list.",
                3: " Read colour-coded masks with read_labels(path, palette=...).",
            }.get(values.ndim, "")
            raise ValueError(
                f"Expected integer ids of shape (height, width), but {name} has shape "
                f"{values.shape} and dtype {values.dtype}.{advice}"
            )
        return values


@dataclass(frozen=True, eq=False)
class Labels:
    """Validated training labels: ``labels[i]`` is a raw ``(H, W)`` map."""

    classes: np.ndarray  # the sorted ids, without the ignored one
    counts: np.ndarray  # (n_images, n_classes) pixels
    ignored: int
    shapes: np.ndarray  # (n_images, 2)
    _maps: Items[np.ndarray | None]
    images: Images

    def __getitem__(self, i: int) -> np.ndarray:
        values = self._maps.peek(i)
        if values is None:
            return np.broadcast_to(self.ignored, self.shapes[i])
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return int16 class indices for any part of a map, -1 where unlabelled."""
        ids, codes = factorize(values, "y")
        positions = np.searchsorted(self.classes, ids).clip(max=len(self.classes) - 1)
        table = np.where(self.classes[positions] == ids, positions, -1)
        indices = np.empty(values.shape, np.int16)
        look_up(codes, table.astype(np.int16), indices.reshape(-1))
        return indices

    def open(self, i: int, image: Source) -> Callable[[Region], np.ndarray]:
        """Check map ``i`` against its image, and return what encodes its regions."""
        shape, values = (*image.shape, image.n_channels), self[i]
        check_same_size(self.images.name(i), shape, self._maps.name(i), values.shape)
        return lambda region: self.encode(values[region.slices])

    def resample(self, shapes: np.ndarray) -> "Labels":
        """Give each map one of ``shapes``, by its nearest pixels, and lose no class."""

        def read(i: int) -> np.ndarray:
            values = self[i]
            rows, cols = map(central_pixels, values.shape, values.shape, shapes[i])
            nearest = values[rows][:, cols]
            present = self.classes[self.counts[i] > 0]
            for lost in present[~np.isin(present, nearest)]:
                at = np.argwhere(values == lost) * shapes[i] // values.shape
                nearest[*at.T] = lost
            return nearest

        areas = shapes.prod(axis=1) / self.shapes.prod(axis=1)
        counts = np.ceil(self.counts * areas[:, None]).astype(np.int64)
        return replace(self._read_by(read), counts=counts, shapes=shapes)

    def merge_repeats(self) -> tuple["Labels", dict[int, int]]:
        """Join the maps of an image that comes again with other pixels labelled.

        It must not count as several images. Also returns where each map has gone.
        """
        firsts: dict[Any, int] = {}
        merged: dict[int, np.ndarray] = {}
        homes, counts = {}, self.counts.copy()
        for i in np.flatnonzero(counts.any(axis=1)).tolist():
            first = firsts.setdefault(self.images.identity(i), i)
            if first == i or any(self.shapes[i] != self.shapes[first]):
                continue
            old, new = merged[first] if first in merged else self[first], self[i]
            if not ((old != self.ignored) & (new != self.ignored)).any():
                merged[first], homes[i] = np.where(new == self.ignored, old, new), first
                counts[first], counts[i] = counts[first] + counts[i], 0
        if not homes:
            return self, homes
        labels = self._read_by(lambda i: merged[i] if i in merged else self[i])
        return replace(labels, counts=counts), homes

    def _read_by(self, read: Callable[[int], np.ndarray]) -> "Labels":
        maps = LabelMaps(ImageSequence(range(len(self.shapes)), read))
        return replace(self, _maps=maps)


def check_labels(
    y: Any, images: Images, ignore_label: int | str, n_jobs: int | None = None
) -> Labels:
    """Validate and count the labels of ``images``, in one pass over ``y``.

    The labels of a table become one map, which suits ``images.as_column()``.
    """
    if y is None:
        raise ValueError(
            "A segmenter requires y to be passed, but the target y is None."
        )
    if images.is_table:
        return _check_table_labels(y, images.as_column(), ignore_label)
    labels = _check_label_maps(y, images, ignore_label, n_jobs)
    for i in range(0 if images.is_lazy else len(images)):
        if images.full_shape(i) != tuple(labels.shapes[i]):
            labels.open(i, images[i])  # refuses it before any work is done
    return labels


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
    if np.asarray(y).shape[1:] not in ((), (1,)):
        raise ValueError(
            "A 2-D X is a table of pixels, so y should be a 1d array, got shape "
            f"{np.asarray(y).shape}. If X is a lone image, wrap it in a list."
        )
    y = column_or_1d(y, warn=True)
    check_consistent_length(images[0].read(), y)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    ids, counts = np.unique(y, return_counts=True)
    ignored = resolve_ignored(ids, ignore_label)
    is_class = _is_class(ids, ignored)
    maps, shapes = Items[Any]([y[:, None]]), np.array([(len(y), 1)])
    return Labels(ids[is_class], counts[None, is_class], ignored, shapes, maps, images)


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
        if has_gaps and (missing := images.peek(i).missing()) is not None:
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
    counts = np.ascontiguousarray(counts[:, is_class])
    return Labels(classes, counts, ignored, np.array(shapes), maps, images)


def _has_gaps(images: Images) -> bool:
    """Judge by a few images whether NaN pixels are common enough to matter."""
    return images.peek(0).dtype.kind == "f" and any(
        images.peek(i).missing() is not None for i in images.survey()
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
