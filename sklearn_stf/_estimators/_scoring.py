"""Count pairs of true and predicted labels, a few maps at a time."""

from collections import Counter
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

from .._data import Images, ImageSequence
from .._data._ids import check_class_count, check_unsmeared, factorize, resolve_ignored
from .._data._images import MIN_SIDE
from .._data._items import as_items, holds_numbers, is_lazy, is_path
from .._data._labels import LabelMaps, check_label_maps, check_same_size
from .._data._tally import count_pairs
from .._utils import batches, checkpoint
from .._utils._sklearn import _safe_indexing
from ._wrappers import ignored_label, innermost_segmenter

BATCH_SIZE = 16  # lazy images per prediction: enough for the threads to share


class Confusion(NamedTuple):
    """Labelled pixels, counted by true label (rows) and predicted label (columns).

    The ignored id is among the labels only if a labelled pixel was predicted as it.
    """

    labels: np.ndarray
    matrix: np.ndarray
    ignored: int

    @property
    def classes(self) -> np.ndarray:
        return self.labels[self.labels != self.ignored]

    def by_class(self) -> dict[str, np.ndarray]:
        """Return the scores of each class, NaN where undefined."""
        sums = self.matrix.diagonal(), self.matrix.sum(axis=1), self.matrix.sum(axis=0)
        hits, true, predicted = np.array(sums)[:, self.labels != self.ignored]
        with np.errstate(invalid="ignore"):
            return {
                "precision": hits / predicted,
                "recall": hits / true,
                "f_measure": 2 * hits / (true + predicted),
                "iou": hits / (true + predicted - hits),
                "support": true,
            }

    def pixel_accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    def mean_class_accuracy(self) -> float:
        return float(np.nanmean(self.by_class()["recall"]))

    def mean_iou(self) -> float:
        return float(self.by_class()["iou"].mean())

    def f_measure(self) -> float:
        return float(self.by_class()["f_measure"].mean())


def compare_labels(y_true: Any, y_pred: Any, ignore_label: int | str) -> Confusion:
    """Compare two collections of label maps, or two plain arrays of one shape."""
    if not isinstance(ignore_label, Integral) and ignore_label != "auto":
        raise ValueError(
            f"ignore_label must be an int or 'auto', got {ignore_label!r}."
        )
    truth, predicted = _as_labels(y_true, "y_true"), _as_labels(y_pred, "y_pred")
    if holds_numbers(truth) and holds_numbers(predicted):
        _refuse_colors(truth)
        pairs = _count(truth, "y_true", predicted, "y_pred")
        if truth.ndim > 1 and truth.size and ignore_label != -1:
            check_unsmeared(truth[(0,) * (truth.ndim - 2)], "y_true")
    else:
        maps = _check_truth(truth, len(predicted), ignore_label)
        pairs = _count_maps(maps, predicted, 0)
    return _tabulate(pairs, ignore_label)


def compare_with_truth(estimator: Any, X: Any, y: Any) -> Confusion:
    """Compare ``estimator.predict(X)`` with ``y``, in batches if ``X`` is lazy."""
    inner = innermost_segmenter(estimator)
    ignored: int | str = ignored_label(inner)
    # A 255 that training never met is as ambiguous now as it would have been then.
    if getattr(inner, "ignore_label", -1) == "auto" and 255 not in inner.classes_:
        ignored = "auto"
    # X is not validated here: a Pipeline's first step may take anything.
    source = X.given if isinstance(X, Images) else X
    if is_path(source) or not is_lazy(source) or len(source) == 0:
        predicted = estimator.predict(X)
        if np.ndim(predicted[0]) == 0:  # the pixels of a table
            pairs = _count(column_or_1d(y), "y", np.asarray(predicted), "predictions")
        else:
            pairs = _count_maps(_check_truth(y, len(predicted), ignored), predicted, 0)
        return _tabulate(pairs, ignored)

    maps = _check_truth(y, len(source), ignored)
    pairs = Counter()
    for batch in batches(len(source), BATCH_SIZE):
        try:
            predicted = estimator.predict(_safe_indexing(source, batch))
        except ValueError as error:
            if batch.start:
                error.add_note(f"Images are numbered here from X[{batch.start}] on.")
            raise
        pairs.update(_count_maps(maps, predicted, batch.start))
    return _tabulate(pairs, ignored)


def _check_truth(y: Any, n_images: int, ignore_label: int | str) -> LabelMaps:
    """Return the true maps, of which the first stands for all as to smears."""
    maps = check_label_maps(y, n_images)
    if n_images and ignore_label != -1 and (first := maps.peek(0)) is not None:
        check_unsmeared(first, maps.name(0))
    return maps


def _as_labels(y: Any, name: str) -> Any:
    """Like `as_items`, but a flat or nested list of numbers is one array."""
    items = as_items(y, name)
    if isinstance(items, ImageSequence) or holds_numbers(items) or len(items) == 0:
        return items
    if items[0] is None or is_path(items[0]) or np.ndim(items[0]) >= 2:
        return items
    return np.array(list(items))


def _refuse_colors(truth: np.ndarray) -> None:
    is_large = truth.ndim == 3 and min(truth.shape[:2]) >= MIN_SIDE
    if (truth.ndim > 3 or is_large) and truth.shape[-1] in (3, 4):
        raise ValueError(
            f"Expected ids, but y_true has shape {truth.shape}, as colour-coded masks "
            "do. Read them with read_labels(path, palette=...)."
        )


def _count(truth: np.ndarray, name: str, predicted: np.ndarray, other: str) -> Counter:
    """Count the pairs of ids in two arrays of one shape."""
    if truth.shape != predicted.shape:
        raise ValueError(
            "Expected true and predicted labels of the same shape, got "
            f"{truth.shape} and {predicted.shape}."
        )
    true_ids, true_codes = factorize(truth, name)
    ids, codes = factorize(predicted, other)
    counts = np.zeros(len(true_ids) * len(ids), np.int64)
    count_pairs(true_codes, codes, len(ids), counts)
    found = np.flatnonzero(counts)
    rows, columns = np.divmod(found, len(ids))
    pairs = zip(true_ids[rows].tolist(), ids[columns].tolist(), strict=True)
    return Counter(dict(zip(pairs, counts[found].tolist(), strict=True)))


def _count_maps(maps: LabelMaps, y_pred: Any, start: int) -> Counter:
    """Count the pairs of ids in predictions and in the maps from ``start`` on."""
    pairs: Counter = Counter()
    predictions = LabelMaps(y_pred)
    for i in range(start, start + len(predictions)):
        checkpoint()
        if (truth := maps[i]) is None:
            continue
        name = f"the prediction for image {i}"
        if (predicted := predictions[i - start]) is None:
            raise ValueError(f"Expected a label map, but {name} is None.")
        check_same_size(name, predicted.shape, maps.name(i), truth.shape)
        pairs.update(_count(truth, maps.name(i), predicted, name))
    return pairs


def _tabulate(pairs: Counter, ignore_label: int | str) -> Confusion:
    ignored = resolve_ignored(np.unique([true for true, _ in pairs]), ignore_label)
    pairs = Counter({pair: n for pair, n in pairs.items() if pair[0] != ignored})
    if not pairs:
        raise ValueError(
            f"There is no labelled pixel to score: the ignored label is {ignored}."
        )
    labels, positions = np.unique(list(pairs), return_inverse=True)
    check_class_count(len(labels) - 1, "y")
    matrix = np.zeros((len(labels), len(labels)), np.int64)
    matrix[tuple(positions.reshape(-1, 2).T)] = list(pairs.values())
    return Confusion(labels, matrix, ignored)
