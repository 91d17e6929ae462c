"""One view of everything that may be passed as a segmenter's ``y``."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._utils import thread_map
from ._canvas import check_painted
from ._ids import (
    as_ids,
    check_class_count,
    compact,
    count_ids,
    factorize,
    is_labelled,
    resolve_ignored,
)
from ._images import Images
from ._items import Items
from ._label_maps import LabelMaps, check_label_maps, check_same_size
from ._pairing import check_pairs
from ._region import Region, central_pixels, pick
from ._sequence import ImageSequence
from ._smears import MIN_STRAY_IDS, check_unsmeared
from ._source import Source
from ._tally import look_up


@dataclass(frozen=True, eq=False)
class Labels:
    """Validated training labels: ``labels[i]`` is a raw map of ids."""

    classes: np.ndarray  # the sorted ids, without the ignored one
    counts: np.ndarray  # (n_images, n_classes) pixels
    ignored: int
    shapes: np.ndarray  # (n_images, n_axes)
    _maps: Items[np.ndarray | None]
    images: Images
    names: Sequence[str] | None = None  # of the ids, if their files gave any
    own_shares: np.ndarray | float = 1  # of each map, if it is a crop with a margin

    def __getitem__(self, i: int) -> np.ndarray:
        values = self._maps.peek(i)
        if values is None:
            return np.broadcast_to(self.ignored, self.shapes[i])
        return values

    @cached_property
    def areas(self) -> np.ndarray:
        """The pixels of each image, or of the slices of a volume that have labels."""
        areas = self.shapes[:, -2:].prod(axis=1)
        if self.images.n_axes == 3:
            for i in range(len(areas)):
                areas[i] *= is_labelled(self[i], self.ignored).any(axis=(1, 2)).sum()
        return areas * self.own_shares

    def survey(self, n: int) -> list[int]:
        """Return the positions of up to ``n`` maps that have labels, evenly spaced."""
        labelled = np.flatnonzero(self.counts.any(axis=1))
        return labelled[:: -(len(labelled) // -n)].tolist()

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return int16 class indices for any part of a map, -1 where unlabelled."""
        ids, codes, origin = factorize(values, "y")
        positions = np.searchsorted(self.classes, ids).clip(max=len(self.classes) - 1)
        table = np.where(self.classes[positions] == ids, positions, -1)
        indices = np.empty(values.shape, np.int16)
        look_up(codes, origin, table.astype(np.int16), indices.reshape(-1))
        return indices

    def open(self, i: int, image: Source) -> Callable[[Region], np.ndarray]:
        """Check map ``i`` against its image, and return what encodes its regions."""
        shape, values = (*image.shape, image.n_channels), self[i]
        check_same_size(self.images.name(i), shape, self._maps.name(i), values.shape)
        return lambda region: self.encode(values[region.slices])

    def resample(self, shapes: np.ndarray) -> Labels:
        """Give each map one of ``shapes``, by its nearest pixels, and lose no class."""

        def read(i: int) -> np.ndarray:
            values = self[i]
            rows, cols = map(
                central_pixels, values.shape, values.shape, shapes[i], strict=True
            )
            nearest = pick(values, rows, cols)
            present = self.classes[self.counts[i] > 0]
            for lost in present[~np.isin(present, nearest)]:
                at = np.argwhere(values == lost) * shapes[i] // values.shape
                nearest[*at.T] = lost
            return nearest

        areas = shapes.prod(axis=1) / self.shapes.prod(axis=1)
        counts = np.ceil(self.counts * areas[:, None]).astype(np.int64)
        return replace(self._read_by(read), counts=counts, shapes=shapes)

    def merge_repeats(self) -> tuple[Labels, dict[int, int]]:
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
            is_new = is_labelled(new, self.ignored)
            if not (is_labelled(old, self.ignored) & is_new).any():
                merged[first], homes[i] = np.where(is_new, new, old), first
                counts[first], counts[i] = counts[first] + counts[i], 0
        if not homes:
            return self, homes
        labels = self._read_by(lambda i: merged[i] if i in merged else self[i])
        return replace(labels, counts=counts), homes

    def _read_by(self, read: Callable[[int], np.ndarray]) -> Labels:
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
    for i, shape in enumerate(labels.shapes):
        if not images.is_lazy and images.full_shape(i) != tuple(shape):
            labels.open(i, images[i])  # refuses it before any work is done
    if ignore_label == "auto":

        def open_pair(i: int) -> tuple[Source, Callable[[Region], np.ndarray]]:
            image = images.peek(i)
            return image, labels.open(i, image)

        check_painted(labels.classes, labels.counts, labels.areas, open_pair)
    return labels


def _check_table_labels(y: Any, images: Images, ignore_label: int | str) -> Labels:
    if np.asarray(y).shape[1:] not in ((), (1,)):
        raise ValueError(
            "A 2-D X is a table of pixels, so y should be a 1d array, got shape "
            f"{np.asarray(y).shape}. If X is a lone image, wrap it in a list."
        )
    y = column_or_1d(as_ids(y, "y") if np.ma.is_masked(y) else y, warn=True)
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
    maps = check_label_maps(y, len(images), images.n_axes)
    if images.is_lazy and maps.is_lazy:
        check_pairs(images.paths(), maps.paths())

    # Labels in gaps must be no class and sway no weight. A few images tell if any are.
    def have_gaps(chosen: Iterable[int]) -> bool:
        return any(images.missing(i) is not None for i in chosen)

    has_gaps = have_gaps(images.survey())
    ids, counts, shapes, is_bool = _count(maps, images, has_gaps, n_jobs)
    if not has_gaps and have_gaps({*counts.argmax(axis=0).tolist()}):
        ids, counts, shapes, is_bool = _count(maps, images, True, n_jobs)

    n_ids = np.count_nonzero(counts, axis=1)
    richest = int(n_ids.argmax())
    if ignore_label != -1 and n_ids[richest] >= MIN_STRAY_IDS + 2:
        check_unsmeared(cast(np.ndarray, maps.peek(richest)), maps.name(richest))
    ignored = resolve_ignored(ids, ignore_label)
    is_class = _is_class(ids, ignored)
    if is_class.sum() == 1 and not is_class.all():
        raise ValueError(
            f"y has one class, {ids[is_class][0]}, and nothing to tell it from. If its "
            "unlabelled pixels are the background, give them an id, as "
            "np.maximum(read_labels(path), 0) does. Otherwise label a second class."
        )
    classes = ids[is_class].astype(bool) if is_bool else compact(ids[is_class])
    counts = np.ascontiguousarray(counts[:, is_class])
    shares = getattr(y, "own_shares", 1)
    return Labels(classes, counts, ignored, shapes, maps, images, maps.names, shares)


def _count(
    maps: LabelMaps, images: Images, skip_gaps: bool, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the ids, their counts in each map, the shapes, and if all are bool."""

    def scan(i: int) -> tuple[np.ndarray, np.ndarray, tuple[int, ...], bool]:
        values = maps.peek(i)
        if values is None:
            nothing = np.empty(0, np.int64)
            return nothing, nothing, tuple(images.full_shape(i)), True
        shape, name = values.shape, maps.name(i)
        if skip_gaps and (missing := images.missing(i)) is not None:
            check_same_size(images.name(i), missing.shape, name, shape)
            values = values[~missing]
        return *count_ids(values, name), shape, values.dtype == bool

    found, counted, shapes, are_bool = zip(
        *thread_map(scan, range(len(maps)), n_jobs, "Reading labels"), strict=True
    )
    ids, columns = np.unique(np.concatenate(found), return_inverse=True)
    check_class_count(len(ids[ids >= 0]) - 1, "y")
    counts = np.zeros((len(maps), len(ids)), np.int64)
    rows = np.repeat(np.arange(len(maps)), list(map(len, found)))
    counts[rows, columns] = np.concatenate(counted)
    return ids, counts, np.array(shapes), all(are_bool)


def _is_class(ids: np.ndarray, ignored: int) -> np.ndarray:
    is_class = is_labelled(ids, ignored)
    if not is_class.any():
        raise ValueError(
            "y has no labelled pixel: every label map is None or holds only "
            f"negative ids or the ignored {ignored} where the images are finite."
        )
    check_class_count(is_class.sum(), "y")
    return is_class
