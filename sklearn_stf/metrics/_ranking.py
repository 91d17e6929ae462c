"""Scores of ranked answers."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import (
    check_array,
    check_consistent_length,
    check_scalar,
    column_or_1d,
)


def recall_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 1,
    labels: ArrayLike | None = None,
    tolerance: float = 0,
) -> float:
    """Compute the share of queries whose true place is among the best ``k``.

    Unlike in :func:`sklearn.metrics.top_k_accuracy_score`, a place without a column,
    such as one that a training fold lacks, is a miss and not an error. Ties go to the
    earlier column, so that ``k=1`` gives the accuracy of ``predict``.

    Parameters
    ----------
    y_true : array-like of shape (n_queries,)
        The true places.
    y_score : array-like of shape (n_queries, n_places)
        Scores, such as those of ``predict_proba``. Higher is better.
    k : int, default=1
        The number of answers allowed.
    labels : array-like of shape (n_places,), default=None
        The place of each column, usually ``classes_``. By default, the sorted places
        in ``y_true``.
    tolerance : float, default=0
        How far an answer may be from the truth and still be right. Above 0 the places
        must be numbers, such as those of a route's frames.

    Returns
    -------
    float
        The recall, from 0 to 1.

    Examples
    --------
    >>> from sklearn_stf.metrics import recall_at_k
    >>> scores = [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2]]
    >>> recall_at_k(["lab", "pier"], scores, k=2, labels=["gate", "lab", "pier"])
    0.5
    >>> recall_at_k([1, 2], scores, labels=[0, 1, 2], tolerance=1)
    0.5
    """
    check_scalar(k, "k", Integral, min_val=1)
    check_scalar(tolerance, "tolerance", Real, min_val=0)
    truth = column_or_1d(y_true)
    scores = check_array(y_score, input_name="y_score")
    check_consistent_length(truth, scores)
    places = pd.Index(np.unique(truth) if labels is None else column_or_1d(labels))
    if len(places) != scores.shape[1] or not places.is_unique:
        raise ValueError(
            f"Expected a distinct label for each of the {scores.shape[1]} columns of "
            f"y_score, got {places.nunique()}. Pass labels=estimator.classes_."
        )
    if not tolerance:
        is_right = places.get_indexer(pd.Index(truth))[:, None] == range(len(places))
    elif {truth.dtype.kind, places.dtype.kind} <= set("iuf"):
        is_right = abs(truth[:, None] - places.to_numpy(float)) <= tolerance
    else:
        raise ValueError(
            "A tolerance needs places that are numbers, but y_true has dtype "
            f"{truth.dtype} and labels {places.dtype}. Number them along the route."
        )
    columns = np.where(is_right, scores, -np.inf).argmax(axis=1, keepdims=True)
    own = np.take_along_axis(scores, columns, axis=1)
    is_ahead = (scores > own) | ((scores == own) & (np.arange(len(places)) < columns))
    return float(np.mean((is_ahead.sum(axis=1) < k) & is_right.any(axis=1)))
