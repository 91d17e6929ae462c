"""The sides of a voxel, in pixels, by which a length becomes steps along each axis."""

import numpy as np

from .._utils import MAX_ASPECT

Aspect = tuple[float, ...]
SQUARE = 1.0, 1.0


def is_aspect(aspect: Aspect) -> bool:
    has_unit_side = len(aspect) in (2, 3) and min(aspect[-2:]) == 1
    return has_unit_side and aspect[0] >= 1 / MAX_ASPECT


def cell_sides(aspect: Aspect, stride: int) -> np.ndarray:
    """Return the depth, height and width of a cell, in strides. It is one slice."""
    thickness = aspect[0] if len(aspect) == 3 else np.inf
    return np.array([thickness / stride, *aspect[-2:]])


def doubling_gaps(sides: np.ndarray, n: int) -> np.ndarray:
    """Return the cells along each of three axes that make 1, 2, 4... strides."""
    return np.rint(2.0 ** np.arange(n)[:, None] / sides).astype(np.intp)
