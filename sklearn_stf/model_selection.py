"""Cross-validation within images, for when there are only one or a few."""

import warnings
from numbers import Integral
from typing import Any, cast

import numpy as np
from scipy.ndimage import label as find_regions
from sklearn.utils import check_random_state, check_scalar

from ._data import ImageSequence, Labels, check_images, check_labels, count_axes

__all__ = ["split_by_region"]


def split_by_region(
    X: Any,
    y: Any,
    n_splits: int = 3,
    random_state: int | np.random.RandomState | None = None,
    *,
    ignore_label: int | str = "auto",
) -> tuple[list | ImageSequence, list, list[tuple[np.ndarray, np.ndarray]]]:
    """Deal the strokes of scribbled images into folds, for a parameter search.

    Neighbouring pixels are nearly the same, so a score on pixels that were held out at
    random flatters any model. Here a region, meaning pixels of one class that touch,
    stays in one fold, and each class is spread over the folds as evenly as its regions
    allow. Read more in the :ref:`user guide <scribbles>`.

    Parameters
    ----------
    X, y : array-like, list of arrays or paths, or ImageSequence
        The images, and one label map for each.
    n_splits : int, default=3
        The number of folds.
    random_state : int, RandomState instance or None, default=None
        The seed of the order in which regions are dealt.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels, as for the estimator that is searched.

    Returns
    -------
    X : list or ImageSequence
        Each image, once for every fold that has labels in it. No pixel is copied.
    y : list of ndarray
        The labels of that fold, with all others ignored. A search that refits on all
        of ``X`` and ``y`` therefore learns from every label once, and the texton
        forest joins an image's maps again. Boolean maps become 0 and 1.
    cv : list of (train, test) arrays
        Positions in ``X`` and ``y``, to pass as ``cv``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_stf.model_selection import split_by_region
    >>> strokes = np.full((24, 24), -1)
    >>> strokes[::4, :10], strokes[::4, 14:] = 0, 1
    >>> X, y, cv = split_by_region([np.zeros((24, 24))], [strokes], random_state=0)
    >>> [int((labels >= 0).sum()) for labels in y]
    [40, 40, 40]
    >>> cv[0]
    (array([1, 2]), array([0]))
    """
    check_scalar(n_splits, "n_splits", Integral, min_val=2)
    images = check_images(X, allow_table=False, n_axes=count_axes(X, y))
    labels = check_labels(y, images, ignore_label)
    rng = check_random_state(random_state)
    folds = _deal(labels, n_splits, rng)

    # An unsigned map may have no room for the ignored id.
    dtype = np.promote_types(labels.classes.dtype, np.min_scalar_type(labels.ignored))
    parts = [(i, k) for i in folds for k in np.unique(folds[i][folds[i] >= 0]).tolist()]
    maps = [np.full(folds[i].shape, labels.ignored, dtype) for i, _ in parts]
    for part, (i, k) in zip(maps, parts, strict=True):
        part[folds[i] == k] = labels[i][folds[i] == k]
    owners, numbers = np.transpose(parts)
    if (n_found := len(set(numbers))) < n_splits:
        raise ValueError(
            f"{n_splits} folds need as many separate regions of labels, but y has "
            f"{n_found}. Draw more strokes, or lower n_splits."
        )
    cv = [
        (np.flatnonzero(numbers != k), np.flatnonzero(numbers == k))
        for k in range(n_splits)
    ]
    items = getattr(X, "iloc", X)
    if isinstance(X, ImageSequence):
        return cast(ImageSequence, X[owners]), maps, cv
    once = {i: items[i] for i in folds}  # the forest knows a repeat by its identity
    return [once[i] for i in owners], maps, cv


def _deal(
    labels: Labels, n_splits: int, rng: np.random.RandomState
) -> dict[int, np.ndarray]:
    """Return the fold of each pixel of each labelled image; -1 if it has no label."""
    folds, n_regions = {}, np.zeros(len(labels.classes), int)
    loads = np.zeros((len(labels.classes), n_splits), int)  # pixels dealt so far
    for i in np.flatnonzero(labels.counts.any(axis=1)).tolist():
        classes = labels.encode(labels[i])
        folds[i] = np.full(classes.shape, -1, np.min_scalar_type(-n_splits))
        for k in np.flatnonzero(labels.counts[i]):
            # A stroke one pixel wide may run diagonally.
            regions, n = find_regions(classes == k, np.ones([3] * classes.ndim))
            inside = regions[regions > 0] - 1
            sizes, dealt = np.bincount(inside), np.empty(n, int)
            for region in rng.permutation(n):
                dealt[region] = np.lexsort([loads.sum(axis=0), loads[k]])[0]
                loads[k, dealt[region]] += sizes[region]
            folds[i][regions > 0] = dealt[inside]
            n_regions[k] += n
    if len(lone := labels.classes[n_regions == 1]):
        warnings.warn(
            f"The classes {lone.tolist()} have one region each, so the fold that tests "
            "such a class cannot learn it. Draw another stroke for each.",
            stacklevel=3,
        )
    return folds
