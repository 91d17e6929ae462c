"""True labels that number their classes otherwise than a model's training set did."""

from typing import Any

import numpy as np

from .._data._ids import APART, list_ids, resolve_ignored

GREY = 100  # ids that were chosen to be seen reach this
MIN_GAIN, MIN_SHARE = 1 / 3, 1 / 3  # in a class's recall, and of the classes that move


def check_names(fitted: Any, given: Any) -> None:
    """Refuse an id that has another name than in training. An empty one is unused."""
    if fitted is None or given is None:
        return
    for i, (known, name) in enumerate(zip(fitted, given, strict=False)):
        if known and name and known != name:
            raise ValueError(
                f"The id {i} is {name!r} in y, but was {known!r} in training. Read y "
                "with the target_names of the training set."
            )


def check_known(
    labels: np.ndarray, matrix: np.ndarray, classes: np.ndarray, ignore_label: Any
) -> None:
    """Refuse ids that the model lacks, unless they may be classes that it never met."""
    truth, classes = labels[matrix.any(axis=1)], classes.astype(np.int64)
    if len(unknown := np.setdiff1d(truth, classes)) == 0:
        return
    if ignore_label != -1 and unknown[-1] > classes[-1]:
        resolve_ignored(np.union1d(truth, classes), "auto")  # as fit would have
    low, high = sorted([truth[-1], classes[-1]])
    are_greys = high >= max(GREY, APART * low) and low > 0
    share_only_zero = not np.intersect1d(truth, classes).any()
    if (are_greys and share_only_zero) or _fits_renumbered(labels, matrix, classes):
        raise ValueError(
            f"y has the ids {list_ids(unknown)}, which are not among the model's "
            f"classes, {list_ids(classes)}. Number the classes as in training. If they "
            "are new classes, give the predictions to a metric."
        )


def _fits_renumbered(
    labels: np.ndarray, matrix: np.ndarray, classes: np.ndarray
) -> bool:
    """Tell whether the truth fits far better if shifted, or matched rank by rank.

    Any other matching would also flatter a model that is merely wrong.
    """
    truth, rows = labels[matrix.any(axis=1)], matrix[matrix.any(axis=1)]

    def recalls(ids: np.ndarray) -> np.ndarray:
        return rows.sum(axis=1, where=ids[:, None] == labels) / rows.sum(axis=1)

    for ids in truth - 1, truth + 1, truth - truth[0] + classes[0], classes:
        if len(ids) == len(truth) and not truth[ids == truth].any():
            moves = (ids != truth) & np.isin(ids, classes)
            gains = (recalls(ids) - recalls(truth))[moves]
            if np.sum(gains > MIN_GAIN) >= max(2, len(gains) * MIN_SHARE):
                return True
    return False
