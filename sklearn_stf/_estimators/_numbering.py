"""True labels that number their classes otherwise than a model's training set did."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._data._ids import VOID_CODES, ambiguous_void, list_ids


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
    support, is_class = matrix.sum(axis=1), np.isin(labels, classes)
    truth, unknown = labels[support > 0], labels[(support > 0) & ~is_class]
    if len(unknown) == 0:
        return
    if unknown[-1] in VOID_CODES and ignore_label != -1 and unknown[-1] > max(classes):
        raise ambiguous_void(unknown[-1], classes)
    # Matching ids anew would help a new class, but leave the known ones where they are.
    matched = matrix[linear_sum_assignment(matrix, maximize=True)].sum()
    is_moved = matched - support[~is_class].sum() > 2 * matrix.trace()
    if is_moved or len(truth) <= len(classes) <= 2 * len(unknown):
        raise ValueError(
            f"y has the ids {list_ids(unknown)}, which are not among the model's "
            f"classes, {list_ids(classes)}. Number the classes as in training."
        )
