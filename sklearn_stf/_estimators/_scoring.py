"""Count pairs of true and predicted labels, a few maps at a time."""

from collections import Counter
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from .._data import Images, ImageSequence
from .._data._gaps import as_array
from .._data._ids import (
    as_ids,
    check_class_count,
    factorize,
    is_labelled,
    resolve_ignored,
)
from .._data._images import MIN_SIDE
from .._data._items import Items, as_items, holds_numbers, is_lazy, is_path
from .._data._label_maps import LabelMaps, check_label_maps, check_same_size
from .._data._pairing import check_pairs
from .._data._tally import count_pairs
from .._utils import batches, checkpoint
from .._utils._sklearn import _check_sample_weight, _safe_indexing
from ._numbering import check_known, check_names
from ._wrappers import ignored_label, innermost_segmenter, unwrap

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
    else:
        maps = check_label_maps(truth, len(predicted))
        predictions = LabelMaps(predicted)
        if maps.is_lazy and predictions.is_lazy:
            check_pairs(predictions.paths(), maps.paths())
        pairs = _count_maps(maps, predictions, 0, None)
    # What is predicted also tells what a 255 stands beside.
    return _tabulate(pairs, resolve_ignored(np.unique([*pairs]), ignore_label))


def compare_with_truth(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None
) -> Confusion:
    """Compare ``estimator.predict(X)`` with ``y``, in batches if ``X`` is lazy."""
    inner = innermost_segmenter(estimator)
    ignored = ignored_label(inner)
    # X is not validated here: a Pipeline's first step may take anything.
    source = X.given if isinstance(X, Images) else X
    if is_path(source) or not is_lazy(source) or len(source) == 0:
        predicted = estimator.predict(X)
        weights = _check_weights(sample_weight, len(predicted))
        if np.ndim(predicted[0]) == 0:
            return _tabulate(_count_rows(y, np.asarray(predicted), weights), ignored)
        maps = check_label_maps(y, len(predicted))
        pairs = _count_maps(maps, LabelMaps(predicted), 0, weights)
    else:
        maps, pairs = check_label_maps(y, len(source)), Counter()
        weights = _check_weights(sample_weight, len(source))
        check_pairs(Items[Any](as_items(source, "X")).paths(), maps.paths())
        for start, predicted in _predict_in_batches(estimator, source):
            pairs.update(_count_maps(maps, LabelMaps(predicted), start, weights))
    if hasattr(unwrap(estimator)[1], "ignore_label_"):  # predicted in gaps alone
        pairs = Counter({pair: n for pair, n in pairs.items() if pair[1] != ignored})
    confusion = _tabulate(pairs, ignored)
    check_names(getattr(inner, "target_names_in_", None), maps.names)
    if hasattr(inner, "classes_"):
        declared = getattr(inner, "ignore_label", -1)
        check_known(confusion.labels, confusion.matrix, inner.classes_, declared)
    return confusion


def _predict_in_batches(estimator: Any, X: Any) -> Iterator[tuple[int, Any]]:
    for batch in batches(len(X), BATCH_SIZE):
        try:
            yield batch.start, estimator.predict(_safe_indexing(X, batch))
        except ValueError as error:
            if batch.start:
                error.add_note(f"Images are numbered here from X[{batch.start}] on.")
            raise


def _check_weights(sample_weight: Any, n: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return _check_sample_weight(sample_weight, np.empty(n), ensure_non_negative=True)


def _as_labels(y: Any, name: str) -> Any:
    """Like `as_items`, but a flat or nested list of numbers is one array."""
    items = as_items(y, name)
    if isinstance(items, ImageSequence) or holds_numbers(items) or len(items) == 0:
        return items
    if is_lazy(items) or items[0] is None or np.ndim(items[0]) >= 2:
        return items
    return as_array(np.ma.array(list(items)) if np.ndim(items[0]) else list(items))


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
    true_ids, true_codes, true_origin = factorize(as_ids(truth, name), name)
    ids, codes, origin = factorize(as_ids(predicted, other), other)
    counts = np.zeros(len(true_ids) * len(ids), np.int64)
    count_pairs(true_codes, codes, len(ids), true_origin * len(ids) + origin, counts)
    found = np.flatnonzero(counts)
    rows, columns = np.divmod(found, len(ids))
    pairs = zip(true_ids[rows].tolist(), ids[columns].tolist(), strict=True)
    return Counter(dict(zip(pairs, counts[found].tolist(), strict=True)))


def _count_rows(y: Any, predicted: np.ndarray, weights: np.ndarray | None) -> Counter:
    """Count the pairs of labels of a table's pixels."""
    truth = column_or_1d(as_ids(y, "y") if np.ma.is_masked(y) else y)
    pairs = _count(truth, "y", predicted, "predictions")
    if weights is None:
        return pairs
    return Counter(pd.Series(weights).groupby([truth, predicted]).sum().to_dict())


def _count_maps(
    maps: LabelMaps, predictions: LabelMaps, start: int, weights: np.ndarray | None
) -> Counter:
    """Count the pairs of ids in predictions and in the maps from ``start`` on."""
    pairs: Counter = Counter()
    for i in range(start, start + len(predictions)):
        checkpoint()
        if (truth := maps[i]) is None:
            continue
        name = f"the prediction for image {i}"
        if (predicted := predictions[i - start]) is None:
            raise ValueError(f"Expected a label map, but {name} is None.")
        check_same_size(name, predicted.shape, maps.name(i), truth.shape)
        for pair, n in _count(truth, maps.name(i), predicted, name).items():
            pairs[pair] += n if weights is None else n * weights[i]
    return pairs


def _tabulate(pairs: Counter, ignored: int) -> Confusion:
    ids, counts = np.array([*pairs]).reshape(-1, 2), np.array([*pairs.values()])
    is_class = is_labelled(ids, ignored)
    if not (is_scored := is_class[:, 0] & (counts > 0)).any():
        raise ValueError(
            f"There is no labelled pixel to score: the ignored label is {ignored}, "
            "and the gaps of an image do not count."
        )
    if not is_class[is_scored].all():
        ids = np.where(is_class, ids, ignored)
    labels, positions = np.unique(ids[is_scored], return_inverse=True)
    check_class_count(len(labels) - 1, "y")
    matrix = np.zeros((len(labels), len(labels)), counts.dtype)
    np.add.at(matrix, tuple(positions.reshape(-1, 2).T), counts[is_scored])
    return Confusion(labels, matrix, ignored)
