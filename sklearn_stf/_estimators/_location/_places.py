"""The names of places, and the numbers that stand for them."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target, unique_labels

from ._votes import MAX_PLACES


def encode_places(y: Any, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct places, and the number of each image's."""
    y = column_or_1d(y, warn=True)
    if len(y) != n_images:
        raise ValueError(f"Expected one place per image, got {len(y)} for {n_images}.")
    assert_all_finite(y, input_name="y")
    # check_classification_targets would warn of the usual case, one image a class.
    if (kind := type_of_target(y, input_name="y")) not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. Name places by int or by str.")
    classes, places = np.unique(y, return_inverse=True)
    if len(classes) > MAX_PLACES:
        raise ValueError(f"The limit is {MAX_PLACES:,} places, got {len(classes):,}.")
    return classes, places.astype(np.int32)


def merge_places(
    old: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the union of two sets of sorted names, and where each name is in it."""
    unique_labels(old[:1], new[:1])  # one of each shows strings mixed with numbers
    if np.result_type(old, new).kind == "f" and old.dtype != new.dtype:
        # Names are whole numbers, and floats would merge long ones.
        least, most = min(int(old[0]), int(new[0])), max(int(old[-1]), int(new[-1]))
        dtype = np.int64 if most < 2**63 else np.uint64
        if least < np.iinfo(dtype).min:
            raise ValueError(f"No integer type holds the places {least} and {most}.")
        old, new = old.astype(dtype), new.astype(dtype)
    known = np.union1d(old, new)
    return known, known.searchsorted(old), known.searchsorted(new)


def append_places(places: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Renumber some images' ``places`` by ``old``, and add those of ``new`` images."""
    return np.concatenate([old[places], new], dtype=np.int32)


def has_all_places(places: np.ndarray, n_places: int) -> bool:
    return np.array_equal(np.unique(places), np.arange(n_places))
