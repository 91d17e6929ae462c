"""Scorers for model selection: scikit-learn's own cannot take label maps."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._estimators._scoring import compare_with_truth
from ._ranking import recall_at_k

PIXEL_SCORES = ("pixel_accuracy", "mean_class_accuracy", "mean_iou", "f_measure")


@dataclass(frozen=True)
class PixelScorer:
    name: str | tuple[str, ...]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float | dict[str, float]:
        confusion = compare_with_truth(estimator, X, y)
        if isinstance(self.name, str):
            return getattr(confusion, self.name)()
        return {name: getattr(confusion, name)() for name in self.name}


@dataclass(frozen=True)
class RecallScorer:
    k: int

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        proba = estimator.predict_proba(X)
        return recall_at_k(y, proba, k=self.k, labels=estimator.classes_)


def get_scorer(name: str | Sequence[str]) -> Callable[[Any, Any, Any], Any]:
    """Get a scorer, to pass as ``scoring`` in cross-validation or a search.

    A scorer of label maps takes the ignored label from the estimator, and reads
    files a few at a time.

    Parameters
    ----------
    name : str or list of str
        ``"pixel_accuracy"``, ``"mean_class_accuracy"``, ``"mean_iou"`` or
        ``"f_measure"`` for a segmenter. ``"recall_at_5"``, with any positive number,
        for a classifier of places. A list of a segmenter's scores gives a dict of them
        from one prediction.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, for which higher is better. It can be pickled.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_stf.metrics import get_scorer
    >>> X, y = [[0], [0], [0], [0]], ["gate", "gate", "lab", "pier"]
    >>> get_scorer("recall_at_2")(DummyClassifier().fit(X, y), X, y)
    0.75
    """
    if isinstance(name, list | tuple) and name and set(name) <= set(PIXEL_SCORES):
        return PixelScorer(tuple(name))
    if isinstance(name, str) and name in PIXEL_SCORES:
        return PixelScorer(name)
    if match := re.fullmatch(r"recall_at_([1-9][0-9]*)", str(name)):
        return RecallScorer(int(match[1]))
    raise ValueError(
        f"Expected one of {PIXEL_SCORES} or a name such as 'recall_at_5', got {name!r}."
    )
