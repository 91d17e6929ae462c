"""Label maps that JPEG or interpolation has given ids of their own."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._ids import list_ids
from ._source import spread

N_SAMPLED, N_STRAYS = 2**15, 128  # pixels of a map, and those whose surroundings count
MIN_STRAY_IDS = 3  # fewer may be outlines that are classes of their own
SOLID = 1 / 3  # of a solid id's pixels have it to their right and below too
SMEAR = 8  # pixels from a border: a block of JPEG's
ON_BORDERS = 0.8  # of a smear's pixels
NEAR_WHITE = 240  # a smeared 255 leaves ids above this, even where it was thin itself


def check_unsmeared(values: np.ndarray, name: str) -> None:
    """Refuse thin ids that only line borders between lower and higher solid ones."""
    values = values[len(values) // 2] if values.ndim == 3 else values
    if min(values.shape) <= 2 * SMEAR:
        return
    rows, cols = spread((values.shape[0] - 1, values.shape[1] - 1), N_SAMPLED)
    found = values[rows, cols]
    is_inside = (found == values[rows + 1, cols]) & (found == values[rows, cols + 1])
    ids, codes = np.unique(found, return_inverse=True)
    is_solid = (np.bincount(codes, is_inside) > SOLID * np.bincount(codes)) & (ids >= 0)
    if len(solid := ids[is_solid]) == 0:
        return
    was_white = ids[-1] <= 255 and np.sum(ids[~is_solid] > NEAR_WHITE) >= MIN_STRAY_IDS
    is_stray = ~is_solid & (solid[0] < ids) & (was_white | (ids < solid[-1]))
    if is_stray.sum() < max(MIN_STRAY_IDS, len(solid)):
        return
    corners = np.column_stack([rows, cols])[is_stray[codes]] - SMEAR
    corners = corners[:: len(corners) // N_STRAYS + 1]
    windows = sliding_window_view(values, (2 * SMEAR + 1,) * 2)
    around = windows[*corners.clip(0, np.subtract(windows.shape[:2], 1)).T]
    n_regions = sum((around == each).any(axis=(1, 2)) for each in solid)
    if np.mean(n_regions + was_white >= 2) > ON_BORDERS:
        raise ValueError(
            f"Expected regions of equal ids, but the ids {list_ids(ids[is_stray])} of "
            f"{name} only line the borders of others. It looks smeared by JPEG "
            "compression or by resizing. Use the original, saved as PNG, or pass "
            "ignore_label=-1 if they are all classes."
        )
