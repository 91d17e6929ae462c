"""Scores of label maps, each from one confusion matrix pooled over all images."""

from typing import Any

import pandas as pd

from .._estimators._scoring import compare_labels


def pixel_accuracy(
    y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto"
) -> float:
    """Compute the share of labelled pixels that are predicted correctly.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    float
        The accuracy, pooled over all images.

    Examples
    --------
    >>> from sklearn_stf.metrics import pixel_accuracy
    >>> pixel_accuracy([[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]])
    0.8
    """
    return compare_labels(y_true, y_pred, ignore_label).pixel_accuracy()


def mean_class_accuracy(
    y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto"
) -> float:
    """Compute the recall of each class, averaged over classes.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    float
        The mean over the classes that occur in ``y_true``.

    Examples
    --------
    >>> from sklearn_stf.metrics import mean_class_accuracy
    >>> mean_class_accuracy([[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]])
    0.75
    """
    return compare_labels(y_true, y_pred, ignore_label).mean_class_accuracy()


def mean_iou(y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto") -> float:
    """Compute the intersection over union of each class, averaged over classes.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    float
        The mean over the classes that are true or predicted at some labelled pixel.
        One that is only predicted scores 0, as in
        :func:`sklearn.metrics.jaccard_score`.

    Examples
    --------
    >>> from sklearn_stf.metrics import mean_iou
    >>> mean_iou([[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]])
    0.625
    """
    return compare_labels(y_true, y_pred, ignore_label).mean_iou()


def f_measure(y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto") -> float:
    """Compute the harmonic mean of precision and recall, averaged over classes.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    float
        The mean over the classes that are true or predicted at some labelled pixel.
        One that is only predicted scores 0, as in :func:`sklearn.metrics.f1_score`.

    Examples
    --------
    >>> from sklearn_stf.metrics import f_measure
    >>> round(f_measure([[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]]), 2)
    0.76
    """
    return compare_labels(y_true, y_pred, ignore_label).f_measure()


def segmentation_report(
    y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto"
) -> pd.DataFrame:
    """Tabulate the scores of each class.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    DataFrame
        A row per class id, with its precision, recall, f_measure, iou and support
        (true pixels). Precision is NaN for a class that is never predicted and recall
        for one that is never true, so ``report.mean()`` gives this module's means.

    Examples
    --------
    >>> from sklearn_stf.metrics import segmentation_report
    >>> report = segmentation_report([[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]])
    >>> report.round(2)  # doctest: +NORMALIZE_WHITESPACE
           precision  recall  f_measure   iou  support
    class
    0           0.75     1.0       0.86  0.75        3
    1           1.00     0.5       0.67  0.50        2
    """
    confusion = compare_labels(y_true, y_pred, ignore_label)
    return pd.DataFrame(confusion.by_class(), pd.Index(confusion.classes, name="class"))


def pixel_confusion_matrix(
    y_true: Any, y_pred: Any, *, ignore_label: int | str = "auto"
) -> pd.DataFrame:
    """Count the labelled pixels by true and predicted class.

    Parameters
    ----------
    y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
        The true and the predicted label maps, of the same sizes.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels in ``y_true``, as for a segmenter.

    Returns
    -------
    DataFrame
        A square table with true ids as rows and predicted ids as columns. The ignored
        id is among them only if a labelled pixel was predicted as unlabelled.

    Examples
    --------
    >>> from sklearn_stf.metrics import pixel_confusion_matrix
    >>> y_true, y_pred = [[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]]
    >>> pixel_confusion_matrix(y_true, y_pred)  # doctest: +NORMALIZE_WHITESPACE
    predicted  0  1
    true
    0          3  0
    1          1  1
    """
    labels, matrix, _ = compare_labels(y_true, y_pred, ignore_label)
    return pd.DataFrame(
        matrix, pd.Index(labels, name="true"), pd.Index(labels, name="predicted")
    )
